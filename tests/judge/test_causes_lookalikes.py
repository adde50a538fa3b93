"""Failures that look sound at a glance, and sound objects that look broken."""

import pytest

from dashboard.resources.events import Event, newest_first
from dashboard.resources.objects import Resource
from tests.judge.test_causes import (
    BACK_OFF,
    NO_IMAGE,
    SETTINGS,
    custom,
    ended,
    pod,
    replica_set,
    service,
    thing,
)
from tests.support.judging import Told, World, at

CREATING = {"waiting": {"reason": "ContainerCreating"}}
NO_SECRET = 'MountVolume.SetUp failed for volume "tls" : secret "tls" not found'
LINGERING = "The old Pod is stuck terminating: the finalizer example.com/backup remains."


def watched(*resources, events=(), seconds=1000, warning=False):
    """Each Event is a time, a reason, a message and perhaps a container, and is about every object."""

    def event(time, reason, message, container=""):
        fields = {"lastTimestamp": at(time), "reason": reason, "message": message}
        about = {"fieldPath": f"spec.containers{{{container}}}"} if container else {}
        type_ = "Warning" if warning else "Normal"
        return Event.parse(thing("v1", "Event", reason, involvedObject=about, type=type_, **fields))

    happened = newest_first(event(*each) for each in events)
    return World(*resources, seconds=seconds, source=Told(events=happened), following=True)


def having(resource, spec=None, status=None, **container):
    spec = resource.spec | (spec or {})
    if container:
        spec["containers"] = [spec["containers"][0] | container]
    return Resource(resource.raw | {"spec": spec, "status": resource.status | (status or {})})


def owned_by(resource, owner):
    link = {"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name, "uid": owner.uid}
    resource.raw["metadata"]["ownerReferences"] = [link | {"controller": True}]
    return resource


def lingering(owner):
    stuck = pod("stuck", owner)
    stuck.raw["metadata"] |= {"deletionTimestamp": at(100), "finalizers": ["example.com/backup"]}
    return stuck


def pending(status=None, **spec):
    spec = {"containers": [{"name": "app"}], **spec}
    return thing("v1", "Pod", "one", spec=spec, status={"phase": "Pending", **(status or {})})


def test_a_mount_that_has_worked_since_is_no_cause_during_a_long_pull():
    creating, failed = pod("one", state=CREATING), (1, "FailedMount", NO_SECRET)
    assert watched(creating, events=[failed]).says("one")[0] == "failed"
    assert watched(creating, events=[failed, (5, "Pulling", "")]).says("one") == ("waiting", None)
    has_sandbox = {"conditions": [{"type": "PodReadyToStartContainers", "status": "True"}]}
    assert watched(having(creating, status=has_sandbox), events=[failed]).says("one") == ("waiting", None)


@pytest.mark.parametrize(
    ("spec", "words"), [({"schedulerName": "volcano"}, "scheduler volcano"), ({"nodeName": "n9"}, "node n9")]
)
def test_a_pod_that_nobody_takes_up_says_who_should(spec, words):
    world, said = watched(pending(**spec), seconds=5), f"The Pod is not taken up by the {words}."
    assert world.says("one") == ("waiting", None)
    assert world.after(15).says("one") == ("waiting", said)
    assert world.after(300).says("one") == ("failed", said)


def test_a_gate_and_a_long_init_container_are_named_and_never_fail():
    gated = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}]}
    world = watched(pending(gated, schedulingGates=[{"name": "example.com/queue"}]))
    assert world.says("one") == ("waiting", "The Pod waits at the scheduling gate example.com/queue.")
    running = {"initContainerStatuses": [{"name": "migrate", "state": {"running": {"startedAt": at(0)}}}]}
    world.apply(pending(running, initContainers=[{"name": "migrate"}]))
    assert world.says("one") == ("waiting", "The Pod waits for init container migrate to finish.")


def test_a_proxys_probe_does_not_vouch_for_the_main_container():
    proxy = {"name": "proxy", "restartPolicy": "Always", "readinessProbe": {}}
    world = watched(having(pod("one", probe=False), {"initContainers": [proxy]}), seconds=2)
    assert (world.says("one")[0], world.after(11).says("one")[0]) == ("waiting", "effective")


@pytest.mark.parametrize(("restarts", "passes_at"), [(0, 13), (1, 42)])
def test_a_ready_pod_has_not_passed_while_its_liveness_probe_fails(restarts, passes_at):
    before = ended(-20, -19) if restarts else None
    probed = having(pod("one", last=before, restarts=restarts), livenessProbe={"periodSeconds": 10})
    world = watched(probed, events=[(1, "Unhealthy", "Liveness probe failed: 404")], seconds=passes_at - 1)
    assert (world.says("one")[0], world.after(passes_at).says("one")[0]) == ("waiting", "effective")
    assert watched(probed, seconds=11).says("one")[0] == "effective"


def test_what_stands_behind_a_crash_is_named():
    crashed = {"last": ended(0, 1), "restarts": 1}
    lacking = {"waiting": {"reason": "CreateContainerConfigError", "message": 'secret "token" not found'}}
    assert "lacks the Secret token" in watched(pod("one", state=lacking, **crashed)).says("one")[1]
    hooked = having(pod("one", state=BACK_OFF, **crashed), lifecycle={"postStart": {}})
    world = watched(hooked, events=[(1, "FailedPostStartHook", "PostStartHook failed")])
    assert "fails the postStart hook" in world.says("one")[1]


@pytest.mark.parametrize(
    ("replicas", "lost", "state", "verdict"),
    [
        (3, 3, CREATING, "waiting"),
        (1, 2, CREATING, "failed"),
        (1, 2, None, "effective"),
        (1, 3, None, "failed"),
    ],
)
def test_evictions_fail_a_workload_only_if_they_repeat(replicas, lost, state, verdict):
    evicted = {"phase": "Failed", "reason": "Evicted", "message": "The node was low on memory."}
    world = watched(
        *(having(pod(f"lost-{n}", "web"), status=evicted) for n in range(lost)),
        *(pod(f"pod-{n}", "web", state=state) for n in range(replicas)),
        replica_set("web", replicas=replicas),
        seconds=10,
    )
    assert world.after(100).says("web")[0] == verdict


def test_a_pod_that_exits_with_0_when_it_is_evicted_has_not_completed():
    condition = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}
    status = {"phase": "Succeeded", "conditions": [condition | {"message": "The node was low on memory."}]}
    world = watched(having(pod("one"), status=status))
    assert world.says("one") == ("failed", "The Pod was evicted: The node was low on memory.")
    assert world.of("one").health.state == "Failed"


def test_an_image_for_another_platform_is_not_called_missing():
    said = "rpc error: code = NotFound desc = failed to pull: no match for platform in manifest: not found"
    world = watched(pod("one", state={"waiting": {"reason": "ErrImagePull", "message": said}}))
    assert "not built for the node's platform" in world.says("one")[1]


def test_a_sidecar_that_its_probe_ends_is_not_said_to_crash():
    proxy = {"name": "proxy", "restartPolicy": "Always", "livenessProbe": {}}
    status = {"name": "proxy", "state": BACK_OFF, "lastState": ended(0, 30), "restartCount": 3}
    probed = having(pod("one"), {"initContainers": [proxy]}, {"initContainerStatuses": [status]})
    world = watched(probed, events=[(30, "Killing", "Init container proxy failed liveness probe")])
    assert "fails the liveness probe" in world.says("one")[1]


def test_one_failing_pod_among_sound_ones_is_counted():
    world = watched(replica_set("web", replicas=2), pod("one", "web"), pod("two", "web", state=NO_IMAGE))
    said = world.says("web")[1]
    assert said.startswith("1 Pod cannot pull")
    assert said.endswith("1 other Pod still serves.")


def test_a_stateful_set_names_the_pod_that_does_not_go():
    db = thing("apps/v1", "StatefulSet", "db", status={"observedGeneration": 1, "replicas": 1})
    world = watched(db, lingering("db"), seconds=110)
    assert world.says("db") == ("waiting", None)
    assert world.after(130).says("db") == ("waiting", LINGERING)


def test_a_named_port_leads_only_to_the_pods_that_declare_it():
    front = having(service(), {"ports": [{"port": 80, "targetPort": "web"}]})
    old, new = having(pod("old"), ports=[{"name": "http"}]), {"ports": [{"name": "web"}]}
    world = watched(front, old, having(pod("new", state=NO_IMAGE), **new))
    verdict, said = world.says("front")
    assert (verdict, said.partition(".")[0]) == ("failed", "No Pod with the port web is ready")
    assert world.apply(having(pod("new"), **new)).says("front") == ("effective", None)


def test_a_ready_operator_may_keep_a_service_without_pods():
    replicas = owned_by(thing("v1", "Service", "db-ro", spec={"selector": {"role": "replica"}}), custom("db"))
    world = World(replicas).apply(custom("db", ready="True"))
    assert (world.says("db"), world.says("db-ro")) == (("effective", None), ("unverified", None))
    world.apply(custom("db"))
    assert (world.says("db")[0], world.says("db-ro")[0]) == ("failed", "failed")
    world.apply(custom("db", ready="True"))
    assert (world.says("db"), world.says("db-ro")) == (("effective", None), ("unverified", None))


def test_the_cause_outlives_the_pods_that_are_collected_from_a_node_that_does_not_exist():
    def born(seconds, **status):
        spec, status = {"nodeName": "n9"}, {"phase": "Pending", **status}
        made = thing("v1", "Pod", f"pod-{seconds}", "web", spec=spec, status=status)
        made.raw["metadata"]["creationTimestamp"] = at(seconds)
        return made

    world, said = watched(replica_set("web"), born(0), seconds=20), "is not taken up by the node n9."
    for seconds in range(60, 420, 60):
        verdict = "failed" if seconds >= 300 else "waiting"
        assert said in world.after(seconds).delete(born(seconds - 60)).says("web")[1]
        assert world.apply(born(seconds)).says("web") == (verdict, f"The Pod {said} No Pod serves.")
        assert world.after(seconds + 20).says("web")[0] == verdict
    assert world.apply(born(360, startTime=at(380))).says("web") == ("waiting", None)


@pytest.mark.parametrize(("strategy", "blocked"), [("Recreate", True), ("RollingUpdate", False)])
def test_a_deployment_that_recreates_names_the_pod_that_does_not_go(strategy, blocked):
    spec, status = {"strategy": {"type": strategy}}, {"observedGeneration": 1}
    web = thing("apps/v1", "Deployment", "web", spec=spec, status=status)
    world = watched(web, owned_by(replica_set("old", replicas=0), web), lingering("old"), seconds=110)
    assert world.says("web") == ("waiting", None)
    said = f"{LINGERING} The strategy Recreate waits for that."
    assert world.after(130).says("web") == ("waiting", said if blocked else None)


@pytest.mark.parametrize(("policy", "said"), [("Failed", LINGERING), ("TerminatingOrFailed", None)])
def test_a_job_that_waits_for_the_end_of_a_pod_names_it(policy, said):
    job = thing("batch/v1", "Job", "import", spec={"podReplacementPolicy": policy})
    assert watched(job, lingering("import")).says("import") == ("waiting", said)


def test_a_daemon_set_on_no_node_is_not_verified():
    spec = {"template": {"spec": {"nodeSelector": {"disk": "sdd"}}}}
    status = {"observedGeneration": 1, "desiredNumberScheduled": 0}
    world = watched(thing("apps/v1", "DaemonSet", "agent", spec=spec, status=status))
    assert world.says("agent") == ("unverified", None)
    assert "disk=sdd" in world.findings("agent")[0]


def test_a_job_keeps_the_exit_of_the_pod_that_its_controller_deletes():
    job = thing("batch/v1", "Job", "import", status={"active": 1})
    crashing = pod("one", "import", state=BACK_OFF, last=ended(0, 1), restarts=1)
    world = watched(job, crashing).delete(crashing)
    world.apply(having(job, status={"active": 0, "conditions": [{"type": "Failed", "status": "True"}]}))
    assert "exit code 1" in world.says("import")[1]


@pytest.mark.parametrize(("policy", "notes"), [("Forbid", 1), ("Allow", 0)])
def test_a_mended_cron_job_tells_of_the_stuck_run_in_its_way(policy, notes):
    cron_job = thing("batch/v1", "CronJob", "nightly", spec={"concurrencyPolicy": policy})
    cron_job.raw["metadata"]["creationTimestamp"] = at(100)
    world = watched(cron_job, thing("batch/v1", "Job", "run", "nightly"), pod("one", "run", state=NO_IMAGE))
    assert (world.says("nightly")[0], len(world.findings("nightly"))) == ("unverified", notes)


def test_nobody_is_told_to_restart_pods_that_could_not_start_again():
    world = watched(SETTINGS, replica_set("web"), pod("one", "web"))
    assert world.findings("web") == []
    world.apply(Resource(SETTINGS.raw | {"data": {"other": "b"}}))
    said = "1 Pod of web could not start again: mode in ConfigMap settings is gone."
    assert (world.says("settings"), world.findings("web")) == (("held", said), [said])
    assert world.delete(SETTINGS).findings("web") == [said.replace("mode in ", "")]
    optional = [{"valueFrom": {"configMapKeyRef": {"name": "settings", "key": "mode", "optional": True}}}]
    assert world.apply(having(pod("one", "web"), env=optional)).findings("web") == []


@pytest.mark.parametrize(
    ("version", "kind", "own"),
    [
        ("apps/v1", "Deployment", "deployment.kubernetes.io/revision"),
        ("argoproj.io/v1alpha1", "Rollout", "rollout.argoproj.io/revision"),
    ],
)
def test_another_annotation_that_ends_in_revision_hides_no_pods(version, kind, own):
    counts = dict.fromkeys(["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"], 1)
    owner = thing(version, kind, "app", spec={"replicas": 1}, status=counts | {"observedGeneration": 1})
    old, new = (owned_by(replica_set(name), owner) for name in ("old", "new"))
    for each, revision, foreign in [(owner, "2", "1"), (old, "1", "9"), (new, "2", "1")]:
        each.metadata["annotations"] = {"acme.io/revision": foreign, own: revision}
    world = World(owner, old, new, pod("one", "new"), pod("two", "old", state=NO_IMAGE))
    assert world.says("app")[1] is None and world.says("app")[0] != "waiting"
    assert "cannot pull" in world.apply(pod("one", "new", state=NO_IMAGE)).says("app")[1]
