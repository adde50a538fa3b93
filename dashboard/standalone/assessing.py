"""The verdict on each object of a change, at one moment. A ledger decides it, as in history."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from dashboard.cluster.discovery import Discovery
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.cluster.reading import Reader
from dashboard.judge import effects
from dashboard.judge.findings.kinds import KindFacts, of_kind
from dashboard.judge.ledger import Ledger, Tracked
from dashboard.judge.lifecycle import ANSWERABLE, PASSING
from dashboard.judge.model import Blame, Diagnosis, Judgement, Severity, Verdict
from dashboard.resources import refs
from dashboard.resources.diff.fields import FieldDiff
from dashboard.resources.health import Health, State
from dashboard.resources.objects import Resource
from dashboard.resources.refs import GroupKind, Ref
from dashboard.standalone import changes, settling
from dashboard.standalone.changes import Known, Part, Replaced
from dashboard.standalone.explaining import concealed, not_read
from dashboard.standalone.jobs import RemovedJobs
from dashboard.standalone.matching import Matcher
from dashboard.standalone.outcomes import OURS, SUPERSEDED, Outcome
from dashboard.standalone.reads import ApiSource
from dashboard.standalone.recalling import Past
from dashboard.standalone.setup import Setup
from dashboard.standalone.targets import Targets

_WHAT_RUNS = {("spec", "template"), ("spec", "jobTemplate"), ("spec", "containers")}


@dataclass(frozen=True)
class Assessment:
    outcomes: dict[Ref, Outcome]
    source: ApiSource
    expires: datetime | None
    """When time alone may change it."""
    settles: datetime | None
    """Until then, a pass is held."""

    @property
    def subjects(self) -> list[tuple[str, int | None]]:
        """Equal for two assessments of the same changes."""
        found = (each.resource for each in self.outcomes.values())
        return [(each.uid, each.generation) if each else ("", None) for each in found]


class Assessor:
    def __init__(
        self,
        targets: Targets,
        discovery: Discovery,
        setup: Setup,
        matcher: Matcher,
        match: bool,
        settle: timedelta,
    ) -> None:
        self.targets = targets
        self.setup = setup
        self.match = match
        self.jobs = RemovedJobs()
        self.known: Known | None = None
        """Without it, the change is inferred."""
        self.lease_sentence: str | None = None
        self.check: Callable[[ApiSource], object] = lambda source: None
        """May raise ApiError, before a reading that lacks something is taken for the truth."""
        self._discovery = discovery
        self._matcher = matcher
        self._settle = settle
        self._described: dict[tuple[str, str], Kind] = {}
        self._facts: dict[tuple[str, str], KindFacts] = {}
        self._earlier: dict[str, Judgement] = {}
        self._replaced: Replaced = {}
        self._ledger = Ledger()
        self._parts: dict[Ref, Part] = {}
        self._ours: dict[Ref, Tracked] = {}
        self._later: dict[Tracked, Part] = {}
        self._latest: dict[Ref, Resource | None] = {}
        self._arrived: set[Ref] = set()
        self._companions: set[Ref] = set()
        self._missed: dict[Ref, datetime] = {}

    def know(self, known: Known) -> None:
        self.known, self._earlier, self._replaced = known, known.earlier, known.replaced
        for ref, part in known.parts.items():
            self._track(ref, part)

    async def assess(self, reader: Reader, thorough: bool) -> Assessment:
        """Raises ApiError if a target cannot be read. Any other refusal is in the source."""
        read = await self.targets.read(reader, thorough)
        now = reader.client.connection.now()
        present = {
            ref: found
            for ref, each in read.items()
            if (found := self._newest(ref, each) or self.jobs.ended.get(ref))
        }
        await self._describe({ref.type for ref in present}, again=thorough)
        differences = {ref: await self._differences(reader, each) for ref, each in present.items()}
        unsure = self._take_in(read, present, differences, now)
        source = ApiSource(reader, self._discovery, self.targets.served.values(), self.setup)
        source.engine.earlier, source.kinds, source.lease_sentence = (
            self._earlier,
            self._facts,
            self.lease_sentence,
        )
        source.pasts, source.replaced = self._pasts(present), self._replaced
        await source.gather(
            [*present.values(), *self.jobs.pods_of(present)],
            {ref: each.effects for ref, each in self._parts.items()},
        )
        self.check(source)
        for ref in unsure:
            self._infer(present[ref], source, now)
        if self.known is None:
            await self._infer_companions(source, now)
        self._observe(source, [ref for ref in read if ref not in present], now)
        self._earlier = {uid: node.judgement for uid, node in source.engine.graph.by_uid.items()}
        outcomes = (
            {self.known.release.ref: Outcome(self.known.release, what="upgraded")}
            if self.known and self.known.release
            else {}
        )
        for ref in read:
            outcome = (
                self._outcome(source, present[ref], differences[ref], now)
                if ref in present
                else await self._absent(source, ref, now)
            )
            outcomes |= {ref: outcome} if outcome else {}
        settles = settling.until(source, self._ours.keys(), self._settle)
        alarms = [
            source.engine.next_alarm,
            settles,
            *(since + self.setup.judging.grace for since in self._missed.values()),
            *(each.time + self.setup.judging.grace for each in self._ours.values() if each.harms),
        ]
        return Assessment(
            outcomes,
            source,
            min((each for each in alarms if each and each > now), default=None),
            settles if settles and settles > now else None,
        )

    def _newest(self, ref: Ref, found: Resource | None) -> Resource | None:
        """A watch may be behind what a read has shown already."""
        known = self._latest.get(ref)
        return (
            known if found and known and known.uid == found.uid and known.version > found.version else found
        )

    def _track(self, ref: Ref, part: Part) -> None:
        self._parts[ref], self._ours[ref] = part, Tracked(OURS, ref, part.time, part.effects)
        self._ledger.add(self._ours[ref])

    def _take_in(
        self,
        read: dict[Ref, Resource | None],
        present: dict[Ref, Resource],
        differences: dict[Ref, list[FieldDiff]],
        now: datetime,
    ) -> list[Ref]:
        """Tells our writes from later ones. Returns the targets for which that needs their judgement."""
        burst, unsure = changes.latest_burst(present.values(), now), []
        for ref in read:
            before, found, is_first = self._latest.get(ref), present.get(ref), ref not in self._latest
            if found is None or (found.deleting and ref in self._arrived):
                self._latest.setdefault(ref, None)
                continue
            self._latest[ref] = found
            self._missed.pop(ref, None)
            if ref in self._arrived:
                if before and before.version != found.version and (part := Part.between(before, found, now)):
                    self._ledger.add(later := Tracked(OURS + 1 + len(self._later), ref, now, part.effects))
                    self._later[later] = part
                continue
            if self.known is None and (
                (self.match and differences[ref]) or (found.deleting and ref in self.targets.manifests)
            ):
                continue
            self._arrived.add(ref)
            if self.known:
                continue
            if found.deleting:
                self._track(ref, Part(now, effects.of(found, None), "deleted", None))
            elif not is_first:
                if before and ref.type in refs.WITH_KEYS:
                    self._replaced[found.uid, found.version] = before
                self._track(
                    ref,
                    Part.between(before, found, changes.written(found) or now) or Part.inferred(found, now),
                )
            elif burst and (changes.written(found) or burst) >= burst:
                self._track(ref, Part.inferred(found, now))
            elif ref.type != refs.CRON_JOB and ref.type not in refs.WITH_KEYS:
                unsure.append(ref)
        return unsure

    def _infer(self, resource: Resource, source: ApiSource, now: datetime) -> None:
        """Removing a field leaves no time, so what is under way or just failed alone counts as changed."""
        judgement = source.engine.graph.nodes[Ref.of(resource)].judgement
        since = judgement.cause.since if judgement.cause else None
        is_news = not self._ours and since is not None and now - since < ANSWERABLE
        if judgement.verdict is Verdict.WAITING or is_news:
            self._track(judgement.ref, Part.inferred(resource, now))

    async def _infer_companions(self, source: ApiSource, now: datetime) -> None:
        """What a target's cause rests on is part of the change if it was written along with the target."""
        nodes = source.engine.graph.nodes
        causes = (nodes[ref].judgement.cause for ref in self._parts if ref in nodes)
        evidence = [source.resources.get(cause.path[-1]) for cause in causes if cause and cause.path]
        # A Service leads to Pods, and past their owners.
        if strays := [each for each in evidence if each and refs.controller(each) not in (None, *nodes)]:
            await source.take_owners(strays)
            await source.gather(())
        for ref, part in self._parts.items():
            cause = source.engine.report(nodes[ref].judgement).cause if ref in nodes else None
            for other in {each.ref for each in cause.premises if each.ref} if cause else ():
                found = source.resources.get(other)
                if not found or found.owners or other in self._latest or other in self._companions:
                    continue
                if changes.came_together(part, its := Part.inferred(found, now)):
                    self._companions.add(other)
                    self._ledger.add(Tracked(OURS, other, its.time, its.effects))

    def _pasts(self, present: dict[Ref, Resource]) -> dict[Ref, Past]:
        """What the change tells of the ConfigMaps and Secrets that nobody has written since."""
        found: dict[Ref, Past] = {}
        for ref in self._arrived.intersection(present) - {each.ref for each in self._later}:
            if ref.type not in refs.WITH_KEYS:
                continue
            recorded = self.known.recorded.get(ref, []) if self.known else []
            compared = self.known.compared.get(ref) if self.known else None
            if (part := self._parts.get(ref)) is None:
                found[ref] = Past(None, set(), recorded)
            elif recorded or not part.effects & {effects.UNKNOWN, effects.CREATED}:
                found[ref] = Past(part.time, effects.written_keys(part.effects), recorded, compared)
        return found

    def _observe(self, source: ApiSource, absent: list[Ref], now: datetime) -> None:
        graph = source.engine.graph
        harmed = {victim for each in self._ours.values() for victim in each.harms}
        for ref in {*absent, *harmed} - graph.nodes.keys():
            self._ledger.gone(ref, now)
        for ref, node in graph.nodes.items():
            is_going = ref in self._parts and self._parts[ref].after is None
            if is_going and not source.resources[ref].deleting:
                self._ledger.gone(ref, now)  # another object has taken its name
            elif (
                ref in self._ours or ref.type not in (refs.POD, refs.REPLICA_SET, refs.JOB) or not node.owners
            ):
                self._ledger.observe(source.engine.report(node.judgement), now)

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

    async def _differences(self, reader: Reader, resource: Resource) -> list[FieldDiff]:
        if (ref := Ref.of(resource)) not in self.targets.manifests:
            return []
        manifest, kind = self.targets.manifests[ref]
        found = resource if kind.api_version == resource.api_version else await reader.find(kind, ref.key)
        if found is None:
            raise ApiError(503, "Unreachable", f"{ref} is not served in {kind.api_version} yet.")
        return await self._matcher.differences(manifest, found, self._described[kind.api_version, kind.kind])

    def _outcome(
        self, source: ApiSource, resource: Resource, differences: list[FieldDiff], now: datetime
    ) -> Outcome:
        ref = Ref.of(resource)
        more = of_kind(self._facts[resource.api_version, resource.kind])
        if unseen := source.engine.graph.nodes[ref].judgement.unseen:
            more = [*not_read(source, unseen), *more]
        judgement = source.engine.explain(resource, more)
        if ref not in self._arrived or (self.match and differences and not self._was_changed_again(ref)):
            # Its health and its cause are those of an earlier change.
            judgement = replace(judgement, verdict=Verdict.WAITING, cause=None)
            return Outcome(concealed(source.resources, judgement), resource, differences, arrived=False)
        if evidence := self._was_changed_again(ref) or _runs_otherwise(differences):
            judgement = replace(
                judgement, verdict=Verdict.SUPERSEDED, cause=None, findings=(_superseded(evidence),)
            )
        else:
            judgement = self._decided(judgement, now)
        what = self._parts[ref].what if ref in self._parts else ""
        return Outcome(concealed(source.resources, judgement), resource, differences, what=what)

    def _decided(self, judgement: Judgement, now: datetime) -> Judgement:
        """With the verdict on our change to the object. What it left untouched keeps its own."""
        if tracked := self._ours.get(judgement.ref):
            state = tracked.state
            verdict, cause = tracked.at_present() if state.unsettled else (state.verdict, state.cause)
            if cause and cause.change == OURS and verdict is Verdict.UNVERIFIED:
                verdict = cause.verdict  # another part of the same change is at fault
            # A victim does not tell since when it is harmed, so the first look cannot date that.
            if tracked.harms and tracked.own in PASSING and now < tracked.time + self.setup.judging.grace:
                verdict = Verdict.WAITING
            return replace(judgement, verdict=verdict, cause=cause)
        if judgement.ref.type == refs.CRON_JOB and judgement.verdict not in PASSING:
            return replace(judgement, verdict=Verdict.UNVERIFIED, cause=None)
        is_broken_by_us = any(judgement.ref in each.harms for each in self._ours.values())
        if (cause := judgement.cause) and cause.blame is Blame.CHANGE and not is_broken_by_us:
            return replace(judgement, cause=replace(cause, blame=Blame.EARLIER))
        return judgement

    def _was_changed_again(self, ref: Ref) -> str:
        for each in self._ledger.later(tracked) if (tracked := self._ours.get(ref)) else ():
            if tracked and (
                tracked.own is Verdict.SUPERSEDED or effects.undoes(tracked.effects, each.effects)
            ):
                return f"It was changed again during the wait: {self._later[each].what}."
        return ""

    async def _absent(self, source: ApiSource, ref: Ref, now: datetime) -> Outcome | None:
        part = self._parts.get(ref)

        def told(reason: str, verdict: Verdict = Verdict.WAITING, *findings: Diagnosis) -> Judgement:
            return Judgement(ref, "", None, Health(State.UNKNOWN, reason), verdict, findings=findings)

        what = part.what if part else ""
        if part and part.after is None:
            return Outcome(concealed(source.resources, self._decided(told("It is gone."), now)), what=what)
        if ref in self.targets.hidden:
            judgement = told("Secrets cannot be seen from here.", Verdict.UNVERIFIED)
            return Outcome(judgement, what=what) if ref.type == refs.SECRET else None
        if self.known and ((part is None and ref not in self.known.awaited) or self.known.release):
            return None
        manifest = part.after if part else self.targets.manifests.get(ref, (None,))[0]
        if ref.type == refs.JOB and not self.match:
            with contextlib.suppress(ApiError):
                if ended := await self.jobs.by_events(source, ref, manifest, part and part.time, now):
                    return Outcome(ended, what=what or "created")
        if ref not in self._arrived:
            return Outcome(told("It does not exist yet."), arrived=False, what=what)
        # It may be on its way to being replaced.
        if now < self._missed.setdefault(ref, now) + self.setup.judging.grace:
            return Outcome(told("It no longer exists."), what=what)
        deleted = _superseded("It was deleted during the wait.")
        return Outcome(told("It no longer exists.", Verdict.SUPERSEDED, deleted), what=what)


def _runs_otherwise(differences: list[FieldDiff]) -> str:
    """Controllers may rightly write other fields, but not what Pods are made of or read."""
    is_other = any(
        each.path[:2] in _WHAT_RUNS or each.path[0] in ("data", "binaryData") for each in differences
    )
    return "What the cluster has is not what the manifest says." if is_other else ""


def _superseded(evidence: str) -> Diagnosis:
    return Diagnosis.finding(
        SUPERSEDED,
        Severity.WARNING,
        "This change is not what runs",
        evidence,
        "Another write has taken its place, or it was never applied.",
        "Find out who wrote last. To wait for a commit that is not synced yet, use -f with --match.",
    )
