"""Which rows of history a person may see: those of objects that they could list in the cluster."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q

from dashboard.access.authz.rights import Rights, Scope
from dashboard.cluster.kinds import EVENTS

_NOTHING = Q(pk__in=[])
_CHAIN = 50


@dataclass(frozen=True)
class Grant:
    """The objects of a kind, everywhere or in one namespace."""

    kind: str
    namespace: str | None = None
    since: datetime | None = None
    """When the namespace was made. What is older belongs to an earlier namespace of that name."""

    def subjects(self, prefix: str = "") -> Q:
        found = Q(**{f"{prefix}kind": self.kind})
        if self.namespace is None:
            return found
        # Where the namespace's age is not known, only a present object is surely its own.
        own = {f"{prefix}created__gte": self.since} if self.since else {f"{prefix}deleted": False}
        return found & Q(**{f"{prefix}namespace": self.namespace}, **own)

    def audit(self) -> Q:
        if self.namespace is None:
            return Q(kind=self.kind)
        return Q(kind=self.kind, namespace=self.namespace, time__gte=self.since) if self.since else _NOTHING


@dataclass(frozen=True)
class Visibility:
    cluster: str
    grants: tuple[Grant, ...]
    event_scope: Scope
    superuser: bool

    @classmethod
    async def of(cls, rights: Rights) -> "Visibility":
        cluster, grants = rights.cluster, []
        for watch in cluster.shown():
            scope = await rights.scope(watch.presumed_kind)
            if scope is None:
                grants.append(Grant(watch.name))
            grants += [
                Grant(watch.name, name, await rights.namespace_created(name)) for name in sorted(scope or ())
            ]
        return cls(cluster.name, tuple(grants), await rights.scope(EVENTS), rights.unlimited)

    def shown(self, prefix: str = "") -> Q:
        """Subjects that have pages in this dashboard. `prefix` leads to them, such as "subject__"."""
        found = _any_of([grant.subjects(prefix) for grant in self.grants])
        return found & Q(**{f"{prefix}cluster__name": self.cluster})

    def subjects(self, prefix: str = "") -> Q:
        """A superuser also reviews what is stored of other clusters and of kinds no longer watched."""
        return Q() if self.superuser else self.shown(prefix)

    def events(self) -> Q:
        """Narrows the Events of visible subjects. Those of a cluster-scoped object live in `default`."""
        if self.event_scope is None:
            return Q()
        return Q(subject__namespace__in=self.event_scope | ({""} if "default" in self.event_scope else set()))

    def audit(self) -> Q:
        """Entries about sign-ins and accounts are for superusers."""
        found = _any_of([grant.audit() for grant in self.grants])
        return Q() if self.superuser else found & Q(cluster__name=self.cluster)


def _any_of(conditions: list[Q]) -> Q:
    """SQLite refuses a chain of a thousand ORs, so they go in brackets. The AND makes Django keep those."""
    if len(conditions) <= _CHAIN:
        return Q(_NOTHING, *conditions, _connector=Q.OR)
    chains = (conditions[start : start + _CHAIN] for start in range(0, len(conditions), _CHAIN))
    return _any_of([_any_of(chain) & Q(pk__isnull=False) for chain in chains])
