"""Two followers of the cluster: the cluster layer inside the test's process, and an open list page."""

import asyncio
import inspect
import re
import threading

from dashboard.cluster.cluster import Cluster, WatchPolicy
from dashboard.cluster.credentials import Target
from tests.support.kube import greeting_path
from tests.support.pages import LIST, words
from tests.support.waiting import wait_for

GREETINGS = "greetings.k8s.test.io"


class WithPages(WatchPolicy):
    def extra_columns(self, kind):
        return {}


class Follower:
    """A Cluster on a loop of its own. `updates` and `lists` hold all that its store has announced."""

    def __init__(self, target, *namespaces):
        target = target if isinstance(target, Target) else Target.from_kubeconfig(str(target))
        self.cluster = Cluster(target, namespaces=namespaces, policy=WithPages())
        self.watch = self.cluster.watch(GREETINGS)
        self.updates, self.lists = [], []
        self.watch.store.updated.connect(self.updates.append)
        self.watch.objects.listed.connect(lambda *listed: self.lists.append(listed))
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.call(self.cluster.start)

    def call(self, function, *args):
        async def run():
            result = function(*args)
            return await result if inspect.isawaitable(result) else result

        return asyncio.run_coroutine_threadsafe(run(), self._loop).result(60)

    @property
    def state(self):
        """That of the first namespace's watch."""
        return wait_for(lambda: next(iter(self.watch.objects.reflectors.values()), None)).state

    def wait_equal(self, kube, namespace):
        def equal():
            stored = self.call(self.watch.store.within, namespace)
            items = kube.get(greeting_path(namespace))["items"]
            assert {entry.uid: entry.load().raw for entry in stored} == {
                item["metadata"]["uid"]: item for item in items
            }
            assert self.state.phase == "Live", self.state
            return True

        wait_for(equal)

    def close(self):
        self.call(self.cluster.stop)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class OpenList:
    """What a list page shows after all that its one socket has been sent. It never reconnects."""

    def __init__(self, dashboard, namespace, path=LIST, session=None):
        self.namespace = namespace
        self._path = f"{path}?namespace={namespace}"
        self._session = session or dashboard.session()
        self._socket = dashboard.socket(self._path, session=self._session)
        self._rows, self._parts = {}, {}
        # The library answers the server's pings only while it reads.
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def text(self, part):
        return words(self._parts.get(part, ""))

    @property
    def rows(self):
        """Each row's text, by uid."""
        assert self._reader.is_alive(), "the socket has closed"
        return self._rows

    def wait_equal(self, kube, timeout=30):
        """Until this page, and one that is rendered afresh from the store, show the cluster's Greetings."""

        def equal():
            items = (kube.get(greeting_path(self.namespace)) or {"items": []})["items"]
            _compare(self.rows, items)
            _compare(_rows(self._session.get(self._path).text), items)
            assert self.text("freshness") == "Live", self.text("stale")
            return True

        wait_for(equal, timeout)

    def close(self):
        self._socket.connection.abort()
        self._reader.join()
        self._socket.close()

    def _read(self):
        while (message := self._socket.receive(3600)) != "":
            swaps = r'<hx-partial hx-target="#([^"]+)" hx-swap="(\w+)">(.*?)</hx-partial>'
            rows = dict(self._rows)
            for target, style, html in re.findall(swaps, message or "", re.S):
                if (target, style) == ("rows", "innerMorph"):
                    rows = {}
                elif style == "delete":
                    rows.pop(target.removeprefix("row-"), None)
                rows |= _rows(html)
                self._parts[target] = html
            self._rows = rows


def _rows(html):
    return {uid: words(row) for uid, row in re.findall(r'<tr id="row-([^"]+)"[^>]*>(.*?)</tr>', html, re.S)}


def _compare(rows, greetings):
    assert rows.keys() == {greeting["metadata"]["uid"] for greeting in greetings}
    for greeting in greetings:
        row = rows[greeting["metadata"]["uid"]]
        assert f" {greeting['spec']['message']} " in row
        status = greeting.get("status", {})
        if status.get("ready") and status.get("observedGeneration") == greeting["metadata"]["generation"]:
            assert "Ready" in row.split()[:2], row


def churn(kube, namespace):
    """One of each kind of change: an edit, a deletion, a replacement under the same name, a creation."""
    names = [item["metadata"]["name"] for item in kube.get(greeting_path(namespace))["items"]]
    stamp = kube.get(greeting_path(namespace), limit=1)["metadata"]["resourceVersion"]
    if len(names) < 3:
        return [kube.create_greeting(namespace, f"first-{stamp}-{n}") for n in range(3)]
    edited, deleted, replaced = names[:3]
    kube.set_message(namespace, edited, f"edited-{stamp}")
    kube.delete_greeting(namespace, deleted)
    kube.delete_greeting(namespace, replaced)
    return [kube.create_greeting(namespace, name, f"new-{stamp}") for name in (replaced, f"later-{stamp}")]
