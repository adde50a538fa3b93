"""How values from the cluster are put into columns, so that no content can fail a write."""

import re
import zlib

import orjson

from dashboard.cluster.cache.vocabulary import POD_VOCABULARY
from dashboard.resources.objects import Json, Resource, shorten
from dashboard.resources.refs import POD

MAX_INTEGER = 2**63 - 1
# RBAC kinds allow any name. At four bytes a character, this much still fits in a PostgreSQL index.
NAME_CHARACTERS = 512

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def pack(value: Json) -> bytes:
    """JSON, compressed with zlib. PostgreSQL's `jsonb` and `text` refuse the NUL that a string may hold."""
    packer = zlib.compressobj(zdict=POD_VOCABULARY) if value.get("kind") == POD.kind else zlib.compressobj()
    return packer.compress(orjson.dumps(value)) + packer.flush()


def unpack(data: bytes | memoryview) -> Resource:
    """A stream's header says whether it needs the dictionary."""
    return Resource(orjson.loads(zlib.decompressobj(zdict=POD_VOCABULARY).decompress(data)) if data else {})


def clean(text: str, limit: int) -> str:
    return _UNSTORABLE.sub("\ufffd", shorten(text, limit))


def clamp(number: int | None) -> int | None:
    return None if number is None else max(-MAX_INTEGER, min(number, MAX_INTEGER))
