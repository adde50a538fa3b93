"""What a write does: which fields change, which Pods are replaced or held, and whether any serves."""

from dashboard.judge.predictions.model import Action, Step
from dashboard.judge.predictions.plan import Plan
from dashboard.judge.predictions.rollout import PAUSED, Rollout, wanted
from dashboard.resources import objectchanges, refs
from dashboard.resources.wording import counted

_NONE_SERVES = "none-serves"
_SAID = {Action.CREATE: "Created.", Action.DELETE: "Deleted.", Action.UNCHANGED: "Unchanged."}


def check(plan: Plan) -> None:
    for step in plan.steps.values():
        if not step.made_by:
            plan.tell(step.ref, _written(step))
        if rollout := plan.rollouts.get(step.ref):
            _held(plan, rollout)
            _pods(plan, rollout)
        elif step.is_written and step.ref.type in refs.LONG_RUNNING and (pods := wanted(step.before)):
            plan.tell(step.ref, f"Removes {counted(pods, 'Pod')}.")


def _written(step: Step) -> str:
    if step.hook:
        return f"A hook, made {'before' if step.hook == 'pre' else 'after'} the rest."
    return (
        _SAID.get(step.action)
        or f"{objectchanges.in_short(list(map(objectchanges.for_public, step.changes)))}."
    )


def _held(plan: Plan, rollout: Rollout) -> None:
    ref, kept = (
        rollout.ref,
        f"{counted(min(rollout.old, rollout.new), 'Pod')} would keep the earlier template",
    )
    if rollout.held == PAUSED:
        said = f"The rollout is paused, so {kept if rollout.old else 'no Pod would be created'}."
        command = plan.context(rollout.workload).kubectl("rollout", "resume", f"deployment/{ref.name}")
        plan.hold(ref, PAUSED, said, "spec.paused is true.", next_step="Resume the rollout.", command=command)
    elif rollout.held:
        step = "Delete those Pods one by one afterwards, or change the strategy to RollingUpdate."
        plan.hold(ref, rollout.held, f"The update strategy is OnDelete, so {kept}.", next_step=step)


def _pods(plan: Plan, rollout: Rollout) -> None:
    ref, replaced, more = rollout.ref, rollout.replaced, rollout.new - rollout.old
    if ref.type not in (*refs.LONG_RUNNING, refs.JOB) or rollout.held == PAUSED:
        return
    surge, missing = rollout.limits
    if replaced:
        at_once = min(replaced, surge + missing)
        pace = (
            "all at once"
            if at_once == replaced
            else "one at a time"
            if at_once == 1
            else f"up to {at_once} at a time"
        )
        some = (
            counted(replaced, "Pod")
            if rollout.replaces_all
            else f"{replaced} of {min(rollout.old, rollout.new)} Pods"
        )
        plan.tell(ref, f"Replaces {some}{f', {pace}' if replaced > 1 else ''}.")
    if ref.type == refs.DAEMON_SET and rollout.step.before is None:
        plan.tell(ref, "Starts a Pod on each node that fits.")
    elif more:
        plan.tell(ref, f"{'Starts' if more > 0 else 'Removes'} {counted(abs(more), 'Pod')}.")
    if replaced and rollout.replaces_all and missing >= replaced and ref.type != refs.DAEMON_SET:
        step = "To avoid that, run more replicas and replace them one at a time."
        plan.warn(
            ref,
            _NONE_SERVES,
            "For a moment no Pod serves: the old ones stop before a new one starts.",
            step,
            note=True,
        )
    elif rollout.old and not rollout.new and ref.type != refs.JOB:
        plan.warn(ref, _NONE_SERVES, "No Pod will serve afterwards.", note=True)
