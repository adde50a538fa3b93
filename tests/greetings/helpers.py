"""Ways to look at what the controller did."""

from datetime import UTC, datetime

import yaml

from tests.support import CRD, stays, wait_for
from tests.support.kube import core_path

CONTROLLER = "greetings-controller"
PAUSED = "k8s.test.io/paused"


def config_map_path(namespace, name):
    return core_path(namespace, "configmaps", f"greeting-{name}")


def published(kube, namespace, name):
    return (kube.config_map(namespace, name) or {}).get("data", {}).get("message")


def conditions(greeting):
    return {condition["type"]: condition for condition in greeting.get("status", {}).get("conditions", [])}


def wait_reason(kube, namespace, name, reason):
    """The Greeting, once its Ready condition gives this reason for its generation."""

    def arrived():
        greeting = kube.greeting(namespace, name)
        ready, generation = conditions(greeting).get("Ready", {}), greeting["metadata"]["generation"]
        assert (ready.get("reason"), ready.get("observedGeneration")) == (reason, generation), ready
        return greeting

    return wait_for(arrived)


def wait_event(kube, namespace, name, reason, text="", count=1):
    def arrived():
        events = kube.events(namespace, name)
        found = [e for e in events if e["reason"] == reason and text in e["message"] and e["count"] >= count]
        assert found, [(event["reason"], event["message"], event["count"]) for event in events]
        return found[-1]

    return wait_for(arrived)


def tally(kube, namespace, name):
    """The reason and count of each Event."""
    return sorted((event["reason"], event["count"]) for event in kube.events(namespace, name))


def settled(kube, namespace, name, message="Hello", **metadata):
    """A new Greeting, once all three of its writes have been made."""
    uid = kube.create_greeting(namespace, name, message, **metadata)["metadata"]["uid"]
    wait_for(lambda: any(e["involvedObject"]["uid"] == uid for e in kube.events(namespace, name)))
    return kube.wait_ready(namespace, name)


class Writes:
    """A controller's attempted writes in a namespace from now on, such as "patch greetings/status 200"."""

    def __init__(self, kube, namespace, controller=CONTROLLER):
        self._kube = kube
        self._filters = {"since": kube.mark(), "namespace": namespace, "user_agent": controller}
        # A write can be read back before it is in the audit log, so the mark alone is not enough.
        self._start = datetime.now(UTC)

    def __call__(self):
        return [
            f"{write['verb']} {write['resource']}/{write['subresource']}".rstrip("/") + f" {write['code']}"
            for write in sorted(self._kube.writes(**self._filters), key=lambda write: write["time"])
            if datetime.fromisoformat(write["time"]) > self._start
        ]

    def are(self, expected, quiet=0):
        """Waits for these writes, and fails if there is any other by the end of the quiet period."""

        def exactly():
            assert (made := self()) == expected, made
            return True

        wait_for(lambda: len(self()) >= len(expected))
        stays(exactly, quiet)


def catch_up(kube):
    """Returns once the controller has worked off every Greeting change made before now."""
    settled(kube, kube.create_namespace(), "marker")


def crd(*, minimal=False, subresource=True):
    definition = yaml.safe_load(CRD.read_text())
    (version,) = definition["spec"]["versions"]
    if minimal:
        status = version["schema"]["openAPIV3Schema"]["properties"]["status"]
        status["properties"] = {"ready": status["properties"]["ready"]}
        del version["additionalPrinterColumns"][1:]
    if not subresource:
        del version["subresources"]
    return definition
