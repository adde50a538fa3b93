"""What in a change may make an object that is not there yet: an operator's resource, a hook or a Job."""

from collections.abc import Sequence

from dashboard.judge.predictions.model import Action, Step
from dashboard.resources import refs
from dashboard.resources.objects import Resource, dig, mappings, text
from dashboard.resources.paths import walk
from dashboard.resources.refs import Ref

_RBAC = "rbac.authorization.k8s.io"
# Each makes the one Secret that this field names, or else that has its own name.
_SECRET_NAMES = {
    ("cert-manager.io", "Certificate"): ("secretName",),
    ("external-secrets.io", "ExternalSecret"): ("target", "name"),
    ("bitnami.com", "SealedSecret"): ("template", "metadata", "name"),
}
# These configure something that runs already, and make nothing that a manifest refers to.
_INERT_GROUPS = (
    *("cert-manager.io", "external-secrets.io", "istio.io", "traefik.io", "cilium.io", "projectcalico.org"),
    *("keda.sh", "route.openshift.io", "k8s.io"),
)
_INERT_KINDS = ("ServiceMonitor", "PodMonitor", "PrometheusRule", "Probe", "ScrapeConfig")
_MAKING = ("Gateway", "SecretProviderClass", "ClusterExternalSecret", "Bundle")
_PLURALS = {"Ingress": "ingresses", "StorageClass": "storageclasses", "PriorityClass": "priorityclasses"}


class Makers:
    def __init__(self, steps: Sequence[Step]) -> None:
        self._named: dict[str, Ref] = {}
        """The names that a written object mentions."""
        self._operated: list[Ref] = []
        self._programs: list[Ref] = []
        self._runs: list[Ref] = []
        self._granted: set[tuple[str, str]] = set()
        foreseen = {step.made_by for step in steps}
        for step in steps:
            if step.after and step.ref.group == _RBAC:
                self._take_rules(step.after)
            elif step.after and step.action is not Action.UNCHANGED and step.ref not in foreseen:
                self._take(step, step.after)

    def of(self, ref: Ref) -> Ref | None:
        """What may make an object that does not exist."""
        anything = next(iter(self._runs or self._operated), None)
        return self.naming(ref) or anything or self._allowed("create", ref)

    def naming(self, ref: Ref) -> Ref | None:
        """What is known to have to do with this very object."""
        maker = self._named.get(ref.name)
        if (
            maker
            and maker.type in _SECRET_NAMES
            and (ref.type, ref.namespace) != (refs.SECRET, maker.namespace)
        ):
            return None
        return maker or next((each for each in self._operated if each.name in ref.name), None)

    def of_labels(self) -> Ref | None:
        """What may make Pods that are in no template, or label them as they run."""
        pod = refs.POD.named("", "")
        return next(iter(self._operated), None) or self._allowed("create", pod) or self._allowed("patch", pod)

    def _allowed(self, verb: str, ref: Ref) -> Ref | None:
        plural = _PLURALS.get(ref.kind, f"{ref.kind.lower()}s")
        verbs = (verb, "*", "update") if verb == "patch" else (verb, "*")
        # A right to everything is no sign that a program makes the account of a workload beside it.
        resources = (plural,) if ref.type == refs.SERVICE_ACCOUNT else (plural, "*")
        may = any((each, resource) in self._granted for each in verbs for resource in resources)
        return next(iter(self._programs), None) if may else None

    def _take_rules(self, role: Resource) -> None:
        for rule in mappings(role.raw.get("rules")):
            verbs, resources = (
                list(map(text, given)) if isinstance(given := rule.get(name), list) else []
                for name in ("verbs", "resources")
            )
            self._granted |= {(verb, resource) for verb in verbs for resource in resources}

    def _take(self, step: Step, resource: Resource) -> None:
        ref = step.ref
        if path := _SECRET_NAMES.get(ref.type):
            self._named[text(dig(resource.spec, *path)) or ref.name] = ref
        elif ref.type in refs.TEMPLATES:
            has_account = dig(refs.template(resource), "spec", "serviceAccountName") not in (None, "default")
            if ref.type in (refs.JOB, refs.POD) and (step.hook or has_account):
                self._runs.append(ref)
            self._programs += [ref] if has_account else []
        elif _is_operated(ref):
            self._operated.append(ref)
            self._named |= {value: ref for _, value in walk(resource.spec) if isinstance(value, str)}
        else:
            # cert-manager acts on an Ingress's annotation, and OpenShift on a Service's.
            if any("cert-manager.io/" in key or "tls-acme" in key for key in resource.annotations):
                self._named |= {text(each.get("secretName")): ref for each in refs.at(resource.spec, "tls.*")}
            self._named |= {value: ref for key, value in resource.annotations.items() if "secret" in key}


def _is_operated(ref: Ref) -> bool:
    is_inert = ref.kind in _INERT_KINDS or any(f".{ref.group}".endswith(f".{each}") for each in _INERT_GROUPS)
    return "." in ref.group and (ref.kind in _MAKING or not is_inert)
