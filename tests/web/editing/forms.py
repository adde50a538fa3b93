"""The import form, as a browser without JavaScript sends it."""

import html
import re

import yaml

from tests.support.pages import words


def greeting(name, message="Hello", **metadata):
    return {
        "apiVersion": "k8s.test.io/v1alpha1",
        "kind": "Greeting",
        "metadata": {"name": name, **metadata},
        "spec": {"message": message},
    }


class Import:
    """Plans at once. `manifests` is text or a list of objects."""

    def __init__(self, session, manifests="", files=(), **fields):
        self.session, self.fields = session, fields
        text = manifests if isinstance(manifests, str) else yaml.safe_dump_all(manifests)
        self.send("plan", text, files)

    def send(self, action, text, files=()):
        form = self.fields | {"do": action, "text": text.replace("\n", "\r\n")}
        parts = [(name, (None, value)) for name, value in form.items()]
        self.response = self.session.post("/import/", files=parts + [("files", file) for file in files])
        page = self.response.text
        assert self.response.status_code in (200, 422), words(page)
        self.text = html.unescape(re.search(r"<textarea[^>]*>\n(.*)</textarea>", page, re.S)[1])
        self.text = self.text.replace("\r\n", "\n")
        self.fields |= dict(re.findall(r'name="(plan|uploaded)" value="([^"]*)"', page))
        self.outcome = words(page.partition('id="import-outcome"')[2].partition("</form>")[0])
        steps = re.findall(r'<li class="step" data-verdict="([^"]*)">(.*?)</li>', page, re.S)
        names = [words(re.search("<b>(.*?)</b>", step)[1]).rpartition("/")[2] for _, step in steps]
        self.verdicts = {name: verdict for name, (verdict, _) in zip(names, steps, strict=True)}
        self.said = {name: words(step) for name, (_, step) in zip(names, steps, strict=True)}
        return self

    def apply(self, text=None):
        return self.send("apply", text or self.text)


def audited(dashboard, namespace):
    query = "SELECT person, action, name, result FROM history_auditentry WHERE namespace = ?"
    return sorted(dashboard.sql(query, namespace))
