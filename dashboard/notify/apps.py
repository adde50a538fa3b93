from django.apps import AppConfig


class NotifyConfig(AppConfig):
    name = "dashboard.notify"

    def ready(self) -> None:
        from dashboard.history.changes import verdicts
        from dashboard.history.record import clusters
        from dashboard.notify import incidents

        verdicts.stored.connect(incidents.record)
        clusters.renamed.connect(incidents.follow_renamed)
