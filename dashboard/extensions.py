"""What an installed app adds for a kind of its own. Its AppConfig offers it as `extension`."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from django.apps import AppConfig, apps
from django.conf import settings

from dashboard.cluster.controller import Controller
from dashboard.cluster.kinds import Kind
from dashboard.judge.findings.kinds import KindFacts
from dashboard.resources.health import Health
from dashboard.resources.objects import Json, Resource


@dataclass(frozen=True)
class Action:
    """A button on the detail page. It sets annotations, or removes those whose value is None."""

    name: str
    label: str
    description: str
    annotations: Mapping[str, str | None]


@dataclass(frozen=True)
class Extension:
    controller: type[Controller]
    crd: Path
    samples: Path
    """A manifest that the demo applies on its first start."""
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """List columns, by the path of their value, for clusters whose CRD lacks them."""
    actions: Callable[[Resource, Health], list[Action]] = lambda resource, health: []
    workloads: tuple[Path, ...] = ()
    """Manifests that the demo applies once, in turn, after the controller has reported on the samples."""

    owns: tuple[str, ...] = ()
    """The kinds that its controller makes, as `plural.group`. Without them, `explain` looks among many."""
    makes: Callable[[Resource], list[Json]] = lambda resource: []
    """The manifests that its controller would write for an object, so that a prediction follows them."""
    second_samples: Path | None = None
    """A manifest for the second cluster of `demo --clusters 2`, which also gets the first of `workloads`."""

    @property
    def kind(self) -> str:
        return self.controller.watches

    @property
    def install_command(self) -> str:
        return f"kubectl apply -f {self.crd.parent.name}/{self.crd.name}"


@functools.cache
def installed() -> tuple[Extension, ...]:
    """It also answers for a command that runs without `django.setup()`."""
    own = (AppConfig.create(name) for name in settings.INSTALLED_APPS if not name.startswith("django."))
    configs = apps.get_app_configs() if apps.apps_ready else own
    offered = (getattr(app, "extension", None) for app in configs)
    return tuple(extension for extension in offered if extension is not None)


def of_kind(name: str) -> Extension | None:
    return next((extension for extension in installed() if extension.kind == name), None)


def facts_of(kind: Kind) -> KindFacts:
    extension = of_kind(kind.name)
    return KindFacts.of(kind, extension.install_command if extension else "")
