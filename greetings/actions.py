"""The buttons on a Greeting's page. Each is an annotation, so kubectl can do the same."""

from datetime import UTC, datetime

from dashboard.extensions import Action
from dashboard.resources.health import Health, State
from dashboard.resources.objects import Resource
from greetings import api


def actions(greeting: Resource, health: Health) -> list[Action]:
    if greeting.deleting:
        return []
    if api.is_paused(greeting):
        return [
            Action("resume", "Resume", "Let the controller keep the ConfigMap again.", {api.PAUSED: None})
        ]
    pause = Action("pause", "Pause", "Make the controller leave the ConfigMap alone.", {api.PAUSED: "true"})
    if health.state is State.FAILED or greeting.status.get("ready") is False:
        now = datetime.now(UTC).isoformat()
        return [
            Action("retry", "Retry now", "Try again without waiting for the backoff.", {api.RETRY: now}),
            pause,
        ]
    return [pause]
