"""The names that programs are written against, one a line. A release stores its own beside this file."""

import yaml
from django.core.management import get_commands, load_command_class
from django.urls import URLResolver, get_resolver

from dashboard import config
from tests.support import ROOT


def commands():
    for name, app in get_commands().items():
        if app.startswith("dashboard"):
            for action in load_command_class(app, name).create_parser("", name)._actions:
                yield from (f"command {name} {flag}" for flag in action.option_strings or [action.dest])


def routes(patterns=None, prefix="/"):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(entry, URLResolver):
            yield from routes(entry.url_patterns, prefix + str(entry.pattern))
        else:
            yield f"route {prefix}{entry.pattern} {entry.name or ''}".strip()


def settings():
    asked = []

    class Environment(dict):
        def get(self, name, default=None):
            asked.append(f"setting {name}")
            return default

    config.load(Environment())
    return asked


def chart_values(values=None, prefix=""):
    values = yaml.safe_load((ROOT / "deploy/chart/values.yaml").read_text()) if values is None else values
    for name, value in values.items():
        yield f"value {prefix}{name}"
        if isinstance(value, dict):
            yield from chart_values(value, f"{prefix}{name}.")


def metrics(families):
    for family in families:
        for sample in family.samples:
            if not sample.name.startswith("process_"):
                yield f"metric {sample.name} {','.join(sorted(sample.labels))}".strip()
