"""Judges the targets again whenever a watch or the clock gives a reason to, until their verdict is known.

Invariant: watches only tell when to look. The verdict that ends a wait comes from reads that the API server
answered itself, after the same changes had been seen once before. So what a controller wrote before it
reported Ready is part of it, however far one watch is behind another.
"""

import asyncio
import contextlib
import math
import time
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple, Protocol

from dashboard.cluster import batches, credentials, logs
from dashboard.cluster.cache.mirror import Mirror
from dashboard.cluster.client import Client
from dashboard.cluster.connection import Connection
from dashboard.cluster.discovery import Discovery
from dashboard.cluster.errors import ApiError, Unauthenticated, Unreachable
from dashboard.cluster.reading import Reader
from dashboard.judge.containers import containers_of
from dashboard.judge.lifecycle import PASSING
from dashboard.judge.model import Diagnosis, Verdict
from dashboard.resources import refs
from dashboard.resources.privacy import sensitive
from dashboard.resources.refs import GroupKind, Ref
from dashboard.resources.wording import enumeration
from dashboard.standalone import explaining, targets
from dashboard.standalone.assessing import Assessment, Assessor
from dashboard.standalone.command import Invocation
from dashboard.standalone.deadline import Deadline
from dashboard.standalone.learning import Learner
from dashboard.standalone.matching import Matcher
from dashboard.standalone.outcomes import Outcome
from dashboard.standalone.reads import ApiSource
from dashboard.standalone.setup import Setup

LOG_LINES = 10
_RETRY_SECONDS = 1.0
# An API server that has just started refuses everyone until it has read the Roles.
_STARTING_SECONDS = 10.0
_LAST_READ_SECONDS = 5.0
# A token's file may be replaced a moment after the token has expired.
_RENEWAL_SECONDS = 3.0


class Progress(Protocol):
    def begin(self) -> None: ...
    def update(self, outcomes: dict[Ref, Outcome]) -> None: ...
    def notice(self, sentence: str) -> None: ...


class Options(NamedTuple):
    timeout: float
    settle: timedelta
    match: bool = False
    command: Invocation | None = None


class Log(NamedTuple):
    pod: Ref
    container: str
    lines: list[str]
    error: str = ""


@dataclass(frozen=True)
class Result:
    outcomes: dict[Ref, Outcome]
    logs: dict[Ref, Log]
    trouble: str = ""
    """Why the outcomes could not be read at the end, and are only the last that are known."""
    command_code: int = 0
    is_exact: bool = True
    """False if the change was inferred."""


async def wait(
    cluster: credentials.Target, request: targets.Request, progress: Progress, options: Options, setup: Setup
) -> Result:
    """Raises NotFound, Interrupted, or ApiError if there is no cluster or a target may not be read."""
    client = Client(Connection(cluster))
    try:
        return await _Waiter(client, request, progress, options, setup).run()
    except TimeoutError:
        raise Unreachable(f"{cluster.server} did not answer in time.") from None
    finally:
        await client.connection.close()


class _Waiter:
    def __init__(
        self, client: Client, request: targets.Request, progress: Progress, options: Options, setup: Setup
    ) -> None:
        self._client = client
        self._progress = progress
        self._options = options
        self._discovery = Discovery(client)
        matcher = Matcher(client, setup, removals=options.match)
        self._assessor = Assessor(
            targets.Targets({}, targets.Request("")),
            self._discovery,
            setup,
            matcher,
            options.match,
            options.settle,
        )
        self._assessor.check = self._check
        self._mirror = Mirror(client, self._assessor.jobs.saw_deletion)
        self._latest: Assessment | None = None
        self._refused: set[tuple[GroupKind, str]] = set()
        self._trouble: ApiError | None = None
        self._unreachable_at = -math.inf
        self._rejected_since = math.inf
        self._is_settling = False
        self._said: set[str] = set()
        self._deadline = Deadline(client.connection, options.timeout)
        self._learner = Learner(
            client, request, self._assessor, self._discovery, self._mirror, self._deadline, self._say_once
        )

    async def run(self) -> Result:
        code = 0
        try:
            code = await self._learner.learn(self._options.command)
            self._progress.begin()
            if (
                self._assessor.known is not None
                and not self._assessor.targets.refs
                and not self._assessor.known.release
            ):
                self._tell_the_limits()
                return Result({}, {}, command_code=code)
            try:
                async with asyncio.timeout_at(0 if code else self._deadline.time):
                    await self._follow()
            except TimeoutError:
                await self._look_a_last_time()
        finally:
            await self._mirror.close()
        if self._trouble and (self._trouble.status == 401 or isinstance(self._trouble, Unauthenticated)):
            raise self._trouble
        if self._latest is None:
            raise self._trouble or TimeoutError
        if self._trouble:
            return Result(self._latest.outcomes, {}, self._trouble.message, code)
        return Result(
            self._latest.outcomes, await self._logs(self._latest), "", code, self._assessor.known is not None
        )

    async def _follow(self) -> None:
        # What has passed already needs no watch.
        seen = None if self._options.command else await self._assess(Reader(self._client))
        if seen and not seen.settles and all(each.verdict in PASSING for each in seen.outcomes.values()):
            return self._progress.update(seen.outcomes)
        while True:
            self._mirror.changed.clear()
            began = time.process_time()
            seen = await self._assess(self._mirror)
            pause = self._until_next(seen)
            while seen and self._is_decided(seen):
                before, seen = seen, await self._assess(Reader(self._client))
                if seen and self._is_decided(seen) and seen.subjects == before.subjects:
                    return self._progress.update(seen.outcomes)
                pause = _RETRY_SECONDS
            if seen:
                self._progress.update(seen.outcomes)
            # A burst of changes is judged once, and judging takes at most half of a core.
            await asyncio.sleep(
                min(1.0, max(0.02, time.process_time() - began)) if self._mirror.changed.is_set() else 0
            )
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._mirror.changed.wait()

    async def _look_a_last_time(self) -> None:
        served, cluster = self._assessor.targets.served, self._client.connection.target
        kinds = {served[ref.type] for ref in self._assessor.targets.refs}
        controlled = [kind for kind in kinds if kind.name in self._assessor.setup.bundled]
        try:
            async with (
                asyncio.timeout(_LAST_READ_SECONDS if self._latest else 60),
                self._deadline.while_it_answers(),
            ):
                if len(controlled) == 1:
                    setup = self._assessor.setup
                    self._assessor.lease_sentence = await explaining.lease(self._client, controlled[0], setup)
                await self._assess(Reader(self._client))
        except TimeoutError:
            self._trouble = Unreachable(f"{cluster.server} did not answer in time.")

    async def _assess(self, reader: Reader) -> Assessment | None:
        """None while the cluster cannot tell, which must not pass for a lack of rights."""
        try:
            seen = await self._assessor.assess(reader, thorough=reader is not self._mirror)
        except ApiError as error:
            if error.status >= 500 or error.status in (410, 429):
                self._unreachable_at = time.monotonic()
            elif not self._is_starting and not (error.status == 401 and self._may_yet_renew()):
                raise
            if self._trouble is None:
                self._progress.notice(f"{error.message.rstrip('.')}. Trying again.")
            self._trouble = error
            return None
        if self._trouble:
            self._progress.notice("The cluster answers again.")
        self._latest, self._trouble, self._rejected_since = seen, None, math.inf
        self._refused |= seen.source.refused.keys()
        self._tell_the_limits()
        return seen

    def _check(self, source: ApiSource) -> None:
        for place, error in source.refused.items():
            if targets.is_outage(error, place[0]) or (place not in self._refused and self._is_starting):
                raise error

    def _tell_the_limits(self) -> None:
        if unlisted := self._assessor.targets.unlisted:
            self._say_once(f"The change may have further objects: {enumeration(unlisted)} cannot be listed.")
        if any(kind == refs.SECRET for kind, _ in self._refused):
            self._say_once("Secrets cannot be seen with these rights, so a change to one goes unnoticed.")

    def _may_yet_renew(self) -> bool:
        self._rejected_since = min(self._rejected_since, time.monotonic())
        return self._latest is not None and time.monotonic() < self._rejected_since + _RENEWAL_SECONDS

    @property
    def _is_starting(self) -> bool:
        return time.monotonic() < self._unreachable_at + _STARTING_SECONDS

    def _is_decided(self, seen: Assessment) -> bool:
        outcomes = seen.outcomes.values()
        if any(each.is_at_fault for each in outcomes):
            return True
        if any(each.verdict is Verdict.WAITING for each in outcomes):
            return False
        if seen.settles and not all(each.is_foreign_trouble for each in outcomes if each.what):
            self._progress.update(seen.outcomes)
            if not self._is_settling:
                left = math.ceil((seen.settles - self._client.connection.now()).total_seconds())
                self._progress.notice(
                    f"It is ready. Waiting {left} s for its Pods to stay up (--settle, liveness probes)."
                )
            self._is_settling = True
            return False
        return True

    def _until_next(self, seen: Assessment | None) -> float | None:
        if seen is None:
            return _RETRY_SECONDS
        if seen.expires is None:
            return None
        return min((seen.expires - self._client.connection.now()).total_seconds(), 3600)

    def _say_once(self, sentence: str) -> None:
        if sentence not in self._said:
            self._said.add(sentence)
            self._progress.notice(sentence)

    async def _logs(self, seen: Assessment) -> dict[Ref, Log]:
        """Each container's once, for the first target whose cause it is."""
        wanted: dict[logs.Run, Ref] = {}
        for ref, outcome in sorted(
            seen.outcomes.items(), key=lambda pair: pair[0].type not in refs.TEMPLATES
        ):
            if (cause := outcome.judgement.cause) and (run := _failing_run(cause, seen)):
                wanted.setdefault(run, ref)
        known = sensitive.credentials(each.raw for each in seen.source.resources.values() if wanted)
        found = await batches.each(lambda run: self._log(run, known), wanted)
        return dict(zip(wanted.values(), found, strict=True))

    async def _log(self, run: logs.Run, known: set[str]) -> Log:
        log = Log(refs.POD.named(run.namespace, run.pod), run.container, [])
        try:
            async with asyncio.timeout(_LAST_READ_SECONDS):
                # A restart may have come in between.
                for previous in (run.previous, not run.previous):
                    if lines := await logs.tail(self._client, *run[:3], previous, LOG_LINES):
                        return log._replace(lines=sensitive.conceal("\n".join(lines), known).split("\n"))
        except ApiError as error:
            return log._replace(error=error.message)
        except TimeoutError:
            return log._replace(error="The node did not answer in time.")
        return log


def _failing_run(cause: Diagnosis, seen: Assessment) -> logs.Run | None:
    pod = seen.source.resources.get(cause.run.pod if cause.run else cause.path[-1])
    for each in containers_of(pod) if pod else ():
        assert pod is not None
        if cause.run and each.name == cause.run.container:
            return logs.Run(pod.namespace, pod.name, each.name, previous=not each.state.ended)
        if cause.code == "probe" and each.started and not each.ready:
            return logs.Run(pod.namespace, pod.name, each.name)
    return None
