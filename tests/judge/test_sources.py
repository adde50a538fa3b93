"""Every source keeps one contract, and so the engine says the same on each."""

import asyncio
import contextlib
from datetime import UTC, datetime

import pytest

from dashboard import config
from dashboard.cluster.client import Client
from dashboard.cluster.connection import Connection
from dashboard.cluster.credentials import Target
from dashboard.cluster.discovery import Discovery
from dashboard.cluster.reading import Reader
from dashboard.indexes.judgements import JudgementIndex
from dashboard.judge.engine import Engine
from dashboard.judge.memory import MemorySource
from dashboard.judge.predictions.overlay import Overlay
from dashboard.judge.source import Source
from dashboard.resources.objects import Resource
from dashboard.resources.refs import CONFIG_MAP, EVENT, GroupKind, Ref
from dashboard.runtime.cluster import Role, RunningCluster
from dashboard.standalone.reads import ApiSource
from dashboard.standalone.setup import Setup
from tests.support.kube import core_path
from tests.support.workloads import bare_pod, config_map

UNSERVED = GroupKind("example.com", "Nothing")


@pytest.fixture(scope="module")
def objects(kube):
    """A running Pod that read two ConfigMaps, of which one is gone, and an Event about it."""
    namespace = kube.create_namespace()
    reads = [{"configMapRef": {"name": name}} for name in ("there", "gone")]
    there = kube.create(core_path(namespace, "configmaps"), config_map("there", mode="a"))
    pod = kube.create(core_path(namespace, "pods"), bare_pod("one", envFrom=reads))
    state = {"running": {"startedAt": pod["metadata"]["creationTimestamp"]}}
    app = {"name": "app", "ready": True, "restartCount": 0, "image": "a", "imageID": "", "state": state}
    pod = kube.patch(f"{core_path(namespace, 'pods')}/one/status", {"status": {"containerStatuses": [app]}})
    about = {
        "apiVersion": "v1",
        "kind": "Pod",
        "namespace": namespace,
        "name": "one",
        "uid": pod["metadata"]["uid"],
    }
    event = {"metadata": {"name": "one.1"}, "involvedObject": about, "reason": "Started"}
    return [Resource(each) for each in (pod, there, kube.create(core_path(namespace, "events"), event))]


@contextlib.asynccontextmanager
async def in_memory(objects, whole):
    engine = Engine(source := MemorySource(whole, {}), lambda: datetime.now(UTC))
    for each in objects:
        source.put(each)
        if Ref.of(each).type != EVENT:
            engine.put(each)
    engine.settle()
    yield engine


@contextlib.asynccontextmanager
async def api_reads(objects, target):
    client = Client(Connection(target))
    discovery = Discovery(client)
    source = ApiSource(Reader(client), discovery, (await discovery.kinds()).values(), Setup())
    source.events(objects[0])
    await source.gather(objects[:2])
    yield source.engine
    await client.connection.close()


@contextlib.asynccontextmanager
async def stores(objects, target):
    settings = config.load(
        {"DASHBOARD_KINDS": "pods,configmaps", "DASHBOARD_NAMESPACES": objects[0].namespace}
    )
    cluster = RunningCluster(target, settings, Role.WEB)
    index = JudgementIndex(cluster)
    cluster.start()
    async with asyncio.timeout(30):
        while not (cluster.kube.has_loaded() and index.source.events(objects[0])):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    index.engine.settle(afresh=True)
    yield index.engine
    await cluster.kube.stop()


@contextlib.asynccontextmanager
async def laid_over(objects, _):
    pod, there, event = objects
    base = MemorySource(True, {})
    for each in (pod, event, Resource(there.raw | {"metadata": there.metadata | {"name": "gone"}})):
        base.put(each)
    laid = {Ref.of(there): there, CONFIG_MAP.named(pod.namespace, "gone"): None}
    engine = Engine(Overlay(base, lambda kind, namespace: None, laid), lambda: datetime.now(UTC))
    for each in (pod, there):
        engine.put(each)
    engine.settle()
    yield engine


SOURCES = {
    "a file": lambda objects, _: in_memory(objects, whole=False),
    "a trace": lambda objects, _: in_memory(objects, whole=True),
    "API reads": api_reads,
    "the stores": stores,
    "manifests over a trace": laid_over,
}


@pytest.mark.parametrize("name", SOURCES)
def test_it_answers_what_it_has_and_claims_nothing_else(name, objects, kube):
    pod, there, _ = objects
    gone, is_whole = CONFIG_MAP.named(pod.namespace, "gone"), name != "a file"

    async def check():
        async with SOURCES[name](objects, Target.from_kubeconfig(str(kube.kubeconfig))) as engine:
            source = engine.source
            assert (source.read(Ref.of(there)).raw["data"], source.read(gone)) == ({"mode": "a"}, None)
            assert source.knows(CONFIG_MAP, pod.namespace) == is_whole
            assert source.knows(UNSERVED, pod.namespace) == name.endswith("a trace")
            assert [list(each.digests) for each in source.versions(Ref.of(there))] == [["mode"]]
            assert source.versions(gone) == ([] if is_whole else None)
            assert [each.reason for each in source.events(pod)] == ["Started"]
            assert source.is_current(Ref.of(pod)) and source.lease(pod) is None
            said = [each.evidence for each in engine.explain(pod).findings]
            assert said == ["Pod one could not start again: ConfigMap gone is gone."] * is_whole
            assert source.events(there) == ([] if is_whole else None)

    asyncio.run(check())


def test_every_source_is_under_this_contract_and_inherits_no_answer():
    assert {each.__name__ for each in Source.__subclasses__()} == {
        "MemorySource",
        "ApiSource",
        "StoreSource",
        "Overlay",
    }
    assert Source.__abstractmethods__ == {name for name in vars(Source) if not name.startswith("_")}
