"""Which proxy a request goes through, by the rules of Go, and so of kubectl."""

import os
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL

SOCKS = ("socks5", "socks5h")


def parse(value: str) -> URL | None:
    """The proxy's URL, or None if the value is not one."""
    try:
        url = URL(value if "://" in value else f"http://{value}")
    except ValueError:
        return None
    return url if url.host and url.scheme in ("http", "https", *SOCKS) else None


def from_environment(server: URL) -> str:
    """HTTPS_PROXY or HTTP_PROXY. Empty for loopback, and for what NO_PROXY covers."""
    host = (server.raw_host or "").lower()
    address = _address(host)
    if host == "localhost" or (address and address.is_loopback):
        return ""
    if any(_covers(entry.strip(), host, server.port) for entry in _variable("NO_PROXY").lower().split(",")):
        return ""
    return _variable(f"{server.scheme.upper()}_PROXY")


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host.strip("[]"))
    except ValueError:
        return None


def _covers(entry: str, host: str, port: int | None) -> bool:
    address = _address(host)
    if entry == "*":
        return True
    if "/" in entry:
        try:
            return address is not None and address in ip_network(entry, strict=False)
        except ValueError:
            return False
    if ":" in entry and _address(entry) is None:
        entry, _, only_port = entry.rpartition(":")
        if only_port != str(port):
            return False
    if address is not None or not entry:
        return address is not None and address == _address(entry)
    # A name covers itself and its subdomains. With a leading dot, it covers only those.
    name = entry[1:] if entry.startswith("*.") else entry
    return host.endswith(name) if name.startswith(".") else host == name or host.endswith(f".{name}")
