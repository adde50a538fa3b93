"""Addresses and parts of the review pages, for tests."""

import csv
import html
import io
import re

RESOURCES = "/admin/history/subject/"
GREETINGS = "/admin/greetings/greeting/"
REVIEWS = "/admin/history/review/"
AUDIT = "/admin/history/auditentry/"


def page_of(session, uid):
    return session.get(f"{RESOURCES}find/", params={"uid": uid})


def listed(session, path, **query):
    """The first column of a list, sorted."""
    response = session.get(path, params=query, allow_redirects=False)
    assert response.status_code == 200
    return sorted(re.findall(r'<th class="field-[^>]*><a [^>]*>(.*?)</a>', response.text))


def mark(session, page, note=""):
    seen = [html.unescape(token) for token in re.findall(r'name="seen" value="([^"]*)"', page.text)]
    return session.post(f"{RESOURCES}mark/", {"seen": seen, "note": note})


def rows(response):
    assert response.headers["Content-Type"].startswith("text/csv")
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"), newline="")))
