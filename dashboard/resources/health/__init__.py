"""An object's health, by what its own status says. docs/health.md lists the rules."""

from dashboard.resources.health.expressions import KindRule
from dashboard.resources.health.general import NO_REASON
from dashboard.resources.health.overrides import Override, parse_overrides
from dashboard.resources.health.rulefiles import Rules, parse_rules
from dashboard.resources.health.rules import NO_STATUS, SEE_EVENTS, UNREADABLE, Declared, assess, held_back
from dashboard.resources.health.states import Basis, Health, State

__all__ = [
    "NO_REASON",
    "NO_STATUS",
    "SEE_EVENTS",
    "UNREADABLE",
    "Basis",
    "Declared",
    "Health",
    "KindRule",
    "Override",
    "Rules",
    "State",
    "assess",
    "held_back",
    "parse_overrides",
    "parse_rules",
]
