"""Causes that need no cluster: time, custom resources, routes, files, and what keeping them current costs."""

import random

import pytest

from dashboard.resources.objects import Resource
from dashboard.resources.refs import Ref
from dashboard.standalone.explaining import of_manifests
from tests.support.judging import World, at
from tests.support.work import calls


def thing(api_version, kind, name, *owners, labels=None, **fields):
    references = [{"uid": each, "name": each, "kind": "Any", "controller": True} for each in owners]
    metadata = {"name": name, "namespace": "shop", "uid": name, "creationTimestamp": at(0), "generation": 1}
    return Resource(
        {
            "apiVersion": api_version,
            "kind": kind,
            "metadata": metadata | {"ownerReferences": references, "labels": labels or {}},
            **fields,
        }
    )


def pod(name, *owners, state=None, last=None, restarts=0, ready=True, probe=True, app="web"):
    state = state or {"running": {"startedAt": at(0)}}
    ready = ready and "running" in state
    status = {
        "name": "app",
        "state": state,
        "lastState": last or {},
        "restartCount": restarts,
        "ready": ready,
    }
    reads = [{"valueFrom": {"configMapKeyRef": {"name": "settings", "key": "mode"}}}]
    container = {"name": "app", "image": "web:1", "env": reads} | ({"readinessProbe": {}} if probe else {})
    conditions = [{"type": "Ready", "status": str(ready), "lastTransitionTime": at(0)}]
    reported = {
        "phase": "Running",
        "startTime": at(0),
        "conditions": conditions,
        "containerStatuses": [status],
    }
    return thing(
        "v1", "Pod", name, *owners, labels={"app": app}, spec={"containers": [container]}, status=reported
    )


def ended(began, finished):
    return {
        "terminated": {"exitCode": 1, "reason": "Error", "startedAt": at(began), "finishedAt": at(finished)}
    }


def replica_set(name, *owners, replicas=1):
    status = {
        "observedGeneration": 1,
        "replicas": replicas,
        "readyReplicas": replicas,
        "availableReplicas": replicas,
    }
    return thing("apps/v1", "ReplicaSet", name, *owners, spec={"replicas": replicas}, status=status)


def custom(name, *owners, ready="Unknown"):
    conditions = [{"type": "Ready", "status": ready, "observedGeneration": 1}]
    return thing("example.com/v1", "Shop", name, *owners, status={"conditions": conditions})


def service(name="front", app="web"):
    return thing("v1", "Service", name, spec={"selector": {"app": app}, "ports": [{"port": 80}]})


SETTINGS = thing("v1", "ConfigMap", "settings", data={"mode": "a"})
BACK_OFF = {"waiting": {"reason": "CrashLoopBackOff"}}
NO_IMAGE = {"waiting": {"reason": "ErrImagePull", "message": "not found"}}


@pytest.mark.parametrize(
    ("seconds", "fields", "verdict", "has_cause"),
    [
        (10, {"probe": False}, "waiting", False),
        (11, {"probe": False}, "effective", False),
        (29, {"state": NO_IMAGE}, "waiting", True),
        (30, {"state": NO_IMAGE}, "failed", True),
        (29, {"ready": False}, "waiting", False),
        (299, {"ready": False}, "waiting", True),
        (300, {"ready": False}, "failed", True),
        # Its crashes began with the first of five runs, whichever state it is in now.
        (80, {"state": BACK_OFF, "last": ended(70, 71), "restarts": 4}, "failed", True),
        (
            75,
            {"state": {"running": {"startedAt": at(74)}}, "last": ended(50, 51), "restarts": 4},
            "failed",
            True,
        ),
        # One crash, at the start or after days, from which it came back.
        (
            13,
            {"state": {"running": {"startedAt": at(2)}}, "last": ended(0, 1), "restarts": 1},
            "effective",
            False,
        ),
        (
            90_015,
            {"state": {"running": {"startedAt": at(90_001)}}, "last": ended(0, 90_000), "restarts": 9},
            "effective",
            False,
        ),
    ],
)
def test_time_decides_when_a_pod_has_failed_or_stayed_up(seconds, fields, verdict, has_cause):
    world = World(replica_set("web"), pod("one", "web", **fields), seconds=0)
    world.seconds = seconds
    found, cause = world.settle().says("web")
    assert (found, bool(cause)) == (verdict, has_cause)


def test_a_custom_resource_is_followed_to_any_depth_and_through_a_cycle():
    chain = [custom(f"shop-{n}", f"shop-{(n - 1) % 30}") for n in range(30)]
    world = World(*chain, replica_set("web", "shop-29"), pod("one", "web", state=NO_IMAGE))
    for name in ("shop-0", "shop-29"):
        verdict, cause = world.says(name)
        assert (verdict, cause.startswith("ReplicaSet web: The Pod cannot pull")) == ("failed", True)
    world.apply(pod("one", "web"))
    assert {world.says(each.name) for each in chain} == {("waiting", None)}


def test_an_earlier_failed_job_is_no_cause_of_a_ready_owner():
    job = thing(
        "batch/v1", "Job", "backup", "shop", status={"conditions": [{"type": "Failed", "status": "True"}]}
    )
    assert World(custom("shop", ready="True"), job).says("shop") == ("effective", None)


def test_a_route_names_its_missing_service_or_port():
    def route(**backend):
        return thing(
            "gateway.networking.k8s.io/v1", "HTTPRoute", "route", spec={"rules": [{"backendRefs": [backend]}]}
        )

    world = World(pod("one"), service(), route(name="fornt", port=80))
    assert world.says("route") == ("failed", "The Service fornt does not exist.")
    assert world.apply(route(name="front", port=81)).says("route") == (
        "failed",
        "Service front has no port 81. It has: 80.",
    )
    assert world.apply(route(name="front", port=80)).says("route")[1] is None


def test_what_a_file_lacks_is_unknown_and_what_it_holds_is_evidence():
    backend = {"defaultBackend": {"service": {"name": "elsewhere", "port": {"number": 80}}}}
    alone = of_manifests([service(), thing("networking.k8s.io/v1", "Ingress", "shop", spec=backend)])
    assert [(each.verdict, each.cause) for each in alone] == [("unverified", None)] * 2
    owner, *_ = of_manifests([replica_set("web"), *(pod(name, "web", state=NO_IMAGE) for name in "ab")])
    assert owner.cause.summary.startswith("2 Pods cannot pull the image web:1")


@pytest.mark.parametrize("seed", range(5))
def test_whatever_happens_the_judgements_equal_those_made_afresh(seed):
    chance, world = random.Random(seed), World()

    def any_object():
        owner, app = chance.choice(["a", "b", "shop"]), chance.choice(["web", "db"])
        state = chance.choice([None, None, NO_IMAGE])
        return chance.choice(
            [
                *[pod(f"pod-{chance.randrange(5)}", owner, state=state, app=app)] * 4,
                replica_set(chance.choice("ab"), "shop", replicas=chance.randrange(3)),
                custom("shop", *chance.choice([(), ("a",)]), ready=chance.choice(["True", "Unknown"])),
                service(chance.choice(["front", "back"]), app),
                SETTINGS,
            ]
        )

    def state(judgement):
        return (
            judgement.health,
            judgement.verdict,
            judgement.cause and (judgement.cause.code, judgement.cause.count),
            judgement.facts,
        )

    for _ in range(80):
        chance.choice([world.apply] * 3 + [world.delete])(any_object())
        afresh = World(*world.resources.values())
        assert {ref: state(node.judgement) for ref, node in world.graph.nodes.items()} == {
            ref: state(node.judgement) for ref, node in afresh.graph.nodes.items()
        }
    for each in list(world.resources.values()):
        world.delete(each)
    assert not any(each for each in vars(world.graph).values() if isinstance(each, dict))


def test_any_shape_of_object_gets_a_verdict(caplog):
    chance = random.Random(0)
    junk = [
        None,
        0,
        -1,
        2**70,
        "",
        "x",
        [],
        [None],
        {},
        {"a": []},
        True,
        "9999-12-31T23:59:59Z",
        "0001-01-01T00:00:00Z",
    ]

    def spoilt(value):
        if chance.random() < 0.06:
            return chance.choice(junk)
        if isinstance(value, dict):
            return {
                key: each if key in ("apiVersion", "kind") else spoilt(each) for key, each in value.items()
            }
        return list(map(spoilt, value)) if isinstance(value, list) else value

    samples = [
        pod("one", "web", state=BACK_OFF, last=ended(0, 1), restarts=3),
        pod("two", ready=False),
        replica_set("web"),
        service(),
        SETTINGS,
    ]
    for _ in range(300):
        world = World(*(Resource(raw) for each in samples if isinstance(raw := spoilt(each.raw), dict)))
        assert all(world.engine.explain(each).verdict for each in world.resources.values())
    assert not caplog.records


def test_one_pods_change_costs_the_same_among_ten_or_a_thousand():
    def cost(count):
        world = World(
            SETTINGS,
            service(),
            replica_set("web", replicas=count),
            *(pod(f"pod-{n}", "web") for n in range(count)),
        )
        return calls(lambda: world.apply(pod("pod-0", "web", state=NO_IMAGE)).apply(pod("pod-0", "web")))

    assert cost(1000) < 1.05 * cost(10)


def test_the_graph_tells_how_dependents_use_an_object_and_remembers_it_while_they_do():
    mounting = pod("two")
    mounting.spec["containers"][0]["env"] = []
    mounting.spec["volumes"] = [{"name": "v", "configMap": {"name": "settings"}}]
    world, settings = World(SETTINGS, pod("one"), mounting), Ref.of(SETTINGS)
    found = {each.sample.ref.name: each.uses[0] for each in world.graph.dependents(settings)}
    assert {name: (use.key, use.at_start) for name, use in found.items()} == {
        "one": ("mode", True),
        "two": (None, False),
    }
    assert (
        world.delete(SETTINGS).delete(mounting).apply(pod("one", app="db")).graph.deleted[settings].last.uid
        == "settings"
    )
    assert not world.delete(pod("one")).graph.deleted
