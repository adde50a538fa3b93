"""Which cluster this process talks to, and as whom.

Invariant: a library's errors may quote credentials, so none is repeated, chained or logged.
"""

import base64
import os
import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from yarl import URL

from dashboard.cluster.auth import kubeconfig, oidc, plugins, proxies
from dashboard.cluster.auth.kubeconfig import Context, Headers, KubeconfigError
from dashboard.cluster.auth.tls import Tls, expiry_of
from dashboard.cluster.errors import NoCredentials, Unreachable
from dashboard.cluster.transport import Route
from dashboard.resources.objects import format_time, text
from dashboard.resources.shell import Kubectl

SERVICE_ACCOUNT_DIR = Path("/var/run/secrets/kubernetes.io/serviceaccount")
DEFAULT_KUBECONFIG = "~/.kube/config"
REREAD_SECONDS = 60.0
# A plugin may be waiting for a person to sign in.
PLUGIN_SECONDS = 300.0


@dataclass(frozen=True)
class Credentials:
    route: Route
    headers: Headers = field(default_factory=list, repr=False)
    lifetime: float = REREAD_SECONDS
    """The seconds after which the credentials are read again."""
    renewal: str = ""
    """Advice on how a person gets new credentials."""
    expiry: datetime | None = None
    from_plugin: plugins.ExecCredential | None = None

    def advice(self) -> str:
        expired = self.expiry is not None and self.expiry < datetime.now(UTC)
        return (
            f"They expired at {format_time(self.expiry)}. " if self.expiry and expired else ""
        ) + self.renewal

    def with_token(self, token: str, renewal: str) -> "Credentials":
        if not token.strip().isprintable():
            raise KubeconfigError("the token holds a line break or another control character")
        headers = [*self.headers, ("Authorization", f"Bearer {token.strip()}")]
        return replace(self, headers=headers, renewal=renewal, expiry=oidc.expiry_of(token))

    def with_certificate(self, certificate: bytes, key: bytes, renewal: str) -> "Credentials":
        route = replace(self.route, tls=replace(self.route.tls, certificate=certificate, key=key))
        return replace(self, route=route, renewal=renewal, expiry=expiry_of(certificate))

    def until(self, moment: float) -> "Credentials":
        return replace(self, lifetime=max(1.0, min(self.lifetime, moment - time.time())))


@dataclass(frozen=True)
class Target:
    """A cluster and the place of its credentials.

    The context is fixed when the process starts, so `kubectl config use-context` in another
    terminal never moves a running dashboard to another cluster.
    """

    server: str
    context: str
    namespace: str
    kubeconfig: str = ""
    service_account: Path = SERVICE_ACCOUNT_DIR

    @classmethod
    def find(
        cls, service_account: Path = SERVICE_ACCOUNT_DIR, context: str = "", kubeconfig: str = ""
    ) -> "Target":
        """`kubeconfig`, else KUBECONFIG, else ~/.kube/config, else the pod's ServiceAccount."""
        paths = kubeconfig or os.environ.get("KUBECONFIG")
        if not paths and not context and os.environ.get("KUBERNETES_SERVICE_HOST") and not _has_default():
            return cls.in_cluster(service_account)
        return cls.from_kubeconfig(paths or DEFAULT_KUBECONFIG, context)

    @classmethod
    def in_cluster(cls, folder: Path) -> "Target":
        try:
            server = _load_service_account(folder).host
            namespace = (folder / "namespace").read_text().strip()
        except OSError:
            raise NoCredentials(
                f"Cannot use the ServiceAccount in {folder}: mount its token, ca.crt and namespace, "
                "or set KUBECONFIG."
            ) from None
        return cls(server, "in-cluster", namespace, service_account=folder)

    @classmethod
    def from_kubeconfig(cls, paths: str, context: str = "") -> "Target":
        """The named context, or else the current one."""
        if not any(Path(path).expanduser().is_file() for path in paths.split(os.pathsep)):
            raise NoCredentials(
                f"There is no kubeconfig at {paths}: set KUBECONFIG, or run `demo` for a local cluster."
            )
        try:
            found = kubeconfig.read(paths, context)
        except KubeconfigError as error:
            raise NoCredentials(f"Cannot use the kubeconfig {paths}: {error}.") from None
        return cls(found.server, found.name, found.namespace, paths)

    @property
    def kubectl(self) -> Kubectl:
        """kubectl's flags. They name the file, as contexts often share a name, unless there are several."""
        if not self.kubeconfig:
            return Kubectl()
        file = Path(self.kubeconfig).expanduser().absolute()
        implied = os.pathsep in self.kubeconfig or str(file) == os.path.expanduser(DEFAULT_KUBECONFIG)  # noqa: PTH111 (it never raises)
        return Kubectl(self.context, "" if implied else str(file))

    async def load(self, anonymous: bool = False, refused: Credentials | None = None) -> Credentials:
        """Reads the credentials afresh, or for `anonymous` only the way to the server. Raises Unreachable.

        A plugin's last answer is used again while it lasts, unless it is the one that was `refused`.
        """
        try:
            if not self.kubeconfig:
                return self._of_service_account(anonymous)
            context = kubeconfig.read(self.kubeconfig, self.context)
            if context.server != self.server:
                raise Unreachable(
                    f"Context {self.context} now points at {context.server}: restart to follow it."
                )
            credentials = _of_cluster(context)
            return credentials if anonymous else await self._of_user(context, credentials, refused)
        except KubeconfigError as error:
            raise Unreachable(f"Cannot read the credentials of context {self.context}: {error}.") from None
        except plugins.PluginError as error:
            raise Unreachable(
                f"The credential plugin of context {self.context} {error}. "
                f"Run `kubectl --context {self.context} version` to see why, or to sign in again."
            ) from None

    def _of_service_account(self, anonymous: bool) -> Credentials:
        folder = self.service_account
        try:
            authority, token = (folder / "ca.crt").read_bytes(), _load_service_account(folder).token
        except OSError:
            raise KubeconfigError(f"{folder} lacks the token or ca.crt") from None
        credentials = Credentials(Route(Tls(authority), _proxy(self.server, "")))
        renewal = "Check that the pod's ServiceAccount exists. If it was made again, replace the pod."
        return credentials if anonymous else credentials.with_token(token.removeprefix("bearer "), renewal)

    async def _of_user(
        self, context: Context, found: Credentials, refused: Credentials | None
    ) -> Credentials:
        user = context.user
        headers = [*found.headers, *context.impersonation()]
        found = replace(found, headers=headers, renewal=f"It has none: add them to {user}.")
        # As in kubectl, a user's credentials never travel without TLS.
        secure = self.server.startswith("https:")
        if secure and (certificate := user.content("client-certificate")):
            if not (key := user.content("client-key")):
                raise KubeconfigError(f"{user} lacks the field client-key")
            found = found.with_certificate(certificate, key, f"Put a new client certificate into {user}.")
        if secure and (token := context.token()):
            place = "the tokenFile of " if user.fields.get("tokenFile") else ""
            return found.with_token(token, f"Put a new token into {place}{user}.")
        if secure and user.fields.get("auth-provider"):
            token = await oidc.id_token(self.kubeconfig, context)
            found = found.with_token(token, f"Sign in to the provider again, and save the tokens in {user}.")
            return found.until(found.expiry.timestamp() - oidc.EARLY_SECONDS) if found.expiry else found
        if secure and user.fields.get("exec") and not (found.route.tls.certificate or context.login):
            answer = await plugins.credential(
                context, PLUGIN_SECONDS, refused.from_plugin if refused else None
            )
            renewal = (
                f"Sign in again with its plugin's tool. To check: `kubectl --context {self.context} version`."
            )
            found = replace(found, from_plugin=answer).until(answer.renew_at)
            if answer.certificate:
                found = found.with_certificate(answer.certificate, answer.key, renewal)
            return found.with_token(answer.token, renewal) if answer.token else found
        if context.login:
            basic = ("Authorization", f"Basic {base64.b64encode(context.login.encode()).decode()}")
            return replace(found, headers=[*headers, basic], renewal=f"Check the password of {user}.")
        return found


def _has_default() -> bool:
    """Whether ~/.kube/config chooses a cluster. A broken one counts, so that its error is shown."""
    try:
        if found := os.path.isfile(os.path.expanduser(DEFAULT_KUBECONFIG)):  # noqa: PTH111, PTH113 (they never raise)
            kubeconfig.read(DEFAULT_KUBECONFIG)
    except KubeconfigError as error:
        return not isinstance(error, kubeconfig.NoCurrentContext)
    return found


def _of_cluster(context: Context) -> Credentials:
    cluster = context.cluster
    tls = Tls(
        authority=cluster.content("certificate-authority"),
        server_name=text(cluster.fields.get("tls-server-name")),
        insecure=cluster.fields.get("insecure-skip-tls-verify") is True,
    )
    if tls.insecure and tls.authority:
        raise KubeconfigError(f"{cluster} has both a CA and insecure-skip-tls-verify. Remove one")
    route = Route(tls, _proxy(context.server, text(cluster.fields.get("proxy-url"))))
    return Credentials(
        route, [("Accept-Encoding", "identity")] if cluster.fields.get("disable-compression") else []
    )


def _proxy(server: str, own: str) -> URL | None:
    if not (value := own or proxies.from_environment(URL(server))):
        return None
    if proxy := proxies.parse(value):
        return proxy
    where = "proxy-url" if own else "the proxy in the environment"
    raise KubeconfigError(f"{where} is not an http, https or socks5 address")


def _load_service_account(folder: Path) -> Any:
    """The client's loader, with the `host` and the current `token`. Raises OSError.

    Each call loads anew. The loader's own refresh keeps a refused token for a minute, where kubectl
    reads the file again at once. Importing the client takes 0.2 s and 18 MB, which only a pod pays.
    """
    from kubernetes.aio import client, config

    loader = config.incluster_config.InClusterConfigLoader(str(folder / "token"), str(folder / "ca.crt"))
    try:
        loader.load_and_set(client.Configuration())
    except (config.ConfigException, ValueError):
        raise OSError(f"{folder} holds no usable ServiceAccount") from None
    return loader
