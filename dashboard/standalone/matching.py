"""Whether an object is what its manifest asks for. Only the API server knows its defaults, so it is asked."""

import base64
import contextlib
from collections.abc import Collection

from dashboard.cluster import kind_patterns
from dashboard.cluster.client import Client
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.judge.configdata import has_keys, keys_of
from dashboard.resources import objectchanges, refs
from dashboard.resources.diff import drift
from dashboard.resources.diff.fields import ABSENT, FieldDiff
from dashboard.resources.editable import editable
from dashboard.resources.objects import Json, Resource, mapping, text
from dashboard.resources.privacy.sensitive import HIDDEN
from dashboard.standalone.setup import Setup


class Matcher:
    def __init__(self, client: Client, setup: Setup, removals: bool) -> None:
        """With `removals`, a field that was applied before and that the manifest lacks is a difference."""
        self._client = client
        self._setup = setup
        self._removals = removals
        self._known: dict[str, tuple[object, list[FieldDiff]]] = {}

    async def differences(self, manifest: Resource, found: Resource, kind: Kind) -> list[FieldDiff]:
        """From the manifest's value to the cluster's, with only the values that may be printed."""
        if refs.Ref.of(found).type == refs.SECRET:
            return []
        state = editable(found.raw)
        if found.uid not in self._known or self._known[found.uid][0] != state:
            self._known[found.uid] = (
                state,
                self._printable(manifest, found, kind, await self._find(manifest, found, kind)),
            )
        return self._known[found.uid][1]

    async def _find(self, manifest: Resource, found: Resource, kind: Kind) -> list[FieldDiff]:
        changes = drift.differences(manifest, found, kind.root_schema)
        if changes and (applied := await self._dry_run(manifest, found, kind)):
            changes = drift.confirmed(changes, applied, found, kind.root_schema)
        elif kind_patterns.is_built_in(kind.group):
            changes = [each for each in changes if not drift.may_be_default(each, found)]
        return changes + (drift.removals(manifest, found, kind.root_schema) if self._removals else [])

    async def _dry_run(self, manifest: Resource, found: Resource, kind: Kind) -> Resource | None:
        """The object as applying the manifest would leave it. None without the right to patch it."""
        body = editable(manifest.raw)
        body["metadata"] = body["metadata"] | ({"namespace": found.namespace} if found.namespace else {})
        with contextlib.suppress(ApiError):
            return Resource(await self._client.apply_dry(kind.path(*found.key), body))
        return None

    def _printable(
        self, manifest: Resource, found: Resource, kind: Kind, changes: list[FieldDiff]
    ) -> list[FieldDiff]:
        sides = (self._setup.redacted(kind.name, each) for each in (manifest, found) if changes)
        shown = (
            {each.path: each for each in drift.differences(next(sides), next(sides), kind.root_schema)}
            if changes
            else {}
        )
        hidden = (
            FieldDiff(each.path, *(side if side is ABSENT else HIDDEN for side in (each.old, each.new)))
            for each in changes
        )
        return [objectchanges.for_public(shown.get(each.path, each)) for each in hidden]


def values_in(secret: Resource) -> Json:
    """A manifest's `data` and `stringData`, as the API server would store them."""
    typed = mapping(secret.raw.get("stringData")).items()
    spelt = {key: base64.b64encode(text(value).encode()).decode() for key, value in typed}
    return {key: value for key, value in mapping(secret.raw.get("data")).items() if value is not None} | spelt


async def keys_changed_by(client: Client, path: str, patch: Json, options: dict[str, str]) -> set[str]:
    """No value is read: a dry run's manager comes to own just those keys whose value it changes."""
    made = await client.patch(path, patch, options | {"dryRun": "All"})
    return keys_of(Resource(made), options["fieldManager"])


async def matching_keys(client: Client, kind: Kind, manifest: Resource, secret: Resource) -> set[str] | None:
    """The keys that hold the manifest's values in that very version. None if the server does not tell."""
    path, values = kind.path(*secret.key), values_in(manifest)

    async def changed(keys: Collection[str]) -> set[str]:
        data = {key: values[key] for key in keys}
        patch = {"metadata": {"resourceVersion": str(secret.version)}, "data": data}
        try:
            return await keys_changed_by(client, path, patch, {"fieldManager": "greetings-dashboard-wait"})
        except ApiError as error:
            # An immutable Secret refuses a new value, and does not say for which key.
            if error.status != 422 or "field is immutable" not in error.message:
                raise
            return set(keys) if len(keys) == 1 else set().union(*[await changed([key]) for key in keys])

    with contextlib.suppress(ApiError):
        return values.keys() - await changed(values) if has_keys(secret) else None
    return None
