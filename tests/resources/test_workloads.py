"""What is decided without a cluster: a log's text, a Pod's containers, and the warnings of a preview."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from dashboard.cluster import logs
from dashboard.cluster.client import TooLarge
from dashboard.judge.containers import containers_of, default_container
from dashboard.resources.logtext import CUT, LINE_BYTES, LineSplitter, plain
from dashboard.resources.objects import Resource
from dashboard.resources.rollouts import Restart, Scale, last_restart

RESTART = Restart(datetime(2026, 1, 1, tzinfo=UTC), "")


def test_a_line_keeps_its_words_and_loses_its_powers():
    for written, shown in {
        b"\x1b[1;31mred\x1b[0m\tcell\r": "red\tcell",
        b"\x1b]0;title\x07a \x1b]8;;http://x\x1b\\link": "a link",
        b"nul\x00 back\x08 over\rwritten \x1bc": r"nul\x00 back\x08 over\rwritten \x1bc",
        "\u202egpj.exe \x9b2J".encode(): r"\u202egpj.exe \x9b2J",
        b"caf\xe9 \xed\xa0\x80": "caf� ���",
        "👩\u200d💻 日本".encode(): "👩\u200d💻 日本",
    }.items():
        assert plain(written) == shown


def test_lines_are_whole_however_they_arrive_and_an_endless_one_is_cut():
    splitter = LineSplitter()
    pieces = [b"one\n\ncaf\xc3", b"\xa9\n", *[b"x" * 30_000] * 100, b"\nlast words"]
    lines = [line for piece in pieces for line in splitter.feed(piece)] + splitter.finish()
    assert lines == ["one", "", "café", "x" * LINE_BYTES + CUT, "last words"]


@pytest.mark.parametrize(
    ("piece", "first", "most"),
    [(b"x", "x" * LINE_BYTES + CUT, 1), (b"y\n", "y", 40_000)],
    ids=["line", "log"],
)
def test_of_a_line_or_a_log_without_end_the_start_is_read_and_little_more(piece, first, most):
    lines = []

    async def endless():
        while True:
            yield piece * 16_000

    async def read():
        async for batch in logs.split(endless(), 21_000):
            lines.extend(batch)

    with ThreadPoolExecutor() as thread, pytest.raises(TooLarge):
        thread.submit(asyncio.run, read()).result()
    assert lines[0] == first and len(lines) <= most


def test_containers_of_every_role_are_listed_and_the_one_that_holds_the_pod_up_is_the_default():
    killed = {"terminated": {"exitCode": 137, "reason": "Error"}}
    spec = {
        "initContainers": [{"name": "proxy", "restartPolicy": "Always"}, {"name": "migrate"}],
        "containers": [{"name": "agent"}, {"name": "main"}],
        "ephemeralContainers": [{"name": "debug"}],
    }
    status = {
        "initContainerStatuses": [{"name": "migrate", "state": killed}, {"name": "proxy", "state": killed}],
        "ephemeralContainerStatuses": [{"name": "debug", "state": {"running": {}}}],
    }
    pod = {"metadata": {"annotations": {"kubectl.kubernetes.io/default-container": "main"}}, "spec": spec}
    failing = Resource(pod | {"status": status})
    assert [
        (each.role, each.state.label, each.health) for each in containers_of(failing, ephemeral=True)
    ] == [
        ("sidecar", "Error", "Unknown"),
        ("init", "Error", "Failed"),
        *[("", "Not started", "Progressing")] * 2,
        ("ephemeral", "Running", "Ready"),
    ]
    assert (default_container(failing).name, default_container(Resource(pod)).name) == ("migrate", "main")


def test_a_preview_warns_of_what_holds_a_change_back_or_makes_it_costly():
    claims = {"replicas": 2, "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}
    for operation, spec, codes in (
        (RESTART, {"strategy": {"type": "RollingUpdate"}}, []),
        (RESTART, {"paused": True, "strategy": {"type": "Recreate"}}, ["paused", "recreate"]),
        (RESTART, {"updateStrategy": {"type": "OnDelete"}}, ["on-delete"]),
        (RESTART, {"updateStrategy": {"rollingUpdate": {"partition": 2}}}, ["partition"]),
        (RESTART, {"podManagementPolicy": "OrderedReady", "replicas": 1}, ["ordered"]),
        (Scale(0), claims, ["zero", "claims"]),
        (Scale(3), claims | {"paused": True}, []),
    ):
        assert [each.code for each in operation.caveats(Resource({"spec": spec}))] == codes


def test_a_restart_is_known_to_be_done_whatever_time_zone_the_last_one_was_stamped_in():
    restarted = Resource(RESTART.apply(Resource({})))
    assert Restart(RESTART.now, "2026-01-01T01:00:00+02:00").is_done(restarted)
    assert not Restart(RESTART.now, "2026-01-01T02:00:00+02:00").is_done(restarted)


def test_a_second_restart_within_the_same_second_still_restarts():
    once = Resource(RESTART.apply(Resource({})))
    assert last_restart(Resource(RESTART.apply(once))) > last_restart(once) == "2026-01-01T00:00:00Z"
