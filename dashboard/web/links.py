"""Addresses of pages. Lists build many, and `reverse` would take longer than the rest of a row."""

from urllib.parse import quote, urlencode

from dashboard import config
from dashboard.resources.objects import Key

CLUSTER_SCOPE = "-"


def list_url(kind: str, **query: object) -> str:
    return with_query(f"{config.current().prefix}/resources/{kind}/", **query)


def with_query(path: str, /, **query: object) -> str:
    """Leaves out what is empty."""
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


def detail_url(kind: str, key: Key, uid: str = "") -> str:
    path = f"{list_url(kind)}{quote(key.namespace, safe='') or CLUSTER_SCOPE}/{quote(key.name, safe='')}/"
    return with_query(path, uid=uid)


def key_of(namespace: str, name: str) -> Key:
    """The key for a route's arguments."""
    return Key("" if namespace == CLUSTER_SCOPE else namespace, name)


def socket_url(page_url: str) -> str:
    prefix = config.current().prefix
    return f"{prefix}/live{page_url.removeprefix(prefix)}"
