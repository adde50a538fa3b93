"""The processor time of judging one of the objects in DASHBOARD_CORPUS, or else a Ready Greeting."""

import json
import os
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from benchmarks.report import Goal, Report
from benchmarks.rig import Options
from dashboard.judge.engine import Engine
from dashboard.judge.memory import MemorySource
from dashboard.judge.rules import assess
from dashboard.resources.objects import Json, Resource

_FIGURE = "CPU time for an object, µs"
_GREETING: Json = {
    "apiVersion": "k8s.test.io/v1",
    "kind": "Greeting",
    "metadata": {"name": "welcome", "generation": 1},
    "spec": {"message": "Hello"},
    "status": {"ready": True, "observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]},
}
_WORK: dict[str, Callable[[Resource], object]] = {
    "health": assess,
    "whole judgement": Engine(MemorySource(False, {}), partial(datetime.now, UTC)).explain,
    "json.dumps": lambda resource: json.dumps(resource.raw),
}


def _objects() -> list[Resource]:
    if not (folder := os.environ.get("DASHBOARD_CORPUS")):
        return [Resource(_GREETING)] * 500
    lines = Path(folder, "health.jsonl").read_text(encoding="utf-8").splitlines()
    return [Resource(json.loads(line)["object"]) for line in lines]


def _mean(work: Callable[[Resource], object], objects: list[Resource]) -> float:
    start = time.process_time()
    for resource in objects:
        work(resource)
    return (time.process_time() - start) / len(objects) * 1e6


def run(options: Options) -> Report:
    report, objects = Report("Health"), _objects()
    for name in options.interleaved(list(_WORK)):
        report.add(name, {_FIGURE: min(_mean(_WORK[name], objects) for _ in range(options.scaled(20, 2)))})
    report.goals.append(Goal("A judgement", report.median(_FIGURE, "whole judgement"), " µs", 100))
    return report
