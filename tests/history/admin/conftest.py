import pytest

from tests.history.conftest import database  # noqa: F401 (both databases, as for history)


@pytest.fixture(scope="module")
def dashboard(start_module_dashboard, database):  # noqa: F811
    kinds = {"DASHBOARD_KINDS": "greetings.k8s.test.io,configmaps"}
    return start_module_dashboard(role="web", env=database.env | kinds)
