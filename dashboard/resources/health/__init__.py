"""An object's health, read from conventions that controllers share. docs/health.md lists the rules."""

from dashboard.resources.health.overrides import Override, parse_overrides
from dashboard.resources.health.rules import assess, lacks_reason
from dashboard.resources.health.states import Health, State

__all__ = ["Health", "Override", "State", "assess", "lacks_reason", "parse_overrides"]
