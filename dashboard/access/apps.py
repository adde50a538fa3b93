from typing import TYPE_CHECKING

from django.apps import AppConfig

if TYPE_CHECKING:
    from dashboard.runtime import Runtime


class AccessConfig(AppConfig):
    name = "dashboard.access"
    verbose_name = "Access"

    def start(self, runtime: "Runtime") -> None:
        from dashboard.access.namespaces import Namespaces

        runtime.service(Namespaces)
