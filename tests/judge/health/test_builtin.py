"""The kinds of Kubernetes itself, beyond the workloads' counts."""

# ruff: noqa: E501 (an object to a line)

from dashboard.judge import kinds
from dashboard.judge.rules import assess
from dashboard.resources.objects import Resource
from dashboard.standalone.explaining import of_manifests
from tests.judge.health.cases import cases, misread
from tests.support.judging import judge

TABLE = """
v1 Pod:
- [Failed, "refuses the resize. 4 CPUs", {is: {Ready: True, PodResizePending: [True, Infeasible, 4 CPUs]}}]
- [Progressing, waits for room, {is: {Ready: True, PodResizePending: [True, Deferred]}}]
- [Failed, resize fails, {is: {Ready: True, PodResizeInProgress: [True, Error]}}]
- [Progressing, under way, {is: {Ready: True}, resize: InProgress}]
- - Progressing
  - asks for requests.cpu 2 and runs with 1
  - &sized {is: {Ready: True}, containerStatuses: [{name: a, state: {running: {}}, resources: {requests: {cpu: 1}}}]}
  - {spec: {containers: [{name: a, resources: {requests: {cpu: 2}}}]}}
- [Ready, are ready, *sized, {spec: {containers: [{name: a, resources: {requests: {cpu: 1000m}}}]}}]
- - Failed
  - work exited with code 137 (OOMKilled)
  - phase: Failed
    initContainerStatuses: &killed [{name: proxy, state: {terminated: {exitCode: 143}}}]
    containerStatuses: [{name: work, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]
  - &sidecar {spec: {restartPolicy: Never, initContainers: [{name: proxy, restartPolicy: Always}]}}
- - Progressing
  - Running
  - {phase: Running, initContainerStatuses: *killed, containerStatuses: [{state: {terminated: {exitCode: 0}}}]}
  - *sidecar
- [Failed, proxy exited, {initContainerStatuses: *killed, containerStatuses: [{state: {running: {}}}]}, *sidecar]
- - Failed
  - CrashLoopBackOff. Its last run exited with code 137 (OOMKilled)
  - containerStatuses:
    - {state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}
- - Progressing
  - a does not pass its readiness probe (GET /up on port 80)
  - {is: {Ready: False}, containerStatuses: [{name: a, ready: false, state: {running: {}}}]}
  - {spec: {containers: [{name: a, readinessProbe: {httpGet: {path: /up, port: 80}}}]}}
v1 PersistentVolumeClaim:
- [Progressing, still has 10Gi, &small {phase: Bound, capacity: {storage: 10Gi}}, {spec: {resources: {requests: {storage: 20Gi}}}}]
- [Ready, of 10Gi, *small, {spec: {resources: {requests: {storage: 10G}}}}]
- [Progressing, attributes fast, *small, {spec: {volumeAttributesClassName: fast}}]
- [Failed, refuses, {phase: Bound, allocatedResourceStatuses: {storage: ControllerResizeInfeasible}}]
- [Progressing, FileSystem, {phase: Bound, is: {FileSystemResizePending: True}}]
- [Failed, gone, {phase: Lost}]
v1 PersistentVolume:
- [Ready, free, {phase: Available}]
- [Suspended, keeps its data, {phase: Released}]
- [Failed, in use, {phase: Failed, message: in use}]
storage.k8s.io/v1 VolumeAttachment:
- [Ready, attached, {attached: true}]
- [Failed, no slot, {attached: false, attachError: {message: no slot}}]
v1 Node:
- [Failed, does not report, {is: {Ready: [Unknown, NodeStatusUnknown], MemoryPressure: Unknown}}]
- [Failed, "DiskPressure: full", {is: {Ready: [True, KubeletReady, posting], DiskPressure: [True, x, full]}}]
- [Failed, KernelDeadlock, {is: {Ready: True, KernelDeadlock: [True, DockerHung]}}]
- [Failed, ReadonlyFilesystem, {is: {Ready: True, ReadonlyFilesystem: True}}]
- [Failed, StorageReady, {is: {Ready: True, StorageReady: False}}]
- [Ready, Ready, {is: {Ready: True, EtcdIsVoter: [True, MemberNotLearner], KernelDeadlock: False}}]
- [Suspended, cordoned, {is: {Ready: True}}, {spec: {unschedulable: true}}]
apps/v1 DaemonSet:
- [Progressing, no generation yet, {desiredNumberScheduled: 0, numberReady: 0}, {metadata: {generation: 1}}]
- [Ready, No node, {desiredNumberScheduled: 0, observedGeneration: 1}, {metadata: {generation: 1}}]
batch/v1 CronJob:
- [Ready, not run yet, {}, {metadata: {creationTimestamp: "2025-01-01T00:00:00Z"}}]
policy/v1 PodDisruptionBudget:
- [Ready, 1 may be, {observedGeneration: 1, currentHealthy: 3, desiredHealthy: 2, expectedPods: 3, disruptionsAllowed: 1}]
- [Ready, drain would wait, {observedGeneration: 1, currentHealthy: 2, desiredHealthy: 2, expectedPods: 2}]
- [Progressing, 1 of the 2, {observedGeneration: 1, currentHealthy: 1, desiredHealthy: 2, expectedPods: 2}]
- [Failed, SyncFailed, {is: {DisruptionAllowed: [False, SyncFailed]}}]
v1 ResourceQuota:
- [Ready, "Used up: cpu", {hard: {cpu: "2"}, used: {cpu: 2000m}}, &two {spec: {hard: {cpu: 2}}}]
- [Failed, cpu 3 of 2, {hard: {cpu: "2"}, used: {cpu: "3"}}, *two]
- [Progressing, not enforced, {hard: {cpu: "1"}}, *two]
v1 Service:
- [Progressing, no address, {loadBalancer: {}}, &balanced {spec: {type: LoadBalancer}}]
- [Ready, an address, {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}, *balanced]
- [Failed, 53 fails, {loadBalancer: {ingress: [{ports: [{port: 53, error: Mixed}]}]}}, *balanced]
networking.k8s.io/v1 Ingress:
- [Failed, 443 fails, {loadBalancer: {ingress: [{ports: [{port: 443, error: NoCertificate}]}]}}]
autoscaling/v2 HorizontalPodAutoscaler:
- [Ready, at 3, {currentReplicas: 3, desiredReplicas: 3, is: {ScalingLimited: [True, TooManyReplicas]}}]
- [Progressing, from 3 to 5, {currentReplicas: 3, desiredReplicas: 5}]
- [Failed, FailedGet, {is: {AbleToScale: True, ScalingActive: [False, FailedGetResourceMetric]}}]
- [Suspended, Disabled, {is: {ScalingActive: [False, ScalingDisabled]}}]
v1 Namespace: [[Ready, active, {phase: Active}]]
v1 ComponentStatus: [[Failed, Healthy, {}, {conditions: [{type: Healthy, status: "False"}]}]]
apiextensions.k8s.io/v1 CustomResourceDefinition:
- [Progressing, not served, {is: {NamesAccepted: True, Established: [False, Installing]}}]
- [Failed, PluralConflict, {is: {NamesAccepted: [False, PluralConflict], Established: True}}]
apiregistration.k8s.io/v1 APIService: [[Failed, MissingEndpoints, {is: {Available: [False, MissingEndpoints]}}]]
certificates.k8s.io/v1 CertificateSigningRequest:
- [Progressing, its signer, {is: {Approved: True}}]
- [Ready, issued, {is: {Approved: True}, certificate: abc}]
- [Failed, Denied, {is: {Denied: True}}]
flowcontrol.apiserver.k8s.io/v1 FlowSchema: [[Failed, Dangling, {is: {Dangling: True}}]]
admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy:
- [Ready, pass, {typeChecking: {}}]
- [Failed, undefined field, {typeChecking: {expressionWarnings: [{warning: undefined field}]}}]
resource.k8s.io/v1 ResourceClaim: [[Ready, allocated, {allocation: {}}]]
storagemigration.k8s.io/v1alpha1 StorageVersionMigration: [[Progressing, not ended, {is: {Running: True}}]]
"""


def test_each_kind_is_read_by_its_own_fields():
    assert misread(TABLE, assess) == []


def test_nothing_that_is_failed_or_under_way_has_taken_effect():
    verdicts = {
        name: judge(resource).verdict
        for name, resource, state, _ in cases(TABLE)
        if state in ("Failed", "Progressing")
    }
    assert {name: each for name, each in verdicts.items() if each not in ("failed", "held", "waiting")} == {}
    assert (verdicts["Pod-0"], verdicts["Pod-1"]) == ("failed", "waiting")


def test_a_late_success_of_an_earlier_run_does_not_hide_the_newest_failure():
    def at(minute):
        return f"2025-01-01T00:{minute:02}:00Z"

    def batch(kind, name, minute, status, **metadata):
        metadata |= {"name": name, "namespace": "a", "uid": name, "creationTimestamp": at(minute)}
        return Resource({"apiVersion": "batch/v1", "kind": kind, "metadata": metadata, "status": status})

    def run(name, minute, end):
        owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": "c", "uid": "c", "controller": True}
        status = {"conditions": [{"type": end, "status": "True"}]}
        return batch("Job", name, minute, status, ownerReferences=[owner])

    cron_job = batch("CronJob", "c", 0, {"lastScheduleTime": at(20), "lastSuccessfulTime": at(25)})
    with_jobs = of_manifests([cron_job, run("slow", 10, "Complete"), run("newest", 20, "Failed")])[0]
    assert (with_jobs.health.state, with_jobs.verdict) == ("Failed", "failed")
    (alone,) = of_manifests([cron_job])
    assert alone.verdict == "unverified" and "only its Jobs tell" in alone.health.reason


def test_a_kind_without_health_is_unknown_to_explain_and_not_counted_on_pages():
    health = assess(Resource({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role"}))
    assert (health.state, health.shown) == ("Unknown", None)
    assert assess(Resource({"apiVersion": "a.io/v1", "kind": "Role"})).shown == "Unknown"


def test_every_kind_that_the_api_server_stores_has_a_rule_or_no_health(kube):
    rows = [
        line.split() for line in kube.kubectl("api-resources", "--verbs=list", "--no-headers").splitlines()
    ]
    served = {(row[-3].rpartition("/")[0], row[-1]) for row in rows}
    custom = kube.kubectl("get", "crds", "-o", "jsonpath={.items[*].spec.group}").split()
    own = {(group, kind) for group, kind in served if group not in custom}
    assert len(own) > 40
    assert own - kinds.HEALTH.keys() - kinds.WITHOUT_HEALTH == set()
