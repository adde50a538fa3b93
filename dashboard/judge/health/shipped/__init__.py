"""Rules for the kinds that the general rules misread, one file to a project."""

from functools import cache
from pathlib import Path

from dashboard.judge.health.expressions import KindRule
from dashboard.judge.health.rulefiles import Rules, parse_rules
from dashboard.resources.objects import Resource


@cache
def rules() -> Rules:
    return Rules(
        {
            kind: rule
            for path in sorted(Path(__file__).parent.glob("*.yaml"))
            for kind, rule in parse_rules(path.read_bytes(), f"the shipped {path.name}", shipped=True).items()
        }
    )


def rule_for(resource: Resource) -> KindRule | None:
    """A rule is about a status, unless it says by itself when it applies."""
    rule = rules().get((resource.group, resource.kind)) if "." in resource.group else None
    return rule if rule and (resource.status or "when" in rule.sources) and rule.applies(resource) else None
