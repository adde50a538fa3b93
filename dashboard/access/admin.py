"""Accounts and groups in the admin. Only superusers see them, since a group is a Kubernetes identity."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group
from django.db.models import ManyToManyField
from django.forms import CheckboxSelectMultiple
from django.http import HttpRequest

from dashboard.access.models import User

admin.site.unregister(Group)


@admin.register(Group)
class GroupAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    fields = search_fields = ordering = ("name",)


@admin.register(User)
class AccountAdmin(UserAdmin):  # type: ignore[type-arg]
    list_display = ("username", "source", "is_active", "is_staff", "is_superuser", "last_login")
    filter_horizontal = ()
    formfield_overrides = {ManyToManyField: {"widget": CheckboxSelectMultiple}}
    list_filter = ("source", "is_active", "is_staff", "is_superuser", "groups")

    def get_fieldsets(self, request: HttpRequest, obj: User | None = None) -> Any:
        if obj is None:
            return self.add_fieldsets
        if obj.source != User.Source.LOCAL:
            return [
                (
                    None,
                    {
                        "fields": (
                            "username",
                            "source",
                            "issuer",
                            "subject",
                            "is_active",
                            "is_staff",
                            "last_login",
                        )
                    },
                )
            ]
        return [
            (None, {"fields": ("username", "password", "first_name", "last_name", "email", "last_login")}),
            ("Rights", {"fields": ("is_active", "is_staff", "is_superuser", "groups")}),
        ]

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        help_text = "Kubernetes knows each as the group dashboard:NAME, which RoleBindings can name."
        return super().formfield_for_manytomany(db_field, request, **options | {"help_text": help_text})

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> tuple[str, ...]:
        return ("username", "source", "issuer", "subject", "last_login") if obj else ()
