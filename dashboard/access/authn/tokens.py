"""Signing in with a Kubernetes token. The token goes to the API server and nowhere else."""

import hashlib
import re
import secrets

from dashboard.access.authz.cache import TIMEOUT, ReviewCache
from dashboard.access.identity import Identity
from dashboard.cluster.client import Client
from dashboard.cluster.connection import Connection
from dashboard.cluster.errors import ApiError
from dashboard.resources.objects import Json, dig, mapping
from dashboard.runtime.cluster import RunningCluster

SESSION_KEY = "token"

_API = "/apis/authentication.k8s.io/v1"
_TOKEN = re.compile(r"[!-~]{1,16384}")


class Tokens:
    def __init__(self, cluster: RunningCluster) -> None:
        self._cluster = cluster
        self._cache: ReviewCache[Identity | None] = ReviewCache()

    async def identify(self, token: str, fresh: bool = False) -> Identity | None:
        """The token's identity, or None if the cluster rejects it. Raises NoAnswer."""
        if not _TOKEN.fullmatch(token):
            return None
        digest = hashlib.sha256(token.encode()).digest()
        if fresh:
            return await self._cache.get_afresh(digest, lambda: self._review(token))
        return await self._cache.get(digest, lambda: self._review(token), grace=True)

    def was_accepted(self, token: str) -> bool:
        """Whether the token was accepted at its last check. Only `identify` tells whether it still is."""
        return self._cache.last(hashlib.sha256(token.encode()).digest()) is not None

    async def _review(self, token: str) -> Identity | None:
        if not self._cluster.kube.namespaces:
            review = await self._cluster.kube.client.create(
                f"{_API}/tokenreviews", {"spec": {"token": token}}, timeout=TIMEOUT
            )
            info = mapping(dig(review, "status", "user")) if dig(review, "status", "authenticated") else {}
        # No Role can grant a TokenReview. A proxy that adds its own credentials would vouch for any token.
        elif (info := await self._ask_as(token)) and await self._ask_as(secrets.token_urlsafe()):
            raise ApiError(
                502, "", "Something before the API server accepts every token, so none can be checked."
            )
        if info.get("username") in (None, "system:anonymous"):
            return None
        return Identity.from_user_info(info, self._cluster.name)

    async def _ask_as(self, token: str) -> Json:
        connection = Connection(self._cluster.target, bearer=token)
        try:
            review = await Client(connection).create(f"{_API}/selfsubjectreviews", {}, timeout=TIMEOUT)
        except ApiError as error:
            if error.status in (401, 403):
                return {}
            raise
        finally:
            await connection.close()
        return mapping(dig(review, "status", "userInfo"))
