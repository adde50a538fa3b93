"""An object differs from its manifest only where the manifest says something else."""

import json

import pytest

from dashboard.resources.diff.drift import confirmed, differences, may_be_default, removals
from dashboard.resources.editable import LAST_APPLIED
from dashboard.resources.objects import Resource
from dashboard.resources.schema import Schema

PORTS = {"x-kubernetes-list-map-keys": ["port", "protocol"]}
SIZE = {"$ref": "#/components/schemas/io.k8s.apimachinery.pkg.api.resource.Quantity"}
LABELS = {"additionalProperties": {"type": "string"}}
SCHEMA = Schema({"properties": {"spec": {"properties": {"ports": PORTS, "size": SIZE, "labels": LABELS}}}})


@pytest.mark.parametrize(
    ("manifest", "cluster", "fields"),
    [
        ({"a": 1, "b": None, "c": {}, "d": []}, {"a": 1.0, "b": 2, "more": 3}, []),
        ({"a": 1}, {"a": True}, ["a"]),
        (
            {"size": "1024Mi", "limits": {"cpu": 0.5, "x": "1e3"}},
            {"size": "1Gi", "limits": {"cpu": "500m", "x": "1k"}},
            [],
        ),
        ({"size": "1G", "value": "1000m"}, {"size": "1Gi", "value": "1"}, ["size", "value"]),
        (
            {"runAsUser": 0, "labels": {"a": ""}, "value": ""},
            {"value": "x"},
            ["runAsUser", "labels.a", "value"],
        ),
        ({"ports": [{"port": 80}]}, {"ports": [{"port": 1}, {"port": 80, "protocol": "TCP"}]}, []),
        (
            {"ports": [{"port": 80, "protocol": "UDP"}]},
            {"ports": [{"port": 80, "protocol": "TCP"}]},
            ["ports[80]"],
        ),
        ({"env": [{"name": "a", "value": "1"}]}, {"env": [{"name": "b"}, {"name": "a"}]}, ["env[a].value"]),
        (
            {"args": ["a"], "command": ["a", "b"]},
            {"args": ["a", "b"], "command": ["a", "c"]},
            ["args", "command[1]"],
        ),
        ({"tolerations": [{"key": "a"}]}, {"tolerations": [{"key": "b"}, {"key": "a"}]}, []),
        ({"tolerations": [{"key": "a"}]}, {"tolerations": [{"key": "b"}]}, ["tolerations"]),
    ],
)
def test_only_what_the_manifest_sets_is_compared_and_by_value(manifest, cluster, fields):
    wanted = Resource({"metadata": {"namespace": "a"}, "spec": manifest, "status": {"ready": False}})
    found = differences(wanted, Resource({"spec": cluster}), SCHEMA)
    assert [each.field for each in found] == [f"spec.{field}" for field in fields]


def test_an_empty_value_differs_only_if_the_server_would_write_it():
    manifest = Resource({"metadata": {}, "spec": {"hostNetwork": False, "clusterIP": "", "value": ""}})
    found = Resource({"metadata": {}, "spec": {"clusterIP": "10.0.0.1", "value": "x"}})
    changes = differences(manifest, found, SCHEMA)
    applied = Resource({"metadata": {}, "spec": {"clusterIP": "10.0.0.1"}})
    assert [each.field for each in confirmed(changes, applied, found, SCHEMA)] == ["spec.value"]
    # Without the right to ask, kubectl's note says what was applied.
    note = json.dumps({"spec": {"hostNetwork": False, "clusterIP": ""}})
    noted = Resource(found.raw | {"metadata": {"annotations": {LAST_APPLIED: note}}})
    assert [each.field for each in changes if not may_be_default(each, noted)] == ["spec.value"]


@pytest.mark.parametrize("server_side", [False, True])
def test_what_was_applied_before_and_is_still_there_is_a_removal(server_side):
    spec = {"a": 1, "b": 2, "env": [{"name": "x"}, {"name": "y"}]}
    items = {f'k:{{"name":"{name}"}}': {"f:name": {}} for name in "xy"}
    manager = {"operation": "Apply", "fieldsV1": {"f:spec": {"f:a": {}, "f:b": {}, "f:env": items}}}
    note = {"annotations": {LAST_APPLIED: json.dumps({"spec": spec})}}
    found = Resource(
        {"metadata": {"managedFields": [manager]} if server_side else note, "spec": spec | {"c": 3}}
    )
    manifest = Resource({"spec": {"a": 1, "env": [{"name": "x"}]}})
    assert [each.field for each in removals(manifest, found, SCHEMA)] == ["spec.b", "spec.env[y]"]
