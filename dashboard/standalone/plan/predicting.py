"""Answers a prediction's questions from the API server, until it has none left."""

from collections.abc import Awaitable, Callable, Iterable, Sequence

from dashboard.cluster import batches
from dashboard.cluster.discovery import Discovery
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.cluster.reading import Reader
from dashboard.judge import predictions
from dashboard.judge.predictions.model import Admission, Forecast, Image, Step
from dashboard.resources import refs
from dashboard.resources.objects import Resource
from dashboard.resources.refs import GroupKind, Ref
from dashboard.standalone.reads import ApiSource
from dashboard.standalone.setup import Setup
from dashboard.standalone.targets import is_outage

AskImage = Callable[[str], Awaitable[Image]]


class Predictor:
    def __init__(
        self, reader: Reader, served: Iterable[Kind], setup: Setup, images: AskImage | None = None
    ) -> None:
        self._source = ApiSource(reader, Discovery(reader.client), served, setup)
        self._reader, self._setup, self._ask_image = reader, setup, images
        self._admissions: dict[Ref, Admission] = {}
        self._untried: dict[Ref, Resource] = {}
        self._images: dict[str, Image] = {}

    async def predict(self, steps: Sequence[Step]) -> list[Forecast]:
        """Raises ApiError for an outage."""
        source = self._source
        made = [each for found in await batches.each(self._made_by, steps) for each in found]
        steps = [*made, *steps]
        while True:
            self._untried = {}
            found = predictions.predict(steps, source, self, self._reader.client.connection.now())
            # While a question is open, a Pod may still name what turns out not to be there.
            if not await source.answer() and not await batches.each(self._admit, self._untried.items()):
                return found
            for (kind, _), error in (source.refused | source.unlisted).items():
                if is_outage(error, kind):
                    raise error

    def listed(self, kind: GroupKind, namespace: str) -> list[Resource] | None:
        return self._source.listed(kind, namespace)

    def admitted(self, ref: Ref, pod: Resource) -> Admission | None:
        self._untried |= {} if ref in self._admissions else {ref: pod}
        return self._admissions.get(ref)

    def image(self, name: str) -> Image | None:
        if self._ask_image:
            self._source.ask(("image", name), self._look_up, self._ask_image, name)
        return self._images.get(name)

    async def _look_up(self, ask: AskImage, name: str) -> None:
        self._images[name] = await ask(name)

    async def _admit(self, untried: tuple[Ref, Resource]) -> None:
        ref, pod = untried
        try:
            self._admissions[ref] = Admission(
                await self._reader.try_create(self._source.served[refs.POD], pod)
            )
        except ApiError as error:
            if is_outage(error, refs.POD) and "webhook" not in error.message:
                raise
            self._admissions[ref] = Admission(None, error.status, error.message)

    async def _made_by(self, step: Step) -> list[Step]:
        """The writes that a bundled controller would make in answer to a step."""
        kind = self._source.served.get(step.ref.type)
        if not step.is_written or not (bundled := kind and self._setup.bundled.get(kind.name)):
            return []
        found = []
        for made in map(Resource, bundled.makes(step.after or step.before or Resource({}))):
            ref = Ref.of(made)
            try:
                before = await self._reader.find(self._source.served[ref.type], ref.key)
            except ApiError as error:
                if is_outage(error, ref.type):
                    raise
                found.append(
                    Step(
                        ref,
                        None,
                        made,
                        made_by=step.ref,
                        unchecked=(f"who reads {ref}, which cannot be read",),
                    )
                )
                continue
            if before or step.after:
                found.append(Step(ref, before, made if step.after else None, made_by=step.ref))
        return found
