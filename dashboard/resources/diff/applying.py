"""What a client-side apply makes of an object: the three-way merge of kubectl and of Helm 3."""

import json
from typing import Any

from dashboard.resources.objects import Json, mapping, mappings


def applied(last: Any, manifest: Any, live: Any, fields: Json, name: str = "") -> Any:
    """The live value with the manifest's fields, and without those that only the `last` manifest had.

    `fields` is a tree of managedFields, which tells the keys of each list that is merged item by item.
    """
    if isinstance(manifest, dict):
        last, live = mapping(last), mapping(live)
        # These hold one of several alternatives, so the server's defaults for another must not stay.
        is_other = name in ("strategy", "updateStrategy") and manifest.get("type") not in (
            None,
            live.get("type"),
        )
        merged = {key: value for key, value in live.items() if not is_other and name != "volumes"}
        for key in last.keys() - manifest.keys():
            _drop(merged, key, last[key])
        for key, value in manifest.items():
            if value is not None:
                merged[key] = applied(
                    last.get(key), value, live.get(key), mapping(fields.get(f"f:{key}")), key
                )
            elif key not in last or last[key] is not None:
                merged.pop(key, None)
        return merged
    keys = next((list(json.loads(each[2:])) for each in fields if each.startswith("k:")), None)
    if not keys or not isinstance(manifest, list) or len(mappings(manifest)) < len(manifest):
        return manifest
    below = union(*(mapping(each) for key, each in fields.items() if key.startswith("k:")))
    others, earlier, items = mappings(live), mappings(last), []
    for item in manifest:
        items.append(applied(_take(earlier, item, keys), item, _take(others, item, keys), below, name))
    for item in earlier:
        _take(others, item, keys)
    return items + others


def _drop(merged: Json, key: str, last: Any) -> None:
    """Other people's labels and annotations stay when the manifest loses its last."""
    if key in ("labels", "annotations"):
        merged[key] = {
            name: value for name, value in mapping(merged.get(key)).items() if name not in mapping(last)
        }
        if merged[key]:
            return
    if last is not None:
        merged.pop(key, None)


def _take(items: list[Json], like: Json, keys: list[str]) -> Json | None:
    """Removes the item with the same keys. The server fills in TCP where a port has no protocol."""

    def identity(item: Json) -> list[Any]:
        return [item.get(key) or ("TCP" if key == "protocol" else None) for key in keys]

    place = next((at for at, each in enumerate(items) if identity(each) == identity(like)), None)
    return None if place is None else items.pop(place)


def union(*trees: Json) -> Json:
    """Of trees of managedFields."""
    if len(trees) == 1:
        return trees[0]
    names = {name for tree in trees for name in tree}
    return {name: union(*(mapping(tree[name]) for tree in trees if name in tree)) for name in names}


def merge_patch(old: Json, new: Json) -> Json:
    """The JSON merge patch from one to the other."""
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            patch |= {key: below} if (below := merge_patch(old[key], value)) else {}
        elif key not in old or old[key] != value:
            patch[key] = value
    return patch
