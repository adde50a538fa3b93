"""What a signed-in person may see and do."""

from datetime import datetime

from dashboard.access.models import User
from dashboard.cluster.kinds import Kind

Scope = frozenset[str] | None
"""Some namespaces, or None for all."""


class Rights:
    """A superuser may do whatever the dashboard itself may do. Nobody else may do anything."""

    def __init__(self, user: User) -> None:
        self.user = user

    async def allows(
        self, verb: str, kind: Kind, namespace: str = "", name: str = "", fresh: bool = False
    ) -> bool:
        return self.user.is_superuser

    async def scope(self, kind: Kind, verb: str = "list") -> Scope:
        """Where the person may use `verb` on every object of a kind."""
        return None if self.user.is_superuser else frozenset()

    async def namespace_created(self, namespace: str) -> datetime | None:
        return None
