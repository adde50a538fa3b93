"""Greetings in the admin: the review pages of any kind, with the message."""

from django.contrib import admin

from dashboard.history.admin.resources import ResourceAdmin
from dashboard.history.models import Subject
from dashboard.resources.objects import shorten
from greetings import api
from greetings.models import Greeting


@admin.register(Greeting)
class GreetingAdmin(ResourceAdmin):
    only_kind = api.GREETINGS
    own_columns = {"message": api.message}
    list_display = ("title", "namespace", "message", "state", "generation", "last_change", "review")
    search_help_text = "Name, namespace, message or uid"

    def message(self, greeting: Subject) -> str:
        return shorten(api.message(greeting.resource), 120)
