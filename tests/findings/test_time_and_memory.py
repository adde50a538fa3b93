"""What takes minutes or thousands of objects, with the time passed in."""

import asyncio
from datetime import UTC, datetime, timedelta

from dashboard.cluster.entry import Entry
from dashboard.cluster.store import Source
from dashboard.cluster.watch import Presentation, Watch
from dashboard.indexes.findings import FindingIndex
from dashboard.resources.findings import KindFacts, Lag, Severity, WritePatterns, lag_of, writes_of
from dashboard.resources.health import assess
from dashboard.resources.objects import Key, Resource, format_time

START = datetime(2030, 1, 1, tzinfo=UTC)


def at(seconds):
    return START + timedelta(seconds=seconds)


def state(manager, **status):
    owned = {"manager": manager, "fieldsV1": {"f:status": {f"f:{name}": {} for name in status}}}
    return Resource({"metadata": {"managedFields": [owned]}, "status": status})


def found(states, patterns=None, uid="one"):
    patterns = patterns or WritePatterns()
    for step in writes_of(states):
        patterns.add(uid, step)
    return patterns


def codes(patterns, seconds):
    return [pattern.finding.code for pattern in patterns.current("one", at(seconds))]


def ticks(pause, count=8):
    return [(at(n * pause), state("operator", checked=format_time(at(n * pause)))) for n in range(count)]


FIGHT = [
    (at(0), state("operator", ready=True)),
    (at(1), state("script", ready=False)),
    (at(2), state("operator", ready=True)),
]


def test_patterns_expire_by_themselves():
    fight, loop = found(FIGHT), found(ticks(1))
    assert (codes(fight, 600), codes(fight, 603)) == (["status-put-back"], [])
    assert (codes(loop, 60), codes(loop, 68)) == (["timestamp-loop"], [])


def test_a_heartbeat_is_no_loop():
    assert codes(found(ticks(10)), 70) == []


def test_times_in_messages_and_unix_times_are_timestamps_but_a_counter_is_none():
    def loop(status):
        return codes(found([(at(n), state("operator", **status(n))) for n in range(8)]), 8)

    assert loop(lambda n: {"message": f"Checked at {at(n)}"}) == ["timestamp-loop"]
    assert loop(lambda n: {"lastSyncTime": 1_800_000_000 + n}) == ["timestamp-loop"]
    assert loop(lambda n: {"bytes": 1_800_000_000 + n}) == []


def test_a_person_who_repeats_an_earlier_value_has_put_nothing_back():
    states = [state("operator", ready=False), state("operator", ready=True), state("script", ready=False)]
    assert codes(found([(at(n), each) for n, each in enumerate(states)]), 3) == []


def test_a_status_that_nobody_had_written_can_be_put_back_too():
    patterns = found([(at(0), Resource({"status": {"ready": True}})), *FIGHT[1:]])
    (pattern,) = patterns.current("one", at(3))
    assert pattern.finding.evidence == "script set status.ready to false, and operator put that back."


def test_a_field_that_one_part_of_a_controller_sets_and_another_clears_is_not_put_back():
    asked = state("trigger", issuing=True)
    asked.raw["status"]["revision"] = 1
    asked.metadata["managedFields"] += state("issuer", revision=1).managed_fields
    states = [state("issuer", revision=1), asked, state("issuer", revision=2)]
    assert codes(found([(at(n), each) for n, each in enumerate(states)]), 3) == []


def test_memory_is_bounded_and_other_writes_end_no_story():
    patterns = found(FIGHT, WritePatterns(max_writes=50))
    for uid in range(100):
        found(ticks(1, count=30), patterns, str(uid))
    assert patterns.write_count <= 50
    assert codes(patterns, 30) == ["status-put-back"]


def test_a_story_may_begin_before_a_restart_and_end_after_it():
    patterns = found(FIGHT[1:])
    assert codes(patterns, 3) == []
    patterns.recall("one", writes_of(FIGHT[:2]))
    assert codes(patterns, 3) == ["status-put-back"]


def test_a_failing_controller_that_has_seen_the_spec_does_not_lag():
    def lag(status):
        resource = Resource(
            {"metadata": {"generation": 3, "creationTimestamp": str(START)}, "status": status}
        )
        return lag_of(resource, assess(resource).state, KindFacts())

    def conditions(generation):
        return {"conditions": [{"type": "Accepted", "status": "False", "observedGeneration": generation}]}

    assert lag({"observedGeneration": 1} | conditions(3)) is None
    assert lag({"parents": [conditions(3)]}) is None
    assert lag({"parents": [conditions(2)]}) == Lag(2, None)
    assert lag({"observedGeneration": -1}) == Lag(None, START)


def new_index(patience):
    watch = Watch(None, "widgets.example.com", (), Presentation())
    index = FindingIndex(watch, WritePatterns(), patience)

    def edit(namespace, generation, observed, source, ago=0):
        time = format_time(datetime.now(UTC) - timedelta(seconds=ago))
        metadata = {"namespace": namespace, "name": "a", "uid": namespace, "generation": generation}
        metadata["managedFields"] = [{"manager": "ci", "time": time, "fieldsV1": {"f:spec": {"f:size": {}}}}]
        resource = Resource({"metadata": metadata, "status": {"observedGeneration": observed}})
        watch.store.put(Entry.of(resource, health=assess(resource)), source)

    return index, edit


def test_a_lag_is_dated_by_its_object_after_a_restart_and_only_an_answer_restarts_it():
    index, edit = new_index(timedelta(minutes=30))
    edit("old", 2, 1, Source.LIST, ago=3600)
    edit("new", 2, 1, Source.LIST)
    asyncio.run(index.check_due())
    assert index.with_findings(Severity.WARNING, None, 10) == [Key("old", "a")]

    edit("old", 3, 1, Source.WATCH)
    assert index.count(None) == 1
    edit("old", 3, 2, Source.WATCH)
    assert index.count(None) == 0


def test_a_scope_hides_the_findings_of_other_namespaces():
    index, edit = new_index(timedelta(seconds=30))
    for namespace in ("ours", "theirs"):
        edit(namespace, 2, 1, Source.LIST, ago=60)
    assert index.with_findings(Severity.WARNING, frozenset(["ours"]), 10) == [Key("ours", "a")]
    assert [index.count(scope) for scope in (None, frozenset(["ours"]), frozenset())] == [2, 1, 0]


def test_a_page_counts_the_writes_that_no_tick_has_read_yet():
    index, _ = new_index(timedelta(seconds=30))
    for version, (_, each) in enumerate(FIGHT, 1):
        metadata = each.raw["metadata"] | {"namespace": "ours", "name": "a", "uid": "one"}
        resource = Resource(each.raw | {"metadata": metadata | {"resourceVersion": str(version)}})
        index.watch.store.put(Entry.of(resource, health=assess(resource)), Source.WATCH)
    assert [each.code for each in index.of_object(resource, assess(resource).state)] == ["status-put-back"]
    asyncio.run(index.check_due())
    assert index.count(None) == 1


def test_a_count_that_its_controller_drops_at_zero_is_not_put_back_but_a_wiped_status_is():
    up, down = state("controller", replicas=1, readyReplicas=1), state("controller", replicas=1)
    assert codes(found([(at(n), each) for n, each in enumerate([down, up] * 4)]), 8) == []
    assert codes(found([(at(n), each) for n, each in enumerate([up, Resource({}), up])]), 3) == [
        "status-put-back"
    ]
