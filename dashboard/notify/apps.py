from django.apps import AppConfig


class NotifyConfig(AppConfig):
    name = "dashboard.notify"

    def ready(self) -> None:
        from dashboard.history import clusters, verdicts
        from dashboard.notify import incidents

        verdicts.stored.connect(incidents.record)
        clusters.renamed.connect(incidents.follow_renamed)
