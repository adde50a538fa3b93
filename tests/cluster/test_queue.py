"""The work queue merges, orders and retries."""

import asyncio
import functools
import random
from collections import Counter

from dashboard.cluster.controller.queue import MAX_BACKOFF, Priority, WorkQueue
from dashboard.resources.objects import Key

A, B, C = (Key("ns", name) for name in "abc")


def on_a_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), 60))

    return run


async def drain(queue):
    keys = []
    while len(queue):
        keys.append(await queue.get())
        queue.done(keys[-1])
    return keys


@on_a_loop
async def test_repeats_are_merged_and_keep_their_place():
    queue = WorkQueue()
    for key in (A, B, A, C, B, A):
        queue.add(key, Priority.NEW)
    queue.add(A, Priority.BACKLOG)
    assert await drain(queue) == [A, B, C]


@on_a_loop
async def test_a_key_added_during_its_run_waits_for_the_end_and_runs_once_more():
    queue = WorkQueue()
    queue.add(A, Priority.BACKLOG)
    assert await queue.get() == A
    queue.add(B, Priority.NEW)
    queue.add(A, Priority.EDIT)
    queue.add(A, Priority.BACKLOG)
    assert len(queue) == 1
    queue.done(A)
    assert await drain(queue) == [A, B]


@on_a_loop
async def test_an_edit_goes_ahead_of_5000_waiting_keys_and_of_retries():
    queue = WorkQueue()
    queue.add(A, Priority.EDIT)
    queue.retry(await queue.get())
    backlog = [Key("ns", str(number)) for number in range(5000)]
    while not len(queue):  # noqa: ASYNC110 (a timer adds it)
        await asyncio.sleep(0.01)
    for key in backlog:
        queue.add(key, Priority.BACKLOG)
    queue.add(C, Priority.NEW)
    queue.add(backlog[-1], Priority.EDIT)
    queue.add(B, Priority.EDIT)
    assert await drain(queue) == [backlog[-1], B, C, A, *backlog[:-1]]


@on_a_loop
async def test_backoff_is_per_key_doubles_up_to_a_cap_and_ends_with_a_success():
    queue, loop = WorkQueue(), asyncio.get_running_loop()

    async def fail(key, at_least=0):
        queue.add(key, Priority.EDIT)
        assert await queue.get() == key
        queue.retry(key, at_least)
        return queue._timers[key].when() - loop.time()

    delays = [await fail(A) for _ in range(2000)]
    assert delays[0] < delays[2] < delays[4] < delays[6]
    assert MAX_BACKOFF / 2 < delays[-1] <= max(delays) <= MAX_BACKOFF
    assert await fail(B) < 1
    assert await fail(C, at_least=100) > 90

    queue.add(A, Priority.EDIT)
    queue.done(await queue.get())
    assert await fail(A) < 1


@on_a_loop
async def test_a_change_during_a_failing_run_skips_the_backoff():
    queue = WorkQueue()
    queue.add(A, Priority.NEW)
    await queue.get()
    queue.add(A, Priority.EDIT)
    queue.retry(A, at_least=100)
    assert await drain(queue) == [A]


@on_a_loop
async def test_many_workers_never_share_a_key_and_miss_no_change():
    queue, chance = WorkQueue(), random.Random(1)
    changes, seen, running = Counter(), Counter(), set()

    async def work():
        while True:
            key = await queue.get()
            assert key not in running
            running.add(key)
            seen[key] = changes[key]
            for _ in range(chance.randrange(8)):
                await asyncio.sleep(0)
            running.remove(key)
            queue.done(key)

    async with asyncio.TaskGroup() as group:
        workers = [group.create_task(work()) for _ in range(4)]
        for _ in range(5000):
            key = Key("ns", str(chance.randrange(6)))
            changes[key] += 1
            queue.add(key, chance.choice(list(Priority)))
            await asyncio.sleep(0)
        while running or len(queue):  # noqa: ASYNC110 (the queue has no signal for being idle)
            await asyncio.sleep(0)
        for worker in workers:
            worker.cancel()
    assert seen == changes
