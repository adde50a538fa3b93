"""The way back to the list on which rows were selected."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect

from dashboard.services.objects.lists import ListQuery
from dashboard.web.core import links


def list_url(kind: str, form: QueryDict) -> str:
    """The list on which the selection was made."""
    query = ListQuery.parse(QueryDict(form.get("list")) if "list" in form else form)
    return links.query_url(kind, query, query.page)


def back(request: HttpRequest, kind: str, form: QueryDict, message: str) -> HttpResponse:
    messages.info(request, message)
    return redirect(list_url(kind, form))


def nothing(gone: int) -> str:
    return "What you selected is gone." if gone else "Nothing is selected. Tick some rows first."
