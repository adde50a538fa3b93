"""The operators that people run most: by a shipped rule where the general ones go wrong, else by those."""

# ruff: noqa: E501 (an object to a line)

from dashboard.judge.health import shipped
from dashboard.judge.rules import assess
from tests.judge.health.cases import cases, misread
from tests.support.judging import judge

SHIPPED = """
acme.cert-manager.io/v1 Order:
- [Progressing, is ready, {state: ready}]
- [Ready, valid, {state: valid}]
- [Failed, rate limit, {state: errored, reason: rate limit}]
source.toolkit.fluxcd.io/v1 HelmRepository:
- [Ready, OCI, {}, {spec: {type: oci}}]
- [Failed, "", {is: {Ready: [False, Failed]}}, {spec: {type: default}}]
argoproj.io/v1alpha1 Application:
- [Ready, Healthy and Synced, {health: &well {status: Healthy}, sync: &synced {status: Synced}, operationState: {phase: Failed}}]
- [Suspended, OutOfSync, {health: *well, sync: &behind {status: OutOfSync}}]
- [Progressing, OutOfSync, {health: {status: Missing}, sync: *behind}, {spec: {syncPolicy: {automated: {}}}}]
- [Progressing, hook, {health: {status: Degraded}, sync: *behind, operationState: {phase: Running, message: hook}}]
- [Failed, denied, {health: *well, sync: *behind, operationState: {phase: Failed, message: denied}}]
- [Failed, no path, {health: *well, conditions: [{type: ComparisonError, message: no path}]}]
- [Failed, Degraded, {health: {status: Degraded}, sync: *synced}]
- [Suspended, Suspended, {health: {status: Suspended}, sync: *synced}]
argoproj.io/v1alpha1 Rollout:
- [Ready, Healthy, {phase: Healthy}]
- [Progressing, "", {phase: Progressing, is: {Healthy: [False, RolloutHealthy]}}]
- [Failed, aborted, {phase: Degraded, message: aborted}]
- - Suspended
  - Paused
  - &paused {phase: Paused, currentStepIndex: 1, pauseConditions: [{reason: CanaryPauseStep}]}
  - {spec: {strategy: {canary: {steps: [{setWeight: 5}, {pause: {}}]}}}}
- [Progressing, Paused, *paused, {spec: {strategy: {canary: {steps: [{setWeight: 5}, {pause: {duration: 1m}}]}}}}]
- - Progressing
  - ""
  - {phase: Healthy, workloadObservedGeneration: "1"}
  - {spec: {workloadRef: {}}, metadata: {annotations: {rollout.argoproj.io/workload-generation: "2"}}}
argoproj.io/v1alpha1 Workflow:
- [Ready, Succeeded, {phase: Succeeded, nodes: {first-try: {phase: Failed}}}]
- [Progressing, Running, {phase: Running}]
- [Failed, no template, {phase: Error, message: no template}]
argoproj.io/v1alpha1 CronWorkflow:
- [Ready, submits, {active: null, conditions: null, lastScheduledTime: "2025-01-01T00:00:00Z"}]
- [Failed, bad cron, {is: {SpecError: [True, "", bad cron]}}]
- [Suspended, suspend, {active: []}, {spec: {suspend: true}}]
networking.istio.io/v1 VirtualService:
- [Ready, no error, {}, {metadata: {creationTimestamp: "2025-01-01T00:00:00Z"}}]
- [Failed, IST0101, &faulty {validationMessages: [{level: ERROR, type: {code: IST0101}}]}]
- [Ready, IST0130, {validationMessages: [{level: WARNING, type: {code: IST0130}}]}]
security.istio.io/v1 AuthorizationPolicy: [[Failed, IST0101, *faulty]]
keda.sh/v1alpha1 ScaledObject:
- [Failed, falls back, {is: {Ready: True, Fallback: [True, FallbackExists]}}]
- [Suspended, "", {is: {Ready: True, Fallback: True, Paused: True}}]
- [Ready, "", {is: {Ready: True, Active: [False, ScalerNotActive], Fallback: [False, NoFallbackFound]}}]
opentelemetry.io/v1beta1 OpenTelemetryCollector:
- [Ready, 2 of 2, {version: "1", scale: {statusReplicas: 2/2}}]
- [Progressing, 0 of 0, {version: "1", scale: {statusReplicas: 0/0}}]
- [Progressing, 1 of 2, {version: "1", scale: {statusReplicas: 1/2}}]
- [Ready, no replicas, {version: "1", scale: {}}, {spec: {mode: sidecar}}]
postgresql.cnpg.io/v1 Cluster:
- [Ready, healthy, {phase: &healthy Cluster in healthy state, readyInstances: 3}, &three {spec: {instances: 3}}]
- [Progressing, "", {phase: *healthy, readyInstances: 2}, *three]
- [Progressing, Failing over, {phase: Failing over, is: {Ready: [False, ClusterIsNotReady]}}]
- [Failed, unrecoverable, {phase: Cluster is unrecoverable and needs manual intervention}]
- [Failed, no bucket, {phase: *healthy, is: {ContinuousArchiving: [False, "", no bucket]}}]
- [Suspended, user action, {phase: Waiting for user action}]
- [Suspended, asleep, {phase: *healthy, is: {cnpg.io/hibernation: [True, Hibernated, asleep]}}]
kafka.strimzi.io/v1beta2 KafkaRebalance:
- [Suspended, approve, &proposed {is: {ProposalReady: True}}]
- [Progressing, "", *proposed, {metadata: {annotations: {strimzi.io/rebalance: approve}}}]
- [Ready, "", {is: {Ready: True}}]
serving.kserve.io/v1beta1 InferenceService:
- [Progressing, InProgress, {is: {Ready: True}, modelStatus: {transitionStatus: InProgress}}]
- [Failed, oom, {modelStatus: {transitionStatus: BlockedByFailedLoad, lastFailureInfo: {message: oom}}}]
- [Ready, "", {is: {Ready: True, Stopped: False}, modelStatus: {transitionStatus: UpToDate}}]
apps.kruise.io/v1alpha1 CloneSet:
- - Ready
  - 3 of 3 replicas are available, and 1 updated
  - {replicas: 3, availableReplicas: 3, updatedReplicas: 1, expectedUpdatedReplicas: 1}
  - {spec: {replicas: 3, updateStrategy: {partition: 2}}}
- [Progressing, "", &begun {replicas: 3, availableReplicas: 3, updatedReplicas: 1}, {spec: {replicas: 3}}]
- [Suspended, "", *begun, {spec: {replicas: 3, updateStrategy: {paused: true}}}]
- [Failed, quota, {is: {FailedScale: [True, "", quota]}}]
rollouts.kruise.io/v1beta1 Rollout:
- - Suspended
  - pauses
  - &step {phase: Progressing, canaryStatus: {currentStepIndex: 1, currentStepState: StepPaused}}
  - {spec: {strategy: {canary: {steps: [{pause: {}}]}}}}
- [Progressing, pauses, *step, {spec: {strategy: {canary: {steps: [{pause: {duration: 60}}]}}}}]
"""
GENERAL = """
cert-manager.io/v1 Certificate:
- [Progressing, "", {is: {Ready: [False, DoesNotExist], Issuing: [True, DoesNotExist]}}]
- [Failed, "", {is: {Ready: True, Issuing: [False, Failed]}}]
s3.aws.upbound.io/v1beta1 Bucket:
- [Ready, "", {is: {Ready: [True, Available], Synced: [True, ReconcileSuccess], LastAsyncOperation: [True, Success]}}]
- [Failed, "", {is: {Ready: [False, Creating], Synced: [False, ReconcileError]}}]
- [Suspended, "", {is: {Ready: True, Synced: [False, ReconcilePaused]}}]
gateway.networking.k8s.io/v1 Gateway:
- [Ready, "", {is: &programmed {Accepted: True, Programmed: True}, listeners: [{is: {Conflicted: [False, NoConflicts]}}]}]
- [Failed, "", {is: *programmed, listeners: [{is: {ResolvedRefs: [False, InvalidCertificateRef]}}]}]
cluster.x-k8s.io/v1beta2 Cluster:
- [Ready, "", {phase: Provisioned, is: {Available: True, RollingOut: [False, NotRollingOut], Paused: [False, NotPaused]}}]
- [Progressing, "", {phase: Provisioned, is: {Available: [False, NotAvailable], ScalingUp: [True, ScalingUp]}}]
karpenter.sh/v1 NodeClaim:
- [Ready, "", {is: {Ready: True, Launched: True, Consolidatable: True, Drifted: [True, AMIDrift]}}]
- [Failed, "", {is: {Ready: Unknown, Launched: [False, InsufficientCapacityError]}}]
external-secrets.io/v1 ExternalSecret:
- [Ready, "", {is: {Ready: [True, SecretSynced]}}]
- [Failed, "", {is: {Ready: [False, SecretSyncedError]}}]
monitoring.coreos.com/v1 Prometheus:
- [Ready, "", {paused: false, replicas: 2, availableReplicas: 2, unavailableReplicas: 0, is: {Available: True}}]
- [Failed, "", {is: {Available: True, Reconciled: [False, ReconciliationFailed]}}]
elasticsearch.k8s.elastic.co/v1 Elasticsearch:
- [Ready, "", {phase: Ready, health: green}]
- [Progressing, "", {phase: ApplyingChanges, health: green}]
- [Failed, "", {phase: Ready, health: red}]
serving.knative.dev/v1 Service:
- [Progressing, "", {is: {Ready: [Unknown, RevisionMissing]}}]
- [Failed, "", {is: {Ready: [False, RevisionMissing]}}]
tekton.dev/v1 TaskRun:
- [Progressing, "", {is: {Succeeded: [Unknown, Running]}}]
- [Ready, "", {is: {Succeeded: True}, retriesStatus: [{is: {Succeeded: [False, Failed]}}]}]
- [Failed, "", {is: {Succeeded: [False, TaskRunCancelled]}}]
velero.io/v1 Backup:
- [Progressing, "", {phase: New}]
- [Ready, "", {phase: Completed, warnings: 2}]
- [Failed, "", {phase: PartiallyFailed, errors: 1}]
velero.io/v1 BackupStorageLocation: [[Failed, "", {phase: Unavailable}]]
snapshot.storage.k8s.io/v1 VolumeSnapshot: [[Ready, "", {readyToUse: true}], [Progressing, "", {readyToUse: false}]]
sql.cnrm.cloud.google.com/v1beta1 SQLInstance:
- [Progressing, "", {is: {Ready: [False, Updating]}}]
- [Failed, "", {is: {Ready: [False, UpdateFailed]}}]
kyverno.io/v1 ClusterPolicy:
- [Ready, "", {is: {Ready: True}, autogen: {rules: [{pattern: {status: Failed}}]}, validatingadmissionpolicy: {generated: false}}]
"""


def test_shipped_rules_read_each_state():
    assert misread(SHIPPED, assess) == []


def test_every_shipped_rule_compiles_and_mends_something_that_the_general_rules_get_wrong():
    rules = shipped.rules()
    for rule in rules.values():
        for key in rule.sources:
            rule.expression(key)
    mended = [
        rules[resource.group, resource.kind].sources
        for _, resource, state, _ in cases(SHIPPED)
        if assess(resource, ship=False).state != state
    ]
    assert [kind for kind, rule in rules.items() if rule.sources not in mended] == []


def test_a_pause_that_waits_for_a_person_needs_action_and_an_intended_one_passes():
    verdicts = {name: judge(resource).verdict for name, resource, _, _ in cases(SHIPPED)}
    assert [verdicts[name] for name in ("Rollout-3", "Rollout-4", "Cluster-6")] == [
        "held",
        "waiting",
        "effective",
    ]


def test_the_other_operators_need_no_rule():
    assert not any(shipped.rule_for(resource) for _, resource, _, _ in cases(GENERAL))
    assert misread(GENERAL, assess) == []
