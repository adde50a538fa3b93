"""Snapshots as the database holds them."""

import hashlib
import json
import zlib

from dashboard.cluster.cache.vocabulary import POD_VOCABULARY
from dashboard.history.storage import pack, unpack

POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "web", "annotations": {"note": "a\x00b"}},
    "spec": {"containers": [{"name": "app", "terminationMessagePath": "/dev/termination-log"}]},
}


def test_the_dictionary_of_stored_pods_never_changes():
    assert (
        hashlib.sha256(POD_VOCABULARY).hexdigest()
        == "f0ed8c10ce3ed33209738bb245c81ad809aff72c2edcf2946f53378a029c09ea"
    )


def test_a_pod_opens_whether_or_not_it_was_packed_with_the_dictionary():
    plain = zlib.compress(json.dumps(POD).encode())
    assert unpack(plain).raw == unpack(memoryview(pack(POD))).raw == POD
    assert len(pack(POD)) < len(plain)


def test_other_kinds_need_no_dictionary():
    assert json.loads(zlib.decompress(pack({"kind": "ConfigMap"}))) == {"kind": "ConfigMap"}
