"""What a start leaves out, and that nothing is lost by it."""

import subprocess
import sys

from dashboard.sandbox.credentials import Credentials
from tests.support import ROOT
from tests.support.dashboard import environment

REPORTING = """
import atexit, sys
from dashboard.cli import main

@atexit.register
def report():
    import ssl
    from aiohttp.connector import _SSL_CONTEXT_VERIFIED as context
    from dashboard import extensions

    print(*(each.kind for each in extensions.installed()))
    print(sorted({"aiohttp_socks", "django.db.models", "django.template", "twisted"} & sys.modules.keys()))
    print(context.cert_store_stats()["x509_ca"])
    context.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="localhost")
    print(context.cert_store_stats()["x509_ca"], ssl.create_default_context().cert_store_stats()["x509_ca"])

main()
"""


def test_wait_sets_up_no_django_and_reads_the_systems_authorities_only_for_a_handshake(tmp_path):
    keys = Credentials(tmp_path)
    keys.ensure()
    result = subprocess.run(
        [sys.executable, "-c", REPORTING, "wait", "deployment/web", "--kubeconfig", tmp_path / "none"],
        env=environment(DASHBOARD_DATA_DIR=tmp_path, SSL_CERT_FILE=keys.ca),
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "There is no kubeconfig" in result.stderr
    assert result.stdout.splitlines() == ["greetings.k8s.test.io", "[]", "0", "1 1"]
