"""The only way in which people write to the cluster.

Invariant: no write leaves without a fresh access review and a stored audit entry, and none carries status.
However often one write is tried, it has one entry.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple, TypeVar

from django.db import Error as DatabaseError

from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.config import diskspace
from dashboard.config.threads import in_thread
from dashboard.history import audit, policy
from dashboard.history.audit import Result
from dashboard.history.models import AuditEntry
from dashboard.history.storage import clean
from dashboard.resources.diff.fields import FieldDiff, diff
from dashboard.resources.diff.patches import json_patch, without_nulls
from dashboard.resources.editable import edit_digest, editable
from dashboard.resources.objects import Json, Key, Resource
from dashboard.services.caller import Caller, unwatched
from dashboard.services.errors import Refusal

log = logging.getLogger(__name__)

R = TypeVar("R")

_ATTEMPTS = 10
_IDENTITY = ("apiVersion", "kind", "metadata.name", "metadata.namespace")
_NOTHING = Resource({})


class Abandoned(Exception):
    """Raised by the `revise` of an update, for an object that is not to be written as it is now."""

    audited = False
    """Whether an earlier try had made an audit entry, which now holds this refusal."""


class Updated(NamedTuple):
    before: Resource
    after: Resource


async def create(caller: Caller, kind: Kind, body: Json, dry_run: bool = False) -> Resource:
    # Where a CRD has no status subresource, the server would store a status.
    wanted = Resource(without_nulls({key: body[key] for key in body if key != "status"}, kind.root_schema))
    send = partial(
        caller.cluster.kube.client.create, kind.path(wanted.namespace), wanted.raw, _options(dry_run)
    )
    write = _AuditedWrite(caller, kind, "create", wanted.key, dry_run)
    return await write.finish(write.attempt(_NOTHING, wanted, send))


async def update(
    caller: Caller,
    kind: Kind,
    key: Key,
    revise: Callable[[Resource | None], Json],
    dry_run: bool = False,
    action: str = "",
) -> Updated:
    """Writes what `revise` makes of the object as it is now, and asks again if those fields move meanwhile.

    `revise` gets None for an object that is gone, and must then raise Abandoned.
    `action` is what the audit log calls the write, if it has a better name than its verb.
    """
    write = _AuditedWrite(caller, kind, "patch", key, dry_run, action)

    async def until_it_holds() -> Updated:
        for _ in range(_ATTEMPTS):
            current = await caller.cluster.read(kind, key)
            wanted = revise(current)
            assert current is not None
            if not (patch := json_patch(current, wanted, kind.root_schema)):
                return Updated(current, current)
            send = partial(caller.cluster.kube.client.patch, kind.path(*key), patch, _options(dry_run))
            try:
                written = await write.attempt(
                    current, Resource(without_nulls(wanted, kind.root_schema)), send
                )
            except ApiError as error:
                gone = error.status == 404 and not await caller.cluster.read(kind, key)
                if not (gone or error.failed_test or error.reason == "Conflict"):
                    raise
            else:
                return Updated(current, written)
        raise ApiError(409, "Conflict", f"{key} keeps changing in the same fields. Try again.")

    return await write.finish(until_it_holds())


async def delete(caller: Caller, kind: Kind, current: Resource) -> None:
    """Fails with 409 if another object has taken the name."""

    async def send() -> Json:
        found = await caller.cluster.read(kind, current.key)
        # A second request would overrule the first one's choice to wait for what the object owns.
        if found is not None and found.uid == current.uid and found.deleting:
            write.has_effect = False
            return found.raw
        options = {"preconditions": {"uid": current.uid}, "propagationPolicy": "Background"}
        return await caller.cluster.kube.client.delete(kind.path(*current.key), options)

    write = _AuditedWrite(caller, kind, "delete", current.key)
    await write.finish(write.attempt(current, _NOTHING, send))


async def admit(
    caller: Caller, kind: Kind, verb: str, key: Key, audited: bool = True, action: str = ""
) -> None:
    """Turns away, before the object is read, someone who may not read it or make this write."""
    may_read = await caller.rights.allows("get", kind, *key)
    why = (
        await caller.obstacle(verb, kind, *key)
        if may_read
        else caller.refusal("get", kind, key.namespace).message
    )
    if why:
        if audited:
            await refuse(caller, kind, action or verb, key, why)
        raise Refusal(403, "Not allowed", why)


async def refuse(caller: Caller, kind: Kind, action: str, key: Key, why: str) -> None:
    """Audits a write that was asked for, and turned away before it could be tried."""
    await _AuditedWrite(caller, kind, action, key).record(Result.REFUSED, why)


class _AuditedWrite:
    def __init__(
        self, caller: Caller, kind: Kind, verb: str, key: Key, dry_run: bool = False, action: str = ""
    ) -> None:
        self.has_effect = True
        self._caller = caller
        self._kind = kind
        self._verb = verb
        self._action = action or verb
        self._key = key
        self._dry_run = dry_run
        self._before = self._wanted = _NOTHING
        self._written: Resource | None = None
        self._entry: AuditEntry | None = None

    async def attempt(
        self, before: Resource, wanted: Resource, send: Callable[[], Awaitable[Json]]
    ) -> Resource:
        self._before, self._wanted = before, wanted
        if self._entry is not None:
            self._entry.diff = audit.dump(self._changes())
        elif obstacle := await self._obstacle():
            if not self._dry_run:
                await self.record(Result.REFUSED, obstacle)
            raise ApiError(403, "Forbidden", obstacle)
        elif not self._dry_run:
            self._entry = await self.record(Result.PENDING)
        self._written = Resource(await send())
        return self._written

    async def finish(self, attempts: Awaitable[R]) -> R:
        # Django cancels a view whose browser has left, and the entry must still be completed.
        return await (attempts if self._dry_run else asyncio.shield(self._audited(attempts)))

    async def _audited(self, attempts: Awaitable[R]) -> R:
        try:
            result = await attempts
        except Abandoned as why:
            why.audited = self._entry is not None
            await self._complete(Result.REFUSED, str(why))
            raise
        except ApiError as error:
            # A complaint may quote any value of the object.
            concealed = any(policy.conceals(self._kind.name, each) for each in (self._before, self._wanted))
            detail = error.reason if concealed else error.message
            await self._complete(Result.UNKNOWN if error.unanswered else Result.REFUSED, detail)
            raise
        if self._entry is None or self._written is None:
            await self._complete(Result.UNCHANGED)
            return result
        written = self._written
        if self._verb != "delete":
            # The version also moves with a status that was written since the object was read.
            self.has_effect = edit_digest(written.raw) != edit_digest(self._before.raw)
            self._entry.uid, self._entry.name = written.uid, clean(written.name, 1024)
            self._entry.version = written.version if self.has_effect else None
        await self._complete(Result.DONE if self.has_effect else Result.UNCHANGED)
        await self._reach_store(written)
        return result

    async def record(self, result: Result, detail: str = "") -> AuditEntry:
        watch = self._caller.cluster.kube.watches.get(self._kind.name)
        stored = watch.store.get(self._key) if watch else None
        try:
            return await in_thread(
                lambda: audit.record(
                    self._caller.actor,
                    self._action,
                    result,
                    cluster=self._caller.cluster.name,
                    kind=self._kind.name,
                    key=self._key,
                    uid=self._before.uid or (stored.uid if stored else ""),
                    changes=self._changes(),
                    detail=detail,
                )
            )
        except DatabaseError as error:
            log.error("An audit entry cannot be stored, so %s is not written: %s", self._key, error)
            cause = "The database's disk is full" if diskspace.is_full(error) else "The database is away"
            message = f"{cause}, so the audit entry cannot be stored, and no write is made without one."
            raise ApiError(424, "AuditUnavailable", message) from error

    async def _complete(self, result: Result, detail: str = "") -> None:
        if (entry := self._entry) is None:
            return
        entry.result, entry.detail = result, clean(detail, 4000)
        audit.write_line(entry)
        try:
            await in_thread(entry.save)
        except DatabaseError as error:
            log.error("Audit entry %d stays pending, and its result is only in this log: %s", entry.pk, error)

    async def _obstacle(self) -> str:
        namespace, name = self._key
        if self._kind.namespaced and not namespace:
            return f"A {self._kind.kind} needs a namespace."
        if not self._caller.cluster.covers(namespace):
            return unwatched(namespace)
        # As in Kubernetes itself, the right to create cannot be limited to a name.
        return await self._caller.obstacle(
            self._verb, self._kind, namespace, "" if self._verb == "create" else name, fresh=True
        )

    def _changes(self) -> list[FieldDiff]:
        before, after = (policy.redacted(self._kind.name, each).raw for each in (self._before, self._wanted))
        changes = diff(editable(before) if before else {}, editable(after) if after else {})
        changes = [change for change in changes if change.field not in _IDENTITY]
        if policy.is_recorded(self._kind.name):
            return changes
        return [FieldDiff(change.path, "(not kept)", "(not kept)") for change in changes]

    async def _reach_store(self, written: Resource) -> None:
        watch, uid = self._caller.cluster.shown_watch(self._kind.name), self._before.uid
        if self._verb == "delete":
            await watch.catch_up(
                self._key, lambda entry: entry is None or entry.uid != uid or entry.load().deleting
            )
        else:
            await watch.catch_up(written.key, lambda entry: bool(entry and entry.version >= written.version))


def _options(dry_run: bool) -> dict[str, str]:
    return {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
