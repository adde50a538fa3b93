"""Open pages: one edit until Ready, one change to a thousand, their memory, and all reconnecting."""

import asyncio
import contextlib
import itertools
import statistics
import time
from collections.abc import Awaitable, Callable
from functools import partial

from benchmarks.controller.observer import observing
from benchmarks.controller.suite import RIVALS
from benchmarks.pages import vitals
from benchmarks.pages.site import LIST, PEOPLE, ROWS, admit, serving
from benchmarks.pages.sockets import ROW, Socket, arrivals, opened
from benchmarks.report import Goal, Report
from benchmarks.rig import GREETINGS, Options, Rig, fresh_rig, until_idle

NAMESPACE = "bench"
PAGES = 1000
EDITS = 30
CHANGES = 11
# Changes that come faster are a burst, which pages merge on purpose.
PAUSE = 0.5

LAYER = "InMemoryChannelLayer"
EDIT = "One edit until Ready, ms"
LAST = "One change until the last page, ms"
SPREAD = "From the first page to the last, ms"
MEMORY = "Memory for each socket, kB"
STORM = "All pages reconnecting"


def run(options: Options) -> Report:
    return asyncio.run(_run(options))


async def _run(options: Options) -> Report:
    pages = options.scaled(PAGES, least=2 * PEOPLE)
    report = Report(f"Live pages, {pages:,} of them")
    async with fresh_rig() as rig:
        names = await rig.create_greetings(NAMESPACE, ROWS)
        race = Race(rig, report, names, pages, min(ROWS, options.scaled(EDITS, least=7)))
        await race.prepare()
        parts: dict[str, Callable[[], Awaitable[None]]] = {
            "ours, with the controller": race.with_controller,
            "floor": race.floor,
            "ours, pages only": race.pages_only,
            "bare Daphne": partial(race.rival, "bare Daphne", "bare"),
            LAYER: partial(race.rival, LAYER, "layer"),
        }
        for name in options.interleaved(list(parts)):
            await parts[name]()
    report.goals = [
        Goal("Edit until Ready on a page, against the floor's", report.ratio(EDIT, "ours", "floor"), "x", 2),
        Goal("Last page: time against bare Daphne's", report.ratio(LAST, "ours", "bare Daphne"), "x", 1.5),
        Goal(f"Last page: speed against {LAYER}'s", report.ratio(LAST, LAYER, "ours"), "x", 4, at_least=True),
        Goal("Memory for each socket", report.median(MEMORY, "ours"), " kB", 100),
        vitals.probe_goal(report, STORM),
        vitals.lease_goal(report, STORM),
    ]
    return report


class Race:
    def __init__(self, rig: Rig, report: Report, names: list[str], pages: int, edits: int) -> None:
        self._rig, self._report = rig, report
        self._edited, self._changed = names[:edits], names[-1]
        self._paths = [LIST] * pages
        self._stamps = (f"edit-{number:06}" for number in itertools.count())

    async def prepare(self) -> None:
        """Signs people in, and has the Greetings published."""
        async with serving(self._rig, self._rig.serve("all")) as site:
            self._cookies = await admit(self._rig, site, [NAMESPACE])
            await vitals.until_renewed(self._rig)
            await until_idle(site.process)

    async def with_controller(self) -> None:
        rig = self._rig
        async with serving(rig, rig.serve("all")) as site:
            await vitals.until_renewed(rig)
            async with opened(site.sockets([LIST], self._cookies)) as (socket,):
                waits = [await self._until_ready(socket, name) for name in self._edited]
            self._report.add("ours", {EDIT: statistics.median(waits)})
            async with contextlib.AsyncExitStack() as pages:
                await pages.enter_async_context(opened(site.sockets(self._paths, self._cookies)))
                async with (
                    vitals.watching_lease(rig, self._report, STORM),
                    vitals.watching_probes(site, self._report, STORM),
                ):
                    await pages.aclose()
                    await pages.enter_async_context(opened(site.sockets(self._paths, self._cookies)))

    async def floor(self) -> None:
        """On a plane of its own, because the floor can only start from Greetings that are new."""
        waits = []
        async with fresh_rig() as rig:
            await rig.create_greetings(NAMESPACE, ROWS)
            async with observing(rig, NAMESPACE) as observer, rig.running(RIVALS["floor"]):
                await observer.until_changes(ROWS)
                for name in self._edited:
                    answered = observer.expect(name, generation=2)
                    started = await _edit(rig, name, next(self._stamps))
                    waits.append(1000 * (await answered - started))
        self._report.add("floor", {EDIT: statistics.median(waits)})

    async def pages_only(self) -> None:
        async with serving(self._rig, self._rig.serve("web")) as site:
            async with opened(site.sockets([LIST], self._cookies)):
                await until_idle(site.process)
            before = site.kilobytes()
            async with opened(site.sockets(self._paths, self._cookies)) as sockets:
                await self._fan_out("ours", sockets)
                self._report.add("ours", {MEMORY: (site.kilobytes() - before) / len(sockets)})
                self._size = next(len(text) for _, text in reversed(sockets[0].messages) if ROW.search(text))

    async def rival(self, name: str, mode: str) -> None:
        """The first round has ours before the rivals, so the size of our message is known."""
        arguments = ["-m", "benchmarks.pages.rivals", mode, str(self._size), self._rig.address()]
        async with serving(self._rig, arguments) as site, opened(site.sockets(self._paths, [""])) as sockets:
            await self._fan_out(name, sockets)

    async def _until_ready(self, socket: Socket, name: str) -> float:
        stamp = next(self._stamps)
        shown = socket.expect(partial(_shows_ready, stamp.encode()))
        started = await _edit(self._rig, name, stamp)
        return 1000 * (max(await arrivals([shown])) - started)

    async def _fan_out(self, contestant: str, sockets: list[Socket]) -> None:
        lasts, spreads = [], []
        for stamp in itertools.islice(self._stamps, CHANGES):
            shown = arrivals([socket.expect_text(stamp) for socket in sockets])
            times, started = await asyncio.gather(shown, _edit(self._rig, self._changed, stamp))
            lasts.append(1000 * (max(times) - started))
            spreads.append(1000 * (max(times) - min(times)))
        self._report.add(contestant, {LAST: statistics.median(lasts), SPREAD: statistics.median(spreads)})


async def _edit(rig: Rig, name: str, message: str) -> float:
    await asyncio.sleep(PAUSE)
    started = time.monotonic()
    await rig.client.patch(GREETINGS.path(NAMESPACE, name), {"spec": {"message": message}})
    return started


def _shows_ready(stamp: bytes, message: bytes) -> bool:
    return any(stamp in row and b">Ready<" in row for _, row in ROW.findall(message))
