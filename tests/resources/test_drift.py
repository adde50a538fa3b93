"""An object differs from its manifest only where the manifest says something else."""

import pytest

from dashboard.resources.diff.drift import differences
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
        ({"hostNetwork": False, "value": "", "clusterIP": ""}, {"clusterIP": "10.0.0.1"}, []),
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
    found = differences(wanted, Resource({"spec": cluster}), SCHEMA, built_in=True)
    assert [each.field for each in found] == [f"spec.{field}" for field in fields]
