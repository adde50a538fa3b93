"""Every page and socket needs a signed-in person, and nothing can be done on their behalf from elsewhere."""

import socket

import pytest
from websocket import WebSocketBadStatusException

from tests.support.pages import LIST, detail

PAGES = ["/", "/system/", LIST, detail("default", "any")]


@pytest.mark.parametrize("path", PAGES)
def test_nobody_is_sent_to_sign_in(dashboard, path):
    nobody = dashboard.session(None)
    answer = nobody.get(path, allow_redirects=False)
    assert (answer.status_code, answer.headers["Location"]) == (302, f"/accounts/login/?next={path}")
    with pytest.raises(WebSocketBadStatusException):
        dashboard.socket(path, session=nobody)


@pytest.mark.parametrize(
    "origin", ["http://elsewhere.example", "http://127.0.0.1:1", "https://127.0.0.1:{}", "null"]
)
def test_a_socket_from_another_origin_is_refused(dashboard, origin):
    with pytest.raises(WebSocketBadStatusException):
        dashboard.socket("/", origin=origin.format(dashboard.port))


def test_a_form_without_its_csrf_token_writes_nothing(kube, dashboard, namespace):
    kube.create_greeting(namespace, "safe")
    act = f"{detail(namespace, 'safe')}act/"
    assert dashboard.session().post(act, {"action": "pause"}, csrf=False).status_code == 403
    assert "annotations" not in kube.greeting(namespace, "safe")["metadata"]
    assert dashboard.session().post(act, {"action": "pause"}).status_code == 200
    assert kube.greeting(namespace, "safe")["metadata"]["annotations"]


def test_a_link_works_once(dashboard):
    link = dashboard.signin_link()
    assert dashboard.session(None).get(link).url == f"{dashboard.url}/"
    assert "has been used or has expired" in dashboard.session(None).get(link).text


def test_a_link_expires(dashboard):
    link = dashboard.signin_link()
    dashboard.sql("UPDATE access_signinlink SET expires = datetime(expires, '-15 minutes')")
    assert "has been used or has expired" in dashboard.session(None).get(link).text


def test_a_link_for_an_unknown_account_says_how_to_make_one(dashboard):
    assert "Add --superuser" in dashboard.manage("signinlink", "nobody", check=False).stderr


def test_a_huge_body_is_refused_before_it_is_sent(dashboard):
    with socket.create_connection(("127.0.0.1", dashboard.port), timeout=30) as connection:
        connection.sendall(
            b"POST /accounts/login/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    chunks = (b"x" * 2**20 for _ in range(17))
    assert "larger than 16 MB" in dashboard.session(None).post("/accounts/login/", chunks).text
