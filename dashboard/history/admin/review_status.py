"""An object's review status, and the record of what a reviewer was looking at."""

import base64
from dataclasses import dataclass

from django.core import signing
from django.db.models import Case, Exists, OuterRef, Q, QuerySet, Subquery, Value, When

from dashboard.history import policy
from dashboard.history.models import Review, Revision, Subject
from dashboard.history.storage import pack, unpack
from dashboard.resources.diff.aspects import Aspect
from dashboard.resources.diff.fields import FieldDiff, diff
from dashboard.resources.editable import desired_state

NEVER, CHANGED, REVIEWED = "never", "changed", "reviewed"
LABELS = {NEVER: "Never reviewed", CHANGED: "Changed since review", REVIEWED: "Reviewed"}
# By version first, so that a review from a tab left open does not displace one of a later state.
LATEST_FIRST = ("-version", "-pk")
_SALT = "dashboard.review"


def with_review_status(subjects: QuerySet[Subject]) -> QuerySet[Subject]:
    """Adds `review_status`, and the latest review's person, generation and spec."""
    reviews = Review.objects.filter(cluster=OuterRef("cluster"), uid=OuterRef("uid"))
    # For a kind without generations, a later spec change is either stored or has left its mark when pruned.
    later_edits = Revision.objects.filter(
        subject=OuterRef(OuterRef("pk")),
        version__gt=OuterRef("version"),
        aspects__in=Aspect.SPEC.combinations,
    )
    # After a restore of etcd, generations are used again.
    restored = Revision.objects.filter(
        subject=OuterRef(OuterRef("pk")), version__gt=OuterRef("version"), restored=True
    )
    current = reviews.filter(
        Q(~Exists(restored), generation=OuterRef("generation"))
        | Q(Q(generation=None), ~Exists(later_edits), version__gte=OuterRef("milestones_pruned"))
    )
    latest = reviews.order_by(*LATEST_FIRST)
    return subjects.annotate(
        review_status=Case(
            When(~Exists(reviews), then=Value(NEVER)),
            When(Exists(current), then=Value(REVIEWED)),
            default=Value(CHANGED),
        ),
        **{
            f"reviewed_{name}": Subquery(latest.values(name)[:1]) for name in ("person", "generation", "body")
        },
    )


def changes_since(reviewed: bytes | memoryview | None, subject: Subject) -> list[FieldDiff]:
    if not reviewed:
        return []
    earlier = policy.comparable(subject.kind, unpack(reviewed), subject.resource)
    return diff(earlier.raw, desired_state(subject.resource.raw))


@dataclass(frozen=True)
class ReviewedState:
    """The state on a reviewer's screen. It travels in the form, since history may move on or be pruned."""

    uid: str
    cluster: int
    version: int
    generation: int | None
    body: bytes

    @classmethod
    def of(cls, subject: Subject) -> "ReviewedState":
        spec = pack(desired_state(subject.resource.raw))
        return cls(subject.uid, subject.cluster_id, subject.version, subject.generation, spec)

    @classmethod
    def read(cls, token: str) -> "ReviewedState":
        """Raises `signing.BadSignature`."""
        values = signing.loads(token, salt=_SALT)
        return cls(**values | {"body": base64.b64decode(values["body"])})

    @property
    def token(self) -> str:
        return signing.dumps(vars(self) | {"body": base64.b64encode(self.body).decode()}, salt=_SALT)

    def review(self, subject: Subject, person: str, note: str) -> Review:
        return Review(
            person=person,
            note=note,
            cluster_id=self.cluster,
            uid=self.uid,
            kind=subject.kind,
            namespace=subject.namespace,
            name=subject.name,
            created=subject.created,
            version=self.version,
            generation=self.generation,
            body=self.body,
        )
