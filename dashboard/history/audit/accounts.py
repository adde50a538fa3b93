"""Audits sign-ins and changes to accounts and groups, wherever they are made."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from asgiref.sync import markcoroutinefunction
from django.contrib.auth.models import Group
from django.contrib.auth.signals import user_logged_in, user_logged_out, user_login_failed
from django.db.models.signals import m2m_changed, post_delete, pre_save
from django.http import HttpRequest, HttpResponse

from dashboard.access.models import User
from dashboard.access.names import asking_for_former_use
from dashboard.history import audit
from dashboard.history.models import AuditEntry
from dashboard.resources.diff.fields import ABSENT, FieldDiff, diff
from dashboard.resources.objects import Json, Key

_FIELDS = {
    User: ("username", "source", "first_name", "last_name", "email", "is_active", "is_staff", "is_superuser"),
    Group: ("name",),
}
_NOUNS = {User: "account", Group: "group"}
_request: ContextVar[HttpRequest | None] = ContextVar("request", default=None)


class AuditMiddleware:
    """Django's model signals carry no request, and the entries that they lead to must name the person."""

    async_capable, sync_capable = True, False

    def __init__(self, get_response: Callable[[HttpRequest], Awaitable[HttpResponse]]) -> None:
        self._get_response = get_response
        markcoroutinefunction(self)

    async def __call__(self, request: HttpRequest) -> HttpResponse:
        token = _request.set(request)
        try:
            return await self._get_response(request)
        finally:
            _request.reset(token)


def _actor() -> audit.Actor:
    request = _request.get()
    return audit.COMMAND_LINE if request is None else audit.Actor.of(request)


def connect() -> None:
    user_logged_in.connect(_signed_in)
    user_logged_out.connect(_signed_out)
    user_login_failed.connect(_sign_in_failed)
    for model in _FIELDS:
        pre_save.connect(_saving, model)
        post_delete.connect(_deleted, model)
    m2m_changed.connect(_membership_changed, User.groups.through)
    asking_for_former_use.connect(_was_used)


def _method(request: HttpRequest | None) -> str:
    """A view that signs people in says how, in `request.signin_method`."""
    return getattr(request, "signin_method", "password")


def _arriving(person: str, request: HttpRequest | None) -> audit.Actor:
    return audit.Actor(person, _method(request), request.META.get("REMOTE_ADDR", "") if request else "")


def _signed_in(request: HttpRequest, user: User, **_: Any) -> None:
    request.session[audit.METHOD_KEY] = _method(request)
    audit.record(_arriving(user.username, request), "sign-in")


def _signed_out(user: User | None, **_: Any) -> None:
    if user is not None:
        audit.record(_actor(), "sign-out")


def _sign_in_failed(
    credentials: Json, request: HttpRequest | None = None, reason: str = "", **_: Any
) -> None:
    # What names no account may be a password or a token, typed into the wrong field.
    person = str(credentials.get("username") or "")
    if not User.objects.filter(username=person).exists():
        person = "(unknown)"
    audit.record(_arriving(person, request), "sign-in", audit.Result.REFUSED, detail=reason)


def _state(instance: User | Group) -> Json:
    return {field: getattr(instance, field) for field in _FIELDS[type(instance)]}


def _saving(sender: type[User | Group], instance: User | Group, raw: bool, **_: Any) -> None:
    """Audits a change before it is saved, so that it is not made if its entry cannot be stored."""
    before = sender.objects.filter(pk=instance.pk).first() if instance.pk else None
    changes = diff(_state(before) if before else {}, _state(instance))
    if isinstance(before, User) and isinstance(instance, User) and before.password != instance.password:
        changes.append(FieldDiff(("password",), ABSENT, "(changed)"))
    if changes and not raw:
        verb = "change" if before else "create"
        audit.record(_actor(), f"{verb} {_NOUNS[sender]}", key=Key("", str(instance)), changes=changes)


def _deleted(sender: type[User | Group], instance: User | Group, **_: Any) -> None:
    audit.record(
        _actor(), f"delete {_NOUNS[sender]}", key=Key("", str(instance)), changes=diff(_state(instance), {})
    )


def _was_used(sender: type[User | Group], name: str, **_: Any) -> bool:
    if AuditEntry.objects.filter(action=f"delete {_NOUNS[sender]}", name=name).exists():
        return True
    changed = AuditEntry.objects.filter(action="change group") if sender is Group else ()
    return any(change.field == "name" and change.old == name for entry in changed for change in entry.changes)


def _membership_changed(
    instance: User | Group, action: str, model: Any, pk_set: set[int] | None, **_: Any
) -> None:
    if action not in ("pre_add", "pre_remove", "pre_clear"):
        return
    field, related = (
        ("groups", instance.groups) if isinstance(instance, User) else ("members", instance.user_set)
    )
    names = sorted(map(str, related.all() if pk_set is None else model.objects.filter(pk__in=pk_set)))
    if names:
        change = (
            FieldDiff((field,), ABSENT, names) if action == "pre_add" else FieldDiff((field,), names, ABSENT)
        )
        audit.record(
            _actor(), f"change {_NOUNS[type(instance)]}", key=Key("", str(instance)), changes=[change]
        )
