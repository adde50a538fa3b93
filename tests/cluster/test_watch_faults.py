"""After each fault on the wire, the store and an open page equal the cluster again."""

import contextlib
import signal
import time
from datetime import UTC, datetime

import pytest

from tests.support import assert_no_traceback, wait_for
from tests.support.following import OpenList, churn
from tests.support.kube import greeting_path
from tests.support.pages import words
from tests.support.proxy import HTML_502, FaultProxy, error_line
from tests.support.timers import timers

OURS = {"path": "/greetings$"}


@pytest.fixture(scope="module")
def proxy(module_proxy):
    return module_proxy


@pytest.fixture(scope="module")
def web(proxy, start_module_dashboard):
    return start_module_dashboard(proxy, role="web")


@pytest.fixture
def page(kube, namespace, proxy, web):
    churn(kube, namespace)
    with contextlib.closing(OpenList(web, namespace)) as page:
        page.wait_equal(kube)
        wait_for(lambda: proxy.watches(**OURS))
        yield page
    proxy.recover()
    assert_no_traceback(web.log)


@pytest.mark.parametrize("code", [410, 504], ids=["too old", "too large"])
@pytest.mark.parametrize("form", ["line", "status"])
def test_an_unusable_version(kube, namespace, proxy, page, code, form):
    with proxy.drop_lines(**OURS) as gap:
        churn(kube, namespace)
        wait_for(lambda: gap.hits >= 5)
    # A later line moves the version past the gap, so that only a list can mend the page.
    kube.create_greeting(namespace, "after-the-gap")
    wait_for(lambda: any("after-the-gap" in row for row in page.rows.values()))
    if form == "line":
        proxy.expire_watches(code, **OURS)
    else:
        status = error_line(code).removeprefix(b'{"type": "ERROR", "object": ').removesuffix(b"}\n")
        proxy.answer(code, status, watch=True, **OURS)
        proxy.cut()
    page.wait_equal(kube)


def test_an_html_502(kube, namespace, proxy, page):
    with proxy.answer(502, times=None):
        proxy.cut()
        wait_for(lambda: "answered 502 Bad Gateway" in page.text("stale"))
        churn(kube, namespace)
        assert page.text("freshness").startswith("Stale")
        assert len(page.rows) == 3
    page.wait_equal(kube)


@pytest.mark.parametrize(
    "fault",
    [
        lambda proxy: proxy.split_line(**OURS),
        lambda proxy: proxy.truncate_line(**OURS),
        lambda proxy: proxy.truncate_line(abort=False, **OURS),
    ],
    ids=["two chunks", "then a reset", "then a clean end"],
)
def test_a_line_cut_in_two(kube, namespace, proxy, page, fault):
    rule = fault(proxy)
    churn(kube, namespace)
    page.wait_equal(kube)
    assert rule.hits == 1


@pytest.mark.parametrize(
    "line",
    [
        HTML_502.encode(),
        b"\xff\x00[[[\n",
        b"[]\n",
        b'{"type": "MODIFIED", "object": ',
        {"type": "DELETED", "object": {"metadata": "none"}},
        {"type": "ADDED", "object": {"kind": "Table", "rows": [{"object": 7}], "columnDefinitions": 1}},
        {"type": "ERROR", "object": None},
    ],
    ids=["html", "bytes", "array", "half", "no metadata", "odd table", "empty error"],
)
def test_a_line_that_makes_no_sense(kube, namespace, proxy, page, line):
    proxy.inject(line, **OURS)
    churn(kube, namespace)
    page.wait_equal(kube)


def test_too_many_requests(kube, namespace, proxy, page):
    rule = proxy.answer(429, headers={"Retry-After": "1"}, times=2, **OURS)
    proxy.cut()
    churn(kube, namespace)
    page.wait_equal(kube)
    assert rule.hits == 2


def test_a_right_that_is_taken_away_and_given_back(kube, namespace, proxy, page):
    with proxy.answer(403, times=None, **OURS):
        proxy.cut()
        wait_for(lambda: "may not list Greetings" in page.text("notice"))
        kube.request("DELETE", greeting_path(namespace))
        assert len(page.rows) == 3
    page.wait_equal(kube)
    wait_for(lambda: "may not" not in page.text("notice"))


def test_a_connection_that_goes_silent_is_noticed_when_its_watch_should_have_ended(
    kube, namespace, start_dashboard
):
    seconds = 5
    churn(kube, namespace)
    with contextlib.closing(FaultProxy(kube)) as proxy:
        web = start_dashboard(proxy, role="web", env=timers(WATCH_SECONDS=(seconds, seconds)))
        with contextlib.closing(OpenList(web, namespace)) as page:
            page.wait_equal(kube)
            # A new watch, so that it is not about to end by itself.
            cut = time.monotonic()
            proxy.cut()
            wait_for(lambda: [request.time > cut for request in proxy.watches(**OURS)] == [True])
            proxy.go_silent(**OURS)
            silent_since = time.monotonic()
            churn(kube, namespace)
            page.wait_equal(kube)
        assert min(r.time for r in proxy.seen(**OURS) if r.time > silent_since) - silent_since < seconds + 15
        assert "did not answer in time" in words(web.session().get("/system/").text)
    assert_no_traceback(web.log)


def test_a_change_during_a_sleep_keeps_its_own_time_and_does_not_pass_as_seen(
    kube, namespace, start_dashboard
):
    def edits():
        query = "SELECT time, sighting FROM history_edit WHERE namespace = ? ORDER BY id"
        return web.sql(query, namespace)

    web = start_dashboard(role="web", env=timers(ASLEEP_SECONDS=3))
    kube.create_greeting(namespace, "a")
    wait_for(edits)
    web.process.send_signal(signal.SIGSTOP)
    time.sleep(1.05 - time.time() % 1)  # an object dates its writes to the second
    kube.set_message(namespace, "a", "while it slept")
    written = datetime.now(UTC).replace(tzinfo=None)
    time.sleep(3.5)
    web.process.send_signal(signal.SIGCONT)
    ((when, sighting),) = wait_for(lambda: edits()[1:])
    assert datetime.fromisoformat(when) <= written and sighting == 1
    assert "nothing was watching" in web.session().get(f"/changes/?namespace={namespace}").text
