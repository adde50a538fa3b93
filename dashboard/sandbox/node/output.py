"""What a run would have printed. It is worked out when asked for, so nothing is written meanwhile."""

import time

from dashboard.sandbox.node import behaviour, clock
from dashboard.sandbox.node.api import Json
from dashboard.sandbox.node.images import Image

NOTICE = "This node is simulated: no container runs, and these lines are made up."
INTERVAL = 2
MOST_LINES = 5000

Line = tuple[float, str]


def lines(container: Json, run: Json, environment: dict[str, str], finite: bool) -> list[Line]:
    """`run` is a container's `running` or `terminated` state. Times rise strictly."""
    if run.get("reason") == "StartError":
        return [(clock.parse(run["finishedAt"]), NOTICE)]
    image, start = Image.of(container), clock.parse(run["startedAt"])
    end = clock.parse(run["finishedAt"]) if "finishedAt" in run else time.time()
    opening = [NOTICE, f"INFO  starting {image.program} from {image.name}"]
    for name, value in environment.items():
        opening += f"INFO  {name}={value}".splitlines()
    if needed := image.number("needs-Nmi"):
        opening.append(f"INFO  loading the catalogue into memory ({needed} MiB)")
    found = [(start + number * 1e-6, text) for number, text in enumerate(opening)]
    last = int((end - start) / INTERVAL)
    for number in range(max(1, last - MOST_LINES), last + 1):
        found.append((start + number * INTERVAL, _routine(image, number, finite)))
    if "finishedAt" in run:
        after = max(end, found[-1][0])
        found += [(after + n * 1e-3, text) for n, text in enumerate(_closing(container, run, finite), 1)]
    return found


def _routine(image: Image, number: int, finite: bool) -> str:
    if number * INTERVAL < (image.number("slow-N") or 0):
        return "INFO  warming up, not listening yet"
    if image.says("unready"):
        return "WARN  not ready: still waiting for the database"
    if image.says("unlive"):
        return "WARN  health check failed: the worker pool does not answer"
    if finite:
        return f"INFO  finished batch {number}"
    path = ("/", "/products", "/cart", f"/products/{number * 37 % 900 + 100}")[number % 4]
    return f"INFO  GET {path} 200 {number * 7 % 23 + 2}ms"


def _closing(container: Json, run: Json, finite: bool) -> list[str]:
    code, own = run["exitCode"], behaviour.own_exit(container, finite)
    if own and own.code == code and code and not own.out_of_memory:
        return [
            "ERROR could not reach the database: dial tcp db.example.com:5432: connect: connection refused",
            f"FATAL giving up, exit status {code}",
        ]
    if code == 137:  # SIGKILL leaves no time for last words
        return []
    return ["INFO  done" if finite and not code else "INFO  received SIGTERM, shutting down"]
