"""20,000 Pods of about 10 kB with all that belongs to them, beside k9s and kubectl on the same cluster."""

import asyncio
import contextlib
import os
import pty
import statistics
import subprocess
import sys
import termios
import time

import psutil

from benchmarks.pages.site import Site, serving, superuser
from benchmarks.report import Goal, Report
from benchmarks.rig import BenchmarkError, Options, Rig, fresh_rig, until_idle
from benchmarks.workloads import DEPLOYMENTS, NAMESPACE, PODS, create_app
from dashboard.cluster import codec
from dashboard.cluster.kinds import NAMESPACES
from dashboard.sandbox import fetch

_REPLICAS = 20
_PAGES = {
    "overview": "/",
    "list": "/resources/pods/",
    "search": "/jump/?q=app-1",
    "Deployment": f"/resources/{DEPLOYMENTS.name}/{NAMESPACE}/app-0/",
    "Pod": f"/resources/pods/{NAMESPACE}/app-0-0/",
}
_MEMORY = "resident memory, MB"


def run(options: Options) -> Report:
    return asyncio.run(_measure(options))


async def _measure(options: Options) -> Report:
    report = Report("Scale")
    apps = options.scaled(25, 2), options.scaled(1000, 4)
    few, many = (f"{count * _REPLICAS:,} Pods" for count in apps)
    async with fresh_rig() as rig:
        rig.settings = {"DASHBOARD_KINDS": "@workloads"}
        await rig.client.create(NAMESPACES.path(), {"metadata": {"name": NAMESPACE}})
        for name, numbers in [(few, range(apps[0])), (many, range(*apps))]:
            print(f"Creating {name}", file=sys.stderr, flush=True)
            for number in numbers:
                await create_app(rig, f"app-{number}", _REPLICAS, full=True)
            async with serving(rig, rig.serve("web")) as site:
                cookie = await superuser(rig, site)
                await _pages(site, cookie, options, report, name)
        size = len(codec.dumps(await rig.client.get(PODS.path(NAMESPACE, "app-0-0"))))
        report.add(many, {"a Pod's JSON, kB": size / 1000})
        report.add("k9s", {_MEMORY: await _k9s(rig)})
        started = time.perf_counter()
        rig.plane.kubectl("get", "pods", "-A")
        report.add("kubectl get pods -A", {"list, ms": 1000 * (time.perf_counter() - started)})

    growth = report.median(_MEMORY, many) - report.median(_MEMORY, few)
    report.goals = [
        Goal(
            "Memory for each Pod, with its share of the rest",
            1000 * growth / ((apps[1] - apps[0]) * _REPLICAS),
            " kB",
            8,
        ),
        Goal("Memory in all, against k9s", report.ratio(_MEMORY, many, "k9s"), "x", 0.15),
        *(
            Goal(
                f"A {page}'s page, against a list",
                report.median(f"{page}, ms", many) / report.median("list, ms", many),
                "x",
                3,
            )
            for page in ("Deployment", "Pod")
        ),
        *(
            Goal(f"The {page} at {many}, against {few}", report.ratio(f"{page}, ms", many, few), "x", 2)
            for page in ("overview", "list", "search")
        ),
    ]
    return report


async def _pages(site: Site, cookie: str, options: Options, report: Report, name: str) -> None:
    await until_idle(site.process)
    for page, path in _PAGES.items():
        await site.fetch(path, cookie)
        for _ in range(options.rounds):
            times = [(await site.fetch(path, cookie))[1] for _ in range(7)]
            report.add(name, {f"{page}, ms": statistics.median(times)})
    await until_idle(site.process)
    report.add(name, {_MEMORY: site.kilobytes() / 1000})


async def _k9s(rig: Rig) -> float:
    """Its megabytes ten seconds after it has drawn the Pods of all namespaces on a terminal."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 200))
    home = rig.plane.folder / "k9s"
    (home / ".config" / "k9s").mkdir(parents=True)
    # It would ask the internet for its latest version.
    (home / ".config" / "k9s" / "config.yaml").write_text("k9s: {skipLatestRevCheck: true}")
    env = {
        "HOME": str(home),
        "KUBECONFIG": str(rig.plane.kubeconfig),
        "TERM": "xterm",
        "PATH": os.defpath,
        "USER": "bench",
    }
    process = await asyncio.create_subprocess_exec(
        fetch("k9s") / "k9s",
        "--readonly",
        "--all-namespaces",
        "--command",
        "pods",
        stdin=theirs,
        stdout=theirs,
        stderr=subprocess.DEVNULL,
        env=env,
        preexec_fn=lambda: os.login_tty(theirs),
    )
    loop, drawn = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(ours, lambda: drawn.set() if b"app-0-" in os.read(ours, 1 << 16) else None)
    try:
        await asyncio.wait_for(drawn.wait(), 300)
        await asyncio.sleep(10)
        return psutil.Process(process.pid).memory_info().rss / 1e6
    except TimeoutError:
        raise BenchmarkError("k9s drew no Pod within five minutes.") from None
    finally:
        loop.remove_reader(ours)
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        os.close(ours)
        os.close(theirs)
