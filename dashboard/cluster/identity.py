"""Which cluster answers at an address. Addresses move and are used again; the uid of kube-system is not."""

import asyncio
import math
import time
from typing import TYPE_CHECKING

from dashboard.cluster.errors import ApiError
from dashboard.cluster.signal import Signal
from dashboard.resources.objects import Resource, dig

if TYPE_CHECKING:
    from dashboard.cluster.client import Client

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_RIGHT = {"verb": "get", "resource": "namespaces", "namespace": "kube-system", "name": "kube-system"}


class Identity:
    def __init__(self, client: "Client", confined: bool) -> None:
        """A client that is `confined` to namespaces asks for its right first, so that nothing is refused."""
        self.uid = ""
        """The last uid that could be read."""
        self.readable = False
        self.learnt: Signal[[]] = Signal()
        """Sent when `uid` changes. Whatever was listed before may belong to another cluster."""
        self._client = client
        self._confined = confined
        self._asked_at = -math.inf
        self._turn = asyncio.Lock()

    async def confirm(self, max_age: float = 0) -> None:
        """Makes sure that `uid` was read at most `max_age` seconds before this call. Raises ApiError."""
        oldest = time.monotonic() - max_age
        async with self._turn:
            if self._asked_at >= oldest:
                return
            now = time.monotonic()
            try:
                uid = await self._read()
            except ApiError as error:
                if error.status not in (403, 404):
                    raise
                uid = ""
            self._asked_at, self.readable = now, bool(uid)
            if uid and uid != self.uid:
                self.uid = uid
                self.learnt.send()

    async def _read(self) -> str:
        if self._confined and not self.readable:
            review = await self._client.create(_REVIEWS, {"spec": {"resourceAttributes": _RIGHT}})
            if not dig(review, "status", "allowed"):
                return ""
        return Resource(await self._client.get("/api/v1/namespaces/kube-system")).uid
