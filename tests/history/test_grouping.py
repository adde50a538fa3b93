"""Which writes are one change, and what it says of its source. A second replica stores everything again."""

import itertools
import random
from datetime import UTC, datetime, timedelta

import pytest

from dashboard.cluster.cache.entry import Entry
from dashboard.history.changes.sources import claims_of
from dashboard.history.models import Change, Sighting
from dashboard.history.record.observations import ObjectObservation
from dashboard.history.record.writer import Writer
from dashboard.judge.rules import assess
from dashboard.resources.objects import Resource, format_time
from dashboard.resources.origins import syncs
from dashboard.resources.origins.claims import CHANGE_CAUSE, Claims
from dashboard.resources.privacy.secrets import outline

pytestmark = pytest.mark.django_db

APPLY, COMMIT, HUB = "kubectl-client-side-apply", "4f2a9c1d" * 5, "https://github.com/acme/shop"
SHOP = {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "a"}
KINDS = {
    "Deployment": "deployments.apps",
    "Job": "jobs.batch",
    "Application": syncs.APPLICATIONS,
    "Kustomization": syncs.KUSTOMIZATIONS,
    "HelmRelease": syncs.HELM_RELEASES,
    "GitRepository": syncs.GIT_REPOSITORIES,
}


class Cluster:
    """Each write takes 20 ms. It is stored at once, unless `held` is a list, which then collects it."""

    def __init__(self, records=False):
        self.now, self.held, self.records = datetime.now(UTC).replace(microsecond=0), None, records
        self.objects, self._versions, self._revisions = {}, itertools.count(1), itertools.count(1)

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)

    def write(self, client, path, annotations=None, labels=None, namespace="a", **fields):
        """Changes the spec, unless other fields or only marks are given."""
        (kind, name), version = path.split("/"), next(self._versions)
        born = {
            "name": name,
            "namespace": namespace,
            "uid": f"u{version}",
            "creationTimestamp": format_time(self.now),
        }
        group = KINDS.get(kind, "").partition(".")[2]
        raw = self.objects.get(
            path, {"apiVersion": f"{group}/v1".lstrip("/"), "kind": kind, "metadata": born}
        )
        fields = fields or ({} if client == "kubectl-annotate" else {"spec": {"value": version}})
        marks = {"annotations": annotations or {}, "labels": labels or {}}
        owned = {"f:spec": {"f:value": {}}} if "spec" in fields else {}
        owned["f:metadata"] = {f"f:{field}": {f"f:{key}": {} for key in its} for field, its in marks.items()}
        others = [
            each | {"fieldsV1": {"f:metadata": each["fieldsV1"]["f:metadata"]}} if "spec" in fields else each
            for each in raw["metadata"].get("managedFields", [])
            if each["manager"] != client
        ]
        metadata = {field: raw["metadata"].get(field, {}) | its for field, its in marks.items()} | {
            "resourceVersion": str(version),
            "managedFields": [*others, {"manager": client, "time": format_time(self.now), "fieldsV1": owned}],
        }
        self.objects[path] = raw | fields | {"metadata": raw["metadata"] | metadata}
        self._see(self.objects[path])

    def delete(self, *paths):
        for raw in map(self.objects.pop, paths):
            self._see(
                raw | {"metadata": raw["metadata"] | {"resourceVersion": str(next(self._versions))}}, True
            )

    def helm(self, command, *paths, hook=0, ends="deployed"):
        """`hook` is the seconds that a hook runs, before and after."""
        revision = next(self._revisions)
        self._record(revision, f"pending-{command}")
        self._hook("pre", hook)
        for path in paths if ends == "deployed" else ():
            self.write("helm", path, SHOP, {"helm.sh/chart": "shop-1.0"})
        self._hook("post", hook)
        self._record(revision, ends)
        self.wait(0.4)

    def _record(self, revision, status):
        if self.records:
            labels = {"owner": "helm", "status": status}
            self.write("helm", f"Secret/sh.helm.release.v1.shop.v{revision}", labels=labels, data={})

    def _hook(self, phase, seconds):
        if seconds:
            if f"Job/{phase}" in self.objects:
                self.delete(f"Job/{phase}")
            self.write("helm", f"Job/{phase}", {"helm.sh/hook": f"{phase}-install,{phase}-upgrade"})
            self.wait(seconds)

    def _see(self, raw, deleted=False):
        resource = Resource(outline(raw) if raw["kind"] == "Secret" else raw)
        kind = KINDS.get(resource.kind, f"{resource.kind.lower()}s")
        seen = ObjectObservation(
            kind, Entry.of(resource, health=assess(resource)), self.now, Sighting.LIVE, deleted
        )
        self.wait(0.02)
        if self.held is None:
            store([seen])
        else:
            self.held.append(seen)


def store(batch):
    for _ in range(2):
        Writer("test").write(batch)


def changes():
    return list(Change.objects.filter(edits__isnull=False).distinct().order_by("time"))


def rows():
    """Each change as its release, command and revision, and the names of its objects."""
    return [
        " ".join(filter(None, [each.release, each.operation, str(each.revision or "")]))
        + ":"
        + ",".join(sorted(edit.subject.name for edit in each.edits.all() if edit.role != "record"))
        for each in changes()
    ]


def last_claims(may_read_syncer=True):
    change = changes()[-1]
    return claims_of(change, list(change.edits.all()), may_read_syncer)


def test_a_burst_is_one_clients_in_one_namespace_until_it_pauses_or_repeats_itself():
    cluster = Cluster()
    cluster.write(APPLY, "Namespace/a", namespace="")
    cluster.write(APPLY, "ConfigMap/x")
    cluster.write("kubectl-patch", "Deployment/p")
    cluster.write("kubectl-patch", "Deployment/q")
    cluster.write(APPLY, "Deployment/elsewhere", namespace="b")
    cluster.write(APPLY, "Deployment/y")
    cluster.wait(0.5)
    cluster.write(APPLY, "Service/z")
    cluster.write(APPLY, "Deployment/y")
    cluster.wait(4)
    cluster.write(APPLY, "ConfigMap/x")
    cluster.delete("Deployment/p", "Deployment/q")
    assert rows() == [":a,x,y", ":p", ":q", ":elsewhere", ":y,z", ":x", ":p,q"]


@pytest.mark.parametrize("records", [True, False])
def test_helm_commands_in_quick_succession_are_one_change_each_with_their_hooks(records):
    cluster = Cluster(records)
    cluster.helm("install", "ConfigMap/x", "Deployment/y", "Deployment/z", hook=40)
    cluster.helm("upgrade", "Deployment/z", hook=40)
    cluster.helm("upgrade", "Deployment/z")
    cluster.helm("upgrade", "Deployment/y", "Deployment/z")
    cluster.helm("rollback", "ConfigMap/x")
    named = ["install 1", "upgrade 2", "upgrade 3", "upgrade 4", "rollback 5"]
    objects = ["post,pre,x,y,z", "post,pre,z", "z", "y,z", "x"]
    assert rows() == [f"shop{f' {name}' * records}:{its}" for name, its in zip(named, objects, strict=True)]
    assert last_claims() == Claims("5" * records, "shop-1.0")


@pytest.mark.parametrize("records", [True, False])
def test_a_manual_edit_or_deletion_of_a_releases_object_is_no_release(records):
    cluster = Cluster(records)
    cluster.helm("install", "ConfigMap/x", "Deployment/y", "Deployment/z")
    cluster.write("kubectl-set", "Deployment/y")
    cluster.write("some-script", "Deployment/z")
    assert last_claims() == Claims()
    cluster.delete("ConfigMap/x")
    cluster.wait(5)
    cluster.delete("Deployment/y", "Deployment/z")
    assert rows()[1:] == [":y", ":z", ":x", "shop:y,z"]


@pytest.mark.parametrize("records", [True, False])
def test_a_namespace_that_another_install_makes_meanwhile_is_no_part_of_a_release(records):
    cluster = Cluster(records)
    for name in ("b", "a", "c"):
        cluster.write("helm", f"Namespace/{name}", namespace="")
    cluster.helm("install", "Deployment/y")
    cluster.write("helm", "Namespace/d", namespace="")
    assert [each.partition(":")[2] for each in rows() if each.startswith("shop")] == ["a,y"]


def test_a_revision_that_helm_gave_up_on_has_failed_although_it_wrote_nothing():
    cluster = Cluster(records=True)
    cluster.helm("install", "Deployment/y")
    cluster.helm("upgrade", "Deployment/y", ends="failed")
    assert rows() == ["shop install 1:y", "shop upgrade 2:"]
    (edit,) = changes()[-1].edits.all()
    assert (edit.verdict, edit.cause["code"]) == ("failed", "release-failed")


@pytest.mark.parametrize("seed", range(6))
def test_records_bracket_a_revision_however_the_watches_interleave(seed):
    chance, cluster, expected = random.Random(seed), Cluster(records=True), []
    cluster.held = []
    for revision in range(1, 5):
        paths = sorted(chance.sample(["ConfigMap/x", "Deployment/y", "Deployment/z"], chance.randint(0, 3)))
        cluster.helm("upgrade", *paths, hook=(hook := chance.choice([0, 1])))
        names = ["post", "pre"] * hook + [each[-1] for each in paths]
        expected.append(f"shop upgrade {revision}:{','.join(names)}")
    # Each kind keeps its own order, and may fall a few writes behind the others.
    lags = {each.kind: chance.uniform(0, 3) for each in cluster.held}
    late = [
        seen for _, seen in sorted(enumerate(cluster.held), key=lambda each: each[0] + lags[each[1].kind])
    ]
    while late:
        size = chance.randint(1, 4)
        store(late[:size])
        del late[:size]
    assert rows() == expected


def test_a_note_that_kubectl_annotate_adds_belongs_to_one_change_before_or_after_it():
    cluster = Cluster()
    cluster.write("kubectl-set", "Deployment/y")
    cluster.write("kubectl-annotate", "Deployment/y", {CHANGE_CAUSE: "after"})
    assert last_claims().note == "after"
    cluster.write("kubectl-set", "Deployment/y")
    assert last_claims().note == ""
    cluster.wait(600)
    cluster.write("kubectl-annotate", "Deployment/y", {CHANGE_CAUSE: "before"})
    assert last_claims().note == ""
    cluster.write("kubectl-set", "Deployment/y")
    assert (last_claims().note, len(changes())) == ("before", 3)


def test_a_sync_of_argo_cd_2_is_one_change_with_the_applications_commit():
    cluster, spec = Cluster(), {"source": {"repoURL": f"{HUB}.git"}}

    def application(**fields):
        cluster.write(
            "argocd-application-controller", "Application/shop", namespace="gitops", spec=spec, **fields
        )

    application()
    for number, commit in enumerate(["1a" * 20, COMMIT]):
        cluster.wait(2)
        operation = {"sync": {"revision": commit}}
        state = {"startedAt": format_time(cluster.now), "operation": operation}
        application(operation=operation, status={"operationState": state})
        for path in ["ConfigMap/x", "Deployment/y"]:
            cluster.write("argocd-controller", path, labels={"app.kubernetes.io/instance": "shop"})
            cluster.wait(30)
        end = format_time(cluster.now)
        done = state | {"finishedAt": end, "syncResult": {"revision": commit}}
        application(status={"operationState": done, "history": [{"id": number, "deployedAt": end}]})
    assert rows()[1:] == ["shop:x,y"] * 2
    assert last_claims() == Claims("1", "", COMMIT, HUB)
    assert last_claims(may_read_syncer=False) == Claims()
    assert changes()[1].source["commit"] == "1a" * 20


def test_flux_gives_a_change_the_revision_that_it_was_applying():
    cluster, spec = Cluster(), {"sourceRef": {"kind": "GitRepository", "name": "git"}}
    cluster.write("flux", "GitRepository/git", spec={"url": HUB})
    for commit in (COMMIT, "1a" * 20):
        status = {"lastAttemptedRevision": f"main@sha1:{commit}"}
        cluster.write("kustomize-controller", "Kustomization/apps", spec=spec, status=status)
        if commit == COMMIT:
            cluster.write(
                "kustomize-controller", "Deployment/y", labels={"kustomize.toolkit.fluxcd.io/name": "apps"}
            )
    assert last_claims() == Claims(commit=COMMIT, repository=HUB)

    cluster.write("flux", "HelmRelease/shop", spec={})
    newest = {
        "version": 4,
        "chartName": "shop",
        "chartVersion": "2.0",
        "lastDeployed": format_time(cluster.now),
    }
    cluster.write("helm-controller", "Deployment/z", SHOP, {"helm.toolkit.fluxcd.io/name": "shop"})
    cluster.wait(60)
    cluster.write("helm-controller", "HelmRelease/shop", status={"history": [newest]})
    assert last_claims() == Claims("4", "shop-2.0")
