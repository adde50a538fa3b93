"""Objects that were read once, from a file or a cluster, and are judged together."""

from collections.abc import Iterable, Iterator
from datetime import timedelta

from dashboard import config, extensions
from dashboard.cluster.kinds import Kind
from dashboard.resources import manifests
from dashboard.resources.causes.surroundings import KindRules
from dashboard.resources.events import Event, newest_first
from dashboard.resources.findings import KindFacts
from dashboard.resources.graph import Graph
from dashboard.resources.health import Override
from dashboard.resources.links import EVENT, Ref
from dashboard.resources.objects import Resource, dig, mapping, mappings, text


class Documents(Graph):
    """What is not among them cannot be told of."""

    def __init__(self) -> None:
        super().__init__()
        self.patience = timedelta(seconds=config.current().lag_seconds)
        self.grace = timedelta(seconds=config.current().grace_seconds)
        self.kinds: dict[tuple[str, str], KindFacts] = {}
        self.resources: dict[Ref, Resource] = {}
        self.lease_sentence = ""
        self._events: dict[tuple[str, str], dict[str, Event]] = {}

    def add(self, resources: Iterable[Resource]) -> None:
        for resource in resources:
            if (ref := Ref.of(resource)).type == EVENT:
                event, kind = Event.parse(resource), text(dig(resource.raw, "involvedObject", "kind"))
                self._events.setdefault((kind, event.subject.name), {})[str(event.key)] = event
            else:
                self.resources[ref] = resource
                self.put(resource)

    def settle(self) -> None:
        """Judges all of them until no judgement changes another."""
        self.dirty = dict.fromkeys(self.nodes)
        for _ in range(2 * len(self.nodes)):
            if not list(self.judge_dirty()):
                return

    def load(self, ref: Ref) -> Resource | None:
        return self.resources.get(ref)

    def rules(self, resource: Resource) -> KindRules:
        facts = self.kinds.get((resource.api_version, resource.kind), KindFacts())
        rule = config.current().health_rules.find(resource.group, resource.kind)
        return KindRules(facts, rule or _override(resource, facts))

    def events(self, resource: Resource) -> list[Event] | None:
        named = self._events.get((resource.kind, resource.name), {}).values()
        return newest_first(each for each in named if each.is_about(resource)) or None

    def lease(self, resource: Resource) -> str:
        return self.lease_sentence


def _override(resource: Resource, kind: KindFacts) -> Override | None:
    """Overrides go by the plural, which an object does not state."""
    word = resource.kind.lower()
    plurals = (f"{word}s", f"{word}es", f"{word[:-1]}ies", word)
    names = [kind.name] if kind.name else [f"{plural}.{resource.group}".rstrip(".") for plural in plurals]
    return next(filter(None, map(config.current().health.get, names)), None)


def facts_of(kind: Kind) -> KindFacts:
    extension = extensions.of_kind(kind.name)
    return KindFacts.of(kind, extension.install_command if extension else "")


def bundled_kinds() -> dict[tuple[str, str], KindFacts]:
    return {
        (kind.api_version, kind.kind): facts_of(kind)
        for extension in extensions.installed()
        for document in manifests.read(extension.crd.read_bytes())
        for kind in kinds_of_crd(Resource(document.value))
    }


def kinds_of_crd(crd: Resource) -> Iterator[Kind]:
    if crd.kind != "CustomResourceDefinition":
        return
    for version in mappings(crd.spec.get("versions")):
        if version.get("served"):
            yield Kind(
                group=text(crd.spec.get("group")),
                version=text(version.get("name")),
                plural=text(dig(crd.spec, "names", "plural")),
                kind=text(dig(crd.spec, "names", "kind")),
                namespaced=crd.spec.get("scope") != "Cluster",
                has_status_subresource=dig(version, "subresources", "status") is not None,
                schema=mapping(dig(version, "schema", "openAPIV3Schema")),
            )
