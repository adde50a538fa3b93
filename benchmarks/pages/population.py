"""Numbered Greetings, spread evenly over namespaces, labels and words so that any filter fills a page."""

import asyncio
import gzip
import hashlib
import itertools
from collections.abc import Iterator

from benchmarks.pages.site import LIST, Site
from benchmarks.rig import GREETINGS, Rig

TEAMS = [f"team-{number}" for number in range(10)]
WORDS = [hashlib.sha256(team.encode()).hexdigest()[:32] for team in TEAMS]
TIERS = ["front", "back"]


def path_of(number: int) -> str:
    return GREETINGS.path(TEAMS[number % len(TEAMS)], f"g{number:06}")


def message_of(number: int, change: int = 0) -> str:
    return f"change-{change:06} {WORDS[number // len(TEAMS) % len(WORDS)]}"


def search_terms() -> Iterator[str]:
    """Each matches a tenth of the Greetings, and none comes again within 250."""
    return itertools.cycle(word[start : start + 8] for start in range(25) for word in WORDS)


async def until_listed(site: Site, cookie: str, query: str, size: int) -> None:
    total = f" of {size:,}<".encode()
    while total not in gzip.decompress((await site.fetch(f"{LIST}?{query}", cookie))[0]):  # noqa: ASYNC110 (another process)
        await asyncio.sleep(0.5)


async def create(rig: Rig, numbers: range) -> None:
    left = iter(numbers)

    async def work() -> None:
        for number in left:
            collection, _, name = path_of(number).rpartition("/")
            body = {
                "apiVersion": GREETINGS.api_version,
                "kind": GREETINGS.kind,
                "metadata": {"name": name, "labels": {"tier": TIERS[number % len(TIERS)]}},
                "spec": {"message": message_of(number)},
            }
            await rig.client.create(collection, body, timeout=60)

    await asyncio.gather(*(work() for _ in range(16)))
