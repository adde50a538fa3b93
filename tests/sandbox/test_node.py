"""On the real scheduler and controllers, the simulated node reports what a kubelet would."""

import re

import pytest
import requests

from dashboard.sandbox import ControlPlane
from tests.support import wait_for
from tests.support.kube import Kube
from tests.support.waiting import stays
from tests.support.workloads import (
    bare_pod,
    config_map,
    create,
    daemon_set,
    deployment,
    job,
    path,
    pods,
    probe,
    service,
    stateful_set,
    wait_rolled_out,
)

pytestmark = [pytest.mark.slow, pytest.mark.server]

NEVER = {"restartPolicy": "Never"}
SIDECAR = {"name": "proxy", "image": "shop/proxy:1", "restartPolicy": "Always"}


def from_key(name, kind="configMap", **ref):
    return [{"name": "MESSAGE", "valueFrom": {f"{kind}KeyRef": {"name": name, "key": "message", **ref}}}]


def mounting(**source):
    return {"pod": {"volumes": [{"name": "v", **source}]}, "volumeMounts": [{"name": "v", "mountPath": "/v"}]}


def after(image, **spec):
    return {"pod": {"initContainers": [{"name": "setup", "image": image}], **spec}}


def storage(limit):
    return {"resources": {"limits": {"ephemeral-storage": limit}}}


def sidecar(**fields):
    return {"pod": {"initContainers": [SIDECAR | fields]}}


def memory(limit):
    return {"resources": {"limits": {"memory": limit}}}


# A Pod, the READY and STATUS that kubectl comes to show for it, and words in its status or Events.
FATES = [
    (
        bare_pod("sound", readinessProbe=probe(), livenessProbe=probe()),
        "1/1 Running",
        "Started container app",
    ),
    (bare_pod("missing", "shop/app:missing"), "0/1 ImagePullBackOff", "shop/app:missing: not found"),
    (bare_pod("private", "private/app"), "0/1 ImagePullBackOff", "401 Unauthorized"),
    (bare_pod("invalid", "shop/App:1"), "0/1 InvalidImageName", "(shop/App) must be lowercase"),
    (bare_pod("short", "App:1"), "0/1 InvalidImageName", "(library/App) must be lowercase"),
    (bare_pod("never", imagePullPolicy="Never"), "0/1 ErrImageNeverPull", "pull policy of Never"),
    (bare_pod("slowpull", "shop/slowpull-2"), "1/1 Running", "in 2s"),
    (bare_pod("crash", "shop/app:crash-3"), "0/1 CrashLoopBackOff", "'exitCode': 3"),
    (bare_pod("dies", "shop/dies-after-1", pod=NEVER), "0/1 Error", "'exitCode': 1"),
    (bare_pod("oom", "shop/needs-300mi", **memory("0.25Gi")), "0/1 CrashLoopBackOff", "OOMKilled"),
    (bare_pod("roomy", "shop/needs-300mi", **memory("1G")), "1/1 Running", "'restartCount': 0"),
    (bare_pod("noexec", "shop/noexec", command=["srve"]), "0/1 CrashLoopBackOff", '"srve": executable file'),
    (bare_pod("unready", "shop/unready", readinessProbe=probe()), "0/1 Running", "statuscode: 503"),
    (bare_pod("stuck", "shop/unready", startupProbe=probe()), "0/1 Running", "failed startup probe"),
    (bare_pod("unlive", "shop/unlive", livenessProbe=probe()), "1/1 Running", "failed liveness probe"),
    (bare_pod("slow", "shop/slow-2", readinessProbe=probe()), "1/1 Running", "connection refused"),
    (
        bare_pod("grpc", "shop/slow-99", readinessProbe={"grpc": {"port": 9}, "timeoutSeconds": 3}),
        "0/1 Running",
        "within 3s: context deadline exceeded",
    ),
    (bare_pod("evicted", "shop/evicted"), "0/1 ContainerStatusUnknown", "low on resource: ephemeral-storage"),
    (
        bare_pod("full", "shop/evicted", **storage("1Gi"), **sidecar(**storage("512Mi"))),
        "0/2 ContainerStatusUnknown",
        "total limit of containers 1536Mi. ",
    ),
    (
        bare_pod("late", "shop/runs-99", pod=NEVER | {"activeDeadlineSeconds": 2}),
        "0/1 Error",
        "DeadlineExceeded",
    ),
    (
        bare_pod("init-late", **after("shop/runs-99", activeDeadlineSeconds=3)),
        "0/1 Init:Error",
        "'waiting': {'reason': 'PodInitializing'}",
    ),
    (
        bare_pod("root", "shop/root", securityContext={"runAsNonRoot": True}),
        "0/1 CreateContainerConfigError",
        "image will run as root",
    ),
    (bare_pod("huge", **memory("1Ti")), "0/1 Pending", "Insufficient memory"),
    (bare_pod("init", **after("shop/runs-1")), "1/1 Running", "spec.initContainers{setup}"),
    (
        bare_pod("init-crash", **after("shop/crash")),
        "0/1 Init:CrashLoopBackOff",
        "incomplete status: [setup]",
    ),
    (bare_pod("init-fails", **after("shop/crash", **NEVER)), "0/1 Init:Error", "'phase': 'Failed'"),
    (bare_pod("sidecar", pod={"initContainers": [SIDECAR]}), "2/2 Running", "Started container proxy"),
    (
        bare_pod("sidecar-unlive", **sidecar(image="shop/unlive", livenessProbe=probe())),
        "2/2 Running",
        "'Init container proxy failed liveness probe'",
    ),
    (bare_pod("done", pod=NEVER | {"initContainers": [SIDECAR]}), "0/2 Completed", "'phase': 'Succeeded'"),
    (bare_pod("optional", env=from_key("absent", optional=True)), "1/1 Running", "'restartCount': 0"),
]
UNRESOLVED = [
    (bare_pod("env", env=from_key("later")), "0/1 CreateContainerConfigError", 'configmap "later" not found'),
    (
        bare_pod("key", env=from_key("empty")),
        "0/1 CreateContainerConfigError",
        "couldn't find key message in",
    ),
    (
        bare_pod("secret", envFrom=[{"secretRef": {"name": "later"}}]),
        "0/1 CreateContainerConfigError",
        'secret "later" not found',
    ),
    (
        bare_pod("volume", **mounting(secret={"secretName": "later"})),
        "0/1 ContainerCreating",
        'MountVolume.SetUp failed for volume "v" : secret "later" not found',
    ),
    (
        bare_pod(
            "item",
            **mounting(
                projected={
                    "sources": [{"configMap": {"name": "empty", "items": [{"key": "message", "path": "m"}]}}]
                }
            ),
        ),
        "0/1 ContainerCreating",
        "non-existent config key: message",
    ),
]


def wait_shown(kube, namespace, cases):
    """Some states come and go, so each Pod counts once it has been seen in its own."""
    wanted = {pod["metadata"]["name"]: (shown, words) for pod, shown, words in cases}

    def all_seen():
        accept = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
        table = kube.http.get(f"{kube.url}{path(namespace, 'pods')}?includeObject=Object", headers=accept)
        events, others = kube.get(path(namespace, "events"))["items"], {}
        for row in table.json()["rows"]:
            name, ready, state = row["cells"][:3]
            if name in wanted:
                told = [row["object"]["status"], *(e for e in events if e["involvedObject"]["name"] == name)]
                if f"{ready} {state}" == wanted[name][0] and wanted[name][1] in str(told).replace("\\'", "'"):
                    del wanted[name]
                else:
                    others[name] = f"{ready} {state}"
        assert not wanted, others
        return True

    wait_for(all_seen, 60)


@pytest.fixture
def shop(workloads):
    name = workloads.create_namespace()
    yield name
    workloads.delete(f"/api/v1/namespaces/{name}")


def test_an_image_decides_its_fate_and_references_are_really_checked(workloads, shop):
    kube = workloads
    create(kube, shop, config_map("empty"), *(pod for pod, _, _ in FATES + UNRESOLVED))
    wait_shown(kube, shop, FATES + UNRESOLVED)
    wait_for(lambda: any(e["reason"] == "Unhealthy" and e["count"] > 1 for e in kube.events(shop, "unready")))

    kube.create(path(shop, "secrets"), {"metadata": {"name": "later"}, "stringData": {"word": "hush"}})
    create(kube, shop, config_map("later", message="Hello"))
    kube.patch(path(shop, "configmaps", "empty"), {"data": {"message": "Hi"}})
    kube.patch(
        path(shop, "pods", "missing"), [{"op": "add", "path": "/spec/containers/0/image", "value": "a"}]
    )
    mended = [*(pod for pod, _, _ in UNRESOLVED), bare_pod("missing")]
    wait_shown(kube, shop, [(pod, "1/1 Running", "'started': True") for pod in mended])
    assert "word" not in kube.request("GET", path(shop, "pods", "secret/log")).text

    kube.delete(path(shop, "pods"))
    wait_for(lambda: not kube.get(path(shop, "pods"))["items"])
    assert "Traceback" not in (kube.plane.folder / "simulated-node.log").read_text()


def test_a_status_has_the_kubelets_shape(workloads, shop):
    kube = workloads
    both = bare_pod("both", **memory("64Mi"), pod={"imagePullSecrets": [{"name": "absent"}]})
    both["spec"]["containers"].append({"name": "agent", "image": "shop/agent:1"})
    root = bare_pod("root", "shop/root:1", securityContext={"runAsNonRoot": True}, env=from_key("absent"))
    cases = [
        (both, "2/2 Running", "Unable to retrieve some image pull secrets (absent)"),
        (root, "0/1 CreateContainerConfigError", 'configmap "absent" not found'),
        (bare_pod("evicted", "shop/evicted"), "0/1 ContainerStatusUnknown", "'starved_resource'"),
    ]
    create(kube, shop, *(pod for pod, _, _ in cases))
    wait_shown(kube, shop, cases)
    wait_for(lambda: any("already present" in each["message"] for each in kube.events(shop, "root")))

    def statuses(name):
        return kube.get(path(shop, "pods", name))["status"]["containerStatuses"]

    agent, app = statuses("both")
    assert (agent["name"], agent["resources"]) == ("agent", {})
    assert app["allocatedResources"] == app["resources"]["limits"] == {"memory": "64Mi"}
    assert app["volumeMounts"][0]["recursiveReadOnly"] == "Disabled"
    more = {"op": "replace", "path": "/spec/containers/0/resources/limits/memory", "value": "1Gi"}
    kube.patch(path(shop, "pods", "both/resize"), [more])
    wait_for(lambda: statuses("both")[1]["resources"]["limits"] == {"memory": "1Gi"})
    assert statuses("both")[1]["containerID"] == app["containerID"]

    [evicted] = statuses("evicted")
    assert (evicted["restartCount"], evicted["imageID"], evicted.get("containerID")) == (1, "", None)
    assert evicted["lastState"]["terminated"]["message"].endswith("The container used to be Running")
    log = path(shop, "pods", "evicted/log")
    assert "is terminated" in kube.request("GET", log).text
    assert "previous terminated container" in kube.request("GET", log, previous="true").text


def test_the_real_controllers_roll_out_on_it(workloads, shop):
    kube = workloads
    web = deployment("web", replicas=2, readinessProbe=probe())
    nobody = deployment("nobody", pod={"serviceAccountName": "absent"})
    create(kube, shop, web, service("web"), stateful_set("db", replicas=2), daemon_set("agent"), nobody)
    create(kube, shop, job("passes"), job("fails", "shop/crash"))
    wait_rolled_out(kube, shop, "web")
    kube.kubectl("-n", shop, "set", "image", "deployment/web", "app=shop/app:2.0")
    assert "successfully rolled out" in kube.kubectl("-n", shop, "rollout", "status", "deployment/web")

    def serving():
        slices = kube.get(path(shop, "endpointslices"))["items"]
        found = {each["addresses"][0] for one in slices for each in one["endpoints"] or []}
        return len(found) == 2 and found == {pod["status"].get("podIP") for pod in pods(kube, shop, "web")}

    def conditions(resource, name):
        return {
            each["type"]: each
            for each in kube.get(path(shop, resource, name))["status"].get("conditions", [])
        }

    wait_for(serving)
    wait_rolled_out(kube, shop, "db", "statefulsets")
    assert wait_rolled_out(kube, shop, "agent", "daemonsets")["status"]["numberReady"] == 1
    wait_for(lambda: "Complete" in conditions("jobs", "passes") and "Failed" in conditions("jobs", "fails"))
    refusal = wait_for(lambda: conditions("deployments", "nobody").get("ReplicaFailure"))
    assert 'serviceaccount "absent" not found' in refusal["message"]


def test_it_serves_logs_to_the_api_server_alone(workloads, shop):
    kube = workloads
    cases = [
        (bare_pod("web", env=from_key("words")), "1/1 Running", ""),
        (bare_pod("crash", "shop/crash-7"), "0/1 CrashLoopBackOff", ""),
        (bare_pod("missing", "shop/missing"), "0/1 ImagePullBackOff", ""),
    ]
    create(kube, shop, config_map("words", message="Grüß dich"), *(pod for pod, _, _ in cases))
    wait_shown(kube, shop, cases)

    def log(name, **query):
        return kube.request("GET", path(shop, "pods", f"{name}/log"), **query).content.decode()

    assert kube.kubectl("-n", shop, "logs", "crash", "--previous").endswith("exit status 7\n")
    first, _, third = log("web").splitlines()[:3]
    assert "simulated" in first and third.endswith("MESSAGE=Grüß dich")
    assert log("web", limitBytes=9) == first[:9]
    assert re.fullmatch(r"\S+T\S+\.\d{9}Z INFO .*\n", log("web", tailLines=1, timestamps="true"))
    assert log("web", sinceTime="2999-01-01T00:00:00Z") == ""
    assert log("web", sinceSeconds=3600).startswith(first)
    assert "previous terminated container" in log("web", previous="true")
    assert "is waiting to start" in log("missing")

    with kube.http.get(f"{kube.url}{path(shop, 'pods', 'web/log')}?follow=true", stream=True) as followed:
        lines = followed.iter_lines()
        assert next(lines).decode() == first
        kube.delete(path(shop, "pods", "web"))
        rest = list(lines)
    assert rest[-1].endswith(b"shutting down") and len(set(rest)) == len(rest)

    [node] = kube.get("/api/v1/nodes", labelSelector="sandbox.k8s.test.io/simulated=true")["items"]
    assert node["status"]["addresses"] == [{"type": "InternalIP", "address": "127.0.0.1"}]
    port = node["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"]
    with pytest.raises(requests.ConnectionError):
        kube.http.get(f"https://127.0.0.1:{port}/containerLogs/{shop}/crash/app")


def test_pods_outlast_a_restart_of_the_node_and_of_the_api_server(tmp_path):
    with ControlPlane(tmp_path, durable=False, workloads=True, backoff=1) as plane:
        kube = Kube(plane)
        web = deployment("web", env=from_key("words"), readinessProbe=probe(), **after("shop/setup"))
        create(kube, "default", config_map("words", message="old"), web, bare_pod("crash", "shop/crash"))
        wait_rolled_out(kube, "default", "web")
        [before] = pods(kube, "default", "web")
        kube.patch(path("default", "configmaps", "words"), {"data": {"message": "new"}})

        def restarts():
            return pods(kube, "default", "crash")[0]["status"]["containerStatuses"][0]["restartCount"]

        plane.restart_node()
        so_far = restarts()
        plane.stop_apiserver()
        plane.start_apiserver()
        create(kube, "default", deployment("next", env=from_key("words")))
        wait_rolled_out(kube, "default", "next")
        wait_for(lambda: restarts() > so_far)
        stays(lambda: pods(kube, "default", "web") == [before], 0.3)
        assert "MESSAGE=old" in kube.kubectl("logs", "deployment/web")
        assert "MESSAGE=new" in kube.kubectl("logs", "deployment/next")
