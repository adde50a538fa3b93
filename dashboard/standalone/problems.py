"""What fails or needs action now, read once from the API server."""

from dashboard.cluster.client import Client
from dashboard.cluster.connection import Connection
from dashboard.cluster.credentials import Target
from dashboard.cluster.discovery import Discovery
from dashboard.cluster.kinds import NAMESPACES
from dashboard.cluster.reading import Reader
from dashboard.judge.kinds import WITHOUT_HEALTH
from dashboard.judge.model import Judgement, Verdict
from dashboard.judge.predictions.plan import owner_of
from dashboard.resources import refs
from dashboard.resources.objects import Key
from dashboard.standalone import targets
from dashboard.standalone.explaining import NotFound, concealed
from dashboard.standalone.reads import ApiSource
from dashboard.standalone.setup import Setup


async def of_cluster(target: Target, namespace: str, setup: Setup) -> tuple[list[Judgement], list[str]]:
    """One object for each cause, the worst first, and the kinds that could not be listed.

    An empty namespace stands for all. Raises NotFound or ApiError.
    """
    client = Client(Connection(target))
    try:
        discovery, reader = Discovery(client), Reader(client)
        served = await discovery.kinds()
        wanted = await targets.resolve(targets.Request(namespace, secrets=setup.secrets), served, reader)
        found = await wanted.snapshot(reader)
        # Every namespace has a ServiceAccount, so one without objects is worth a look.
        if (
            namespace
            and not found
            and not wanted.unlisted
            and not await reader.find(NAMESPACES, Key("", namespace))
        ):
            raise NotFound(f"There is no namespace {namespace}.")
        source = ApiSource(reader, discovery, served.values(), setup)
        # A Pod counts for its workload. ConfigMaps and Secrets tell of Pods that keep an old value.
        tops = [
            each
            for ref, each in found.items()
            if ((owner := owner_of(each)) == ref or owner not in found)
            and (ref.type not in WITHOUT_HEALTH or ref.type in refs.WITH_KEYS)
        ]
        await source.gather(tops)
        judged = (source.engine.explain(each) for each in tops)
        bad = [each for each in judged if each.cause or each.verdict in (Verdict.FAILED, Verdict.HELD)]
        # The object that is nearest to a cause tells it best.
        bad.sort(key=lambda each: (each.verdict.rank, len(each.cause.path) if each.cause else 0, each.ref))
        told: dict[object, Judgement] = {}
        for each in bad:
            told.setdefault((each.cause.code, each.cause.path[-1]) if each.cause else each.ref, each)
        unread = dict.fromkeys((*wanted.unlisted, *(source.served[kind].name for kind, _ in source.refused)))
        return [concealed(source.resources, each) for each in told.values()], list(unread)
    finally:
        await client.connection.close()
