"""The settings that operators make, read from the environment. docs/settings.md lists them."""

import functools
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import platformdirs
from django.core.exceptions import ImproperlyConfigured

from dashboard import database
from dashboard.resources.health import Override, parse_overrides
from dashboard.resources.redaction import Pattern

T = TypeVar("T")

_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_ENVIRONMENT_VALUES = tuple(
    f"**.{name}.*.env.*.value" for name in ("containers", "initContainers", "ephemeralContainers")
)
_DOMAIN = rf"{_LABEL}(\.{_LABEL})*"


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


@dataclass(frozen=True)
class Config:
    data_dir: Path
    debug: bool
    secret_key: str
    url: PublicUrl | None
    cluster: str
    kinds: tuple[str, ...] | None
    """None stands for the kinds of the installed apps, here and in `editable_kinds`."""
    editable_kinds: tuple[str, ...] | None
    namespaces: tuple[str, ...]
    lease_namespace: str
    service_account_dir: Path
    health: dict[str, Override]
    lag_seconds: int
    database: dict[str, Any]
    history_days: int
    history_revisions: int
    history_buffer_mb: int
    history_off: tuple[str, ...]
    history_redact: tuple[tuple[str, Pattern], ...]
    """Each pattern with the kind that it is for, or "" for all."""
    audit_days: int

    @property
    def prefix(self) -> str:
        return self.url.prefix if self.url else ""


@functools.cache
def current() -> Config:
    return load(os.environ)


def data_dir(environ: Mapping[str, str]) -> Path:
    chosen = environ.get("DASHBOARD_DATA_DIR") or platformdirs.user_data_path("greetings-dashboard")
    return Path(chosen).expanduser().absolute()


def load(environ: Mapping[str, str]) -> Config:
    """Raises ImproperlyConfigured with the name of a bad setting and the fix."""

    def read(name: str, parse: Callable[[str], T], default: T) -> T:
        value = environ.get(name, "").strip()
        try:
            return parse(value) if value else default
        except ValueError as error:
            raise ImproperlyConfigured(f"{name}: {error}") from None

    no_kinds: tuple[str, ...] | None = () if "DASHBOARD_EDITABLE_KINDS" in environ else None
    return Config(
        data_dir=data_dir(environ),
        debug=read("DASHBOARD_DEBUG", _flag, False),
        secret_key=read("DASHBOARD_SECRET_KEY", _secret, ""),
        url=read("DASHBOARD_URL", _url, None),
        cluster=read("DASHBOARD_CLUSTER", str, ""),
        kinds=read("DASHBOARD_KINDS", _kinds, None),
        editable_kinds=read("DASHBOARD_EDITABLE_KINDS", _kinds, no_kinds),
        namespaces=read("DASHBOARD_NAMESPACES", lambda value: tuple(map(_namespace, _items(value))), ()),
        lease_namespace=read("DASHBOARD_LEASE_NAMESPACE", _namespace, ""),
        service_account_dir=read(
            "DASHBOARD_SERVICE_ACCOUNT_DIR", Path, Path("/var/run/secrets/kubernetes.io/serviceaccount")
        ),
        health=read("DASHBOARD_HEALTH", parse_overrides, {}),
        lag_seconds=read("DASHBOARD_LAG_SECONDS", _count, 30),
        database=read("DATABASE_URL", database.postgresql, database.sqlite(data_dir(environ))),
        history_days=read("DASHBOARD_HISTORY_DAYS", _count, 30),
        history_revisions=read("DASHBOARD_HISTORY_REVISIONS", _count, 200),
        history_buffer_mb=read("DASHBOARD_HISTORY_BUFFER_MB", _count, 64),
        history_off=read("DASHBOARD_HISTORY_OFF", _kinds, ()),
        history_redact=read("DASHBOARD_HISTORY_REDACT", _redactions, _redactions("default")),
        audit_days=read("DASHBOARD_AUDIT_DAYS", _count, 400),
    )


def _items(value: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (item.strip() for item in value.split(",")))))


def _flag(value: str) -> bool:
    if value.lower() not in ("1", "true", "yes", "0", "false", "no"):
        raise ValueError(f"{value!r} is neither true nor false. Write one of the two.")
    return value.lower() in ("1", "true", "yes")


def _count(value: str) -> int:
    if not (value.isascii() and value.isdigit() and 1 <= int(value) <= 30_000):
        raise ValueError(f"{value!r} is out of range. Write a whole number from 1 to 30000.")
    return int(value)


def _redactions(value: str) -> tuple[tuple[str, Pattern], ...]:
    found = []
    for item in _items(value):
        kind, _, path = item.rpartition(":")
        for each in {"default": _ENVIRONMENT_VALUES, "none": ()}.get(path, (path,)):
            steps = tuple(step.replace("\\.", ".") for step in re.split(r"(?<!\\)\.", each))
            if len(steps) < 2 or not all(steps) or steps[-1] == "**" or "[" in each:
                raise ValueError(
                    f"{item!r} is not a path. Write it like spec.users.*.password or configmaps:data.*."
                )
            found.append((kind.lower(), steps))
    return tuple(found)


def _secret(value: str) -> str:
    if len(value) < 32:
        raise ValueError("it is shorter than 32 characters. Make one with `openssl rand -hex 32`.")
    return value


def _namespace(value: str) -> str:
    if not re.fullmatch(_LABEL, value):
        raise ValueError(
            f"{value!r} is not the name of a namespace. Use lower-case letters, digits and dashes."
        )
    return value


def _kinds(value: str) -> tuple[str, ...]:
    names = _items(value.lower())
    for name in names:
        if not re.fullmatch(_DOMAIN, name):
            raise ValueError(f"{name!r} is not a kind. Write plural.group, such as deployments.apps.")
    return names


def _url(value: str) -> PublicUrl:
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
