"""The resource metrics API, without which an autoscaler never settles. Every container is nearly idle."""

from collections.abc import Mapping

from aiohttp import web

from dashboard.sandbox.node import ADDRESS, LABEL, clock
from dashboard.sandbox.node.api import Api, Json
from dashboard.sandbox.node.pod import Pod

GROUP, VERSION = "metrics.k8s.io", "v1beta1"
USAGE = {"cpu": "1m", "memory": "1Mi"}
_ROOT = f"/apis/{GROUP}/{VERSION}"


def routes(pods: Mapping[tuple[str, str], Pod]) -> list[web.RouteDef]:
    async def discovery(request: web.Request) -> web.Response:
        served = {"name": "pods", "kind": "PodMetrics", "namespaced": True, "verbs": ["list"]}
        listing = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": f"{GROUP}/{VERSION}"}
        return web.json_response(listing | {"resources": [served]})

    async def usage(request: web.Request) -> web.Response:
        """Of a label selector, only terms such as `app=web` count."""
        namespace, terms = request.match_info.get("namespace"), request.query.get("labelSelector", "")
        wanted = {
            tuple(term.split("=")) for term in terms.split(",") if term.count("=") == 1 and "!" not in term
        }
        items = [
            _metrics(pod)
            for pod in pods.values()
            if namespace in (None, pod.namespace)
            and any(each.running for each in pod.containers)
            and wanted <= pod.item["metadata"].get("labels", {}).items()
        ]
        return web.json_response(
            {"kind": "PodMetricsList", "apiVersion": f"{GROUP}/{VERSION}", "items": items}
        )

    return [
        web.get(_ROOT, discovery),
        web.get(f"{_ROOT}/pods", usage),
        web.get(f"{_ROOT}/namespaces/{{namespace}}/pods", usage),
    ]


def _metrics(pod: Pod) -> Json:
    return {
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "timestamp": clock.stamp(),
        "window": "0s",
        "containers": [{"name": each.name, "usage": USAGE} for each in pod.containers if each.running],
    }


async def register(api: Api, port: int) -> None:
    """The port is another at each start."""
    service = {"namespace": "kube-system", "name": "simulated-metrics"}
    labels = {"labels": {LABEL: "true"}}
    leads_here = {"type": "ExternalName", "externalName": ADDRESS}
    await api.request(
        "POST", "/api/v1/namespaces/kube-system/services", {"metadata": service | labels, "spec": leads_here}
    )
    path, name = "/apis/apiregistration.k8s.io/v1/apiservices", f"{VERSION}.{GROUP}"
    spec = {
        "group": GROUP,
        "version": VERSION,
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
        "service": service | {"port": port},
        # The node's certificate is for its address, and not for the Service's name.
        "insecureSkipTLSVerify": True,
    }
    if not await api.request("POST", path, {"metadata": {"name": name} | labels, "spec": spec}):
        await api.request("PATCH", f"{path}/{name}", {"spec": spec})
