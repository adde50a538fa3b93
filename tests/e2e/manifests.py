"""The catalogue's manifests. Every container is busybox with a command, so that it runs on any cluster.

The simulated node runs no command. It reads the same behaviour from the variable SIMULATE.
"""

from tests.support import workloads as plain

IMAGE, NEXT, MISSING = "busybox:1.36", "busybox:1.37", "busybox:missing"
STAY = "trap 'exit 0' TERM; sleep 1000000 & wait"
SERVE = f": > /tmp/healthz; httpd -p 8080 -h /tmp; {STAY}"
# Pods of one namespace that run on one node can leave each other a note in this file.
NOTE = "/v/$(cat /var/run/secrets/kubernetes.io/serviceaccount/namespace)"
ON_NODE = {"hostPath": {"path": "/tmp/greetings-e2e", "type": "DirectoryOrCreate"}}


def runs(script, simulate="", env=()):
    told = [{"name": "SIMULATE", "value": simulate}] if simulate else []
    return {"command": ["sh", "-c", script], "env": [*told, *env]}


def crashes(code=1):
    return runs(f"echo giving up; exit {code}", f"crash-{code}")


def outgrows():
    limit = {"resources": {"limits": {"memory": "64Mi"}}}
    return runs("exec dd if=/dev/zero of=/dev/null bs=128M count=1", "needs-128mi") | limit


def probe(path="/healthz", port=8080, **fields):
    """The time-out allows for a slow node."""
    return {"httpGet": {"path": path, "port": port}, "periodSeconds": 5, "timeoutSeconds": 10, **fields}


def _serving(more):
    return runs(SERVE) | {"readinessProbe": probe()} | more


def web(image=IMAGE, replicas=1, **more):
    return plain.deployment("web", image, replicas, **_serving(more))


def unprobed(replicas=1, **more):
    return plain.deployment("web", IMAGE, replicas, **runs(SERVE) | more)


def db(image=IMAGE, replicas=1, **more):
    return plain.stateful_set("db", image, replicas, **_serving(more))


def agent(image=IMAGE, **more):
    return plain.daemon_set("agent", image, **_serving(more))


def job(**more):
    return plain.job("import", IMAGE, **runs("echo done") | more)


def cron_job(**more):
    return plain.cron_job("nightly", IMAGE, **runs("echo done") | more)


def init(image=IMAGE, **more):
    return {"initContainers": [{"name": "migrate", "image": image, **runs("echo done") | more}]}


def beside(workload, **container):
    workload["spec"]["template"]["spec"]["containers"].append({"image": IMAGE, **container})
    return workload


def env(name="settings", key="mode", source="configMapKeyRef", **more):
    return [{"name": "VALUE", "valueFrom": {source: {"name": name, "key": key, **more}}}]


def mounted(volume, pod=None, **mount):
    return {
        "pod": {"volumes": [{"name": "v", **volume}], **(pod or {})},
        "volumeMounts": [{"name": "v", "mountPath": "/v", **mount}],
    }


def thing(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def claim(**spec):
    wanted = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return thing("v1", "PersistentVolumeClaim", "data", spec=wanted | spec)


def storage_class(name, **fields):
    return thing("storage.k8s.io/v1", "StorageClass", name, provisioner="example.com/disk", **fields)


def ingress(backend="web", port=80):
    target = {"service": {"name": backend, "port": {"number": port}}}
    rule = {"http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": target}]}}
    return thing("networking.k8s.io/v1", "Ingress", "shop", spec={"rules": [rule]})


def autoscaler(target="web"):
    ref = {"apiVersion": "apps/v1", "kind": "Deployment", "name": target}
    spec = {"maxReplicas": 2, "scaleTargetRef": ref}
    return thing("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec)


def greeting(message):
    return thing("k8s.test.io/v1alpha1", "Greeting", "welcome", spec={"message": message})


def settings(mode="a", other="x", **labels):
    manifest = plain.config_map("settings", mode=mode, other=other)
    manifest["metadata"]["labels"] = labels
    return manifest
