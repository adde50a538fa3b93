"""Files of rules for kinds: the one that DASHBOARD_HEALTH_RULES names, and those that are shipped."""

from collections.abc import Iterator
from difflib import get_close_matches

from dashboard.judge.health.cel import CelError
from dashboard.judge.health.expressions import EXPRESSIONS, KindRule
from dashboard.resources import manifests
from dashboard.resources.manifests import Document, ManifestError
from dashboard.resources.objects import shorten, text


class Rules(dict[tuple[str, str], KindRule]):
    """By group, and by kind or plural. As in Flux, the version is ignored, and no kind means any."""

    def find(self, group: str, kind: str, name: str = "") -> KindRule | None:
        """`name` is `plural.group`. Without it the plural is guessed, as no object states its own."""
        if not self:
            return None
        word = kind.lower()
        plurals = [name.partition(".")[0]] if name else [f"{word}s", f"{word}es", f"{word[:-1]}ies", word]
        return next(filter(None, (self.get((group, each)) for each in (kind, "", *plurals))), None)


_KEYS = ("apiVersion", "kind", *EXPRESSIONS)
_EXAMPLE = "- {apiVersion: example.com/v1, kind: Widget, current: status.phase == 'Up'}"


def parse_rules(source: bytes | str, name: str = "DASHBOARD_HEALTH_RULES", shipped: bool = False) -> Rules:
    """Raises ManifestError with the line. A shipped expression is compiled only when an object needs it."""
    rules = Rules()
    for entry in _entries(source):
        kinds, sources = _kinds(entry), _sources(entry)
        for group, named in kinds:
            kind = named or f"the group {group or 'v1'}"
            rule = KindRule(f"the rule for {kind} in {name}", sources, forgiving=shipped)
            if rules.setdefault((group, named), rule).sources != sources:
                raise ManifestError(f"{kind} has another rule above. Keep one.", entry.line)
            for key in () if shipped else sources:
                try:
                    rule.expression(key)
                except CelError as error:
                    raise ManifestError(f"“{key}” for {kind}: {error}", entry.line_of([key])) from None
    return rules


def _entries(source: bytes | str) -> Iterator[Document]:
    """A list, which may still be inside the Kustomization or HelmRelease that it was copied from."""
    for document in manifests.documents(source):
        for key in ("spec", "healthCheckExprs"):
            document = document.parts.get(key, document)
        if not isinstance(document.value, list):
            raise ManifestError(f"Expected a list of rules, such as: {_EXAMPLE}", document.line)
        for index, value in enumerate(document.value):
            entry = document.parts.get(index) or Document(value, document.line)
            if not isinstance(value, dict):
                raise ManifestError(f"Expected a rule, such as: {_EXAMPLE}", entry.line)
            yield entry


def _kinds(entry: Document) -> list[tuple[str, str]]:
    for key in entry.value:
        if key not in _KEYS:
            close = get_close_matches(str(key), _KEYS, n=1)
            advice = f"Did you mean {close[0]}?" if close else f"It may have {', '.join(_KEYS)}."
            raise ManifestError(
                f"A rule has no field {shorten(str(key), 60)}. {advice}", entry.line_of([key])
            )
    version, named = text(entry.value.get("apiVersion")).strip(), entry.value.get("kind")
    kinds = [text(each).strip() for each in (named if isinstance(named, list) else [named])]
    if not version or (named not in (None, "") and not (kinds and all(kinds))):
        raise ManifestError(f"A rule needs an apiVersion, and names kinds like this: {_EXAMPLE}", entry.line)
    if "/" not in version and version != "v1":
        advice = f"Write it like {shorten(version, 80)}/v1."
        raise ManifestError(
            f"apiVersion needs a group and a version. {advice}", entry.line_of(["apiVersion"])
        )
    return [(version.rpartition("/")[0], kind) for kind in kinds]


def _sources(entry: Document) -> dict[str, str]:
    sources = {}
    for key in EXPRESSIONS:
        value = entry.value.get(key)
        if value is not None and not isinstance(value, str | bool):
            raise ManifestError(f"“{key}” must be a CEL expression. Put it in quotes.", entry.line_of([key]))
        if source := str(value).lower() if isinstance(value, bool) else text(value).strip():
            sources[key] = source
    if "current" not in sources:
        raise ManifestError(
            "A rule needs “current”, the expression that is true when it is ready.", entry.line
        )
    return sources
