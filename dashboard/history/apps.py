from django.apps import AppConfig


class HistoryConfig(AppConfig):
    name = "dashboard.history"
    verbose_name = "Review"

    def ready(self) -> None:
        from dashboard.history.audit import accounts, pending

        accounts.connect()
        pending.connect()
