"""One object while it is being judged. It notes what the judgement depends on."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from dashboard.judge import effects, references
from dashboard.judge.configdata import DataVersion
from dashboard.judge.findings.kinds import KindFacts
from dashboard.judge.graph import Dependent, Graph
from dashboard.judge.health.conditions import find
from dashboard.judge.health.rulefiles import Rules
from dashboard.judge.model import Diagnosis, Group, Judgement, Premise, Weight
from dashboard.judge.source import Link, Question, Source
from dashboard.resources import shell
from dashboard.resources.events import Event
from dashboard.resources.health import UNREADABLE
from dashboard.resources.objects import Condition, Resource, integer, shorten, text
from dashboard.resources.refs import CONFIG_MAP, EVENT, SERVICE_ACCOUNT, TEMPLATES, GroupKind, Ref, controller
from dashboard.resources.writers import managers_of

_SUMMARY_CHARACTERS = 400
_EVIDENCE_CHARACTERS = 1200
# A node's paths, uids and container ids mean nothing to a reader, and stay in the evidence.
_NOISE = re.compile(
    r"/(?:var/lib/(?:kubelet|containerd|containers)|run/(?:containerd|netns|crio)|sys/fs/cgroup)/[^\s\"':,]*"
    r"|\b[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}\b|(?<!sha256:)\b[0-9a-f]{64}\b"
)
_UNDESCRIBED = KindFacts()


@dataclass(frozen=True)
class Settings:
    """What an operator may set about judging."""

    grace: timedelta = timedelta(seconds=30)
    """How long a cause lasts before it is a failure."""
    lag: timedelta = timedelta(seconds=30)
    """How long status may lag before that is a finding."""
    rules: Rules = field(default_factory=Rules)


class RuleContext:
    def __init__(
        self,
        resource: Resource,
        source: Source,
        graph: Graph,
        settings: Settings,
        now: datetime,
        previous: Judgement | None,
    ) -> None:
        self.resource = resource
        self.ref = Ref.of(resource)
        self.source = source
        self.settings = settings
        self.now = now
        self.previous = previous
        """The judgement before this one, if the object has been followed since."""
        self.kind = source.describe(resource) or _UNDESCRIBED
        self.own = UNREADABLE
        """Its health by its own status."""
        self.expires: datetime | None = None
        """When time alone may change the judgement."""
        self.unseen: dict[GroupKind, None] = {}
        self.asked_events = self.asked_others = False
        self.graph = graph

    @cached_property
    def changed(self) -> datetime | None:
        """When the spec was last written, as far as the object tells."""
        return next((each.time for each in managers_of(self.resource, "spec")), None) or self.resource.created

    @cached_property
    def uses(self) -> tuple[references.Use, ...]:
        return references.uses(self.resource)

    @cached_property
    def implicit(self) -> set[Ref]:
        """What every Pod uses without asking for it."""
        namespace = self.ref.namespace
        return {CONFIG_MAP.named(namespace, "kube-root-ca.crt"), SERVICE_ACCOUNT.named(namespace, "default")}

    @property
    def its_events(self) -> Ref:
        return EVENT.named(self.ref.namespace or "default", "")

    def count(self, field: str) -> int:
        return integer(self.resource.status.get(field)) or 0

    def condition(self, type_: str, status: str) -> Condition | None:
        return find(self.resource, type_, status)

    def has_passed(self, moment: datetime) -> bool:
        if moment > self.now:
            self.expires = min(moment, self.expires or moment)
        return moment <= self.now

    def knows(self, kind: GroupKind, namespace: str | None = None) -> bool:
        if not (known := self.source.knows(kind, self.ref.namespace if namespace is None else namespace)):
            self.unseen[kind] = None
        return known

    def read(self, ref: Ref) -> Resource | None:
        self.asked_others = True
        return self.source.read(ref)

    def is_missing(self, ref: Ref) -> bool:
        return self.read(ref) is None and self.knows(ref.type, ref.namespace)

    def versions(self, ref: Ref) -> list[DataVersion] | None:
        self.asked_others = True
        if (found := self.source.versions(ref)) is None:
            self.unseen[ref.type] = None
        return found

    def judgement(self, ref: Ref) -> Judgement | None:
        self.asked_others = True
        self.source.look_for(Question(Link.ITSELF, ref))
        return self.graph.judgement(ref)

    def owned(self, kind: GroupKind | None = None) -> list[Group]:
        self.source.look_for(Question(Link.OWNED, self.ref))
        return [group for group in self.graph.owned(self.resource) if kind in (None, group.sample.ref.type)]

    def selected(self) -> list[Group]:
        """The Pods that it selects, and the workloads whose Pods it would."""
        self.source.look_for(Question(Link.SELECTED, self.ref))
        return self.graph.by_selector.groups(self.ref)

    def dependents(self) -> list[Dependent]:
        self.source.look_for(Question(Link.DEPENDENTS, self.ref))
        return self.graph.dependents(self.ref)

    def ancestors(self) -> list[Judgement]:
        """Its owners and theirs, the nearest first."""
        if owner := controller(self.resource):
            self.source.look_for(Question(Link.ITSELF, owner))
        found = list(self.graph.above(text(each.get("uid")) for each in self.resource.owners))
        for each in found:
            if each.facts.controller:
                self.source.look_for(Question(Link.ITSELF, each.facts.controller))
        return found

    def neighbours(self) -> Iterable[Judgement]:
        """The objects of its namespace that have a `written`. Their changes wake no judgement."""
        self.source.look_for(Question(Link.NEIGHBOURS, Ref("", "", self.ref.namespace, "")))
        return (node.judgement for node in self.graph.tops.get(self.ref.namespace, ()))

    def has_reporting_sibling(self) -> bool:
        self.source.look_for(Question(Link.SIBLINGS, self.ref._replace(name="")))
        return self.ref.type in self.graph.reporting

    def labelled(self) -> Iterable[tuple[Ref, Mapping[str, str]]]:
        """The Pods and workloads of its namespace, each with its Pods' labels."""
        self.source.look_for(Question(Link.LABELLED, self.ref._replace(name="")))
        return self.graph.labelled(self.ref.namespace)

    @cached_property
    def events(self) -> list[Event]:
        self.asked_events = True
        found = self.source.events(self.resource)
        if found is None:
            self.unseen[EVENT] = None
        return found or []

    def newest(self, reasons: Collection[str], holding: str = "", container: str = "") -> Event | None:
        found = (each for each in self.events if each.reason in reasons and holding in each.message)
        return next((each for each in found if not container or each.container in ("", container)), None)

    def cause(
        self, code: str, summary: str, evidence: str = "", event: Event | None = None, **rest: Any
    ) -> Diagnosis:
        """With `event`, that is the evidence. `also` adds to the premises that go with the object's kind."""
        quotes = (*rest.pop("quotes", ()), *([self.its_events] if event else []))
        said = shorten(" ".join((event.message if event else evidence)[:5000].split()), _EVIDENCE_CHARACTERS)
        summary = shorten(" ".join(_NOISE.sub("…", summary[:5000]).split()), _SUMMARY_CHARACTERS)
        rest["premises"] = (*(rest.get("premises") or self._usual_premises()), *rest.pop("also", ()))
        return Diagnosis(code, summary, (self.ref,), evidence=said, quotes=quotes, **rest)

    def _usual_premises(self) -> tuple[Premise, ...]:
        if self.ref.type in TEMPLATES:
            return Premise(None, effects.TEMPLATE), Premise(None, effects.RESTART, Weight.RESTART)
        return Premise(self.ref, effects.SPEC), Premise(None, effects.starts_using(self.ref))

    def kubectl(self, *words: str) -> str:
        return shell.join(["kubectl", *words, *(("-n", self.ref.namespace) if self.ref.namespace else ())])


def later(moment: datetime, seconds: float) -> datetime:
    """Adds seconds without overflow, since an object may hold any time and any number."""
    try:
        return moment + timedelta(seconds=seconds)
    except OverflowError:
        return moment
