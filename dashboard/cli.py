"""The entry point of `manage.py` and `greetings-dashboard`."""

import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from dashboard import config


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
    if sys.argv[1:2] == ["demo"]:
        # The demo's accounts and history stay apart from those of a real cluster.
        os.environ["DASHBOARD_DATA_DIR"] = str(config.data_dir(os.environ) / "demo")
        os.environ.setdefault("DASHBOARD_CLUSTER", "demo")
    try:
        config.current()
        execute_from_command_line()
    except ImproperlyConfigured as error:
        sys.exit(str(error))
