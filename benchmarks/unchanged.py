"""A pipeline with nothing to roll out, where no rollout hides the time that `wait` takes to start.

Each time runs from the start of `kubectl apply` or `helm upgrade` to the exit of the last command.
"""

import asyncio
import tempfile
from pathlib import Path

from benchmarks.report import Goal, Report
from benchmarks.rig import Options
from benchmarks.wait import CONTESTANTS, KUBECTL, OURS_F, Pipeline
from dashboard.sandbox import ControlPlane

_TIME, _IMAGE, _RUNS = "Nothing to roll out, s", "shop/web:1", 3


async def _measure(plane: ControlPlane, options: Options, report: Report) -> None:
    pipelines = {name: Pipeline(plane, name, f"shop-{place}", 1) for place, name in enumerate(CONTESTANTS)}
    await asyncio.gather(*(each.deploy(_IMAGE) for each in pipelines.values()))
    for name in options.interleaved(CONTESTANTS):
        for _ in range(_RUNS):
            report.add(name, {_TIME: await pipelines[name].deploy(_IMAGE)})


def run(options: Options) -> Report:
    report = Report("Waiting with nothing to roll out")
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        plane = ControlPlane(Path(folder), durable=False, workloads=True)
        plane.start()
        try:
            asyncio.run(_measure(plane, options, report))
        finally:
            plane.kill()
    report.goals = [Goal(f"`{OURS_F}`, against `{KUBECTL}`", report.ratio(_TIME, OURS_F, KUBECTL), "x", 2.5)]
    return report
