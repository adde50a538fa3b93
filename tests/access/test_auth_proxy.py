"""A proxy's headers sign a person in, if they come from its address, and for as long as they keep coming."""

import pytest

from dashboard import config
from dashboard.access.authn import authproxy
from tests.access.sockets import close_code
from tests.support import wait_for
from tests.support.dashboard import Socket
from tests.support.pages import LIST, listed
from tests.support.people import EDIT, grant, rule
from tests.support.timers import timers

USER, GROUPS = "X-Forwarded-User", "X-Forwarded-Groups"
NAMED = {"DASHBOARD_AUTH_PROXY_GROUPS_HEADER": GROUPS}
ENV = {"DASHBOARD_AUTH_PROXIES": "127.0.0.1", "DASHBOARD_TRUSTED_PROXIES": "127.0.0.0/8"} | NAMED


@pytest.fixture(scope="module")
def site(start_module_dashboard):
    return start_module_dashboard(role="web", env=ENV | timers(RECHECK_SECONDS=(0.1, 0.2)))


def browser(site, user, groups=""):
    session = site.session(None)
    session.headers.update({USER: user, GROUPS: groups, "X-Forwarded-For": "192.0.2.7"})
    return session


def socket_of(site, session, path="/"):
    headers = {name: session.headers[name] for name in (USER, GROUPS) if name in session.headers}
    cookie = f"sessionid={session.cookies['sessionid']}"
    return Socket(
        f"ws://127.0.0.1:{site.port}/live{path}?close_code", cookie=cookie, origin=site.url, header=headers
    )


def signed_in(session):
    return session.get("/access/", allow_redirects=False).status_code == 200


def test_the_person_arrives_signed_in_with_the_rights_of_their_groups(kube, namespace, site):
    kube.create_greeting(namespace, "welcome")
    grant(kube, "proxy:shop", namespace, rule(EDIT), kind="Group")
    kim, page = browser(site, "kim", "shop, other"), f"{LIST}?namespace={namespace}"
    wait_for(lambda: listed(kim.get(page).text) == ["welcome"])
    assert "proxy:kim" in kim.get("/access/").text
    assert site.sql("SELECT method, address FROM history_auditentry WHERE person = 'proxy:kim'") == [
        ("proxy", "192.0.2.7")
    ]
    assert "welcome" not in browser(site, "admin").get(page).text

    assert "knows you as <code>proxy:kim<" in kim.post("/accounts/logout/").text
    assert not signed_in(kim)
    site.sql("UPDATE access_user SET is_active = false WHERE username = 'proxy:kim'")
    assert "deactivated" in kim.get(page).text


@pytest.mark.parametrize(
    "change", [{USER: "other"}, {GROUPS: "one"}, {USER: None}], ids=["user", "groups", "missing"]
)
def test_a_changed_or_missing_header_ends_the_session_and_its_sockets(site, change):
    lee = browser(site, "lee", "one,two")
    assert lee.get("/").url == f"{site.url}/"
    cookies = lee.cookies.copy()
    with socket_of(site, lee) as socket:
        socket.wait_for_text("heartbeat")
        assert lee.post("/import/", {"source": "kept"}, headers=change).status_code == 401
        assert close_code(socket) == 4401
    lee.cookies = cookies
    assert not signed_in(lee)


def test_a_socket_needs_the_header_too(site):
    lee = browser(site, "lee")
    lee.get("/")
    del lee.headers[USER]
    with socket_of(site, lee) as socket:
        assert close_code(socket) == 4401


def test_a_socket_has_to_pass_the_proxy_again_and_an_ingress_is_not_believed(start_dashboard):
    site = start_dashboard(role="web", env=ENV | timers(RECHECK_SECONDS=(0.1, 0.2), VOUCHED_SECONDS=5))
    lee = browser(site, "lee")
    lee.get("/")
    with socket_of(site, lee) as socket:
        assert close_code(socket) == 4500
    assert signed_in(lee)

    site.env["DASHBOARD_AUTH_PROXIES"] = "192.0.2.7"  # which X-Forwarded-For names
    site.restart()
    lee.close()
    assert "came from 127.0.0.1, which is not the sign-in proxy" in lee.get("/").text
    assert not signed_in(lee)


def test_it_is_off_by_default_and_gives_no_reserved_or_doubtful_name(monkeypatch):
    def read(*users, groups=b"", peer="::ffff:10.0.0.1", **env):
        monkeypatch.setattr(config, "current", lambda: config.load(env))
        headers = [(b"x-forwarded-user", user) for user in users] + [(b"x-forwarded-groups", groups)]
        return authproxy.read(peer, headers)

    assert read(b"kim", DASHBOARD_TRUSTED_PROXIES="10.0.0.0/8") == authproxy.Claim()
    bare = {"DASHBOARD_AUTH_PROXIES": "10.0.0.0/24", "DASHBOARD_AUTH_PROXY_PREFIX": "-"}
    identity = read(
        "jürgen".encode(), groups=b"system:masters, dashboard:ops,,shop,\xff", **bare | NAMED
    ).identity
    assert (identity.user, identity.groups) == ("jürgen", ("shop", "system:authenticated"))
    for users in (
        [b"system:admin"],
        [b"dashboard:admin"],
        [b"a", b"b"],
        [b"a, b"],
        [b"a\x00"],
        [b"a" * 257],
        [],
    ):
        claim = read(*users, **bare)
        assert claim.identity is None and claim.problem
    assert "reserved" in read(b"tem:admin", **bare | {"DASHBOARD_AUTH_PROXY_PREFIX": "sys"}).problem
    for unnamed in ({}, {"DASHBOARD_AUTH_PROXY_GROUPS_HEADER": "-"}):
        assert read(b"kim", groups=b"shop", **bare | unnamed).identity.groups == ("system:authenticated",)
