"""Publishes each Greeting's message in a ConfigMap, and reports through status and Events.

It never writes a Greeting's spec or metadata, and writes nothing when all is as it should be.
"""

from datetime import UTC, datetime

from dashboard.cluster.cluster import Cluster
from dashboard.cluster.controller import Controller, Retry
from dashboard.cluster.errors import ApiError, Unreachable
from dashboard.cluster.kinds import CONFIG_MAPS
from dashboard.resources.changes import diff
from dashboard.resources.objects import Key, Resource, format_time
from dashboard.resources.writers import writers
from greetings import api
from greetings.plan import Outcome, Plan, plan, refused
from greetings.status import status_patch


class GreetingController(Controller):
    watches = api.GREETINGS
    name = api.CONTROLLER

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.config_maps = self.own(CONFIG_MAPS, f"{api.MANAGED_BY}={api.CONTROLLER}")
        # A hash of what each status was last seen to say. If it should still say so and does not,
        # someone else changed it, which managedFields cannot show when they only removed fields.
        self._settled: dict[Key, int] = {}

    def start_over(self) -> None:
        self._settled.clear()

    async def reconcile(self, key: Key) -> None:
        greeting = self.get(key)
        if greeting is None or greeting.deleting:
            self._settled.pop(key, None)
            return
        config_map_key = Key(key.namespace, api.config_map_name(key.name))
        config_map = self.get(config_map_key, self.config_maps)
        # The cache holds only labelled ConfigMaps. For a new Greeting, the create itself is the look.
        if config_map is None and (greeting.status or api.is_paused(greeting) or self.queue.failures(key)):
            found = await self.client.find(CONFIG_MAPS.path(*config_map_key))
            config_map = Resource(found) if found else None

        step = plan(greeting, config_map)
        if step.doubtful and not await self._is_current(greeting):
            raise Retry
        if step.write is not None:
            try:
                await self._write_config_map(step, key.namespace, config_map)
            except ApiError as error:
                if error.caused_by("NamespaceTerminating"):
                    return
                if isinstance(error, Unreachable) or error.status in (401, 404, 409, 429):
                    raise
                step = Plan(refused(greeting, error.status, error.message), retry=True)
        try:
            await self._report(greeting, step.outcome)
        finally:
            if step.write is not None:
                self._announce(greeting, step)
        if step.retry:
            raise Retry

    async def _is_current(self, greeting: Resource) -> bool:
        found = await self.client.find(self.kind.path(*greeting.key))
        return found is not None and Resource(found).version == greeting.version

    async def _write_config_map(self, step: Plan, namespace: str, current: Resource | None) -> None:
        assert step.write is not None
        if current is None:
            written = await self.client.create(CONFIG_MAPS.path(namespace), step.write)
        else:
            written = await self.client.replace(CONFIG_MAPS.path(*current.key), step.write)
        self.config_maps.assume(Resource(written))

    async def _report(self, greeting: Resource, outcome: Outcome) -> None:
        """Writes status if it differs, and records what people should know beyond it."""
        key, verdict = greeting.key, hash((greeting.uid, greeting.generation, outcome))
        settled, patch = self._settled.get(key), {}
        if self.kind.has_status_subresource:
            patch = status_patch(
                greeting, outcome, format_time(datetime.now(UTC)), self.kind.keeps_status_field
            )
        if patch:
            written = await self.write_status(greeting, patch)
            if greeting.status or settled == verdict:
                self._explain(greeting, written, tampered=settled == verdict)
        self._settled[key] = verdict
        # The first look after a restart repeats nothing that status already says.
        if not outcome.ready and outcome.reason != "Paused" and (patch or settled is not None):
            self.events.warning(greeting, outcome.reason, outcome.message)

    def _explain(self, before: Resource, after: Resource, tampered: bool) -> None:
        foreign = diff({"status": after.status}, {"status": before.status})
        others = [name for name in writers(before, foreign) if name != self.name]
        if others or (tampered and foreign):
            who = " and ".join(others) or "a writer that cannot be identified"
            self.events.warning(after, "StatusCorrected", f"Put right the status that was changed by {who}.")
        elif (paused := _says_paused(after)) != _says_paused(before):
            if paused:
                self.events.normal(after, "Paused", "The ConfigMap is left alone.")
            else:
                self.events.normal(after, "Resumed", "The ConfigMap is kept in step again.")

    def _announce(self, greeting: Resource, step: Plan) -> None:
        if step.damage:
            name = api.config_map_name(greeting.name)
            self.events.warning(
                greeting, "Restored", f"Restored ConfigMap {name}, which had been {step.damage}."
            )
        else:
            self.events.normal(greeting, "Published", step.outcome.message)


def _says_paused(greeting: Resource) -> bool:
    return any(
        condition.type == "Ready" and condition.reason == "Paused" for condition in greeting.conditions
    )
