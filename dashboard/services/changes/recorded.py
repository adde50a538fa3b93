"""Reads the history that `open` has recorded in another process, with the person's present rights."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

from django.db import connection
from django.db.models import Max

from dashboard import config
from dashboard.access.models import User
from dashboard.cluster.credentials import Target
from dashboard.config.invocation import invocation
from dashboard.config.threads import in_thread
from dashboard.history.models import Cluster, Subject
from dashboard.runtime.cluster import Role
from dashboard.services.caller import Caller
from dashboard.services.changes.feed import ChangePage, open_changes
from dashboard.services.changes.query import ChangeQuery
from dashboard.services.clusters.personal import PersonalPolicy
from dashboard.services.clusters.served import ServedCluster
from dashboard.services.errors import Refusal


async def of_open(target: Target, query: ChangeQuery, limit: int) -> tuple[ChangePage, datetime]:
    """A page of changes, and when the last step was recorded. Raises Refusal or ApiError."""
    cluster = ServedCluster(target, replace(config.current(), personal=True), Role.WEB)
    policy = cluster.policy
    assert isinstance(policy, PersonalPolicy)
    try:
        await policy.identify()
        await cluster.kube.identity.confirm()
        uid = policy.history_uid() if cluster.kube.identity.uid else ""
        cluster.name, kinds, until = await in_thread(_stored, cluster.name, uid)
        await policy.review_once(kinds, query.namespace)
        reader = await open_changes(Caller(User(is_superuser=True), cluster), query)
        return await in_thread(reader.read, limit), until
    finally:
        await cluster.kube.client.connection.close()


def _stored(name: str, uid: str) -> tuple[str, set[str], datetime]:
    """The cluster's name in history, the kinds that are there, and the time of the last step."""
    # Connecting would create the file.
    if Path(connection.settings_dict["NAME"]).exists():
        rows = Cluster.objects.filter(identity=uid) if uid else Cluster.objects.filter(name=name)
        found = rows.filter(name=name).first() or rows.last()
        latest = dict(Subject.objects.filter(cluster=found).values_list("kind").annotate(Max("changed")))
        if found and latest:
            return found.name, set(latest), max(latest.values())
    advice = f"`{invocation()} open` records it while it runs."
    raise Refusal(404, "No history", f"This machine has no history of this cluster and user. {advice}")
