from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.http import HttpRequest

from dashboard.access.models import User


class AccountBackend(ModelBackend):
    """Only the dashboard's own accounts have passwords, and Django's model permissions grant nothing."""

    def authenticate(self, request: HttpRequest | None, *args: Any, **credentials: Any) -> User | None:
        user = super().authenticate(request, *args, **credentials)
        return user if user is not None and user.source == User.Source.LOCAL else None

    def get_all_permissions(self, user_obj: Any, obj: Any = None) -> set[str]:
        return set()
