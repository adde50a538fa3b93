"""With DASHBOARD_LOG_FORMAT=json, all that a server prints is JSON."""

import json
import logging
import sys
from datetime import datetime

from dashboard.config.logs import JsonFormatter, TextFormatter
from tests.support import wait_for
from tests.support.pages import detail

AWKWARD = 'two\nlines \x1b[31m \x85 \u2028 "quoted" \ud800 é'


def test_every_line_is_an_object_and_audit_entries_have_fields(kube, namespace, start_dashboard):
    kube.create_greeting(namespace, "audited")
    dashboard = start_dashboard(
        role="web", env={"DASHBOARD_LOG_FORMAT": "json", "DASHBOARD_KIND": "pods"}, cold=True
    )
    dashboard.session().post(f"{detail(namespace, 'audited')}act/", {"action": "pause"})
    wait_for(lambda: '"audited"' in dashboard.log)
    assert dashboard.stop() == 0

    lines = [json.loads(line) for line in dashboard.log.splitlines()]
    assert all(datetime.fromisoformat(line["time"]).tzinfo for line in lines)
    assert lines[0]["level"] == "warning"
    assert (
        lines[0]["message"]
        == "DASHBOARD_KIND is not a setting, and is ignored. Did you mean DASHBOARD_KINDS?"
    )
    assert f"Serving on {dashboard.url}/" in [line["message"] for line in lines]
    [entry] = [line for line in lines if line.get("name") == "audited"]
    assert (entry["logger"], entry["message"]) == ("dashboard.audit", "audit")
    assert (entry["person"], entry["namespace"]) == ("admin", namespace)
    assert "paused" in entry["diff"][0]["field"] + json.dumps(entry["diff"][0]["new"])


def test_what_people_wrote_stays_on_one_line():
    record = logging.makeLogRecord({"msg": "%s", "args": (AWKWARD,)})
    assert len(TextFormatter().format(record).splitlines()) == 1
    line = JsonFormatter().format(record)
    assert line.isascii() and line.isprintable()
    assert json.loads(line)["message"] == AWKWARD


def test_a_traceback_is_a_field_and_fields_cannot_replace_the_standard_keys():
    try:
        raise ValueError("the cause")
    except ValueError:
        record = logging.makeLogRecord(
            {
                "name": "dashboard",
                "levelname": "ERROR",
                "exc_info": sys.exc_info(),
                "fields": {"level": "debug", "id": 1},
            }
        )
    entry = json.loads(JsonFormatter().format(record))
    assert (entry["level"], entry["id"]) == ("error", 1)
    assert entry["exception"].endswith("ValueError: the cause")
