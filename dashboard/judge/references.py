"""What an object's spec names or selects. Owner references need no table."""

from collections.abc import Iterator
from typing import NamedTuple

from dashboard.resources import refs
from dashboard.resources.objects import Json, Resource, mapping, mappings, text
from dashboard.resources.refs import CLAIM, CONFIG_MAP, SECRET, SERVICE, GroupKind, Ref, at
from dashboard.resources.selectors import Selector, from_fields

# Each row: the path to a mapping, its field that holds a name, and the kind that is named.
_TABLE: dict[GroupKind, list[tuple[str, str, GroupKind]]] = {
    CLAIM: [("spec", "storageClassName", refs.STORAGE_CLASS)],
    refs.INGRESS: [
        ("spec.defaultBackend.service", "name", SERVICE),
        ("spec.rules.*.http.paths.*.backend.service", "name", SERVICE),
        ("spec.tls.*", "secretName", SECRET),
    ],
    **{kind: [("spec.rules.*.backendRefs.*", "name", SERVICE)] for kind in refs.GATEWAY_ROUTES},
    refs.OPENSHIFT_ROUTE: [("spec.to", "name", SERVICE), ("spec.alternateBackends.*", "name", SERVICE)],
    refs.AUTOSCALER: [("spec.scaleTargetRef", "name", refs.DEPLOYMENT)],
}
_BY_KEY = (("configMapKeyRef", CONFIG_MAP), ("secretKeyRef", SECRET))
_WHOLE = (("configMapRef", CONFIG_MAP), ("secretRef", SECRET))


class Use(NamedTuple):
    target: Ref
    optional: bool = False
    port: int | str | None = None
    key: str | None = None
    """Of a ConfigMap or a Secret. None stands for all of its keys."""
    read_by: str = ""
    """The container that reads it once, when it starts. Other mounts are kept up to date."""
    mounted: bool = False

    @property
    def at_start(self) -> bool:
        return bool(self.read_by)


def uses(resource: Resource) -> tuple[Use, ...]:
    kind = GroupKind(resource.group, resource.kind)
    if kind in refs.TEMPLATES:
        found = _of_pod(resource, mapping(refs.template(resource).get("spec")))
    else:
        found = (
            _of_row(resource, holder, field, default)
            for path, field, default in _TABLE.get(kind, ())
            for holder in at(resource.raw, path)
        )
    return tuple(dict.fromkeys(use for use in found if use.target.name))


def selector(resource: Resource) -> Selector | None:
    """Which Pods a Service or a disruption budget selects. None if it selects by no labels."""
    kind, given = GroupKind(resource.group, resource.kind), resource.spec.get("selector")
    if kind == SERVICE and given and resource.spec.get("type") != "ExternalName":
        return from_fields({"matchLabels": given})
    return from_fields(given) if kind == refs.DISRUPTION_BUDGET and isinstance(given, dict) else None


def _of_row(resource: Resource, holder: Json, field: str, kind: GroupKind) -> Use:
    if named := text(holder.get("kind")):
        kind = GroupKind(
            text(holder.get("group")) or text(holder.get("apiVersion")).rpartition("/")[0], named
        )
    namespace = "" if kind == refs.STORAGE_CLASS else text(holder.get("namespace")) or resource.namespace
    port = holder.get("port")
    port = (port.get("name") or port.get("number")) if isinstance(port, dict) else port
    target = kind.named(namespace, text(holder.get(field)))
    return Use(target, holder.get("weight") == 0, port if isinstance(port, int | str) else None)


def _of_pod(resource: Resource, pod: Json) -> Iterator[Use]:
    namespace, volumes = resource.namespace, mappings(pod.get("volumes"))
    for container in (*mappings(pod.get("initContainers")), *mappings(pod.get("containers"))):
        name = text(container.get("name"))
        for holders, fields in (
            (at(container, "env.*.valueFrom"), _BY_KEY),
            (at(container, "envFrom.*"), _WHOLE),
        ):
            for holder in holders:
                for field, kind in fields:
                    if source := mapping(holder.get(field)):
                        yield _named(kind, namespace, source, text(source.get("key")) or None, name)
        for mount in mappings(container.get("volumeMounts")):
            if path := text(mount.get("subPath") or mount.get("subPathExpr")):
                for volume in volumes:
                    if volume.get("name") == mount.get("name"):
                        yield from _of_volume(namespace, volume, None if "$(" in path else path, name)
    for volume in volumes:
        yield from _of_volume(namespace, volume, None, _only_reader(pod, volume))
        if claim := mapping(volume.get("persistentVolumeClaim")):
            yield Use(CLAIM.named(namespace, text(claim.get("claimName"))))
        elif "ephemeral" in volume and resource.kind == refs.POD.kind:
            yield Use(CLAIM.named(namespace, f"{resource.name}-{text(volume.get('name'))}"))
    for secret in mappings(pod.get("imagePullSecrets")):
        yield Use(SECRET.named(namespace, text(secret.get("name"))), optional=True)
    yield Use(refs.SERVICE_ACCOUNT.named(namespace, text(pod.get("serviceAccountName"))))


def _only_reader(pod: Json, volume: Json) -> str:
    """An init container, if no container that keeps running mounts the volume. Its copy stays as it was."""
    reader = ""
    for field in ("initContainers", "containers") if "initContainers" in pod else ():
        for container in mappings(pod.get(field)):
            if any(
                each.get("name") == volume.get("name") and not each.get("subPath")
                for each in mappings(container.get("volumeMounts"))
            ):
                if field == "containers" or container.get("restartPolicy") == "Always":
                    return ""
                reader = text(container.get("name"))
    return reader


def _of_volume(namespace: str, volume: Json, path: str | None, read_by: str) -> Iterator[Use]:
    """With `path`, only what lies there."""
    for holder in (volume, *mappings(mapping(volume.get("projected")).get("sources"))):
        for field, kind in (("configMap", CONFIG_MAP), ("secret", SECRET)):
            if not (source := mapping(holder.get(field))):
                continue
            if not (items := mappings(source.get("items"))):
                # A subPath that is no key becomes an empty folder, and stops nothing.
                use = _named(kind, namespace, source, path, read_by, mounted=True)
                yield use._replace(optional=True) if path else use
            for item in items:
                if path is None or f"{text(item.get('path'))}/".startswith(f"{path}/"):
                    yield _named(kind, namespace, source, text(item.get("key")), read_by, mounted=True)


def _named(
    kind: GroupKind, namespace: str, source: Json, key: str | None, read_by: str, mounted: bool = False
) -> Use:
    target = kind.named(namespace, text(source.get("name") or source.get("secretName")))
    return Use(target, source.get("optional") is True, None, key, read_by, mounted)
