"""Installs conda-forge packages: `download.py PREFIX CACHE SPEC...`.

This is a process of its own, so that rattler's threads and event loop stay out of the caller's, and so
that killing it ends the download. Progress goes to stderr; a failure is one sentence on stdout.
"""

import asyncio
import os
import platform
import sys
from pathlib import Path

import rattler
from rattler.exceptions import SolverError


async def install(prefix: Path, cache: Path, specs: list[str]) -> None:
    client = rattler.Client.default_client()
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "index", client=client, show_progress=True),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", client=client, show_progress=True)


def explain(error: Exception, specs: list[str]) -> str:
    wanted = ", ".join(specs)
    if isinstance(error, SolverError):
        return (
            f"conda-forge has no build of {wanted} for {platform.system()} on {platform.machine()}; "
            "choose another version, or point KUBEBUILDER_ASSETS at a folder with your own programs."
        )
    lines = str(error).strip().splitlines() or [type(error).__name__]
    cause = lines[-1].strip(" .").removeprefix("Caused by: ")
    return (
        f"Could not download {wanted} from conda-forge ({cause}); "
        "check the network and the free disk space, then try again."
    )


def main(prefix: str, cache: str, *specs: str) -> int:
    try:
        asyncio.run(install(Path(prefix), Path(cache), list(specs)))
    except KeyboardInterrupt:
        return 130
    except Exception as error:  # rattler's exceptions share no base class
        print(explain(error, list(specs)), flush=True)
        return 1
    return 0


if __name__ == "__main__":
    # rattler's threads may still be calling into Python, which an orderly shutdown would pull away.
    os._exit(main(*sys.argv[1:]))
