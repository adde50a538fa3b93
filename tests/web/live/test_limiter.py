"""A crowd of sockets goes in a few at a time, and one that hangs keeps nobody out for long."""

import asyncio

from dashboard.web.live.limiter import ConcurrencyLimiter


def most_at_once(limiter, stay):
    inside, seen = set(), []

    async def one(number):
        async with limiter.slot():
            inside.add(number)
            seen.append(len(inside))
            await stay()
            inside.remove(number)

    async def crowd():
        await asyncio.wait_for(asyncio.gather(*map(one, range(6))), 30)

    asyncio.run(crowd())
    return max(seen)


def test_only_a_few_are_inside():
    assert most_at_once(ConcurrencyLimiter(places=2, patience=60), lambda: asyncio.sleep(0)) == 2


def test_those_who_hang_free_their_place_once():
    limiter, everyone = ConcurrencyLimiter(places=2, patience=0.01), asyncio.Barrier(6)
    assert most_at_once(limiter, everyone.wait) == 6
    assert limiter._places._value == 2
