"""Whether a busy process still answers its liveness probe and renews its Lease."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import AsyncIterator
from datetime import datetime

from benchmarks.pages.site import Site
from benchmarks.report import Goal, Report
from benchmarks.rig import BenchmarkError, Rig
from dashboard.cluster.election import RENEW_DEADLINE
from dashboard.resources.objects import dig

_LEASE = "/apis/coordination.k8s.io/v1/namespaces/default/leases/greetings-controller"
_PROBE, _GAP, _TIME = "slowest probe, ms", "longest wait for a Lease renewal, s", "time, s"
_KUBELET_TIMEOUT_MS = 1000


async def until_renewed(rig: Rig) -> None:
    before = await _renewal(rig)
    while await _renewal(rig) in (before, None):  # noqa: ASYNC110 (another process)
        await asyncio.sleep(0.2)


@contextlib.asynccontextmanager
async def watching_probes(site: Site, report: Report, work: str) -> AsyncIterator[None]:
    waits, started, over = [], time.monotonic(), asyncio.Event()

    async def probe() -> None:
        while not over.is_set():
            asked = time.monotonic()
            if (status := await site.status("/healthz")) != 200:
                raise BenchmarkError(f"{work}: /healthz answered {status}.")
            waits.append(1000 * (time.monotonic() - asked))
            await asyncio.sleep(0.05)

    prober = asyncio.create_task(probe())
    await asyncio.sleep(0)
    try:
        yield
    finally:
        over.set()
    took = time.monotonic() - started
    await prober
    report.add("ours", {f"{work}: {_TIME}": took, f"{work}: {_PROBE}": max(waits)})


@contextlib.asynccontextmanager
async def watching_lease(rig: Rig, report: Report, work: str) -> AsyncIterator[None]:
    """From the renewal before the block to the one after it, by the times in the Lease itself."""
    await until_renewed(rig)
    renewals = {await _renewal(rig)}

    async def follow() -> None:
        while True:
            await asyncio.sleep(0.5)
            renewals.add(await _renewal(rig))

    follower = asyncio.create_task(follow())
    try:
        yield
        await until_renewed(rig)
        renewals.add(await _renewal(rig))
    finally:
        follower.cancel()
    gaps = [after - before for before, after in itertools.pairwise(sorted(filter(None, renewals)))]
    report.add("ours", {f"{work}: {_GAP}": max(gaps)})


def probe_goal(report: Report, work: str) -> Goal:
    slowest = max(report.samples[f"{work}: {_PROBE}"]["ours"])
    return Goal(f"{work}: slowest probe", slowest, " ms", _KUBELET_TIMEOUT_MS)


def lease_goal(report: Report, work: str) -> Goal:
    longest = max(report.samples[f"{work}: {_GAP}"]["ours"])
    return Goal(f"{work}: longest wait for a Lease renewal", longest, " s", RENEW_DEADLINE / 2)


async def _renewal(rig: Rig) -> float | None:
    lease = await rig.client.find(_LEASE) or {}
    if not dig(lease, "spec", "holderIdentity"):
        return None
    return datetime.fromisoformat(lease["spec"]["renewTime"]).timestamp()
