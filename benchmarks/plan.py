"""How long `plan` takes beside `kubectl diff`, each as a whole command on the same file.

The file is an upgrade of apps that run on the simulated node. Each app is a Deployment, a Service, a
ConfigMap and a ServiceAccount, and the upgrade changes every image and every ConfigMap.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.report import Goal, Report
from benchmarks.rig import ROOT, BenchmarkError, Options
from dashboard.resources.objects import Json
from dashboard.sandbox import ControlPlane

OURS, KUBECTL = "plan", "kubectl diff"
FEW, MANY = "100 objects, s", "1,000 objects, s"


def _app(name: str, version: int) -> list[Json]:
    labels, config = {"app": name}, {"configMapRef": {"name": name}}
    container = {"name": "app", "image": f"shop/{name}:{version}", "envFrom": [config]}
    pod = {"metadata": {"labels": labels}, "spec": {"serviceAccountName": name, "containers": [container]}}
    parts: dict[str, Json] = {
        "ServiceAccount": {},
        "ConfigMap": {"data": {"version": str(version)}},
        "Service": {"spec": {"clusterIP": "None", "selector": labels, "ports": [{"port": 80}]}},
        "Deployment": {
            "apiVersion": "apps/v1",
            "spec": {"selector": {"matchLabels": labels}, "template": pod},
        },
    }
    return [
        {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}} | rest for kind, rest in parts.items()
    ]


def _write(path: Path, apps: int, version: int) -> None:
    path.write_text(
        "\n---\n".join(json.dumps(each) for at in range(apps) for each in _app(f"app-{at}", version))
    )


def _seconds(plane: ControlPlane, contestant: str, path: Path) -> float:
    commands: dict[str, list[str | Path]] = {
        OURS: [sys.executable, "manage.py", "plan"],
        KUBECTL: [plane.programs["kubectl"], "diff"],
    }
    env = {"HOME": str(plane.folder), "KUBECONFIG": str(plane.kubeconfig), "PATH": os.defpath}
    started = time.monotonic()
    done = subprocess.run(
        [*commands[contestant], "-n", path.stem, "-f", path],
        env=env,
        cwd=ROOT,
        capture_output=True,
        check=False,
    )
    # kubectl exits with 1 for a difference.
    if done.returncode != (contestant == KUBECTL):
        raise BenchmarkError(
            f"{contestant} exited with {done.returncode}:\n{(done.stdout + done.stderr).decode()}"
        )
    return time.monotonic() - started


def run(options: Options) -> Report:
    report = Report("Planning an upgrade")
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        plane = ControlPlane(Path(folder), durable=False, workloads=True)
        plane.start()
        try:
            for figure, size in [(FEW, 25), (MANY, 250)]:
                apps, path = max(1, round(size * options.scale)), plane.folder / f"shop-{size}.yaml"
                plane.kubectl("create", "namespace", path.stem)
                _write(path, apps, 1)
                plane.kubectl("apply", "--validate=false", "-n", path.stem, "-f", str(path))
                last = f"deployment/app-{apps - 1}"
                plane.kubectl("rollout", "status", "-n", path.stem, last)
                _write(path, apps, 2)
                for name in options.interleaved([OURS, KUBECTL]):
                    report.add(name, {figure: _seconds(plane, name, path)})
        finally:
            plane.kill()
    report.goals += [
        Goal(f"100 objects, beside `{KUBECTL}`", report.ratio(FEW, OURS, to=KUBECTL), "x", 1),
        Goal("1,000 objects, beside 100", report.median(MANY, OURS) / report.median(FEW, OURS), "x", 10),
    ]
    return report
