"""etcd, kube-apiserver and kube-controller-manager, with all their state in one private folder.

Every process inherits the folder's lock, so whoever gets the lock knows that nothing uses the data.
Only the API server and the simulated node have ports, on loopback: etcd listens on sockets in the folder.
"""

import http.client
import json
import os
import shutil
import signal
import ssl
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Self

from dashboard.sandbox import locks, node
from dashboard.sandbox.credentials import CONTROLLER_MANAGER, Credentials, write_private
from dashboard.sandbox.errors import SandboxError
from dashboard.sandbox.processes import Port, ProcessGroup, terminate
from dashboard.sandbox.programs import kubernetes_programs

PATIENCE = 120

# etcd wants host:port even for a socket, and makes a file of that name in its working folder.
ETCD_CLIENTS = "unix://etcd:2379"
ETCD_PEERS = "unix://etcd:2380"

NODE = node.NAME

CONTROLLERS = ("garbagecollector", "namespace", "resourcequota", "clusterrole-aggregation")
WORKLOAD_CONTROLLERS = (
    *("deployment", "replicaset", "replicationcontroller", "statefulset", "daemonset", "job", "cronjob"),
    *("ttl-after-finished", "podgc", "disruption", "endpointslice", "horizontalpodautoscaling"),
    *("persistentvolume-binder", "pvc-protection", "pv-protection"),
    # Admission gives every Pod a ServiceAccount, and a volume with the ConfigMap kube-root-ca.crt.
    *("serviceaccount", "root-ca-cert-publisher"),
)
CLIENT_FLAGS = (
    "--kubeconfig=controller-manager.kubeconfig",
    "--secure-port=0",
    "--leader-elect=false",
    "--kube-api-qps=500",
    "--kube-api-burst=1000",
)

AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "users": ["system:apiserver"]},
        # Reviews are questions, although they are sent as creates.
        {
            "level": "None",
            "resources": [{"group": "authorization.k8s.io"}, {"group": "authentication.k8s.io"}],
        },
        {"level": "Metadata", "verbs": ["create", "update", "patch", "delete", "deletecollection"]},
    ],
}


class ControlPlane:
    """A context manager, or `start()` and `stop()`.

    `crds` are applied on every start. `audit` logs each write to `audit_log`. A plane that is not
    `durable` keeps its data over a restart but not over a power cut, and writes faster.

    `workloads` adds kube-scheduler, the workload controllers and a simulated node, on which `backoff` is
    the first wait in seconds after a crash or a failed pull.
    """

    def __init__(
        self,
        folder: Path,
        *,
        name: str = "sandbox",
        crds: Sequence[Path] = (),
        audit: bool = False,
        durable: bool = True,
        apiserver_flags: Sequence[str] = (),
        workloads: bool = False,
        backoff: float = 10,
    ) -> None:
        self.folder = folder.absolute()
        self.name = name
        self.kubeconfig = self.folder / "kubeconfig"
        self.audit_log = self.folder / "audit.log"
        self.credentials = Credentials(self.folder)
        self.programs: dict[str, Path] = {}
        self.port = 0
        self._crds = crds
        self._audit = audit
        self._durable = durable
        self._apiserver_flags = apiserver_flags
        self._workloads = workloads
        self._backoff = backoff
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._cleanup = ExitStack()

    @property
    def url(self) -> str:
        return f"https://127.0.0.1:{self.port}"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        try:
            self._claim_folder()
            self.programs = kubernetes_programs()
            self._write_configuration()
            self._start_etcd()
            self._start_apiserver()
            if self._workloads:
                self._start_node()
            self._start_scheduler()
            for crd in self._crds:
                self.kubectl("apply", "-f", str(crd))
                self.wait_until(partial(self._established, crd), f"{crd.name} to be served")
            self.restart_controller_manager()
            if self._workloads:
                self._wait_for_node()
                account = "/api/v1/namespaces/default/serviceaccounts/default"
                self.wait_until(partial(self._answers, account), "the default ServiceAccount")
        except BaseException as error:
            self.stop()
            if isinstance(error, OSError):
                raise SandboxError(
                    f"Could not use {error.filename or self.folder} ({error.strerror}); "
                    "correct that and start again."
                ) from error
            raise

    def stop(self) -> None:
        with self._cleanup:
            for program in (NODE, "kube-scheduler", "kube-controller-manager", "kube-apiserver", "etcd"):
                self._stop(program)

    def kill(self) -> None:
        """Stops at once, for a plane whose data is not needed again."""
        self._running.clear()
        self._cleanup.close()

    def stop_apiserver(self) -> None:
        """The controller manager and scheduler go too: one that is still starting would give up for good."""
        self._stop("kube-scheduler")
        self._stop("kube-controller-manager")
        self._stop("kube-apiserver")

    def start_apiserver(self) -> None:
        """Brings them back, with the same address and credentials."""
        self._start_apiserver()
        self._start_scheduler()
        self.restart_controller_manager()

    def restart_node(self) -> None:
        self._stop(NODE)
        self._start_node()
        self._wait_for_node()

    def back_up_etcd(self, target: Path) -> None:
        """Copies etcd's data while it is paused, which gives what a power cut would leave."""
        etcd = self._running["etcd"]
        etcd.send_signal(signal.SIGSTOP)
        try:
            shutil.copytree(self.folder / "etcd", target)
        finally:
            etcd.send_signal(signal.SIGCONT)

    def restore_etcd(self, backup: Path) -> None:
        """Takes the cluster back to a backup, resourceVersions included."""
        self.stop_apiserver()
        self._stop("etcd")
        shutil.rmtree(self.folder / "etcd")
        shutil.copytree(backup, self.folder / "etcd")
        self._start_etcd()
        self.start_apiserver()

    def restart_controller_manager(self) -> None:
        """Garbage collection covers a new CRD right after this; otherwise only within 30 s."""
        self._stop("kube-controller-manager")
        controllers = CONTROLLERS + WORKLOAD_CONTROLLERS if self._workloads else CONTROLLERS
        self._spawn(
            "kube-controller-manager",
            f"--controllers={','.join(controllers)}",
            # The default is a folder of the system, which it would try to make.
            "--flex-volume-plugin-dir=volume-plugins",
            f"--horizontal-pod-autoscaler-sync-period={1.5 * self._backoff}s",
            *CLIENT_FLAGS,
        )

    def run_kubectl(self, *args: str, input: str | None = None) -> subprocess.CompletedProcess[str]:
        """Runs kubectl as the administrator, without touching anything in the user's ~/.kube."""
        own = {"KUBECONFIG": str(self.kubeconfig), "KUBECACHEDIR": str(self.folder / "cache")}
        return subprocess.run(
            [self.programs["kubectl"], *args],
            input=input or "",
            capture_output=True,
            encoding="utf-8",
            env=_environment() | own | {"KUBERC": "off"},
        )

    def kubectl(self, *args: str, input: str | None = None) -> str:
        result = self.run_kubectl(*args, input=input)
        if result.returncode:
            raise SandboxError(f"kubectl {' '.join(args)} failed: {' '.join(result.stderr.split())}")
        return result.stdout

    def wait_until(self, condition: Callable[[], bool], what: str) -> None:
        """Gives up as soon as one of the plane's processes has died."""
        deadline = time.monotonic() + PATIENCE
        while not condition():
            for program, process in self._running.items():
                if process.poll() is not None:
                    raise SandboxError(
                        f"{program} stopped with status {process.returncode}; "
                        f"the reason is at the end of {self._log(program)}."
                    )
            if time.monotonic() > deadline:
                raise SandboxError(f"Waited {PATIENCE} s for {what}; the logs are in {self.folder}.")
            time.sleep(0.05)

    def _claim_folder(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.chmod(0o700)
        # The processes of an owner that was just killed need a moment to go.
        lock = locks.acquire(self.folder / "lock", timeout=2)
        if lock is None:
            raise SandboxError(f"A control plane is already running in {self.folder}; stop that one first.")
        self._lock = self._cleanup.enter_context(lock)
        self._group = self._cleanup.enter_context(closing(ProcessGroup()))
        for log in self.folder.glob("*.log"):
            log.unlink()

    def _write_configuration(self) -> None:
        # The last port is tried first, so that a copy of the kubeconfig goes on working.
        port_file = self.folder / "port"
        last = port_file.read_text() if port_file.exists() else ""
        port = Port(int(last) if last.isdecimal() else 0)
        self._cleanup.callback(port.close)
        self.port = port.number
        write_private(port_file, str(self.port))

        keys = self.credentials
        keys.ensure()
        if self._workloads:
            keys.ensure_kubelet_client()
        write_private(self.kubeconfig, keys.kubeconfig(self.name, self.url, keys.token()))
        write_private(
            self.folder / "controller-manager.kubeconfig",
            keys.kubeconfig(self.name, self.url, keys.token(CONTROLLER_MANAGER)),
        )
        if self._audit:
            write_private(self.folder / "audit-policy.json", json.dumps(AUDIT_POLICY))

    def _start_etcd(self) -> None:
        socket = self.folder / ETCD_CLIENTS.removeprefix("unix://")
        socket.unlink(missing_ok=True)
        self._spawn(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={ETCD_CLIENTS}",
            f"--advertise-client-urls={ETCD_CLIENTS}",
            f"--listen-peer-urls={ETCD_PEERS}",
            f"--initial-advertise-peer-urls={ETCD_PEERS}",
            f"--initial-cluster=default={ETCD_PEERS}",
            "--enable-grpc-gateway=false",
            # A single member has nobody to wait for in an election. A faster heartbeat would cost CPU.
            "--election-timeout=500",
            *([] if self._durable else ["--unsafe-no-fsync"]),
        )
        self.wait_until(socket.exists, "etcd to listen")

    def _start_apiserver(self) -> None:
        keys = self.credentials
        audit = ["--audit-policy-file=audit-policy.json", "--audit-log-path=audit.log"]
        kubelet = [
            f"--kubelet-certificate-authority={keys.ca.name}",
            f"--kubelet-client-certificate={keys.kubelet_client.name}",
            f"--kubelet-client-key={keys.kubelet_client.name}",
            f"--proxy-client-cert-file={keys.kubelet_client.name}",
            f"--proxy-client-key-file={keys.kubelet_client.name}",
        ]
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={ETCD_CLIENTS}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            f"--tls-cert-file={keys.certificate.name}",
            f"--tls-private-key-file={keys.key.name}",
            f"--token-auth-file={keys.tokens.name}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={keys.service_account_key.name}",
            f"--service-account-signing-key-file={keys.service_account_key.name}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--endpoint-reconciler-type=none",
            *(kubelet if self._workloads else ["--disable-admission-plugins=ServiceAccount"]),
            "--shutdown-watch-termination-grace-period=1s",
            "--profiling=false",
            *([*audit, "--audit-log-maxsize=10000"] if self._audit else []),
            *self._apiserver_flags,
        )
        self.wait_until(
            lambda: self._answers("/readyz") and self._answers("/api/v1/namespaces/default"),
            "kube-apiserver to be ready",
        )

    def _start_scheduler(self) -> None:
        if self._workloads:
            self._spawn("kube-scheduler", *CLIENT_FLAGS)

    def _start_node(self) -> None:
        (self.folder / node.REGISTERED).unlink(missing_ok=True)
        # The node runs this very copy of the code, installed or not.
        root = str(Path(__file__).parents[2])
        arguments = ("-m", node.__name__, str(self.folder), self.url, str(self._backoff))
        self._spawn(NODE, *arguments, executable=sys.executable, PYTHONPATH=root)

    def _wait_for_node(self) -> None:
        self.wait_until((self.folder / node.REGISTERED).exists, "the simulated node to register")

    def _spawn(self, program: str, *flags: str, executable: str = "", **variables: str) -> None:
        self._running[program] = self._group.spawn(
            [executable or self.programs[program], *flags],
            self._log(program),
            cwd=self.folder,
            # etcd 3.4 refuses to start on Arm without this variable.
            env=_environment() | {"ETCD_UNSUPPORTED_ARCH": "arm64"} | variables,
            pass_fds=[self._lock.fileno()],
        )

    def _stop(self, program: str) -> None:
        if process := self._running.pop(program, None):
            # Only etcd holds state; the others get a moment to end their watches.
            terminate(process, patience=10 if program == "etcd" else 3)

    def _log(self, program: str) -> Path:
        return self.folder / f"{program}.log"

    def _answers(self, path: str) -> bool:
        context = ssl.create_default_context(cafile=self.credentials.ca)
        with closing(http.client.HTTPSConnection("127.0.0.1", self.port, timeout=5, context=context)) as api:
            try:
                api.request("GET", path, headers={"Authorization": f"Bearer {self.credentials.token()}"})
                return api.getresponse().status == 200
            except (OSError, http.client.HTTPException):
                return False

    def _established(self, crd: Path) -> bool:
        # `kubectl wait` fails outright on a CRD that has no conditions yet.
        result = self.run_kubectl("wait", "--for=condition=Established", "--timeout=5s", "-f", str(crd))
        return result.returncode == 0


def _environment() -> dict[str, str]:
    """The user's environment, less what would configure these programs or point them elsewhere."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("ETCD_", "KUBE"))}
