"""The settings that operators make, read from the environment. docs/operate/settings.md lists them."""

import functools
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from difflib import get_close_matches
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path
from typing import Any, TypeVar

import platformdirs
from django.core.exceptions import ImproperlyConfigured

from dashboard.cluster.credentials import SERVICE_ACCOUNT_DIR
from dashboard.config import database, destinations, parsers
from dashboard.judge.context import Settings
from dashboard.judge.health.overrides import parse_overrides
from dashboard.judge.health.rulefiles import Rules
from dashboard.resources.privacy.redaction import Pattern

T = TypeVar("T")

# Writes go out under the dashboard's own account, so only an operator adds to this, never an installed app.
DEFAULT_EDITABLE_KINDS = ("greetings.k8s.test.io",)

_PREFIX = "DASHBOARD_"
_READ_ELSEWHERE = ("DASHBOARD_DATA_DIR", "DASHBOARD_KUBERNETES_VERSION", "DASHBOARD_CORPUS")
# What Kubernetes puts into a pod for a Service whose name starts with "dashboard".
_SERVICE_LINK = re.compile(r"\w+_(SERVICE_(HOST|PORT\w*)=|PORT_\d+_(TCP|UDP|SCTP)|PORT=(tcp|udp|sctp)://)")


@dataclass(frozen=True)
class Oidc:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    scopes: str
    auth_params: dict[str, str]
    username_claim: str
    groups_claim: str
    prefix: str
    ca_file: Path | None


@dataclass(frozen=True)
class AuthProxy:
    addresses: tuple[IPv4Network | IPv6Network, ...]
    user_header: str
    groups_header: str
    """Both in lower case. Empty if the proxy sends no groups."""
    prefix: str


@dataclass(frozen=True)
class Config:
    data_dir: Path
    debug: bool
    secret_key: str = field(repr=False)
    url: parsers.PublicUrl | None
    cluster: str
    contexts: tuple[str, ...]
    kinds: tuple[str, ...] | None
    """None stands for the kinds of the installed apps."""
    editable_kinds: tuple[str, ...] | None
    """None stands for DEFAULT_EDITABLE_KINDS."""
    secrets: str
    """`metadata` or `off`."""
    namespaces: tuple[str, ...]
    lease_namespace: str
    service_account_dir: Path
    judging: Settings
    """The rules for judging, by group and kind."""
    database: dict[str, Any] = field(repr=False)
    history_days: int
    history_revisions: int
    history_mb: int | None
    history_buffer_mb: int
    history_off: tuple[str, ...]
    history_redact: tuple[tuple[str, Pattern], ...]
    """Each pattern with the kind that it is for, or "" for all."""
    audit_days: int
    notify: tuple[destinations.Destination, ...]
    sockets_per_user: int
    trusted_proxies: tuple[IPv4Network | IPv6Network, ...]
    token_signin: bool
    oidc: Oidc | None
    auth_proxy: AuthProxy | None
    staff_groups: tuple[str, ...]
    metrics_bind: tuple[str, int] | None
    writers_bind: tuple[str, int] | None
    writers_dir: Path
    log_format: str
    apps: tuple[str, ...]
    warnings: tuple[str, ...]
    personal: bool = False
    """The cluster is served by `open`, to the one person whose kubeconfig it is."""
    edit: bool = False
    """Whether `open` was started with --edit."""

    @property
    def prefix(self) -> str:
        return self.url.prefix if self.url else ""


@functools.cache
def current() -> Config:
    return load(os.environ)


def data_dir(environ: Mapping[str, str]) -> Path:
    chosen = environ.get("DASHBOARD_DATA_DIR") or platformdirs.user_data_path("greetings-dashboard")
    try:
        return Path(chosen).expanduser().absolute()
    except RuntimeError:
        raise ImproperlyConfigured(
            f"DASHBOARD_DATA_DIR: the home folder in {chosen!r} is unknown. Write the whole path."
        ) from None


def load(environ: Mapping[str, str]) -> Config:
    """Raises ImproperlyConfigured with the name of a bad setting and the fix."""
    known = set(_READ_ELSEWHERE)

    def read(name: str, parse: Callable[[str], T], default: T) -> T:
        known.add(name)
        value = environ.get(name, "").strip()
        try:
            return parse(value) if value else default
        except ValueError as error:
            raise ImproperlyConfigured(f"{name}: {error}") from None

    oidc = Oidc(
        issuer=read("DASHBOARD_OIDC_ISSUER", parsers.issuer, ""),
        client_id=read("DASHBOARD_OIDC_CLIENT_ID", str, ""),
        client_secret=read("DASHBOARD_OIDC_CLIENT_SECRET", str, ""),
        scopes=read("DASHBOARD_OIDC_SCOPES", parsers.scopes, "openid email profile"),
        auth_params=read("DASHBOARD_OIDC_AUTH_PARAMS", parsers.auth_params, {}),
        username_claim=read("DASHBOARD_OIDC_USERNAME_CLAIM", str, "email"),
        groups_claim=read("DASHBOARD_OIDC_GROUPS_CLAIM", str, "groups"),
        prefix=read("DASHBOARD_OIDC_PREFIX", parsers.name_prefix, "oidc:"),
        ca_file=read("DASHBOARD_OIDC_CA_FILE", parsers.pem_file, None),
    )
    if bool(oidc.issuer) != bool(oidc.client_id):
        missing = "CLIENT_ID" if oidc.issuer else "ISSUER"
        raise ImproperlyConfigured(
            f"DASHBOARD_OIDC_{missing}: OpenID Connect needs it. Copy it from the provider."
        )
    auth_proxy = AuthProxy(
        addresses=read("DASHBOARD_AUTH_PROXIES", parsers.auth_proxies, ()),
        user_header=read("DASHBOARD_AUTH_PROXY_USER_HEADER", parsers.header, "x-forwarded-user"),
        groups_header=read("DASHBOARD_AUTH_PROXY_GROUPS_HEADER", parsers.header_or_none, ""),
        prefix=read("DASHBOARD_AUTH_PROXY_PREFIX", parsers.name_prefix, "proxy:"),
    )
    no_kinds: tuple[str, ...] | None = () if "DASHBOARD_EDITABLE_KINDS" in environ else None
    return Config(
        data_dir=data_dir(environ),
        debug=read("DASHBOARD_DEBUG", parsers.flag, False),
        secret_key=read("DASHBOARD_SECRET_KEY", parsers.secret, ""),
        url=read("DASHBOARD_URL", parsers.public_url, None),
        cluster=read("DASHBOARD_CLUSTER", str, ""),
        contexts=read("DASHBOARD_CONTEXTS", parsers.items, ()),
        kinds=read("DASHBOARD_KINDS", parsers.kinds, None),
        editable_kinds=read("DASHBOARD_EDITABLE_KINDS", parsers.editable_kinds, no_kinds),
        secrets=read("DASHBOARD_SECRETS", parsers.secrets, "off"),
        namespaces=read("DASHBOARD_NAMESPACES", parsers.namespaces, ()),
        lease_namespace=read("DASHBOARD_LEASE_NAMESPACE", parsers.namespace, ""),
        service_account_dir=read("DASHBOARD_SERVICE_ACCOUNT_DIR", Path, SERVICE_ACCOUNT_DIR),
        judging=Settings(
            grace=timedelta(seconds=read("DASHBOARD_GRACE_SECONDS", parsers.seconds, 30)),
            lag=timedelta(seconds=read("DASHBOARD_LAG_SECONDS", parsers.count, 30)),
            rules=Rules(
                read("DASHBOARD_HEALTH", parse_overrides, Rules())
                | read("DASHBOARD_HEALTH_RULES", parsers.health_rules, Rules())
            ),
        ),
        database=read("DATABASE_URL", database.postgresql, database.sqlite(data_dir(environ))),
        history_days=read("DASHBOARD_HISTORY_DAYS", parsers.count, 30),
        history_revisions=read("DASHBOARD_HISTORY_REVISIONS", parsers.count, 200),
        history_mb=read("DASHBOARD_HISTORY_MB", parsers.megabytes, None),
        history_buffer_mb=read("DASHBOARD_HISTORY_BUFFER_MB", parsers.count, 64),
        history_off=read("DASHBOARD_HISTORY_OFF", parsers.any_kinds, ()),
        history_redact=read("DASHBOARD_HISTORY_REDACT", parsers.redactions, parsers.redactions("default")),
        audit_days=read("DASHBOARD_AUDIT_DAYS", parsers.count, 400),
        notify=read("DASHBOARD_NOTIFY", destinations.parse, ()),
        sockets_per_user=read("DASHBOARD_SOCKETS_PER_USER", parsers.count, 100),
        trusted_proxies=read("DASHBOARD_TRUSTED_PROXIES", parsers.networks, ()),
        token_signin=read("DASHBOARD_TOKEN_SIGNIN", parsers.flag, True),
        oidc=oidc if oidc.issuer else None,
        auth_proxy=auth_proxy if auth_proxy.addresses else None,
        staff_groups=read("DASHBOARD_STAFF_GROUPS", parsers.items, ()),
        metrics_bind=read("DASHBOARD_METRICS_BIND", parsers.address, None),
        writers_bind=read("DASHBOARD_WRITERS_BIND", parsers.address, None),
        writers_dir=read("DASHBOARD_WRITERS_DIR", Path, data_dir(environ) / "writers"),
        log_format=read("DASHBOARD_LOG_FORMAT", parsers.log_format, "text"),
        apps=read("DASHBOARD_APPS", parsers.apps, ()),
        warnings=_unknown(environ, known),  # last, when `known` is complete
    )


def _unknown(environ: Mapping[str, str], known: set[str]) -> tuple[str, ...]:
    # With the prefix that they share, all names would look alike.
    spellings = {name.removeprefix(_PREFIX): name for name in known}
    warnings = []
    for name in sorted(environ.keys() - known):
        if name.startswith(_PREFIX) and not _SERVICE_LINK.match(f"{name}={environ[name]}"):
            close = get_close_matches(name.removeprefix(_PREFIX).upper(), spellings, n=1)
            advice = (
                f"Did you mean {spellings[close[0]]}?" if close else "docs/operate/settings.md lists them."
            )
            warnings.append(f"{name} is not a setting, and is ignored. {advice}")
    return tuple(warnings)
