"""Addresses of pages. Lists build many, and `reverse` would take longer than the rest of a row."""

from urllib.parse import quote, urlencode

from dashboard import config
from dashboard.resources.objects import Key

CLUSTER_SCOPE = "-"


def list_url(kind: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value}
    return f"{config.current().prefix}/resources/{kind}/" + (f"?{urlencode(given)}" if given else "")


def detail_url(kind: str, key: Key, uid: str = "") -> str:
    path = f"{list_url(kind)}{quote(key.namespace, safe='') or CLUSTER_SCOPE}/{quote(key.name, safe='')}/"
    return f"{path}?{urlencode({'uid': uid})}" if uid else path


def key_of(namespace: str, name: str) -> Key:
    """The key for a route's arguments."""
    return Key("" if namespace == CLUSTER_SCOPE else namespace, name)


def socket_url(page_url: str) -> str:
    prefix = config.current().prefix
    return f"{prefix}/live{page_url.removeprefix(prefix)}"
