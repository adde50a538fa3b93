"""The end of `plan` or `wait` as a report in Markdown. Whatever the cluster or a manifest says stays text."""

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from dashboard.judge.model import Diagnosis, Severity
from dashboard.management.reporting import printable
from dashboard.resources.objects import shorten
from dashboard.resources.refs import Ref
from dashboard.resources.shell import Kubectl

# With these, a report fits into a comment of 65,536 characters unless most of it is punctuation.
_ROWS, _NOTES, _CELL = 40, 20, 1000
_SYNTAX = re.compile(r"[\\`*_\[\]<>#!|~&$@^]|:(?=//)|(?<=www)\.", re.I)
# Forges make mentions, references and emoji out of the rendered text, which only a word joiner prevents.
_REFERENCE = re.compile(r"[@#!](?=\w)|:(?=\w+:)")


class Level(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Row(NamedTuple):
    ref: Ref
    label: str
    level: Level | None
    said: str

    @classmethod
    def of(
        cls,
        ref: Ref,
        label: str,
        level: Level | None,
        said: str,
        cause: Diagnosis | None,
        findings: Iterable[Diagnosis],
        kubectl: Kubectl,
    ) -> "Row":
        step = (
            [f"Next step: {cause.next_step}", kubectl.aim(cause.command)] if cause and cause.next_step else []
        )
        warnings = (
            f"Warning: {each.summary.rstrip('.')}."
            for each in findings
            if each.severity is Severity.WARNING and not (cause and each.summary == cause.summary)
        )
        return cls(ref, label, level, " ".join(filter(None, (said, *warnings, *step))))


class Report(NamedTuple):
    title: str
    closing: str
    rows: list[Row]
    notes: list[str]
    fails: bool


def render(report: Report) -> str:
    lines = [f"### {report.title}", "", f"**{_text(report.closing)}**"]
    if report.rows:
        lines += ["", f"| {report.title} | Object | What |", "| --- | --- | --- |"]
    for row in report.rows[:_ROWS]:
        label = f"**{row.label}**" if row.level else row.label
        lines.append(f"| {label} | {_text(f'{row.ref.kind} {row.ref.key}')} | {_text(row.said)} |")
    if more := len(report.rows[_ROWS:]):
        lines += ["", f"And {more:,} more."]
    notes = [f"- {_text(each)}" for each in report.notes[:_NOTES]]
    if more := len(report.notes[_NOTES:]):
        notes.append(f"- And {more:,} more.")
    return "\n".join([*lines, *([""] if notes else []), *notes, ""])


def _text(given: str) -> str:
    plain = printable(shorten(" ".join(given.split()), _CELL))
    return _SYNTAX.sub(r"\\\g<0>", _REFERENCE.sub("\\g<0>\u2060", plain)).replace("\u2060", "&#8288;")
