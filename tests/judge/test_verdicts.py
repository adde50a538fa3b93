"""Verdicts at moments that a real rollout passes too quickly to test."""

from dashboard.judge.model import Verdict
from dashboard.resources.objects import Resource
from dashboard.resources.refs import POD
from tests.support import workloads as make
from tests.support.judging import Told, World, at


def ago(seconds):
    return at(1000 - seconds)


def stored(manifest, status, **metadata):
    metadata = manifest["metadata"] | {"uid": manifest["metadata"]["name"], "namespace": "shop"} | metadata
    return Resource(manifest | {"metadata": metadata, "status": status})


def verdict(source, first, *others):
    return World(first, *others, source=source).of(first.name).verdict


def test_a_service_has_not_failed_while_one_of_its_pods_is_starting():
    service = stored(make.service("web", {"app": "web"}), {})
    pulling = {"name": "app", "state": {"waiting": {"reason": "ErrImagePull"}}}
    status = {"phase": "Pending", "startTime": ago(600), "containerStatuses": [pulling]}
    old = stored(make.bare_pod("old", labels={"app": "web"}), status)
    new = stored(make.bare_pod("new", labels={"app": "web"}), {"phase": "Pending"})
    assert verdict(Told(whole=False), service, old) is Verdict.FAILED
    assert verdict(Told(whole=False), service, old, new) is Verdict.WAITING


def test_pods_without_a_probe_must_stay_up_even_if_only_their_replica_set_can_be_read():
    counts = dict.fromkeys(["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"], 1)
    revision = {"deployment.kubernetes.io/revision": "1"}
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "web", "controller": True}
    replicas = make.deployment("web-1") | {"kind": "ReplicaSet"}
    replicas = stored(replicas, counts, annotations=revision, ownerReferences=[owner])
    for seconds, expected in [(0, Verdict.WAITING), (60, Verdict.EFFECTIVE)]:
        ended = {"type": "Progressing", "status": "True", "lastUpdateTime": ago(seconds)}
        deployment = stored(make.deployment("web"), counts | {"conditions": [ended]}, annotations=revision)
        assert verdict(Told(blind=[POD]), deployment, replicas) is expected
