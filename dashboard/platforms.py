"""Where the dashboard runs: the CEL library has wheels only there, and processes are managed the POSIX way.

`make` runs this file before anything is installed, so it imports only the standard library.
"""

import os
import sys

OLDEST, NEWEST = (3, 11), (3, 14)


def refusal(version: "tuple[int, ...]", system: str, musl: bool) -> str:
    """Why the dashboard cannot run here, or "" if it can."""
    if system not in ("linux", "darwin"):
        advice = "On Windows, use WSL." if system in ("win32", "cygwin") else "Use the container image."
        return f"Greetings Dashboard runs on Linux and macOS. {advice}"
    if musl:
        return "Greetings Dashboard needs glibc, which Alpine lacks. Use a Debian-based Python."
    if not OLDEST <= version[:2] <= NEWEST:
        oldest, newest, this = (".".join(map(str, each[:2])) for each in (OLDEST, NEWEST, version))
        return f"Greetings Dashboard needs Python {oldest} to {newest}, and this is {this}."
    return ""


def require() -> None:
    musl = "musl" in getattr(sys.implementation, "_multiarch", "") or os.access(
        "/etc/alpine-release", os.F_OK
    )
    if said := refusal(tuple(sys.version_info[:2]), sys.platform, musl):
        sys.exit(said)


if __name__ == "__main__":
    require()
