"""How soon a pipeline learns the result of a rollout, from `wait` and from kubectl and Helm.

Each time runs from the start of the command that makes the change to the exit of the last one. Every pipeline
has a namespace of its own. The broken rollouts run once and all together, since the peers take ten minutes.
"""

import asyncio
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.report import Goal, Report
from benchmarks.rig import ROOT, BenchmarkError, Options
from dashboard.sandbox import ControlPlane, fetch

KUBECTL, OURS_F = "kubectl rollout status", "wait -f"
HELM, OURS_RELEASE = "helm upgrade --wait", "wait --release"
CONTESTANTS = [OURS_F, KUBECTL, OURS_RELEASE, HELM]
GOOD = "Good rollout, s"
BROKEN = {"Missing image, s": "shop/web:missing", "Crash, s": "shop/web:crash-unready"}
FINAL = {"Final cause, s": "Shop/Web::1"}


class Pipeline:
    def __init__(self, plane: ControlPlane, contestant: str, namespace: str, scale: float) -> None:
        self.plane, self.contestant, self.namespace, self.scale = plane, contestant, namespace, scale
        self.chart = plane.folder / "charts" / namespace
        self.manifest = self.chart / "templates" / "web.yaml"
        self.manifest.parent.mkdir(parents=True)
        (self.chart / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
        plane.kubectl("create", "namespace", namespace)

    async def deploy(self, image: str, passes: bool = True) -> float:
        # A smaller scale shortens every default alike, and only for a rollout that is meant to fail.
        scaled = self.scale != 1 and not passes
        self.manifest.write_text(_manifest(image, max(1, round(600 * self.scale)) if scaled else None))
        kubectl, helm = self.plane.programs["kubectl"], fetch("kubernetes-helm") / "helm"
        apply, upgrade = (
            [kubectl, "apply", "-f", self.manifest],
            [helm, "upgrade", "--install", "shop", self.chart],
        )
        wait = [sys.executable, "manage.py", "wait", *[f"--grace={30 * self.scale:.3f}s"] * scaled]
        wait += ["--settle=0"] * passes
        pipelines: dict[str, list[list[Any]]] = {
            KUBECTL: [apply, [kubectl, "rollout", "status", "deployment/web"]],
            OURS_F: [apply, [*wait, "-f", self.manifest]],
            HELM: [[*upgrade, "--wait", *[f"--timeout={300 * self.scale:.3f}s"] * scaled]],
            OURS_RELEASE: [upgrade, [*wait, "--release", "shop"]],
        }
        commands, started = pipelines[self.contestant], time.monotonic()
        for command in commands:
            await self._run(command, expected=int(not passes and command is commands[-1]))
        return time.monotonic() - started

    async def _run(self, command: list[str | Path], expected: int) -> None:
        process = await asyncio.create_subprocess_exec(
            *command,
            f"--namespace={self.namespace}",
            env={
                "HOME": str(self.plane.folder),
                "KUBECONFIG": str(self.plane.kubeconfig),
                "PATH": os.defpath,
            },
            cwd=ROOT,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        try:
            output, _ = await process.communicate()
        finally:
            if process.returncode is None:
                process.kill()
        if process.returncode != expected:
            raise BenchmarkError(f"{self.contestant} exited with {process.returncode}:\n{output.decode()}")


def _manifest(image: str, deadline: int | None) -> str:
    probe = {"httpGet": {"path": "/healthz", "port": 8080}, "periodSeconds": 1}
    labels = {"app": "web"}
    containers = [{"name": "app", "image": image, "readinessProbe": probe}]
    spec = {
        "replicas": 2,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}},
    } | ({"progressDeadlineSeconds": deadline} if deadline else {})
    return json.dumps(
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}
    )


async def _measure(plane: ControlPlane, options: Options, report: Report) -> None:
    pipelines = {
        (figure, name): Pipeline(plane, name, f"shop-{row}-{column}", options.scale)
        for row, figure in enumerate(BROKEN | FINAL)
        for column, name in enumerate(CONTESTANTS)
    }
    await asyncio.gather(*(each.deploy("shop/web:1") for each in pipelines.values()))
    for number, name in enumerate(options.interleaved(CONTESTANTS)):
        pipeline, image = pipelines[next(iter(BROKEN)), name], f"shop/web:2.{number}-slow-2"
        report.add(name, {GOOD: await pipeline.deploy(image)})

    async def break_(place: int, figure: str, name: str) -> None:
        await asyncio.sleep(place * 2 * options.scale)  # so that they do not start up on the same cores
        report.add(
            name, {figure: await pipelines[figure, name].deploy((BROKEN | FINAL)[figure], passes=False)}
        )

    print(f"Broken rollouts, for {600 * options.scale:g} s", file=sys.stderr, flush=True)
    await asyncio.gather(*(break_(place, *key) for place, key in enumerate(pipelines)))


def run(options: Options) -> Report:
    report = Report("Waiting for a rollout")
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        plane = ControlPlane(Path(folder), durable=False, workloads=True)
        plane.start()
        try:
            asyncio.run(_measure(plane, options, report))
        finally:
            plane.kill()
    for ours, peer, times in [(OURS_F, KUBECTL, 15), (OURS_RELEASE, HELM, 8)]:
        sooner = min(report.ratio(figure, peer, to=ours) for figure in BROKEN)
        later = report.median(GOOD, ours) - report.median(GOOD, peer)
        report.goals += [
            Goal(f"A broken rollout, sooner than `{peer}`", sooner, "x", times, at_least=True),
            Goal(f"A good rollout, later than `{peer}`", later, " s", 1),
            Goal(f"A final cause, by `{ours}`", report.median(next(iter(FINAL)), ours), " s", 5),
        ]
    return report
