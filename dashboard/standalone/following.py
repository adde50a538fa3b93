"""Judges the targets again whenever a watch or the clock gives a reason to, until their verdict is known.

Invariant: watches only tell when to look. The verdict that ends a wait comes from reads that the API server
answered itself, after the same changes had been seen once before. So what a controller wrote before it
reported Ready is part of it, however far one watch is behind another.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple, Protocol

from dashboard.cluster import batches, credentials, logs
from dashboard.cluster.cache.mirror import Mirror
from dashboard.cluster.client import Client
from dashboard.cluster.connection import Connection
from dashboard.cluster.discovery import Discovery
from dashboard.cluster.errors import ApiError, Unauthenticated, Unreachable
from dashboard.cluster.reading import Reader
from dashboard.judge.containers import containers_of
from dashboard.judge.model import Diagnosis, Verdict
from dashboard.resources import refs
from dashboard.resources.objects import Resource, parse_time
from dashboard.resources.privacy import sensitive
from dashboard.resources.refs import GroupKind, Ref
from dashboard.resources.wording import enumeration
from dashboard.standalone import explaining, targets
from dashboard.standalone.outcomes import Assessment, Assessor, Outcome
from dashboard.standalone.setup import Setup

LOG_LINES = 10
_RETRY_SECONDS = 1.0
# An API server that has just started refuses everyone until it has read the Roles.
_STARTING_SECONDS = 10.0
_LAST_READ_SECONDS = 5.0
_SILENT_SECONDS = 2.0
# A token's file may be replaced a moment after the token has expired.
_RENEWAL_SECONDS = 3.0


class Progress(Protocol):
    def update(self, outcomes: dict[Ref, Outcome]) -> None: ...
    def notice(self, sentence: str) -> None: ...


class Log(NamedTuple):
    pod: Ref
    container: str
    lines: list[str]
    error: str = ""


@dataclass(frozen=True)
class Result:
    outcomes: dict[Ref, Outcome]
    logs: dict[Ref, Log]
    verdict: Verdict
    """The gravest of them, and WAITING if the time ran out."""
    trouble: str = ""
    """Why the outcomes could not be read at the end, and are only the last that are known."""


async def wait(
    cluster: credentials.Target,
    request: targets.Request,
    progress: Progress,
    timeout: float,
    setup: Setup,
    match: bool,
) -> Result:
    """Raises NotFound, or ApiError if there is no cluster or a target may not be read."""
    deadline, client = asyncio.get_running_loop().time() + timeout, Client(Connection(cluster))
    # Without a timeout there is one look, which each request's own limit bounds.
    silent_from = deadline if timeout else math.inf
    try:
        discovery = Discovery(client)
        async with _while_it_answers(client.connection, silent_from):
            wanted = await targets.resolve(request, await discovery.kinds(), Reader(client))
        waiter = _Waiter(client, Assessor(wanted, discovery, setup, match), progress)
        return await waiter.run(deadline, silent_from)
    except TimeoutError:
        raise Unreachable(f"{cluster.server} did not answer in time.") from None
    finally:
        await client.connection.close()


@contextlib.asynccontextmanager
async def _while_it_answers(connection: Connection, deadline: float) -> AsyncIterator[None]:
    """Past the deadline, reading goes on only while answers keep coming. Raises TimeoutError."""
    async with asyncio.timeout(None) as limit:

        def extend() -> None:
            if math.isfinite(deadline) and not limit.expired():
                limit.reschedule(max(deadline, asyncio.get_running_loop().time()) + _SILENT_SECONDS)

        extend()
        connection.answered.connect(extend)
        try:
            yield
        finally:
            connection.answered.disconnect(extend)


class _Waiter:
    def __init__(self, client: Client, assessor: Assessor, progress: Progress) -> None:
        self._client = client
        self._assessor = assessor
        self._progress = progress
        self._mirror = Mirror(client, assessor.saw_deletion)
        self._started = datetime.now(UTC)
        self._latest: Assessment | None = None
        self._written: dict[Ref, datetime] | None = None
        self._refused: set[tuple[GroupKind, str]] = set()
        self._trouble: ApiError | None = None
        self._unreachable_at = -math.inf
        self._rejected_since = math.inf
        self._said: set[str] = set()

    async def run(self, deadline: float, silent_from: float) -> Result:
        try:
            async with asyncio.timeout_at(deadline):
                await self._follow()
        except TimeoutError:
            await self._look_a_last_time(silent_from)
        finally:
            await self._mirror.close()
        if self._trouble and (self._trouble.status == 401 or isinstance(self._trouble, Unauthenticated)):
            raise self._trouble
        if self._latest is None:
            raise self._trouble or TimeoutError
        outcomes = self._latest.outcomes
        if self._trouble:
            return Result(outcomes, {}, Verdict.WAITING, self._trouble.message)
        verdict = min((each.verdict for each in outcomes.values()), key=lambda each: each.rank)
        return Result(outcomes, await self._logs(self._latest), verdict)

    async def _follow(self) -> None:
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

    async def _look_a_last_time(self, silent_from: float) -> None:
        served, cluster = self._assessor.targets.served, self._client.connection.target
        kinds = {served[ref.type] for ref in self._assessor.targets.refs}
        controlled = [kind for kind in kinds if kind.name in self._assessor.setup.bundled]
        try:
            async with (
                asyncio.timeout(_LAST_READ_SECONDS if self._latest else 60),
                _while_it_answers(self._client.connection, silent_from),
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
            refused = seen.source.refused
            for place, error in refused.items():
                if targets.is_outage(error, place[0]) or (place not in self._refused and self._is_starting):
                    raise error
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
        self._refused |= refused.keys()
        self._assessor.remember(seen)
        if self._written is None and (
            not self._assessor.match or all(e.arrived for e in seen.outcomes.values())
        ):
            times = {ref: _written(each.resource) for ref, each in seen.outcomes.items() if each.resource}
            self._written = {ref: moment for ref, moment in times.items() if moment}
        if unlisted := self._assessor.targets.unlisted:
            self._say_once(f"The release may have further objects: {enumeration(unlisted)} cannot be listed.")
        return seen

    def _may_yet_renew(self) -> bool:
        self._rejected_since = min(self._rejected_since, time.monotonic())
        return self._latest is not None and time.monotonic() < self._rejected_since + _RENEWAL_SECONDS

    @property
    def _is_starting(self) -> bool:
        return time.monotonic() < self._unreachable_at + _STARTING_SECONDS

    def _is_decided(self, seen: Assessment) -> bool:
        now = datetime.now(UTC)
        bad = [ref for ref, each in seen.outcomes.items() if each.verdict in (Verdict.FAILED, Verdict.HELD)]
        if not bad:
            return all(each.verdict is not Verdict.WAITING for each in seen.outcomes.values())
        if any((self._excused_until(ref, seen) or now) <= now for ref in bad):
            return True
        self._say_once("A failure is older than the change, which is given time to mend it.")
        return False

    def _excused_until(self, ref: Ref, seen: Assessment) -> datetime | None:
        """A change to one target may mend another, as a new ConfigMap does the Pods that lacked it."""
        outcome = seen.outcomes[ref]
        since = outcome.judgement.cause.since if outcome.judgement.cause else None
        if since is None or outcome.verdict is not Verdict.FAILED or ref.type == refs.JOB:
            return None
        if self._written is None:
            return datetime.max.replace(tzinfo=UTC) if since < self._started else None
        later = [moment for other, moment in self._written.items() if other != ref and moment > since]
        return max(later) + self._assessor.grace if later else None

    def _until_next(self, seen: Assessment | None) -> float | None:
        if seen is None:
            return _RETRY_SECONDS
        now = datetime.now(UTC)
        excused = (self._excused_until(ref, seen) for ref in seen.outcomes)
        alarms = filter(None, [seen.expires, *(each for each in excused if each and each > now)])
        return min((min((each - now).total_seconds(), 3600) for each in alarms), default=None)

    def _say_once(self, sentence: str) -> None:
        if sentence not in self._said:
            self._said.add(sentence)
            self._progress.notice(sentence)

    async def _logs(self, seen: Assessment) -> dict[Ref, Log]:
        """Each container's once, for the first target whose cause it is."""
        wanted: dict[logs.Run, Ref] = {}
        for ref, outcome in seen.outcomes.items():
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


def _written(resource: Resource) -> datetime | None:
    times = [parse_time(each.get("time")) for each in resource.managed_fields if not each.get("subresource")]
    return max(filter(None, times), default=resource.created)


def _failing_run(cause: Diagnosis, seen: Assessment) -> logs.Run | None:
    pod = seen.source.resources.get(cause.run.pod if cause.run else cause.path[-1])
    for each in containers_of(pod) if pod else ():
        assert pod is not None
        if cause.run and each.name == cause.run.container:
            return logs.Run(pod.namespace, pod.name, each.name, previous=not each.state.ended)
        if cause.code == "probe" and each.started and not each.ready:
            return logs.Run(pod.namespace, pod.name, each.name)
    return None
