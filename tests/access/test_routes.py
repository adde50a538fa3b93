"""Every route and socket, as nobody, a stranger, a viewer and an editor of another namespace.

The secret lives in one namespace, and so does every word that would give it away. A route that is
not listed in ROUTES fails the test.
"""

import re
from types import SimpleNamespace

import pytest
from django.urls import URLResolver, get_resolver
from websocket import WebSocketBadStatusException

from tests.support import wait_for
from tests.support.people import EDIT, EVENTS, VIEW, accounts, grant, rule

KIND = "greetings.k8s.test.io"
SECRETS = ("classified-message", "classified-label", "classified-sibling")

PUBLIC = "public"
"""Anyone."""
OWN = "own"
"""Anyone who is signed in, showing only what is theirs."""
READ = "read"
"""Needs a right to read the object or its list."""
WRITE = "write"
"""Needs a right to write, which none of the four has there."""
LOGS = "logs"
"""Needs `get` on pods/log, which none of the four has."""
REVIEW = "review"
"""A review page about many objects: any staff member, seeing only what is theirs."""
RECORD = "record"
"""A review page about one object: staff who may list it."""
CLOSED = "closed"
SUPERUSER = "superuser"

_MODELS = "(history_subject|history_review|history_auditentry|greetings_greeting)"

ROUTES = {
    PUBLIC: "login logout signin-link signin-token oidc oidc-callback admin/login/ admin:login",
    OWN: "overview frame activity my-access password system help crd schema jump import log-tail "
    "changes release compare namespace resources api-openapi",
    READ: "export export-list list detail edit revision restore change change-steps "
    "changes-of-object api-(list|object|change|changes)",
    WRITE: "create delete delete-selected act restart scale undo",
    LOGS: "logs log-download",
    REVIEW: "admin:(index|app_list|jsi18n|logout|password_change|password_change_done) "
    f"admin:{_MODELS}_(changelist|export)",
    RECORD: f"admin:{_MODELS}_(change|history|find|mark) admin/(history|greetings)/\\w+/<path:object_id>/",
    CLOSED: f"api-unknown change-of-batch admin:{_MODELS}_(add|delete) "
    "admin:(autocomplete|view_on_site) admin/..P<url>.*",
    SUPERUSER: "admin:(access_user|auth_group|auth_user)_.* admin/(access/user|auth/group)/.*",
}


def routes(patterns=None, prefix="", namespace=""):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(entry.pattern)
        if isinstance(entry, URLResolver):
            yield from routes(
                entry.url_patterns, route, f"{entry.namespace}:" if entry.namespace else namespace
            )
        else:
            yield (
                (namespace + entry.name if entry.name else route),
                route,
                hasattr(entry.callback, "open_page"),
            )


def class_of(name):
    return next(
        (kind for kind, names in ROUTES.items() for each in names.split() if re.fullmatch(each, name)), None
    )


@pytest.fixture(scope="module")
def world(kube, dashboard):
    secret, other = kube.create_namespace(), kube.create_namespace()
    kube.create_greeting(secret, "target", SECRETS[0], labels={"a": SECRETS[1]})
    kube.create_greeting(secret, SECRETS[2])
    kube.create_greeting(other, "theirs")
    target = kube.wait_ready(secret, "target")
    grant(kube, "dashboard:viewer", secret, rule(VIEW), EVENTS)
    grant(kube, "dashboard:editor", other, rule(EDIT), EVENTS)
    # Staff status must give no way to more rights, so all three have it.
    names = ("stranger", "viewer", "editor")
    people = dict(
        zip(names, accounts(dashboard, *names, staff=names), strict=True), nobody=dashboard.session(None)
    )
    dashboard.session().post(f"/resources/{KIND}/{secret}/target/act/", {"action": "pause"})

    def first(table):
        found = wait_for(
            lambda: dashboard.sql(f"SELECT id FROM {table} WHERE uid = ?", target["metadata"]["uid"])
        )
        return found[0][0]

    subject, entry = first("history_subject"), first("history_auditentry")
    ((change,),) = wait_for(
        lambda: dashboard.sql("SELECT change_id FROM history_edit WHERE subject_id = ?", subject)
    )
    yield SimpleNamespace(
        secret=secret,
        people=people,
        uid=target["metadata"]["uid"],
        subject=subject,
        entry=entry,
        change=change,
    )
    for namespace in (secret, other):
        kube.kubectl("delete", "grt", "--all", "-n", namespace, "--wait=false")


def address(route, world):
    row = (
        world.entry
        if "auditentry" in route
        else world.subject
        if "history" in route or "greetings" in route
        else 1
    )
    values = {
        "kind": KIND,
        "namespace": world.secret,
        "name": "target",
        "uid": world.uid,
        "app_label": "history",
    }
    values |= {
        "object_id": row,
        "id": world.change,
        "batch": "none",
        "content_type_id": 1,
        "token": "none",
        "url": "nowhere",
    }
    path = re.sub(
        r"\(\?P<(\w+)>[^)]*\)|<(?:\w+:)?(\w+)>",
        lambda match: str(values.get(match[1] or match[2], "")),
        route,
    )
    return "/" + path.replace("^", "").replace("$", "")


def test_every_route_is_known():
    assert [name for name, *_ in routes() if class_of(name) is None] == []


@pytest.mark.parametrize("who", ["nobody", "stranger", "viewer", "editor"])
def test_every_route_shows_and_allows_only_what_kubernetes_does(kube, dashboard, world, who):
    session, mark = world.people[who], kube.mark()
    hidden = () if who == "viewer" else SECRETS
    for name, route, live in routes():
        kind, path = class_of(name), address(route, world)
        query = (
            f"?namespace={world.secret}"
            if name in ("list", "api-list", "api-changes", "create", "export-list")
            else ""
        )
        allowed = (
            kind == PUBLIC
            or (who != "nobody" and kind in (OWN, REVIEW))
            or (who == "viewer" and kind in (READ, RECORD))
        )
        form = {
            "action": "resume",
            "uid": world.uid,
            "do": "save",
            "post": "yes",
            "name": "x",
            "is_superuser": "on",
        }
        answers = [session.get(path + query, allow_redirects=False)]
        if "logout" not in name:
            answers.append(session.post(path + query, form, allow_redirects=False))
        for answer in answers:
            case = f"{who}: {answer.request.method} {path} gave {answer.status_code}"
            assert answer.status_code < 500, case
            assert not any(word in answer.text for word in hidden), case
            if who != "viewer" and world.secret not in path + query:
                assert world.secret not in answer.text, case
            if not allowed:
                assert answer.status_code >= 300, case
            if who == "nobody" and name.startswith("api-"):
                assert answer.status_code == 401, case
            elif who == "nobody" and kind != PUBLIC and answer.request.method == "GET":
                assert "/login/" in answer.headers["Location"], case
        if allowed and kind in (OWN, READ) and answers[0].status_code != 405:
            assert answers[0].status_code == (302 if name == "changes-of-object" else 200), f"{who}: {path}"

        if live and allowed:
            with dashboard.socket(path + query, session=session) as socket:
                assert socket.receive()
                while socket.receive(0.2):
                    pass
                pushed = "".join(socket.messages)
                assert not any(word in pushed for word in hidden), path
                # The sidebar repeats a namespace that the address names.
                assert who == "viewer" or world.secret in path + query or world.secret not in pushed, path
        else:
            with pytest.raises(WebSocketBadStatusException):
                dashboard.socket(path + query, session=session)

    assert kube.writes(mark, resource="greetings", subresource="") == []
    assert dashboard.sql("SELECT username FROM access_user WHERE is_superuser") == [("admin",)]
    assert dashboard.sql("SELECT * FROM auth_group") == []
