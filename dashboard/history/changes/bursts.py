"""Finds the change of a write that is not Helm's: one client's burst in a namespace, or one GitOps sync."""

from datetime import timedelta
from itertools import pairwise

from dashboard.history.changes.groups import LONGEST_BURST, UNKNOWN, WIDEST_GAP, Group, Groups
from dashboard.history.models import ObjectChange, Sighting
from dashboard.resources.origins.writes import CLIENT_SIDE_APPLY, Write
from dashboard.resources.provenance import Release

# An apply also spends time on the objects that it leaves as they are.
_GAPS = dict.fromkeys((CLIENT_SIDE_APPLY, "kubectl"), timedelta(seconds=3))
_GAP = timedelta(seconds=1)
# Each command of these writes one object. The dashboard's imports are known from the audit log.
_SINGLE = ("kubectl-edit", "kubectl-patch", "k9s", "greetings-dashboard")
# A program that writes without end must not make a change that is slow to read.
_OBJECTS, _APPLIED_OBJECTS = 200, 1000


def unknown_client(release: Release | None) -> str:
    """Stands for whoever deletes objects or removes fields, of one release or of none."""
    return UNKNOWN + ("/".join(release) if release and release.name else "")


def client_of(write: Write) -> str:
    return write.client or unknown_client(write.release)


def by_client(groups: Groups, edit: ObjectChange, write: Write, key: str) -> Group:
    is_undated = not write.client and edit.sighting > Sighting.LATE
    is_removal = not write.client and edit.action != "delete"
    client = client_of(write)
    if client in _SINGLE or (client == UNKNOWN and (is_undated or is_removal)):
        return groups.open(key, edit.time, None)
    spans, place = client != UNKNOWN and not write.client, place_of(edit)
    for group in groups.newest_first():
        if group.change.client != client:
            continue
        if not spans and place and {place_of(each) for each in group.edits} - {"", place}:
            continue
        room = _APPLIED_OBJECTS if client in _GAPS else _OBJECTS
        is_full = len(group.edits) >= room or edit.time - group.change.time > LONGEST_BURST
        if is_full or group.gap(edit) >= _GAPS.get(client, _GAP):
            break
        if not group.earlier_write(edit):
            return group
        if client in _GAPS:
            return split(groups, group, edit, key)
        break
    return groups.open(key, edit.time, client)


def by_sync(groups: Groups, edit: ObjectChange, write: Write, began: str | None) -> Group | None:
    """`began` tells the sync that is under way from others, if the object that syncs is watched."""
    group = next((each for each in groups.newest_first() if each.release == write.release), None)
    if group is None or group.earlier_write(edit):
        return None
    known = (group.change.source or {}).get("began")
    if began and known and write.is_by_tool:
        return group if began == known else None
    return group if group.gap(edit) < (WIDEST_GAP if write.is_by_tool else _GAP) else None


def split(groups: Groups, group: Group, edit: ObjectChange, key: str) -> Group:
    """A second write to an object shows a second command. It began after the longest pause in between."""
    since = [*group.edits[group.edits.index(group.earlier_write(edit) or group.edits[-1]) :], edit]
    gaps = [later.time - earlier.time for earlier, later in pairwise(since)]
    *taken, _ = since[gaps.index(max(gaps)) + 1 :]
    new = groups.open(key, min(each.time for each in (*taken, edit)), group.change.client)
    groups.move(taken, group, new)
    return new


def place_of(edit: ObjectChange) -> str:
    """Its namespace. A Namespace is in itself, and other cluster-scoped objects fit any."""
    return str(edit.ref).rpartition("/")[2] if edit.kind == "namespaces" else edit.namespace
