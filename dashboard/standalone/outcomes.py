"""The judgement of the targets at one moment, with what only one who has been watching can add."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from dashboard.cluster import kind_patterns
from dashboard.cluster.discovery import Discovery
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.cluster.reading import Reader
from dashboard.judge import lifecycle
from dashboard.judge.findings.kinds import KindFacts, of_kind
from dashboard.judge.lifecycle import ChangeState, Observation
from dashboard.judge.model import Diagnosis, Judgement, Severity, Verdict
from dashboard.resources import objectchanges, refs
from dashboard.resources.diff import drift
from dashboard.resources.diff.fields import ABSENT, FieldDiff, diff
from dashboard.resources.editable import desired_state
from dashboard.resources.health import Health, State
from dashboard.resources.objects import Resource
from dashboard.resources.privacy.sensitive import HIDDEN
from dashboard.resources.refs import GroupKind, Ref
from dashboard.resources.wording import enumeration
from dashboard.standalone.explaining import explained, not_read
from dashboard.standalone.reads import ApiSource
from dashboard.standalone.setup import Setup
from dashboard.standalone.targets import Targets

SUPERSEDED = "superseded"


@dataclass(frozen=True)
class Outcome:
    judgement: Judgement
    resource: Resource | None = None
    differences: list[FieldDiff] = field(default_factory=list)
    """From the manifest's value to the cluster's."""
    arrived: bool = True
    """False while the object is absent or, if it has to, does not match its manifest."""

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict


@dataclass(frozen=True)
class Assessment:
    outcomes: dict[Ref, Outcome]
    source: ApiSource
    expires: datetime | None
    """When time alone may change it."""

    @property
    def subjects(self) -> list[tuple[str, int | None]]:
        """Equal for two assessments of the same changes."""
        found = (each.resource for each in self.outcomes.values())
        return [(each.uid, each.generation) if each else ("", None) for each in found]


class Assessor:
    def __init__(self, targets: Targets, discovery: Discovery, setup: Setup, match: bool) -> None:
        self.targets = targets
        self.setup = setup
        self.grace = setup.judging.grace
        self.match = match
        self.lease_sentence: str | None = None
        self._discovery = discovery
        self._described: dict[tuple[str, str], Kind] = {}
        self._facts: dict[tuple[str, str], KindFacts] = {}
        self._earlier: dict[str, Judgement] = {}
        self._states: dict[tuple[str, int], ChangeState[Diagnosis]] = {}
        self._first: dict[Ref, Resource] = {}
        self._missed: dict[Ref, datetime] = {}
        self._ended_jobs: dict[Ref, Resource] = {}

    def saw_deletion(self, resource: Resource) -> None:
        """A Job with a time to live goes as soon as it has ended, and its result stands."""
        ended = any(
            each.type in ("Complete", "Failed") and each.status == "True" for each in resource.conditions
        )
        ref = Ref.of(resource)
        if ref.type == refs.JOB and ended and resource.spec.get("ttlSecondsAfterFinished") is not None:
            metadata = resource.metadata | {"deletionTimestamp": None}
            self._ended_jobs[ref] = Resource(resource.raw | {"metadata": metadata})

    def remember(self, assessment: Assessment) -> None:
        """Later causes are dated by this assessment."""
        self._earlier = {uid: node.judgement for uid, node in assessment.source.engine.graph.by_uid.items()}

    async def assess(self, reader: Reader, thorough: bool) -> Assessment:
        """Raises ApiError if a target cannot be read. Any other refusal is in the source."""
        read = await self.targets.read(reader, thorough)
        present = {ref: found for ref, each in read.items() if (found := each or self._ended_jobs.get(ref))}
        await self._describe({ref.type for ref in present}, again=thorough)
        source = ApiSource(reader, self._discovery, self.targets.served.values(), self.setup)
        source.engine.earlier, source.kinds = self._earlier, self._facts
        source.lease_sentence = self.lease_sentence
        await source.gather(present.values())
        outcomes = {
            ref: await self._outcome(reader, source, present[ref]) if ref in present else self._absent(ref)
            for ref in read
        }
        alarms = [source.engine.next_alarm]
        alarms += (
            since + self.grace
            for ref, since in self._missed.items()
            if ref in outcomes and outcomes[ref].verdict is Verdict.WAITING
        )
        return Assessment(outcomes, source, min(filter(None, alarms), default=None))

    async def _describe(self, types: set[GroupKind], again: bool) -> None:
        """The schema of a new CRD comes a moment after its objects, so a missing one is asked for `again`."""
        kinds = [self.targets.served[each] for each in types]
        kinds += (kind for ref, (_, kind) in self.targets.manifests.items() if ref.type in types)
        lacking = {
            key: kind
            for kind in kinds
            if (key := (kind.api_version, kind.kind)) not in self._described
            or (again and not self._described[key].schema)
        }
        if lacking:
            described = await self._discovery.with_schemas(list(lacking.values()))
            for key, kind in zip(lacking, described, strict=True):
                self._described[key], self._facts[key] = kind, self.setup.facts_of(kind)

    async def _outcome(self, reader: Reader, source: ApiSource, resource: Resource) -> Outcome:
        ref = Ref.of(resource)
        self._missed.pop(ref, None)
        differences = await self._differences(reader, resource)
        arrived = not (self.match and differences)
        more = of_kind(self._facts[resource.api_version, resource.kind])
        if unseen := source.engine.graph.nodes[ref].judgement.unseen:
            more = [*not_read(source, unseen), *more]
        if arrived and (ref not in self._first or self._first[ref].deleting):
            self._first[ref] = resource
        if ref in self._first and (differences or ref not in self.targets.manifests):
            more = [*_superseded(self._first[ref], resource), *more]
        judgement = explained(source.engine, resource, more)
        if not arrived:
            # Its health and its cause are those of an earlier change.
            judgement = replace(judgement, verdict=Verdict.WAITING, cause=None)
        return Outcome(self._advanced(resource, judgement), resource, differences, arrived)

    def _advanced(self, resource: Resource, judgement: Judgement) -> Judgement:
        """With the verdict that the change has by now. Each new spec is a new change."""
        change = resource.uid, resource.version if resource.generation is None else resource.generation
        seen = Observation(judgement.verdict, judgement.cause, datetime.now(UTC))
        state = lifecycle.advance(
            self._states.get(change, ChangeState()), seen, awaits_run=resource.kind == "CronJob"
        )
        self._states[change] = state
        return judgement if state.unsettled else replace(judgement, verdict=state.verdict, cause=state.cause)

    async def _differences(self, reader: Reader, resource: Resource) -> list[FieldDiff]:
        if (ref := Ref.of(resource)) not in self.targets.manifests:
            return []
        manifest, kind = self.targets.manifests[ref]
        found = resource if kind.api_version == resource.api_version else await reader.find(kind, ref.key)
        if found is None:
            raise ApiError(503, "Unreachable", f"{ref} is not served in {kind.api_version} yet.")
        rules = (
            self._described[kind.api_version, kind.kind].root_schema,
            kind_patterns.is_built_in(kind.group),
        )
        if not (changes := drift.differences(manifest, found, *rules)):
            return []
        redacted = drift.differences(
            self.setup.redacted(kind.name, manifest), self.setup.redacted(kind.name, found), *rules
        )
        shown = {each.path: each for each in redacted}
        return [
            objectchanges.for_public(
                shown.get(each.path) or FieldDiff(each.path, HIDDEN, ABSENT if each.removed else HIDDEN)
            )
            for each in changes
        ]

    def _absent(self, ref: Ref) -> Outcome:
        def told(reason: str, verdict: Verdict, cause: Diagnosis | None = None) -> Judgement:
            return Judgement(ref, "", None, Health(State.UNKNOWN, reason), verdict, cause)

        if ref.type == refs.SECRET:
            return Outcome(told("Secrets are never read.", Verdict.UNVERIFIED))
        first = self._first.get(ref)
        if first is None or (first.deleting and ref in self.targets.manifests):
            return Outcome(told("It does not exist yet.", Verdict.WAITING), arrived=False)
        if first.deleting:
            return Outcome(told("It was being deleted, and is gone.", Verdict.EFFECTIVE))
        # It may be on its way to being replaced.
        now = datetime.now(UTC)
        since = self._missed.setdefault(ref, now)
        verdict = Verdict.FAILED if now >= since + self.grace else Verdict.WAITING
        step = "Find out who deleted it, and apply it again."
        cause = Diagnosis(
            "deleted", "It was deleted during the wait.", (ref,), verdict, next_step=step, since=since
        )
        return Outcome(told("It no longer exists.", verdict, cause))


def _superseded(first: Resource, latest: Resource) -> list[Diagnosis]:
    """Scaling is a step of a change, and no other change."""
    if first.uid != latest.uid:
        evidence = "It was deleted and created again."
    else:
        changes = diff(desired_state(first.raw), desired_state(latest.raw))
        fields = [each.field for each in changes if each.field != "spec.replicas"]
        if first.generation == latest.generation or not fields:
            return []
        evidence = (
            f"From generation {first.generation} to {latest.generation}, {enumeration(fields)} changed."
        )
    return [
        Diagnosis.finding(
            SUPERSEDED,
            Severity.WARNING,
            "It was changed again during the wait",
            evidence,
            "The verdict is about the later change.",
            "To pass only on your own change, use -f with --match.",
        )
    ]
