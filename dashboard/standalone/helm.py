"""What the latest revision of a Helm release changed, from Helm's own records.

A record holds the release's Secrets. It is decoded in memory, and only the names of what changed are kept.
"""

import base64
import contextlib
import gzip
import re
import zlib
from datetime import datetime
from typing import NamedTuple

import orjson

from dashboard.cluster.client import Client
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.cluster.reading import Query, Reader
from dashboard.judge import effects
from dashboard.judge.configdata import keys_of
from dashboard.judge.model import Diagnosis, Judgement, Verdict
from dashboard.resources import manifests, refs, selectors
from dashboard.resources.editable import HEADER
from dashboard.resources.health import Health, State
from dashboard.resources.objects import (
    Json,
    Resource,
    dig,
    integer,
    mapping,
    mappings,
    parse_time,
    shorten,
    text,
)
from dashboard.resources.privacy.sensitive import conceal
from dashboard.resources.refs import GroupKind, Ref
from dashboard.standalone.changes import SAME_VALUES, Known, Part, Recorded

MANAGER = "helm"
_SECRETS = Kind("", "v1", "secrets", "Secret")
_WITH_DATA = re.compile(r"^kind: \W?(ConfigMap|Secret)\b|\"kind\": ?\"(ConfigMap|Secret)\"", re.M)
_REVISIONS = 10


class Revision(NamedTuple):
    number: int
    is_pending: bool
    members: list[Ref]
    known: Known
    unmarked: set[Ref]
    """Its hooks, its Secrets and those of the revision before."""

    def secrets_with(self, seen: dict[Ref, Part], before: dict[Ref, Resource]) -> dict[Ref, Part]:
        """The record tells which of Helm's values are new. That it overwrote others' has to be `seen`."""
        found = {ref: part for ref, part in self.known.parts.items() if ref.type == refs.SECRET}
        for ref in (each for each in seen.keys() & before.keys() if each.type == refs.SECRET):
            done = seen[ref].effects - set(map(effects.written, keys_of(before[ref], MANAGER)))
            told = found.get(ref, seen[ref]._replace(effects=done))
            if ref not in found and not effects.written_keys(done):
                told = told._replace(what=SAME_VALUES)
            found[ref] = told._replace(time=seen[ref].time, effects=told.effects | done)
        return found


async def latest(client: Client, served: dict[GroupKind, Kind], namespace: str, name: str) -> Revision | None:
    """None if there is no record, or it may not be read. Raises ApiError for an outage."""
    query = Query(selectors.from_fields({"matchLabels": {"owner": "helm", "name": name}}))
    whole = Client(client.connection, secret_values=True)
    try:
        records = await Reader(client).list(_SECRETS, namespace, query)
        records.sort(key=lambda each: integer(each.labels.get("version")) or 0)
        # A revision that failed may have applied little or nothing.
        worked = [each for each in records[:-1] if each.labels.get("status") in ("deployed", "superseded")]
        decoded = [
            _decode(await whole.get(_SECRETS.path(*each.key))) for each in (*records[-1:], *worked[-1:])
        ]
        return _revision(served, namespace, name, _begun(records[-1]), *decoded) if decoded else None
    except ApiError as error:
        if error.status in (400, 403, 404):
            return None
        raise
    except (ValueError, OSError, EOFError, zlib.error):
        return None


async def deployed(client: Client, namespace: str, name: str) -> list[Resource] | None:
    """The objects of the revision that an upgrade starts from, without content. None as for `latest`."""
    labels = {"owner": "helm", "name": name, "status": "deployed"}
    try:
        records = await Reader(client).list(
            _SECRETS, namespace, Query(selectors.from_fields({"matchLabels": labels}))
        )
        if not records:
            return None
        newest = max(records, key=lambda each: integer(each.labels.get("version")) or 0)
        record = _decode(await Client(client.connection, secret_values=True).get(_SECRETS.path(*newest.key)))
        found = manifests.read(text(record.get("manifest")).encode())
        return [Resource({field: each.value.get(field) for field in HEADER}) for each in found]
    except ApiError as error:
        if error.status in (400, 403, 404):
            return None
        raise
    except (ValueError, OSError, EOFError, zlib.error):
        return None


async def revisions(client: Client, namespace: str) -> set[tuple[str, str]]:
    """Each deployed release's name, with the uid of its record. Times are too coarse to tell a new one."""
    query = Query(selectors.from_fields({"matchLabels": {"owner": "helm", "status": "deployed"}}))
    with contextlib.suppress(ApiError):
        records = await Reader(client).list(_SECRETS, namespace, query)
        return {(each.labels.get("name", ""), each.uid) for each in records}
    return set()


async def recorded(client: Client, namespace: str, name: str) -> dict[Ref, list[Recorded]]:
    """How the data of each revision differs from the latest's. Empty if that cannot be read."""
    query = Query(selectors.from_fields({"matchLabels": {"owner": "helm", "name": name}}))
    whole = Client(client.connection, secret_values=True)
    found: dict[Ref, list[Recorded]] = {}
    with contextlib.suppress(ApiError, ValueError, OSError, EOFError, zlib.error):
        records = await Reader(client).list(_SECRETS, namespace, query)
        records.sort(key=lambda each: integer(each.labels.get("version")) or 0)
        records = records[-_REVISIONS:]
        states: list[dict[Ref, Json]] = []
        hooks: dict[Ref, Json] = {}
        for record in records:
            decoded = _decode(await whole.get(_SECRETS.path(*record.key)))
            # A hook that does not run stays as an earlier revision left it.
            hooks |= _data(_lasting_hooks(decoded, have_run=bool(states)), namespace)
            states.append(hooks | _data(text(decoded.get("manifest")), namespace))
        for record, then in zip(records, states, strict=True):
            for ref, data in states[-1].items():
                old = then.get(ref, {})
                other = {key for key in old if old[key] != data.get(key)}
                found.setdefault(ref, []).append(Recorded(_begun(record), other, data.keys() - old.keys()))
        return found
    return {}


def _begun(record: Resource) -> datetime:
    """Helm makes the record before it writes any object. The times within are by its own machine's clock."""
    if record.created is None:
        raise ValueError("The record has no time.")
    return record.created


def _lasting_hooks(record: Json | None, have_run: bool) -> str:
    """The manifests of the ConfigMaps and Secrets that are hooks, and that Helm leaves behind."""
    began = parse_time(dig(record, "info", "last_deployed"))

    def has_run(hook: Json) -> bool:
        # A rollback copies the hooks of an earlier revision, with their runs.
        started = parse_time(dig(hook, "last_run", "started_at"))
        return bool(started and began and started >= began)

    return "\n---\n".join(
        text(each.get("manifest"))
        for each in mappings(dig(record, "hooks"))
        if each.get("kind") in ("ConfigMap", "Secret")
        and "hook-succeeded" not in (each.get("delete_policies") or ())
        and (has_run(each) or not have_run)
    )


def _data(documents: str, namespace: str) -> dict[Ref, Json]:
    """Parses only the documents that may be ConfigMaps or Secrets, as a chart's CRDs can take seconds."""
    source = "\n---\n".join(filter(_WITH_DATA.search, documents.split("\n---\n")))
    found = (Resource(each.value) for each in manifests.read(source.encode()))
    return {
        Ref.of(each).type.named(each.namespace or namespace, each.name): (
            mapping(_comparable(each).raw.get("data")) | mapping(each.raw.get("binaryData"))
        )
        for each in found
    }


def _decode(secret: Json) -> Json:
    packed = base64.b64decode(base64.b64decode(text(dig(secret, "data", "release"))))
    return mapping(orjson.loads(gzip.decompress(packed)))


def _revision(
    served: dict[GroupKind, Kind],
    namespace: str,
    name: str,
    time: datetime,
    record: Json,
    before: Json | None = None,
) -> Revision:
    def objects(source: object) -> dict[Ref, Resource]:
        found = (_comparable(Resource(each.value)) for each in manifests.read(text(source).encode()))
        return {
            kind.type.named((each.namespace or namespace) if kind.namespaced else "", each.name): each
            for each in found
            if each.name and (kind := served.get(Ref.of(each).type))
        }

    status, number = text(dig(record, "info", "status")), integer(record.get("version")) or 0
    old, new, known = objects(dig(before, "manifest")), objects(record.get("manifest")), Known()
    unmarked = {ref for ref in old | new if ref.type == refs.SECRET}
    unmarked.update(*(objects(each.get("manifest")) for each in mappings(record.get("hooks"))))
    remade = objects(_lasting_hooks(record, have_run=True))
    old |= {
        ref: each for ref, each in objects(_lasting_hooks(before, have_run=False)).items() if ref in remade
    }
    new |= remade
    if status == "failed":
        known.release = _failure(
            Ref("helm.sh", "Release", namespace, name), number, text(dig(record, "info", "description")), time
        )
        hooks = (each for each in mappings(record.get("hooks")) if dig(each, "last_run", "phase") == "Failed")
        old, new = {}, {ref: each for hook in hooks for ref, each in objects(hook.get("manifest")).items()}
    for ref in old | new:
        is_kept = ref not in new and old[ref].annotations.get("helm.sh/resource-policy") == "keep"
        if not is_kept and (part := Part.between(_in(ref, old), _in(ref, new), time)):
            known.parts[ref] = part._replace(after=part.after and _without_values(part.after))
    return Revision(number, status.startswith("pending"), list(new), known, unmarked)


def _in(ref: Ref, objects: dict[Ref, Resource]) -> Resource | None:
    found = objects.get(ref)
    return found and Resource(found.raw | {"metadata": found.metadata | {"namespace": ref.namespace}})


def _comparable(manifest: Resource) -> Resource:
    """A Secret with all its values under `data`, and without the labels that would cast doubt on them."""
    if Ref.of(manifest).type != refs.SECRET:
        return manifest
    typed = mapping(manifest.raw.get("stringData"))
    data = mapping(manifest.raw.get("data")) | {
        key: base64.b64encode(str(value).encode()).decode() for key, value in typed.items()
    }
    metadata = {field: value for field, value in manifest.metadata.items() if field != "labels"}
    return Resource({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})


def _without_values(manifest: Resource) -> Resource:
    return Resource({**manifest.raw, "data": {}}) if Ref.of(manifest).type == refs.SECRET else manifest


def _failure(ref: Ref, number: int, description: str, time: datetime) -> Judgement:
    said = shorten(" ".join(conceal(description).split()), 400)
    step = "Mend what Helm names and upgrade again, or roll back."
    cause = Diagnosis(
        "release-failed",
        f"Helm says that revision {number} failed: {said}",
        (ref,),
        Verdict.FAILED,
        next_step=step,
        since=time,
    )
    return Judgement(ref, "", time, Health(State.FAILED, f"Revision {number} failed."), Verdict.FAILED, cause)


def unfinished(namespace: str, name: str, number: int) -> Known:
    health = Health(State.PROGRESSING, f"Helm has not finished revision {number}.")
    return Known(
        release=Judgement(Ref("helm.sh", "Release", namespace, name), "", None, health, Verdict.WAITING)
    )
