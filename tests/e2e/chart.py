"""The chart and the image in real Pods: a new installation, and an upgrade from the last release."""

import contextlib
import re
import secrets
import shutil
import subprocess
import tempfile
import time
import traceback
from pathlib import Path

from playwright.sync_api import Error, expect, sync_playwright

from tests.deploy.helm import CHART
from tests.e2e.installation import CRD, PATIENCE, Installation
from tests.support import ROOT, assert_no_traceback, wait_for
from tests.support.browser import launch
from tests.support.kube import API_VERSION
from tests.support.pages import detail, go_live, health
from tests.web.editing.pages import control, press

RELEASED = "e52a159"
PAGE_SECONDS = 180
WRITERS = {"writers": {"enabled": True}}


class Visit:
    """A person with one page open, on the Greeting `a`."""

    def __init__(self, site, page):
        self.site, self.page, self.messages = site, page, []
        greeting = {"apiVersion": API_VERSION, "kind": "Greeting", "metadata": {"name": "a"}}
        site.cluster.create(greeting | {"spec": {"message": "Hello"}}, "-n", site.namespace)
        command = "greetings-dashboard", "signinlink", "admin", "--superuser"
        link = site.kubectl("exec", f"deployment/{site.name}-web", "--", *command).split()[-1]
        self._go(link)
        self.open()
        expect(health(page)).to_have_text("Ready")
        say(f"Signed in through {site.ingress_class or 'a port-forward, as there is no ingress controller'}")

    def open(self):
        self._go(self.site.url + detail(self.site.namespace, "a"))
        go_live(self.page)

    def edit_in_the_page(self, message):
        control(self.page, "spec.message").fill(message)
        press(self.page, "Save")
        self.sees_published(message)

    def edit_with_kubectl(self, message, user="kim"):
        patch = f'{{"spec": {{"message": "{message}"}}}}'
        self.site.kubectl(
            "patch", "greeting/a", "--type=merge", "-p", patch, f"--as={user}", "--as-group=system:masters"
        )

    def sees_published(self, message):
        """Without a reload, from the controller's Pod through the API server and the web Pod."""
        self.messages.append(message)
        expect(
            self.page.get_by_text(f"Generation {len(self.messages) + 1} is published").first
        ).to_be_visible()
        expect(self.page.get_by_text(message).first).to_be_visible()
        assert self.page.evaluate("window.neverReloaded")
        assert self.site.kubectl("get", "configmap/greeting-a", "-o", "jsonpath={.data.message}") == message
        say(f"Saw {message!r} live")

    def is_named(self, user):
        """A new route to the webhook needs a moment, and a write that misses it goes unnamed."""
        for number in range(3):
            self.edit_with_kubectl(message := f"Word {number} of {user}", user)
            self.sees_published(message)
            with contextlib.suppress(AssertionError):
                expect(self.page.locator(".person", has_text=user).first).to_be_visible(timeout=20_000)
                return say(f"The page names {user}, whom the API server reported")
        raise AssertionError(f"The page does not name {user}.")

    def finds_all_history(self, *people):
        """With the session of the first sign-in."""
        self.open()
        for message in self.messages:
            expect(self.page.locator("#timeline").get_by_text(message).first).to_be_attached()
        for person in people:
            expect(self.page.locator(".person", has_text=person).first).to_be_attached()
        say(f"The session and all {len(self.messages)} edits are kept")

    def _go(self, url):
        def answers():
            with contextlib.suppress(Error):
                return self.page.goto(url).ok

        wait_for(answers, PAGE_SECONDS)


def install(site, page, released, images):
    site.deploy(CHART, images[1], kinds=["greetings.k8s.test.io", "@workloads"], **WRITERS)
    visit = Visit(site, page)
    visit.edit_in_the_page("From the page")
    visit.is_named("kim")
    page.goto(f"{site.url}/resources/deployments.apps/{site.namespace}/{site.name}-web/")
    expect(health(page)).to_have_text("Ready")
    uninstall(site, visit)


def upgrade(site, page, released, images):
    site.deploy(released / "deploy" / "chart", images[0])
    visit = Visit(site, page)
    visit.edit_in_the_page("Before the upgrade")

    verdicts = {
        each["name"]: each["verdict"]
        for each in site.deploy(CHART, images[1], **WRITERS)
        if each["kind"] == "Deployment"
    }
    assert verdicts == {f"{site.name}-{role}": "effective" for role in ("web", "controller")}, verdicts
    visit.finds_all_history("admin")
    visit.edit_in_the_page("After the upgrade")
    visit.is_named("kim")

    assert_no_traceback(site.logs())
    site.kubectl("delete", "pods", "-l", "app.kubernetes.io/component=web", "--force", "--grace-period=0")
    visit.edit_with_kubectl("While web was away")
    say("Killed the web Pod, and a write went through")
    site.wait(f"deployment/{site.name}-web")
    site.follow_pods()
    visit.sees_published("While web was away")
    visit.is_named("lee")
    visit.finds_all_history("admin", "kim", "lee")
    uninstall(site, visit)


def uninstall(site, visit):
    assert_no_traceback(site.logs())
    restarts = site.kubectl("get", "pods", "-o", "jsonpath={..restartCount}").split()
    assert set(restarts) == {"0"}, f"Containers were restarted: {restarts}"
    site.uninstall()
    visit.edit_with_kubectl("After the end")
    wait_for(lambda: not site.kubectl("get", "pods", "-o", "name"), PATIENCE)
    assert not site.cluster.has(site.webhook)
    site.kubectl("get", CRD, "greeting/a", "configmap/greeting-a", f"persistentvolumeclaim/{site.name}-data")
    say("Uninstalled. The CRD, the Greeting, its ConfigMap and the volume stay")


PLAYS = {"install": install, "upgrade": upgrade}


def kind_cluster(cluster):
    """Its name, if images can be built here and loaded into it."""
    found = re.fullmatch(r"kind-(.+)", cluster.kubectl("config", "current-context").strip())
    return found[1] if found and shutil.which("kind") and shutil.which("docker") else None


def play(name, cluster, images, forward_webhook):
    """What went wrong. Without `images`, the released one and this checkout's are built for kind."""
    with contextlib.ExitStack() as stack:
        site = None
        try:
            released = (
                _check_out(Path(stack.enter_context(tempfile.TemporaryDirectory())))
                if name == "upgrade"
                else None
            )
            images = images or [each and _build(each, kind_cluster(cluster)) for each in (released, ROOT)]
            site = Installation(cluster, stack, forward_webhook)
            browser = stack.enter_context(contextlib.closing(launch(stack.enter_context(sync_playwright()))))
            # The ingress controller shows its default certificate.
            page = browser.new_context(ignore_https_errors=True).new_page()
            page.set_default_timeout(PAGE_SECONDS * 1000)
            expect.set_options(timeout=PAGE_SECONDS * 1000)
            PLAYS[name](site, page, released, images)
        except (AssertionError, Error, subprocess.CalledProcessError):
            return [traceback.format_exc(), site.logs() if site else ""]
    return []


def say(text):
    print(f"       {time.strftime('%H:%M:%S')} {text}.", flush=True)


def _check_out(folder):
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASED], capture_output=True)
    assert archive.returncode == 0, (
        f"This checkout lacks the release {RELEASED}. Run `git fetch --unshallow`."
    )
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def _build(folder, kind):
    image = f"greetings-dashboard:e2e-{secrets.token_hex(3)}"
    subprocess.run(["docker", "build", "--tag", image, folder], check=True)
    try:
        subprocess.run(["kind", "load", "docker-image", "--name", kind, image], check=True)
    finally:
        subprocess.run(["docker", "image", "rm", "--no-prune", image], stdout=subprocess.DEVNULL)
    return image
