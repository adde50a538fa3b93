"""Which cluster this process talks to, and as whom. The `kubernetes` package reads the credentials."""

import asyncio
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml

from dashboard.cluster.errors import NoCredentials, Unreachable

SERVICE_ACCOUNT_DIR = Path("/var/run/secrets/kubernetes.io/serviceaccount")
REREAD_SECONDS = 60.0
# A plugin may be waiting for a person to sign in.
PLUGIN_SECONDS = 300.0


def library() -> Any:
    """`kubernetes.aio`. It takes half a second to import, which commands without a cluster are spared."""
    import kubernetes.aio

    return kubernetes.aio


def _unreadable() -> tuple[type[Exception], ...]:
    return (
        library().config.ConfigException,
        OSError,
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        yaml.YAMLError,
    )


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
    def find(cls, service_account: Path = SERVICE_ACCOUNT_DIR) -> "Target":
        """KUBECONFIG if it is set, else the pod's ServiceAccount, else ~/.kube/config."""
        if not os.environ.get("KUBECONFIG") and os.environ.get("KUBERNETES_SERVICE_HOST"):
            return cls.in_cluster(service_account)
        return cls.from_kubeconfig(os.environ.get("KUBECONFIG") or "~/.kube/config")

    @classmethod
    def in_cluster(cls, folder: Path) -> "Target":
        try:
            server = _load_service_account(folder).host
            namespace = (folder / "namespace").read_text().strip()
        except _unreadable() as error:
            raise NoCredentials(
                f"Cannot use the ServiceAccount in {folder} ({error}): mount its token, or set KUBECONFIG."
            ) from error
        return cls(server, "in-cluster", namespace, service_account=folder)

    @classmethod
    def from_kubeconfig(cls, paths: str) -> "Target":
        if not any(Path(path).expanduser().is_file() for path in paths.split(os.pathsep)):
            raise NoCredentials(
                f"There is no kubeconfig at {paths}: set KUBECONFIG, or run `demo` for a local cluster."
            )
        try:
            merged = library().config.kube_config.KubeConfigMerger(paths)
            # As in kubectl, the first file that names a context decides.
            name = next(
                filter(None, (file.get("current-context") for file in merged.config_files.values())), ""
            )
            if not name:
                raise NoCredentials(f"{paths} has no current context: run `kubectl config use-context NAME`.")
            context = merged.config["contexts"].get_with_name(name)["context"]
            server = merged.config["clusters"].get_with_name(context["cluster"])["cluster"]["server"]
        except _unreadable() as error:
            raise NoCredentials(
                f"Cannot read the kubeconfig {paths}: {' '.join(str(error).split())}"
            ) from error
        return cls(server.rstrip("/"), name, context.safe_get("namespace") or "default", paths)

    async def load(self) -> tuple[Any, float]:
        """Reads the credentials afresh. Returns them and the seconds after which to read them again."""
        try:
            if not self.kubeconfig:
                return _load_service_account(self.service_account), REREAD_SECONDS
            configuration = library().client.Configuration()
            kube_config = library().config.kube_config
            loader = kube_config.KubeConfigLoader(
                kube_config.KubeConfigMerger(self.kubeconfig).config,
                active_context=self.context,
                config_base_path=None,
            )
            await asyncio.wait_for(loader.load_and_set(configuration), PLUGIN_SECONDS)
        except TimeoutError:
            raise self._plugin_failed(f"did not answer within {PLUGIN_SECONDS:g} s") from None
        except _unreadable() as error:
            raise Unreachable(f"Cannot read the credentials of context {self.context}: {error}") from error
        # The loader only logs a plugin's failure, and requests would go out as an anonymous user.
        if "exec" in (loader._user or ()) and not (configuration.api_key or configuration.cert_file):
            raise self._plugin_failed("gave no credentials")
        if expiry := getattr(loader, "exec_plugin_expiry", None):
            return configuration, max(1.0, 0.9 * (expiry - datetime.now(UTC)).total_seconds())
        return configuration, REREAD_SECONDS

    def _plugin_failed(self, how: str) -> Unreachable:
        return Unreachable(
            f"The credential plugin of context {self.context} {how}: "
            f"run `kubectl --context {self.context} version` to see why, or to sign in again."
        )


def _load_service_account(folder: Path) -> Any:
    configuration = library().client.Configuration()
    loader = library().config.incluster_config.InClusterConfigLoader(
        str(folder / "token"), str(folder / "ca.crt"), try_refresh_token=False
    )
    loader.load_and_set(configuration)
    return configuration
