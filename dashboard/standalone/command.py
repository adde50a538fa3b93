"""Runs the command that makes the change, and finds what was written meanwhile.

The objects are read before and after, from the API server itself. Jobs and Pods are also watched, since a
hook may come and go in between.
"""

import asyncio
import contextlib
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from dashboard.cluster.cache.mirror import Mirror
from dashboard.cluster.errors import ApiError
from dashboard.cluster.reading import Query
from dashboard.judge.references import uses
from dashboard.resources import refs
from dashboard.resources.objects import Resource
from dashboard.resources.provenance import release_of
from dashboard.resources.refs import Ref
from dashboard.standalone.changes import Part, Replaced, written
from dashboard.standalone.explaining import NotFound
from dashboard.standalone.targets import Targets

_SECOND = timedelta(seconds=1)
_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


@dataclass(frozen=True)
class Invocation:
    argv: tuple[str, ...]
    to_stderr: bool
    """Whether its output must stay out of standard output."""
    secrets: dict[Ref, Resource] = field(default_factory=dict, repr=False)
    """The manifests of the Secrets that it is likely to apply."""
    piped: bytes | None = field(default=None, repr=False)
    """Standard input, if that has been read already."""


class Interrupted(Exception):
    """A signal came while the command ran, and the command has ended."""

    def __init__(self, number: int) -> None:
        self.number = number


async def watch_runs(mirror: Mirror, targets: Targets, namespace: str) -> None:
    for kind in filter(None, map(targets.served.get, (refs.JOB, refs.POD))):
        with contextlib.suppress(ApiError):
            await mirror.list(kind, namespace, Query())


async def outlast_the_second_of(found: Iterable[Resource], now: datetime) -> None:
    """A write to a Secret shows only by its time, so a second one within that second would go unseen."""
    times = filter(None, (written(each) for each in found if Ref.of(each).type == refs.SECRET))
    if any(now - time < 2 * _SECOND for time in times):  # the server's clock is known to a second
        await asyncio.sleep(_SECOND.total_seconds())


async def run(command: Invocation) -> int:
    """Without a shell, on this terminal. Returns its exit code. Raises NotFound or Interrupted."""
    try:
        process = await asyncio.create_subprocess_exec(
            *command.argv,
            stdin=None if command.piped is None else asyncio.subprocess.PIPE,
            stdout=sys.stderr if command.to_stderr else None,
            close_fds=False,  # a shell's <(…) is one of them
        )
    except OSError as error:
        raise NotFound(f"{command.argv[0]} cannot be run: {error.strerror}.") from None
    with _passing_signals(process) as received:
        await process.communicate(command.piped)
        code = await process.wait()
    if received:
        raise Interrupted(received[0])
    return code


@contextlib.contextmanager
def _passing_signals(process: asyncio.subprocess.Process) -> Iterator[list[int]]:
    received: list[int] = []

    def pass_on(number: int, frame: object) -> None:
        received.append(number)
        # A key on the terminal has signalled the command already, and a second Ctrl-C stops Helm's clean-up.
        if number not in (signal.SIGINT, signal.SIGQUIT) or not _has_terminal():
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, number)

    before = {number: signal.signal(number, pass_on) for number in _PASSED_ON}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _has_terminal() -> bool:
    return any(os.isatty(each) and _is_foreground(each) for each in range(3))


def _is_foreground(descriptor: int) -> bool:
    with contextlib.suppress(OSError):
        return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False


def written_between(
    before: dict[Ref, Resource], after: dict[Ref, Resource], began: datetime
) -> dict[Ref, Part]:
    parts = {}
    for ref in sorted(before.keys() | after.keys()):
        old, new = before.get(ref), after.get(ref)
        if old and new and old.version == new.version:
            continue
        if new and new.deleting and old and not old.deleting:
            new = None
        # What goes along with its owner, or was going already, is no part of the change.
        if new is None and old and (old.owners or old.deleting):
            continue
        if part := Part.between(old, new, max(began, (new and written(new)) or began)):
            parts[ref] = part
    return parts


def replaced(before: dict[Ref, Resource], after: dict[Ref, Resource]) -> Replaced:
    pairs = ((before[ref], new) for ref, new in after.items() if ref.type in refs.WITH_KEYS and ref in before)
    return {(new.uid, new.version): old for old, new in pairs if old.version < new.version}


def relied_on(after: dict[Ref, Resource], parts: dict[Ref, Part], upgraded: list[str]) -> list[Ref]:
    """The workloads for which a pass would vouch, written or not, so that a second try does not turn green.

    They are those of the command's releases. If it wrote nothing at all, any may have been meant, and so
    may the ConfigMaps and Secrets that they read.
    """
    written = (release_of(each.after) for each in parts.values() if each.after)
    releases = {*upgraded, *(each.name for each in written if each)}
    found = [
        ref
        for ref, each in after.items()
        if ref.type in refs.LONG_RUNNING
        and not each.owners
        and (not (releases or parts) or ((release := release_of(each)) and release.name in releases))
    ]
    read = (use.target for ref in found for use in uses(after[ref]) if use.at_start and not parts)
    return found + [ref for ref in dict.fromkeys(read) if ref.type in refs.WITH_KEYS and ref in after]
