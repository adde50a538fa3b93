"""RoleBindings grant rights to a name, whoever has it. These forms ask before a name changes hands."""

from typing import Any

from django import forms
from django.contrib.admin.models import LogEntry
from django.contrib.auth.forms import AdminUserCreationForm
from django.contrib.auth.models import Group
from django.contrib.contenttypes.models import ContentType
from django.dispatch import Signal

from dashboard.access.identity import LOCAL_PREFIX
from dashboard.access.models import User

CONFIRM = "confirmed_name"

asking_for_former_use = Signal()
"""Sent by User or Group, with a `name`. A receiver returns whether one of them once had it."""


def was_used(model: type[User | Group], name: str) -> bool:
    """The admin's own log is never pruned, but knows only what was done in the admin."""
    logged = LogEntry.objects.filter(content_type=ContentType.objects.get_for_model(model), object_repr=name)
    return logged.exists() or any(used for _, used in asking_for_former_use.send(model, name=name))


def _warnings(model: type[User | Group], old: str, new: str) -> list[str]:
    if new == old or model.objects.filter(**{"name" if model is Group else "username": new}).exists():
        return []
    found = []
    if old:
        found.append(
            f"Renaming moves rights: the members lose what RoleBindings grant to {LOCAL_PREFIX}{old}, "
            f"and get what they grant to {LOCAL_PREFIX}{new}."
        )
    if was_used(model, new):
        found.append(
            f"This name was in use before. RoleBindings that still name {LOCAL_PREFIX}{new} "
            f"will give their rights to this {'group' if model is Group else 'account'}."
        )
    return found


class _Tick(forms.CheckboxInput):
    """A checkbox whose value is the name that it confirms, so a tick does not carry over to another."""

    def __init__(self, name: str) -> None:
        super().__init__({"value": name})

    def value_from_datadict(self, data: Any, files: Any, name: str) -> bool:
        return bool(data.get(name) == self.attrs["value"])


def _ask(form: forms.BaseForm, field: str, model: type[User | Group], old: str = "") -> None:
    name = form.cleaned_data.get(field)
    if not name or not (warnings := _warnings(model, old, name)):
        return
    form.fields[CONFIRM].widget = _Tick(name)
    if form.data.get(CONFIRM) != name:
        for warning in warnings:
            form.add_error(field, warning)


def _confirmation() -> forms.Field:
    """The confirming checkbox, which is hidden until there is something to confirm."""
    return forms.CharField(label="Use it anyway", required=False, widget=forms.HiddenInput)


class GroupForm(forms.ModelForm):  # type: ignore[type-arg]
    confirmed_name = _confirmation()

    def clean(self) -> dict[str, Any] | None:
        _ask(self, "name", Group, self.instance.name)
        return super().clean()


class AccountCreationForm(AdminUserCreationForm):  # type: ignore[type-arg]
    confirmed_name = _confirmation()

    def clean(self) -> dict[str, Any] | None:
        _ask(self, "username", User)
        return super().clean()
