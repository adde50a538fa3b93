"""The fault proxy does to a real client what the other tests rely on."""

import json
import time

import pytest
import requests

from tests.support import wait_for
from tests.support.kube import greeting_path
from tests.support.proxy import WRITES


@pytest.fixture
def watch(kube, proxy, namespace):
    def open_watch(read_timeout=30):
        version = kube.get(greeting_path(namespace))["metadata"]["resourceVersion"]
        query = {"watch": "true", "resourceVersion": version}
        url = proxy.url + greeting_path(namespace)
        return kube.http.get(url, params=query, stream=True, timeout=(30, read_timeout)).iter_content(None)

    return open_watch


def test_it_passes_on_the_clients_own_credentials(kube, proxy, namespace):
    url = proxy.url + greeting_path(namespace)
    stranger = {"Authorization": f"Bearer {kube.service_account(namespace, 'stranger')}"}
    assert kube.http.get(url, headers=stranger).status_code == 403
    assert namespace in kube.kubectl("--kubeconfig", proxy.kubeconfig, "get", "namespace", namespace)
    assert [request.status for request in proxy.seen(path="/greetings$")] == [403]


def test_it_answers_matching_requests_so_many_times(kube, proxy):
    proxy.answer(403, method=WRITES)
    proxy.answer(502, path="^/version")
    proxy.answer(429, headers={"Retry-After": "1"}, times=2, path="^/version")
    answers = [kube.http.get(f"{proxy.url}/version") for _ in range(4)]
    assert [answer.status_code for answer in answers] == [502, 429, 429, 200]
    assert answers[0].text.startswith("<html>")
    assert answers[1].headers["Retry-After"] == "1"


def test_it_delays_and_holds_requests(kube, proxy):
    with proxy.delay(0.2):
        start = time.monotonic()
        kube.http.get(f"{proxy.url}/version")
        assert time.monotonic() - start >= 0.2
    with proxy.hold(), pytest.raises(requests.ReadTimeout):
        kube.http.get(f"{proxy.url}/version", timeout=(30, 0.2))


def test_it_holds_splits_injects_and_truncates_lines(kube, proxy, namespace, watch):
    chunks = watch()
    with proxy.hold_lines() as held:
        kube.create_greeting(namespace, "one")
        wait_for(lambda: held.hits)
        proxy.split_line()
    assert json.loads(next(chunks) + next(chunks))["object"]["metadata"]["name"] == "one"

    proxy.inject(b"nonsense\n")
    assert next(chunks) == b"nonsense\n"

    proxy.truncate_line()
    kube.create_greeting(namespace, "two")
    assert not next(chunks).endswith(b"\n")
    with pytest.raises(requests.RequestException):
        next(chunks)


def test_it_expires_open_and_new_watches(proxy, watch):
    chunks = watch()
    proxy.expire_watches()
    assert json.loads(b"".join(chunks))["object"]["code"] == 410
    proxy.watch_error(504)
    assert b"ResourceVersionTooLarge" in b"".join(watch())


def test_it_goes_silent_without_closing(kube, proxy, namespace, watch):
    chunks = watch(read_timeout=2)
    proxy.go_silent()
    kube.create_greeting(namespace, "unheard")
    with pytest.raises(requests.ConnectionError, match="timed out"):
        next(chunks)


def test_it_refuses_everything_and_comes_back(kube, proxy, watch):
    chunks = watch()
    proxy.refuse()
    with pytest.raises(requests.RequestException):
        next(chunks)
    with pytest.raises(requests.ConnectionError):
        kube.http.get(f"{proxy.url}/version")
    proxy.recover()
    assert kube.http.get(f"{proxy.url}/version").ok


def test_the_audit_log_tells_writers_apart(kube, namespace):
    kube.create_greeting(namespace, "one")
    mark = kube.mark()
    kube.patch_status(namespace, "one", {"ready": True})
    assert kube.writes(since=mark, namespace=namespace) == []
    [write] = kube.writes(since=mark, user_agent="tests")
    assert (write["verb"], write["name"], write["subresource"], write["code"]) == (
        "patch",
        "one",
        "status",
        200,
    )
