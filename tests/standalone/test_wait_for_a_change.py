"""`wait` judges the change, which it knows from its command or from Helm's record."""

import json
import signal
import subprocess
import sys
import time
from functools import partial

import pytest
import yaml

from dashboard.sandbox import fetch, kubernetes_programs
from tests.deploy.helm import helm
from tests.e2e.manifests import MISSING, agent, db, ingress
from tests.standalone.test_wait import READ, account, apply, namespace, wait, web
from tests.support import wait_for
from tests.support import workloads as make
from tests.support.dashboard import MANAGE, environment

__all__ = ["namespace", "wait"]
pytestmark = pytest.mark.slow

MODE = [{"name": "MODE", "valueFrom": {"secretKeyRef": {"name": "key", "key": "mode"}}}]


def secret(mode):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"mode": mode}}


@pytest.fixture
def kubectl(workloads, namespace):
    """The end of a command line that runs it."""
    return "--", kubernetes_programs()["kubectl"], f"--kubeconfig={workloads.kubeconfig}", "-n", namespace


@pytest.fixture
def applying(wait, kubectl):
    def run(manifests, *options, **more):
        source = yaml.safe_dump_all(manifests).encode()
        return wait("--grace=1", *options, *kubectl, "apply", "--validate=false", "-f-", input=source, **more)

    return run


def test_what_the_command_left_untouched_counts_only_as_a_target(workloads, namespace, wait, applying):
    make.create(workloads, namespace, web("shop/other:missing", name="other"))
    wait("deploy/other", "--grace=1").ends(1, "cannot pull")
    objects = [web(), make.service("web")]
    told = applying(objects).ends(0, "deployment.apps/web created", "Changed Deployment", "2 took effect")
    assert "other" not in told.text
    applying(objects, "--ignore=deploy/other").ends(0, "Nothing changed that needs a verdict.")
    applying(objects).ends(4, "other: In trouble, but not by this change")
    entries = applying([web("shop/web:2")], "deploy/web", "deploy/other", "--json").ends(4).entries
    assert {
        name: (each["changed"], (each["cause"] or {}).get("blame")) for name, each in entries.items()
    } == {
        "Deployment/web": (f"image {make.IMAGE} → shop/web:2", None),
        "Deployment/other": (None, "earlier"),
    }
    applying([web("shop/web:missing")], "--ignore=deployment").ends(0)


def test_a_deletion_hides_nothing_of_the_other_targets(workloads, namespace, wait, kubectl):
    make.create(workloads, namespace, make.config_map("unused"), ingress())
    ended = wait("--grace=1", "configmap/unused", "ingress/shop", *kubectl, "delete", "configmap/unused")
    ended.ends(4, "It is gone", "shop: In trouble, but not by this change")


def test_what_was_written_along_with_a_target_is_part_of_its_change(workloads, namespace, wait):
    make.create(workloads, namespace, web("shop/web:missing"), make.service("web"), ingress())
    for target in ("service/web", "ingress/shop"):
        wait(target, "--grace=1").ends(1, "cannot pull")


def test_a_change_answers_for_what_it_breaks(workloads, namespace, wait, kubectl, applying):
    robot = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "robot"}}
    applying([robot, secret("hunter1"), web(env=MODE, pod={"serviceAccountName": "robot"})]).ends(0)
    rotated = applying([secret("hunter2")]).ends(1, "1 Pod of web still has the old mode")
    assert "hunter" not in rotated.text
    wait("--grace=1", *kubectl, "rollout", "restart", "deploy/web").ends(0, "1 took effect")
    wait("--grace=1", *kubectl, "delete", "sa/robot").ends(1, "ServiceAccount", "deleted", "Deployment web")


def test_a_daemon_set_needs_action_only_if_an_edit_leaves_it_on_no_node(wait, applying):
    nowhere = {"nodeSelector": {"pool": "loging"}}
    applying([agent(pod=nowhere)]).ends(0, "1 stored but not verified")
    applying([agent()]).ends(0, "1 took effect")
    applying([agent(pod=nowhere)]).ends(1, "Its Pods were removed", "pool=loging")
    wait("daemonset/agent").ends(1, "Its Pods were removed")


def test_a_rollback_that_a_stuck_pod_holds_up_says_to_delete_it(wait, applying):
    applying([db(MISSING), make.service("db")]).ends(1, "cannot pull")
    told = applying([db()], "statefulset/db", "service/db").ends(1, "Delete the Pod db-0")
    assert "Broke" not in told.text


def test_a_pass_is_held_until_the_pods_have_stayed_up(applying):
    applying([web("shop/web:dies-after-2")], "--settle=1m").ends(1, "stay up", "crashes")
    applying([web()], "--settle=1m", "--timeout=4s").ends(0, "1 took effect")
    applying([make.config_map("unread", a="b")], "--strict").ends(1, "1 stored but not verified")


def test_the_command_is_run_as_it_is_and_its_failure_is_told(workloads, namespace, wait, kubectl, tmp_path):
    python = partial(wait, "--", sys.executable, "-c")
    echoes = python("import sys; print(sys.argv[1]); sys.exit(7)", "$HOME; -n *")
    half = yaml.safe_dump_all([make.config_map("a"), make.config_map("Not A Name")]).encode()
    partly = wait(*kubectl, "apply", "--validate=false", "-f-", input=half)
    echoes.ends(2, "$HOME; -n *", "exit code 7, and changed nothing")
    partly.ends(1, "exit code 1 after it had made changes")
    wait("--", tmp_path / "none").ends(2, "cannot be run")
    wait("--").ends(2, "followed by no command")
    script = (
        "import signal, sys; signal.signal(15, lambda *_: sys.exit('cleaned up')); print('up', flush=True)"
    )
    running = python(f"{script}; signal.pause()").says("up")
    running.process.send_signal(signal.SIGTERM)
    running.ends(143, "cleaned up")


def test_the_command_gets_the_descriptors_of_the_shell(workloads, namespace, tmp_path):
    script = '"$@" <(echo substituted)'
    argv = ["bash", "-c", script, "bash", *MANAGE, "wait", "-n", namespace, "--", "cat"]
    env = environment(HOME=tmp_path, KUBECONFIG=workloads.kubeconfig)
    ended = subprocess.run(argv, env=env, capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stdout.split()[0]) == (0, "substituted"), ended.stderr


def test_a_secret_that_is_a_hook_is_no_rotation_for_being_made_again(wait, namespace, tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    hook, once = secret("v{{ .Values.mode }}"), secret("v{{ randAlpha 9 }}")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-install,pre-upgrade"}
    once["metadata"] = {"name": "once", "annotations": {"helm.sh/hook": "pre-install"}}
    reader = web(env=MODE, envFrom=[{"secretRef": {"name": "once"}}])
    (tmp_path / "templates" / "all.yaml").write_text(yaml.safe_dump_all([hook, once, reader]))
    helm_ = "--", fetch("kubernetes-helm") / "helm", "-n", namespace

    def upgrade(mode, *options):
        command = *helm_, "upgrade", "-i", "shop", tmp_path, f"--set=mode={mode}"
        return wait("--grace=1", "--settle=2s", *options, *command)

    upgrade("a").ends(0)
    upgrade("a").ends(0, "Nothing tells whether", "With --release shop")
    upgrade("a", "--release=shop").ends(0, "with the same values", "1 took effect")
    upgrade("b", "--release=shop").ends(1, "still has the old mode")
    wait("--grace=1", "--release=shop").ends(1, "still has the old mode")
    upgrade("a", "--release=shop").ends(0)


def test_a_failed_hook_fails_a_release_whose_objects_are_sound(workloads, namespace, wait, tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    hook = make.job("migrate", "{{ .Values.migrate }}")
    policy = "before-hook-creation,hook-succeeded,hook-failed"
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-upgrade", "helm.sh/hook-delete-policy": policy}
    (tmp_path / "templates" / "all.yaml").write_text(yaml.safe_dump_all([web(), hook]))
    upgrade = "upgrade", "--install", "shop", tmp_path, "-n", namespace, "--set=migrate=shop/migrate:crash-4"
    helm(*upgrade, kubeconfig=workloads.kubeconfig)
    command = fetch("kubernetes-helm") / "helm", *upgrade
    for targets in ((), ("--release=shop",)):
        wait(*targets, "--", *command).ends(1, "Job", "exit code 4", "The command failed")
    wait("--release", "shop").ends(1, "Helm says that revision 3 failed")


def test_a_second_try_of_a_failed_upgrade_does_not_pass(workloads, namespace, wait, tmp_path):
    for name, image in [("shop", "shop/web:missing"), ("sound", make.IMAGE)]:
        (tmp_path / name / "templates").mkdir(parents=True)
        (tmp_path / name / "Chart.yaml").write_text(f"apiVersion: v2\nname: {name}\nversion: 1.0.0\n")
        (tmp_path / name / "templates" / "all.yaml").write_text(json.dumps(web(image, name)))
    for name, code in [("shop", 1), ("shop", 4), ("sound", 0), ("sound", 0)]:
        upgrade = "upgrade", "--install", name, tmp_path / name, "-n", namespace
        wait("--grace=1", "--", fetch("kubernetes-helm") / "helm", *upgrade).ends(code)


@pytest.mark.parametrize("kind", ["configMap", "secret"])
def test_a_rollback_to_the_values_that_the_pods_still_have_passes(namespace, wait, tmp_path, kind):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    value = "{{ .Values.mode }}"
    source = secret(value) if kind == "secret" else make.config_map("key", mode=value)
    reader = web(env=[{"name": "MODE", "valueFrom": {f"{kind}KeyRef": {"name": "key", "key": "mode"}}}])
    (tmp_path / "templates" / "all.yaml").write_text(yaml.safe_dump_all([source, reader]))
    options = "--grace=1", "--settle=2s", *(["--release=shop"] if kind == "secret" else [])
    run = partial(wait, *options, "--", fetch("kubernetes-helm") / "helm", "-n", namespace)
    for mode, code in [("a", 0), ("b", 1), ("c", 1), ("c", 4)]:
        run("upgrade", "--install", "shop", tmp_path, f"--set=mode={mode}").ends(code)
    run("rollback", "shop", "1").ends(0)
    run("upgrade", "shop", tmp_path, "--set=mode=a").ends(0)
    wait("--grace=1", "--release=shop").ends(0)


def test_with_its_release_a_secret_is_judged_by_the_records_and_by_what_was_written_past_them(
    wait, kubectl, namespace, tmp_path
):
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    (tmp_path / "values.yaml").write_text("{mode: a, unread: a, port: 80}")
    source = secret("") | {"data": {key: f"{{{{ b64enc .Values.{key} }}}}" for key in ("mode", "unread")}}
    del source["stringData"]
    objects = yaml.safe_dump_all([source, web(env=MODE), make.service("web")])
    (tmp_path / "templates" / "all.yaml").write_text(objects.replace("port: 80", "port: {{ .Values.port }}"))

    def upgrade(values, history=10):
        command = "upgrade", "--install", "shop", tmp_path, "-n", namespace, f"--set={values}"
        options = f"--history-max={history}", "--force-conflicts"
        helm_ = fetch("kubernetes-helm") / "helm"
        return wait("--grace=1", "--settle=2s", "--release=shop", "--", helm_, *command, *options)

    upgrade("mode=a").ends(0)
    upgrade("unread=b").ends(0, "unread changed", "1 took effect")
    upgrade("mode=b").ends(1, "still has the old mode")
    upgrade("mode=b,unread=c").ends(4, "still has the old mode")
    upgrade("mode=b,unread=c", history=2).ends(4, "the old mode")
    wait("--grace=1", *kubectl, "patch", "secret/key", '-p={"stringData":{"mode":"hotfix"}}').ends(4)
    wait("--grace=1", "--settle=2s", *kubectl, "rollout", "restart", "deploy/web").ends(0)
    upgrade("mode=b").ends(1, "still has the old mode")
    upgrade("mode=c,port=-1").ends(1, "Secret", "after it had made changes")


READER = [{"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": "key", "key": "mode"}}}]


def settings(mode, unread="1"):
    return make.config_map("key", mode=mode, unread=unread)


def test_putting_back_the_values_that_the_pods_still_have_passes(wait, kubectl, applying):
    applying([settings("a"), web(env=READER)], "--settle=2s").ends(0)
    wait("--grace=1", *kubectl, "patch", "cm/key", '-p={"data":{"mode":null}}').ends(1, "could not start")
    applying([settings("a")]).ends(0, "1 took effect")
    applying([settings("a", unread="2")]).ends(0)
    for mode, code in [("b", 1), ("c", 1), ("c", 4)]:
        applying([settings(mode)]).ends(code, "still has the old mode")
    applying([settings("a")]).ends(0, "1 took effect")
    wait("configmap/key", "--grace=1").ends(0, "1 took effect")


def test_putting_back_one_of_two_keys_is_not_blamed_for_the_other(wait, applying):
    applying([settings("a"), web(envFrom=[{"configMapRef": {"name": "key"}}])], "--settle=2s").ends(0)
    applying([settings("b", unread="2")]).ends(1, "still has the old values")
    assert "old mode" not in applying([settings("a", unread="2")]).ends(4, "1 stored but not verified").text
    wait("configmap/key", "--grace=1").ends(1, "still has the old unread")


def with_keys(labels=None, **data):
    return secret("") | {"metadata": {"name": "key", "labels": labels or {}}, "stringData": data}


@pytest.mark.parametrize("side", ["--server-side=false", "--server-side"])
def test_the_manifests_that_kubectl_applies_tell_which_keys_of_a_secret_change(wait, kubectl, side):
    def applying(*manifests, settle=0):
        source = yaml.safe_dump_all(manifests).encode()
        return wait("--grace=1", f"--settle={settle}", *kubectl, "apply", side, "-f", "-", input=source)

    applying(with_keys(mode="a", unread="1"), web(env=MODE), settle=2).ends(0)
    applying(with_keys(mode="a", unread="2")).ends(0, "key unread changed", "1 took effect")
    applying(with_keys(mode="a", unread="3")).ends(0, "key unread changed")
    wait("--grace=1", "--settle=2s", *kubectl, "rollout", "restart", "deploy/web").ends(0)
    rotated = applying(with_keys({"version": "2"}, mode="b", unread="3", more="1"))
    rotated.ends(1, "key more added, key mode changed", "still has the old mode")


def test_a_secret_that_is_made_again_with_its_values_is_no_rotation(wait, kubectl, applying, tmp_path):
    def replacing(**data):
        manifest = with_keys(**data) | {"immutable": True}
        (tmp_path / "inner" / "key.yaml").write_text(yaml.safe_dump(manifest), encoding="utf-16")
        return wait("--grace=1", *kubectl, "replace", "--force", "-R", "-f", tmp_path)

    (tmp_path / "inner").mkdir()
    applying([with_keys(mode="a", unread="1"), web(env=MODE)], "--settle=2s").ends(0)
    replacing(mode="a", unread="1").ends(0, "with the same values", "1 took effect")
    replacing(mode="a", unread="2").ends(0, "key unread changed")
    wait("--grace=1", "--settle=2s", *kubectl, "rollout", "restart", "deploy/web").ends(0)
    replacing(mode="b", unread="2").ends(1, "still has the old mode")


def test_a_secret_that_may_be_put_back_is_neither_passed_nor_rolled_back(wait, kubectl):
    def applying(manifests, *options):
        """Behind `env`, as in a script, the command does not name its manifests."""
        command = "--", "env", *kubectl[1:], "apply", "-f-"
        return wait("--grace=1", *options, *command, input=yaml.safe_dump_all(manifests).encode())

    applying([secret("a"), web(env=MODE)], "--settle=2s").ends(0)
    applying([with_keys(mode="a", unread="1")]).ends(0, "Nothing tells whether")
    applying([with_keys(mode="b", unread="1")]).ends(1, "may still have the old mode", "which of its keys")
    wait("--grace=1", "--", "true").ends(4, "the old mode")
    applying([with_keys(mode="a", unread="1")]).ends(
        4, "may still have the old mode", "this change or an earlier one"
    )
    wait("secret/key", "--grace=1").ends(4, "may still have the old mode")
    wait("--grace=1", "--settle=2s", *kubectl, "rollout", "restart", "deploy/web").ends(0)
    wait("--grace=1", *kubectl, "patch", "secret/key", '-p={"data":{"mode":null}}').ends(1, "could not start")
    applying([with_keys(mode="a", unread="1")]).ends(0, "Nothing tells whether")


def test_a_config_map_that_is_made_again_is_compared_with_the_one_before(
    workloads, namespace, wait, applying
):
    applying([settings("a"), web(env=READER)], "--settle=2s").ends(0)
    for mode, code in [("b", 1), ("a", 0)]:
        workloads.request("DELETE", make.path(namespace, "configmaps", "key"))
        make.create(workloads, namespace, settings(mode))
        wait("configmap/key", "--grace=1").ends(code, "still has the old mode" if code else "1 took effect")


def test_without_the_right_to_list_config_maps_it_claims_no_more_than_it_sees(
    workloads, namespace, wait, applying
):
    applying([settings("a"), web(env=READER)], "--settle=2s").ends(0)
    rules = dict.fromkeys(["deployments", "replicasets", "pods"], READ) | {"configmaps": ["get"]}
    rights = {"kubeconfig": workloads.kubeconfig_for(account(workloads, namespace, "getter", rules))}
    applying([settings("b")], **rights).ends(1, "still has the old mode")
    applying([settings("a")], **rights).ends(0, "Nothing tells whether")
    wait("configmap/key", "--grace=1", **rights).ends(0, "1 stored but not verified")


def test_what_a_change_breaks_gets_the_grace_period_however_old_it_is(workloads, namespace, wait, kubectl):
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    door = {"metadata": {"name": "door"}, "spec": {"defaultBackend": backend}}
    service = make.service("web", {}, type="ExternalName", externalName="example.com")
    make.create(workloads, namespace, service)
    workloads.create(f"/apis/networking.k8s.io/v1/namespaces/{namespace}/ingresses", door)
    time.sleep(3)
    wait("--grace=3", *kubectl, "delete", "service/web").ends(1, "Waiting Service", "Broke Ingress door")


def test_match_waits_for_a_removal_with_or_without_the_right_to_ask(workloads, namespace, wait, tmp_path):
    apply(workloads, namespace, web(env=[{"name": "DEBUG", "value": "1"}], imagePullPolicy=""))
    (tmp_path / "web.yaml").write_text(json.dumps(web(imagePullPolicy="")))
    (tmp_path / "kustomization.yaml").write_text("resources: [web.yaml]")
    rights = dict.fromkeys(["deployments", "replicasets", "pods"], READ)
    reader = workloads.kubeconfig_for(account(workloads, namespace, "reader", rights))
    both = [wait("-k", tmp_path, "--match"), wait("-f", tmp_path / "web.yaml", "--match", kubeconfig=reader)]
    for each in both:
        each.says("differs from the manifest in spec.template.spec.containers[app].env[DEBUG].")
    apply(workloads, namespace, web(imagePullPolicy=""))
    for each in both:
        each.ends(0, "1 took effect")


def test_a_job_that_was_gone_before_the_wait_is_known_by_its_events(workloads, namespace, wait):
    make.create(workloads, namespace, make.job("once", "shop/crash:1", spec={"ttlSecondsAfterFinished": 0}))
    wait_for(lambda: workloads.get(make.path(namespace, "jobs", "once")) is None)
    wait("job/once").ends(1, "backoff limit")
