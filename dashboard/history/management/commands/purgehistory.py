from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from dashboard.history import audit, retention
from dashboard.history.models import Subject


class Command(BaseCommand):
    help = "Removes the history of an object, a namespace or a kind. The audit log and reviews stay."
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
        subjects = Subject.objects.filter(**chosen)
        if name and not namespace and subjects.exclude(namespace="").exists():
            raise CommandError(f"{kind} are namespaced: say which {name} with -n.")
        if not subjects.exists():
            kinds = ", ".join(Subject.objects.order_by("kind").values_list("kind", flat=True).distinct())
            raise CommandError(f"No history matches. The database holds these kinds: {kinds or 'none'}.")
        if not yes:
            self.stdout.write(
                f"This would remove the history of {subjects.count()} object(s). Add --yes to do it."
            )
            return
        audit.record("purge history", detail=" ".join(f"{field}={value}" for field, value in chosen.items()))
        self.stdout.write(f"Removed the history of {retention.purge(subjects)} object(s).")
