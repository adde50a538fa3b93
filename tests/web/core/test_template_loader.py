"""Templates lose their indentation on loading, and nothing that a browser would show."""

from pathlib import Path

import pytest
from django.template import Context, Engine
from django.template.loader import get_template, render_to_string

from dashboard.resources.diff.fields import FieldDiff
from dashboard.web.core.template_loader import trim


def render(source, **context):
    return Engine().from_string(trim(source)).render(Context(context))


def test_no_space_is_left_beside_a_block():
    source = "<tr>\n  <td>\n    <a>{{ name }}</a>\n  </td>\n</tr>\n"
    assert render(source, name="welcome") == "<tr><td><a>welcome</a></td></tr>"


def test_a_line_break_still_separates_words():
    source = "<p>\n  held by\n  <b>a</b>\n  {% if ours %}(ours){% endif %}\n  for now\n</p>"
    assert render(source, ours=True) == "<p>held by <b>a</b> (ours) for now</p>"
    assert render(source, ours=False) == "<p>held by <b>a</b> for now</p>"


def test_a_condition_within_a_line_leaves_the_space_after_it():
    source = "{% if a %}a{% endif %}b{% if c %}<br>{% endif %}\nd"
    assert render(source) == "b d"


def test_an_element_with_nothing_to_show_is_empty():
    source = """
        <div>
          {# Why. #}
          {% for each in items %}
            <a>{{ each }}</a>
          {% endfor %}
          {% if more %}<a>More</a>{% endif %}
          {% if less %}<a>Less</a>{% endif %}
        </div>
    """
    assert render(source) == "<div></div>"


def test_attributes_are_joined_by_one_space():
    source = '<div id="a"{% if count > 1 %} hidden{% endif %}\n     class="b">\n  text\n</div>'
    assert render(source, count=2) == '<div id="a" hidden class="b">text</div>'


@pytest.mark.parametrize("name", ["pre", "textarea", "script"])
def test_preformatted_content_is_kept(name):
    content = "\n  one <b\n  two>\n\n"
    assert render(f'<{name}\n  id="a">{content}</{name}>') == f'<{name} id="a">{content}</{name}>'


def test_values_are_not_trimmed():
    assert render("<dd>\n  {{ note }}\n</dd>", note=" a\n  b\n") == "<dd> a\n  b\n</dd>"


def test_a_diff_gains_no_space():
    html = render_to_string(
        "objects/timeline/diff.html", {"changes": [FieldDiff(("a",), "x\n  same a", "x\n  same b")]}
    )
    assert "<del>  same <mark>a</mark></del>" in html


def test_only_the_projects_templates_are_trimmed():
    assert "\n" not in get_template("objects/list/row.html").template.source
    theirs = get_template("admin/actions.html")
    assert theirs.template.source == Path(theirs.origin.name).read_text()
