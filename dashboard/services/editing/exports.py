"""Objects as clean YAML. No export starts without an audit entry."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator, Collection
from typing import NamedTuple

from dashboard.cluster import kind_patterns
from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.cache.reflector import Phase
from dashboard.cluster.kinds import Kind
from dashboard.config.threads import in_thread
from dashboard.history import audit
from dashboard.history.audit import Result
from dashboard.resources.manifests import copies, dump
from dashboard.resources.objects import Key, Resource, format_time, shorten
from dashboard.services.caller import Caller
from dashboard.services.errors import Refusal
from dashboard.services.freshness import states_of
from dashboard.services.objects import lists, reading
from dashboard.services.objects.lists import ListQuery

_PREFACE = (
    "# Status is left out: the controller of the cluster that this is applied to writes it afresh.\n"
    "# So are uid, resourceVersion, generation, timestamps, managedFields and kubectl's last-applied copy.\n"
)
_TURN_SECONDS = 0.005


class Export(NamedTuple):
    name: str
    text: AsyncIterator[str]


async def of_object(caller: Caller, kind: str, key: Key) -> str:
    return _PREFACE + await document_of(caller, kind, key)


async def document_of(caller: Caller, kind: str, key: Key) -> str:
    described = caller.cluster.served_watch(kind).presumed_kind
    async with _refusal_audited(caller, described, key):
        resource = await reading.fetch(caller, described, key)
    await _record(caller, described, key, Result.DONE, "1 object as YAML")
    return _document(caller, described, resource)


async def of_query(caller: Caller, watch: KindCache, query: ListQuery, which: str) -> Export | None:
    """The export of a list, or None if nothing matches. `which` names the list in the audit log."""
    async with _refusal_audited(caller, watch.presumed_kind, Key(query.namespace, "")):
        entries = await lists.matching(caller, watch, query)
    return await _export(caller, watch, entries, which)


async def of_selection(caller: Caller, watch: KindCache, uids: Collection[str]) -> Export | None:
    """The export of selected objects, or None if all of them are gone."""
    async with _refusal_audited(caller, watch.presumed_kind, Key("", "")):
        entries, gone = await lists.selected(caller, watch, uids)
    note = f"# Gone, and so left out: {gone} of those selected.\n" if gone else ""
    return await _export(caller, watch, entries, ", ".join(str(entry.key) for entry in entries), note)


async def _export(
    caller: Caller, watch: KindCache, entries: list[Entry], which: str, note: str = ""
) -> Export | None:
    if not entries:
        return None
    kind, namespaces = watch.presumed_kind, frozenset(entry.key.namespace for entry in entries)
    if stale := [state.since for state in states_of(watch, namespaces) if state.phase is Phase.STALE]:
        note += f"# As of {format_time(min(stale))}, when the dashboard lost touch with the cluster.\n"
    place = Key(min(namespaces) if len(namespaces) == 1 else "", "")
    count = f"{len(entries):,} object{'s' * (len(entries) > 1)}"
    await _record(caller, kind, place, Result.DONE, f"{count} as YAML: {which}")
    name = f"{kind.plural}-{place.namespace}" if place.namespace else kind.plural
    return Export(name, _stream(caller, kind, entries, _PREFACE + note))


async def _stream(caller: Caller, kind: Kind, entries: list[Entry], preface: str) -> AsyncIterator[str]:
    """Yields YAML in short turns on the event loop. A thread would hold the interpreter's lock for longer."""
    chunk, started = [preface], time.monotonic()
    for entry in entries:
        chunk.append(_document(caller, kind, entry.load()))
        if time.monotonic() - started > _TURN_SECONDS:
            yield "".join(chunk)
            await asyncio.sleep(0.001)
            chunk, started = [], time.monotonic()
    yield "".join(chunk)


def _document(caller: Caller, kind: Kind, resource: Resource) -> str:
    # The items of a built-in kind's list do not name their kind.
    named = Resource({"apiVersion": kind.api_version, "kind": kind.kind} | resource.raw)
    manifest, left_out = copies.exported(named, caller.cluster.origin_name)
    # As ASCII JSON, no value can end the comment.
    notes = "".join(f"# Left out: {each.field}: {shorten(json.dumps(each.old), 500)}\n" for each in left_out)
    return f"---\n{notes}{dump(manifest)}"


@contextlib.asynccontextmanager
async def _refusal_audited(caller: Caller, kind: Kind, key: Key) -> AsyncIterator[None]:
    try:
        if kind.name == kind_patterns.SECRETS:
            raise Refusal(403, "Secrets are not exported", "Their values are never read. Use kubectl.")
        yield
    except Refusal as refusal:
        if refusal.status == 403:
            await _record(caller, kind, key, Result.REFUSED, refusal.message)
        raise


async def _record(caller: Caller, kind: Kind, key: Key, result: Result, detail: str) -> None:
    await in_thread(
        audit.record,
        caller.actor,
        "export",
        result,
        cluster=caller.cluster.name,
        kind=kind.name,
        key=key,
        detail=detail,
    )
