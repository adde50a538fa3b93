"""Several writers make sound and broken changes. History and the ledger of `wait` judge them alike."""

import random

import pytest

from dashboard.cluster.cache.entry import Entry
from dashboard.history.models import ObjectChange, Sighting
from dashboard.history.record.observations import ObjectObservation, VerdictObservation
from dashboard.history.record.writer import Writer
from dashboard.judge.rules import assess
from tests.support.shop import Book, Shop

pytestmark = pytest.mark.django_db

APPS = ("cart", "mail", "web")


class History:
    """Two replicas store everything, one at once and the other late, in batches."""

    def __init__(self):
        self.changes, self._behind = {}, []

    def written(self, id_, before, after, time):
        self._store(ObjectObservation(*_entry(after or before), time, Sighting.LIVE, after is None))
        self.changes[id_] = ObjectChange.objects.latest("pk").change_id

    def judged(self, resource, report, time):
        self._store(VerdictObservation(*_entry(resource), time, False, report))

    def _store(self, seen):
        Writer("test").write([seen])
        self._behind.append(seen)
        if len(self._behind) == 20:
            Writer("test").write(self._behind[:15])
            del self._behind[:15]

    def says(self):
        ids = {stored: id_ for id_, stored in self.changes.items()}
        rows = ObjectChange.objects.values_list("change", "verdict", "cause")
        return {ids[change]: (verdict, cause and ids.get(cause["change"])) for change, verdict, cause in rows}


def _entry(resource):
    kind = ".".join(filter(None, [f"{resource.kind.lower()}s", resource.group]))
    return kind, Entry.of(resource, health=assess(resource))


def writes(shop, app, chance, culprits):
    """One writer's work on its app. It yields between changes, and notes who is at fault for each."""

    def bump():
        return shop.edit(app, str(chance.randrange(2, 10**6)))

    def scale():
        return shop.edit(app, replicas=shop.get("Deployment", app)["spec"]["replicas"] % 3 + 1)

    def restart():
        return shop.edit(app, restart=True)

    def configure():
        return shop.configure(app, mode=str(chance.random()))

    while True:
        for _ in range(chance.randrange(3)):
            yield chance.choice([bump, scale, restart, configure])()
        fault = chance.choice(["missing", "crash", "bad", "ConfigMap", "ServiceAccount", "Deployment"])
        yield restart()
        shop.run(40)
        if manifest := shop.get(fault, app):
            culprit = shop.delete(fault, app)
        else:
            culprit = shop.configure(app, mode=fault) if fault == "bad" else shop.edit(app, fault)
        culprits[culprit] = culprit
        yield culprit
        if fault != "Deployment":
            runs_into_it = chance.choice([restart, bump]) if manifest else restart
            if fault in ("missing", "crash"):
                runs_into_it = chance.choice([restart, scale])
            culprits[follower := runs_into_it()] = culprit
            yield follower
        shop.run()
        assert shop.says(culprit) == ("failed", culprit), fault
        yield shop.write(manifest) if manifest else configure() if fault == "bad" else bump()
        shop.run(40)


@pytest.mark.parametrize("seed", range(3))
def test_each_failure_is_put_on_the_change_that_caused_it(seed):
    chance, history, culprits, waits = random.Random(seed), History(), {}, {}
    shop = Shop(*APPS, keepers=[history])
    writers = [writes(shop, app, chance, culprits) for app in APPS]

    def check():
        said = {id_: shop.says(id_) for id_ in shop.book.changes}
        assert history.says() == said
        for id_, (verdict, blamed) in said.items():
            assert verdict != "failed" or blamed == culprits.get(id_, "none"), (id_, shop.summary(id_))

    for _ in range(24):
        shop.keepers.append(book := Book())
        waits[next(chance.choice(writers))] = book
        check()
        shop.run(chance.choice([0, 20, 60]), check)
    shop.run(100, check)
    stored = history.says()
    assert any(verdict == "failed" for verdict, _ in stored.values())
    assert {id_: book.changes[id_].state.verdict for id_, book in waits.items()} == {
        id_: stored[id_][0] for id_ in waits
    }
