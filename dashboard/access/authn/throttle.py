"""Limits failed sign-ins. The counts are in the database, so replicas share them.

Invariant: strangers cannot lock out a browser that has signed in before, even from the same address.
"""

import hashlib
import secrets
import unicodedata
from datetime import timedelta
from ipaddress import ip_address

from django.conf import settings
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from dashboard import config
from dashboard.access.models import SigninAttempt

MINUTES = 5
# One stranger's guesses do not lock the owner out, and one person's typos do not lock out an office.
PER_NAME_AND_ADDRESS = 5
PER_ADDRESS = 50
PER_NAME = 100

_COOKIE = "known_browser"
_COOKIE_AGE = timedelta(days=365)


class Throttled(Exception):
    pass


def begin(name: str, request: HttpRequest) -> SigninAttempt:
    """Counts an attempt as failed before it is checked, so that parallel ones cannot outrun the limit."""
    digest, address = _digest(name), _address(request)
    if browser := request.get_signed_cookie(_COOKIE, "", salt=digest, max_age=_COOKIE_AGE):
        digest = address = browser
    SigninAttempt.objects.filter(time__lt=timezone.now() - timedelta(minutes=MINUTES)).delete()
    attempt = SigninAttempt.objects.create(name=digest, address=address[:64])
    same_name, same_address = Q(name=attempt.name), Q(address=attempt.address)
    counts = SigninAttempt.objects.filter(pk__lt=attempt.pk).aggregate(
        both=Count("pk", filter=same_name & same_address),
        by_address=Count("pk", filter=same_address),
        by_name=Count("pk", filter=same_name),
    )
    by_name = bool(name) and (counts["both"] >= PER_NAME_AND_ADDRESS or counts["by_name"] >= PER_NAME)
    if by_name or counts["by_address"] >= PER_ADDRESS:
        attempt.delete()
        raise Throttled(f"Too many failed attempts. Try again in {MINUTES} minutes.")
    return attempt


def unanswered(attempt: SigninAttempt) -> None:
    """Takes back an attempt that got no answer, so that retries during an outage lock nobody out."""
    attempt.delete()


def succeeded(attempt: SigninAttempt) -> None:
    attempt.delete()


def remember_browser(response: HttpResponse, name: str) -> None:
    """This browser's attempts at that name, or at tokens if it is empty, are then counted by themselves."""
    response.set_signed_cookie(
        _COOKIE,
        secrets.token_hex(16),
        salt=_digest(name),
        max_age=_COOKIE_AGE,
        path=settings.SESSION_COOKIE_PATH,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def _digest(name: str) -> str:
    return hashlib.sha256(unicodedata.normalize("NFKC", name).strip().casefold().encode()).hexdigest()


def _address(request: HttpRequest) -> str:
    """With a public URL and no proxy named, a private peer is taken for the ingress.

    The address that it adds only tells people apart here. A peer that forges one still meets PER_NAME.
    """
    peer: str = request.META.get("REMOTE_ADDR", "")
    if config.current().url is None or config.current().trusted_proxies:
        return peer
    try:
        forwarded = ip_address(request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip())
        return peer if ip_address(peer).is_global else str(forwarded)
    except ValueError:
        return peer
