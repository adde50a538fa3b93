"""What reaches each kind of receiver is text, and what comes back from Apprise holds no secret."""

import json
import re
import time
from email.utils import formatdate

import pytest
from apprise.plugins.slack import NotifySlack

from dashboard.config import destinations
from dashboard.notify import apprise_worker, sending
from dashboard.notify.messages import Message, inert
from dashboard.sandbox.credentials import Credentials
from tests.notify.receivers import Webhook, mail_server
from tests.support.dashboard import environment, manage

pytestmark = pytest.mark.server

TEXT = (
    "<!channel> <@U123> @everyone a@here.x <at>kim</at> [docs](http://127.0.0.1/x) <b>*bold*</b> &#64;all"
    "\r\nBcc: eve@example.com \u202e=?utf-8?q?x?="
)
LINK = "http://127.0.0.1:8000/changes/7/"
MESSAGE = {"type": "failure", "title": inert(TEXT), "lines": [inert(TEXT), "Second line."], "link": LINK}


def assert_inert(text):
    assert "channel" in text and LINK in text
    assert not re.search(r"<[!@]|</?(at|b)>|@(everyone|here|U123)|docs\]\(|&#64;|\u202e", text)


def test_addresses_and_digests_stay_as_they_are():
    plain = "kim@example.com changed Deployment a/web: image web@sha256:ab12 → web:1.4 & more."
    assert inert(plain) == plain


def test_a_channel_is_no_limit():
    plain, limited = destinations.parse(
        "slack://a/b/c/#ops?footer=no\nslack://a/b/c/#ops#namespaces=b,a&verdicts=held"
    )
    assert (plain.url, plain.namespaces, plain.name) == ("slack://a/b/c/#ops?footer=no", (), "slack-1")
    assert (limited.url, limited.namespaces, limited.verdicts) == (
        "slack://a/b/c/#ops",
        ("a", "b"),
        ("held",),
    )
    assert "a/b/c" not in repr(limited)


@pytest.mark.parametrize("query", ["", "?blocks=yes", "?format=markdown"])
def test_slack_gets_no_mention(monkeypatch, query):
    with Webhook() as hook:
        monkeypatch.setattr(NotifySlack, "webhook_url", f"http://{hook.address}")
        assert apprise_worker.deliver(f"slack://T1/B2/c3/#ops{query}", **MESSAGE) == ""
    (body,) = hook.at("/T1/B2/c3")
    assert body["channel"] == "#ops" and "icon_url" not in body
    assert_inert(json.dumps(body, ensure_ascii=False))


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_teams_gets_paragraphs_a_link_and_no_mention(tmp_path):
    credentials = Credentials(tmp_path)
    credentials.ensure()
    with Webhook(credentials) as hook:
        url = f"workflows://{hook.address}/flow/signature?verify=no"
        assert apprise_worker.deliver(url, **MESSAGE, sources=["http://127.0.0.1/a_b/pull/1"]) == ""
    card = hook.taken[0][1]["attachments"][0]["content"]
    assert "entities" not in card["msteams"]
    title, text = (block["text"] for block in card["body"])
    assert_inert(title + text)
    source = r"[http://127.0.0.1/a\_b/pull/1](http://127.0.0.1/a_b/pull/1)"
    assert r"\*bold\*" in text and text.endswith(
        f"\n\nSecond line.\n\n{source}\n\n[Open the dashboard]({LINK})"
    )


@pytest.mark.parametrize(
    "url",
    [
        "https://a.b.environment.api.powerplatform.com:443/powerautomate/automations/direct/workflows/flow"
        "/triggers/manual/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=signature",
        "workflows://a.b.environment.api.powerplatform.com/flow/signature",
        "workflows://a.b.environment.api.powerplatform.com/flow/signature?pa=no",
    ],
)
def test_a_teams_address_of_today_gets_its_path(url):
    service = apprise_worker.load(destinations.parse(url)[0].url)  # which contacts nobody
    assert (service.power_automate, service.workflow, service.signature) == (True, "flow", "signature")


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
@pytest.mark.parametrize("count", [8, 500])
def test_a_long_message_keeps_its_link(tmp_path, count):
    credentials = Credentials(tmp_path)
    credentials.ensure()
    message = MESSAGE | {"lines": ["word_ " * 30] * count}
    with Webhook(credentials) as hook:
        assert apprise_worker.deliver(f"workflows://{hook.address}/flow/signature?verify=no", **message) == ""
    text = hook.taken[0][1]["attachments"][0]["content"]["body"][1]["text"]
    assert text.endswith(f"({LINK})") and ("…" in text) == (count > 8)


def test_the_pause_that_a_receiver_asks_for_is_passed_on():
    with Webhook() as hook:
        hook.statuses["/busy"] = 429
        (busy,) = destinations.parse(f"json://{hook.address}/busy")
        for hook.retry_after, seconds in (("900", 900), (formatdate(time.time() + 900), 900), ("soon", 0)):
            answer = sending.send(busy, Message(**MESSAGE))
            assert answer == ("The receiver answered with status 429.", pytest.approx(seconds, rel=0.1))


@pytest.mark.parametrize("query", ["", "&format=html"])
def test_mail_gets_no_further_header_or_markup(query):
    with mail_server() as (address, mails):
        url = f"mailto://{address}?from=dashboard@example.com&to=ops@example.com{query}"
        assert apprise_worker.deliver(url, **MESSAGE) == ""
    ((recipients, mail),) = mails
    assert (recipients, mail["Bcc"], mail["Subject"]) == (["ops@example.com"], None, MESSAGE["title"])
    assert_inert(mail.get_body().get_content())


def test_a_silent_receiver_meets_a_deadline_and_a_redirect_is_not_followed(monkeypatch):
    monkeypatch.setattr(sending, "SEND_SECONDS", 1)
    with Webhook() as hook:
        hook.statuses |= {"/silent": None, "/moved": 307}
        (silent,) = destinations.parse(f"json://{hook.address}/silent?rto=600")
        assert sending.send(silent, Message(**MESSAGE)).error == "No answer within 1 s."
        assert (
            apprise_worker.deliver(f"json://{hook.address}/moved", **MESSAGE)
            == "The receiver answered with status 307."
        )
    assert hook.taken == []


def test_the_command_tries_each_destination_and_prints_no_url(tmp_path):
    with Webhook() as hook:
        hook.statuses["/hunter2"] = 403
        urls = f"json://{hook.address}/ok#name=ops&namespaces=shop json://{hook.address}/hunter2"
        env = environment(DASHBOARD_DATA_DIR=tmp_path, DASHBOARD_NOTIFY=urls)
        result = manage("sendtestnotification", env=env, check=False)
    assert (result.returncode, result.stdout) == (
        1,
        "ops: Sent.\njson-2: The receiver answered with status 403.\n",
    )
    assert "hunter2" not in result.stderr
    assert "a change in shop gets the verdict Failed or Needs action" in hook.at("/ok")[0]["message"]
    assert "Choose from ops, json-2" in manage("sendtestnotification", "x", env=env, check=False).stderr


def test_a_url_that_apprise_cannot_use_stops_the_start(kube, tmp_path):
    urls = "json://127.0.0.1/fine nosuch://kim:hunter2@127.0.0.1/hunter2"
    env = environment(DASHBOARD_DATA_DIR=tmp_path, KUBECONFIG=kube.kubeconfig, DASHBOARD_NOTIFY=urls)
    result = manage("serve", "--bind", "127.0.0.1:0", env=env, check=False)
    assert result.returncode == 1 and "DASHBOARD_NOTIFY: destination 2: Apprise cannot use" in result.stderr
    assert "hunter2" not in result.stdout + result.stderr
