"""Import and export, on the CRDs of real operators."""

import pytest

from tests.corpus.test_editor import SPECS, served  # noqa: F401
from tests.support import wait_for
from tests.transfer.forms import Import


@pytest.mark.parametrize("kind", SPECS)
def test_a_real_kind_makes_the_round_trip(served, module_kube, kind):  # noqa: F811
    dashboard, crds = served
    session, crd = dashboard.session(), crds[kind]
    wait_for(lambda: session.get(f"/resources/{kind}/new/").ok)
    version = next(each["name"] for each in crd["versions"] if each["storage"])
    header = {"apiVersion": f"{crd['group']}/{version}", "kind": crd["names"]["kind"]}
    manifest = header | {"metadata": {"name": "a"}, "spec": SPECS[kind]}
    assert Import(session, [manifest]).apply().verdicts == {"a": "created"}

    printed, exported = (
        module_kube.kubectl("get", kind, "-o", "yaml"),
        session.get(f"/resources/{kind}/export/"),
    )
    for same in ([manifest], printed, exported.text):
        assert Import(session, same).verdicts == {"a": "unchanged"}
    module_kube.kubectl("delete", kind, "a")
    assert Import(session, printed).apply().verdicts == {"a": "created"}
    module_kube.kubectl("delete", kind, "a")
    module_kube.kubectl("apply", "-f", "-", input=exported.text)
    assert Import(session, [manifest]).verdicts == {"a": "unchanged"}
