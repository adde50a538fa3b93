"""A real Traefik on loopback, which reads the Ingresses of one namespace."""

import contextlib
import socket
import ssl
from datetime import UTC, datetime, timedelta

import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from dashboard.sandbox import fetch
from dashboard.sandbox.processes import Port, ProcessGroup
from tests.support import wait_for
from tests.support.dashboard import Session

INGRESS_CLASS = "traefik"


def certificate(host):
    """The data of a TLS Secret, signed by itself."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, host)])
    day = timedelta(days=1)
    signed = (
        x509.CertificateBuilder(
            name, name, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    return {
        "tls.crt": signed.public_bytes(Encoding.PEM).decode(),
        "tls.key": key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode(),
    }


class Traefik:
    def __init__(self, kube, namespace, folder, idle_seconds):
        kube.create(
            "/apis/networking.k8s.io/v1/ingressclasses",
            {"metadata": {"name": INGRESS_CLASS}, "spec": {"controller": "traefik.io/ingress-controller"}},
        )
        self._group, self._https, self._api = ProcessGroup(), Port(), Port()
        self._log = folder / "traefik.log"
        self.port = self._https.number
        timeouts = "--entrypoints.websecure.transport.respondingtimeouts"
        flags = [
            "--global.checknewversion=false",
            "--global.sendanonymoususage=false",
            f"--entrypoints.websecure.address=127.0.0.1:{self.port}",
            "--entrypoints.websecure.http.tls=true",
            "--entrypoints.websecure.asdefault=true",
            *(f"{timeouts}.{name}timeout={idle_seconds}s" for name in ("idle", "read")),
            f"--entrypoints.traefik.address=127.0.0.1:{self._api.number}",
            "--api.insecure=true",
            f"--providers.kubernetesingress.namespaces={namespace}",
            "--providers.providersthrottleduration=50ms",
        ]
        env = {"KUBECONFIG": str(kube.kubeconfig), "HOME": str(folder)}
        self._group.spawn([fetch("traefik") / "traefik", *flags], self._log, env=env, cwd=folder)

    def wait_for_backends(self, urls):
        def routed():
            with Session(f"http://127.0.0.1:{self._api.number}") as api:
                with contextlib.suppress(requests.ConnectionError):
                    answer = api.get("/api/http/services")
                    services = answer.json() if answer.ok else []
                    servers = [
                        s for each in services for s in each.get("loadBalancer", {}).get("servers", [])
                    ]
                    assert {server["url"] for server in servers} == set(urls), self._log.read_text()
                    return True
                return False

        wait_for(routed)

    def connect(self, host, authority):
        """A TLS connection, which fails unless Traefik shows a certificate of this authority for the host."""
        context = ssl.create_default_context(cadata=authority)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context.wrap_socket(
            socket.create_connection(("127.0.0.1", self.port), 90), server_hostname=host
        )

    def close(self):
        for part in (self._group, self._https, self._api):
            part.close()
