from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError, connection
from django.db.models import Q, QuerySet

from dashboard.config import diskspace
from dashboard.history import audit, retention
from dashboard.history.models import AuditEntry, Review, Subject
from dashboard.history.retention import blanking

_OWNER_DEPTH = 4


def _select(chosen: dict[str, str]) -> tuple[QuerySet[Subject], Q]:
    """The subjects, and a filter for their audit entries and reviews that outlasts them.

    A named object comes with all that it owns, since its ReplicaSets, Pods or ConfigMap repeat its values.
    """
    level, wanted = Subject.objects.filter(**chosen), Q(**chosen)
    if "name" not in chosen:
        return level, wanted
    where = Q(cluster__name=chosen["cluster__name"]) if "cluster__name" in chosen else Q()
    for _ in range(_OWNER_DEPTH):
        owned = where & Q(owner__in=level.values("uid"))
        level, wanted = Subject.objects.filter(owned), wanted | owned
    subjects = Subject.objects.filter(wanted)
    quoted = {
        uid
        for rows in (AuditEntry.objects, Review.objects)
        for uid in rows.filter(uid__in=subjects.values("uid")).values_list("uid", flat=True)
    }
    return subjects, Q(**chosen) | (where & Q(uid__in=quoted))


class Command(BaseCommand):
    help = "Removes the history of an object, namespace or kind, and its values from audit log and reviews."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "target", nargs="?", default="", metavar="KIND[/NAME]", help="KIND is a plural.group"
        )
        parser.add_argument("-n", "--namespace", default="")
        parser.add_argument("--cluster", default="", help="default: every cluster in the database")
        parser.add_argument("--yes", action="store_true", help="do it; without this, only say what would go")

    def handle(
        self, *args: Any, target: str, namespace: str, cluster: str, yes: bool, **options: Any
    ) -> None:
        kind, _, name = target.partition("/")
        if not kind and not namespace:
            raise CommandError("Name a KIND, a KIND/NAME or, with -n, a namespace.")
        wanted = {"kind": kind, "name": name, "namespace": namespace, "cluster__name": cluster}
        chosen = {field: value for field, value in wanted.items() if value}
        self.stdout.write(self._purge(chosen, yes))

    def _purge(self, chosen: dict[str, str], yes: bool) -> str:
        subjects, about = _select(chosen)
        tables = subjects, blanking.entries(about), Review.objects.filter(about)
        namespaced = any(rows.exclude(namespace="").exists() for rows in tables)
        if "name" in chosen and "namespace" not in chosen and namespaced:
            raise CommandError(f"{chosen['kind']} are namespaced: say which {chosen['name']} with -n.")
        if not any(rows.exists() for rows in tables):
            kinds = ", ".join(Subject.objects.order_by("kind").values_list("kind", flat=True).distinct())
            raise CommandError(f"No history matches. The database holds these kinds: {kinds or 'none'}.")
        what = "the history of {} object(s), and the values in {} audit entries and {} review(s)".format(
            *(rows.count() for rows in tables)
        )
        if not yes:
            return f"This would remove {what}. Add --yes to do it."
        detail = " ".join(f"{field}={value}" for field, value in chosen.items())
        try:
            audit.record(audit.COMMAND_LINE, "purge history", detail=detail)
            retention.purge(subjects)
            blanking.blank(about)
            # The write-ahead log still holds the pages as they were.
            if connection.vendor == "sqlite" and not connection.in_atomic_block:
                with connection.cursor() as cursor:
                    cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except DatabaseError as error:
            if connection.vendor != "postgresql" or not diskspace.is_full(error):
                raise
            self._purge_without_room(subjects, about, f"{detail} (on a full disk)")
        return f"Removed {what}."

    def _purge_without_room(self, subjects: QuerySet[Subject], about: Q, detail: str) -> None:
        retention.delete_without_room(subjects)
        try:
            retention.finish_purge(subjects)
            blanking.blank(about)
            audit.record(audit.COMMAND_LINE, "purge history", detail=detail)
        except DatabaseError as error:
            if not diskspace.is_full(error):
                raise
            audit.write_line(
                AuditEntry(
                    person="(command line)",
                    method="command",
                    action="purge history",
                    result="done",
                    detail=detail,
                )
            )
            self.stderr.write(
                "PostgreSQL has too little room to vacuum, to blank values or to store the audit entry, "
                "which is only in this output. Free a few megabytes on its disk, and run this again."
            )
