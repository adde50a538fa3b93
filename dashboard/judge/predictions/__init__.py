"""What would come of a change, from its objects laid over the cluster.

An objection needs evidence, as a failure does. What cannot be told is listed as unchecked.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from dashboard.judge.model import warnings_first
from dashboard.judge.predictions import (
    admission,
    happenings,
    images,
    nodes,
    policies,
    quotas,
    references,
    routing,
    storage,
)
from dashboard.judge.predictions.model import Forecast, Inquiries, Step
from dashboard.judge.predictions.plan import Plan
from dashboard.judge.source import Source
from dashboard.resources.privacy import sensitive


def predict(steps: Sequence[Step], source: Source, inquiries: Inquiries, now: datetime) -> list[Forecast]:
    """One for each object of the input and each that it affects. Objections come first."""
    plan = Plan(steps, source, inquiries, now)
    for step in steps:
        if step.refusal:
            plan.object(step.ref, step.refusal)
        plan.forecast(step.ref).findings += step.findings
        plan.forecast(step.ref).unchecked += step.unchecked
    happenings.check(plan)
    # In the order in which a Pod meets them, so that the cause is the one that a verdict would name.
    quotas.check(plan, admission.check(plan))
    for rule in (storage, nodes, references, images, routing, policies):
        rule.check(plan)
    found = [_concealed(each, plan.steps.get(each.ref)) for each in plan.forecasts.values()]
    return sorted(found, key=lambda each: each.prediction.rank)


def _concealed(forecast: Forecast, step: Step | None) -> Forecast:
    """A refusal may repeat any value of the object."""
    if not forecast.cause and not forecast.findings:
        return forecast
    conceal = sensitive.concealer(each.raw for each in ((step.before, step.after) if step else ()) if each)
    findings = list(map(conceal, warnings_first(forecast.findings)))
    return replace(forecast, cause=conceal(forecast.cause), findings=findings)
