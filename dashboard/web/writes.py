"""The only way in which pages write to the cluster.

Invariant: no write leaves without a fresh access review and a stored audit entry, and none carries status.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from django.db import Error as DatabaseError

from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.history import audit, policy
from dashboard.history.audit import Result
from dashboard.history.models import AuditEntry
from dashboard.history.storage import clean
from dashboard.resources.changes import Change, diff
from dashboard.resources.editable import editable
from dashboard.resources.merge import patched
from dashboard.resources.objects import Json, Key, Resource, mapping
from dashboard.threads import in_thread
from dashboard.web.errors import Refusal
from dashboard.web.visit import Visit, unwatched

log = logging.getLogger(__name__)

_IDENTITY = ("apiVersion", "kind", "metadata.name", "metadata.namespace")


async def create(visit: Visit, kind: Kind, body: Json, dry_run: bool = False) -> Resource:
    wanted = Resource(_without_status(body))
    path = kind.path(wanted.namespace)
    write = _Write(visit, kind, "create", wanted.key, Resource({}), wanted)
    return await write.make(lambda: visit.cluster.client.create(path, wanted.raw, _options(dry_run)), dry_run)


async def patch(
    visit: Visit, kind: Kind, current: Resource, merge_patch: Json, dry_run: bool = False
) -> Resource:
    """Fails with 409 unless `current` is still the object's state."""
    metadata = mapping(merge_patch.get("metadata")) | {"resourceVersion": str(current.version)}
    body = _without_status(merge_patch) | {"metadata": metadata}
    write = _Write(visit, kind, "patch", current.key, current, Resource(patched(current.raw, body)))
    return await write.make(
        lambda: visit.cluster.client.patch(kind.path(*current.key), body, _options(dry_run)), dry_run
    )


async def delete(visit: Visit, kind: Kind, current: Resource) -> None:
    """Fails with 409 if another object has taken the name."""
    options = {"preconditions": {"uid": current.uid}, "propagationPolicy": "Background"}
    write = _Write(visit, kind, "delete", current.key, current, Resource({}))
    await write.make(lambda: visit.cluster.client.delete(kind.path(*current.key), options), dry_run=False)


async def admit(visit: Visit, kind: Kind, verb: str, key: Key) -> None:
    """Turns away, before the object is read, someone who may not read it or make this write."""
    may_read = await visit.rights.allows("get", kind, *key)
    why = (
        await visit.obstacle(verb, kind, *key)
        if may_read
        else visit.refusal("get", kind, key.namespace).message
    )
    if why:
        if visit.request.method == "POST":
            await refuse(visit, kind, verb, key, why)
        raise Refusal(403, "Not allowed", why)


async def refuse(visit: Visit, kind: Kind, verb: str, key: Key, why: str) -> None:
    """Audits a write that was asked for, and turned away before it could be tried."""
    await _Write(visit, kind, verb, key, Resource({}), Resource({})).record(Result.REFUSED, why)


class _Write:
    def __init__(
        self, visit: Visit, kind: Kind, verb: str, key: Key, before: Resource, wanted: Resource
    ) -> None:
        self._visit = visit
        self._kind = kind
        self._verb = verb
        self._key = key
        self._before = before
        self._wanted = wanted

    async def make(self, send: Callable[[], Awaitable[Json]], dry_run: bool) -> Resource:
        if obstacle := await self._obstacle():
            if not dry_run:
                await self.record(Result.REFUSED, obstacle)
            raise ApiError(403, "Forbidden", obstacle)
        if dry_run:
            return Resource(await send())
        # Django cancels a view whose browser has left, and the entry must still be completed.
        return await asyncio.shield(self._audited(send))

    async def _audited(self, send: Callable[[], Awaitable[Json]]) -> Resource:
        entry = await self.record(Result.PENDING)
        try:
            written = Resource(await send())
        except ApiError as error:
            entry.result = Result.UNKNOWN if error.unanswered else Result.REFUSED
            # A complaint may quote the value that it is about.
            entry.detail = (
                error.reason if policy.conceals(self._kind.name, self._wanted) else clean(error.message, 4000)
            )
            await _complete(entry)
            raise
        entry.result = Result.UNCHANGED if written.version == self._before.version else Result.DONE
        if self._verb != "delete":
            entry.uid, entry.name = written.uid, clean(written.name, 1024)
            entry.version = written.version if entry.result == Result.DONE else None
        await _complete(entry)
        await self._reach_store(written)
        return written

    async def record(self, result: Result, detail: str = "") -> AuditEntry:
        try:
            return await in_thread(
                lambda: audit.record(
                    self._verb,
                    result,
                    cluster=self._visit.cluster.name,
                    kind=self._kind.name,
                    key=self._key,
                    uid=self._before.uid,
                    changes=self._changes(),
                    detail=detail,
                )
            )
        except DatabaseError as error:
            log.error("An audit entry cannot be stored, so %s is not written: %s", self._key, error)
            message = (
                "The database is away, so the audit entry cannot be stored, and no write is made without one."
            )
            raise ApiError(424, "AuditUnavailable", message) from error

    async def _obstacle(self) -> str:
        namespace, name = self._key
        if self._kind.namespaced and not namespace:
            return f"A {self._kind.kind} needs a namespace."
        if not self._visit.covers(namespace):
            return unwatched(namespace)
        # As in Kubernetes itself, the right to create cannot be limited to a name.
        return await self._visit.obstacle(
            self._verb, self._kind, namespace, "" if self._verb == "create" else name, fresh=True
        )

    def _changes(self) -> list[Change]:
        before, after = (policy.redacted(self._kind.name, each).raw for each in (self._before, self._wanted))
        changes = diff(editable(before) if before else {}, editable(after) if after else {})
        changes = [change for change in changes if change.field not in _IDENTITY]
        if policy.is_recorded(self._kind.name):
            return changes
        return [Change(change.path, "(not kept)", "(not kept)") for change in changes]

    async def _reach_store(self, written: Resource) -> None:
        watch, uid = self._visit.shown(self._kind.name), self._before.uid
        if self._verb == "delete":
            await watch.catch_up(
                self._key, lambda entry: entry is None or entry.uid != uid or entry.load().deleting
            )
        else:
            await watch.catch_up(written.key, lambda entry: bool(entry and entry.version >= written.version))


async def _complete(entry: AuditEntry) -> None:
    audit.write_line(entry)
    try:
        await in_thread(entry.save)
    except DatabaseError as error:
        log.error("Audit entry %d stays pending, and its result is only in this log: %s", entry.pk, error)


def _without_status(body: Json) -> Json:
    # Where a CRD has no status subresource, the server would store it.
    return {field: value for field, value in body.items() if field != "status"}


def _options(dry_run: bool) -> dict[str, str]:
    return {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
