"""Sign-in links: one use, short-lived."""

import hashlib
import secrets
from datetime import timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils import timezone

from dashboard.access.models import SigninLink, User

MINUTES = 15


class NoLink(Exception):
    pass


def create(username: str, superuser: bool = False) -> str:
    """The path of a new link. With `superuser`, an account that does not exist is made."""
    user = User.objects.filter(source=User.Source.LOCAL, username=username).first()
    if user is None:
        if not superuser:
            raise NoLink(f"There is no account {username!r}. Add --superuser to create it.")
        try:
            User(username=username).clean_fields(exclude=["password", "subject"])
        except ValidationError as error:
            raise NoLink(f"{username!r} cannot be a username. {' '.join(error.messages)}") from None
        user = User.objects.create_superuser(username)
    if not user.is_active:
        raise NoLink(f"The account {username!r} is deactivated. Activate it in the admin, or name another.")
    token = secrets.token_urlsafe(32)
    SigninLink.objects.filter(expires__lt=timezone.now()).delete()
    SigninLink.objects.create(
        digest=_digest(token), user=user, expires=timezone.now() + timedelta(minutes=MINUTES)
    )
    return reverse("signin-link", args=[token])


def redeem(token: str) -> User | None:
    links = SigninLink.objects.filter(
        digest=_digest(token), expires__gte=timezone.now(), user__is_active=True
    )
    link = links.select_related("user").first()
    # Of two requests that race, only the one whose delete removes the row signs in.
    return link.user if link and SigninLink.objects.filter(pk=link.pk).delete()[0] else None


def _digest(token: str) -> str:
    return hashlib.sha256((settings.SIGNIN_LINK_SALT + token).encode()).hexdigest()
