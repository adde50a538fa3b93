"""Whether the images that are new to a workload exist for the platforms of its nodes."""

from dashboard.judge.predictions import nodes
from dashboard.judge.predictions.plan import Plan
from dashboard.judge.predictions.rollout import containers
from dashboard.resources import refs
from dashboard.resources.objects import Resource, dig, text
from dashboard.resources.wording import enumeration

UNASKED = "whether images exist (--images)"
_CODE = "image-pull"


def check(plan: Plan) -> None:
    for rollout in plan.starting:
        ref, known = rollout.ref, refs.images(rollout.step.before) if rollout.step.before else []
        declared = refs.images(rollout.workload)
        for container in containers(plan.pod(rollout)):
            name, policy = text(container.get("image")), container.get("imagePullPolicy")
            if name in known or set(declared) <= set(known) or policy == "Never":
                continue
            if (image := plan.inquiries.image(name)) is None or image.exists is None:
                plan.skip(ref, f"whether the image {name} exists: {image.why}" if image else UNASKED)
                continue
            hosts = nodes.eligible(plan, rollout)
            if policy != "Always" and any(_has(each, name) for each in hosts):
                continue
            platforms = {_platform(each) for each in hosts if dig(each.status, "nodeInfo", "architecture")}
            lacking = sorted(platforms - image.platforms) if image.platforms else []
            built = enumeration(sorted(image.platforms))
            said = f"The image {name} is built for {built}, and not for the nodes' {enumeration(lacking)}."
            if not image.exists:
                step = "Correct the image's name or tag, or push it."
                plan.fail(ref, _CODE, f"The registry has no image {name}.", next_step=step)
            elif lacking and len(lacking) == len(platforms):
                plan.fail(ref, _CODE, said, next_step="Build it for that platform.")
            elif lacking:
                plan.warn(ref, _CODE, said, "Build it for that platform, or select the other nodes.")


def _has(node: Resource, image: str) -> bool:
    """An image that was loaded onto a node need not be in any registry."""
    names = (text(name) for each in refs.at(node.status, "images.*") for name in each.get("names") or ())
    return any(each == image or each.endswith(f"/{image}") for each in names)


def _platform(node: Resource) -> str:
    return "/".join(text(dig(node.status, "nodeInfo", name)) for name in ("operatingSystem", "architecture"))
