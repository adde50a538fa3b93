from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from dashboard.access.authn import signinlinks
from dashboard.config import preparing
from dashboard.server import serving


class Command(BaseCommand):
    help = f"Prints a link that signs USER in. It works once, within {signinlinks.MINUTES} minutes."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", metavar="USER")
        parser.add_argument(
            "--superuser", action="store_true", help="create the account, as a superuser, if needed"
        )

    def handle(self, *args: Any, user: str, superuser: bool, **options: Any) -> None:
        preparing.prepare_database(serving=False)
        try:
            path = signinlinks.create(user, superuser=superuser)
        except signinlinks.NoLink as error:
            raise CommandError(str(error)) from None
        self.stdout.write(serving.last_address() + path)
