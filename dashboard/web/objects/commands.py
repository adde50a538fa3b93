"""The kubectl commands that an object's page offers to copy."""

from dashboard.cluster.kinds import Kind
from dashboard.resources import shell
from dashboard.resources.objects import Key


def for_object(kind: Kind, key: Key) -> list[tuple[str, str]]:
    """What each does, and the command. A name may hold anything but a slash, so it is quoted."""
    target = [f"{kind.name}/{key.name}", *(["-n", key.namespace] if key.namespace else [])]
    commands = {
        "Show it": ["get", *target, "-o", "yaml"],
        "Show it with its Events": ["describe", *target],
        "Show who wrote which field": ["get", *target, "-o", "yaml", "--show-managed-fields"],
        "Follow it": ["get", *target, "--watch"],
        "Edit it": ["edit", *target],
    }
    return [(purpose, shell.join(["kubectl", *words])) for purpose, words in commands.items()]
