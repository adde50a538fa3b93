import pytest

from tests.greetings.helpers import catch_up
from tests.support import assert_no_traceback


@pytest.fixture(scope="module")
def controller(kube, module_proxy, start_module_dashboard):
    """One `serve --role controller` for the module, behind `faults`."""
    process = start_module_dashboard(module_proxy, role="controller", database=None)
    catch_up(kube)
    return process


@pytest.fixture
def faults(module_proxy, controller):
    yield module_proxy
    module_proxy.recover()
    assert_no_traceback(controller.log)
