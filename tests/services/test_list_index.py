"""Whatever happens to a store, every order and search of its index equals sorting it afresh."""

import asyncio
import random
from collections import Counter

import pytest

from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.cache.eventwatch import EventWatch
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.cache.store import Source
from dashboard.indexes.lists import Filter, ListIndex
from dashboard.indexes.ordering import ORDERS, key_of
from dashboard.resources.health import Health, State
from dashboard.resources.objects import Resource
from dashboard.resources.selectors import parse

SOME_STATES = [State.READY, State.FAILED, State.UNKNOWN]
FILTERS = {
    Filter(): lambda entry: True,
    Filter(frozenset("ab")): lambda entry: entry.key.namespace != "c",
    Filter(frozenset()): lambda entry: False,
    Filter(None, ("red",)): lambda entry: entry.words == "red",
    Filter(frozenset("a"), (), parse("tier=back")): lambda entry: (
        entry.key.namespace == "a" and entry.labels["tier"] == "back"
    ),
}


def any_entry(chance):
    metadata = {
        "namespace": chance.choice("abc"),
        "name": chance.choice("uvwxyz"),
        "uid": chance.choice("1112"),
        "creationTimestamp": f"2030-01-0{chance.randint(1, 3)}T00:00:00Z",
        "labels": {"tier": chance.choice(["front", "back"])},
    }
    cells, health = (chance.choice([None, 1, "2", "text"]),), Health(chance.choice(SOME_STATES), "")
    return Entry.of(Resource({"metadata": metadata}), cells, health, chance.choice(["red", "blue"]))


@pytest.mark.parametrize("seed", range(3))
def test_selections_follow_the_store(seed):
    chance, watch = random.Random(seed), KindCache(None, "widgets.example.com", (), {}, EventWatch(None, ()))
    index, held = ListIndex(watch), []
    asyncio.run(index.sort_ahead())
    for _ in range(15):
        for _ in range(8):
            chance.choice([watch.store.put] * 3 + [watch.store.remove])(any_entry(chance), Source.WATCH)
        for filter_, admits in FILTERS.items():
            for order in (*ORDERS, 0):
                held.append(selection := index.select(filter_, order))
                expected = sorted(filter(admits, watch.store), key=key_of(order))
                assert list(selection.entries()) == expected
                assert selection.counts() == Counter(entry.health.state for entry in expected)
                state = chance.choice(SOME_STATES)
                backwards = [entry for entry in expected[::-1] if entry.health.state is state]
                assert list(selection.entries(state, descending=True)) == backwards
        assert index.namespaces(None) == watch.store.namespaces()
