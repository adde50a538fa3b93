"""A dashboard under test can be reached by session, socket and browser, and its page errors are noticed."""

import subprocess
import sys

import psutil

from tests.support import ROOT, wait_for
from tests.support.dashboard import environment, manage
from tests.support.processes import living


def test_sessions_and_sockets_stay_signed_in_over_a_restart(kube, namespace, dashboard):
    kube.create_greeting(namespace, "one", "Still here")
    assert dashboard.session(None).get("/", allow_redirects=False).status_code == 302
    dashboard.session()
    dashboard.restart()
    assert dashboard.session().get("/", allow_redirects=False).status_code == 200
    with dashboard.socket(f"/resources/greetings.k8s.test.io/?namespace={namespace}") as socket:
        socket.wait_for_text("Still here")
    kube.wait_ready(namespace, "one")


def test_only_unexpected_console_errors_count(dashboard, open_page):
    page = open_page(dashboard, "/", expected_errors=["declared"])
    page.evaluate("console.error('declared'); console.error('surprise')")
    [error] = wait_for(lambda: page.title() and open_page.errors)
    assert "surprise" in error
    open_page.errors.clear()


def test_a_forked_command_has_its_own_input_environment_and_exit_status(tmp_path):
    script = "import os, sys; print(input(), os.environ['WORD']); sys.exit('the end')"
    env = environment(DASHBOARD_DATA_DIR=tmp_path, WORD="é")
    result = manage("shell", "--no-imports", "-c", script, env=env, input="typed\n", check=False)
    assert (result.returncode, result.stdout, result.stderr) == (1, "typed é\n", "the end\n")


def test_a_fork_does_not_outlive_the_tests(tmp_path):
    (tmp_path / "sleeper.py").write_text("import time; time.sleep(600)")
    owner = """
import os, sys
from tests.support.forking import Fork
print(Fork(sys.argv[1:], {}, ".", [open(os.devnull, "r+")] * 3).pid, flush=True)
input()
"""
    command = [sys.executable, "-c", owner, tmp_path / "sleeper.py"]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        fork = psutil.Process(int(process.stdout.readline()))
        family = [fork, *psutil.Process(process.pid).children(recursive=True)]
        assert living([fork])
        process.kill()
    wait_for(lambda: not living(family))
