"""Finds the Helm command that made a write.

Where Secrets are watched, the record of a revision is written before its hooks and objects and again after
them, so it brackets them exactly. Elsewhere the order in which Helm works has to tell.
"""

from datetime import timedelta

from dashboard.history.changes import bursts, causes
from dashboard.history.changes.groups import LONGEST_RELEASE, UNKNOWN, WIDEST_GAP, Group, Groups, precedes
from dashboard.history.models import ObjectChange, Role, Subject
from dashboard.judge.model import Diagnosis, Verdict
from dashboard.resources.objects import Resource
from dashboard.resources.origins import helm
from dashboard.resources.origins.writes import Write
from dashboard.resources.provenance import HELM, Release, release_of
from dashboard.resources.refs import Ref

_GAP = timedelta(seconds=2)
_EXAMINED = 300


def begin(groups: Groups, edit: ObjectChange, record: helm.Record, key: str) -> Group:
    """The change of a revision. It takes the writes that were stored before its record, and came after it."""
    claimed: list[tuple[Group, list[ObjectChange]]] = []
    for group in reversed(groups.newest_first()):
        if ((known := group.record) and not precedes(known, edit)) or _made_another(
            group, record.release.namespace
        ):
            continue
        is_unnamed = group.release in (Release(HELM, record.release.namespace, ""), Release(HELM, "", ""))
        is_near = group.gap(edit) < WIDEST_GAP
        if is_unnamed and is_near and not any(each.namespace for each in group.edits):
            claimed.append((group, group.edits))  # its namespace and its CRDs come before the record
        elif group.release == record.release or (
            is_near and edit.position and (is_unnamed or _is_anonymous(group, record.release))
        ):
            claimed.append((group, [each for each in group.edits if precedes(edit, each)]))
    whole = (group for group, edits in claimed if len(edits) == len(group.edits) and not group.record)
    target = next(whole, None) or groups.open(key, edit.time, HELM)
    for group, edits in claimed:
        if group is not target:
            groups.move(edits, group, target)
    target.name(record.release)
    operation = record.operation or ("install" if record.revision == 1 else None)
    revision = None if operation == helm.UNINSTALL else record.revision
    target.set(client=HELM, operation=operation, revision=revision)
    return target


def end(group: Group, edit: ObjectChange, resource: Resource | None, position: int | None) -> None:
    """Takes Helm's word on a command that has ended. Without a record, the next command has begun."""
    group.set(ended=position or 0)
    edit.verdict = Verdict.UNVERIFIED if resource else Verdict.SUPERSEDED
    if resource and (record := helm.record_of(resource)) and record.status == "failed":
        summary = f"Helm gave up on revision {record.revision}."
        step = f"Read its reason with: helm history {record.release.name} -n {resource.namespace}"
        edit.verdict = Verdict.FAILED
        edit.cause = causes.dump(Diagnosis("release-failed", summary, (Ref.of(resource),), next_step=step))
    if edit.pk:
        edit.save(update_fields=["verdict", "cause"])


def place(groups: Groups, edit: ObjectChange, write: Write, resource: Resource, key: str) -> Group | None:
    """None for a write by an unknown client that no command accounts for."""
    assert write.release is not None
    candidates = _candidates(groups, edit, write)
    group = next((each for each in candidates if _brackets(each, edit, write)), None)
    if group is None and write.hook and edit.action == "delete":
        made = (each for each in candidates if each.earlier_write(edit) and not each.record)
        return next(made, None) if helm.is_cleaned_up(resource) else None
    latest = next((each for each in candidates[:1] if not each.record), None)
    if group is None and latest and _continues(latest, edit, write):
        group = latest
    if group is None and write.is_by_tool:
        is_repeat = latest and latest.earlier_write(edit) and not write.hook and latest.gap(edit) < _GAP
        is_repeat = is_repeat and latest and not any(each.role for each in latest.edits)
        group = bursts.split(groups, latest, edit, key) if latest and is_repeat else None
        group = group or groups.open(key, edit.time, HELM)
    if group and not group.change.release:
        group.name(write.release)
    if group and write.hook and edit.action == "create":
        _take_deletion(groups, edit, group)
    return group


def is_gone(cluster: int, release: Release, deletions: Group) -> bool:
    """Whether no object of the release is left where these were, apart from those that Helm keeps."""
    namespaces = {each.namespace for each in deletions.edits if each.namespace} or {release.namespace}
    present = Subject.objects.filter(cluster=cluster, namespace__in=namespaces, deleted=False, owner="")
    for count, subject in enumerate(present.only("body").order_by("-pk")[: _EXAMINED + 1].iterator(20)):
        resource = subject.resource
        stays = resource.deleting or resource.annotations.get("helm.sh/resource-policy") == "keep"
        if count == _EXAMINED or (release_of(resource) == release and not stays):
            return False
    return True


def _is_anonymous(group: Group, release: Release) -> bool:
    return group.change.client == bursts.unknown_client(release)


def _made_another(group: Group, namespace: str) -> bool:
    """Whether a command that has not yet shown its release began by making some other namespace."""
    made = {bursts.place_of(each) for each in group.edits if each.kind == "namespaces"}
    return bool(namespace and made and not group.change.release and namespace not in made)


def _candidates(groups: Groups, edit: ObjectChange, write: Write) -> list[Group]:
    """The likeliest first. A hook or a Secret does not name its release, but its labels or name may."""
    assert write.release is not None
    place = write.release.namespace or bursts.place_of(edit)
    recent = [
        each
        for each in groups.newest_first()
        if each.change.client == HELM
        and abs(edit.time - each.change.time) < LONGEST_RELEASE
        and not _made_another(each, place)
    ]
    if write.release.name:
        unnamed = (write.release._replace(name=""), Release(HELM, "", ""))
        return [each for each in recent if each.release == write.release or each.release in unnamed]
    name = str(edit.ref).rpartition("/")[2]
    near = [
        each
        for each in recent
        if not (own := bursts.place_of(edit))
        or each.change.release_namespace in ("", own)
        or any(other.namespace == own for other in each.edits)
    ]

    def unlikeness(group: Group) -> tuple[bool, bool]:
        release = group.change.release
        return release not in ("", write.hint), bool(release) and not name.startswith(f"{release}-")

    return sorted(near, key=unlikeness)


def _brackets(group: Group, edit: ObjectChange, write: Write) -> bool:
    if (record := group.record) is None or not precedes(record, edit):
        return False
    if not (edit.position and record.position):
        return write.is_by_tool or group.change.operation == helm.UNINSTALL
    if group.change.ended is not None and edit.position > group.change.ended:
        return False
    if write.is_by_tool or write.hook or group.change.operation == helm.UNINSTALL:
        return True
    # While Helm only waits for Pods, a deletion is somebody else's.
    written = Group(group.change, [each for each in group.edits if not each.role])
    return written.gap(edit) < WIDEST_GAP if written.edits else _is_busy(group, edit, hooks_only=True)


def _continues(group: Group, edit: ObjectChange, write: Write) -> bool:
    """Whether a command that has made the group's writes could go on to this one."""
    roles = {each.role for each in group.edits if each.namespace or each.role}
    if group.earlier_write(edit):
        return False
    if write.hook == Role.POST:
        return _is_busy(group, edit)
    if roles <= {Role.PRE}:
        return _is_busy(group, edit, hooks_only=True)
    if write.hook or Role.POST in roles or group.gap(edit) >= _GAP:
        return False
    chart = (edit.source or {}).get("chart", "")
    return edit.action == "delete" or not any(
        (precedes(each, edit) and edit.position and helm.comes_before(_kind(edit), _kind(each)))
        or _is_other_version(chart, (each.source or {}).get("chart", ""))
        for each in group.edits
        if not each.role and each.action != "delete"
    )


def _is_busy(group: Group, edit: ObjectChange, hooks_only: bool = False) -> bool:
    """Whether Helm may have been waiting for the group's objects until now."""
    hooks = [each for each in group.edits if each.role in (Role.PRE, Role.POST)]
    if any(each.verdict == Verdict.FAILED for each in hooks):
        return False
    return group.gap(edit) < WIDEST_GAP or any(
        each.verdict == Verdict.WAITING or edit.time - (each.decided or each.time) < WIDEST_GAP
        for each in (hooks if hooks_only else group.edits)
    )


def _take_deletion(groups: Groups, hook: ObjectChange, target: Group) -> None:
    """Helm deletes the hook of an earlier revision just before it makes the new one."""
    for group in groups.newest_first():
        if group.change.client == UNKNOWN and group.gap(hook) < WIDEST_GAP:
            groups.move([each for each in group.edits if each.ref == hook.ref], group, target)


def _is_other_version(chart: str, other: str) -> bool:
    """Subcharts have names of their own."""
    return chart != other and bool(chart) and chart.rpartition("-")[0] == other.rpartition("-")[0]


def _kind(edit: ObjectChange) -> str:
    return str(edit.ref).split("/")[1]
