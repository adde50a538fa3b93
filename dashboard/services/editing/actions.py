"""An installed app's buttons, each of which sets annotations."""

from dashboard import extensions
from dashboard.judge.rules import assess
from dashboard.resources.objects import Json, Key, Resource
from dashboard.services.caller import Caller
from dashboard.services.editing import writes
from dashboard.services.errors import Refusal


async def act(caller: Caller, kind: str, key: Key, chosen: str, uid: str = "") -> None:
    watch, extension = caller.cluster.served_watch(kind), extensions.of_kind(kind)
    await writes.admit(caller, watch.presumed_kind, "patch", key)

    def annotated(resource: Resource | None) -> Json:
        if resource is None or uid not in ("", resource.uid):
            raise writes.Abandoned(f"{key} was deleted or replaced meanwhile.")
        declared = caller.cluster.config.judging.rules.find(resource.group, resource.kind, kind)
        offered = extension.actions(resource, assess(resource, declared)) if extension else []
        action = next((action for action in offered if action.name == chosen), None)
        if action is None:
            raise writes.Abandoned(f"That no longer applies to {key}.")
        annotations = {**resource.annotations, **action.annotations}
        return resource.raw | {"metadata": resource.metadata | {"annotations": annotations}}

    try:
        await writes.update(caller, watch.presumed_kind, key, annotated)
    except writes.Abandoned as why:
        raise Refusal(409, "Nothing was written", str(why)) from None
