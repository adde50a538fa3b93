"""The conventions of kinds that nobody has written a rule for."""

from pathlib import Path

from dashboard.judge.rules import assess
from tests.judge.health.cases import cases, misread, missed_targets

FAILURE_BESIDE_READY = """
a.io/v1 Widget:
- [Failed, "tasks[1].state is FAILED", {is: {Ready: True}, tasks: [{state: RUNNING}, {state: FAILED}]}]
- [Failed, syncStatus, {is: {Ready: True}, syncStatus: Error}]
- [Failed, "failedNamespaces lists 1: denied", {is: {Ready: True}, failedNamespaces: [{reason: denied}]}]
- [Failed, components.cache is Failed, {is: {Ready: True}, components: {api: Ready, cache: Failed}}]
- [Failed, linkState is Down, {syncState: Synced, linkState: Down}]
- [Ready, "", {is: {Ready: True}, error: N/A, checks: [{state: Warning}], logging: {level: failed}}]
- [Ready, "", {phase: Running, is: {BackupReady: [False, BackupDisabled], CrashRecoveryEnabled: True}}]
- [Ready, "", {is: {Ready: True, Syncing: [True, Synced]}}]
- [Failed, failedNodes is 2, {phase: Active, failedNodes: 2}]
- [Failed, valid is false, {is: {Ready: True}, valid: false}]
- [Failed, PartiallyValid, {is: {Accepted: [True, PartiallyValid]}}]
- [Failed, PartiallyReady, {is: {Ready: True, PartiallyReady: True}}]
- [Failed, Available is Degraded, {is: {Available: Degraded, Reconciled: True}}]
- [Failed, StoreHealthy, {is: {Ready: True, StoreHealthy: [False, NoQuorum]}}]
- [Ready, "", {is: {Ready: True}, failedNamespaces: [], failedAttempts: 3, lastError: old, error: ""}]
- [Ready, "", {is: {Ready: True}, lastBackup: {state: Failed}, history: [{state: Failed}]}]
"""
FLAGS_AND_COUNTS = """
a.io/v1 Widget:
- [Ready, readyToUse, {readyToUse: true}]
- [Progressing, unready counts 1, {members: {ready: [a], unready: [b]}}]
- [Progressing, 1 of 2 worker replicas, {desiredWorkerReplicas: 2, availableWorkerReplicas: 1}]
- [Progressing, 2 of 3, {ready: 2}, {spec: {instances: 3}}]
- [Progressing, readyToUse, {readyToUse: false}]
- [Failed, no space, {readyToUse: false, error: {message: no space}}]
- [Progressing, "", {phase: Starting, healthy: false}]
- [Ready, "", {synced: true, updateAvailable: false}]
- [Progressing, 2 of 3 instances, {readyInstances: 2, instances: 2}, {spec: {instances: 3}}]
- [Ready, 4 of 4, {desiredNumberScheduled: 4, numberReady: 4}]
- [Progressing, 1 of 2 nodes, {phase: Running, availableNodes: 1, expectedNodes: 2}]
- [Progressing, 1 of 3, {ready: 1/3}]
- [Ready, "", {phase: Active, availableAddresses: 1, totalAddresses: 9}]
"""
STANDING_AND_ADVISORY = """
a.io/v1 Widget:
- [Ready, "", {is: {Ready: True, Archiving: True}}]
- [Progressing, "", {is: {Archiving: True}}]
- [Progressing, "", {is: {Ready: True, RollingOut: True}}]
- [Progressing, "", {is: {Available: True, Progressing: [True, NewReplicaSetCreated]}}]
- [Ready, "", {is: {Ready: True, Warning: [True, UnknownFields], Upgradeable: [False, MissingGate]}}]
- [Ready, "", {is: {Ready: True, Active: [False, TimedOut, "", 0, Info]}}]
- [Progressing, "", {is: {NotReady: [True, Creating], Warning: True}}]
- [Failed, "", {is: {NotReady: [True, TimeoutException]}}]
- [Failed, "", {is: {Ready: [False, Pending, Failed to reach the vault]}}]
- [Progressing, "", {is: {Ready: [False, DependencyNotReady]}}]
- [Ready, "", {is: {Ready: True, Ipv6: [False, Unsupported]}}]
- [Failed, "", {is: {Ready: True, Deployed: [Unknown, ResourceError]}}]
- [Ready, zero, {replicas: 0, readyReplicas: 0, is: {Available: [False, None]}}, {spec: {replicas: 0}}]
- - Ready
  - ""
  - conditions:
    - {type: SyncError, status: "True", lastTransitionTime: "2025-01-01T00:00:00Z"}
    - {type: SyncSuccess, status: "True", lastTransitionTime: "2025-01-02T00:00:00Z"}
- [Ready, "", {is: {Running: [True, Successful], Failure: False}}]
- [Ready, "", {is: {Ready: [True, "", "", 0]}}, {metadata: {generation: 2}}]
"""
RUNS = """
a.io/v1 Backup:
- [Progressing, "", {phase: Running}]
- [Ready, "", {phase: Running}, {spec: {schedule: "@daily"}}]
- [Ready, "", {phase: Completed, failed: 1}]
- [Failed, "", {phase: Cancelled}]
- [Failed, "", {is: {Succeeded: [False, Cancelled]}}]
- [Progressing, "", {is: {Created: True, Running: True}}]
a.io/v1 Widget:
- [Ready, "", {phase: Running}]
- [Progressing, "", {phase: Running}, {spec: {backoffLimit: 3}}]
a.io/v1 RestoreRequest:
- [Progressing, Accepted, {is: {Accepted: True}}]
- [Ready, Complete, {is: {Accepted: True, Complete: True}}]
"""
ENTRIES = """
a.io/v1 Route:
- - Ready
  - ""
  - parents:
    - &old {parentRef: {name: edge, sectionName: wbe}, is: {Accepted: [False, NoMatchingParent, "", 1]}}
    - &new {parentRef: {name: edge, sectionName: web}, is: {Accepted: [True, Accepted, "", 2]}}
  - {metadata: {generation: 2}, spec: {parentRefs: [&web {name: edge, sectionName: web}]}}
- - Progressing
  - generation 1
  - {parents: [*old, *new]}
  - {metadata: {generation: 2}, spec: {parentRefs: [*web, {name: edge, sectionName: wbe}]}}
- [Progressing, inner, {parents: [*new, {parentRef: {name: inner}}]}]
- [Progressing, inner, {parents: [*new]}, {spec: {parentRefs: [*web, {name: inner}]}}]
- [Progressing, generation 1, {is: {Ready: True, Synced: [True, "", "", 1]}}, {metadata: {generation: 2}}]
"""


def test_a_failure_elsewhere_in_status_counts_beside_ready():
    assert misread(FAILURE_BESIDE_READY, assess) == []


def test_flags_and_pairs_of_counts_are_read_under_any_name():
    assert misread(FLAGS_AND_COUNTS, assess) == []


def test_standing_conditions_and_advice_leave_an_object_ready():
    assert misread(STANDING_AND_ADVISORY, assess) == []


def test_what_runs_to_completion_is_ready_only_at_its_end():
    assert misread(RUNS, assess) == []


def test_each_parent_must_have_answered_for_this_generation():
    assert misread(ENTRIES, assess) == []


def test_every_health_names_its_rule_and_fields():
    tables = (FAILURE_BESIDE_READY, FLAGS_AND_COUNTS, STANDING_AND_ADVISORY, RUNS, ENTRIES)
    found = [assess(resource).basis for table in tables for _, resource, _, _ in cases(table)]
    assert all(basis.rule and basis.fields for basis in found)
    assert found[0][:2] == ("the general rules", ("status.tasks[1].state",))


def test_statuses_from_manuals_and_bug_reports_meet_the_targets():
    """`pytest -s` prints the figures."""
    table = Path(__file__).with_name("fresh_statuses.yaml").read_text()
    assert missed_targets("Fresh", ((label, assess(each)) for _, each, label, _ in cases(table))) == []
