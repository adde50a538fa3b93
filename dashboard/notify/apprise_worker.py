"""The only code that touches Apprise. It is a program of its own, which `sending.py` runs for each message.

That way a deadline holds whatever a receiver does, the server never carries Apprise's plugins, and Apprise's
log lines, which can quote a URL, go nowhere. It reads a request as JSON, and answers in fixed words.
"""

import contextlib
import json
import logging
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import apprise
import requests
import urllib3
from apprise.plugins.workflows import NotifyWorkflows

_ASSET = {
    "app_id": "Greetings Dashboard",
    "app_desc": "Greetings Dashboard",
    "app_url": "",
    "image_url_mask": "",
    "image_url_logo": "",
    "async_mode": False,
    "http_redirects": False,  # only the operator chooses where a message goes
    "interpret_emojis": False,
}
# Teams takes 28 kB, and Apprise would stop at 1,000 characters.
_TEAMS_CHARACTERS = 6000
_TITLE_MARKUP = 16


def load(url: str) -> Any:
    """Apprise's plugin for a URL, or None if it has none. It contacts nobody."""
    options: dict[str, Any] = _ASSET
    service = apprise.Apprise.instantiate(url, asset=apprise.AppriseAsset(**options))
    if isinstance(service, NotifyWorkflows):
        # These hosts have only the newer path, which Apprise's short URL leaves out unless it is told.
        if not service.power_automate and re.search(r"\.(power|apps)platform\.", service.host):
            return load(url + ("&" if "?" in url else "?") + "pa=yes")
        service.body_maxlen = _TEAMS_CHARACTERS
    return service


def deliver(url: str, type: str, title: str, lines: list[str], link: str, sources: Sequence[str] = ()) -> str:
    """Returns what went wrong, or nothing."""
    if (service := load(url)) is None:
        return "Apprise cannot use the URL."
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # a message that is too long would never pass
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
    form, text, end = apprise.NotifyFormat.TEXT, "\n".join(lines), f"\n{link}"
    addresses = "".join(f"\n{each}" for each in sources)
    if service.resolve_format(form) == apprise.NotifyFormat.MARKDOWN:
        # Apprise's own conversion would run the lines together, and break the link.
        form, text = apprise.NotifyFormat.MARKDOWN, "\n\n".join(map(_escaped, lines))
        addresses = "".join(f"\n\n[{_escaped(each)}]({each})" for each in sources)
        end = f"\n\n[Open the dashboard]({link})"
    # Apprise cuts a long message at its end, where the link is. It may also put the title in the body.
    room = service.body_maxlen - len(end) - (len(title) + _TITLE_MARKUP)
    if len(text) + len(addresses) <= room:
        text += addresses
    elif service.overflow_mode == apprise.OverflowMode.TRUNCATE and 0 < room < len(text):
        text = text[: room - 1].rstrip("\\") + "…"
    with apprise.LogCapture(level=logging.WARNING) as log:  # type: ignore[no-untyped-call]
        if apprise.Apprise(service).notify(text + end, title, notify_type=type, body_format=form):
            return ""
        said = log.getvalue()
    if status := re.search(r"error=([1-5]\d\d)\b", said):
        return f"The receiver answered with status {status[1]}."
    if "connection error" in said.lower():
        return "The receiver cannot be reached, or ended the connection."
    return "The receiver did not take the message."


def _escaped(line: str) -> str:
    return re.sub(r"[\\`*_~\[\]|#]", r"\\\g<0>", line)


@contextlib.contextmanager
def _pauses() -> Iterator[list[float]]:
    """The seconds in each Retry-After. Apprise shows no response, and all its plugins send with requests."""
    pauses: list[float] = []
    send = requests.Session.send

    def noting(*args: Any, **options: Any) -> requests.Response:
        response = send(*args, **options)
        with contextlib.suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
            pauses.append(urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", "0")))
        return response

    requests.Session.send = noting  # type: ignore[method-assign]
    try:
        yield pauses
    finally:
        requests.Session.send = send  # type: ignore[method-assign]


def main() -> None:
    request = json.load(sys.stdin)
    signal.alarm(request["seconds"])  # also if the server has died meanwhile
    if "message" in request:
        with _pauses() as pauses:
            answers = [(deliver(url, **request["message"]), max([0, *pauses])) for url in request["urls"]]
    else:
        answers = [("" if load(url) else "Apprise cannot use the URL.", 0) for url in request["urls"]]
    print(f"\n{json.dumps(answers)}")


if __name__ == "__main__":
    main()
