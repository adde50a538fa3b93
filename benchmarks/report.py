"""What a suite measured, and how that compares with its targets."""

import os
import platform
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

import psutil


@dataclass(frozen=True)
class Goal:
    work: str
    measured: float
    unit: str
    limit: float
    at_least: bool = False

    @property
    def met(self) -> bool:
        return self.measured >= self.limit if self.at_least else self.measured <= self.limit


@dataclass
class Report:
    title: str
    samples: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    """By figure and contestant, one value for each round."""
    goals: list[Goal] = field(default_factory=list)

    def add(self, contestant: str, figures: dict[str, float]) -> None:
        for figure, value in figures.items():
            self.samples.setdefault(figure, {}).setdefault(contestant, []).append(value)

    def median(self, figure: str, contestant: str) -> float:
        return statistics.median(self.samples[figure][contestant])

    def ratio(self, figure: str, contestant: str, to: str) -> float:
        return self.median(figure, contestant) / self.median(figure, to)


def render(report: Report) -> str:
    names = list(dict.fromkeys(name for values in report.samples.values() for name in values))
    figures = [
        [figure, *(_spread(values.get(name, [])) for name in names)]
        for figure, values in report.samples.items()
    ]
    goals = [
        [
            goal.work,
            f"{goal.measured:,.2f}{goal.unit}",
            f"at {'least' if goal.at_least else 'most'} {goal.limit:g}{goal.unit}",
            "met" if goal.met else "MISSED",
        ]
        for goal in report.goals
    ]
    tables = [
        _table(["Median (range)", *names], figures),
        _table(["Work", "Measured", "Target", "Result"], goals),
    ]
    return "\n\n".join([f"### {report.title}", *tables])


def machine() -> str:
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, load {psutil.getloadavg()[0]:.1f}, "
        f"Python {platform.python_version()}"
    )


def _spread(values: list[float]) -> str:
    if not values:
        return ""
    return f"{statistics.median(values):,.2f} ({min(values):,.2f} to {max(values):,.2f})"


def _table(head: Sequence[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])
