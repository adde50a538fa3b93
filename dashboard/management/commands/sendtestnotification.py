from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from dashboard import config
from dashboard.notify import sending
from dashboard.notify.messages import Message, inert
from dashboard.server import serving


class Command(BaseCommand):
    help = "Sends a test message to the destinations in DASHBOARD_NOTIFY."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", nargs="*", metavar="NAME", help="as on the System page (default: all)")

    def handle(self, *args: Any, names: list[str], **options: Any) -> None:
        settings = config.current()
        known = {each.name: each for each in settings.notify}
        if not known:
            raise CommandError("DASHBOARD_NOTIFY names no destination. Set it as the server has it.")
        if set(names) - known.keys():
            raise CommandError(f"There is no such destination. Choose from {', '.join(known)}.")
        title = (f"[{settings.cluster}] " if settings.cluster else "") + "Test of Greetings Dashboard"
        link, failed = f"{serving.last_address()}{settings.prefix}/changes/", 0
        for name in dict.fromkeys(names or known):
            destination = known[name]
            verdicts = " or ".join(verdict.label for verdict in destination.verdicts)
            where = ", ".join(destination.namespaces) or "any namespace"
            line = f"This destination hears when a change in {where} gets the verdict {verdicts}."
            error = sending.send(destination, Message("info", inert(title), (line,), link)).error
            self.stdout.write(f"{name}: {error or 'Sent.'}")
            failed += bool(error)
        if failed:
            raise CommandError(f"{failed} destination(s) did not get the message.")
