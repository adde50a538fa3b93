"""Sign-in behind an authenticating proxy, which names the person in the headers of every request.

Invariant: a session made this way lives only while each of its requests brings the same user and groups.
"""

import hashlib
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any

from dashboard import config
from dashboard.access.identity import RESERVED_PREFIXES, Identity

SESSION_KEY = "proxy"
SCOPE_KEY = "proxy_claim"
# A proxy checks a socket only when it opens, so after this long it has to open again.
VOUCHED_SECONDS = 300

_LONGEST_NAME = 256


@dataclass(frozen=True)
class Claim:
    """What the proxy's headers say of one request. If `problem` is set, they name nobody."""

    name: str = ""
    identity: Identity | None = None
    expires: float = 0
    problem: str = ""

    @property
    def digest(self) -> str:
        said = self.identity and (self.identity.user, self.identity.groups)
        return hashlib.sha256(repr(said).encode()).hexdigest()


def claim_of(scope: Mapping[str, Any]) -> Claim:
    claim: Claim = scope.get(SCOPE_KEY, Claim())
    return claim


def read(peer: str, headers: Iterable[tuple[bytes, bytes]]) -> Claim:
    """`peer` is the other end of the connection itself, never an address from a header."""
    settings = config.current().auth_proxy
    if settings is None:
        return Claim()
    users = [value for key, value in headers if key == settings.user_header.encode()]
    if not _is_proxy(peer, settings):
        return (
            Claim(problem=f"This request came from {peer}, which is not the sign-in proxy.")
            if users
            else Claim()
        )
    if not any(users):
        return Claim(problem=f"The proxy did not say who you are: it sent no header {settings.user_header}.")
    # A second value, or a list, is a client's own that a proxy has added to.
    name = _text(users[0]) if len(users) == 1 and b"," not in users[0] else ""
    if not name:
        return Claim(problem=f"The proxy's header {settings.user_header} does not hold one usable name.")
    if (user := settings.prefix + name).startswith(RESERVED_PREFIXES):
        return Claim(problem=f"The name {user} is reserved.")
    listed = (value.split(b",") for key, value in headers if key == settings.groups_header.encode())
    groups = (settings.prefix + group for values in listed for group in map(_text, values) if group)
    identity = Identity.of(user, (group for group in groups if not group.startswith(RESERVED_PREFIXES)))
    return Claim(name, identity, time.time() + VOUCHED_SECONDS)


def _is_proxy(peer: str, settings: config.AuthProxy) -> bool:
    try:
        address = ip_address(peer)
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return any(address in network for network in settings.addresses)


def _text(value: bytes) -> str:
    """The header's value as text, or "" if it cannot be a name."""
    try:
        name = value.strip().decode()
    except UnicodeDecodeError:
        return ""
    return name if name.isprintable() and len(name) <= _LONGEST_NAME else ""
