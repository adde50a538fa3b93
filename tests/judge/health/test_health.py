import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.judge.health.overrides import parse_overrides
from dashboard.judge.rules import assess
from dashboard.resources.events import Event
from dashboard.resources.health import Health, State
from dashboard.resources.objects import Resource
from tests.support.judging import Told, judge


def over_quota():
    return Told(False, [Event.parse(Resource({"type": "Warning", "message": "Over quota."}))])


def condition(type_, status, reason="", message="", generation=None):
    return {
        "type": type_,
        "status": status,
        "reason": reason,
        "message": message,
        "observedGeneration": generation,
    }


def widget(*conditions, metadata=None, spec=None, **status):
    if conditions:
        status["conditions"] = list(conditions)
    return Resource({"metadata": {"generation": 2, **(metadata or {})}, "spec": spec, "status": status})


READY = condition("Ready", "True", "Published", "It is published.", 2)
NOT_READY = condition("Ready", "False", "NameTaken", "Not published.", 2)
STALLED = condition("Stalled", "True", "NameTaken", "The name is taken.", 2)


def test_ready_gives_the_message_of_its_condition():
    assert assess(widget(READY, ready=True, observedGeneration=2)) == Health(State.READY, "It is published.")


def test_stalled_is_failed_with_its_message():
    stalled = widget(NOT_READY, STALLED, ready=False, observedGeneration=2)
    assert assess(stalled) == Health(State.FAILED, "The name is taken.")


@pytest.mark.parametrize("conditions", [[READY], [NOT_READY, STALLED]])
@pytest.mark.parametrize("observed", [{}, {"observedGeneration": 2}, {"observedGeneration": 3}])
def test_status_of_an_older_generation_is_progressing_and_names_both(conditions, observed):
    health = assess(widget(*conditions, metadata={"generation": 3}, **observed))
    assert health.state is State.PROGRESSING
    assert "generation 2" in health.reason
    assert "generation 3" in health.reason


def test_a_lagging_status_is_progressing_even_when_its_conditions_are_current():
    assert assess(widget(READY, observedGeneration=1)).state is State.PROGRESSING
    assert assess(widget(NOT_READY, STALLED, observedGeneration=1)).state is State.PROGRESSING


def test_a_controller_that_retries_the_current_generation_shows_its_failure():
    retrying = condition("Reconciling", "True", "ProgressingWithRetry", generation=2)
    failed = condition("Ready", "False", "BuildFailed", "No such path.", 2)
    assert assess(widget(retrying, failed, observedGeneration=1)) == Health(State.FAILED, "No such path.")


def test_a_failure_before_the_first_success_shows_and_a_success_must_still_be_claimed():
    assert assess(widget(NOT_READY, observedGeneration=-1)) == Health(State.FAILED, "Not published.")
    assert assess(widget(READY, observedGeneration=-1)).state is State.PROGRESSING


def test_an_old_condition_is_history_beside_a_current_ready_and_a_lag_without_one():
    assert assess(widget(READY, condition("Stalled", "True", generation=1))).state is State.READY
    assert assess(widget(condition("Accepted", "True", generation=1))).state is State.PROGRESSING


def test_status_that_contradicts_itself_is_not_ready():
    assert "contradicts" in assess(widget(READY, ready=False)).reason
    assert assess(widget(READY, ready=False)).state is State.UNKNOWN
    assert assess(widget(NOT_READY, ready=True)).state is State.FAILED
    assert assess(widget(condition("Ready", "False"), ready=True)).state is State.UNKNOWN


def test_status_from_a_future_generation_is_not_ready():
    health = assess(widget(READY, observedGeneration=7))
    assert health.state is State.UNKNOWN
    assert "generation 7" in health.reason


def test_a_manifest_without_a_generation_is_judged_by_its_status():
    assert assess(widget(READY, metadata={"generation": None}, observedGeneration=7)).state is State.READY


def test_a_bare_ready_flag_admits_that_its_freshness_is_unknown():
    health = assess(widget(ready=True))
    assert health.state is State.READY
    assert "freshness is unknown" in health.reason


def test_no_status_is_unknown():
    assert assess(widget()) == Health(State.UNKNOWN, "Nothing has written status yet.")


@pytest.mark.parametrize("bare", [widget(ready=False), widget(condition("Ready", "False"), ready=False)])
def test_a_warning_explains_a_status_that_gives_no_reason(bare):
    assert assess(bare).state is State.PROGRESSING
    assert (judge(bare, over_quota()).health.state, judge(bare, over_quota()).reason) == (
        State.FAILED,
        "Over quota.",
    )


@pytest.mark.parametrize(
    "other",
    [
        widget(),
        widget(READY),
        widget(NOT_READY),
        widget(ready=False, observedGeneration=1),
        widget(ready=False, phase="Creating"),
        widget(ready=False, message="Waiting for a volume."),
    ],
)
def test_a_warning_changes_nothing_else(other):
    assert judge(other, source := over_quota()).health == assess(other)
    assert not source.asked_events


@pytest.mark.parametrize(("value", "state"), [("true", State.SUSPENDED), ("false", State.PROGRESSING)])
def test_a_paused_annotation_suspends_even_while_status_lags(value, state):
    metadata = {"generation": 3, "annotations": {"example.com/paused": value}}
    assert assess(widget(READY, metadata=metadata)).state is state


def test_deletion_comes_first_and_names_the_finalizers():
    metadata = {"deletionTimestamp": "2025-01-01T00:00:00Z", "finalizers": ["a.io/keep", "b.io/hold"]}
    health = assess(widget(READY, metadata=metadata, spec={"suspend": True}))
    assert health.state is State.TERMINATING
    assert "a.io/keep, b.io/hold" in health.reason


@pytest.mark.parametrize(
    ("resource", "state"),
    [
        (widget(READY, spec={"suspend": True}), "Suspended"),
        (widget(READY, condition("Paused", "True")), "Suspended"),
        (widget(READY, condition("Degraded", "True")), "Failed"),
        (widget(READY, condition("Degraded", "False"), condition("DiskPressure", "False")), "Ready"),
        (widget(READY, condition("Synced", "False", "ReconcileError")), "Failed"),
        (widget(READY, condition("BackupReady", "False", "NoErrors")), "Ready"),
        (widget(READY, condition("Reconciling", "True")), "Progressing"),
        (widget(READY, condition("Progressing", "True", "NewReplicaSetAvailable")), "Ready"),
        (widget(READY, backupStatus="Disabled"), "Ready"),
        (widget(condition("Ready", "False", "Creating")), "Progressing"),
        (widget(condition("Ready", "False", "DoesNotExist"), condition("Issuing", "True")), "Progressing"),
        (widget(condition("Ready", "Unknown")), "Progressing"),
        (widget(condition("Ready", True)), "Ready"),
        (widget(condition("Scheduled", "True")), "Unknown"),
        (widget(parents=[{"conditions": [condition("Accepted", "True")]}]), "Ready"),
        (widget(parents=[{"conditions": [condition("Accepted", s)]} for s in ("True", "False")]), "Failed"),
        (widget(parents=[{"conditions": [condition("Accepted", "True", generation=1)]}]), "Progressing"),
        (widget(phase="Bound"), "Ready"),
        (widget(phase="NotReady"), "Progressing"),
        (widget(phase="Wobbly"), "Unknown"),
        (widget(state="CONFIG_ERROR"), "Failed"),
        (widget(phase="Running", health="yellow"), "Progressing"),
        (widget(phase="Running", database={"state": "Failed"}), "Failed"),
        (widget(phase="Running", history=[{"state": "Failed"}]), "Ready"),
        (widget(ready=False, failureMessage="No capacity."), "Failed"),
        (widget(spec={"replicas": 3}, replicas=3, readyReplicas=2), "Progressing"),
        (widget(spec={"replicas": 3}, replicas=3, readyReplicas=3), "Ready"),
    ],
)
def test_it_reads_the_common_conventions(resource, state):
    assert assess(resource).state == state


def test_a_long_message_becomes_one_short_line():
    reason = assess(widget(condition("Ready", "True", message="line\n" * 9000))).reason
    assert reason.startswith("line line")
    assert len(reason) == 300


WORDS = st.sampled_from(
    """conditions type status reason message phase state ready observedGeneration replicas readyReplicas
    error containerStatuses waiting terminated exitCode generation annotations finalizers deletionTimestamp
    updateStrategy active lastScheduleTime Ready Stalled Progressing True False Failed""".split()  # noqa: SIM905
)
SCALARS = st.none() | st.booleans() | st.integers(-1, 3) | st.floats() | st.text(max_size=3) | WORDS
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=8)
PARTS = st.dictionaries(WORDS, VALUES, max_size=6) | SCALARS
KINDS = [
    "v1 Pod",
    "apps/v1 StatefulSet",
    "apps/v1 DaemonSet",
    "batch/v1 Job",
    "batch/v1 CronJob",
    "a.io/v1 A",
]
OVERRIDE = parse_overrides('{"a": {"path": "status.conditions[type=Ready].status", "Ready": [true]}}')[
    "", "a"
]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(PARTS, PARTS, PARTS, st.lists(PARTS, max_size=2))
def test_any_shape_gets_a_state_and_a_short_reason(metadata, spec, status, conditions):
    if conditions and isinstance(status, dict):
        status = status | {"conditions": conditions}
    for api_version, kind in map(str.split, KINDS):
        raw = {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": status}
        for health in assess(Resource(raw)), assess(Resource(raw), OVERRIDE):
            assert health.state in State
            assert 0 < len(health.reason) <= 300


def test_a_pause_says_what_it_holds_back_and_is_not_over_until_the_controller_says_so():
    paused = {"annotations": {"example.com/paused": "true"}}
    assert "waiting" not in assess(widget(READY, metadata=paused)).reason
    assert assess(widget(READY, metadata=paused | {"generation": 3})).reason.startswith("An edit is waiting.")
    # The flag in spec is a generation by itself.
    assert "waiting" not in assess(widget(READY, spec={"suspend": True}, metadata={"generation": 3})).reason
    assert (
        "edit is waiting" in assess(widget(READY, spec={"suspend": True}, metadata={"generation": 4})).reason
    )
    rollout = widget(spec={"paused": True}, observedGeneration=2, replicas=2)
    assert "edit is waiting" in assess(Resource(rollout.raw | {"kind": "Deployment"})).reason
    assert assess(widget(condition("Ready", "True", "Paused", "Paused.", 2))).state is State.SUSPENDED
