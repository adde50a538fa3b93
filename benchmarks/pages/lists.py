"""One cluster that grows from 500 Greetings to 50,000, under one web process."""

import asyncio
import gzip
import statistics
import sys
import time

from benchmarks.pages import population, vitals
from benchmarks.pages.population import TEAMS
from benchmarks.pages.site import LIST, ROWS, Site, admit, serving
from benchmarks.pages.sockets import ROW, arrivals, opened
from benchmarks.report import Goal, Report
from benchmarks.rig import GREETINGS, BenchmarkError, Options, Rig, fresh_rig, until_idle
from dashboard.cluster.kinds import NAMESPACES

SMALL, MEDIUM, LARGE = 500, 10_000, 50_000
TRIALS, REPEATS, SEARCHES = 3, 3, 5
# More searches than the dashboard keeps.
OTHER_FILTERS = 30

QUERIES = {
    "Plain": "",
    "Sorted": "sort=-message",
    "One namespace": f"namespace={TEAMS[3]}",
    "One health": "health=Ready",
}
FIRST, REPEATED = "first request", "repeated"
SEARCH = "Text search, always a new word, ms"
KUBECTL = "kubectl get grt -A, ms"
MEMORY = "Memory for each Greeting added, kB"
START, RELIST = "First list", "Fresh list while leading"

_CRD = f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{GREETINGS.name}"


def run(options: Options) -> Report:
    return asyncio.run(_run(options))


async def _run(options: Options) -> Report:
    medium, large = options.scaled(MEDIUM, least=2 * SMALL), options.scaled(LARGE, least=4 * SMALL)
    report = Report(f"Lists of {SMALL:,}, {medium:,} and {large:,} Greetings")
    async with fresh_rig() as rig:
        for team in TEAMS:
            await rig.client.create(NAMESPACES.path(), {"metadata": {"name": team}})
        async with serving(rig, rig.serve("web")) as site:
            cookies = await admit(rig, site, TEAMS)
            growth = Growth(rig, site, cookies[0], report, options.rounds)
            async with serving(rig, rig.serve("controller")):
                await growth.grow(SMALL, published=True)
                await growth.time_pages()
                await growth.grow(medium, published=True)
            await growth.time_pages()
            await growth.time_kubectl()
            await growth.grow(large, published=False)
            await growth.time_pages()
        await _list_afresh(rig, cookies, report)
    report.goals = _goals(report, f"{SMALL:,}", f"{medium:,}", f"{large:,}")
    return report


def _goals(report: Report, small: str, medium: str, large: str) -> list[Goal]:
    goals = [
        Goal(f"{name}, {when}: {large} against {small}", report.ratio(figure, large, small), "x", 2)
        for when in (REPEATED, FIRST)
        for name in QUERIES
        for figure in [f"{name}, {when}, ms"]
    ]
    goals.append(Goal(f"Text search: {large} against {small}", report.ratio(SEARCH, large, small), "x", 5))
    for when in (REPEATED, FIRST):
        speed = report.median(KUBECTL, medium) / report.median(f"Plain, {when}, ms", medium)
        goals.append(Goal(f"Plain, {when}: speed against kubectl's", speed, "x", 20, at_least=True))
    return [
        *goals,
        Goal("Memory for each published Greeting", report.median(MEMORY, medium), " kB", 6),
        vitals.probe_goal(report, START),
        vitals.probe_goal(report, RELIST),
        vitals.lease_goal(report, RELIST),
    ]


class Growth:
    def __init__(self, rig: Rig, site: Site, cookie: str, report: Report, rounds: int) -> None:
        self._rig, self._site, self._cookie, self._report, self._rounds = rig, site, cookie, report, rounds
        self._size = 0
        self._terms = population.search_terms()

    async def grow(self, size: int, published: bool) -> None:
        print(f"Growing to {size:,}", file=sys.stderr, flush=True)
        site, before = self._site, self._site.kilobytes()
        await population.create(self._rig, range(self._size, size))
        await population.until_listed(site, self._cookie, "health=Ready" if published else "", size)
        await until_idle(site.process)
        if self._size:  # the first step also pays for imports, templates and threads
            self._report.add(f"{size:,}", {MEMORY: (site.kilobytes() - before) / (size - self._size)})
        self._size = size

    async def time_pages(self) -> None:
        for _ in range(self._rounds):
            figures = {}
            for name, query in QUERIES.items():
                firsts, repeats = [], []
                for _ in range(TRIALS):
                    await self._push_out_selections()
                    firsts.append(await self._time(query))
                    repeats += [await self._time(query) for _ in range(REPEATS)]
                figures[f"{name}, {FIRST}, ms"] = statistics.median(firsts)
                figures[f"{name}, {REPEATED}, ms"] = statistics.median(repeats)
            searches = [await self._time(f"q={next(self._terms)}") for _ in range(TRIALS * SEARCHES)]
            self._report.add(f"{self._size:,}", figures | {SEARCH: statistics.median(searches)})

    async def time_kubectl(self) -> None:
        await asyncio.to_thread(self._rig.plane.kubectl, "get", "grt")  # fills its cache of kinds
        for _ in range(self._rounds):
            started = time.perf_counter()
            table = await asyncio.to_thread(self._rig.plane.kubectl, "get", "grt", "-A")
            self._report.add(f"{self._size:,}", {KUBECTL: 1000 * (time.perf_counter() - started)})
            if len(table.splitlines()) != 1 + self._size:
                raise BenchmarkError(f"kubectl did not list {self._size:,} Greetings.")

    async def _push_out_selections(self) -> None:
        for number in range(OTHER_FILTERS):
            await self._get(f"namespace={TEAMS[0]}&q=nothing-{number}")

    async def _get(self, query: str) -> tuple[bytes, float]:
        body, milliseconds = await self._site.fetch(f"{LIST}?{query}", self._cookie)
        return gzip.decompress(body), milliseconds

    async def _time(self, query: str) -> float:
        html, milliseconds = await self._get(query)
        if len(ROW.findall(html)) != ROWS:
            raise BenchmarkError(f"{LIST}?{query} does not show {ROWS} rows.")
        return milliseconds


async def _list_afresh(rig: Rig, cookies: list[str], report: Report) -> None:
    """A new printer column makes a running process list again, and changes every row."""
    print("Listing afresh", file=sys.stderr, flush=True)
    async with serving(rig, rig.serve("all"), probe="/healthz") as site:
        async with vitals.watching_probes(site, report, START):
            await site.until_up()
        versions = (await rig.client.get(_CRD))["spec"]["versions"]
        versions[0]["additionalPrinterColumns"].append(
            {"name": "Version", "type": "string", "jsonPath": ".apiVersion"}
        )
        listed_last = f"{LIST}?namespace={TEAMS[-1]}&sort=-name"
        async with (
            opened(site.sockets([listed_last], cookies)) as (socket,),
            vitals.watching_lease(rig, report, RELIST),
            vitals.watching_probes(site, report, RELIST),
        ):
            shown = socket.expect_text(GREETINGS.api_version)
            await rig.client.patch(_CRD, {"spec": {"versions": versions}})
            await arrivals([shown])
