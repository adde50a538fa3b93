"""`wait` ends with the verdict that a pipeline needs, on real controllers and the simulated node."""

import json
import os
import pty
import re
import signal
import subprocess
import termios
import time
from contextlib import ExitStack, closing, suppress

import pytest
import yaml

from tests.deploy.helm import helm
from tests.support import ROOT, forking, stays, wait_for
from tests.support import workloads as make
from tests.support.dashboard import MANAGE, environment
from tests.support.kube import API_VERSION
from tests.support.proxy import FaultProxy

pytestmark = pytest.mark.slow

READ = ["get", "list", "watch"]


class Wait:
    """A running command. It has no database, and no home to write to unless it runs kubectl or Helm."""

    def __init__(self, folder, kubeconfig, args, input=b"", stdout=None):
        folder.mkdir()
        self._out, self._err = folder / "out", folder / "err"
        (folder / "in").write_bytes(input)
        home = folder if "--" in args else folder / "in" / "home"
        unset = dict.fromkeys(["XDG_DATA_HOME", "DASHBOARD_DATA_DIR", "CI", "NO_COLOR", "COLUMNS", "LINES"])
        env = environment(HOME=home, KUBECONFIG=kubeconfig, TERM="xterm", **unset)
        with (folder / "in").open() as stdin, self._out.open("w") as out, self._err.open("w") as err:
            argv = [*MANAGE, "wait", *map(str, args)]
            if stdout:  # a fork's sys.stdout goes on taking itself for a file
                self.process = subprocess.Popen(argv, env=env, stdin=stdin, stdout=stdout, stderr=err)
            else:
                self.process = forking.Fork(argv[1:], env, ROOT, (stdin, out, err))

    def close(self):
        if isinstance(self.process, forking.Fork):
            self.process.close()
        else:
            self.process.kill()
            self.process.wait()

    @property
    def text(self):
        return self._out.read_text() + self._err.read_text()

    @property
    def entries(self):
        return {f"{each['kind']}/{each['name']}": each for each in json.loads(self._out.read_text())}

    def says(self, *words):
        def said():
            assert all(each in " ".join(self.text.split()) for each in words), self.text
            return True

        wait_for(said)
        return self

    def ends(self, code, *words):
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(60)
        assert self.process.returncode == code, self.text
        assert "Traceback" not in self.text
        return self.says(*words)

    def goes_on(self):
        stays(lambda: self.process.poll() is None)


@pytest.fixture
def namespace(workloads):
    return workloads.create_namespace()


@pytest.fixture
def proxy(workloads):
    with closing(FaultProxy(workloads)) as proxy:
        yield proxy


@pytest.fixture
def wait(workloads, namespace, tmp_path_factory):
    with ExitStack() as cleanup:

        def start(*args, kubeconfig=workloads.kubeconfig, **streams):
            folder = tmp_path_factory.mktemp("wait") / "run"
            started = Wait(folder, kubeconfig, ["-n", namespace, "--settle=0", *args], **streams)
            cleanup.callback(started.close)
            return started

        yield start


def web(image=make.IMAGE, name="web", **container):
    return make.deployment(name, image, readinessProbe=make.probe(), **container)


def apply(kube, namespace, *manifests):
    kube.kubectl("apply", "--validate=false", "-n", namespace, "-f", "-", input=yaml.safe_dump_all(manifests))


def account(kube, namespace, name, rules):
    """The token of an account with one Role."""
    token, rbac = (
        kube.service_account(namespace, name),
        f"/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}",
    )
    listed = [
        {"apiGroups": ["", "apps"], "resources": [each], "verbs": verbs} for each, verbs in rules.items()
    ]
    kube.create(f"{rbac}/roles", {"metadata": {"name": name}, "rules": listed})
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": namespace}]
    binding = {"metadata": {"name": name}, "subjects": subjects, "roleRef": {"kind": "Role", "name": name}}
    kube.create(f"{rbac}/rolebindings", binding)
    path = make.path(namespace, next(iter(rules)), "none")
    wait_for(lambda: kube.request("GET", path, token=token).status_code == 404)
    return token


def test_a_directory_is_followed_by_watch_to_its_verdict(workloads, namespace, wait, proxy, tmp_path):
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "key"},
        "stringData": {"a": "hunter2"},
    }
    robot = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "robot"}}
    app = web(resources={"limits": {"cpu": 0.5, "memory": "1024Mi"}}, env=[{"name": "EMPTY", "value": ""}])
    (tmp_path / "a.yaml").write_text(yaml.safe_dump_all([app, secret]), "utf-16", newline="\r\n")
    listed = {"apiVersion": "v1", "kind": "List", "items": [make.service("web"), robot]}
    (tmp_path / "b.json").write_text(json.dumps(listed), "utf-8-sig")
    (tmp_path / "empty.yml").touch()
    (tmp_path / "README.md").write_text("{ no manifest")
    (tmp_path / "below").mkdir()
    (tmp_path / "below" / "c.yaml").write_text("{ no manifest")

    running = wait("-f", tmp_path, "--match", "--json", kubeconfig=proxy.kubeconfig)
    running.says("Deployment", "does not exist yet")
    wait_for(lambda: len(proxy.watches()) == 4)
    asked = len(proxy.seen(watch=False))
    stays(lambda: len(proxy.seen(watch=False)) == asked, 2.5)
    apply(workloads, namespace, app, make.service("web"), robot, secret)

    running.ends(0, "2 took effect, 2 stored but not verified")
    assert {name: (each["verdict"], each["differences"]) for name, each in running.entries.items()} == {
        "Deployment/web": ("effective", []),
        "Secret/key": ("unverified", []),
        "Service/web": ("effective", []),
        "ServiceAccount/robot": ("unverified", []),
    }
    assert "hunter2" not in running.text
    assert {each.method for each in proxy.seen() if "dryRun" not in str(each)} == {"GET"}
    assert all(f"/namespaces/{namespace}/" in each.path for each in proxy.seen(watch=True))
    assert not proxy.seen(path="configmaps|jobs")


def test_a_broken_rollout_ends_with_its_cause_and_log_and_its_repair_passes(workloads, namespace, wait):
    broken = [web("shop/web:crash-3-unready"), make.service("web")]
    apply(workloads, namespace, *broken)
    rights = {"deployments": READ, "replicasets": READ, "pods": READ}
    limited = workloads.kubeconfig_for(account(workloads, namespace, "limited", rights))
    full, partial = wait("deploy/web", "--grace=2s"), wait("deploy/web", "--grace=2s", kubeconfig=limited)
    full.ends(1, "crashes with exit code 3", "The last log lines of container app in Pod web-", "1 failed")
    assert "\n    | " in full.text
    partial.ends(1, "crashes with exit code 3", "There is no log", "pods/log")
    wait("service/web", "--grace=2s").ends(1, "No Pod is ready")

    # As after a commit that is not synced yet: the failure is that of the change before.
    mended = [web("shop/web:slow-2"), make.service("web")]
    source = yaml.safe_dump_all(mended).encode()
    running = wait("-f", "-", "--match", "--grace=2s", input=source)
    running.says("differs from the manifest in spec.template.spec.containers[app].image")
    apply(workloads, namespace, *mended)
    running.ends(0, "2 took effect")
    assert "changed again" not in running.text.lower()


def test_a_difference_is_told_and_only_match_waits_for_it(workloads, namespace, wait):
    make.create(workloads, namespace, web(env=[{"name": "TOKEN", "value": "old-secret"}]))
    source = json.dumps(web("shop/app:2.0", env=[{"name": "TOKEN", "value": "new-secret"}])).encode()
    told = wait("-f", "-", "--json", input=source).ends(
        4, "1 superseded. 1 of them differs from the manifest"
    )
    image, token = told.entries["Deployment/web"]["differences"]
    field = "spec.template.spec.containers[app]"
    assert image == {"field": f"{field}.image", "manifest": "shop/app:2.0", "cluster": make.IMAGE}
    assert token["field"] == f"{field}.env[TOKEN].value"
    assert "-secret" not in told.text
    wait("-f", "-", "--match", "--timeout=0", input=source).ends(3, "Timed out", "1 still waiting")


def test_no_value_of_a_config_map_and_no_credential_in_a_log_is_printed(workloads, namespace, wait):
    # The simulated node prints what a container reads from a ConfigMap, and then ends with its last lines.
    reads = {
        "envFrom": [{"configMapRef": {"name": "db"}}],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    crasher = make.bare_pod(
        "job", "shop/crash:1", args=["--token=hunter1"], pod={"restartPolicy": "Never"}, **reads
    )
    settings = make.config_map("db", URL="db://kim:hunter2@db", SAID="I got hunter1")
    make.create(workloads, namespace, settings, crasher)
    told = wait("pod/job").ends(
        1, "Evidence", "| INFO URL=db://kim:[redacted]@db", "| INFO SAID=I got [redacted]"
    )
    assert "hunter" not in told.text
    source = json.dumps(make.config_map("db", SAID="private")).encode()
    for form in ([], ["--json"]):
        told = wait("-f", "-", *form, input=source).ends(4, "data.SAID: another value in the cluster")
        assert "private" not in told.text and "I got" not in told.text


def test_a_watch_that_is_behind_lets_nothing_pass(workloads, namespace, wait, proxy):
    make.create(workloads, namespace, web())
    make.wait_rolled_out(workloads, namespace, "web")
    running = wait("deploy/web", "cm/gate", kubeconfig=proxy.kubeconfig).says("Took effect Deployment")
    wait_for(lambda: proxy.watches(path="deployments"))
    proxy.hold_lines(path="deployments|replicasets|pods")
    apply(workloads, namespace, web("shop/web:unready"))
    make.create(workloads, namespace, make.config_map("gate"))
    running.ends(4, "It was changed again during the wait: image shop/app:1.0 → shop/web:unready")


def test_an_outage_is_survived(workloads, namespace, wait, proxy):
    running = wait("deploy/web", kubeconfig=proxy.kubeconfig).says("does not exist yet")
    proxy.refuse()
    running.says("Trying again")
    apply(workloads, namespace, web())
    proxy.recover()
    # An API server that has just started knows no Role yet.
    proxy.answer(403, path="deployments", times=3)
    running.ends(0, "answers again", "1 took effect")


@pytest.mark.parametrize("timeout", ["5m", "2s"])
def test_credentials_that_lapse_are_no_timeout(wait, proxy, timeout):
    running = wait("deploy/web", f"--timeout={timeout}", kubeconfig=proxy.kubeconfig).says("not exist yet")
    proxy.answer(401, times=None)
    proxy.cut()
    running.ends(2, "does not accept the credentials")


@pytest.mark.parametrize("hangs", ["", "deployments"])
def test_the_timeout_holds_on_a_server_that_hangs(wait, proxy, hangs):
    with proxy.hold(path=hangs):
        running = wait("deploy/web", "--timeout=1s", kubeconfig=proxy.kubeconfig)
        first = wait_for(proxy.seen)[0]
        running.ends(2, "did not answer in time")
        assert time.monotonic() - first.time < 8


def test_a_deleted_target_is_superseded_and_one_that_never_comes_times_out(workloads, namespace, wait):
    make.create(workloads, namespace, web("shop/web:unready"))
    named, selected = wait("deploy/web", "--grace=1"), wait("pods", "-l", "app=web", "--timeout=2s")
    absent = wait("deploy/none", "--timeout=1s", "--json")
    named.says("Waiting Deployment")
    absent.ends(3, "does not exist yet")
    assert absent.entries["Deployment/none"]["verdict"] == "waiting"
    selected.ends(3, "Waiting Pod")
    workloads.delete(make.path(namespace, "deployments", "web"))
    named.ends(4, "It was deleted during the wait")


def test_a_job_that_goes_as_it_ends_keeps_its_result(workloads, namespace, wait, proxy):
    running = wait("job/once", kubeconfig=proxy.kubeconfig)
    wait_for(lambda: proxy.watches(path="jobs"))
    with proxy.hold_lines(path="jobs"):
        make.create(workloads, namespace, make.job("once", spec={"ttlSecondsAfterFinished": 0}))
        wait_for(lambda: workloads.get(make.path(namespace, "jobs", "once")) is None)
    running.ends(0, "1 took effect")


def test_only_a_target_that_may_not_be_read_is_refused(workloads, namespace, wait):
    only_get = workloads.kubeconfig_for(account(workloads, namespace, "getter", {"deployments": ["get"]}))
    running = wait("deploy/web", kubeconfig=only_get).says("does not exist yet")
    make.create(workloads, namespace, web())
    running.ends(0, "1 took effect", "Some objects could not be read", "replicasets.apps")
    wait("deploy/web", "service/web", kubeconfig=only_get).ends(2, 'services "web" is forbidden')


def test_a_crd_and_its_objects_come_in_one_input_and_an_old_ready_does_not_pass(workloads, namespace, wait):
    crd = yaml.safe_load((ROOT / "greetings" / "crd.yaml").read_text())
    group = crd["spec"]["group"] = "wait.example.com"
    crd["metadata"]["name"] = f"greetings.{group}"
    crd["spec"]["names"] = {"kind": "Greeting", "plural": "greetings"}
    version = f"{group}/{API_VERSION.partition('/')[2]}"
    one = {"apiVersion": version, "kind": "Greeting", "metadata": {"name": "one"}, "spec": {"message": "Hi"}}
    path = f"/apis/{version}/namespaces/{namespace}/greetings"
    running = wait("-f", "-", "--match", input=yaml.safe_dump_all([crd, one]).encode())
    running.says("Greeting", "does not exist yet")
    try:
        workloads.apply(crd)
        workloads.create(path, one | {"spec": {"message": "Before"}})
        workloads.patch(f"{path}/one/status", {"status": {"ready": True, "observedGeneration": 1}})
        workloads.patch(f"{path}/one", one)
        running.says("status describes generation 1").goes_on()
        hostile = "\x1b[2J\n::error::x ##[group]y"
        condition = {"type": "Ready", "status": "True", "reason": "Done", "message": hostile}
        condition["lastTransitionTime"] = "2026-01-01T00:00:00Z"
        workloads.patch(
            f"{path}/one/status", {"status": {"observedGeneration": 2, "conditions": [condition]}}
        )
        running.ends(0, "2 took effect", "[group]y")
        assert "\x1b" not in running.text
        assert "##[" not in running.text
    finally:
        workloads.delete(f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/greetings.{group}")


def test_a_helm_release_is_found_by_its_marks(workloads, namespace, wait, proxy, tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    objects = [web("{{ .Values.shop }}"), make.service("web"), make.config_map("settings", a="b")]
    (tmp_path / "templates" / "all.yaml").write_text(yaml.safe_dump_all(objects))
    make.create(workloads, namespace, web("shop/other:missing", name="other"))

    def upgrade(image):
        arguments = ["upgrade", "--install", "shop", tmp_path, "-n", namespace]
        helm(*arguments, values={"shop": image}, kubeconfig=workloads.kubeconfig)

    upgrade("shop/web:1")
    good = wait("--release", "shop", "--json", kubeconfig=proxy.kubeconfig).ends(0)
    assert list(good.entries) == ["ConfigMap/settings", "Service/web", "Deployment/web"]
    assert {each.path.rpartition("/")[2] for each in proxy.seen(path="secrets/")} == {
        "sh.helm.release.v1.shop.v1"
    }
    upgrade("shop/web:missing")
    rights = dict.fromkeys(["deployments", "replicasets", "pods"], READ)
    limited = workloads.kubeconfig_for(account(workloads, namespace, "limited", rights))
    broken = wait("--release", "shop", "--grace=1", kubeconfig=limited)
    broken.ends(1, "cannot pull the image shop/web:missing", "1 old Pod still serves", "cannot be listed")
    wait("--release", "shpo").ends(2, "marks of a release shpo. It has shop.")


def test_a_terminal_is_redrawn_and_ctrl_c_or_a_closed_pipe_ends_quietly(wait):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (4, 50))
    with os.fdopen(ours, "rb", buffering=0) as screen, os.fdopen(theirs, "wb") as terminal:
        running = wait("cm/a", "cm/b", "cm/c", stdout=terminal)
        os.set_blocking(ours, False)
        shown = bytearray()

        def redrawn():
            shown.extend(screen.read(4096) or b"")
            assert re.search(rb"\r\x1b\[2K(\x1b\[1A\x1b\[2K){3}(?!\x1b\[1A)", shown), running.text
            return True

        wait_for(redrawn)
        assert b"3 still waiting" in shown
        assert shown.rfind(b"\x1b[?25h") >= shown.rfind(b"\x1b[?25l"), "the cursor is hidden"
        running.process.send_signal(signal.SIGINT)
        assert running.ends(130).text == ""
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        assert wait("cm/a", stdout=pipe).ends(141).text == ""


def test_bad_input_exits_with_2_and_names_the_cause(workloads, wait, tmp_path):
    def document(**fields):
        return json.dumps(make.config_map("a") | fields).encode()

    for arguments, source, words in [
        (["deploy", "web"], b"", "deploy is not KIND/NAME"),
        (["deploy/web", "--timeout=soon"], b"", "not a duration"),
        (["deploy", "-l", ""], b"", "The selector is empty"),
        (["deploy", "-l", "app=none"], b"", "No Deployment in the namespace"),
        (["-f", tmp_path], b"", "has no .yaml"),
        (["-f", "-"], b"", "Standard input is empty"),
        (["-f", "-"], document(apiVersion="v9"), "Line 1: The cluster serves no ConfigMap in v9. It has v1."),
        (["-f", "-"], document(metadata={"generateName": "a-"}), "The cluster chooses its name"),
        (
            ["deploy/web", "--kubeconfig", workloads.kubeconfig_for("wrong")],
            b"",
            "does not accept the credentials",
        ),
    ]:
        wait(*arguments, input=source).ends(2, words)
