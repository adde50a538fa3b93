"""Log lines. What users and other controllers wrote stays on one line and cannot drive a terminal."""

import json
import logging
import re
from datetime import UTC, datetime
from typing import Any

from django.core.exceptions import RequestAborted

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# Django names the address of a request that failed, and these addresses sign someone in.
_SECRET_IN_ADDRESS = re.compile(r"(/accounts/link/|/accounts/oidc/callback/\?)[\w%&=.~+-]+")


def _redacted(line: str) -> str:
    return _SECRET_IN_ADDRESS.sub(r"\1(hidden)", line)


class TextFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        return _redacted(super().format(record))

    def formatMessage(self, record: logging.LogRecord) -> str:
        line = super().formatMessage(record)
        return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), line)


class JsonFormatter(logging.Formatter):
    """One object a line, in ASCII. A record's `fields` stand beside the standard keys, never for them."""

    def format(self, record: logging.LogRecord) -> str:
        fields = getattr(record, "fields", {})
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            # As text, a record with fields spells them out in its message.
            "message": record.name.rpartition(".")[2] if fields else record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return _redacted(json.dumps(entry | fields | entry, default=str))


def _unknown_host(record: logging.LogRecord) -> bool:
    """Rewrites Django's log line, which has a traceback and advises a setting that operators lack."""
    cause = record.getMessage().partition(" You may need")[0]
    record.msg, record.args = "%s To serve pages under that name, set DASHBOARD_URL.", (cause,)
    record.exc_info = None
    return True


def _unless_client_left(record: logging.LogRecord) -> bool:
    """Drops the error that Django raises in a task of its own when a client disconnects.

    When Daphne cancels the request, at a stop or after the process was paused, nobody collects that
    exception, and asyncio would report it as an error.
    """
    return not (record.exc_info and isinstance(record.exc_info[1], RequestAborted))


def configuration(log_format: str) -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"text": {"()": TextFormatter}, "json": {"()": JsonFormatter}},
        "handlers": {"console": {"class": "logging.StreamHandler", "formatter": log_format}},
        "root": {"handlers": ["console"], "level": "WARNING"},
        "loggers": {
            "dashboard": {"level": "INFO"},
            "greetings": {"level": "INFO"},
            "asyncio": {"filters": [_unless_client_left]},
            "django": {"handlers": [], "level": "WARNING"},
            "django.security.DisallowedHost": {"filters": [_unknown_host]},
            "django.request": {"level": "ERROR"},
        },
    }
