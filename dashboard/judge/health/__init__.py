"""The general rules on health, and rules that are declared in CEL. docs/health.md lists them."""
