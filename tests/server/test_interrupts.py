"""Ctrl-C ends a command quietly, however early it comes."""

import signal
import subprocess
import sys

import pytest

from tests.support import ROOT
from tests.support.dashboard import environment

# The real entry point, which gets a real SIGINT at the moment when it imports a given module.
INTERRUPTED = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
module = sys.argv.pop(1)
sys.addaudithook(lambda event, args: event == "import" and args[0] == module and os.kill(os.getpid(), 2))
from dashboard.cli import main
main()
"""


def run(tmp_path, module, *command):
    return subprocess.run(
        [sys.executable, "-c", INTERRUPTED, module, *command],
        env=environment(DASHBOARD_DATA_DIR=tmp_path),
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=120,
    )


@pytest.mark.parametrize("module", ["django", "platformdirs", "twisted"])
def test_ctrl_c_during_the_imports_prints_nothing(tmp_path, module):
    result = run(tmp_path, module, "serve", "--bind", "127.0.0.1:0")
    assert (result.returncode, result.stderr) == (-signal.SIGINT, "")


def test_a_command_that_has_begun_gets_to_clean_up(tmp_path):
    script = "try:\n import wave, time; time.sleep(60)\nfinally:\n print('cleaned up')"
    result = run(tmp_path, "wave", "shell", "--no-imports", "-c", script)
    assert (result.returncode, result.stdout, result.stderr) == (130, "cleaned up\n", "")
