"""The general rules on health, and rules that are declared in CEL. docs/diagnose/health.md lists them."""
