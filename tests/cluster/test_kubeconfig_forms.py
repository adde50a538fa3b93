"""Each form of kubeconfig is tried with kubectl and with the dashboard, on the same file."""

import asyncio
import base64
import contextlib
import http.server
import json
import os
import pty
import ssl
import subprocess
import sys
import threading
import traceback
from types import SimpleNamespace
from urllib.parse import parse_qs

import psutil
import pytest
import uvloop
import yaml
from cryptography.hazmat.primitives.asymmetric import rsa
from yarl import URL

from dashboard.cluster import credentials
from dashboard.cluster.auth import proxies
from dashboard.cluster.client import Client
from dashboard.cluster.connection import Connection
from dashboard.cluster.credentials import Target
from dashboard.cluster.errors import ApiError
from dashboard.sandbox import ControlPlane
from tests.support import ROOT, wait_for
from tests.support.servers.certificates import Certificate
from tests.support.servers.tunnels import Tunnel

pytestmark = pytest.mark.server

API = "client.authentication.k8s.io/v1"
REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """An API server that takes client certificates, and shows a certificate by the name that is asked for."""
    folder, root = tmp_path_factory.mktemp("forms"), Certificate("root", ca=True)
    authorities = {
        "intermediate.test": Certificate("intermediate", root, ca=True),
        "old.test": Certificate("old", ca=True, key=rsa.generate_private_key(65537, 1024)),
    }
    flags = [f"--client-ca-file={root.save(folder / 'root.pem')}"]
    for name, authority in authorities.items():
        file = Certificate(name, authority).save(folder / name)
        flags.append(f"--tls-sni-cert-key={file},{file}")
    plane = ControlPlane(folder / "plane", durable=False, apiserver_flags=flags)
    plane.start()
    yield SimpleNamespace(plane=plane, root=root, authorities=authorities, token=plane.credentials.token())
    plane.kill()


class Config:
    def __init__(self, site, folder):
        self.site, self.folder, self.path = site, folder, folder / "config"

    def write(self, user=None, **cluster):
        config = yaml.safe_load(self.site.plane.kubeconfig.read_text())
        config["clusters"][0]["cluster"] |= {name.replace("_", "-"): value for name, value in cluster.items()}
        if user is not None:
            config["users"][0]["user"] = user
        self.path.write_text(yaml.safe_dump(config))
        return self

    def plugin(self, script, **fields):
        (file := self.folder / "plugin").write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o700)
        return {"exec": {"apiVersion": API, "command": "./plugin", "interactiveMode": "IfAvailable"} | fields}

    def answer(self, **status):
        (draft := self.folder / "draft").write_text(
            json.dumps({"apiVersion": API, "kind": "ExecCredential", "status": status})
        )
        return draft.replace(self.folder / "answer")

    @contextlib.asynccontextmanager
    async def client(self):
        connection = Connection(Target.from_kubeconfig(str(self.path)))
        try:
            yield Client(connection)
        finally:
            await connection.close()

    def ours(self):
        async def ask():
            async with self.client() as client:
                return await name_of(client)

        return uvloop.run(ask())

    def kubectl_command(self):
        kubectl, name = self.site.plane.programs["kubectl"], "jsonpath={.status.userInfo.username}"
        return [kubectl, f"--kubeconfig={self.path}", "auth", "whoami", "-o", name]

    def kubectl(self):
        """Empty if kubectl fails."""
        env = os.environ | {"HOME": str(self.folder)}
        run = subprocess.run(self.kubectl_command(), env=env, input="", capture_output=True, text=True)
        return run.stdout

    def both(self):
        return self.ours(), self.kubectl()

    def both_refuse(self, said):
        with pytest.raises(ApiError, match=said) as failure:
            self.ours()
        assert self.kubectl() == ""
        return "".join(traceback.format_exception(failure.value))


async def name_of(client):
    return (await client.create(REVIEWS, {}))["status"]["userInfo"]["username"]


@pytest.fixture
def config(site, tmp_path):
    return Config(site, tmp_path)


ADMIN = ("admin", "admin")


def test_intermediate_and_older_authorities_are_trusted_and_no_others(site, config):
    for name, authority in site.authorities.items():
        data = encoded(f"# Société\n{authority.pem}")
        assert config.write(certificate_authority_data=data, tls_server_name=name).both() == ADMIN
    config.write(tls_server_name="old.test").both_refuse("TLS with .* failed")
    config.write(tls_server_name="other.test").both_refuse("TLS with .* failed")
    config.write(insecure_skip_tls_verify=True).both_refuse("both a CA and insecure")
    assert config.write(insecure_skip_tls_verify=True, certificate_authority_data=None).both() == ADMIN


def test_the_rarer_spellings_mean_the_same(site, config):
    (config.folder / "token").write_text(site.token + "\n")
    assert config.write({"token": "stale", "tokenFile": "token"}).both() == ADMIN
    assert config.write({"token": site.token} | config.plugin("exit 1")).both() == ADMIN
    config.write(disable_compression=True)
    config.path.write_text(json.dumps(yaml.safe_load(config.path.read_text()), indent="\t"))
    assert config.both() == ADMIN


def test_an_expired_certificate_says_when_and_what_to_do(site, config):
    def user(seconds):
        Certificate("kim", site.root, seconds=seconds).save(config.folder / "kim.pem")
        return {"client-certificate": "kim.pem", "client-key": "kim.pem"}

    assert config.write(user(600)).both() == ("kim", "kim")
    config.write(user(-60)).both_refuse(r"They expired at 20.*Put a new client certificate into user sandbox")


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_proxy_resolves_the_name_and_its_password_stays_secret(site, config, scheme):
    authority = encoded(site.authorities["old.test"].pem)
    cluster = {"certificate_authority_data": authority, "tls_server_name": "old.test"}
    with contextlib.closing(Tunnel(site.plane.port)) as tunnel:
        cluster["server"] = f"https://localhost:{site.plane.port}"
        assert config.write(proxy_url=tunnel.url(scheme), **cluster).both() == ADMIN
        assert set(tunnel.asked) == {"localhost"} and len(tunnel.asked) >= 2
        config.write(proxy_url=tunnel.url(scheme, "me:" + "hunter2"), **cluster)
        assert "hunter2" not in config.both_refuse(r"The proxy \S+ did not connect")
    config.both_refuse("Cannot connect to the proxy")


def test_no_proxy_takes_ranges(site, config, monkeypatch):
    # 0.0.0.0 leads to this machine, but is not loopback, for which no proxy is ever used.
    config.write(server=f"https://0.0.0.0:{site.plane.port}", tls_server_name="localhost")
    with contextlib.closing(Tunnel(site.plane.port)) as tunnel:
        monkeypatch.setenv("HTTPS_PROXY", tunnel.url("socks5"))
        for exceptions, proxied in (("10.0.0.0/8, 0.0.0.0/24", False), ("10.0.0.0/8,0.0.0.0:1", True)):
            monkeypatch.setenv("NO_PROXY", exceptions)
            for whoami in (config.ours, config.kubectl):
                tunnel.asked.clear()
                assert (whoami(), bool(tunnel.asked)) == ("admin", proxied)


def test_no_proxy_takes_names_ports_and_ipv6(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test")
    monkeypatch.setenv("NO_PROXY", "a.test,.b.test,*.C.test,d.test:6443,fd00::/8,[2001:db8::1]:443,x/y,")
    direct = [
        "a.test",
        "x.a.test",
        "x.b.test",
        "x.c.test",
        "d.test:6443",
        "[fd00::1]",
        "[2001:db8::1]",
        "[::1]",
    ]
    proxied = ["xa.test", "b.test", "c.test", "d.test", "[2001:db8::1]:6443", "10.0.0.1"]
    assert [host for host in direct + proxied if proxies.from_environment(URL(f"https://{host}"))] == proxied


def test_a_plugin_beside_the_file_is_told_what_kubectl_tells_it(site, config, capfd):
    answer = config.answer(token=site.token)
    script = f'echo "$KUBERNETES_EXEC_INFO" >> "$LOG"; echo Enter code ABCD >&2; cat {answer}'
    log = config.folder / "log"
    user = config.plugin(script, provideClusterInfo=True, env=[{"name": "LOG", "value": str(log)}])
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "shop"}}]
    assert config.write(user, tls_server_name="localhost", extensions=extensions).both() == ADMIN
    assert config.ours() == "admin"
    ours, kubectls = map(json.loads, filter(None, log.read_text().splitlines()))
    assert ours == kubectls and ours["spec"]["cluster"]["config"] == {"audience": "shop"}
    assert "Enter code ABCD" in capfd.readouterr().err
    config.write(config.plugin(script, interactiveMode="Always")).both_refuse("needs a terminal")


def test_a_plugins_prompt_is_answered_in_the_terminal(site, config):
    script = f'printf "Code? " >&2; read code; [ "$code" = 42 ] && cat {config.answer(token=site.token)}'
    config.write(config.plugin(script, interactiveMode="Always"))
    explain = [
        sys.executable,
        ROOT / "manage.py",
        "explain",
        "namespace/default",
        f"--kubeconfig={config.path}",
    ]
    for command, said in ((explain, b"Namespace default"), (config.kubectl_command(), b"admin")):
        terminal, far_end = pty.openpty()
        with subprocess.Popen(
            command,
            stdin=far_end,
            stderr=far_end,
            stdout=subprocess.PIPE,
            start_new_session=True,
            env={"PATH": os.environ["PATH"], "HOME": str(config.folder)},
        ) as process:
            os.close(far_end)
            shown = b""
            while b"Code? " not in shown:
                shown += os.read(terminal, 1000)
            os.write(terminal, b"42\n")
            assert said in process.stdout.read()
        os.close(terminal)


def test_a_plugin_that_hangs_leaves_no_process_behind(config, monkeypatch):
    pids = config.folder / "pids"
    config.write(config.plugin(f"sleep 600 & echo $$ $! > {pids}.new; mv {pids}.new {pids}; wait"))

    def gone():
        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(int(pids.read_text().split()[1])).status() == psutil.STATUS_ZOMBIE
        return True

    async def leave_early():
        async with config.client() as client:
            asking = asyncio.create_task(name_of(client))
            await asyncio.to_thread(wait_for, pids.exists)
            asking.cancel()

    asyncio.run(leave_early())
    wait_for(gone)
    monkeypatch.setattr(credentials, "PLUGIN_SECONDS", 0.5)
    with pytest.raises(ApiError, match="did not answer within"):
        config.ours()
    wait_for(gone)
    assert not psutil.pid_exists(int(pids.read_text().split()[0]))


def test_a_plugins_certificate_is_renewed_by_its_own_expiry_and_breaks_no_request(site, config):
    def give(name, seconds):
        certificate = Certificate(name, site.root, seconds=seconds)
        return config.answer(clientCertificateData=certificate.pem, clientKeyData=certificate.key)

    config.write(config.plugin(f"cat {give('first', 600)}"))
    assert config.kubectl() == "first"
    site.plane.kubectl("create", "clusterrolebinding", "first", "--clusterrole=cluster-admin", "--user=first")
    path = "/api/v1/namespaces/default/configmaps"

    async def rotate():
        give("first", 5)
        async with (
            config.client() as client,
            client.stream(path, {"watch": "1", "resourceVersion": "0"}, "*/*", 60) as lines,
        ):
            give("second", 600)
            async with asyncio.timeout(30):
                while await name_of(client) != "second":  # noqa: ASYNC110 (each is a write, and none may fail)
                    await asyncio.sleep(0.02)
            await asyncio.to_thread(site.plane.kubectl, "create", "configmap", "after")
            return await anext(line async for line in lines if b'"after"' in line)

    assert asyncio.run(rotate())


class Provider(http.server.ThreadingHTTPServer):
    """Each refresh token works once, and only with the secret in the form. The cluster accepts `id_token`."""

    def __init__(self, site, folder):
        super().__init__(("127.0.0.1", 0), ProviderHandler)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(Certificate("localhost", site.root).save(folder / "provider.pem"))
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url, self.spent = f"https://localhost:{self.server_address[1]}", 0
        site.plane.kubectl("create", "serviceaccount", "person")
        self.id_token = site.plane.kubectl("create", "token", "person").strip()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class ProviderHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200, {"token_endpoint": f"{self.server.url}/token"})

    def do_POST(self):
        form, server = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()), self.server
        if (form["refresh_token"], form.get("client_secret")) != ([f"r{server.spent}"], ["s"]):
            return self.answer(400, {"error": "invalid_grant"})
        server.spent += 1
        tokens = {"access_token": "a", "id_token": server.id_token, "refresh_token": f"r{server.spent}"}
        return self.answer(200, tokens)

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content := json.dumps(body).encode())))
        self.end_headers()
        self.wfile.write(content)


def test_oidc_is_renewed_with_tls_verified_and_kubectl_gets_the_next_refresh_token(site, config):
    expired, person = "e30.eyJleHAiOjF9.x", "system:serviceaccount:default:person"

    def expire():
        config.path.write_text(config.path.read_text().replace(provider.id_token, expired))

    with contextlib.closing(Provider(site, config.folder)) as provider:
        fields = {"idp-issuer-url": provider.url, "client-id": "c", "client-secret": "s"}
        fields |= {"id-token": expired, "refresh-token": "r0"}
        user = {"auth-provider": {"name": "oidc", "config": fields}}
        config.write(user).both_refuse("TLS with the provider .* failed")
        fields["idp-certificate-authority-data"] = encoded(site.root.pem)

        async def two_at_once():
            async with config.client() as one, config.client() as other:
                return await asyncio.gather(name_of(one), name_of(other))

        config.write(user).path.chmod(0o600)
        assert (asyncio.run(two_at_once()), provider.spent) == ([person, person], 1)
        assert config.path.stat().st_mode & 0o777 == 0o600
        expire()
        assert (config.kubectl(), provider.spent) == (person, 2)
        expire()
        config.path.write_text(json.dumps(yaml.safe_load(config.path.read_text())))
        assert (config.both(), provider.spent) == ((person, person), 3)
        config.write(user).both_refuse(r"refused the refresh token \(invalid_grant\). Sign in")
