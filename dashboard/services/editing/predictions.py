"""What would come of a person's write, judged from what they may read. It never holds a write up."""

import asyncio
import hashlib
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.cluster.reading import Query, Reader
from dashboard.judge.predictions import summary
from dashboard.judge.predictions.images import UNASKED
from dashboard.judge.predictions.model import Action, Forecast, Step
from dashboard.resources.objects import Key, Resource
from dashboard.resources.refs import Ref
from dashboard.resources.rollouts import Restart
from dashboard.services.caller import Caller
from dashboard.services.objectref import ObjectRef
from dashboard.services.setup import standalone_setup
from dashboard.standalone.plan.predicting import Predictor

log = logging.getLogger(__name__)

PREDICTION_SECONDS = 3.0
_PLAIN_ROWS = 5
_IMAGES = "whether images exist, which only the command plan --images asks"


class Row(NamedTuple):
    forecast: Forecast
    link: ObjectRef | None


@dataclass(frozen=True)
class Predicted:
    forecasts: list[Forecast] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    """Every objection and finding, and a few of the other writes."""
    problem: str = ""
    """Why there is no prediction."""

    @property
    def objections(self) -> str:
        """A digest of them. Empty if there is none."""
        told = [(each.ref, each.summary) for each in self.forecasts if each.objects]
        return hashlib.sha256(repr(sorted(told)).encode()).hexdigest()[:16] if told else ""

    @property
    def unchecked(self) -> list[str]:
        return [_IMAGES if each == UNASKED else each for each in summary.unchecked(self.forecasts)]


class StaleWorkload(NamedTuple):
    """Its Pods keep an old value until they restart."""

    ref: Ref
    restartable: ObjectRef | None
    """None if the person cannot restart it from here."""
    command: str


def step_of(before: Resource | None, after: Resource | None) -> Step:
    named = after or before
    assert named is not None
    ref = Ref.of(named)
    return Step(ref._replace(name=ref.name or str(named.metadata.get("generateName"))), before, after)


async def predict(caller: Caller, steps: Iterable[Step]) -> Predicted:
    cluster, deadline = caller.cluster, asyncio.get_running_loop().time() + PREDICTION_SECONDS
    try:
        async with asyncio.timeout_at(deadline):
            predictor = Predictor(
                _OwnReader(caller, deadline), cluster.kube.served.values(), standalone_setup()
            )
            forecasts = await predictor.predict(list(steps))
    except TimeoutError:
        return Predicted(problem=f"It took more than {PREDICTION_SECONDS:g} s.")
    except ApiError as error:
        return Predicted(problem=error.message)
    except Exception:  # a draft may hold anything, and its save must go on
        log.exception("A prediction failed")
        return Predicted(problem="It failed, and the server's log says why.")
    told = summary.notable(forecasts)
    shown = told[: sum(each.is_marked for each in told) + _PLAIN_ROWS]
    rows = [Row(each, _link(caller, each.ref) if each.action is Action.NONE else None) for each in shown]
    return Predicted(forecasts, rows)


async def stale_workloads(caller: Caller, predicted: Predicted) -> list[StaleWorkload]:
    found = []
    for ref in dict.fromkeys(ref for each in predicted.forecasts for ref in each.stale):
        link, kinds = _link(caller, ref), {kind.type: kind for kind in caller.cluster.kube.served.values()}
        if ref.type in kinds and kinds[ref.type].name in Restart.kinds:
            obstacle = await caller.obstacle("patch", kinds[ref.type], *ref.key)
            command = f"kubectl rollout restart {ref.kind.lower()}/{ref.name} -n {ref.namespace}"
            found.append(StaleWorkload(ref, None if obstacle else link, command))
    return found


def _link(caller: Caller, ref: Ref) -> ObjectRef | None:
    watch = caller.cluster.judgements.source.caches.get(ref.type)
    return ObjectRef(watch.name, ref.key) if watch and caller.cluster.shows(watch.name) else None


class _OwnReader(Reader):
    """Reads with the dashboard's account, but only what the person may read, and only until the deadline."""

    def __init__(self, caller: Caller, deadline: float) -> None:
        super().__init__(caller.cluster.kube.client)
        self._caller, self._deadline = caller, deadline

    async def find(self, kind: Kind, key: Key) -> Resource | None:
        async with asyncio.timeout_at(self._deadline):
            if not await self._caller.rights.allows("list", kind, key.namespace):
                await self._require("get", kind, *key)
            elif not self._caller.cluster.covers(key.namespace):
                raise _forbidden("get", kind)
            return await super().find(kind, key)

    async def try_create(self, kind: Kind, resource: Resource) -> Resource:
        async with asyncio.timeout_at(self._deadline):
            await self._require("create", kind, resource.namespace)
            return await super().try_create(kind, resource)

    async def list(self, kind: Kind, namespace: str, query: Query) -> list[Resource]:
        async with asyncio.timeout_at(self._deadline):
            await self._require("list", kind, namespace)
            return await super().list(kind, namespace, query)

    async def _require(self, verb: str, kind: Kind, namespace: str, name: str = "") -> None:
        watched = self._caller.cluster.kube.namespaces
        is_covered = not kind.namespaced or not watched or namespace in watched
        if not is_covered or not await self._caller.rights.allows(verb, kind, namespace, name):
            raise _forbidden(verb, kind)


def _forbidden(verb: str, kind: Kind) -> ApiError:
    """In the API server's words."""
    return ApiError(403, "Forbidden", f'The user cannot {verb} resource "{kind.plural}".')
