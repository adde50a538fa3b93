"""`plan` foresees what the catalogue's changes come to, objects to no sound one, and writes nothing."""

import asyncio
import json
import os
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
import yaml
from markdown_it import MarkdownIt

from dashboard.cluster.credentials import Target
from dashboard.resources.objects import Resource
from dashboard.sandbox import kubernetes_programs
from dashboard.services.setup import standalone_setup
from dashboard.standalone.plan import planning
from dashboard.standalone.targets import Manifest, Request
from greetings.plan import makes
from tests.deploy.helm import helm
from tests.e2e import catalogue
from tests.e2e.manifests import agent, claim, db, env, ingress, mounted, settings, thing, web
from tests.support import ROOT, wait_for
from tests.support.dashboard import environment, manage
from tests.support.people import VIEW, grant, rule
from tests.support.servers.registry import LOGIN, Registry
from tests.support.workloads import job, path, service, wait_rolled_out

pytestmark = pytest.mark.slow

PASSWORD = env("db", "password", "secretKeyRef")
NO_OBJECTION = {}


def secret(**values):
    return thing("v1", "Secret", "db", stringData=values)


def quota(**hard):
    return thing("v1", "ResourceQuota", "budget", spec={"hard": hard})


def send(kube, namespace, manifest, **query):
    version, kind = manifest["apiVersion"], manifest["kind"].lower()
    root = "/api/v1" if version == "v1" else f"/apis/{version}"
    place = "" if kind.endswith("class") else f"/namespaces/{namespace}"
    url = f"{root}{place}/{kind}{'es' if kind.endswith('s') else 's'}/{manifest['metadata']['name']}"
    options = {"content_type": "application/apply-patch+yaml", "fieldManager": "ci", "force": "true"}
    return kube.request("PATCH", url, manifest, **options, **query)


class Place:
    """A namespace in which `before` has rolled out."""

    def __init__(self, kube, *before, labels=None):
        self.kube, self.name = kube, f"plan-{secrets.token_hex(4)}"
        kube.create("/api/v1/namespaces", {"metadata": {"name": self.name, "labels": labels}})
        wait_for(lambda: kube.get(path(self.name, "serviceaccounts", "default")))
        for each in before:
            assert (answer := send(kube, self.name, each)).ok, answer.text
            if each["kind"] == "Greeting":  # no controller runs here
                assert all(send(kube, self.name, made).ok for made in makes(Resource(answer.json())))
        for each in before:
            if each["apiVersion"] == "apps/v1":
                wait_rolled_out(kube, self.name, each["metadata"]["name"], f"{each['kind'].lower()}s")
            elif each["kind"] == "ResourceQuota":
                wait_for(lambda: kube.get(path(self.name, "resourcequotas", "budget"))["status"].get("used"))

    def forecasts(self, *manifests, delete=(), release="", kubeconfig=None, force=True):
        given = tuple(Manifest(Resource(each), "input", 1) for each in manifests)
        names = tuple(tuple(each.split("/")) for each in delete)
        request = Request(self.name, names, manifests=given, release=release, secrets=True)
        target = Target.from_kubeconfig(str(kubeconfig or self.kube.kubeconfig))
        setup = replace(standalone_setup(), secrets=True)
        found = asyncio.run(planning.plan(target, request, planning.Options(force=force), setup))
        self.found = {str(each.ref): each for each in found}
        return found

    def objections(self, *manifests, **more):
        found = self.forecasts(*manifests, **more)
        return {str(each.ref): f"{each.prediction}:{each.cause.code}" for each in found if each.objects}

    def warnings(self, name):
        return [each.code for each in self.found[name].findings]

    @property
    def unchecked(self):
        return " ".join(what for each in self.found.values() for what in each.unchecked)

    def run(self, *args, input=None, **variables):
        programs = kubernetes_programs()["kubectl"].parent
        own = {
            "KUBECONFIG": self.kube.kubeconfig,
            "PATH": f"{programs}:{os.environ['PATH']}",
            "GITHUB_ACTIONS": None,
        }
        done = manage(
            "plan", "-n", self.name, *args, env=environment(**own | variables), check=False, input=input
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done


@pytest.fixture(scope="module")
def shop(workloads):
    worker = db(replicas=2, env=env())
    return Place(
        workloads,
        settings(),
        secret(password="hunter2", host="h"),
        web(env=PASSWORD),
        worker,
        service("web"),
        ingress(),
    )


def test_each_objection_to_a_change_of_the_catalogue_is_what_comes_of_it(workloads):
    """The series are those of the recorded traces, which tests/judge/test_replay.py checks."""
    foreseen, refused, broken = [], [], []
    starts = {json.dumps([case.before, case.labels]): case for case in catalogue.CASES.values()}
    with ThreadPoolExecutor(6) as pool:  # nothing is written, so cases that start alike share a namespace
        made = pool.map(lambda case: Place(workloads, *case.before, labels=case.labels), starts.values())
        places = dict(zip(starts, made, strict=True))
    for case in catalogue.CASES.values():
        place = places[json.dumps([case.before, case.labels])]
        change = [
            json.loads(workloads.kubectl("-n", place.name, *each.split(), "--dry-run=server", "-ojson"))
            if isinstance(each, str)
            else each
            for each in case.change
            if each != catalogue.RUN_NOW
        ]
        said = set(place.objections(*change).values())
        assert said <= case.objections, (case.name, [each.summary for each in place.found.values()])
        broken += [case.name] if case.objections else []
        foreseen += [case.name] if said else []
        if not all(send(workloads, place.name, each, dryRun="All").ok for each in change):
            refused.append(case.name)
    manual, sound = (ROOT / "docs/automate/plan.md").read_text(), len(catalogue.CASES) - len(broken)
    for name, count in [("`plan`", len(foreseen)), ("`kubectl apply --dry-run=server`", len(refused))]:
        assert f"| {name} | {count} of {len(broken)} | 0 of {sound} |" in manual, {*broken} - {*foreseen}


def test_it_tells_what_a_change_breaks_and_leaves_the_cluster_as_it_was(shop, workloads):
    mark = workloads.mark()
    change = [web("shop/web:2", env=env("db", "url", "secretKeyRef")), service("web", port=81), settings("b")]
    done = shop.run("-f-", "--force-conflicts", input=yaml.safe_dump_all(change))
    assert done.returncode == 1
    for told in (
        "Would fail Deployment web Its Pods need the key url in Secret db, which has only host and password.",
        "Would fail Ingress shop Not in your files. It leads to port 80 of Service web, which you remove.",
        "Needs action ConfigMap settings 2 Pods of db will keep the old mode until they restart.",
        "Not checked: whether images exist (--images).",
    ):
        assert told in " ".join(done.stdout.split())
    entries = json.loads(shop.run("--delete", "secret/db", "svc/web", "--json").stdout)
    assert {(each["kind"], each["action"], each["prediction"]) for each in entries} == {
        *(("Service", "delete", "fails"), ("Ingress", "none", "fails")),
        *(("Secret", "delete", "needs_action"), ("Deployment", "none", "needs_action")),
    }
    sound = shop.run("-f-", input=yaml.safe_dump(db("shop/db:2", 2, env=env())))
    assert sound.returncode == 0 and "Replaces 2 Pods, one at a time." in sound.stdout
    writes = workloads.writes(since=mark, user_agent="greetings-dashboard")
    assert len(writes) > 5 and [each for each in writes if "dryRun=All" not in each["uri"]] == []
    assert workloads.get(path(shop.name, "secrets", "db")) and workloads.get(
        path(shop.name, "services", "web")
    )


def test_it_foresees_what_the_server_refuses(shop, workloads):
    moved = web(env=PASSWORD)
    moved["spec"]["selector"]["matchLabels"]["x"] = moved["spec"]["template"]["metadata"]["labels"]["x"] = "y"
    assert shop.objections(moved, service("new", typo=1), thing("example.com/v1", "Nothing", "one")) == {
        "Deployment web": "fails:immutable",
        "Service new": "fails:invalid",
        "Nothing one": "fails:no-such-kind",
    }
    other = Place(workloads, web())
    image = {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "shop/web:3"}]}}}}
    workloads.kubectl("-n", other.name, "patch", "deploy/web", "-p", json.dumps(image))
    assert other.objections(web("shop/web:4"), force=False) == {"Deployment web": "fails:conflict"}
    assert "as ci applies it" in other.found["Deployment web"].cause.next_step


def test_a_secret_is_compared_without_reading_or_printing_it(shop):
    assert shop.objections(secret(password="hunter2", host="other")) == NO_OBJECTION
    done = shop.run("-f-", "-v2", input=yaml.safe_dump(secret(password="hunter3", host="h")))
    assert done.returncode == 1 and "1 Pod of web will keep the old password" in done.stdout
    assert "hunter" not in done.stdout and "aHVudGVy" not in done.stdout


def test_it_has_no_objection_to_putting_back_what_the_pods_still_have(workloads):
    def config(mode):
        return thing("v1", "ConfigMap", "key", data={"mode": mode})

    place = Place(workloads, config("a"), web(env=env("key", "mode")))
    time.sleep(1.1)  # the times of starts and writes have whole seconds
    assert send(workloads, place.name, config("b")).ok
    assert place.objections(config("a")) == NO_OBJECTION and not place.unchecked
    assert place.objections(config("c"))["ConfigMap key"] == "needs_action:stale-configuration"


def test_it_objects_to_a_daemon_set_on_no_node_only_if_that_has_pods_now(shop, workloads):
    nowhere = agent(pod={"nodeSelector": {"pool": "loging"}})
    assert shop.objections(nowhere) == NO_OBJECTION
    place = Place(workloads, agent())
    wait_for(lambda: workloads.get(path(place.name, "daemonsets", "agent"))["status"]["numberReady"])
    assert place.objections(nowhere) == {"DaemonSet agent": "needs_action:on-no-node"}


def test_a_node_port_is_listed_as_not_checked(shop):
    spec = {"type": "NodePort", "selector": {"app": "web"}, "ports": [{"port": 80, "nodePort": 80}]}
    shop.forecasts(thing("v1", "Service", "door", spec=spec))
    assert "whether node ports are free and in range" in shop.unchecked


def test_a_quota_must_hold_the_surge_and_gains_what_the_input_frees(workloads):
    place = Place(workloads, web(), db(), quota(pods="2"))
    assert place.objections(web("shop/web:2")) == {"Deployment web": "fails:admission"}
    assert "must run before an old one goes" in place.found["Deployment web"].summary
    assert place.objections(web("shop/web:2"), delete=["sts/db"]) == NO_OBJECTION
    assert place.objections(web("shop/web:2"), quota(pods="3")) == NO_OBJECTION
    recreate = {"strategy": {"type": "Recreate"}}
    place = Place(workloads, web(spec=recreate), quota(pods="1"))
    assert place.objections(web("shop/web:2", spec=recreate)) == NO_OBJECTION
    assert place.warnings("Deployment web") == ["none-serves"]


def test_what_the_same_input_makes_counts_as_there(shop):
    def within(manifest):
        return manifest | {"metadata": manifest["metadata"] | {"namespace": "coming"}}

    names = {"plural": "certificates", "kind": "Certificate"}
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    spec = {"group": "cert-manager.io", "scope": "Namespaced", "names": names, "versions": versions}
    crd = thing(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", "certificates.cert-manager.io", spec=spec
    )
    uses = web(**mounted({"secret": {"secretName": "tls"}}, {"serviceAccountName": "robot"}))
    rest = [
        thing("v1", "Namespace", "coming"),
        crd,
        *map(within, [uses, thing("v1", "ServiceAccount", "robot")]),
    ]
    made, other = (
        within(thing("cert-manager.io/v1", "Certificate", "web", spec={"secretName": each}))
        for each in ("tls", "tsl")
    )
    assert shop.objections(*rest, made) == NO_OBJECTION
    assert "whether Certificate web makes Secret tls" in shop.unchecked
    assert shop.objections(*rest, other) == {"Deployment web": "fails:missing-reference"}


def test_a_right_to_everything_does_not_excuse_a_missing_account(shop):
    role = thing("rbac.authorization.k8s.io/v1", "Role", "operator")
    account = thing("v1", "ServiceAccount", "operator")
    operator = db(pod={"serviceAccountName": "operator"})
    user = web(pod={"serviceAccountName": "nobody"})
    for resource, expected in [("*", {"Deployment web": "fails:admission"}), ("serviceaccounts", {})]:
        role["rules"] = [{"apiGroups": [""], "resources": [resource], "verbs": ["*"]}]
        assert shop.objections(role, account, operator, user) == expected


def test_a_definition_among_the_templates_keeps_helms_marks(workloads, tmp_path):
    place = Place(workloads)
    group, schema = f"{place.name}.example.com", {"openAPIV3Schema": {"type": "object"}}
    spec = {"group": group, "scope": "Namespaced", "names": {"plural": "toys", "kind": "Toy"}}
    spec["versions"] = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    crd = thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"toys.{group}", spec=spec)
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    (tmp_path / "templates" / "all.yaml").write_text(yaml.safe_dump(crd))
    helm("install", "shop", tmp_path, "-n", place.name, kubeconfig=workloads.kubeconfig)
    actions = [each.action for each in place.forecasts(crd, release="shop")]
    helm("uninstall", "shop", "-n", place.name, kubeconfig=workloads.kubeconfig)
    assert actions == ["unchanged"]


def test_it_warns_of_isolation_blocked_drains_and_lost_claims(shop, workloads):
    selector = {"matchLabels": {"app": "db"}}
    policy = thing("networking.k8s.io/v1", "NetworkPolicy", "deny", spec={"podSelector": selector})
    budget = thing("policy/v1", "PodDisruptionBudget", "all", spec={"selector": selector, "minAvailable": 2})
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "none"}
    binding = thing("rbac.authorization.k8s.io/v1", "RoleBinding", "read", roleRef=role)
    assert send(workloads, shop.name, claim()).ok
    assert shop.objections(policy, budget, binding, delete=["pvc/data"]) == {
        "RoleBinding read": "fails:missing-reference"
    }
    told = map(shop.warnings, ["NetworkPolicy deny", "PodDisruptionBudget all", "PersistentVolumeClaim data"])
    assert list(told) == [["isolates"], ["blocks-drain"], ["claim-deleted"]]
    codes = [shop.run("-f-", *flags, input=yaml.safe_dump(policy)).returncode for flags in ([], ["--strict"])]
    assert codes == [0, 1]


def test_with_few_rights_it_says_what_it_could_not_check(shop, workloads):
    kubeconfig = workloads.kubeconfig_for(workloads.service_account(shop.name, "ci"))
    assert shop.run("-f-", input=yaml.safe_dump(web()), KUBECONFIG=kubeconfig).returncode == 2
    who = f"system:serviceaccount:{shop.name}:ci"
    grant(
        workloads, who, shop.name, rule([*VIEW, "patch"], "deployments", "apps"), rule(VIEW, "services", "")
    )
    change = web(env=env("db", "url", "secretKeyRef")), service("web", port=81)
    wait_for(lambda: shop.objections(*change, kubeconfig=kubeconfig) == {"Service web": "fails:forbidden"})
    for left in (
        "the Secrets that Pods need",
        "whether admission accepts",
        "no nodes can be seen",
        "any Ingress",
    ):
        assert left in shop.unchecked


def test_what_a_release_no_longer_has_counts_as_deleted(workloads, tmp_path):
    place = Place(workloads, thing("v1", "ServiceAccount", "theirs"))
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    hook = job("migrate", env=env("later"))
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-upgrade"}
    parts = [settings(), web(env=env())]
    (tmp_path / "templates" / "all.yaml").write_text(yaml.safe_dump_all(parts))
    assert place.objections(*parts, hook, release="shop") == NO_OBJECTION
    helm("install", "shop", tmp_path, "-n", place.name, kubeconfig=workloads.kubeconfig)
    wait_rolled_out(workloads, place.name, "web")
    assert {each.action for each in place.forecasts(*parts, release="shop")} == {"unchanged"}
    assert place.objections(parts[1], release="shop") == dict.fromkeys(
        ["ConfigMap settings", "Deployment web"], "needs_action:stale-configuration"
    )
    assert place.objections(web(), release="shop") == NO_OBJECTION
    later = settings() | {"metadata": {"name": "later"}}
    assert place.objections(*parts, hook, later, thing("v1", "ServiceAccount", "theirs"), release="shop") == {
        "Job migrate": "fails:missing-reference",
        "ServiceAccount theirs": "fails:not-adopted",
    }


def test_a_registry_is_asked_only_on_request_and_with_the_persons_credentials(shop, tmp_path):
    with closing(Registry(tmp_path)) as registry:
        tags = ("2", "typo", "mainframe", "busy")
        given = yaml.safe_dump_all(
            web(f"{registry.host}/shop/web:{tag}") | {"metadata": {"name": f"w{tag}"}} for tag in tags
        )

        def said(*flags):
            done = shop.run(
                "-f-",
                "--json",
                *flags,
                input=given,
                DOCKER_CONFIG=tmp_path,
                REQUESTS_CA_BUNDLE=registry.authority,
            )
            assert "sesame" not in done.stdout + done.stderr
            entries = json.loads(done.stdout)
            return {
                each["name"]: each["cause"]["summary"] if each["cause"] else " ".join(each["unchecked"])
                for each in entries
            }

        (tmp_path / "config.json").write_text("{}")
        assert set(said().values()) == {"whether images exist (--images)"} and not registry.asked
        assert all("refuses your Docker credentials" in each for each in said("--images").values())
        (tmp_path / "config.json").write_text(json.dumps({"auths": {registry.host: {"auth": LOGIN}}}))
        found = said("--images")
    assert found["w2"] == "" and found["wbusy"].endswith("its registry answers 429")
    assert found["wtypo"] == f"The registry has no image {registry.host}/shop/web:typo."
    assert "is built for linux/s390x, and not for the nodes'" in found["wmainframe"]


def test_a_pull_request_gets_the_file_the_line_and_a_summary_that_stays_text(shop, tmp_path):
    key = "_a_.-b"
    broken = web(env=env("db", key, "secretKeyRef"), pod={"nodeSelector": {"a": "b"}})
    (tmp_path / "base").mkdir()
    (tmp_path / "base/a,b.yaml").write_text(
        f"# The shop\n---\n{yaml.safe_dump(service('new', {}))}---\n{yaml.safe_dump(broken)}"
    )
    (tmp_path / "base/kustomization.yaml").write_text("resources: ['a,b.yaml']\nnamePrefix: prod-\n")
    line = (tmp_path / "base/a,b.yaml").read_text().split("\n").index("apiVersion: apps/v1") + 1
    github = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_WORKSPACE": tmp_path,
        "GITHUB_STEP_SUMMARY": tmp_path / "summary",
    }
    for source, name in [
        (["-f", tmp_path / "base/a,b.yaml"], "web"),
        (["-k", tmp_path / "base"], "prod-web"),
    ]:
        done = shop.run(*source, "--markdown", **github)
        assert done.stderr.startswith(
            f"::error title=Would fail%3A Deployment {name},file=base/a%2Cb.yaml,line={line}::"
        )
        assert (tmp_path / "summary").read_text().endswith(done.stdout)
    page = MarkdownIt().enable("table").render(done.stdout)
    assert key in page and "<td><strong>Would fail</strong></td>" in page and "<em>" not in page
    refused = shop.run("-f", tmp_path / "none", **github)
    assert refused.returncode == 2 and refused.stderr.startswith("::error title=No prediction::")


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ([], "Give one of"),
        (["--delete", "web"], "is not KIND/NAME"),
        (["--delete", "cm/none"], "There is no ConfigMap none"),
        (["-f-"], "is empty"),
        (["--release", "shop", "--delete", "cm/settings"], "--release takes a name, and its manifests"),
    ],
)
def test_bad_input_exits_with_2(shop, args, said):
    done = shop.run(*args)
    assert done.returncode == 2 and said in done.stderr
