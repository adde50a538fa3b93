"""Manifests for the `workloads` fixture. dashboard/sandbox/node/README.md explains images' names.

Pods are labelled `app: <name>`, and their one container is `app`. A builder gives its other keywords to
`pod_template`, which gives its own to the container: `deployment("web", "shop/web:1", env=[...])`.
"""

from tests.support.waiting import wait_for

IMAGE = "shop/app:1.0"

GROUPS = {
    **dict.fromkeys(["deployments", "replicasets", "statefulsets", "daemonsets"], "/apis/apps/v1"),
    **dict.fromkeys(["jobs", "cronjobs"], "/apis/batch/v1"),
    "ingresses": "/apis/networking.k8s.io/v1",
    "endpointslices": "/apis/discovery.k8s.io/v1",
}


def path(namespace, resource, name=""):
    return f"{GROUPS.get(resource, '/api/v1')}/namespaces/{namespace}/{resource}/{name}".rstrip("/")


def create(kube, namespace, *manifests):
    """Creates them in order, without the cost of kubectl."""
    for manifest in manifests:
        kind = manifest["kind"].lower()
        kube.create(path(namespace, kind + ("es" if kind.endswith("s") else "s")), manifest)


def probe(**fields):
    return {"httpGet": {"path": "/healthz", "port": 8080}, "periodSeconds": 1, **fields}


def pod_template(name, image=IMAGE, *, pod=None, labels=None, **container):
    """`pod` holds further fields of the Pod's spec, such as `volumes` or `initContainers`."""
    ports = [{"name": "http", "containerPort": 8080}]
    return {
        "metadata": {"labels": {"app": name, **(labels or {})}},
        "spec": {"containers": [{"name": "app", "image": image, "ports": ports, **container}], **(pod or {})},
    }


def _manifest(api_version, kind, name, spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def _selecting(kind, name, image, spec, template):
    own = {"selector": {"matchLabels": {"app": name}}, "template": pod_template(name, image, **template)}
    return _manifest("apps/v1", kind, name, own | spec)


def bare_pod(name, image=IMAGE, **template):
    body = pod_template(name, image, **template)
    return _manifest("v1", "Pod", name, body["spec"]) | {"metadata": {"name": name, **body["metadata"]}}


def deployment(name, image=IMAGE, replicas=1, *, spec=None, **template):
    return _selecting("Deployment", name, image, {"replicas": replicas, **(spec or {})}, template)


def stateful_set(name, image=IMAGE, replicas=1, *, spec=None, **template):
    return _selecting("StatefulSet", name, image, {"replicas": replicas, **(spec or {})}, template)


def daemon_set(name, image=IMAGE, *, spec=None, **template):
    return _selecting("DaemonSet", name, image, spec or {}, template)


def job(name, image=IMAGE, *, spec=None, pod=None, **template):
    """It fails with its first Pod, since the Job controller's own back-off cannot be shortened."""
    body = pod_template(name, image, pod={"restartPolicy": "Never", **(pod or {})}, **template)
    return _manifest("batch/v1", "Job", name, {"backoffLimit": 0, "template": body, **(spec or {})})


def cron_job(name, image=IMAGE, schedule="0 3 1 1 *", *, spec=None, **template):
    """`kubectl create job --from=cronjob/NAME` runs it now."""
    own = {"schedule": schedule, "jobTemplate": {"spec": job(name, image, **template)["spec"]}}
    return _manifest("batch/v1", "CronJob", name, own | (spec or {}))


def service(name, selector=None, port=80, target_port=8080, **spec):
    """It selects `app: <name>` by default, and has no selector with `selector={}`."""
    ports = [{"port": port, "targetPort": target_port}]
    selector = {"app": name} if selector is None else selector
    return _manifest("v1", "Service", name, {"selector": selector, "ports": ports, **spec})


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def pods(kube, namespace, name):
    """The Pods labelled `app: <name>`, oldest first."""
    found = kube.get(path(namespace, "pods"), labelSelector=f"app={name}")["items"]
    return sorted(found, key=lambda pod: pod["metadata"]["creationTimestamp"])


def set_image(kube, namespace, image):
    operation = {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": image}
    kube.patch(path(namespace, "deployments", "web"), [operation], fieldManager="ci")


def wait_rolled_out(kube, namespace, name, resource="deployments", timeout=60):
    """The Deployment, StatefulSet or DaemonSet, once all its Pods are of its template and available."""

    def rolled_out():
        found = kube.get(path(namespace, resource, name))
        status = found["status"]
        if resource == "daemonsets":
            wanted, counts = status["desiredNumberScheduled"], ("updatedNumberScheduled", "numberAvailable")
        else:
            wanted, counts = found["spec"]["replicas"], ("replicas", "updatedReplicas", "availableReplicas")
        assert status.get("observedGeneration") == found["metadata"]["generation"], status
        assert all(status.get(count, 0) == wanted for count in counts), status
        return found

    return wait_for(rolled_out, timeout)
