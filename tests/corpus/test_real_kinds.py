"""The generated form, import and export, on the CRDs of real operators."""

import html
import re

import pytest
import yaml

from tests.support import wait_for
from tests.web.editing.forms import Import
from tests.web.editing.pages import post

SPECS = {
    "applications.argoproj.io": {"project": "p", "destination": {}, "source": {"repoURL": "r", "helm": {}}},
    "certificates.cert-manager.io": {
        "secretName": "no",
        "issuerRef": {"name": "0123"},
        "dnsNames": ["a.test"],
    },
    "clusterissuers.cert-manager.io": {"selfSigned": {}},
    "httproutes.gateway.networking.k8s.io": {"rules": [{"backendRefs": [{"name": "a", "port": 80}]}]},
    "kustomizations.kustomize.toolkit.fluxcd.io": {
        "interval": "5m",
        "prune": False,
        "sourceRef": {"kind": "GitRepository", "name": "a"},
    },
    "prometheuses.monitoring.coreos.com": {
        "containers": [{"name": "a", "resources": {"limits": {"cpu": "1", "memory": 1}}}],
        "ruleSelector": {},
    },
}


@pytest.fixture(scope="module")
def served(corpus, module_kube, start_module_dashboard):
    crds = {}
    for file in sorted((corpus / "crds").glob("*.yaml")):
        crd = module_kube.apply(file)
        crds[crd["metadata"]["name"]] = crd["spec"]
    kinds = ",".join(crds)
    env = {"DASHBOARD_KINDS": kinds, "DASHBOARD_EDITABLE_KINDS": kinds}
    return start_module_dashboard(module_kube, role="web", env=env), crds


@pytest.fixture(params=SPECS)
def kind(request, served, module_kube):
    """One of the kinds, of which the test makes the object "a"."""
    yield request.param
    module_kube.kubectl("delete", request.param, "a", "--ignore-not-found")


def test_a_real_kind_is_created_and_survives_an_untouched_save(served, module_kube, open_page, kind):
    dashboard, crds = served
    session, url = dashboard.session(), f"/resources/{kind}/new/"
    wait_for(lambda: session.get(url).ok)
    blank = session.get(url)
    assert len(blank.content) < 40_000
    manifest = {"metadata": {"name": "a", "namespace": "default"}, "spec": SPECS[kind]}
    created = post(
        session, url, post(session, url, blank, do="yaml"), do="save", yaml=yaml.safe_dump(manifest)
    )
    if asked := re.search(r'name="overruled" value="([^"]*)"', created.text):  # a route to no Service
        again = {"overruled": html.unescape(asked[1]), "yaml": yaml.safe_dump(manifest)}
        created = post(session, url, created, do="save", **again)
    assert created.url.endswith("/a/"), created.text

    mark = module_kube.mark()
    page = open_page(dashboard, f"{created.url}edit/")
    for view in ("YAML", "Form"):
        page.get_by_role("button", name="Save").click()
        page.get_by_text("No changes.").wait_for()
        page.get_by_role("button", name=view, exact=True).click()
        page.get_by_role("button", name=view, exact=True, pressed=True).wait_for()
    assert module_kube.writes(since=mark, resource=crds[kind]["names"]["plural"]) == []


def test_a_real_kind_makes_the_round_trip(served, module_kube, kind):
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
