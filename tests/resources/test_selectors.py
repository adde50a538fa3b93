import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.resources.selectors import MAX_LENGTH, SelectorError, parse
from tests.support.kube import core_path

OBJECTS = {
    "web": {"app": "web", "size": "10", "example.com/tier": "front"},
    "db": {"app": "db", "size": "007", "in": "notin"},
    "blank": {"app": "", "size": "big"},
    "bare": {},
}
SELECTED = {
    " ": "web db blank bare",
    "app=web": "web",
    " app == web ": "web",
    "app!=web": "db blank bare",
    "app=": "blank",
    "app!=,size": "web db",
    "app in (web, db)": "web db",
    "app in(web,)": "web blank",
    "app in ()": "blank",
    "app in (db,,web)": "web db blank",
    "app in (db,,,)": "db blank",
    "app notin (web,db)": "blank bare",
    "app": "web db blank",
    "! app": "bare",
    "size>7": "web",
    "size<10": "db",
    "example.com/tier=front,app": "web",
    "in in (notin)": "db",
    "app=web,app=db": "",
}
REFUSED = {
    "app=web,": "ends where it needs a label's name",
    "=web": "has '=' where it needs a label's name",
    "app web": "one of =, !=, in",
    "app=web db": "a comma between",
    "app===web": "a comma between",
    "!app=web": "a comma between",
    "app in web": "a list in parentheses",
    "app in (web": "closing parenthesis",
    "app in (a b)": "closing parenthesis",
    "app in (a,,)": "after two commas",
    "size>big": "whole number",
    "size>-1": "whole number",
    "size>=1": "whole number",
    "size>9223372036854775808": "whole number",
    "app=wéb": "not a label's value",
    "app=" + "x" * 64: "not a label's value",
    "-app": "not a label's name",
    "Example.com/tier": "domain in lower case",
    "a/b/c": "domain in lower case",
    "/tier": "domain in lower case",
}


def select(text):
    selector = parse(text)
    return [name for name, labels in OBJECTS.items() if selector.matches(labels)]


@pytest.mark.parametrize(("text", "names"), SELECTED.items())
def test_it_selects_as_kubectl_does(text, names):
    assert select(text) == names.split()


@pytest.mark.parametrize(("text", "words"), REFUSED.items())
def test_a_mistake_is_named(text, words):
    with pytest.raises(SelectorError, match=words):
        parse(text)


def test_an_overlong_selector_is_refused():
    with pytest.raises(SelectorError, match=f"longer than {MAX_LENGTH}"):
        parse("a," * MAX_LENGTH + "a")


def test_only_an_empty_selector_is_falsy():
    assert not parse("")
    assert parse("!a")


NAMES = st.sampled_from(["a", "b", "in", "1", "20"])
LABELS = st.dictionaries(NAMES, NAMES)
FORMS = st.sampled_from(["{0}", "!{0}", "{0}={1}", "{0}!={1}", "{0} in ({1},b)", "{0} notin ({1})", "{0}>1"])
REQUIREMENTS = st.lists(st.builds(str.format, FORMS, NAMES, NAMES), max_size=4)
quick = settings(derandomize=True, deadline=None)


@quick
@given(REQUIREMENTS, LABELS)
def test_a_comma_means_and(requirements, labels):
    assert parse(",".join(requirements)).matches(labels) == all(
        parse(r).matches(labels) for r in requirements
    )


@quick
@given(REQUIREMENTS)
def test_order_and_spacing_make_no_other_selector(requirements):
    assert len({parse(",".join(requirements)), parse(" ,\t".join(reversed(requirements)))}) == 1


@quick
@given(NAMES, NAMES, LABELS)
def test_each_negation_selects_the_rest(key, value, labels):
    for yes, no in ("{0}", "!{0}"), ("{0}={1}", "{0}!={1}"), ("{0} in ({1})", "{0} notin ({1})"):
        assert parse(yes.format(key, value)).matches(labels) != parse(no.format(key, value)).matches(labels)


@quick
@given(st.text() | st.text("ain1 =!<>(),/."), st.dictionaries(NAMES, st.text()))
def test_any_text_is_a_selector_or_a_selector_error(text, labels):
    try:
        assert parse(text).matches(labels) in (True, False)
    except SelectorError as error:
        assert str(error).endswith(".")


def test_it_agrees_with_the_api_server(kube, namespace):
    path = core_path(namespace, "podtemplates")
    template = {"spec": {"containers": [{"name": "c", "image": "none"}]}}
    for name, labels in OBJECTS.items():
        kube.create(path, {"metadata": {"name": name, "labels": labels}, "template": template})

    def theirs(text):
        response = kube.request("GET", path, labelSelector=text)
        if response.status_code == 400:
            return "refused"
        return {item["metadata"]["name"] for item in response.json()["items"]}

    def ours(text):
        try:
            return set(select(text))
        except SelectorError:
            return "refused"

    dice = random.Random(1)
    starts = ["app", "size", "!", "app=", "size>", "app in (", "app notin (web"]
    pieces = ["app", "web", "in", "7", " ", ",", ",", ")", ")", "(", "=", "!=", "!", "<"]
    generated = [
        dice.choice(starts) + "".join(dice.choices(pieces, k=dice.randint(1, 3))) for _ in range(300)
    ]
    texts = {*SELECTED, *REFUSED, *generated}
    assert {text: ours(text) for text in texts} == {text: theirs(text) for text in texts}
