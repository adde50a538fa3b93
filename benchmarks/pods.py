"""The spec and status of the benchmarks' Pods: a bare one, and one of about 10 kB as a shop would run it."""

import hashlib

from dashboard.resources.objects import Json

FAILING = {"waiting": {"reason": "ErrImagePull", "message": "not found"}}
CREATING = {"waiting": {"reason": "ContainerCreating"}}
_STARTED = "2100-01-01T00:00:00Z"
_BACKENDS = (
    *("CATALOGUE", "CART", "PAYMENT", "SHIPPING", "SEARCH", "TAX", "MAIL", "LEDGER", "STOCK", "REVIEWS"),
    *("ACCOUNTS", "PRICES", "RETURNS", "COUPONS", "IMAGES", "FRAUD", "INVOICES", "TRACKING", "ADS", "FLAGS"),
)


def spec(app: str, full: bool) -> Json:
    mode = {"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": app, "key": "mode"}}}
    bare = {
        "name": "app",
        "image": "shop/app:1",
        "env": [mode],
        "readinessProbe": {"tcpSocket": {"port": 80}},
    }
    if not full:
        return {"containers": [bare]}
    common = {
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [
            {"name": "scratch", "mountPath": "/tmp"},
            {"name": "settings", "mountPath": "/etc/shop"},
        ],
    }
    env = [
        {"name": f"{each}_URL", "value": f"https://{each.lower()}/{_hex(app, each)[:16]}"}
        for each in _BACKENDS
    ]
    main = {
        "env": [mode, *env, {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "ports": [{"name": "http", "containerPort": 80}, {"name": "metrics", "containerPort": 9090}],
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": "http"}},
    }
    proxy = {
        "name": "proxy",
        "image": "shop/proxy:2.4",
        "args": ["--upstream=localhost:80", f"--service={app}"],
        "readinessProbe": {"tcpSocket": {"port": 8080}},
    }
    return {
        "containers": [bare | common | main, proxy | common],
        "volumes": [{"name": "scratch", "emptyDir": {}}, {"name": "settings", "configMap": {"name": app}}],
        "securityContext": {"runAsNonRoot": True, "runAsUser": 10001, "fsGroup": 10001},
        "nodeSelector": {"kubernetes.io/os": "linux"},
    }


def status(pod: str, state: Json | None, full: bool) -> Json:
    """Without a `state`, its main container runs and is ready."""
    ready, running = state is None, {"running": {"startedAt": _STARTED}}
    main = {"name": "app", "image": "shop/app:1", "imageID": "", "ready": ready, "restartCount": 0}
    containers: list[Json] = [main | {"state": state or running}]
    conditions = {"Ready": ready}
    if not full:
        return _status(conditions, containers)
    containers.append(main | {"name": "proxy", "image": "shop/proxy:2.4", "ready": True, "state": running})
    for each in containers:
        each["imageID"] = f"{each['image'].partition(':')[0]}@sha256:{_hex(each['image'])}"
        each["containerID"] = f"containerd://{_hex(pod, each['name'])}"
        each["started"] = "running" in each["state"]
    conditions |= dict.fromkeys(("PodReadyToStartContainers", "Initialized", "PodScheduled"), True)
    host, own = (f"10.{net}.{int(_hex(pod)[:2], 16)}.{int(_hex(pod)[2:4], 16)}" for net in (0, 244))
    addresses = {"hostIP": host, "hostIPs": [{"ip": host}], "podIP": own, "podIPs": [{"ip": own}]}
    return _status(conditions | {"ContainersReady": ready}, containers) | addresses | {"startTime": _STARTED}


def _status(conditions: dict[str, bool], containers: list[Json]) -> Json:
    return {
        "phase": "Running",
        "conditions": [{"type": name, "status": str(holds)} for name, holds in conditions.items()],
        "containerStatuses": containers,
    }


def _hex(*words: str) -> str:
    return hashlib.sha256(" ".join(words).encode()).hexdigest()
