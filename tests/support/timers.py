"""Shorter timers for a server under test: `start_dashboard(env=timers(FRESH_SECONDS=2))`.

The server installs this module's app, which replaces the constants before anything runs. Whoever shortens
a timer asserts in tests/server/test_timers.py that the real one keeps the promise.
"""

import importlib
import json
import os

from django.apps import AppConfig

MODULES = {
    "ASLEEP_SECONDS": "dashboard.cluster.cache.reflector",
    "DISCOVER_EVERY": "dashboard.cluster.cluster",
    "FRESH_SECONDS": "dashboard.access.authz.cache",
    "LEASE_SECONDS": "dashboard.cluster.election",
    "OBSERVE_EVERY": "dashboard.cluster.election",
    "PREDICTION_SECONDS": "dashboard.services.editing.predictions",
    "QUIET_SECONDS": "dashboard.notify.outbox",
    "RECHECK_SECONDS": "dashboard.web.live.consumer",
    "RELOAD_SECONDS": "dashboard.server.writers",
    "RENEW_DEADLINE": "dashboard.cluster.election",
    "RENEW_EVERY": "dashboard.cluster.election",
    "REVIEW_SECONDS": "dashboard.services.clusters.personal",
    "VOUCHED_SECONDS": "dashboard.access.authn.authproxy",
    "WATCH_SECONDS": "dashboard.cluster.cache.reflector",
}


def timers(**constants):
    """The environment of a server with these values."""
    assert constants.keys() <= MODULES.keys(), "add the constant's module to MODULES"
    return {"DASHBOARD_APPS": f"{__name__}.Timers", "TEST_TIMERS": json.dumps(constants)}


QUICK_DISCOVERY = timers(DISCOVER_EVERY=0.5)


class Timers(AppConfig):
    name = __name__

    def ready(self):
        for name, value in json.loads(os.environ["TEST_TIMERS"]).items():
            module = importlib.import_module(MODULES[name])
            assert hasattr(module, name), f"{name} has left {module.__name__}"
            setattr(module, name, value)
