"""Who is behind a socket."""

from importlib import import_module

from django.conf import settings
from django.contrib.auth import get_user
from django.http import HttpRequest

from dashboard.access.models import User
from dashboard.access.rights import Rights
from dashboard.threads import in_thread


async def rights_of_session(session_key: str) -> Rights | None:
    """Reads the session afresh, so that a sign-out or a deactivation since the last call shows."""
    user = await in_thread(_user, session_key)
    return Rights(user) if user else None


def _user(session_key: str) -> User | None:
    request = HttpRequest()
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
    user = get_user(request)
    return user if isinstance(user, User) else None
