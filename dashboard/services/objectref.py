from typing import NamedTuple

from dashboard.resources.objects import Key


class ObjectRef(NamedTuple):
    """An object that has a page. With a uid, one of that name that may be gone."""

    kind: str
    key: Key
    uid: str = ""
