import pytest

from dashboard.judge.rules import assess
from dashboard.resources.objects import Resource

VERSIONS = {"Pod": "v1", "Job": "batch/v1", "CronJob": "batch/v1"}
ALL_THREE = {"replicas": 3, "updatedReplicas": 3, "readyReplicas": 3, "availableReplicas": 3}
ONE_UPDATED = ALL_THREE | {"updatedReplicas": 1}
NODES = {"desiredNumberScheduled": 2, "updatedNumberScheduled": 2}
MONDAY, TUESDAY = "2025-01-06T00:00:00Z", "2025-01-07T00:00:00Z"


def having(type_, status, reason=""):
    return {"conditions": [{"type": type_, "status": status, "reason": reason}]}


def container(**state):
    return {"phase": "Running", "containerStatuses": [{"name": "web", "state": state}]}


@pytest.mark.parametrize(
    ("kind", "spec", "status", "state", "words"),
    [
        ("Pod", {}, container(running={}) | having("Ready", "True"), "Ready", "are ready"),
        ("Pod", {}, container(running={}) | having("Ready", "False"), "Progressing", "Ready is False"),
        ("Pod", {}, container(waiting={"reason": "ContainerCreating"}), "Progressing", "not ready"),
        ("Pod", {}, container(waiting={"reason": "CrashLoopBackOff"}), "Failed", "web is in CrashLoop"),
        ("Pod", {}, container(terminated={"exitCode": 137, "reason": "OOMKilled"}), "Failed", "OOMKilled"),
        ("Pod", {}, having("PodScheduled", "False", "Unschedulable"), "Failed", "Unschedulable"),
        ("Pod", {}, {"phase": "Succeeded"} | having("Ready", "False"), "Ready", "completion"),
        ("Pod", {}, {"phase": "Failed", "message": "Evicted."}, "Failed", "Evicted"),
        ("Deployment", {"replicas": 3}, ALL_THREE, "Ready", "3 of 3"),
        ("Deployment", {"replicas": 3}, ONE_UPDATED, "Progressing", "1 of 3 replicas are updated"),
        ("Deployment", {"replicas": 3}, ALL_THREE | {"replicas": 4}, "Progressing", "1 old Pod will go"),
        ("Deployment", {"replicas": 0}, {"observedGeneration": 1}, "Ready", "zero"),
        ("Deployment", {}, having("Progressing", "False", "ProgressDeadlineExceeded"), "Failed", "Deadline"),
        ("ReplicaSet", {}, having("ReplicaFailure", "True", "FailedCreate"), "Failed", "FailedCreate"),
        ("ReplicaSet", {"replicas": 3}, {"replicas": 3}, "Progressing", "0 of 3"),
        ("StatefulSet", {"replicas": 3, "updateStrategy": {"type": "OnDelete"}}, ONE_UPDATED, "Ready", "3"),
        (
            "StatefulSet",
            {"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}},
            ONE_UPDATED,
            "Ready",
            "3 of 3",
        ),
        ("DaemonSet", {}, NODES | {"numberAvailable": 2}, "Ready", "2 of 2"),
        ("DaemonSet", {}, NODES, "Progressing", "0 of 2"),
        ("Job", {}, {"active": 1, "failed": 2}, "Progressing", "1 active"),
        ("Job", {}, having("Complete", "True"), "Ready", "completion"),
        ("Job", {}, having("Failed", "True", "BackoffLimitExceeded"), "Failed", "BackoffLimit"),
        ("CronJob", {}, {"lastScheduleTime": MONDAY, "lastSuccessfulTime": TUESDAY}, "Ready", "succeeded"),
        ("CronJob", {}, {"lastScheduleTime": TUESDAY, "lastSuccessfulTime": MONDAY}, "Failed", TUESDAY),
    ],
)
def test_standard_workloads_explain_themselves(kind, spec, status, state, words):
    raw = {"apiVersion": VERSIONS.get(kind, "apps/v1"), "kind": kind, "spec": spec, "status": status}
    health = assess(Resource(raw))
    assert health.state == state
    assert words in health.reason


def test_a_custom_kind_of_the_same_name_follows_the_conventions():
    raw = {"apiVersion": "example.com/v1", "kind": "Job", "status": {"phase": "Succeeded"}}
    assert assess(Resource(raw)).state == "Ready"
