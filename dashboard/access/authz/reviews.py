"""Asks Kubernetes what an identity may do."""

from typing import NamedTuple

from dashboard.access.authz.cache import TIMEOUT, ReviewCache
from dashboard.access.identity import Identity
from dashboard.cluster.cluster import Cluster
from dashboard.resources.objects import Json, dig

_API = "/apis/authorization.k8s.io/v1"


class Question(NamedTuple):
    identity: Identity | None
    """None asks about the dashboard's own account."""
    verb: str
    group: str
    resource: str
    namespace: str
    name: str
    subresource: str = ""


class Reviews:
    def __init__(self, cluster: Cluster) -> None:
        self.answers: ReviewCache[bool] = ReviewCache()
        self._cluster = cluster

    async def allows(self, question: Question, fresh: bool = False) -> bool:
        """Raises NoAnswer. Only a read that was allowed stays allowed while the server is unreachable."""
        if fresh:
            return await self.answers.get_afresh(question, lambda: self._ask(question))
        return await self.answers.get(
            question, lambda: self._ask(question), grace=question.verb in ("get", "list")
        )

    async def _ask(self, question: Question) -> bool:
        identity, verb, group, resource, namespace, name, subresource = question
        attributes = {
            "verb": verb,
            "group": group,
            "resource": resource,
            "subresource": subresource,
            "namespace": namespace,
            "name": name,
        }
        body: Json = {
            "spec": {"resourceAttributes": attributes, **(identity.as_subject() if identity else {})}
        }
        if identity is None:
            path = f"{_API}/selfsubjectaccessreviews"
        elif self._cluster.namespaces and namespace:
            # A Role can grant this kind of review, so a namespaced installation needs no ClusterRole.
            path = f"{_API}/namespaces/{namespace}/localsubjectaccessreviews"
        else:
            path = f"{_API}/subjectaccessreviews"
        return (
            dig(await self._cluster.client.create(path, body, timeout=TIMEOUT), "status", "allowed") is True
        )
