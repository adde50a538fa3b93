"""Whatever was typed is stored, still on the page, or was discarded by an act that showed it."""

import json
from html.parser import HTMLParser
from itertools import count

import yaml
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.kube import core_path

FIELDS = st.sampled_from(["a", "a", "b"])
words = (f"w{number}x" for number in count())


class Form(HTMLParser):
    """The editor in a browser: its controls' texts, and each choice with the value shown beside it."""

    def __init__(self, html):
        super().__init__()
        self.values, self.offers, self._into = {}, {}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "input" and given.get("type") == "radio":
            self._choice = given["name"], given["value"]
            if "checked" in given:
                self.values[given["name"]] = given["value"]
        elif tag == "input":
            self.values[given["name"]] = given.get("value", "")
        elif tag == "textarea":
            self._into = self.values, given["name"]
        elif tag == "pre" and given.get("id", "").startswith("c-"):
            self._into = self.offers, self._choice

    def handle_data(self, data):
        if self._into:
            self._into[0][self._into[1]] = data.removeprefix("\n")
            self._into = None


def test_typed_text_is_never_lost(kube, namespace, start_dashboard):
    env = {"DASHBOARD_KINDS": "configmaps", "DASHBOARD_EDITABLE_KINDS": "configmaps"}
    session, reached = start_dashboard(role="web", env=env).session(), set()
    session.headers["HX-Request"] = "true"

    class Editing(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            name = next(words)
            self.path, self.url = (
                core_path(namespace, "configmaps", name),
                f"/resources/configmaps/{namespace}/{name}/edit/",
            )
            kube.create(
                core_path(namespace, "configmaps"), {"metadata": {"name": name}, "data": {"a": "0", "b": "0"}}
            )
            self.stored = {"a": "0", "b": "0"}
            self.form = Form(session.get(self.url).text)
            self.typed, self.theirs, self.given_up = {}, {}, set()

        def on_page(self):
            if "yaml" in self.form.values:
                return yaml.safe_load(self.form.values["yaml"])["data"]
            return {field: self.form.values[f'text:["data","{field}"]'] for field in "ab"}

        def press(self, action):
            answer = session.post(self.url, self.form.values | {"do": action})
            assert answer.status_code in (200, 409), answer.text
            self.form = Form(answer.text)
            return answer

        @rule(field=FIELDS)
        def edit(self, field):
            word = self.typed[field] = next(words)
            if "yaml" in self.form.values:
                value = yaml.safe_load(self.form.values["yaml"])
                self.form.values["yaml"] = json.dumps(value | {"data": value["data"] | {field: word}})
            else:
                self.form.values[f'text:["data","{field}"]'] = word

        @rule(field=FIELDS)
        def outside_edit(self, field):
            self.theirs[field] = self.stored[field] = next(words)
            kube.patch(self.path, {"data": {field: self.theirs[field]}})

        @rule(field=FIELDS)
        def collide(self, field):
            self.edit(field)
            self.outside_edit(field)
            self.save()

        @precondition(lambda self: self.form.offers)
        @rule(side=st.sampled_from(["mine", "theirs"]), type_on=st.booleans())
        def choose(self, side, type_on):
            reached.add(side)
            for (name, each), shown in self.form.offers.items():
                if each == side:
                    self.form.values[name] = side
                else:
                    self.given_up.add(shown)
            if type_on:
                self.edit("a")

        @rule()
        def preview(self):
            self.press("preview")
            assert kube.get(self.path)["data"] == self.stored

        @rule()
        def switch_view(self):
            self.press("form" if "yaml" in self.form.values else "yaml")

        @rule()
        def save(self):
            answer, before = self.press("save"), self.stored
            self.stored = kube.get(self.path)["data"]
            if answer.status_code != 200:
                assert self.stored == before and self.form.offers
                return
            reached.add("saved")
            assert not self.form.offers and self.on_page() == self.stored
            for expected in (self.typed, self.theirs):
                assert all(
                    self.stored[field] == word or word in self.given_up for field, word in expected.items()
                )
            self.typed, self.theirs = {}, {}

        @invariant()
        def what_was_typed_is_on_the_page(self):
            assert self.on_page().items() >= self.typed.items()

    # What Hypothesis draws depends on the constants in the source, so each choice is also made on purpose.
    for side in ("mine", "theirs"):
        editing = Editing()
        editing.collide("a")
        editing.choose(side, type_on=False)
        editing.what_was_typed_is_on_the_page()
        editing.save()

    options = settings(derandomize=True, database=None, deadline=None, max_examples=8, stateful_step_count=25)
    run_state_machine_as_test(Editing, settings=options)
    assert reached == {"mine", "theirs", "saved"}
