"""What takes minutes or thousands of objects, with the time passed in."""

from datetime import UTC, datetime, timedelta

from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.cache.eventwatch import EventWatch
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.cache.store import Source
from dashboard.indexes.findings import FindingIndex
from dashboard.indexes.writes import WriteFollower
from dashboard.judge.findings.patterns import WritePatterns
from dashboard.judge.findings.writes import writes_of
from dashboard.judge.model import Diagnosis, Lag, Severity
from dashboard.resources.objects import Key, Resource, format_time
from tests.support.judging import World, judge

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
        return judge(resource).lag

    def conditions(generation):
        return {"conditions": [{"type": "Accepted", "status": "False", "observedGeneration": generation}]}

    assert lag({"observedGeneration": 1} | conditions(3)) is None
    assert lag({"parents": [conditions(3)]}) is None
    assert lag({"parents": [conditions(2)]}) == Lag(2, None)
    assert lag({"observedGeneration": -1}) == Lag(None, START)


def lagging(name, generation, observed, edited):
    metadata = {"namespace": "shop", "name": name, "uid": name, "generation": generation}
    metadata["managedFields"] = [
        {"manager": "ci", "time": format_time(at(edited)), "fieldsV1": {"f:spec": {"f:size": {}}}}
    ]
    return Resource({"metadata": metadata, "status": {"observedGeneration": observed}})


def test_a_lag_is_dated_by_its_object_after_a_restart_and_only_an_answer_restarts_it():
    world = World(lagging("old", 2, 1, edited=0), lagging("new", 2, 1, edited=990), seconds=1000)
    world.engine.is_following = True
    assert [len(world.findings(name)) for name in ("old", "new")] == [1, 0]
    assert world.apply(lagging("old", 3, 1, edited=1000)).findings("old")
    assert not world.apply(lagging("old", 3, 2, edited=0)).findings("old")
    assert [len(world.after(1020).of(name).findings) for name in ("old", "new")] == [0, 1]


def test_a_scope_hides_the_findings_of_other_namespaces():
    index = FindingIndex()
    for namespace in ("ours", "theirs"):
        index.set(Key(namespace, "a"), (Diagnosis("status-lags", "Status lags behind the spec"),))
    assert index.with_findings(Severity.WARNING, frozenset(["ours"]), 10) == [Key("ours", "a")]
    assert [index.count(scope) for scope in (None, frozenset(["ours"]), frozenset())] == [2, 1, 0]


def test_a_page_counts_the_writes_that_no_tick_has_read_yet():
    world, cache = World(), KindCache(None, "widgets.example.com", (), {}, EventWatch(None, ()))
    writes = WriteFollower(None, world.engine)
    writes.follow(cache)
    for version, (_, each) in enumerate(FIGHT, 1):
        metadata = each.raw["metadata"] | {"namespace": "ours", "name": "a", "uid": "one"}
        resource = Resource(each.raw | {"metadata": metadata | {"resourceVersion": str(version)}})
        world.apply(resource)
        cache.store.put(Entry.of(resource), Source.WATCH)
    writes.read("one")
    assert [each.code for each in world.engine.explain(resource).findings] == ["status-put-back"]
    assert len(world.settle().of("a").findings) == 1
    assert world.after(2000).of("a").findings == ()


def test_a_count_that_its_controller_drops_at_zero_is_not_put_back_but_a_wiped_status_is():
    up, down = state("controller", replicas=1, readyReplicas=1), state("controller", replicas=1)
    assert codes(found([(at(n), each) for n, each in enumerate([down, up] * 4)]), 8) == []
    assert codes(found([(at(n), each) for n, each in enumerate([up, Resource({}), up])]), 3) == [
        "status-put-back"
    ]
