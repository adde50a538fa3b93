"""Reads the value of one setting. A ValueError says what is wrong and what to write instead."""

import importlib.util
import re
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from urllib.parse import urlsplit

from dashboard.cluster import kind_patterns
from dashboard.judge.health.rulefiles import Rules, parse_rules
from dashboard.resources import manifests
from dashboard.resources.objects import DNS_LABEL
from dashboard.resources.privacy.redaction import Pattern
from dashboard.resources.privacy.sensitive import CREDENTIALS

_ENVIRONMENT_VALUES = tuple(
    f"**.{name}.*.env.*.value" for name in ("containers", "initContainers", "ephemeralContainers")
)
# The code flow depends on these.
_OWN_AUTH_PARAMS = re.compile(r"client_id|redirect_uri|response_(type|mode)|scope|state|nonce|code_\w+")
_DOMAIN = rf"{DNS_LABEL.pattern}(\.{DNS_LABEL.pattern})*"


@dataclass(frozen=True)
class PublicUrl:
    scheme: str
    host: str
    """With its port, unless that is the scheme's default; as in a Host header."""
    hostname: str
    prefix: str
    """Empty, or a path with a leading slash and no trailing one."""

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.host}"


def items(value: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (item.strip() for item in value.split(",")))))


def flag(value: str) -> bool:
    if value.lower() not in ("1", "true", "yes", "0", "false", "no"):
        raise ValueError(f"{value!r} is neither true nor false. Write one of the two.")
    return value.lower() in ("1", "true", "yes")


def count(value: str) -> int:
    if not (value.isascii() and value.isdigit() and 1 <= int(value) <= 30_000):
        raise ValueError(f"{value!r} is out of range. Write a whole number from 1 to 30000.")
    return int(value)


def megabytes(value: str) -> int:
    if not (value.isascii() and value.isdigit() and len(value) < 10 and int(value)):
        raise ValueError(f"{value!r} is not a size. Write a whole number of megabytes, such as 4000.")
    return int(value)


def redactions(value: str) -> tuple[tuple[str, Pattern], ...]:
    found = []
    for item in items(value):
        kind, _, path = item.rpartition(":")
        if path in ("default", "credentials"):
            found.append((kind.lower(), CREDENTIALS))
        for each in {"default": _ENVIRONMENT_VALUES, "credentials": (), "none": ()}.get(path, (path,)):
            steps = tuple(step.replace("\\.", ".") for step in re.split(r"(?<!\\)\.", each))
            if len(steps) < 2 or not all(steps) or steps[-1] == "**" or "[" in each:
                raise ValueError(
                    f"{item!r} is not a path. Write it like spec.users.*.password or configmaps:data.*."
                )
            found.append((kind.lower(), steps))
    return tuple(found)


def networks(value: str) -> tuple[IPv4Network | IPv6Network, ...]:
    try:
        return tuple(ip_network(item, strict=False) for item in items(value))
    except ValueError as error:
        raise ValueError(f"{error}. Write addresses or ranges, such as 10.244.0.0/16.") from None


def auth_proxies(value: str) -> tuple[IPv4Network | IPv6Network, ...]:
    found = networks(value)
    if any(network.prefixlen == 0 for network in found):
        raise ValueError("that range lets anyone sign in as anyone. Name only the proxy's own addresses.")
    return found


def header(value: str) -> str:
    if not re.fullmatch(r"[a-zA-Z][a-zA-Z0-9-]*", value):
        raise ValueError(f"{value!r} is not the name of a header. Write it like X-Forwarded-Email.")
    return value.lower()


def header_or_none(value: str) -> str:
    return "" if value == "-" else header(value)


def issuer(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme != "https" and (parts.scheme, parts.hostname) not in (
        ("http", "localhost"),
        ("http", "127.0.0.1"),
    ):
        raise ValueError(
            "it is not an https address. Write the issuer exactly as the provider's tokens name it."
        )
    return value


def scopes(value: str) -> str:
    return " ".join(dict.fromkeys(["openid", *value.replace(",", " ").split()]))


def auth_params(value: str) -> dict[str, str]:
    params = {}
    for item in items(value):
        match = re.fullmatch(r"([\w.-]+) *= *([^&]+)", item, re.ASCII)
        if not match:
            raise ValueError(
                "it is not a list of NAME=VALUE. Write it like access_type=offline,prompt=consent."
            )
        if _OWN_AUTH_PARAMS.fullmatch(match[1]):
            raise ValueError(f"the dashboard sets {match[1]} itself. Take it out of the list.")
        params[match[1]] = match[2]
    return params


def name_prefix(value: str) -> str:
    if value.startswith(("system:", "dashboard:")):
        raise ValueError(
            "names that start with system: or dashboard: are reserved. Choose another, such as oidc:."
        )
    return "" if value == "-" else value


def health_rules(value: str) -> Rules:
    try:
        with Path(value).open("rb") as file:
            return parse_rules(file.read(manifests.MAX_BYTES + 1))
    except OSError as error:
        raise ValueError(
            f"{value[:200]} cannot be read: {error.strerror}. Name a YAML file of rules."
        ) from None
    except manifests.ManifestError as error:
        raise ValueError(f"{value}: {error}") from None


def pem_file(value: str) -> Path:
    if not Path(value).is_file():
        raise ValueError(f"there is no file {value}. Name a file of PEM certificates.")
    return Path(value)


def secret(value: str) -> str:
    if len(value) < 50:
        raise ValueError("it is shorter than 50 characters. Make one with `openssl rand -hex 32`.")
    return value


def namespace(value: str) -> str:
    if not DNS_LABEL.fullmatch(value):
        raise ValueError(
            f"{value!r} is not the name of a namespace. Use lower-case letters, digits and dashes."
        )
    return value


def namespaces(value: str) -> tuple[str, ...]:
    return tuple(map(namespace, items(value)))


def any_kinds(value: str) -> tuple[str, ...]:
    groups = {"@workloads": kind_patterns.WORKLOADS + kind_patterns.POLICIES}
    names = tuple(dict.fromkeys(name for item in items(value.lower()) for name in groups.get(item, [item])))
    for name in names:
        if not re.fullmatch(rf"\*|(\*\.)?{_DOMAIN}", name):
            raise ValueError(
                f"{name!r} is not a kind. Write plural.group, such as deployments.apps, or @workloads."
            )
    return names


def kinds(value: str) -> tuple[str, ...]:
    if kind_patterns.SECRETS in (names := any_kinds(value)):
        raise ValueError("DASHBOARD_SECRETS says whether Secrets are watched. Take them out of the list.")
    return names


def secrets(value: str) -> str:
    if value.lower() not in ("metadata", "off"):
        raise ValueError(f"{value!r} is not a way to treat Secrets. Write metadata or off.")
    return value.lower()


def editable_kinds(value: str) -> tuple[str, ...]:
    if "@workloads" in items(value.lower()):
        raise ValueError("'@workloads' is a group. Name each kind that may be written.")
    names = kinds(value)
    for name in names:
        if kind_patterns.is_wildcard(name):
            raise ValueError(f"{name!r} is a wildcard. Name each kind that may be written.")
        if not kind_patterns.can_be_editable(name):
            raise ValueError(f"the right to write {name} amounts to the cluster. Take it out of the list.")
    return names


def public_url(value: str) -> PublicUrl:
    problem = ValueError(
        "it is not a plain http or https address. Write it like https://ops.example.com/greetings."
    )
    try:
        parts = urlsplit(value)
        port = parts.port
    except ValueError:
        raise problem from None
    if (
        parts.scheme not in ("http", "https")
        or not parts.hostname
        or parts.query
        or parts.fragment
        or parts.username
    ):
        raise problem
    prefix = parts.path.rstrip("/")
    if not re.fullmatch(r"(/[\w~-][\w.~-]*)*", prefix, re.ASCII):
        raise problem
    hostname = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    default_port = port in (None, 443 if parts.scheme == "https" else 80)
    return PublicUrl(parts.scheme, hostname if default_port else f"{hostname}:{port}", hostname, prefix)


def address(value: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:([\w.-]+)|\[([0-9a-fA-F:.]+)\]):(\d{1,5})", value, re.ASCII)
    if not match or not 0 < int(match[3]) < 65536:
        raise ValueError(f"{value!r} is not HOST:PORT. Write it like 127.0.0.1:9090 or [::]:9090.")
    return match[1] or match[2], int(match[3])


def log_format(value: str) -> str:
    if value.lower() not in ("text", "json"):
        raise ValueError(f"{value!r} is not a log format. Write text or json.")
    return value.lower()


def apps(value: str) -> tuple[str, ...]:
    """Modules or AppConfig classes, as in INSTALLED_APPS."""
    for name in items(value):
        if not all(part.isidentifier() for part in name.split(".")):
            raise ValueError(f"{name!r} is not a Python module's name. Write it like passwords or shop.apps.")
        if importlib.util.find_spec(name.partition(".")[0]) is None:
            raise ValueError(f"Python cannot find {name}. Install it, or add its folder to PYTHONPATH.")
    return items(value)


def seconds(value: str) -> int:
    return 0 if value == "0" else count(value)
