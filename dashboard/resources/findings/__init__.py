"""Why status is not what you expect: each finding has evidence, a cause and a next step."""

from dashboard.resources.findings.finding import Finding, Severity

__all__ = ["Finding", "Severity"]
