"""The names and defaults of the Greeting API. crd.yaml holds its schema."""

import hashlib

from dashboard.resources.objects import Resource

GROUP = "k8s.test.io"
KIND = "Greeting"
GREETINGS = f"greetings.{GROUP}"
CONTROLLER = "greetings-controller"
DEFAULT_MESSAGE = "Hello World!"

PAUSED = f"{GROUP}/paused"
RETRY = f"{GROUP}/retry-requested-at"
GENERATION = f"{GROUP}/generation"
"""On a ConfigMap: the generation of the Greeting whose message it holds."""
MANAGED_BY = "app.kubernetes.io/managed-by"


def message(greeting: Resource) -> str:
    # The schema's default applies inside `spec: {}`, but not when `spec` is absent.
    value = greeting.spec.get("message")
    return value if isinstance(value, str) else DEFAULT_MESSAGE


def is_paused(greeting: Resource) -> bool:
    return greeting.annotations.get(PAUSED) == "true"


def config_map_name(greeting_name: str) -> str:
    name = f"greeting-{greeting_name}"
    if len(name) <= 253:
        return name
    # A dot before the dash would make the name invalid.
    return f"{name[:242].rstrip('.-')}-{hashlib.sha256(greeting_name.encode()).hexdigest()[:10]}"
