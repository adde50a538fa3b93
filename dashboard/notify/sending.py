"""Runs the Apprise worker, and blocks. URLs go to its standard input, where no process list shows them."""

import json
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from django.core.exceptions import ImproperlyConfigured

from dashboard.config.destinations import Destination
from dashboard.notify.messages import Message

SEND_SECONDS = 20
_WORKER = [sys.executable, "-P", str(Path(__file__).with_name("apprise_worker.py"))]
SLOTS = threading.BoundedSemaphore(4)
"""A server takes a slot for each Apprise worker, to bound their memory."""


class Answer(NamedTuple):
    error: str
    """What went wrong, in words that hold no secret, or nothing."""
    retry_after: float = 0
    """The seconds for which the receiver asked to be left alone."""


def check(destinations: Sequence[Destination]) -> None:
    """Refuses a URL that Apprise cannot use. It contacts nobody."""
    answers = _ask(destinations, seconds=3 * SEND_SECONDS) if destinations else []
    for number, (error, _) in enumerate(answers, 1):
        if error:
            raise ImproperlyConfigured(
                f"DASHBOARD_NOTIFY: destination {number}: {error} Compare it with Apprise's manual for that "
                "service, and percent-encode special characters."
            )


def send(destination: Destination, message: Message) -> Answer:
    return _ask([destination], seconds=SEND_SECONDS, message=asdict(message))[0]


def _ask(destinations: Sequence[Destination], seconds: int, **request: Any) -> list[Answer]:
    try:
        result = subprocess.run(
            _WORKER,
            input=json.dumps({"urls": [each.url for each in destinations], "seconds": seconds, **request}),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            timeout=seconds + 10,
            start_new_session=True,  # Ctrl-C lets a message that is on its way arrive
        )
        status = result.returncode
    except subprocess.TimeoutExpired:
        status = -signal.SIGALRM
    except OSError as error:
        return [Answer(f"Apprise cannot be started: {error.strerror}.")] * len(destinations)
    if status == 0:
        return [Answer(*each) for each in json.loads(result.stdout.splitlines()[-1])]
    problem = (
        f"No answer within {seconds} s."
        if status == -signal.SIGALRM
        else f"Apprise ended with status {status}."
    )
    return [Answer(problem)] * len(destinations)
