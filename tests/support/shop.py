"""A namespace in memory, with just enough of Kubernetes' controllers, whose changes a ledger follows.

The image `missing` cannot be pulled. The image `crash` crashes, and so does any that reads the mode `bad`.
"""

import copy
import itertools
import zlib
from datetime import timedelta

from dashboard.judge import effects
from dashboard.judge.ledger import Ledger, Tracked
from dashboard.resources.objects import Resource
from dashboard.resources.refs import Ref
from tests.support import workloads
from tests.support.judging import START, World, at


class Book:
    """Keeps a ledger from its first change on, as `wait` does."""

    def __init__(self):
        self.ledger, self.changes = Ledger(), {}

    def written(self, id_, before, after, time):
        ref = Ref.of(after or before)
        self.changes[id_] = Tracked(id_, ref, time, effects.of(before, after))
        self.ledger.add(self.changes[id_])
        if after is None:
            self.ledger.gone(ref, time)

    def judged(self, resource, report, time):
        self.ledger.observe(report, time)


class Shop:
    def __init__(self, *apps, keepers=()):
        self.world, self.book = World(seconds=0, following=True), Book()
        self.keepers = [self.book, *keepers]
        self._numbers, self._ids = itertools.count(1), itertools.count(1)
        self._written, self._reports, self._revisions, self._pods = {}, {}, {}, {}
        self._refused = {}
        self.created = {}
        for app in apps:
            reads = [{"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": app, "key": "mode"}}}]
            template = {"env": reads, "readinessProbe": workloads.probe(), "pod": {"serviceAccountName": app}}
            for each in (
                {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": app}},
                workloads.config_map(app, mode="a"),
                workloads.deployment(app, "1", **template),
                workloads.service(app),
            ):
                self.created[each["kind"], app] = self.write(each)
        self.run(120)

    @property
    def now(self):
        return START + timedelta(seconds=self.world.seconds)

    def get(self, kind, name):
        return copy.deepcopy(self._written.get((kind, name)))

    def says(self, id_):
        """The verdict on a change, and the change that its cause is put on."""
        state = self.book.changes[id_].state
        return state.verdict, state.cause and state.cause.change

    def summary(self, id_):
        return self.book.changes[id_].state.cause.summary

    def write(self, manifest):
        self.world.after(self.world.seconds + 1)
        key = manifest["kind"], manifest["metadata"]["name"]
        old = self._written.get(key, {}).get("metadata", {})
        # Each write has a client of its own, and so is a change of its own.
        manager = {
            "manager": f"ci-{self.world.seconds}",
            "operation": "Update",
            "time": at(self.world.seconds),
        }
        manifest["metadata"] = (old or self._metadata(key[1])) | {
            "generation": old.get("generation", 0) + 1,
            "resourceVersion": str(next(self._numbers)),
            "managedFields": [manager | {"fieldsV1": {"f:spec": {}}}],
        }
        before, self._written[key] = self._written.get(key), manifest
        self._put(manifest)
        return self._tell(before and Resource(before), Resource(manifest))

    def delete(self, kind, name):
        self.world.after(self.world.seconds + 1)
        before = Resource(self._written.pop((kind, name)))
        self.world.delete(before)
        return self._tell(before, None)

    def edit(self, app, image=None, replicas=None, restart=False):
        manifest = self.get("Deployment", app)
        spec = manifest["spec"]
        spec["replicas"] = replicas or spec["replicas"]
        container = spec["template"]["spec"]["containers"][0]
        container["image"] = image or container["image"]
        if restart:
            stamp = {"kubectl.kubernetes.io/restartedAt": at(self.world.seconds)}
            spec["template"]["metadata"]["annotations"] = stamp
        return self.write(manifest)

    def evict(self, app):
        """Its Pods go, which is judged before others take their place."""
        for name, revision in self._revisions[app].items():
            while self._pods[name]:
                self.world.delete(Resource(self._pods[name].pop()))
            revision["status"] = _counts(revision, 0, 0)
            self._put(revision)
        self._report()
        self._step()

    def configure(self, app, **data):
        return self.write(workloads.config_map(app, **data))

    def run(self, seconds=100, check=lambda: None):
        for _ in range(seconds // 20):
            self.world.after(self.world.seconds + 20)
            self._step()
            check()

    def _metadata(self, name, owner=None):
        metadata = {"name": name, "namespace": "shop", "uid": f"uid-{next(self._numbers)}", "generation": 1}
        if owner:
            named = {key: owner["metadata"][key] for key in ("name", "uid")}
            metadata["ownerReferences"] = [
                named | {"apiVersion": "apps/v1", "kind": owner["kind"], "controller": True}
            ]
        return metadata | {"creationTimestamp": at(self.world.seconds)}

    def _put(self, raw):
        resource = Resource(copy.deepcopy(raw))
        if (known := self.world.resources.get(Ref.of(resource))) is None or known.raw != raw:
            self.world.source.put(resource, self.now)
            self.world.engine.put(resource)

    def _tell(self, before, after):
        id_ = next(self._ids)
        for each in self.keepers:
            each.written(id_, before, after, self.now)
        self._reports.pop(Ref.of(after or before), None)
        self._step()
        return id_

    def _step(self):
        for app in sorted(
            {name for kind, name in self._written if kind == "Deployment"} | self._revisions.keys()
        ):
            self._reconcile(app)
        self._report()

    def _report(self):
        self.world.settle()
        for raw in self._written.values():
            ref = Ref.of(resource := Resource(raw))
            report = self.world.engine.report(self.world.graph.nodes[ref].judgement)
            if self._reports.get(ref) != report:
                self._reports[ref] = report
                for each in self.keepers:
                    each.judged(resource, report, self.now)

    def _reconcile(self, app):
        revisions = self._revisions.setdefault(app, {})
        if (deployment := self.get("Deployment", app)) is None:
            for each in self._revisions.pop(app).values():
                self._scale(app, each, 0)
                self.world.delete(Resource(each))
            return
        template, wanted = deployment["spec"]["template"], deployment["spec"]["replicas"]
        name = f"{app}-{zlib.crc32(repr(template).encode())}"
        if name not in revisions:
            spec = {"template": template, "selector": deployment["spec"]["selector"]}
            revisions[name] = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "spec": spec}
            revisions[name]["metadata"] = self._metadata(name, deployment)
        marks = {"deployment.kubernetes.io/revision": str(list(revisions).index(name) + 1)}
        revisions[name]["metadata"]["annotations"] = deployment["metadata"]["annotations"] = marks
        new, ready = self._scale(app, revisions[name], wanted)
        old = 0
        for each in revisions.values():
            if each is not revisions[name]:
                old += self._scale(app, each, 0 if ready == wanted else each["status"]["readyReplicas"])[1]
        deployment["status"] = _counts(deployment, new + old, ready + old) | {"updatedReplicas": new}
        self._put(deployment)

    def _scale(self, app, replica_set, wanted):
        """Returns how many Pods it has, and how many of those are ready."""
        name, template = replica_set["metadata"]["name"], replica_set["spec"]["template"]
        pods = self._pods.setdefault(name, [])
        while len(pods) > wanted:
            self.world.delete(Resource(pods.pop()))
        while len(pods) < wanted and ("ServiceAccount", app) in self._written:
            metadata = self._metadata(f"{name}-{next(self._numbers)}", replica_set) | template["metadata"]
            pods.append({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]})
        ready = sum([self._start(app, each) for each in pods])
        replica_set["spec"]["replicas"], replica_set["status"] = (
            wanted,
            _counts(replica_set, len(pods), ready),
        )
        if len(pods) < wanted:
            since = self._refused.setdefault(name, at(self.world.seconds))
            message = f'pods "{name}-" is forbidden: serviceaccount "{app}" not found'
            refusal = {
                "type": "ReplicaFailure",
                "status": "True",
                "reason": "FailedCreate",
                "message": message,
            }
            replica_set["status"]["conditions"] = [refusal | {"lastTransitionTime": since}]
        self._put(replica_set)
        return len(pods), ready

    def _start(self, app, pod):
        """Tries to start a Pod that is not ready, and says whether it is now."""
        (before,) = pod.get("status", {}).get("containerStatuses", [{}])
        if before.get("ready"):
            return True
        now, born = at(self.world.seconds), pod["metadata"]["creationTimestamp"]
        image, settings = pod["spec"]["containers"][0]["image"], self._written.get(("ConfigMap", app))
        status = {"name": "app", "image": image, "ready": False, "restartCount": 0}
        if image == "missing":
            status["state"] = {"waiting": {"reason": "ErrImagePull", "message": "not found"}}
        elif settings is None:
            lacks = f'configmap "{app}" not found'
            status["state"] = {"waiting": {"reason": "CreateContainerConfigError", "message": lacks}}
        elif image == "crash" or settings["data"]["mode"] == "bad":
            end = {"exitCode": 1, "reason": "Error", "startedAt": now, "finishedAt": now}
            status |= {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": end}}
            status["restartCount"] = before.get("restartCount", -1) + 1
        else:
            status |= {"state": {"running": {"startedAt": now}}, "ready": True}
        condition = {"type": "Ready", "status": str(status["ready"])}
        pod["status"] = {
            "phase": "Running" if status["ready"] or "lastState" in status else "Pending",
            "startTime": born,
            "conditions": [condition | {"lastTransitionTime": now if status["ready"] else born}],
            "containerStatuses": [status],
        }
        self._put(pod)
        return status["ready"]


def _counts(workload, pods, ready):
    generation = workload["metadata"]["generation"]
    return {
        "observedGeneration": generation,
        "replicas": pods,
        "readyReplicas": ready,
        "availableReplicas": ready,
    }
