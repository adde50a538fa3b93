"""Runs benchmark suites on a local control plane, and prints their results as Markdown."""

import argparse
import importlib
import math
import sys

from benchmarks.report import machine, render
from benchmarks.rig import BenchmarkError, Options
from dashboard.sandbox import SandboxError

# Each names a module with a function `run(options) -> Report`.
SUITES = {
    "causes": "benchmarks.causes",
    "churn": "benchmarks.pages.churn",
    "controller": "benchmarks.controller.suite",
    "growth": "benchmarks.growth",
    "health": "benchmarks.health",
    "history": "benchmarks.history",
    "live": "benchmarks.pages.live",
    "lists": "benchmarks.pages.lists",
    "memory": "benchmarks.memory",
    "open": "benchmarks.open",
    "plan": "benchmarks.plan",
    "rollout": "benchmarks.rollout",
    "scale": "benchmarks.scale",
    "unchanged": "benchmarks.unchanged",
    "wait": "benchmarks.wait",
    "weight": "benchmarks.pages.weight",
}
GROUPS = {"pages": ["live", "lists", "churn", "weight"]}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"suites to run (default: {' '.join(SUITES)})")
    parser.add_argument("--scale", type=float, default=1.0, metavar="F", help="multiplies every size")
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="default: %(default)s")
    arguments = parser.parse_args()
    names = [name for given in arguments.names for name in GROUPS.get(given, [given])]
    if unknown := [name for name in names if name not in SUITES]:
        parser.error(f"there is no suite {unknown[0]!r}; choose from {', '.join([*SUITES, *GROUPS])}")
    if not 0 < arguments.scale < math.inf or arguments.rounds < 1:
        parser.error("--scale and --rounds must be above zero")

    options = Options(arguments.scale, arguments.rounds)
    print(f"{machine()}; scale {options.scale:g}, rounds {options.rounds}.", flush=True)
    for name in names or SUITES:
        try:
            print(f"\n{render(importlib.import_module(SUITES[name]).run(options))}", flush=True)
        except (BenchmarkError, SandboxError) as error:
            print(f"{name}: {error}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
