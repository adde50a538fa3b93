from contextlib import ExitStack, closing

import pytest

from dashboard.sandbox.processes import Port
from tests.server.scraping import Scraper


@pytest.fixture
def new_scraper():
    with ExitStack() as ports:
        yield lambda: Scraper(ports.enter_context(closing(Port())))
