"""Passwords, Kubernetes tokens and OpenID Connect, and that they never share an account."""

import contextlib
import re
import sys
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect

from dashboard.sandbox.processes import Port, ProcessGroup
from tests.access.relay import Relay
from tests.access.sockets import close_code, refusal
from tests.support import ROOT, wait_for
from tests.support.dashboard import environment, manage
from tests.support.pages import LIST, detail, go_live, names, words
from tests.support.people import EDIT, VIEW, grant, rule
from tests.support.timers import QUICK_DISCOVERY

pytestmark = pytest.mark.slow

PASSWORD = "a long pass phrase"


@pytest.fixture(scope="module")
def module_relay(tmp_path_factory):
    with contextlib.closing(Port()) as port, contextlib.closing(ProcessGroup()) as group:
        program = Path(sys.executable).with_name("oidc-provider-mock")
        options = ["--port", str(port.number), "--require-nonce", "true", "--token-max-age", "3"]
        authlib = Path(sys.prefix, "provider")
        assert authlib.is_dir(), f"{authlib} is missing: run `make setup`"
        group.spawn(
            [program, *options],
            tmp_path_factory.mktemp("provider") / "log",
            env=environment(PYTHONPATH=authlib),
        )
        url = f"http://127.0.0.1:{port.number}"

        def answers():
            with contextlib.suppress(requests.ConnectionError):
                return requests.get(f"{url}/.well-known/openid-configuration", timeout=5).ok

        wait_for(answers, 60)
        with contextlib.closing(Relay(url)) as relay:
            yield relay


@pytest.fixture
def relay(module_relay):
    yield module_relay
    module_relay.recover()


@pytest.fixture(scope="module")
def provider(module_relay):
    return module_relay.url


@pytest.fixture(scope="module")
def dashboard(start_module_dashboard, provider):
    env = {
        "DASHBOARD_OIDC_ISSUER": provider,
        "DASHBOARD_OIDC_CLIENT_ID": "dashboard",
        "DASHBOARD_OIDC_CLIENT_SECRET": "client-secret",
        "DASHBOARD_OIDC_SCOPES": "email profile never-granted",
        "DASHBOARD_OIDC_AUTH_PARAMS": "access_type=offline, hd=example.com",
        "DASHBOARD_KINDS": "greetings.k8s.test.io,passwords.example.com",
        "DASHBOARD_STAFF_GROUPS": "oidc:reviewers",
        "DASHBOARD_TRUSTED_PROXIES": "127.0.0.1",
    }
    dashboard = start_module_dashboard(env=env | QUICK_DISCOVERY)
    script = f"User.objects.create_user('kim@example.com', password={PASSWORD!r})"
    dashboard.manage("shell", "-c", script)
    return dashboard


def declare(provider, subject, **claims):
    requests.put(f"{provider}/users/{subject}", json=claims, timeout=10).raise_for_status()


def through(dashboard, subject):
    """Goes through the provider's form without a browser."""
    session = dashboard.session(None)
    return session, session.post(
        session.get("/accounts/oidc/?next=/access/").url, {"sub": subject}, csrf=False
    )


def test_failed_passwords_are_throttled_by_name_and_address(dashboard):
    def attempt(password, address):
        form = {"username": "kim@example.com", "password": password, "next": "//elsewhere.example/"}
        headers = {"X-Forwarded-For": address}
        return dashboard.session(None).post("/accounts/login/", form, headers=headers, allow_redirects=False)

    assert [attempt("guess", "192.0.2.1").status_code for _ in range(6)] == [200] * 5 + [429]
    assert "Too many failed attempts" in attempt(PASSWORD, "198.51.100.9, 192.0.2.1").text
    assert attempt(PASSWORD, "192.0.2.2").headers["Location"] == "/"


def test_behind_an_unnamed_ingress_a_stranger_locks_nobody_else_out(kube, namespace, start_dashboard):
    site = start_dashboard(role="web", env={"DASHBOARD_URL": "http://ops.example.com"})
    site.manage("shell", "-c", f"User.objects.create_user('kim', password={PASSWORD!r})")
    known, robot, token = site.session(None), site.session(None), kube.service_account(namespace, "robot")

    def attempt(path="login", address="192.0.2.1", browser=None, **form):
        session, headers = browser or site.session(None), {"X-Forwarded-For": address}
        return session.post(f"/accounts/{path}/", form, headers=headers, allow_redirects=False).status_code

    assert attempt(browser=known, username="kim", password=PASSWORD) == 302
    assert attempt("token", browser=robot, token=token) == 302
    known.post("/accounts/logout/")
    guesses = [attempt(username=name, password="guess") for name in ["kim"] * 5 + [*range(46)]]
    assert guesses == [200] * 50 + [429]
    assert attempt(address="192.0.2.2, 192.0.2.1", username="kim", password=PASSWORD) == 429
    assert attempt(address="192.0.2.2", username="kim", password=PASSWORD) == 302
    # A load balancer before the ingress may give everyone the stranger's address.
    assert [attempt("token", browser=each, token=token) for each in (None, robot)] == [429, 302]
    assert attempt(browser=known, username="other", password="guess") == 429
    assert attempt(browser=known, username="kim", password=PASSWORD) == 302
    assert [attempt(browser=known, username="kim", password="guess") for _ in range(6)] == [200] * 5 + [429]
    assert site.sql("SELECT DISTINCT address FROM history_auditentry WHERE action = 'sign-in'") == [
        ("127.0.0.1",)
    ]


def test_a_token_signs_in_and_is_never_stored_logged_or_sent_back(kube, dashboard, namespace):
    token = kube.service_account(namespace, "robot")
    grant(kube, f"system:serviceaccounts:{namespace}", namespace, rule(VIEW), kind="Group")
    session = dashboard.session(None)
    refused = session.post("/accounts/token/", {"token": token[:-4]})
    accepted = session.post("/accounts/token/", {"token": f" {token}\r\n", "next": "/access/"})

    assert "does not accept that token" in refused.text
    assert f"Kubernetes user system:serviceaccount:{namespace}:robot" in words(accepted.text)
    assert session.get(LIST).ok
    script = "print([each.get_decoded() for each in Session.objects.all()])"
    stored = dashboard.manage("shell", "-c", script).stdout + str(
        dashboard.sql("SELECT * FROM history_auditentry")
    )
    assert "'token': 'gAAAA" in stored
    for text in (refused.text, accepted.text, str(session.cookies), stored, dashboard.log):
        assert token.split(".")[1] not in text


def test_a_token_works_with_roles_alone(kube, namespace, start_dashboard):
    reviews = rule(["create"], "localsubjectaccessreviews", "authorization.k8s.io")
    grant(kube, f"system:serviceaccount:{namespace}:web", namespace, rule(VIEW), reviews)
    grant(kube, f"system:serviceaccount:{namespace}:person", namespace, rule(VIEW))
    own = kube.kubeconfig_for(kube.service_account(namespace, "web"))
    dashboard = start_dashboard(kubeconfig=own, role="web", env={"DASHBOARD_NAMESPACES": namespace})
    session = dashboard.session(None)
    assert "does not accept" in session.post("/accounts/token/", {"token": "made-up"}).text
    answer = session.post(
        "/accounts/token/", {"token": kube.service_account(namespace, "person"), "next": "/access/"}
    )
    assert f"{namespace}:person" in answer.text
    assert f"Greetings {namespace} {namespace} no no no" in words(answer.text)


def test_single_sign_on_in_a_browser_brings_groups_that_follow_the_provider(
    kube, dashboard, provider, namespace, open_page
):
    declare(provider, "sub-1", email="sam@example.com", groups=["team", "reviewers", "system:masters"])
    grant(kube, "oidc:team", namespace, rule(EDIT), kind="Group")
    kube.create_greeting(namespace, "shared")
    page = open_page(dashboard, LIST, user=None, expected_errors=["Failed to load resource"])
    page.context.route(
        re.compile(r"^https://"), lambda route: route.abort()
    )  # the provider's page names a CDN

    page.get_by_role("link", name="Use single sign-on").click()
    page.locator("input[name=sub]").fill("sub-1")
    page.get_by_role("button", name="Authorize").click()
    expect(names(page)).to_have_text(["shared"])
    page.goto(detail(namespace, "shared"))
    go_live(page)
    page.get_by_label("Message").fill("signed on")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#timeline .person")).to_have_text("oidc:sam@example.com")
    page.goto("/access/")
    expect(page.locator("main")).to_contain_text(
        "oidc:reviewers, oidc:system:masters, oidc:team, system:authenticated"
    )
    assert [page.request.get(path).status for path in ("/admin/", "/admin/access/user/")] == [200, 403]

    declare(provider, "sub-1", email="sam@example.com", groups=[])
    wait_for(lambda: [page.request.get(path).status for path in ("/admin/", LIST)] == [403, 403])
    requests.post(f"{provider}/users/sub-1/revoke-tokens", timeout=10).raise_for_status()
    wait_for(lambda: "/accounts/login/" in page.request.get("/").url)


def test_identities_from_different_sources_never_merge(dashboard, provider):
    for subject in ("kim@example.com", "another-subject"):
        declare(provider, subject, email="kim@example.com")
        assert "Kubernetes user oidc:kim@example.com" in words(through(dashboard, subject)[1].text)
    rows = dashboard.sql("SELECT source, subject FROM access_user WHERE username LIKE '%kim@%' ORDER BY id")
    assert rows == [("local", "kim@example.com"), ("oidc", "kim@example.com"), ("oidc", "another-subject")]
    assert "no account" in dashboard.manage("signinlink", "oidc:kim@example.com", check=False).stderr


def test_an_unverified_address_and_a_forged_callback_are_refused(dashboard, provider):
    declare(provider, "unverified", email="boss@example.com", email_verified=False)
    assert "has not verified" in through(dashboard, "unverified")[1].text
    assert "was not accepted" in dashboard.session(None).get("/accounts/oidc/callback/?code=x&state=y").text


def test_the_provider_gets_the_extra_parameters(dashboard):
    address = dashboard.session(None).get("/accounts/oidc/", allow_redirects=False).headers["Location"]
    assert "&access_type=offline" in address and "&hd=example.com" in address


def test_claims_that_the_id_token_lacks_come_from_userinfo_of_the_same_subject(dashboard, provider, relay):
    declare(provider, "thin")
    relay.additions["/userinfo"] = claims = {"email": "thin@example.com", "groups": ["okta"]}
    page = words(through(dashboard, "thin")[1].text)
    assert "Kubernetes user oidc:thin@example.com Kubernetes groups oidc:okta" in page
    ((account,),) = dashboard.sql("SELECT id FROM access_user WHERE subject = 'thin'")
    page = words(dashboard.session().get(f"/admin/access/user/{account}/change/").text)
    assert "Kubernetes user: oidc:thin@example.com" in page

    for more, said in (
        ({"sub": "other"}, "was not accepted"),
        ({"email_verified": False}, "has not verified"),
    ):
        relay.additions["/userinfo"] = claims | more
        assert said in through(dashboard, "thin")[1].text

    relay.answers["/userinfo"] = 401, ""
    assert "Kubernetes user oidc:whole@example.com" in words(through(dashboard, "whole@example.com")[1].text)


@pytest.mark.parametrize("claim", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}])
def test_groups_that_the_provider_leaves_out_are_told_to_the_person_and_the_log(dashboard, provider, claim):
    (subject,) = claim
    declare(provider, subject, email=f"{subject}@example.com", **claim)
    session, _ = through(dashboard, subject)
    for path in ("/access/", LIST):
        assert "left out your groups" in session.get(path).text
    assert f"left out the groups of oidc:{subject}@example.com" in dashboard.log


def test_a_sign_in_repeats_nothing_that_the_provider_or_a_library_says(dashboard, relay):
    for answer, status in (
        ((400, {"error": "invalid_grant", "error_description": "hunter2"}), 200),
        ((400, {"error": "temporarily_unavailable", "error_description": "hunter2"}), 503),
        ((429, {"error": "hunter2"}), 503),
        ((403, {"message": "hunter2"}), 503),
        ((200, "<p>hunter2</p>"), 503),
        (None, 503),
    ):
        relay.answers["/oauth2/token"] = answer
        page = through(dashboard, "anyone@example.com")[1]
        assert page.status_code == status and "Try again" in page.text
        assert "hunter2" not in page.text + dashboard.log and relay.url not in page.text
    assert "invalid_grant" in dashboard.log and "status 429" in dashboard.log


def test_a_session_and_its_socket_outlive_a_provider_that_throttles(kube, dashboard, provider, relay):
    session, _ = through(dashboard, "patient@example.com")
    leaver, _ = through(dashboard, "leaver@example.com")
    with dashboard.socket("/", session=session) as socket:
        relay.answers["/oauth2/token"] = 429, {"error": "too_many_requests"}
        wait_for(lambda: session.get("/access/").status_code == 503)
        # A kind that appears has every socket checked at once.
        kube.apply(crd := ROOT / "docs/examples/passwords.yaml")
        assert close_code(socket) == 4500
        kube.kubectl("delete", "--wait=false", "-f", crd)
    assert "try again" in session.get("/access/").text and refusal(dashboard, "/", session) is None
    assert leaver.post("/accounts/logout/").ok and refusal(dashboard, "/", leaver) == 4401

    relay.recover()
    wait_for(lambda: "oidc:patient@example.com" in session.get("/access/").text)
    assert "scope" not in relay.token_requests[-1]

    # A refresh token that was replaced is kept, although the renewal fails after that.
    relay.additions["/oauth2/token"] = {"refresh_token": "rotated"}
    relay.answers["/userinfo"] = 503, ""
    wait_for(lambda: session.get("/access/").status_code == 503)
    relay.recover()
    wait_for(lambda: session.get("/access/").status_code != 503)
    assert relay.token_requests[-1]["refresh_token"] == ["rotated"]


def test_without_a_prefix_reserved_names_stay_out_of_reach(monkeypatch):
    from dashboard import config
    from dashboard.access.authn import oidc

    settings = {
        "DASHBOARD_OIDC_ISSUER": "https://id.example",
        "DASHBOARD_OIDC_CLIENT_ID": "x",
        "DASHBOARD_OIDC_PREFIX": "-",
    }
    monkeypatch.setattr(config, "current", lambda: config.load(settings))
    grant_ = {"user": "sam", "groups": ["team", "system:masters", "dashboard:admins"]}
    assert oidc.identity_of(grant_).groups == ("system:authenticated", "team")
    with pytest.raises(oidc.Declined):
        oidc.identity_of(grant_ | {"user": "dashboard:admin"})


def test_pages_carry_a_strict_content_security_policy(dashboard):
    for path in ("/", "/accounts/login/", "/admin/", "/nowhere/"):
        policy = dashboard.session().get(path).headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'self';") and "unsafe" not in policy


def test_check_deploy_is_clean_with_an_https_url(tmp_path):
    env = environment(DASHBOARD_DATA_DIR=tmp_path, DASHBOARD_URL="https://ops.example.com/greetings")
    assert "no issues" in manage("check", "--deploy", "--fail-level", "WARNING", env=env).stdout
