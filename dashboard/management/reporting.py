"""An object's judgement as text for a terminal or a pipeline's log."""

import contextlib
import io
import os
import re
import signal
import sys
import textwrap
from collections.abc import Iterable, Iterator

from django.core.management import CommandError

from dashboard.cluster.errors import ApiError
from dashboard.judge.model import Diagnosis, Judgement
from dashboard.resources.objects import format_time
from dashboard.resources.shell import Kubectl
from dashboard.standalone.explaining import NotFound
from dashboard.standalone.inputs import BadInput

BAD_INPUT = 2
_WIDTH = 100
# GitHub Actions, Azure Pipelines and TeamCity take these in a job's output for commands.
_CI_COMMAND = re.compile(r"^\s*:(?=:)|#(?=#\w*\[)")


def refusal(message: str) -> CommandError:
    return CommandError(printable(message), returncode=BAD_INPUT)


@contextlib.contextmanager
def refusing() -> Iterator[None]:
    """Ends the command with exit code 2 on bad input, or without a cluster or rights."""
    try:
        yield
    except (BadInput, NotFound, ApiError) as error:
        raise refusal(str(error)) from None


def tolerate_any_text() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


@contextlib.contextmanager
def ending_quietly() -> Iterator[None]:
    """Ends as a shell expects when the reader of the output has gone, as `head` does."""
    try:
        yield
    except BrokenPipeError:
        # Python flushes both streams as it exits, and would report the same error again.
        for each in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), each.fileno())
        sys.exit(128 + signal.SIGPIPE)


def lines(judgement: Judgement, kubectl: Kubectl) -> Iterator[str]:
    ref, health = judgement.ref, judgement.health
    yield f"{ref.kind or '(no kind)'} {ref.key._replace(name=ref.name or '(no name)')}: {health.state}"
    yield from _wrap("  ", health.reason)
    fields = f", from {', '.join(health.basis.fields)}" if health.basis.fields else ""
    yield from _wrap("  Decided by: ", health.basis.rule + fields)
    yield f"  Verdict: {judgement.verdict.label}"
    cause = judgement.cause
    yield from diagnoses(None if cause and cause.is_own else cause, judgement.findings, kubectl)


def diagnoses(cause: Diagnosis | None, findings: Iterable[Diagnosis], kubectl: Kubectl) -> Iterator[str]:
    if cause:
        yield ""
        yield from _wrap("  ", cause.summary)
        yield from _wrap("    Where      ", " > ".join(map(str, cause.path[1:])))
        yield from _wrap("    Evidence   ", "" if cause.evidence == cause.summary else cause.evidence)
        yield from _wrap("    Next step  ", cause.next_step)
        if cause.command:
            yield f"               {kubectl.aim(cause.command)}"
    for finding in findings:
        since = f" (since {format_time(finding.since)})" if finding.since else ""
        yield ""
        yield f"  {finding.severity.capitalize()}: {finding.summary}{since}"
        yield from _wrap("    Evidence   ", finding.evidence)
        yield from _wrap("    Cause      ", finding.explanation)
        yield from _wrap("    Next step  ", finding.next_step)
        if finding.command:
            yield f"               {kubectl.aim(finding.command)}"


def _wrap(label: str, sentence: str) -> list[str]:
    return textwrap.wrap(
        sentence,
        _WIDTH,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_long_words=False,
        break_on_hyphens=False,
    )


def printable(line: str) -> str:
    """Escapes other people's text, which must steer neither the terminal nor a CI runner."""
    plain = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
    return _CI_COMMAND.sub(r"\g<0> ", plain)
