"""A steady stream of edits under many open pages. How far each was behind is worked out afterwards."""

import asyncio
import itertools
import re
import statistics
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from benchmarks.pages import population
from benchmarks.pages.population import TEAMS, TIERS, WORDS, message_of, path_of
from benchmarks.pages.site import LIST, ROWS, Site, admit, serving
from benchmarks.pages.sockets import ROW, Socket, opened
from benchmarks.report import Goal, Report
from benchmarks.rig import GREETINGS, BenchmarkError, Options, Rig, cpu_seconds, fresh_rig, until_idle
from dashboard.cluster.kinds import NAMESPACES
from dashboard.resources.objects import Resource

SIZE, SECONDS, RATE = 10_000, 20, 200
PAGES = 100
# Every second edit is of one of these first Greetings, which are what the pages show.
SHOWN = 500

REACHED = "Churn: changes a second"
WORST = "Churn: furthest that a page was behind, ms"
USUAL = "Churn: median wait of a row, ms"
CPU = "Churn: CPU of the web process for each change, ms"

_SWAP = re.compile(rb'<hx-partial hx-target="#([^"]+)" hx-swap="(\w+)">(.*?)</hx-partial>', re.DOTALL)
_CHANGE = re.compile(rb"change-(\d{6})")

Edits = dict[str, list[tuple[int, float]]]
"""By uid: the number of each change, and when it was sent."""


@dataclass(frozen=True)
class View:
    """A list's query, and what it should show, decided without the dashboard's code."""

    query: str
    admits: Callable[[Resource], bool] = lambda _: True
    order: Callable[[Resource], object] = lambda greeting: greeting.name
    skipped: int = 0

    def rows(self, greetings: list[Resource]) -> dict[str, int]:
        ordered = sorted(filter(self.admits, greetings), key=lambda each: str(self.order(each)))
        return {
            each.uid: _change_in(each.spec["message"].encode())
            for each in ordered[self.skipped : self.skipped + ROWS]
        }


def _views() -> Iterator[View]:
    def of_team(team: str) -> View:
        return View(f"namespace={team}", lambda each: each.namespace == team)

    def of_word(word: str) -> View:
        return View(f"q={word}", lambda each: word in each.spec["message"])

    def of_tier(tier: str) -> View:
        return View(f"selector=tier%3D{tier}", lambda each: each.labels["tier"] == tier)

    yield from (*map(of_team, TEAMS), *map(of_word, WORDS[:3]), *map(of_tier, TIERS))
    yield View("")
    yield View("page=2", skipped=ROWS)
    yield View("sort=namespace", order=lambda each: each.key)
    yield View("health=Ready", lambda each: each.observed_generation == each.generation)
    yield View("health=Progressing", lambda each: each.observed_generation != each.generation)


def run(options: Options) -> Report:
    return asyncio.run(_run(options))


async def _run(options: Options) -> Report:
    size = options.scaled(SIZE, least=2 * SHOWN)
    report = Report(f"{RATE} changes a second over {size:,} Greetings, under {PAGES} pages")
    async with fresh_rig() as rig:
        for team in TEAMS:
            await rig.client.create(NAMESPACES.path(), {"metadata": {"name": team}})
        await population.create(rig, range(size))
        async with serving(rig, rig.serve("web")) as site:
            cookies = await admit(rig, site, TEAMS)
            async with serving(rig, rig.serve("controller")):
                await population.until_listed(site, cookies[0], "health=Ready", size)
            report.add("ours", await churn(rig, site, cookies, size, options.scaled(SECONDS, least=3)))
    report.goals = [
        Goal("Changes a second", report.median(REACHED, "ours"), "", 0.98 * RATE, at_least=True),
        Goal("Furthest that a page was behind the API server", report.median(WORST, "ours"), " ms", 1000),
    ]
    return report


async def churn(rig: Rig, site: Site, cookies: list[str], size: int, seconds: int) -> dict[str, float]:
    views = list(itertools.islice(itertools.cycle(_views()), PAGES))
    async with opened(site.sockets([f"{LIST}?{view.query}" for view in views], cookies)) as sockets:
        await until_idle(site.process)
        cpu, started = cpu_seconds(site.process), time.monotonic()
        edits = await _edit_steadily(rig, size, RATE * seconds)
        took = time.monotonic() - started
        await until_idle(site.process)
        cpu = cpu_seconds(site.process) - cpu
    greetings = [Resource(item) for item in (await rig.client.get(GREETINGS.path(), timeout=120))["items"]]
    expected = {view.query: view.rows(greetings) for view in set(views)}
    waits = []
    for view, socket in zip(views, sockets, strict=True):
        rows, waited = _replay(socket, edits)
        if rows != expected[view.query]:
            raise BenchmarkError(f"After the edits, {socket.path} differs from the cluster.")
        waits += waited
    return {
        REACHED: RATE * seconds / took,
        WORST: 1000 * max(waits),
        USUAL: 1000 * statistics.median(waits),
        CPU: 1000 * cpu / (RATE * seconds),
    }


async def _edit_steadily(rig: Rig, size: int, count: int) -> Edits:
    """Keeps to its timetable while the server can, with up to 32 edits in flight."""
    edits: Edits = defaultdict(list)
    pairs = zip(itertools.cycle(range(SHOWN)), itertools.cycle(range(SHOWN, size)))
    left = zip(range(1, count + 1), itertools.chain.from_iterable(pairs), strict=False)
    started = time.monotonic()

    async def work() -> None:
        for change, number in left:
            await asyncio.sleep(started + change / RATE - time.monotonic())
            sent = time.monotonic()
            edited = await rig.client.patch(
                path_of(number), {"spec": {"message": message_of(number, change)}}
            )
            edits[edited["metadata"]["uid"]].append((change, sent))

    await asyncio.gather(*(work() for _ in range(32)))
    return edits


def _replay(socket: Socket, edits: Edits) -> tuple[dict[str, int], list[float]]:
    """The change that each row shows in the end, and for how long each outdated row stood on the page."""
    rows: dict[str, tuple[int, float]] = {}
    waits = []

    def retire(uid: str, now: float) -> None:
        change, since = rows.pop(uid)
        later = edits[uid][bisect_right(edits[uid], change, key=lambda edit: edit[0]) :]
        if later and later[0][1] < now:
            waits.append(now - max(since, later[0][1]))

    for now, message in socket.messages:
        for target, style, html in _SWAP.findall(message):
            arriving = {uid.decode(): _change_in(row) for uid, row in ROW.findall(html)}
            if style == b"delete":
                retire(target.decode().removeprefix("row-"), now)
            elif target == b"rows" and style == b"innerMorph":
                for uid in rows.keys() - arriving.keys():
                    retire(uid, now)
            for uid, change in arriving.items():
                if uid in rows and rows[uid][0] != change:
                    retire(uid, now)
                rows.setdefault(uid, (change, now))
    return {uid: change for uid, (change, _) in rows.items()}, waits


def _change_in(text: bytes) -> int:
    return int(_CHANGE.findall(text)[0])
