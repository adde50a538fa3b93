"""Quantities are read as the API server reads them."""

import subprocess
import sys
from decimal import Decimal

import pytest
from kubernetes.utils import parse_quantity

from dashboard.resources.quantities import exceeds, quantity


@pytest.mark.parametrize(
    ("written", "value"), [("500m", "0.5"), ("1.5Ki", "1536"), ("1e3", "1000"), ("1E", "1e18"), (0.1, "0.1")]
)
def test_a_quantity_has_its_exact_value(written, value):
    assert quantity(written) == Decimal(value)


@pytest.mark.parametrize("written", ["1K", "1_000", "NaN", "Infinity", "1e3Ki", True])
def test_what_only_the_client_takes_is_no_quantity(written):
    assert parse_quantity(written) is not None
    assert quantity(written) is None


def test_a_huge_number_raises_nothing():
    assert exceeds("1e999999999", "1Ei")
    assert quantity("9" * 1_000_000 + "Ei") is None


def test_reading_a_quantity_does_not_import_the_client():
    code = (
        "import sys; from dashboard.resources.quantities import quantity;"
        "assert quantity('1k') == 1000 and 'kubernetes' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
