"""An object's health, read from conventions that controllers share. docs/health.md lists the rules."""

from dashboard.resources.health.overrides import Override, parse_overrides
from dashboard.resources.health.rules import NO_STATUS, assess, lacks_reason
from dashboard.resources.health.states import Health, State

__all__ = ["NO_STATUS", "Health", "Override", "State", "assess", "lacks_reason", "parse_overrides"]
