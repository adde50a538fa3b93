"""Empties one cluster's outbox. Each destination has a task and a thread, so none waits for another."""

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from django.core.exceptions import ObjectDoesNotExist
from django.db import Error, connection
from django.utils import timezone

from dashboard.config.destinations import Destination
from dashboard.config.threads import in_thread
from dashboard.notify import messages, outbox, sending
from dashboard.services.clusters.served import ServedCluster

log = logging.getLogger(__name__)

POLL_SECONDS = 10.0
"""How soon a replica notices what another one has left unsent."""
_PAUSE_SECONDS = 0.2
_RETRY_SECONDS = 2.0
_SWEEP_SECONDS = 600.0
_FINISH_SECONDS = 3.5


class Notifier:
    def __init__(self, cluster: ServedCluster, origin: Callable[[], str]) -> None:
        """`origin` tells where browsers reach this server."""
        self.cluster = cluster
        self.senders = [Sender(cluster, each, origin) for each in cluster.config.notify]

    def start(self) -> None:
        self.cluster.kube.tasks.start("outbox", self._keep_tidy)
        for sender in self.senders:
            self.cluster.kube.tasks.start(f"notify {sender.destination.name}", sender.run)

    async def _keep_tidy(self) -> None:
        cluster, started = self.cluster, False
        while True:
            try:
                if not started:
                    await in_thread(outbox.turn_off_others, cluster.name, cluster.config.notify)
                    started = True
                if dropped := await in_thread(outbox.sweep, cluster.name):
                    log.warning("Gave up the notifications of %d change(s) after a day", dropped)
            except Error:  # the recorder says what is wrong
                await asyncio.sleep(POLL_SECONDS)
            else:
                await asyncio.sleep(_SWEEP_SECONDS)


class Sender:
    def __init__(self, cluster: ServedCluster, destination: Destination, origin: Callable[[], str]) -> None:
        self.destination = destination
        self.attempts = Counter(sent=0, failed=0)
        self.waiting = 0
        """Changes whose news has not been delivered."""
        self._cluster = cluster
        self._origin = origin
        self._unnoted: Callable[[], None] | None = None
        """A function that stores how the last attempt ended. Nothing more is sent until it has run."""
        self._thread = ThreadPoolExecutor(1, "notify")
        self._wake = asyncio.Event()
        cluster.recorder.changes_recorded.connect(lambda _: self._wake.set())

    async def run(self) -> None:
        # A new destination begins after the first lists, so all that they find is older than it.
        is_new = not await self._is_on()
        while is_new and not self._cluster.judgements.complete:  # noqa: ASYNC110
            await asyncio.sleep(_PAUSE_SECONDS / 2)
        while True:
            self._wake.clear()
            turn = asyncio.get_running_loop().run_in_executor(self._thread, self._turn)
            try:
                seconds = await asyncio.shield(turn)
            except asyncio.CancelledError:
                await asyncio.wait([turn], timeout=_FINISH_SECONDS)
                raise
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), min(seconds, POLL_SECONDS))
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _is_on(self) -> bool:
        """Whether to send. What waits from before a restart is sent even if the cluster cannot be reached."""
        try:
            return await in_thread(outbox.is_on, self._cluster.name, self.destination)
        except Error:
            return False

    def _turn(self) -> float:
        """Sends at most one message, and says how many seconds the next turn can wait."""
        try:
            self._note()
            receiver = outbox.turn_on(self._cluster.name, self.destination)
            pending = outbox.waiting(receiver)
            self.waiting = len(pending)
            if not pending:
                return POLL_SECONDS
            news, due = outbox.plan(receiver, pending)
            if (seconds := (due - timezone.now()).total_seconds()) > 0:
                return seconds
            message = messages.compose(receiver, news, self._site())
            with sending.SLOTS:
                if not outbox.claim(receiver):
                    return 0
                connection.close()
                error, retry_after = sending.send(self.destination, message)
            self.attempts["failed" if error else "sent"] += 1
            if error and error != receiver.error:
                log.warning("Cannot notify %s, and will try again: %s", self.destination.name, error)
            elif receiver.error and not error:
                log.info("Notifications reach %s again", self.destination.name)
            self._unnoted = (
                partial(outbox.note_failed, receiver, error, retry_after)
                if error
                else partial(outbox.note_sent, receiver, news)
            )
            self._note()
            return 0
        except (Error, ObjectDoesNotExist):  # the database is away, or a purge came between two reads
            return _RETRY_SECONDS
        finally:
            connection.close()

    def _note(self) -> None:
        if self._unnoted:
            self._unnoted()
            self._unnoted = None

    def _site(self) -> messages.Site:
        cluster, several = self._cluster, len(self._cluster.peers) > 1
        address = self._origin() + cluster.config.prefix + (f"/clusters/{cluster.slug}" if several else "")
        return messages.Site(cluster.title if several else cluster.config.cluster, address)
