"""A dashboard's metrics, as a scraper reads them."""

from prometheus_client.parser import text_string_to_metric_families

from tests.support.dashboard import Session


class Scraper:
    def __init__(self, port):
        self.address = f"127.0.0.1:{port.number}"
        self.env = {"DASHBOARD_METRICS_BIND": self.address}

    def get(self, path):
        with Session(f"http://{self.address}") as session:
            return session.get(path)

    def families(self):
        return list(text_string_to_metric_families(self.get("/metrics").text))

    def __call__(self, name, /, **labels):
        """The sum of the matching samples; None if there are none."""
        values = [
            sample.value
            for family in self.families()
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None
