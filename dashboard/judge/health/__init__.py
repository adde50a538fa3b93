"""The general rules on health, and rules that are declared in CEL. README.md lists them."""
