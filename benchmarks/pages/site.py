"""A running dashboard, and people whom RoleBindings let in."""

import asyncio
import contextlib
import resource
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

import aiohttp
import psutil

from benchmarks.pages.sockets import Socket
from benchmarks.rig import GREETINGS, BenchmarkError, Rig

LIST = f"/resources/{GREETINGS.name}/"
ROWS = 50
# With 1,000 sockets each has 50, so that old and new ones together stay within the limit for a person.
PEOPLE = 20

_RBAC = "/apis/rbac.authorization.k8s.io/v1"
_RULES = [
    {
        "apiGroups": [GREETINGS.group],
        "resources": [GREETINGS.plural],
        "verbs": ["get", "list", "watch", "create", "patch", "delete"],
    },
    {"apiGroups": [""], "resources": ["events", "configmaps"], "verbs": ["get", "list"]},
]
_ACCOUNTS = f"""
from dashboard.access.authn import signinlinks
from dashboard.access.models import User
for number in range({PEOPLE}):
    print(signinlinks.create(User.objects.create(username=f"person-{{number}}", is_staff=True).username))
"""


@dataclass(frozen=True)
class Site:
    address: str
    process: psutil.Process
    http: aiohttp.ClientSession

    async def status(self, path: str) -> int | None:
        """On a new connection, as the kubelet asks. None while nothing listens."""
        try:
            async with aiohttp.request("GET", f"http://{self.address}{path}") as response:
                return response.status
        except aiohttp.ClientConnectionError:
            return None

    async def until_up(self, probe: str = "/readyz") -> None:
        while await self.status(probe) != 200:  # noqa: ASYNC110 (another process)
            await asyncio.sleep(0.1)

    async def fetch(self, path: str, cookie: str) -> tuple[bytes, float]:
        """The body as it was sent, and the milliseconds that it took."""
        started = time.perf_counter()
        async with self.http.get(path, headers={"Cookie": cookie}, allow_redirects=False) as response:
            body = await response.read()
        if response.status != 200:
            raise BenchmarkError(f"{path} answered {response.status}.")
        return body, 1000 * (time.perf_counter() - started)

    async def sign_in(self, link: str) -> str:
        """The cookies that the path of a sign-in link gives."""
        async with self.http.get(link, allow_redirects=False) as response:
            return "; ".join(f"{name}={each.value}" for name, each in response.cookies.items())

    def sockets(self, paths: Sequence[str], cookies: Sequence[str]) -> list[Socket]:
        return [Socket(self.address, path, cookies[n % len(cookies)]) for n, path in enumerate(paths)]

    def kilobytes(self) -> float:
        return self.process.memory_info().rss / 1000


@contextlib.asynccontextmanager
async def serving(rig: Rig, arguments: Sequence[str], probe: str = "/readyz") -> AsyncIterator[Site]:
    """Runs a server whose last argument is its address. It stops in order, which frees the Lease."""
    _allow_many_sockets()
    http = aiohttp.ClientSession(
        f"http://{arguments[-1]}",
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"Accept-Encoding": "gzip"},
        auto_decompress=False,
    )
    async with http, rig.running(arguments) as process:
        site = Site(arguments[-1], process, http)
        await site.until_up(probe)
        yield site
        process.terminate()
        psutil.wait_procs([process], timeout=15)


async def admit(rig: Rig, site: Site, namespaces: Sequence[str]) -> list[str]:
    """Makes the people, none of them a superuser. Returns their cookies, which outlast the process."""
    subjects = [{"kind": "User", "name": f"dashboard:person-{number}"} for number in range(PEOPLE)]
    named = {"metadata": {"name": "people"}}
    for namespace in namespaces:
        await rig.client.create(f"{_RBAC}/namespaces/{namespace}/roles", named | {"rules": _RULES})
        binding = {"roleRef": {"kind": "Role", "name": "people"}, "subjects": subjects}
        await rig.client.create(f"{_RBAC}/namespaces/{namespace}/rolebindings", {**named, **binding})
    links = await asyncio.to_thread(rig.manage, "shell", "--no-imports", "-c", _ACCOUNTS)
    return [await site.sign_in(link) for link in links.split()]


async def superuser(rig: Rig, site: Site) -> str:
    """The cookies of someone who may see and write every kind."""
    printed = await asyncio.to_thread(rig.manage, "signinlink", "admin", "--superuser")
    return await site.sign_in(urlsplit(printed.split()[-1]).path)


def _allow_many_sockets() -> None:
    """Processes inherit the limit, which often starts at 1,024 files or fewer."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10_000 if hard == resource.RLIM_INFINITY else hard
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
