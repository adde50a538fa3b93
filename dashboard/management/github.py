"""The job summary and the annotations of GitHub Actions. Anywhere else this does nothing."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from django.core.management import CommandError

from dashboard.management import markdown
from dashboard.management.markdown import Level, Report
from dashboard.management.reporting import printable
from dashboard.resources.objects import shorten
from dashboard.resources.refs import Ref
from dashboard.standalone import inputs
from dashboard.standalone.targets import Manifest, Request

# GitHub shows ten errors and ten warnings of a step.
_ANNOTATIONS = 10


def publish(report: Report, request: Request, kustomization: str | None) -> None:
    if not _is_there():
        return
    marked, manifests = [row for row in report.rows if row.level], list(request.manifests)
    if marked and kustomization is not None:
        with contextlib.suppress(inputs.BadInput):  # the annotations then have no place
            manifests = inputs.origins(kustomization)
    for level in Level:
        for row in [each for each in marked if each.level is level][:_ANNOTATIONS]:
            place = _place(row.ref, manifests, request.namespace)
            _annotate(level, row.said, title=f"{row.label}: {row.ref}", **place)
    if report.fails and not any(row.level is Level.ERROR for row in marked):
        _annotate(Level.ERROR, report.closing, title=report.title)
    _summarize(report)


@contextlib.contextmanager
def telling_refusals(title: str) -> Iterator[None]:
    try:
        yield
    except CommandError as error:
        if _is_there():
            _annotate(Level.ERROR, str(error), title=f"No {title.lower()}")
            _summarize(Report(title, f"There is none. {error}", [], [], fails=True))
        raise


def _is_there() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def _place(ref: Ref, manifests: list[Manifest], namespace: str) -> dict[str, str]:
    """The file is named from the repository's root. Of an object that is given twice, the last counts."""
    root = Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve()
    for each in reversed(manifests):
        given = Ref.of(each.resource)
        if (given.type, given.name) == (ref.type, ref.name) and ref.namespace in (
            "",
            given.namespace or namespace,
        ):
            path = Path(each.file).resolve()
            is_own = path.is_file() and path.is_relative_to(root)
            return {"file": str(path.relative_to(root)), "line": str(each.line)} if is_own else {}
    return {}


def _annotate(level: Level, message: str, **properties: str) -> None:
    """On standard error, which the runner reads too, so that standard output can be JSON."""

    def data(given: str) -> str:
        return printable(shorten(given, 2000)).replace("%", "%25")

    spelt = (
        f"{name}={data(each).replace(':', '%3A').replace(',', '%2C')}" for name, each in properties.items()
    )
    print(f"::{level} {','.join(spelt)}::{data(message)}", file=sys.stderr, flush=True)


def _summarize(report: Report) -> None:
    if not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    try:
        with Path(path).open("a", encoding="utf-8") as summary:
            summary.write(f"{markdown.render(report)}\n")
    except OSError as error:  # the exit code must stay the verdict's
        print(f"The job summary cannot be written: {error.strerror}.", file=sys.stderr)
