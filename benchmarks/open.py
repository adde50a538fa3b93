"""From the command `open` to an overview that counts every Pod, against `kubectl get pods -A`.

The overview is fetched as HTML, without a browser. A first start has to make its database, and a later one
finds the history of the first.
"""

import asyncio
import re
import shutil
import subprocess
import sys
import time

import aiohttp
import psutil

from benchmarks.report import Goal, Report
from benchmarks.rig import PATIENCE, ROOT, BenchmarkError, Options, Rig, fresh_rig, until_idle
from benchmarks.workloads import NAMESPACE, create_app
from dashboard.cluster.kinds import NAMESPACES

KUBECTL, FIRST, LATER = "kubectl get pods -A", "open, first start", "open, later start"
_LINK, _PAGE, _ALL = "Until the link, s", "Until the first page, s", "Until every Pod is there, s"
_REPLICAS = 25
_ASK_EVERY = 0.2
"""As often as a page's socket is updated."""


def run(options: Options) -> Report:
    return asyncio.run(_measure(options))


async def _measure(options: Options) -> Report:
    apps = options.scaled(200)
    pods = apps * _REPLICAS
    report = Report(f"Opening a cluster with {pods:,} Pods")
    async with fresh_rig() as rig:
        await rig.client.create(NAMESPACES.path(), {"metadata": {"name": NAMESPACE}})
        for number in range(apps):
            await create_app(rig, f"app-{number}", _REPLICAS)
        for name in options.interleaved([KUBECTL, FIRST]):
            if name == KUBECTL:
                started = time.monotonic()
                await asyncio.to_thread(rig.plane.kubectl, "get", "pods", "-A")
                report.add(KUBECTL, {_ALL: time.monotonic() - started})
            else:
                shutil.rmtree(rig.environment["DASHBOARD_DATA_DIR"], ignore_errors=True)
                for start in (FIRST, LATER):
                    report.add(start, await _open(rig, pods))
    for name in (FIRST, LATER):
        ratio = report.ratio(_ALL, name, to=KUBECTL)
        report.goals.append(Goal(f"A complete overview, against `{KUBECTL}`: {name}", ratio, "x", 2))
    return report


async def _open(rig: Rig, pods: int) -> dict[str, float]:
    started, times = time.monotonic(), {}
    command = [sys.executable, "manage.py", "open", "--no-browser"]
    process = await asyncio.create_subprocess_exec(
        *command, env=rig.environment, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    assert process.stdout is not None
    cookies = aiohttp.CookieJar(unsafe=True)  # which means that an IP address may set them
    try:
        async with asyncio.timeout(PATIENCE), aiohttp.ClientSession(cookie_jar=cookies) as browser:
            output = (await process.stdout.readuntil(b"Ctrl-C")).decode()
            times[_LINK] = time.monotonic() - started
            address = next(word for word in output.split() if "/accounts/link/" in word)
            while True:
                async with browser.get(address, raise_for_status=True) as response:
                    page, address = await response.text(), str(response.url)
                times.setdefault(_PAGE, time.monotonic() - started)
                if "card notice" not in page and re.search(rf">\s*{pods:,}\s*<", page):
                    break
                await asyncio.sleep(_ASK_EVERY)
            times[_ALL] = time.monotonic() - started
            await until_idle(psutil.Process(process.pid))  # history is stored
    except asyncio.IncompleteReadError as error:
        raise BenchmarkError(f"`open` ended early:\n{error.partial.decode()}") from None
    finally:
        if process.returncode is None:
            process.terminate()
        await process.communicate()
    return times
