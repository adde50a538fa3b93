"""Finds out what the change is, by running its command or from Helm's record, and tells the assessor."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace

from dashboard.cluster import batches
from dashboard.cluster.cache.mirror import Mirror
from dashboard.cluster.client import Client
from dashboard.cluster.discovery import Discovery
from dashboard.cluster.kinds import Kind
from dashboard.cluster.reading import Reader
from dashboard.resources import refs
from dashboard.resources.objects import Resource, dig
from dashboard.resources.refs import Ref
from dashboard.standalone import command, helm, targets
from dashboard.standalone.assessing import Assessor
from dashboard.standalone.changes import Compared, Known
from dashboard.standalone.deadline import Deadline
from dashboard.standalone.matching import matching_keys
from dashboard.standalone.reads import ApiSource

_RETRY_SECONDS = 1.0


@dataclass
class Learner:
    client: Client
    request: targets.Request
    assessor: Assessor
    discovery: Discovery
    mirror: Mirror
    deadline: Deadline
    say: Callable[[str], None]

    async def learn(self, invocation: command.Invocation | None) -> int:
        """Returns the exit code of the command, if there is one."""
        async with self.deadline.while_it_answers():
            served = await self.discovery.kinds()
            self.assessor.targets = await targets.resolve(self.request, served, Reader(self.client))
        if invocation:
            return await self._run(invocation, served)
        if revision := await self._revision():
            self._name(revision)
            await self._add_the_release(revision, revision.known, served)
            self.assessor.know(revision.known)
        else:
            self.say(
                "What changed is inferred from the times of writes. With -- COMMAND it is known exactly."
            )
        return 0

    async def _run(self, invocation: command.Invocation, served: dict[str, Kind]) -> int:
        assessor, request, reader = self.assessor, self.request, Reader(self.client)
        async with self.deadline.while_it_answers():
            await command.watch_runs(self.mirror, assessor.targets, request.namespace)
            before, known = await assessor.targets.snapshot(reader), Known()
            deployed = await self._deployed()
            # Their old Pods go before new ones come, and take with them how long a start used to need.
            source = ApiSource(self.mirror, self.discovery, served.values(), assessor.setup)
            await source.gather(each for each in before.values() if _replaces_in_place(each))
            known.earlier = {uid: node.judgement for uid, node in source.engine.graph.by_uid.items()}
            applied = invocation.secrets | {
                ref: each for ref, (each, _) in assessor.targets.manifests.items()
            }
            matched = await self._matching(applied, before)
        await command.outlast_the_second_of(before.values(), self.client.connection.now())
        began = self.client.connection.now().replace(microsecond=0)
        code = await command.run(invocation)
        self.deadline.restart()
        async with self.deadline.while_it_answers():
            self.discovery.expect_change()
            served = await self.discovery.kinds()
            assessor.targets.served |= {kind.type: kind for kind in served.values()}
            after = await assessor.targets.snapshot(reader)
            upgraded = [] if code else [name for name, _ in await self._deployed() - deployed]
            rewritten = {
                ref: after[ref]
                for ref in matched
                if ref in after and after[ref].version != before[ref].version
            }
            for ref, keys in (await self._matching(applied, rewritten)).items():
                known.compared[ref] = Compared(
                    before[ref], after[ref], matched[ref] & keys, matched[ref] ^ keys
                )
        revision = await self._revision()
        own = revision.unmarked if revision else set()
        if request.release:
            before, after = _of_release(before, own), _of_release(after, own)
        runs = {
            ref: each for ref, each in assessor.jobs.ended.items() if each.created and each.created >= began
        }
        is_narrow = request != replace(request, names=(), selector=None, manifests=(), release="")
        hooks = {
            ref: each
            for ref, each in runs.items()
            if not is_narrow or ref in own or ref in assessor.targets.refs
        }
        known.parts = command.written_between(before, hooks | after, began)
        for ref in known.compared.keys() & known.parts.keys():
            known.parts[ref] = known.compared[ref].refine(known.parts[ref])
        known.replaced = command.replaced(before, after)
        named = assessor.targets.refs if is_narrow and not code else []
        # A target that the command should have made may yet come.
        known.awaited = {ref for ref in named if ref not in before and ref not in after}
        if not code and not is_narrow:
            named = command.relied_on(after, known.parts, upgraded)
            if len(upgraded) == 1 and any(ref.type == refs.SECRET for ref in before.keys() & known.parts):
                self.say(f"With --release {upgraded[0]}, Helm's record tells if a Secret's values change.")
        if revision and request.release in upgraded:
            self._name(revision)
            known.parts |= revision.secrets_with(known.parts, before)
        if revision and (known.parts or not code):
            await self._add_the_release(revision, known, served)
        else:
            assessor.targets = assessor.targets.fixed(served, [*named, *known.parts])
        assessor.know(known)
        return code

    async def _matching(self, applied: dict[Ref, Resource], live: dict[Ref, Resource]) -> dict[Ref, set[str]]:
        """Of each Secret that the server tells it of, the keys that hold the values of its manifest."""
        secrets = [ref for ref in applied if ref.type == refs.SECRET and ref in live]
        served = self.assessor.targets.served
        found = await batches.each(
            lambda ref: matching_keys(self.client, served[ref.type], applied[ref], live[ref]), secrets
        )
        return {ref: keys for ref, keys in zip(secrets, found, strict=True) if keys is not None}

    def _name(self, revision: helm.Revision) -> None:
        self.say(f"Helm's record tells what revision {revision.number} changed.")

    async def _add_the_release(self, revision: helm.Revision, known: Known, served: dict[str, Kind]) -> None:
        members = [*revision.members, *known.parts]
        if any(ref.type in refs.WITH_KEYS for ref in members):
            async with self.deadline.while_it_answers():
                known.recorded = await helm.recorded(
                    self.client, self.request.namespace, self.request.release
                )
        self.assessor.targets = self.assessor.targets.fixed(served, members)

    async def _deployed(self) -> set[tuple[str, str]]:
        return await helm.revisions(self.client, self.request.namespace) if self.request.secrets else set()

    async def _revision(self) -> helm.Revision | None:
        request, served = self.request, self.assessor.targets.served
        while request.release and request.secrets:
            async with self.deadline.while_it_answers():
                found = await helm.latest(self.client, served, request.namespace, request.release)
            if not found or not found.is_pending:
                return found
            if self.deadline.has_passed:
                return found._replace(known=helm.unfinished(request.namespace, request.release, found.number))
            await asyncio.sleep(_RETRY_SECONDS)
        return None


def _of_release(found: dict[Ref, Resource], own: set[Ref]) -> dict[Ref, Resource]:
    return {ref: each for ref, each in found.items() if ref in own or not targets.is_unmarked(each)}


def _replaces_in_place(resource: Resource) -> bool:
    is_recreated = dig(resource.spec, "strategy", "type") == "Recreate"
    return is_recreated or Ref.of(resource).type in (refs.STATEFUL_SET, refs.DAEMON_SET)
