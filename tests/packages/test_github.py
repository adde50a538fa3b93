"""The action and the workflows, as far as they run without GitHub and Docker."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from dashboard import __version__
from dashboard.sandbox import fetch
from tests.deploy.helm import helm
from tests.support import ROOT
from tests.support.dashboard import MANAGE, environment

pytestmark = pytest.mark.server


def run_step(steps, name, folder, **variables):
    """Its exit code and what it prints, with the shell's options that GitHub uses."""
    (script,) = (each["run"] for each in steps if each.get("name") == name)
    files = {"GITHUB_OUTPUT": folder / "output", "GITHUB_ENV": folder / "env", "RUNNER_TEMP": folder}
    path = f"{Path(sys.executable).parent}:{fetch('kubernetes-helm')}:{os.defpath}"
    env = environment(PATH=path, HOME=folder, KUBECONFIG=folder / "none", **files, **variables)
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script], env=env, cwd=folder, capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


def test_actionlint_accepts_the_workflows():
    workflows = sorted((ROOT / ".github/workflows").iterdir())
    done = subprocess.run(
        [fetch("actionlint") / "actionlint", *workflows], cwd=ROOT, capture_output=True, text=True
    )
    assert (len(workflows), done.returncode) == (3, 0), done.stdout


@pytest.mark.parametrize(
    ("command", "arguments", "said"),
    [
        ("plan", "-f 'a $(touch ran) b'", "::error title=No prediction::a $(touch ran) b cannot be read"),
        ("wait", "-f 'open", "No closing quotation"),
        ("serve", "", "must be plan or wait"),
    ],
)
def test_the_action_expands_nothing_and_tells_the_exit_code(tmp_path, command, arguments, said):
    (folder := tmp_path / "greetings-dashboard/bin").mkdir(parents=True)
    for name, program in [("python", MANAGE[:1]), ("greetings-dashboard", MANAGE)]:
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(program)} "$@"\n')
        (folder / name).chmod(0o755)
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    code, told = run_step(
        steps, "Judge", tmp_path, COMMAND=command, ARGUMENTS=arguments, GITHUB_ACTIONS="true"
    )
    assert (code, (tmp_path / "output").read_text()) == (2, "exit-code=2\n")
    assert said in told and not (tmp_path / "ran").exists()


def test_a_release_needs_its_tag_and_its_chart_names_its_image(tmp_path):
    steps = yaml.safe_load((ROOT / ".github/workflows/release.yml").read_text())["jobs"]["publish"]["steps"]
    for name in ("manage.py", "deploy"):
        (tmp_path / name).symlink_to(ROOT / name)
    given = {"REGISTRY": "registry.example/ops", "VERSION": __version__}
    tags = ("v9", f"v{__version__}")
    assert [run_step(steps, "Check the tag", tmp_path, GITHUB_REF_NAME=tag, **given)[0] for tag in tags] == [
        1,
        0,
    ]
    assert run_step(steps, "Build the chart", tmp_path, **given)[0] == 0
    values = yaml.safe_load(helm("show", "values", tmp_path / f"dist/greetings-dashboard-{__version__}.tgz"))
    assert values["image"]["repository"] == "registry.example/ops/greetings-dashboard"
