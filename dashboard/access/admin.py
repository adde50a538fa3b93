"""Accounts and groups in the admin. Only superusers see them, since a group is a Kubernetes identity."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group
from django.db.models import ManyToManyField
from django.forms import CheckboxSelectMultiple
from django.http import HttpRequest
from django.utils.html import format_html

from dashboard.access.authz.authorizer import authorizer_of
from dashboard.access.identity import LOCAL_PREFIX
from dashboard.access.models import User
from dashboard.access.names import CONFIRM, AccountCreationForm, GroupForm

admin.site.unregister(Group)


@admin.register(Group)
class GroupAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    form = GroupForm
    search_fields = ordering = ("name",)
    list_display = ("name", "kubernetes_group")
    readonly_fields = ("kubernetes_group",)

    def get_fields(self, request: HttpRequest, obj: Group | None = None) -> Any:
        return ("name", CONFIRM, "kubernetes_group") if obj else ("name", CONFIRM)

    @admin.display(description="Kubernetes group")
    def kubernetes_group(self, group: Group) -> str:
        return format_html("<code>{}{}</code>", LOCAL_PREFIX, group.name)


@admin.register(User)
class AccountAdmin(UserAdmin):  # type: ignore[type-arg]
    list_display = ("username", "source", "is_active", "is_staff", "is_superuser", "last_login")
    add_form = AccountCreationForm
    add_fieldsets = ((None, {"fields": ("username", CONFIRM, "usable_password", "password1", "password2")}),)
    filter_horizontal = ()
    formfield_overrides = {ManyToManyField: {"widget": CheckboxSelectMultiple}}
    list_filter = ("source", "is_active", "is_staff", "is_superuser", "groups")

    def get_fieldsets(self, request: HttpRequest, obj: User | None = None) -> Any:
        if obj is None:
            return self.add_fieldsets
        names = ("username", "kubernetes_user")
        if obj.source != User.Source.LOCAL:
            return [
                (
                    None,
                    {
                        "fields": (
                            *names,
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
            (None, {"fields": (*names, "password", "first_name", "last_name", "email", "last_login")}),
            ("Rights", {"fields": ("is_active", "is_staff", "is_superuser", "groups")}),
        ]

    @admin.display(description="Kubernetes user")
    def kubernetes_user(self, user: User) -> str:
        remark = ""
        if user.is_superuser:
            remark = "A superuser has the dashboard's own rights instead."
        elif user.source == User.Source.OIDC:
            remark = "As of the first sign-in. It follows the provider's claim."
        return format_html('<code>{}</code> <span class="muted">{}</span>', user.kubernetes_name, remark)

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        help_text = "Kubernetes knows each as the group dashboard:NAME, which RoleBindings can name."
        return super().formfield_for_manytomany(db_field, request, **options | {"help_text": help_text})

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> tuple[str, ...]:
        if obj is None:
            return ()
        # Under `open`, no other account could restore these flags.
        own = ("is_active", "is_staff", "is_superuser") if authorizer_of(request).own else ()
        return ("username", "kubernetes_user", "source", "issuer", "subject", "last_login", *own)
