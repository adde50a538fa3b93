"""Plays the catalogue's changes, checks what `wait` says of each, and records their traces.

Then it installs and upgrades the chart: the cases `install` and `upgrade`, of the subject `chart`.
"""

import argparse
import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from dashboard.sandbox import ControlPlane, kubernetes_programs
from tests.e2e import chart, traces
from tests.e2e.case import Needs
from tests.e2e.catalogue import CASES
from tests.e2e.installation import Cluster
from tests.e2e.runner import Runner
from tests.support import CRD, ROOT


def parse(arguments):
    parser = argparse.ArgumentParser("make e2e E2E_ARGS=…", description=__doc__)
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--kubeconfig", type=Path, help="plays the cases that need a node on this cluster")
    where.add_argument("--sandbox", action="store_true", help="plays the others on a sandbox of its own")
    parser.add_argument("cases", nargs="*", metavar="CASE", help="only these cases or subjects")
    parser.add_argument("--registries", action="store_true", help="the node reaches registry.test")
    parser.add_argument(
        "--images",
        nargs=2,
        metavar=("RELEASED", "CURRENT"),
        help=f"NAME:TAG of {chart.RELEASED}'s image and this checkout's; default: built and loaded into kind",
    )
    parser.add_argument(
        "--forward-webhook",
        action="store_true",
        help="for an API server on this machine that cannot reach Services",
    )
    parser.add_argument("--parallel", type=int, default=6, help="cases at once; default: 6")
    parser.add_argument("--traces", type=Path, default=ROOT / ".venv" / "traces", help="where they go")
    parser.add_argument(
        "--record",
        dest="traces",
        action="store_const",
        const=traces.COMMITTED,
        help="replaces the committed traces",
    )
    options = parser.parse_args(arguments)
    if unknown := set(options.cases) - {
        "chart",
        *chart.PLAYS,
        *CASES,
        *(case.subject for case in CASES.values()),
    }:
        parser.error(f"the catalogue has no {', '.join(sorted(unknown))}")
    if options.kubeconfig and not options.kubeconfig.is_file():
        parser.error(f"there is no file {options.kubeconfig}")
    if not all(re.fullmatch(r"[^@]+:[\w.-]+", each) for each in options.images or ()):
        parser.error("--images takes two of NAME:TAG")
    if options.parallel < 1:
        parser.error("--parallel must be 1 or more")
    return options


def select(options):
    """The cases to play, and those that were asked for and need something else."""
    named = (case for name in options.cases for case in CASES.values() if name in (case.name, case.subject))
    asked = list(({case.name: case for case in named} if options.cases else CASES).values())
    if options.kubeconfig:
        able = {Needs.NODE, Needs.CONTAINERS, *([Needs.REGISTRIES] if options.registries else [])}
    elif options.cases and options.traces != traces.COMMITTED:
        able = {Needs.SANDBOX, Needs.NODE}
    else:
        able = {Needs.SANDBOX}
    return [case for case in asked if case.needs in able], [case for case in asked if case.needs not in able]


def select_plays(options, cluster):
    """The chart's cases that were asked for and can be played."""
    asked = [name for name in chart.PLAYS if not options.cases or {name, "chart"} & set(options.cases)]
    if asked and not (options.kubeconfig and (options.images or chart.kind_cluster(cluster))):
        print(f"Left out, for want of a kind cluster and Docker, or of --images: {', '.join(asked)}.")
        return []
    return asked


@contextlib.contextmanager
def sandbox():
    """Its kubeconfig. The Greetings' controller runs beside it."""
    with (
        tempfile.TemporaryDirectory() as folder,
        ControlPlane(Path(folder), crds=[CRD], durable=False, workloads=True) as plane,
    ):
        own = {"KUBECONFIG": str(plane.kubeconfig), "DASHBOARD_DATA_DIR": f"{folder}/data"}
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("DASHBOARD_", "DATABASE_"))
        }
        command = [sys.executable, ROOT / "manage.py", "serve", "--role=controller", "--bind=127.0.0.1:0"]
        with subprocess.Popen(command, env=env | own, stdout=subprocess.DEVNULL) as controller:
            try:
                yield plane.kubeconfig
            finally:
                controller.terminate()


def main(arguments):
    options = parse(arguments)
    cases, left_out = select(options)
    for needs in Needs:
        if names := [case.name for case in left_out if case.needs is needs]:
            print(f"Left out, for want of the {needs.name.lower()}: {', '.join(names)}.")
    kubectl = shutil.which("kubectl") or kubernetes_programs()["kubectl"]
    cluster = Cluster(kubectl, options.kubeconfig)
    plays = select_plays(options, cluster)
    if not cases and not plays:
        return 2
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    wrong = play_catalogue(options, kubectl, cases) if cases else 0
    for name in plays:
        wrong += report(name, chart.play(name, cluster, options.images, options.forward_webhook))
    print(f"{wrong} of {len(cases) + len(plays)} went wrong.")
    return int(wrong > 0)


def play_catalogue(options, kubectl, cases):
    """Returns how many went wrong."""
    with contextlib.ExitStack() as stack:
        runner = Runner(kubectl, options.kubeconfig or stack.enter_context(sandbox()), options.traces)
        stack.callback(runner.clean_up)
        pool = stack.enter_context(ThreadPoolExecutor(options.parallel))
        stack.callback(runner.stopping.set)
        playing = {pool.submit(runner.play, case): case for case in cases}
        return sum(report(playing[future].name, future.result()) for future in as_completed(playing))


def report(name, problems):
    print(f"{'WRONG' if problems else 'right'}  {name}", *problems, sep="\n       ", flush=True)
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
