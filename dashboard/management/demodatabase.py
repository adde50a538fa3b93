"""Keeps the demo, which makes a superuser and prints its link, out of a real installation's database.

The checks use plain SQL, because they come before migrations, which would already be a change.
"""

from typing import Any

import yaml
from django.apps import apps
from django.db import connection

from dashboard import config, extensions
from dashboard.access.models import User
from dashboard.history.models import Cluster
from dashboard.resources.objects import Key, Resource


def belongs_to_demo() -> bool:
    """Whether the database is unused, or used only by a demo."""
    tables = set(connection.introspection.table_names())
    if tables - {"django_migrations", *(model._meta.db_table for model in apps.get_models(True))}:
        return False
    clusters = _rows("SELECT * FROM history_cluster") if "history_cluster" in tables else []
    if not clusters:
        return "access_user" not in tables or not _rows("SELECT 1 FROM access_user LIMIT 1")
    return all(cluster.get("demo") or _began_with_samples(cluster) for cluster in clusters)


def claim() -> None:
    """Marks the database as a demo's. History that a demo filed under another name moves to today's."""
    name = config.current().cluster
    if Cluster.objects.count() == 1:
        Cluster.objects.update(name=name)
    for each in (name, *config.current().contexts):
        Cluster.objects.get_or_create(name=each)
    Cluster.objects.update(demo=True)


def account() -> str:
    """Whom the demo's link signs in. "admin" stays deactivated unless it is the only way in."""
    local = User.objects.filter(source=User.Source.LOCAL)
    if admin := local.filter(username="admin", is_active=False).first():
        if other := local.filter(is_superuser=True, is_active=True).order_by("pk").first():
            return other.username
        admin.is_active = True
        admin.save(update_fields=["is_active"])
    return "admin"


def _began_with_samples(cluster: dict[str, Any]) -> bool:
    """Recognises release 0.1's unmarked demo by its history. A real cluster may be named "demo" too."""
    if cluster["name"] != config.current().cluster:
        return False
    for extension in extensions.installed():
        samples = {Resource(each).key for each in yaml.safe_load_all(extension.samples.read_text()) if each}
        query = "SELECT namespace, name FROM history_subject WHERE cluster_id = %s AND kind = %s ORDER BY id"
        if any(Key(**first) in samples for first in _rows(f"{query} LIMIT 1", cluster["id"], extension.kind)):
            return True
    return False


def _rows(query: str, *values: int | str) -> list[dict[str, Any]]:
    with connection.cursor() as cursor:
        cursor.execute(query, values)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
