from pathlib import Path

from django.apps import AppConfig

from dashboard.extensions import Extension
from greetings.actions import actions
from greetings.controller import GreetingController
from greetings.plan import makes


class GreetingsConfig(AppConfig):
    name = "greetings"
    extension = Extension(
        controller=GreetingController,
        crd=Path(__file__).with_name("crd.yaml"),
        samples=Path(__file__).with_name("samples.yaml"),
        columns={"Message": ("spec", "message")},
        actions=actions,
        owns=("configmaps",),
        makes=makes,
        workloads=(Path(__file__).with_name("shop.yaml"), Path(__file__).with_name("shop-update.yaml")),
        second_samples=Path(__file__).with_name("production.yaml"),
    )
