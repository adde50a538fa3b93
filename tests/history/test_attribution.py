"""A step names only the writer that managedFields or the audit log proves. The states are a real server's."""

from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.cluster.cache.entry import Entry
from dashboard.history import retention, timeline
from dashboard.history.models import AuditEntry, Revision, Sighting, Subject
from dashboard.history.record.observations import ObjectObservation
from dashboard.history.record.writer import Writer
from dashboard.judge.rules import assess
from dashboard.resources.diff.fields import diff
from dashboard.resources.objects import Resource
from dashboard.resources.writers import writers
from tests.support.kube import core_path

pytestmark = pytest.mark.django_db

CONTAINER = "/spec/template/spec/containers/0"
FINALIZERS = "/metadata/finalizers"


def record(raw, sighting=Sighting.LIVE, deleted=False, late=0, **more):
    entry = Entry.of(Resource(raw), health=assess(Resource(raw)))
    seen = timezone.now() + timedelta(seconds=late)
    Writer("test").write([ObjectObservation("things", entry, seen, sighting, deleted, **more)])
    return raw


def lines():
    revisions = timeline.with_predecessors(Revision.objects.order_by("-version"))
    return timeline.describe(list(revisions), Subject.objects.in_bulk())


def audit(raw, person, action="delete", **fields):
    uid = raw["metadata"]["uid"]
    AuditEntry.objects.create(**{"uid": uid, "person": person, "action": action, "result": "done"} | fields)


@pytest.fixture
def deployment(kube, namespace):
    """Its first state, which `maker` wrote, and a function that patches it."""
    container = {
        "name": "app",
        "image": "app:1",
        "args": ["a", "b"],
        "env": [{"name": "A", "value": "1"}, {"name": "B<", "value": "2"}],
        "ports": [{"containerPort": 80}, {"containerPort": 81}],
    }
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [container]}}
    body = {
        "metadata": {"name": "web", "finalizers": ["a.test/x", "a.test/y"]},
        "spec": {"selector": {"matchLabels": {"a": "b"}}, "template": template},
    }
    path = f"/apis/apps/v1/namespaces/{namespace}/deployments"
    first = record(kube.create(path, body, fieldManager="maker"))
    return first, lambda *steps, by="editor": kube.patch(f"{path}/web", list(steps), fieldManager=by)


def swap(path):
    return {"op": "move", "from": f"{path}/1", "path": f"{path}/0"}


def put(path, value, op="replace"):
    return {"op": op, "path": path, "value": value}


def remove(path):
    return {"op": "remove", "path": path}


EDITS = {
    "a keyed list is reordered": (swap(f"{CONTAINER}/env"), []),
    "a list without names is reordered": (swap(f"{CONTAINER}/ports"), []),
    "a set is reordered": (swap(FINALIZERS), []),
    "a set loses an item": (remove(f"{FINALIZERS}/0"), []),
    "a set is emptied": (put(FINALIZERS, []), []),
    "a keyed list loses an item": (remove(f"{CONTAINER}/env/0"), []),
    "a list without names loses an item": (remove(f"{CONTAINER}/ports/0"), []),
    "a set gains an item": (put(f"{FINALIZERS}/0", "a.test/z", "add"), ["editor"]),
    "an item of a set is replaced": (put(f"{FINALIZERS}/0", "a.test/z"), ["editor"]),
    "a list without names gains an item": (
        put(f"{CONTAINER}/ports/0", {"containerPort": 79}, "add"),
        ["editor"],
    ),
    "an item changes": (put(f"{CONTAINER}/env/1/value", "3"), ["editor"]),
    "an atomic list is reordered": (swap(f"{CONTAINER}/args"), ["editor"]),
    "an atomic list loses an item": (remove(f"{CONTAINER}/args/0"), ["editor"]),
}


@pytest.mark.parametrize(("edit", "managers"), EDITS.values(), ids=EDITS)
def test_only_a_change_that_moves_ownership_has_a_manager(deployment, edit, managers):
    record(deployment[1](edit))
    changed, created = lines()
    assert [section.managers for section in changed.sections] == [managers]
    assert [section.managers for section in created.sections][:2] == [["maker"], ["maker"]]


def test_findings_do_not_take_a_reordering_for_the_owners_write(deployment):
    first, patch = deployment
    second = patch(swap(f"{CONTAINER}/env"), remove(f"{CONTAINER}/ports/0"))
    assert writers(Resource(second), diff({"spec": first["spec"]}, {"spec": second["spec"]})) == []


def test_a_gap_admits_that_some_of_it_is_nobodys(deployment):
    _, patch = deployment
    patch(remove(f"{CONTAINER}/env/0"), by="remover")
    record(patch(put("/spec/replicas", 3)), Sighting.FOUND)
    (section,) = lines()[0].sections
    assert (section.managers, section.partly_unknown) == (["editor"], True)


def test_an_owner_whose_entry_is_not_renewed_did_not_write(deployment):
    """As when an admission webhook changes a field."""
    first, _ = deployment
    metadata = first["metadata"] | {"resourceVersion": str(Resource(first).version + 1)}
    record(first | {"metadata": metadata, "spec": first["spec"] | {"replicas": 9}}, late=600)
    assert lines()[0].sections[0].managers == []


def test_a_version_that_is_used_again_after_a_restore_has_its_own_writer(deployment):
    first, patch = deployment
    edited = patch(put("/spec/replicas", 3))
    for person in ("kim", "lee"):
        audit(edited, person, "patch", version=Resource(edited).version)
        record(edited)
        record(first, Sighting.FOUND, restored_after=timezone.now())
    assert [line.person for line in lines()] == ["", "lee", "", "kim", ""]
    assert lines()[0].sections[0].managers == []


def test_the_oldest_state_kept_is_not_the_work_of_its_last_editor(deployment):
    edited = record(deployment[1](put("/spec/replicas", 3)))
    audit(edited, "kim", "patch", version=Resource(edited).version)
    assert lines()[0].person == "kim"
    retention.purge(Subject.objects.all())
    assert [(line.title, line.person) for line in lines()] == [("Oldest state kept", "")]


@pytest.mark.parametrize(
    ("before", "policy", "after", "sighting", "person"),
    [
        (["kim"], "Background", [], Sighting.LIVE, "kim"),
        (["kim"], "Background", ["lee"], Sighting.LIVE, "kim"),
        (["kim"], "Background", [], Sighting.FOUND, "kim"),
        ([], "Background", ["lee"], Sighting.LIVE, ""),
        ([], "Background", ["lee"], Sighting.FOUND, ""),
        ([], "Foreground", ["lee"], Sighting.LIVE, ""),
        (["kim"], "Foreground", [], Sighting.LIVE, ""),
        (["kim", "lee"], "Background", [], Sighting.LIVE, ""),
    ],
)
def test_a_deletion_belongs_to_the_request_that_began_it(
    kube, namespace, before, policy, after, sighting, person
):
    """Every entry says `done`, as the server accepts a request for what is already being deleted."""
    body = {"metadata": {"name": "held", "finalizers": ["a.test/x"]}}
    raw = record(kube.create(core_path(namespace, "configmaps"), body))
    for name in before:
        audit(raw, name)
    raw = kube.delete(core_path(namespace, "configmaps", "held"), {"propagationPolicy": policy})
    found = sighting is Sighting.FOUND
    record(raw, sighting, late=60 * found)
    for name in after:
        audit(raw, name, time=timezone.now() + timedelta(seconds=2 * found))
    record(raw, deleted=True, late=61)
    assert [(line.title, line.person) for line in lines()[:2]] == [
        ("Deleted", person),
        ("Deletion requested", person),
    ]


@pytest.mark.parametrize(
    ("entry", "sighting", "person"),
    [
        ({}, Sighting.LIVE, "kim"),
        ({}, Sighting.FOUND, "kim"),
        ({"result": "unchanged"}, Sighting.LIVE, ""),
        ({"diff": '[{"field": "metadata.finalizers", "old": ["foregroundDeletion"]}]'}, Sighting.FOUND, ""),
    ],
)
def test_a_deletion_that_was_never_seen_waiting(kube, namespace, entry, sighting, person):
    raw = record(kube.create(core_path(namespace, "configmaps"), {"metadata": {"name": "free"}}))
    audit(raw, "kim", **entry)
    record(raw, sighting, deleted=True)
    assert lines()[0].person == person
