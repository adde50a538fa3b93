"""Whether admission would accept a workload's Pods, by a dry run of one, and what their spec rules out."""

import re

from dashboard.judge.kinds import admission, scheduling
from dashboard.judge.model import Blame
from dashboard.judge.predictions.model import Admission
from dashboard.judge.predictions.plan import Plan
from dashboard.judge.predictions.references import may_come
from dashboard.judge.predictions.rollout import Rollout, containers, pod_of
from dashboard.resources import refs
from dashboard.resources.objects import Json, Resource, dig, text
from dashboard.resources.refs import GroupKind, Ref

CODE = "admission"
NAMESPACE, LIMIT_RANGE = GroupKind("", "Namespace"), GroupKind("", "LimitRange")
QUOTA = GroupKind("", "ResourceQuota")
_CLASSES = {
    "priorityClassName": GroupKind("scheduling.k8s.io", "PriorityClass"),
    "runtimeClassName": GroupKind("node.k8s.io", "RuntimeClass"),
}
POLICY_GROUPS = ("admissionregistration.k8s.io", "kyverno.io", "gatekeeper.sh")
_SECURITY = "pod-security.kubernetes.io/enforce"
_MADE_BY = {refs.DEPLOYMENT: refs.REPLICA_SET, refs.CRON_JOB: refs.JOB}
_COMPONENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_IMAGE = re.compile(
    rf"(?:(?:[A-Za-z0-9.-]+|\[[0-9a-fA-F:]+\])(?::\d+)?/)?{_COMPONENT}(?:/{_COMPONENT})*"
    r"(?::\w[\w.-]{0,127})?(?:@[\w+.-]+:[0-9a-fA-F]{32,})?"
)


def check(plan: Plan) -> dict[Ref, str]:
    """Gives the refusals for want of quota, which only arithmetic over the whole change can confirm."""
    full = {}
    for rollout in plan.starting:
        _classes(plan, rollout)
        # A bare Pod has had its own dry run.
        answer = Admission(rollout.workload) if rollout.ref.type == refs.POD else _dry_run(plan, rollout)
        if answer and answer.pod:
            plan.admitted[rollout.ref] = answer.pod
        elif answer and "exceeded quota" in answer.message:
            full[rollout.ref] = answer.message
        elif answer:
            _refused(plan, rollout, answer)
        _evident(plan, rollout)
    return full


def changes_policies(plan: Plan, namespace: str) -> bool:
    """Whether admission will be another than the one that answers dry runs now."""
    for step in plan.written:
        if step.ref == NAMESPACE.named("", namespace) and step.before and step.after:
            if step.before.labels != step.after.labels:
                return True
        elif step.ref.group.endswith(POLICY_GROUPS) or (
            step.ref.type in (LIMIT_RANGE, QUOTA) and step.ref.namespace == namespace
        ):
            return True
    return False


def _classes(plan: Plan, rollout: Rollout) -> None:
    for field, kind in _CLASSES.items():
        ref = kind.named("", text(dig(refs.template(rollout.workload), "spec", field)))
        if ref.name and plan.after.lacks(ref) and not may_come(plan, rollout.ref, ref):
            said = f"A Pod cannot be created: the {ref} does not exist."
            plan.fail(
                rollout.ref,
                CODE,
                said,
                f"{field} is {ref.name}.",
                next_step=f"Create it, or correct {field}.",
            )


def _dry_run(plan: Plan, rollout: Rollout) -> Admission | None:
    ref, pod = rollout.ref, pod_of(rollout.workload)
    spec, namespace = dict(pod.spec), ref.namespace
    # What is missing now is either made by the change, or has been objected to.
    account = refs.SERVICE_ACCOUNT.named(namespace, text(spec.get("serviceAccountName")))
    if account.name and plan.before.lacks(account):
        spec = {name: value for name, value in spec.items() if not name.startswith("serviceAccount")}
    for field, kind in _CLASSES.items():
        if spec.get(field) and plan.before.lacks(kind.named("", text(spec[field]))):
            del spec[field]
    is_elsewhere = plan.before.lacks(NAMESPACE.named("", namespace)) is True
    if is_elsewhere or _security(plan, namespace, after=True) != _security(plan, namespace, after=False):
        is_elsewhere, namespace = True, _stand_in(plan, ref)
    # A policy may tell a bare Pod from a controller's.
    kind = _MADE_BY.get(ref.type, ref.type)
    owner = {"apiVersion": f"{kind.group}/v1".lstrip("/"), "kind": kind.kind, "name": ref.name}
    metadata: Json = {name: value for name, value in pod.metadata.items() if name != "name"} | {
        "generateName": f"{ref.name[:50]}-",
        "namespace": namespace,
        "ownerReferences": [owner | {"uid": rollout.workload.uid or "planned", "controller": True}],
    }
    answer = namespace and plan.inquiries.admitted(
        ref, Resource(pod.raw | {"metadata": metadata, "spec": spec})
    )
    if not answer:
        plan.skip(ref, "whether admission accepts the Pods, which takes a dry run of one in their namespace")
        return None
    if is_elsewhere:
        plan.skip(ref, f"what policies other than Pod Security will say to Pods in {ref.namespace}")
        return answer if "violates PodSecurity" in answer.message else None
    if changes_policies(plan, ref.namespace):
        plan.skip(ref, "what the policies and limits that you change will say to the Pods")
    return answer


def _security(plan: Plan, namespace: str, after: bool) -> dict[str, str]:
    return _levels((plan.after if after else plan.before).read(NAMESPACE.named("", namespace)))


def _levels(namespace: Resource | None) -> dict[str, str]:
    return {key: value for key, value in (namespace.labels if namespace else {}).items() if _SECURITY in key}


def _stand_in(plan: Plan, ref: Ref) -> str:
    """A namespace that enforces the Pod Security level which the workload's will."""
    levels = _security(plan, ref.namespace, after=True)
    others = plan.before.visible(NAMESPACE, "") if levels else ()
    return next((each.name for each in others if _levels(each) == levels and not each.deleting), "")


def _refused(plan: Plan, rollout: Rollout, answer: Admission) -> None:
    ref, message = rollout.ref, answer.message
    if "cannot create resource" in message:
        plan.skip(ref, "whether admission accepts the Pods, which takes the right to create one in a dry run")
    elif "does not support dry run" in message:
        plan.skip(ref, "whether admission accepts the Pods, as a webhook does not answer dry runs")
    elif re.search(r'serviceaccount "[^"]+" not found', message) and (
        '"default"' in message or plan.makers.of(refs.SERVICE_ACCOUNT.named(ref.namespace, ""))
    ):
        plan.skip(ref, "whether admission accepts the Pods, as their ServiceAccount is not there yet")
    elif "violates PodSecurity" in message or not changes_policies(plan, ref.namespace):
        why, step = admission.reason(message)
        said = f"A Pod cannot be created: {why}."
        if "failed calling webhook" in message:
            plan.hold(ref, CODE, said, message, next_step=step, blame=Blame.SURROUNDINGS)
        else:
            plan.fail(ref, CODE, said, message, next_step=step)


def _evident(plan: Plan, rollout: Rollout) -> None:
    ref, pod = rollout.ref, plan.pod(rollout)
    if limit := scheduling.tiny_limit(pod):
        step = "Raise the limit. The unit m is a thousandth of a byte, and Mi a mebibyte."
        plan.fail(ref, "no-sandbox", f"Nothing can run within a memory limit of {limit}.", next_step=step)
    for each in containers(pod):
        if (image := text(each.get("image"))) and not _IMAGE.fullmatch(image[:500]):
            plan.fail(ref, "image-pull", f"{image} is no valid name for an image.", next_step="Correct it.")
        own, shared = each.get("securityContext"), pod.spec.get("securityContext")
        user, non_root = (
            dig(shared, name) if dig(own, name) is None else dig(own, name)
            for name in ("runAsUser", "runAsNonRoot")
        )
        if non_root is True and user == 0:
            said = f"Container {each.get('name')} is to run as user 0, which its runAsNonRoot forbids."
            plan.fail(ref, "cannot-start", said, next_step="Give it another runAsUser.")
