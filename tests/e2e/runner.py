"""Plays a case on a cluster: runs `plan` before it and `wait` after each step, and records the trace."""

import contextlib
import json
import secrets
import subprocess
import sys
import threading
import time
from datetime import datetime

from tests.e2e import traces
from tests.e2e.case import ALARMS
from tests.e2e.recorder import Recorder
from tests.support import ROOT

EXIT_CODES = {"effective": 0, "unverified": 0, "failed": 1, "held": 1, "waiting": 3}
CLUSTER_WIDE = ("StorageClass", "RuntimeClass")
PATIENCE = 600
AFTERMATH = 45
"""Seconds that are recorded after a pass, or after a cause's first evidence."""
GRACE = 30


class Runner:
    def __init__(self, kubectl, kubeconfig, folder):
        self._kubectl, self._kubeconfig, self._folder = kubectl, kubeconfig, folder
        self._recorder = Recorder(kubeconfig)
        self._run = secrets.token_hex(3)
        self.stopping = threading.Event()

    def play(self, case):
        """What was not as the catalogue says."""
        if self.stopping.is_set():
            return ["It was not started."]
        namespace, problems = f"e2e-{self._run}-{case.name}", []
        lines = self._recorder.start(namespace)
        try:
            metadata = {"name": namespace, "labels": case.labels | {"greetings-e2e": self._run}}
            self._send(namespace, "create", {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
            self._until(lambda: _latest(lines, "ServiceAccount") and _latest(lines, "ConfigMap"))
            with self._step(namespace, "before", case.before):
                self._until(lambda: _is_up(lines, case.before))
            problems += self._plan(case, namespace)
            for step, manifests in case.steps.items():
                # Containers' starts and writes are dated to the second.
                self._sleep(2)
                with self._step(namespace, step, manifests):
                    problems += self._follow(case, step, namespace, lines)
            described = self.kubectl("describe", "-n", namespace, case.ask)
            self._recorder.mark(namespace, "DESCRIBE", text=described)
            if not self._recorder.errors:
                traces.write(traces.path_of(case, self._folder), self._recorder.stop(namespace), namespace)
        except RuntimeError as error:
            problems.append(str(error))
        finally:
            self.kubectl("delete", "namespace", namespace, "--wait=false", "--ignore-not-found")
        return problems + self._recorder.errors

    def clean_up(self):
        kinds = ",".join(("Namespace", *CLUSTER_WIDE))
        self.kubectl("delete", kinds, "-l", f"greetings-e2e={self._run}", f"--timeout={PATIENCE}s")

    def kubectl(self, *arguments, input=""):
        command = [self._kubectl, f"--kubeconfig={self._kubeconfig}", *arguments]
        done = subprocess.run(command, input=input, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"kubectl {' '.join(arguments)}: {done.stderr.strip()}")
        return done.stdout

    def _send(self, namespace, verb, manifest):
        self.kubectl(*verb.split(), "-n", namespace, "--validate=false", "-f-", input=json.dumps(manifest))

    @contextlib.contextmanager
    def _step(self, namespace, step, manifests):
        self._recorder.mark(namespace, "BEGIN", step=step)
        for each in manifests:
            if isinstance(each, str):
                self.kubectl("-n", namespace, *each.split())
            elif each["kind"] in CLUSTER_WIDE:
                # `create` refuses to take over an object that somebody else has made.
                metadata = each["metadata"] | {"labels": {"greetings-e2e": self._run}}
                self._send(namespace, "create", each | {"metadata": metadata})
            else:
                self._send(namespace, "apply --server-side --force-conflicts --field-manager=ci", each)
        self._recorder.mark(namespace, "APPLIED", step=step)
        yield
        self._recorder.mark(namespace, "END", step=step)

    def _plan(self, case, namespace):
        if not (manifests := [each for each in case.change if not isinstance(each, str)]):
            return []
        options = "-n", namespace, f"--kubeconfig={self._kubeconfig}", "--force-conflicts", "--json", "-f-"
        command, source = (
            [sys.executable, ROOT / "manage.py", "plan", *options],
            {"kind": "List", "items": manifests},
        )
        done = subprocess.run(command, input=json.dumps(source), capture_output=True, text=True)
        if done.returncode not in (0, 1) or not done.stdout:
            return [f"plan exits with {done.returncode}: {done.stderr}"]
        objections = (each for each in json.loads(done.stdout) if each["cause"])
        return [
            f"plan objects wrongly: {each['cause']['summary']}"
            for each in objections
            if f"{each['prediction']}:{each['cause']['code']}" not in case.objections
        ]

    def _follow(self, case, step, namespace, lines):
        if case.seconds:
            self._until(lambda: _first_event(lines, "Warning", "Started"))
        began = time.monotonic()
        wanted = case.outcome(step)
        timeout = (case.seconds or AFTERMATH) if wanted == "waiting" else PATIENCE
        code, cause, output = self._wait(case, namespace, timeout)
        is_last = step == list(case.steps)[-1]
        if is_last and case.is_sound and case.verdict == "effective":
            self._until(lambda: _is_up(lines, [*case.before, *case.change]))
            self._sleep(AFTERMATH)
        elif wanted != "waiting":
            warned = _first_event(lines, "Warning") if code == 1 else None
            self._sleep(max(AFTERMATH - GRACE, warned + AFTERMATH - time.time()) if warned else AFTERMATH)
        self._sleep(began + case.seconds - time.monotonic())

        problems = []
        if code != EXIT_CODES[wanted]:
            problems.append(f"After `{step}`, wait exits with {code} and not {EXIT_CODES[wanted]}.")
        if wanted in ALARMS and not cause:
            problems.append(f"After `{step}`, wait names no cause.")
        if is_last and EXIT_CODES[wanted]:
            problems += [f"The cause lacks {each!r}." for each in case.says[:1] if each not in cause]
        return [*problems, output] if problems else []

    def _wait(self, case, namespace, timeout):
        options = "-n", namespace, f"--kubeconfig={self._kubeconfig}", f"--timeout={timeout}s", "--json"
        command = [sys.executable, ROOT / "manage.py", "wait", case.ask, *case.beside, *options]
        done = subprocess.run([*command, f"--grace={GRACE}s"], capture_output=True, text=True)
        causes = [each["cause"]["summary"] for each in json.loads(done.stdout or "[]") if each["cause"]]
        return done.returncode, " ".join(causes), done.stderr

    def _sleep(self, seconds):
        if self.stopping.wait(max(0, seconds)):
            raise RuntimeError("It was interrupted.")

    def _until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                raise RuntimeError(f"Its objects were not up after {PATIENCE} s.")
            self._sleep(0.5)


def _latest(lines, kind):
    """By name."""
    found = (line["object"] for line in list(lines) if "object" in line)
    return {each["metadata"]["name"]: each for each in found if each["kind"] == kind}


def _first_event(lines, *wanted):
    """When the current step's first Event of one of these types or reasons arrived."""
    first = None
    for line in list(lines):
        found = line.get("object", {})
        if line["type"] == "BEGIN":
            first = None
        elif found.get("kind") == "Event" and (found["type"] in wanted or found["reason"] in wanted):
            first = first or datetime.fromisoformat(line["at"]).timestamp()
    return first


def _is_up(lines, manifests):
    """By the objects' own counts, so that the length of a trace does not rest on the judge."""

    def is_up(manifest):
        if (found := _latest(lines, manifest["kind"]).get(manifest["metadata"]["name"])) is None:
            return False
        status = found.get("status", {})
        match found["kind"]:
            case "Deployment" | "StatefulSet":
                counts = (
                    found["spec"]["replicas"],
                    status.get("replicas", 0),
                    status.get("availableReplicas", 0),
                )
            case "DaemonSet":
                counts = status["desiredNumberScheduled"], status.get("numberAvailable", 0)
            case "Job":
                return "completionTime" in status
            case "ResourceQuota":
                return "used" in status
            case _:
                return True
        return len(set(counts)) == 1 and status.get("observedGeneration") == found["metadata"]["generation"]

    return all(is_up(each) for each in manifests if not isinstance(each, str))
