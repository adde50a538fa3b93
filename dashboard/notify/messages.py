"""Words the news for one receiver, from history. It blocks on the database.

Of a cause, only the sentence and the next step are told. Its evidence can hold the end of a log.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Q

from dashboard.history import timeline
from dashboard.history.changes.sources import claims_of
from dashboard.history.models import Failure, ObjectChange, Revision, Role, Subject
from dashboard.judge.model import Verdict
from dashboard.notify.models import Delivery, Incident, Receiver
from dashboard.notify.outbox import News
from dashboard.resources import objectchanges
from dashboard.resources.objects import Json, shorten
from dashboard.resources.origins.claims import Claims
from dashboard.resources.origins.helm import record_of
from dashboard.resources.privacy import sensitive
from dashboard.resources.refs import Ref
from dashboard.resources.wording import counted

_TYPES = {"failed": "failure", "held": "warning", "recovered": "success"}
_OBJECTS = 3
_DIGEST_LINES = 8
_LINE = 400
_DIGEST_LINE = 190
# What chats and mail act on: a mention, a link under another name, an entity, and an encoded header.
# The @ of an address or of an image's digest mentions nobody.
_ACTIVE = re.compile(
    r"(?<![a-z0-9])@|@(?!(?!all|channel|everyone|here|room)[a-z][a-z0-9-]*[.:][a-z0-9])"
    r"|\](?=[(\[:])|&(?=#?\w+;)|=(?=\?)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Message:
    """Plain text. `type` is one of Apprise's."""

    type: str
    title: str
    lines: tuple[str, ...]
    link: str
    sources: tuple[str, ...] = ()
    """The addresses of the pull request and the commit that the change claims."""


class Site(NamedTuple):
    """The cluster's name, if messages are to tell it, and the address under which its pages are."""

    cluster: str
    address: str


def inert(text: str, limit: int = _LINE) -> str:
    """One line without credentials, which no service takes for more than text."""
    text = sensitive.conceal(text[: 4 * limit])
    line = " ".join("".join(each if each.isprintable() else " " for each in text).split())
    return _ACTIVE.sub("\\g<0>\u200b", shorten(line, limit).replace("<", "‹").replace(">", "›"))


def compose(receiver: Receiver, news: list[News], site: Site) -> Message:
    topic = min(each.topic for each in news)
    sources: tuple[str, ...] = ()
    if len(news) == 1:
        title, link = _headline(news[0]), f"/changes/{news[0].change}/"
        told = _recovery if topic is Delivery.Topic.RECOVERED else _trouble
        claims = _claims(receiver, _lead(news[0]).edit)
        lines = [inert(line) for line in (*told(receiver, news[0]), _origin(claims)) if line]
        # An @ in an address could mention somebody.
        sources = tuple(each.url.replace("@", "%40") for each in claims.links if each.url)
    else:
        title, link = _digest_title(news), "/changes/"
        gravest = sorted(news, key=lambda each: each.topic)[:_DIGEST_LINES]
        lines = [inert(_digest_line(receiver, each), _DIGEST_LINE) for each in gravest]
        lines += [f"And {len(news) - len(gravest)} more."] * (len(news) > len(gravest))
    title = f"[{site.cluster}] {title}" if site.cluster else title
    return Message(_TYPES[topic], inert(title, 150), tuple(lines), site.address + link, sources)


def _headline(news: News) -> str:
    lead = _lead(news)
    change = lead.edit.change
    release = f"{change.tool} {change.operation or 'release'} {change.release}"
    name = release if change.release else _name(lead.edit.subject)
    if lead.subject_id != lead.edit.subject_id:
        if news.topic is Delivery.Topic.RECOVERED:
            name = f"{_name(lead.subject)}, after a change to {name}"
        else:
            verb = "broke" if lead.verdict == Verdict.FAILED else "affects"
            name = f"a change to {name} {verb} {_name(lead.subject)}"
    return f"{news.topic.label}: {name}"


def _trouble(receiver: Receiver, news: News) -> Iterator[str]:
    lead = _lead(news)
    yield _change(receiver, lead.edit)
    others = {
        each.subject_id: each
        for each in reversed(news.incidents)
        if each.subject_id not in (lead.subject_id, lead.edit.subject_id)
    }
    told = [lead, *reversed(others.values())]
    for each in told[:_OBJECTS]:
        named = len(told) > 1 or each.subject_id != each.edit.subject_id
        yield f"{_name(each.subject)}: " * named + _summary(receiver, each)
    if len(told) > _OBJECTS:
        yield f"And {counted(len(told) - _OBJECTS, 'more object')}."
    if (cause := _cause(lead)) and _may_hear(receiver, cause) and cause["next_step"]:
        yield f"Next: {cause['next_step']}"
    if lead.late:
        yield "This was found after a time when the dashboard was not watching."


def _recovery(receiver: Receiver, news: News) -> Iterator[str]:
    lead = _lead(news)
    yield _change(receiver, lead.edit)
    # What was deleted comes back as another subject of the same name.
    same = Q(ref=lead.edit.ref or "", subject__cluster=lead.subject.cluster_id)
    later = ObjectChange.objects.filter(
        same | Q(subject__in={lead.subject_id, lead.edit.subject_id}),
        time__gt=lead.began,
        time__lte=lead.moved,
    )
    if remedy := later.exclude(pk=lead.edit_id).order_by("time").last():
        yield f"Ended by a later change. {_change(receiver, remedy)}"
    elif lead.edit.role == Role.RECORD:
        yield "A later revision has been deployed."
    elif lead.edit.verdict == Verdict.EFFECTIVE and lead.subject_id == lead.edit.subject_id:
        yield "It has now taken effect."
    else:
        trouble = "fails" if lead.verdict == Verdict.FAILED else "needs action"
        yield f"{_name(lead.subject)} no longer {trouble}."


def _digest_title(news: list[News]) -> str:
    counts = {topic: sum(each.topic == topic for each in news) for topic in _TYPES}
    verbs = {"held": "needs action" if counts["held"] == 1 else "need action"}
    return ", ".join(
        f"{counted(count, 'change')} {verbs.get(topic, topic)}" for topic, count in counts.items() if count
    )


def _digest_line(receiver: Receiver, news: News) -> str:
    lead = _lead(news)
    who = f", by {person}" if (person := _who(lead.edit)) else ""
    cause = "" if news.topic is Delivery.Topic.RECOVERED else f" {_summary(receiver, lead)}"
    return f"{_headline(news)}{who}.{cause}"


def _lead(news: News) -> Incident:
    """The incident to tell first: the gravest, on an object that was changed or reads what was.

    A workload comes before a Service or a route that leads to it.
    """
    return min(
        news.incidents[:20],
        key=lambda each: (
            Verdict(each.verdict).rank,
            each.edit.role == Role.RECORD,
            (each.subject_id == each.edit.subject_id) == (each.edit.kind in ("configmaps", "secrets")),
            each.edit.kind in ("services", "ingresses.networking.k8s.io", "configmaps"),
        ),
    )


def _change(receiver: Receiver, edit: ObjectChange) -> str:
    """Such as `kim changed Deployment shop/web: image shop:1.3 → shop:1.4`."""
    parts = (
        ObjectChange.objects.filter(change=edit.change_id)
        .exclude(subject=edit.subject_id)
        .exclude(role=Role.RECORD)
    )
    others = sum(
        receiver.covers(namespace) for _, namespace in set(parts.values_list("subject", "namespace"))
    )
    more = f" (and {counted(others, 'more object')})" if others else ""
    verb, what = ("changed", _fields(edit)) if edit.action == "edit" else (f"{edit.action}d", "")
    return f"{_who(edit) or 'Someone'} {verb} {_name(edit.subject)}{what}{more}."


def _claims(receiver: Receiver, edit: ObjectChange) -> Claims:
    change = edit.change
    others = change.edits.exclude(source=None).only("change", "namespace", "source").order_by("time")
    heard = [each for each in others if receiver.covers(each.namespace)]
    return claims_of(change, [edit, *heard], bool(change.syncer and receiver.covers(change.syncer.namespace)))


def _origin(claims: Claims) -> str:
    """Such as `From revision 14, chart shop-1.4, pull request #812.` A note is free text, and stays out."""
    request, commit = claims.request_link, claims.commit_link
    named = {
        "revision": claims.revision,
        "chart": claims.chart,
        "pull request": request and request.text,
        "commit": commit and commit.text,
    }
    told = ", ".join(f"{name} {value}" for name, value in named.items() if value)
    return told and f"From {told}."


def _fields(edit: ObjectChange) -> str:
    """`edit.what` holds values, and is only for those who may read the object."""
    revisions = Revision.objects.filter(subject=edit.subject_id, version=edit.version)
    lines = timeline.describe(list(timeline.with_predecessors(revisions)), {edit.subject_id: edit.subject})
    sections = (each for line in lines if line.previous_version is not None for each in line.sections)
    changes = [
        objectchanges.for_public(change)
        for each in sections
        if each.aspect == "spec"
        for change in each.changes
    ]
    return f": {objectchanges.in_short(changes)}" if changes else ""


def _who(edit: ObjectChange) -> str:
    """The person, as far as history knows one, or else the client."""
    for line in timeline.of_edits([edit]).values():
        if person := line.deleter if edit.action == "delete" else line.writer:
            return person
    return edit.writer


def _name(subject: Subject) -> str:
    if record := record_of(subject.resource):
        return f"revision {record.revision} of {subject.namespace}/{record.release.name}"
    return f"{subject.resource.kind or subject.kind} {subject.key}"


def _summary(receiver: Receiver, incident: Incident) -> str:
    if (cause := _cause(incident)) is None:
        return "No cause is known."
    return (
        cause["summary"]
        if _may_hear(receiver, cause)
        else "The cause lies outside this destination’s namespaces."
    )


def _cause(incident: Incident) -> Json | None:
    edit = incident.edit
    if incident.subject_id != edit.subject_id:
        failures = Failure.objects.filter(edit=edit, subject=incident.subject_id)
        return failures.values_list("cause", flat=True).first()
    cause: Json | None = edit.cause
    if edit.verdict != incident.verdict:
        moves = edit.transitions.filter(verdict=incident.verdict).order_by("number")
        cause = moves.values_list("cause", flat=True).last()
    return cause


def _may_hear(receiver: Receiver, cause: Json) -> bool:
    return all(receiver.covers(Ref(*each).namespace) for each in cause["sources"])
