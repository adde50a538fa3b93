from pathlib import Path

import pytest

KINDS = "greetings.k8s.test.io,gadgets.editor.test,configmaps,deployments.apps"


@pytest.fixture(scope="module")
def editor(kube, start_module_dashboard):
    """Pages without a controller, for Greetings, built-in kinds and a kind with every sort of field."""
    kube.apply(Path(__file__).with_name("gadgets.yaml"))
    env = {"DASHBOARD_KINDS": f"{KINDS},services", "DASHBOARD_EDITABLE_KINDS": KINDS}
    return start_module_dashboard(kube, role="web", env=env)
