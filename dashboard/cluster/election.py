"""Leader election on a Lease.

Invariant: a leader stops RENEW_DEADLINE after it *sent* its last successful renewal, and nobody
takes over before LEASE_SECONDS after *seeing* that renewal. Each side measures with its own
monotonic clock, so the two never overlap, whatever the wall clocks say.
"""

import asyncio
import logging
import secrets
import socket
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from dashboard.cluster.client import Client
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import LEASES
from dashboard.cluster.signal import Signal
from dashboard.resources.objects import Json, Resource, integer, parse_time, text

log = logging.getLogger(__name__)

LEASE_SECONDS = 15
RENEW_DEADLINE = 10.0
RENEW_EVERY = 2.0
TRY_EVERY = 1.0
OBSERVE_EVERY = 3.0
_REQUEST_SECONDS = 4.0
_RELEASE_SECONDS = 2.0


class NotLeader(Exception):
    """This process may no longer write."""


class Election:
    def __init__(self, client: Client, namespace: str, name: str) -> None:
        self.namespace = namespace
        self.name = name
        self.identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self.changed: Signal[[]] = Signal()
        self.known = False
        """Whether the last look at the Lease succeeded."""
        self.error = ""
        self._client = client
        self._lease: Resource | None = None
        self._seen_at = 0.0
        self._seen_renewed = False
        self._deadline = float("-inf")
        self._claimed = False
        """Whether a claim was ever sent. One whose answer never came may still have landed."""
        self._reported: object = None

    @property
    def leading(self) -> bool:
        return time.monotonic() < self._deadline

    @property
    def holder(self) -> str:
        """Who holds the Lease and keeps renewing it; empty if nobody does."""
        if self._lease is None or self._expired(self._lease):
            return ""
        # Before a renewal has been seen, only the Lease's own time tells a dead holder from a live one.
        renewed = parse_time(self._lease.spec.get("renewTime"))
        if (
            not self._seen_renewed
            and renewed
            and (datetime.now(UTC) - renewed).total_seconds() > LEASE_SECONDS
        ):
            return ""
        return text(self._lease.spec.get("holderIdentity"))

    @property
    def held_since(self) -> datetime | None:
        return parse_time(self._lease.spec.get("acquireTime")) if self._lease else None

    def check(self) -> None:
        """The guard before each write. It also holds when the process wakes from a long pause."""
        if not self.leading:
            raise NotLeader

    async def observe(self) -> None:
        """Follows the Lease without ever taking it."""
        while True:
            await self._attempt(self._read)
            await asyncio.sleep(OBSERVE_EVERY)

    async def run(self, lead: Callable[[], Awaitable[None]]) -> None:
        """Runs `lead` whenever this process holds the Lease, and hands the Lease over when cancelled."""
        try:
            while True:
                await self._attempt(self._claim)
                if self.leading:
                    log.info("Holding the Lease %s/%s as %s", self.namespace, self.name, self.identity)
                    await self._hold(lead)
                    log.warning("Lost the Lease %s/%s, and stopped reconciling", self.namespace, self.name)
                await asyncio.sleep(TRY_EVERY)
        finally:
            self._deadline = float("-inf")
            await self._release()

    async def _hold(self, lead: Callable[[], Awaitable[None]]) -> None:
        try:
            async with (
                asyncio.timeout(self._deadline - time.monotonic()) as term,
                asyncio.TaskGroup() as group,
            ):
                group.create_task(_for_ever(lead))
                while True:
                    await asyncio.sleep(RENEW_EVERY if self.known else TRY_EVERY)
                    self.check()
                    await self._attempt(self._renew)
                    self.check()
                    term.reschedule(asyncio.get_running_loop().time() + self._deadline - time.monotonic())
        except* (TimeoutError, NotLeader):
            self._deadline = float("-inf")

    async def _attempt(self, step: Callable[[], Awaitable[None]]) -> None:
        try:
            await step()
            self.known, self.error = True, ""
        except ApiError as error:
            if error.status != 409:  # another candidate was quicker
                if error.message != self.error:
                    log.warning("The Lease %s/%s: %s", self.namespace, self.name, error.message)
                self.known, self.error = False, error.message
        if (report := (self.holder, self.error, self.leading)) != self._reported:
            self._reported = report
            self.changed.send()

    async def _read(self, timeout: float = _REQUEST_SECONDS) -> None:
        try:
            self._see(await self._client.get(LEASES.path(self.namespace, self.name), timeout=timeout))
        except ApiError as error:
            if error.status != 404:
                raise
            # A deleted Lease says nothing of its holder, who may write until its term is over.
            if self._lease is not None and (self._is_ours(self._lease) or self._expired(self._lease)):
                self._lease = None

    async def _claim(self) -> None:
        await self._read()
        lease = self._lease
        if (
            lease is None
            or self._is_ours(lease)
            or not lease.spec.get("holderIdentity")
            or self._expired(lease)
        ):
            await self._write(self.identity)
        else:
            self._deadline = float("-inf")

    async def _renew(self) -> None:
        try:
            await self._write(self.identity)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            await self._claim()

    async def _release(self) -> None:
        if not self._claimed:
            return
        try:
            async with asyncio.timeout(_RELEASE_SECONDS):
                while True:
                    await self._read()
                    if self._lease is None or not self._is_ours(self._lease):
                        return
                    try:
                        await self._write("")
                        return
                    except ApiError as error:
                        if error.status != 409:  # a renewal that was cancelled has landed after all
                            raise
        except (ApiError, TimeoutError):
            log.warning("Could not hand over the Lease; it expires in %d s", LEASE_SECONDS)

    async def _write(self, holder: str) -> None:
        sent_at, lease = time.monotonic(), self._lease
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = lease.spec if lease else {}
        if holder and spec.get("holderIdentity") != holder:
            transitions = (integer(spec.get("leaseTransitions")) or 0) + 1 if lease else 0
            spec = spec | {"acquireTime": now, "leaseTransitions": transitions}
        body = {
            "metadata": lease.metadata if lease else {"name": self.name},
            "spec": spec
            | {"holderIdentity": holder, "renewTime": now, "leaseDurationSeconds": LEASE_SECONDS},
        }
        self._claimed = True
        write = self._client.replace if lease else self._client.create
        self._see(
            await write(
                LEASES.path(self.namespace, self.name if lease else ""), body, timeout=_REQUEST_SECONDS
            )
        )
        if holder:
            self._deadline = sent_at + RENEW_DEADLINE

    def _see(self, raw: Json) -> None:
        lease = Resource(raw)
        if self._lease is None or lease.spec != self._lease.spec:
            self._seen_at, self._seen_renewed = time.monotonic(), self._lease is not None
        self._lease = lease

    def _is_ours(self, lease: Resource) -> bool:
        return lease.spec.get("holderIdentity") == self.identity

    def _expired(self, lease: Resource) -> bool:
        return time.monotonic() - self._seen_at > (
            integer(lease.spec.get("leaseDurationSeconds")) or LEASE_SECONDS
        )


async def _for_ever(lead: Callable[[], Awaitable[None]]) -> None:
    """Runs the leader's work, and fails if it ends: an idle leader must not keep the Lease."""
    await lead()
    raise RuntimeError("The leader's work ended while it held the Lease.")
