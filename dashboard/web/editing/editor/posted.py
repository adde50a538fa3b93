"""Takes what a browser posted into a draft. Text that cannot be read stays in the page, with a problem."""

from collections.abc import Mapping
from typing import Any

from dashboard.resources import manifests, paths
from dashboard.resources.diff.fields import ABSENT
from dashboard.resources.editable import editable
from dashboard.resources.manifests.field_errors import FieldError
from dashboard.resources.objects import Json, mapping
from dashboard.resources.paths import Path
from dashboard.resources.schema import Schema
from dashboard.services.editing.drafts import FORM, YAML, Draft
from dashboard.web.editing.editor import tree, widgets
from dashboard.web.editing.editor.controls import decode
from dashboard.web.editing.editor.widgets import Widget

_WIDGETS = {widget.value: widget for widget in Widget}
_TYPE: list[Path] = [("apiVersion",), ("kind",)]
_PLACE: list[Path] = [("metadata", "name"), ("metadata", "namespace")]


def absorb(draft: Draft, data: Mapping[str, str], schema: Schema) -> str:
    """Reads the controls, carries out a button that only rearranges the draft, and returns its action."""
    action, target = decode(data.get("do", "save"))
    draft.left = set(chosen(data, "leave"))
    if draft.view == YAML:
        _read_yaml(draft, data.get("yaml"))
    else:
        target = _read_form(draft, data, target, removing=action == "remove")
    if draft.problems:
        return action
    if action in (FORM, YAML):
        if action != draft.view:
            draft.view, draft.typed, draft.document = action, {}, None
    elif target:
        _rearrange(draft, action, target, schema)
    return action


def chosen(data: Mapping[str, str], group: str) -> dict[str, str]:
    """The ticks and radio buttons of one group, by the id of what they are about."""
    return {name.partition(":")[2]: value for name, value in data.items() if name.startswith(f"{group}:")}


def _read_yaml(draft: Draft, text: str | None) -> None:
    if text is None:
        return
    draft.typed = {"yaml": text.replace("\r\n", "\n")}
    try:
        found = manifests.read(text, unique_keys=True)
    except manifests.ManifestError as error:
        draft.problems.append(FieldError(error.message, line=error.line))
        return
    if len(found) != 1:
        advice = "The editor holds one object. Remove the others." if found else "There is no object here."
        draft.problems.append(FieldError(advice, line=found[1].line if found else None))
        return
    draft.document = found[0]
    typed = found[0].value
    draft.had_status = "status" in typed
    if not isinstance(typed.get("metadata"), dict | None):
        draft.problems.append(FieldError("Must be a map, with a name in it.", ("metadata",)))
        return
    for path in _TYPE + _PLACE if draft.uid else _TYPE:
        fixed, given = paths.get(draft.base, path), paths.get(typed, path)
        if given is ABSENT or fixed is ABSENT:  # kubectl, too, ignores a namespace that a kind cannot have.
            typed = paths.put(typed, path, fixed)
        elif given != fixed:
            advice = "Create a new object instead." if path in _PLACE else "Other kinds have their own pages."
            draft.problems.append(FieldError(f"Must stay {fixed}. {advice}", path))
    if not draft.problems:
        draft.value = editable(typed)


def _read_form(draft: Draft, data: Mapping[str, str], target: Path, removing: bool) -> Path:
    """Returns `target` as it is called after the keys on its way have been renamed."""
    value = draft.value
    renames: dict[Path, str] = {}
    cleared: list[Path] = []
    for name, text in data.items():
        prefix, path = decode(name)
        if not _is_editable(draft, path) or (removing and paths.within(path, target)):
            continue
        old = paths.get(draft.value, path)
        if prefix == "key" and old is not ABSENT and isinstance(path[-1], str) and text != path[-1]:
            renames[path] = text
        elif prefix in _WIDGETS:
            try:
                new = widgets.parse(_WIDGETS[prefix], text, old)
            except ValueError as error:
                draft.problems.append(FieldError(str(error), path))
                continue
            if new is ABSENT and old is not ABSENT and isinstance(path[-1], int):
                draft.problems.append(FieldError("Enter a value, or remove this item.", path))
            elif new is ABSENT:
                cleared.append(path)
            elif new is not old:
                value = paths.put(value, path, new)
    for path in cleared:
        value = paths.put(value, path, ABSENT)
    # Inner maps come first, while the paths that lead to them still hold.
    for parent in sorted({path[:-1] for path in renames}, key=len, reverse=True):
        value = _rename(draft, value, parent, renames)
    if draft.problems:
        draft.typed = {name: text.replace("\r\n", "\n") for name, text in data.items()}
        return target
    draft.value = editable(value)
    draft.opened = {_renamed(path, renames) for path in draft.opened}
    return _renamed(target, renames)


def _is_editable(draft: Draft, path: Path) -> bool:
    if not path or not isinstance(path[0], str) or path[0] in ("apiVersion", "kind", "status"):
        return False
    if path[0] == "metadata":
        return path[1:2] in (("labels",), ("annotations",)) or (path in _PLACE and not draft.uid)
    return True


def _rename(draft: Draft, value: Json, parent: Path, renames: dict[Path, str]) -> Any:
    entries: Json = {}
    origins: dict[str, str] = {}
    for key, item in mapping(paths.get(value, parent)).items():
        new = renames.get((*parent, key), key)
        if new in entries:
            blamed = key if new != key else origins[new]
            draft.problems.append(
                FieldError("Another entry has this key. Rename or remove one.", (*parent, blamed))
            )
        entries[new], origins[new] = item, key
    return paths.put(value, parent, entries)


def _renamed(path: Path, renames: dict[Path, str]) -> Path:
    return tuple(renames.get(path[: index + 1], step) for index, step in enumerate(path))


def _rearrange(draft: Draft, action: str, path: Path, schema: Schema) -> None:
    if not _is_editable(draft, path):
        return
    old = paths.get(draft.value, path)
    schema = schema.at(path)
    if action == "toggle":
        draft.opened ^= {path}
    elif action == "remove":
        draft.value = editable(paths.put(draft.value, path, ABSENT))
    elif action in ("set", "add"):
        if action == "add":
            step = len(old) if isinstance(old, list) else 0 if schema.type == "array" else ""
            path, schema = (*path, step), schema.child(step)
        if paths.get(draft.value, path) is ABSENT:
            draft.value = paths.put(draft.value, path, tree.blank(schema))
        if schema.properties and not schema.required:
            draft.opened.add(path)
        draft.focus = path


def settle(draft: Draft) -> None:
    """Before a write: drops entries that were added and left blank, and checks labels and annotations.

    The server's own complaints about those do not say which entry is meant.
    """
    for path in [path for path, _ in paths.walk(draft.value) if path[-1] == "" and draft.view == FORM]:
        if paths.get(draft.base, path) is ABSENT and paths.get(draft.value, path) in ("", {}, []):
            draft.value = editable(paths.put(draft.value, path, ABSENT))
    for path in (("metadata", "labels"), ("metadata", "annotations")):
        for key, value in mapping(paths.get(draft.value, path)).items():
            if not key:
                draft.problems.append(FieldError("Enter a key, or remove this entry.", (*path, key)))
            elif not isinstance(value, str | None):
                draft.problems.append(FieldError("Must be text. Put it in quotes.", (*path, key)))
