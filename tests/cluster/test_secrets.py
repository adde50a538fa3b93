"""No reader gets more of a Secret than its outline."""

import asyncio
import base64
import json

import pytest

from dashboard.cluster.cache.mirror import Mirror
from dashboard.cluster.client import Client
from dashboard.cluster.connection import Connection
from dashboard.cluster.credentials import Target
from dashboard.cluster.kinds import Kind
from dashboard.cluster.reading import Query, Reader
from dashboard.resources.objects import Key, Resource
from dashboard.resources.privacy.secrets import is_bookkeeping, outline
from tests.support.kube import core_path

SECRETS = Kind("", "v1", "secrets", "Secret")
VALUE = "correct-horse-battery"
EARLY, LATE = "2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z"


def owning(time, field, *keys):
    return {"time": time, "fieldsV1": {f"f:{field}": {".": {}} | {f"f:{key}": {} for key in keys}}}


@pytest.mark.parametrize(
    ("entries", "data"),
    [
        ([], None),
        ([owning(EARLY, "type")], {}),
        ([owning(EARLY, "data", "a"), owning(LATE, "stringData", "b")], {"a": EARLY, "b": LATE}),
        ([owning(LATE, "data", "a"), owning(EARLY, "data", "a")], {"a": EARLY}),
        ([owning(EARLY, "stringData", "a"), owning(LATE, "data", "a")], {"a": LATE}),
    ],
)
def test_managed_fields_tell_the_keys(entries, data):
    found = outline(
        {"metadata": {"managedFields": entries, "annotations": {"a": VALUE}}, "data": {"a": VALUE}}
    )
    assert found.get("data") == (data and {key: f"written {time}" for key, time in data.items()})
    assert VALUE not in json.dumps(found)


def test_helms_records_and_tokens_are_bookkeeping(kube, namespace):
    kube.service_account(namespace, "robot")
    token = {"name": "robot", "annotations": {"kubernetes.io/service-account.name": "robot"}}
    bodies = [
        {"metadata": {"name": "sh.helm.release.v1.shop.v1"}, "type": "helm.sh/release.v1"},
        {"metadata": token, "type": "kubernetes.io/service-account-token"},
        {"metadata": {"name": "db"}},
    ]
    made = [Resource(outline(kube.create(core_path(namespace, "secrets"), body))) for body in bodies]
    assert [is_bookkeeping(each) for each in made] == [True, True, False]


def test_every_read_asks_for_metadata_and_gives_the_outline(kube, namespace, proxy, monkeypatch):
    def apply(*flags, **data):
        metadata = {"name": "db", "namespace": namespace}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}
        kube.kubectl("apply", *flags, "-f", "-", input=json.dumps(secret))

    async def read():
        client, key = Client(Connection(Target.find())), Key(namespace, "db")
        reader, mirror = Reader(client), Mirror(client, lambda _: None)
        found = [await reader.find(SECRETS, key), *await reader.list(SECRETS, namespace, Query())]
        found.append(await mirror.find(SECRETS, key))
        apply("--server-side", password=VALUE, user=VALUE)
        async with asyncio.timeout(30):
            while (latest := await mirror.find(SECRETS, key)).version == found[0].version:
                mirror.changed.clear()
                await mirror.changed.wait()
        await mirror.close()
        await client.connection.close()
        return [each.raw for each in (*found, latest)]

    monkeypatch.setenv("KUBECONFIG", str(proxy.kubeconfig))
    apply(password=VALUE)
    found = asyncio.run(read())
    assert [list(each["data"]) for each in found] == [["password"]] * 3 + [["password", "user"]]
    assert VALUE not in json.dumps(found)
    assert base64.b64encode(VALUE.encode()).decode() not in json.dumps(found)
    accepted = {request.headers["Accept"] for request in proxy.seen(path="secrets")}
    assert accepted == {
        f"application/json;as=PartialObjectMetadata{each};v=v1;g=meta.k8s.io" for each in ("", "List")
    }
