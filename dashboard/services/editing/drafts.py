"""A draft lives in the page, not on the server: it survives restarts, replicas and expired sign-ins."""

from dataclasses import dataclass, field, replace

from django.core import signing

from dashboard.resources.editable import edit_digest, editable
from dashboard.resources.manifests import Document, dump
from dashboard.resources.manifests.field_errors import FieldError
from dashboard.resources.objects import Json, Resource
from dashboard.resources.paths import Path, same
from dashboard.resources.privacy import redaction
from dashboard.resources.privacy.redaction import RedactedValue

FORM = "form"
YAML = "yaml"


@dataclass(slots=True)
class Draft:
    base: Json
    """What was opened."""
    value: Json
    """What was typed, as far as it could be read."""
    uid: str = ""
    """Empty while the object is yet to be created."""
    digest: str = ""
    view: str = FORM
    opened: set[Path] = field(default_factory=set)
    """The groups that show all their fields."""
    left_out: list[Path] = field(default_factory=list)
    """What was not taken over from the deleted object that this draft was made of."""

    # The rest describes one request, and is not sealed.
    typed: dict[str, str] = field(default_factory=dict)
    """Texts by control name, to show again as they were typed."""
    document: Document | None = None
    problems: list[FieldError] = field(default_factory=list)
    focus: Path | None = None
    had_status: bool = False
    left: set[str] = field(default_factory=set)
    """The ids of the gaps that are to stay as they are today."""

    @classmethod
    def of(cls, resource: Resource, view: str = FORM) -> "Draft":
        value = editable(resource.raw)
        return cls(value, value, resource.uid, edit_digest(resource.raw), view)

    def after(self, saved: Resource) -> "Draft":
        """An untouched draft of what was saved, which looks as this one did."""
        return replace(Draft.of(saved, self.view), opened=self.opened, had_status=self.had_status)

    @property
    def dirty(self) -> bool:
        return bool(self.problems) or not same(self.base, self.value)

    @property
    def gaps(self) -> list[RedactedValue]:
        """Where an earlier spec has a mark, because history never stored the value."""
        return redaction.gaps(self.value, self.base)

    @property
    def wanted(self) -> Json:
        """What is to be written."""
        return redaction.leave(self.value, [gap for gap in self.gaps if gap.id in self.left])

    @property
    def yaml(self) -> str:
        return self.typed["yaml"] if "yaml" in self.typed else dump(self.value)

    def seal(self, address: str) -> str:
        """For a hidden field. Signed, so that its shape needs no checking and it fits only this address."""
        value = None if same(self.base, self.value) else self.value
        state = [self.base, value, self.uid, self.digest, self.view, list(self.opened), *self.left_out]
        return signing.dumps(state, salt=f"editor:{address}", compress=True)

    @classmethod
    def unseal(cls, sealed: str, address: str) -> "Draft":
        """Raises signing.BadSignature."""
        base, value, uid, digest, view, opened, *left_out = signing.loads(sealed, salt=f"editor:{address}")
        return cls(
            base, value or base, uid, digest, view, set(map(tuple, opened)), list(map(tuple, left_out))
        )
