"""Keeps each cluster's history with that cluster, whatever its name and address.

Invariant: a name stands for the cluster that was last seen under it, so pages need only the name.
"""

import logging
from datetime import datetime

from django.db import transaction
from django.dispatch import Signal

from dashboard.history.models import Cluster

log = logging.getLogger(__name__)

renamed = Signal()
"""Sent with the `old` and the `new` name of a cluster that is in use, inside the transaction."""


def claim(name: str, uid: str, time: datetime, in_use: set[str]) -> None:
    """Gives `name` to the cluster with `uid`. Two contexts of one cluster, both `in_use`, keep theirs."""
    with transaction.atomic():
        rows = list(Cluster.objects.select_for_update(no_key=True).order_by("pk"))
        holder = next((each for each in rows if each.name == name), None)
        if holder and holder.identity in (None, uid):
            Cluster.objects.filter(pk=holder.pk).update(identity=uid)
            return
        if holder:
            holder.name = f"{name[:400]} (until {time:%Y-%m-%d %H:%M}, no. {holder.pk})"
            holder.save(update_fields=["name"])
            log.warning("Another cluster answers as %s. The earlier history is kept as %s", name, holder.name)
        if known := next(
            (each for each in rows[::-1] if each.identity == uid and each.name not in in_use), None
        ):
            Cluster.objects.filter(pk=known.pk).update(name=name)
            renamed.send(Cluster, old=known.name, new=name)
        else:
            new = {"identity": uid, "began": time, "demo": holder and holder.demo}
            Cluster.objects.get_or_create(name=name, defaults=new)


def filed_as(name: str, uid: str) -> str:
    """The name under which to store steps of `uid`. Another replica may have met its successor already."""
    if uid and Cluster.objects.filter(name=name, identity__isnull=False).exclude(identity=uid).exists():
        return Cluster.objects.filter(identity=uid).values_list("name", flat=True).last() or name
    return name
