"""Who a person is to Kubernetes."""

from collections.abc import Iterable
from dataclasses import dataclass

from dashboard.resources.objects import Json, mapping, text

AUTHENTICATED = "system:authenticated"
LOCAL_PREFIX = "dashboard:"
RESERVED_PREFIXES = ("system:", LOCAL_PREFIX)


@dataclass(frozen=True)
class Identity:
    user: str
    groups: tuple[str, ...]
    uid: str = ""
    extra: tuple[tuple[str, tuple[str, ...]], ...] = ()
    cluster: str = ""
    """The cluster that authenticated the token. The names mean nothing in another cluster."""

    @classmethod
    def of(cls, user: str, groups: Iterable[str]) -> "Identity":
        # An access review does not add this group by itself.
        return cls(user, tuple(sorted({*groups, AUTHENTICATED})))

    @classmethod
    def from_user_info(cls, info: Json, cluster: str) -> "Identity":
        """From the answer to a TokenReview or a SelfSubjectReview."""
        plain = cls.of(text(info.get("username")), info.get("groups") or ())
        extra = tuple(sorted((key, tuple(values)) for key, values in mapping(info.get("extra")).items()))
        return cls(plain.user, plain.groups, text(info.get("uid")), extra, cluster)

    def as_subject(self) -> Json:
        """The fields of a SubjectAccessReview that say whom it is about."""
        return {"user": self.user, "groups": self.groups, "uid": self.uid, "extra": dict(self.extra)}
