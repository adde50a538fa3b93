"""Schema to form and back, without a server."""

from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.resources.manifests.field_errors import FieldError, locate
from dashboard.resources.paths import same
from dashboard.resources.schema import Schema
from dashboard.services.editing.drafts import Draft
from dashboard.web.editing.editor import posted, tree
from dashboard.web.editing.editor.controls import encode

STRING = {"type": "string"}
FIELDS = {
    "text": STRING,
    "line": {"type": "string", "maxLength": 63},
    "count": {"type": "integer"},
    "ratio": {"type": "number"},
    "port": {"x-kubernetes-int-or-string": True},
    "on": {"type": "boolean"},
    "mode": {"type": "string", "enum": ["", "no"]},
    "list": {"type": "array", "items": STRING},
    "map": {"type": "object", "additionalProperties": {"type": "object", "additionalProperties": STRING}},
    "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    "next": {"allOf": [{"$ref": "#/components/schemas/Spec"}], "description": "Recursive."},
}
SCHEMA = Schema(
    {"properties": {"spec": {"$ref": "#/components/schemas/Spec"}}},
    {"Spec": {"type": "object", "properties": FIELDS}},
)


def draft_of(spec):
    value = {"metadata": {"name": "a"}, "spec": spec}
    return Draft(value, value, uid="1", opened={("spec",)})


def nodes(draft, schema=SCHEMA):
    return {node.field: node for root in tree.build(schema, draft, True).nodes for node in root.walk()}


def as_a_browser_posts(text, multiline):
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\ufffd")
    return text.replace("\n", "\r\n" if multiline else "")


def submit(draft, typed=None, keys=None, do="save"):
    data = {"do": do}
    for field, node in nodes(draft).items():
        if node.key is not None:
            data[encode("key", node.path)] = as_a_browser_posts((keys or {}).get(field, node.key), False)
        if not node.group:
            text = (typed or {}).get(field, node.text)
            data[node.name] = as_a_browser_posts(text, node.widget in ("text", "yaml"))
    posted.absorb(draft, data, SCHEMA)
    return draft.value["spec"]


strings = st.text(' \r\n\t\0\x85"a1😀', max_size=5) | st.sampled_from(["no", "0123", "null", "80"])
anything = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.just(0.1) | strings,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(strings, inner, max_size=2),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.dictionaries(st.sampled_from([*FIELDS, "unknown"]), strings | anything))
def test_an_untouched_draft_survives_both_views_whatever_it_holds(spec):
    draft = draft_of(spec)
    assert same(submit(draft, do="yaml"), spec)
    posted.absorb(draft, {"yaml": as_a_browser_posts(draft.yaml, True), "do": "form"}, SCHEMA)
    assert not draft.dirty


def test_unset_empty_and_false_are_three_things():
    draft = draft_of({"text": "a", "line": "b", "count": 1, "on": True})
    typed = {"spec.text": "", "spec.count": "", "spec.on": "false", "spec.mode": '""'}
    assert submit(draft, typed, do=encode("remove", ("spec", "line"))) == {
        "text": "",
        "on": False,
        "mode": "",
    }
    assert submit(draft, do=encode("set", ("spec", "line")))["line"] == ""
    assert submit(draft, do=encode("set", ("spec", "list")))["list"] == []
    assert "on" not in submit(draft, {"spec.on": ""})


def test_typed_values_get_the_type_of_their_field():
    typed = {"spec.text": " 0123 ", "spec.count": "9007199254740993", "spec.ratio": ".5", "spec.free": "a: n"}
    expected = {"text": " 0123 ", "count": 9007199254740993, "ratio": 0.5, "free": {"a": False}}
    assert submit(draft_of({}), typed) == expected
    for text, port in [("80", 80), ('"80"', "80"), ("25%", "25%")]:
        assert submit(draft_of({}), {"spec.port": text}) == {"port": port}


def test_an_edited_text_keeps_its_line_ends():
    assert submit(draft_of({"text": "a\r\nb"}), {"spec.text": "a\nc"}) == {"text": "a\r\nc"}
    assert submit(draft_of({"text": "a\nb"}), {"spec.text": "a\nc"}) == {"text": "a\nc"}


def test_text_that_cannot_be_read_stays_beside_its_problem_and_so_does_the_rest():
    draft = draft_of({})
    submit(draft, {"spec.count": "many", "spec.text": "kept"}, do="yaml")
    shown = nodes(draft)
    assert (draft.view, shown["spec.count"].text, shown["spec.text"].text) == ("form", "many", "kept")
    assert shown["spec.count"].problems == ["Enter a whole number, such as 3."]


def test_keys_can_be_swapped_and_renamed_while_a_button_inside_is_pressed():
    draft = draft_of({"map": {"a": {"x": "1"}, "b": {}}})
    keys = {"spec.map.a": "b", "spec.map.b": "a", "spec.map.a.x": "y"}
    spec = submit(draft, keys=keys, do=encode("add", ("spec", "map", "a")))
    assert spec == {"map": {"b": {"y": "1", "": ""}, "a": {}}}
    posted.settle(draft)
    assert draft.value["spec"] == {"map": {"b": {"y": "1"}, "a": {}}}


def test_two_entries_with_one_key_lose_neither():
    draft = draft_of({"map": {"a": {"x": "1"}, "b": {}}})
    assert submit(draft, keys={"spec.map.a": "b"}) == {"map": {"a": {"x": "1"}, "b": {}}}
    assert [problem.field for problem in draft.problems] == ["spec.map.a"]


def test_optional_branches_are_not_built_until_they_are_asked_for():
    draft = draft_of({"text": "a"})
    draft.opened.clear()
    assert [field for field in nodes(draft) if field.startswith("spec.")] == ["spec.text"]
    submit(draft, do=encode("toggle", ("spec",)))
    assert nodes(draft)["spec.next"].children == []
    submit(draft, do=encode("set", ("spec", "next")))
    assert nodes(draft)["spec.next.next"].help == ["Recursive."]


def test_a_complaint_reveals_its_field():
    draft = draft_of({})
    draft.opened.clear()
    draft.problems = [FieldError("Required value", ("spec", "count")), FieldError("No.")]
    assert nodes(draft)["spec.count"].problems == ["Required value"]
    assert tree.build(SCHEMA, draft, True).unplaced == [FieldError("No.")]


def test_a_field_is_found_although_its_key_has_dots():
    value = {"spec": {"map": {"a.b/c": [{"d": 1}]}}}
    for field in ("spec.map.a.b/c[0].d", "spec.map[a.b/c][0].d"):
        assert locate(field, value) == ("spec", "map", "a.b/c", 0, "d")
