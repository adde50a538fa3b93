"""What the client does to requests for Secrets, and to their answers.

Invariant: the API server is asked for a Secret's metadata alone, and a caller gets only its outline.
"""

import re
from collections.abc import Mapping

from dashboard.cluster import codec
from dashboard.resources.objects import Json, mapping, mappings
from dashboard.resources.privacy.secrets import outline

_LIST = re.compile(r"/api/v1(?:/namespaces/[^/]+)?/secrets")


def are_at(path: str) -> bool:
    return bool(_LIST.fullmatch(path) or _LIST.fullmatch(path.rpartition("/")[0]))


def narrowed(method: str, path: str, params: Mapping[str, str], accept: str) -> tuple[Mapping[str, str], str]:
    """The parameters and the Accept header to send. It offers no plain JSON to fall back on."""
    if "as=Table" in accept:
        params, form = {**params, "includeObject": "Metadata"}, "Table"
    elif not _LIST.fullmatch(path) or "watch" in params or method == "POST":
        form = "PartialObjectMetadata"
    else:
        form = "PartialObjectMetadataList"
    return params, f"application/json;as={form};v=v1;g=meta.k8s.io"


def outlined(answer: Json) -> Json:
    """An answer about Secrets: one of them, a list, a Table or a Status."""
    if answer.get("kind") == "Status":
        return answer
    if "rows" in answer:
        rows = mappings(answer["rows"])
        return answer | {"rows": [row | {"object": outline(mapping(row.get("object")))} for row in rows]}
    if "items" in answer:
        return answer | {"items": [outline(item) for item in mappings(answer["items"])]}
    return outline(answer)


def outlined_line(line: bytes) -> bytes:
    """A line of a watch. One that is not JSON stays unreadable, and loses its content."""
    try:
        event = mapping(codec.loads(line))
    except ValueError:
        return b"?"
    return codec.dumps({"type": event.get("type"), "object": outlined(mapping(event.get("object")))})
