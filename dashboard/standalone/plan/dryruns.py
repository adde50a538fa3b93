"""Asks the API server what it would make of each write. Invariant: every request here is a dry run."""

import contextlib
import json
import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from dashboard.cluster.client import Client
from dashboard.cluster.errors import ApiError
from dashboard.cluster.kinds import Kind
from dashboard.judge.kinds import admission
from dashboard.judge.model import Diagnosis, Severity, Verdict
from dashboard.judge.predictions.model import FORBIDDEN, Step
from dashboard.resources import paths, refs
from dashboard.resources.diff import applying, drift
from dashboard.resources.diff.fields import ABSENT
from dashboard.resources.editable import LAST_APPLIED, editable
from dashboard.resources.manifests import field_errors
from dashboard.resources.objects import Json, Resource, mapping, shorten, text
from dashboard.resources.privacy import sensitive
from dashboard.resources.refs import Ref
from dashboard.resources.wording import enumeration
from dashboard.standalone.matching import keys_changed_by, values_in

INVALID, ADMISSION = "invalid", "admission"
_DRY = {"dryRun": "All", "fieldManager": "greetings-dashboard-plan"}
_CLIENT_SIDE = "kubectl-client-side-apply"
_FORCING = ("argocd-controller", "kustomize-controller", "helm-controller")
_DUMP = re.compile(r"(Invalid value: )(?:[\w.&*]*[{\[].*[}\]]|null): ", re.S)
_QUOTED = re.compile(r'((?:Invalid|Unsupported|Duplicate) value): "(?:[^"\\]|\\.)*"')
_SHOWN = 3


class Applier(NamedTuple):
    """How the person will apply, as far as they have said."""

    is_helm: bool = False
    manager: str = ""
    """With a name, it is a server-side apply."""
    force: bool = False


@dataclass(frozen=True)
class DryRuns:
    client: Client
    applier: Applier

    async def create(self, kind: Kind, manifest: Resource, stand_in: str = "") -> Step:
        """`stand_in` is a namespace to try it in, since its own is not there yet."""
        ref, body = Ref.of(manifest), manifest.raw
        if stand_in:
            body = paths.put(body, ("metadata", "namespace"), stand_in)
        step = Step(ref, None, local(manifest))
        try:
            made = await self.client.create(kind.path(stand_in or ref.namespace), body, _options())
        except ApiError as error:
            if error.reason == "AlreadyExists":  # that is the last of the server's checks
                return step
            step = refused(step, kind, manifest, error)
            is_own = step.refusal and step.refusal.code == INVALID
            return step if is_own or not stand_in else replace(step, refusal=None)
        if ref.type == refs.SECRET:
            return step
        named = {"namespace": ref.namespace} if stand_in else {}
        return replace(step, after=Resource(made | {"metadata": mapping(made.get("metadata")) | named}))

    async def apply(self, kind: Kind, manifest: Resource, live: Resource) -> Step:
        """As the object was applied before: on the server's side, or on the client's."""
        ref, manager = Ref.of(live), self.applier.manager or self._server_side_manager(manifest, live)
        last = self._last(live, manager)
        if ref.type == refs.SECRET:
            return await self._secret(kind, manifest, live, last)
        fields = applying.union(*(mapping(each.get("fieldsV1")) for each in live.managed_fields))
        # kubectl replaces the lists of a custom resource whole.
        fields = fields if "." not in ref.group or ref.group.endswith(".k8s.io") else {}
        old = editable(live.raw)
        new = applying.applied(last, manifest.raw, old, fields)
        patch = applying.merge_patch(old, new)
        step = Step(ref, live, Resource(live.raw | new | {"metadata": _metadata(live, new)}))
        try:
            if manager:
                return await self._server_side(kind, manifest, step, manager)
            return await self._patch(kind, step, patch) if patch else step
        except ApiError as error:
            if error.status == 403 and not drift.differences(
                manifest, live, kind.root_schema
            ) + drift.removals(manifest, live, kind.root_schema):
                return Step(ref, live, live)
            step = refused(step, kind, manifest, error)
            if step.refusal and step.refusal.code == "conflict" and not self.applier.manager:
                advice = (
                    f"{step.refusal.next_step} It is planned as {manager} applies it; see --field-manager."
                )
                return replace(step, refusal=replace(step.refusal, next_step=advice))
            return step

    async def delete(self, kind: Kind, live: Resource) -> Step:
        step = Step(Ref.of(live), live, None)
        try:
            # With a body, the server takes the options from there and not from the address.
            await self.client.request("DELETE", kind.path(*live.key), _DRY, {"dryRun": ["All"]})
        except ApiError as error:
            return step if error.status == 404 else refused(step, kind, live, error)
        return step

    def _server_side_manager(self, manifest: Resource, live: Resource) -> str:
        entries = [each for each in live.managed_fields if not each.get("subresource")]
        names = {text(each.get("manager")) for each in entries if each.get("operation") == "Apply"}
        if (usual := "helm" if self.applier.is_helm else "kubectl") in names:
            return usual
        if self.applier.is_helm or any(each.get("manager") == _CLIENT_SIDE for each in entries):
            return ""
        return text((drift.nearest_applier(live, manifest.raw) or {}).get("manager"))

    def _last(self, live: Resource, manager: str) -> Json:
        """The manifest that was applied before, or as much of it as managedFields tell."""
        if not manager and not self.applier.is_helm and LAST_APPLIED in live.annotations:
            with contextlib.suppress(ValueError, RecursionError):
                return editable(mapping(json.loads(live.annotations[LAST_APPLIED])))
        name = manager or ("helm" if self.applier.is_helm else _CLIENT_SIDE)
        entries = (each for each in live.managed_fields if each.get("manager") == name)
        owned = applying.union(
            *(mapping(each.get("fieldsV1")) for each in entries if not each.get("subresource"))
        )
        return editable(drift.owned(live.raw, owned)) if owned else {}

    async def _server_side(self, kind: Kind, manifest: Resource, step: Step, manager: str) -> Step:
        force = self.applier.force or manager in _FORCING
        params = _options() | {"fieldManager": manager, "force": str(force).lower()}
        return replace(
            step, after=Resource(await self.client.patch(kind.path(*step.ref.key), manifest.raw, params))
        )

    async def _patch(self, kind: Kind, step: Step, patch: Json) -> Step:
        path = kind.path(*step.ref.key)
        try:
            return replace(step, after=Resource(await self.client.patch(path, patch, _options())))
        except ApiError as error:
            if not self.applier.is_helm or "strict decoding error" not in error.message:
                raise
            said = f"Helm 3 would drop a field, and Helm 4 refuse it: {_complaints(kind, patch, error)}"
        after = Resource(await self.client.patch(path, patch, _DRY))
        return replace(
            step, after=after, findings=(Diagnosis(INVALID, said, (step.ref,), severity=Severity.WARNING),)
        )

    async def _secret(self, kind: Kind, manifest: Resource, live: Resource, last: Json) -> Step:
        given, old = values_in(manifest), mapping(live.raw.get("data"))
        # A key that was given under stringData stays when the manifest loses it.
        dropped = set() if manifest.raw.get("stringData") else mapping(last.get("data")).keys() - given.keys()
        fields = {name: manifest.raw[name] for name in ("type", "immutable") if name in manifest.raw}
        step = Step(Ref.of(live), live, live)
        try:
            patch = fields | {"data": given | dict.fromkeys(dropped)}
            changed = await keys_changed_by(self.client, kind.path(*live.key), patch, _options())
        except ApiError as error:
            step, changed = refused(step, kind, manifest, error), given.keys() - old.keys()
            if step.refusal and step.refusal.code == FORBIDDEN:
                step = replace(
                    step, unchecked=("whether the values of Secrets change, which takes a dry run",)
                )
        if "data" not in live.raw:
            old = dict.fromkeys(given, "")
        data = {key: value for key, value in old.items() if key not in dropped} | dict.fromkeys(
            changed, "new"
        )
        return replace(
            step,
            after=Resource(live.raw | {"data": data}) if changed or dropped else live,
            is_doubtful=self.applier.is_helm,
        )


def _options() -> dict[str, str]:
    return _DRY | {"fieldValidation": "Strict"}


def _metadata(live: Resource, new: Json) -> Json:
    kept = {name: value for name, value in live.metadata.items() if name not in ("labels", "annotations")}
    return kept | mapping(new.get("metadata"))


def local(manifest: Resource) -> Resource:
    """The object that a manifest makes, without the server's defaults. Of a Secret, only its keys."""
    if Ref.of(manifest).type != refs.SECRET:
        return manifest
    filled = (
        ("token", "ca.crt", "namespace") if text(manifest.raw.get("type")).endswith("account-token") else ()
    )
    metadata = paths.put(manifest.raw, ("metadata", "annotations"), ABSENT)["metadata"]
    data = dict.fromkeys((*values_in(manifest), *filled), "new")
    return Resource({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})


def refused(step: Step, kind: Kind, sent: Resource, error: ApiError) -> Step:
    """Raises the error again if it says nothing about the write."""
    message, ref = error.message, step.ref
    if error.status in (401, 429) or (
        error.status >= 500 and not re.search("webhook|typed patch|too large", message)
    ):
        raise error
    if "does not support dry run" in message:
        return replace(
            step, unchecked=(f"what admission says to {ref}, as a webhook does not answer dry runs",)
        )
    if error.lacks_namespace:
        code, said = "missing-reference", f"The namespace {ref.namespace} does not exist."
        advice = "Create it, or add it to the input."
    elif verb := re.search(r"cannot (\w+) resource|attempting to (grant) RBAC", message):
        what = (
            "grant rights that you do not hold"
            if verb[2]
            else f"{verb[1]} {kind.name}{f' in {ref.namespace}' if ref.namespace else ''}"
        )
        code, said, advice = (
            FORBIDDEN,
            f"You may not {what}.",
            "Ask for that right, or let someone apply it who has it.",
        )
    elif error.caused_by("FieldManagerConflict"):
        owners = dict.fromkeys(re.findall(r'conflicts? with "([^"]*)"', message))
        fields = (text(each.get("field")).lstrip(".") for each in error.causes)
        code, said = (
            "conflict",
            f"A server-side apply conflicts with {enumeration(owners)} over {enumeration(fields)}.",
        )
        advice = "Take the field out of the manifest, or apply and plan with --force-conflicts."
    elif error.status in (400, 413, 415, 422, 500) and not re.search(
        "denied (the )?request|calling webhook", message
    ):
        said = f"The API server refuses it: {_complaints(kind, sent.raw, error)}"
        is_fixed = re.search("immutable|updates to .* are forbidden|may not change", message)
        code, advice = (
            ("immutable", "Keep the value, or delete the object and create it again.")
            if is_fixed
            else (INVALID, "Correct the manifest.")
        )
    else:
        why, advice = admission.reason(message)
        code, said = ADMISSION, f"Admission refuses it: {why}."
    values = {
        text(each) for field in ("data", "stringData") for each in mapping(sent.raw.get(field)).values()
    }
    hidden = {each for each in values if len(each) > 3} if ref.type == refs.SECRET else set()
    said = sensitive.conceal(" ".join(said.split()), hidden | sensitive.credentials([sent.raw]))
    return replace(
        step, refusal=Diagnosis(code, shorten(said, 600), (ref,), Verdict.FAILED, next_step=advice)
    )


def _complaints(kind: Kind, sent: Json, error: ApiError) -> str:
    """Without the values that they quote, which may be whole Pod templates."""
    causes = [each | {"message": _DUMP.sub("", text(each.get("message")))} for each in error.causes]
    found = field_errors.problems(error.message, causes, sent, kind.root_schema)
    told = []
    for each in found[:_SHOWN]:
        said = each.message.partition("\n")[0].removeprefix("Forbidden: ").rstrip(".")
        is_private = each.path[:1] in (("data",), ("stringData",)) or each.path[-1:] == ("value",)
        said = _QUOTED.sub(r"\1", said) if is_private else said
        told.append(f"{each.field}: {said}." if each.path else f"{said}.")
    return " ".join(told) + (f" And {len(found) - _SHOWN} more." if found[_SHOWN:] else "")
