"""The reader names what copying and pasting did to a manifest."""

import pytest

from dashboard.resources.manifests import ManifestError, read

MANIFEST = "kind: Greeting\nmetadata:\n  name: a\n"


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (f"```yaml\n{MANIFEST}```\n", 1, "Markdown code fence"),
        (f"{MANIFEST}```\n", 4, "Markdown code fence"),
        (MANIFEST.replace("  ", "\u00a0\u00a0"), 3, "non-breaking"),
        (MANIFEST.replace(": ", ":\u00a0"), 1, "non-breaking"),
        ('{\n\u00a0\u00a0"kind": "Greeting"\n}', 2, "non-breaking"),
        ('{\n  // which\n  "kind": "Greeting"\n}', 2, "JSON allows no comments"),
        ('{"kind": "Greeting" /* which */}', 1, "JSON allows no comments"),
        ('\n// which\n{"kind": "Greeting"}', 2, "JSON allows no comments"),
        (f"$ kubectl get grt -o yaml\n{MANIFEST}", 1, "a command"),
        (f"{MANIFEST}<<<<<<< HEAD\nspec: {{}}\n=======\n", 4, "merge conflict"),
        (f"{{{{- if .Values.on }}}}\n{MANIFEST}", 1, "a template"),
    ],
)
def test_a_common_slip_is_named(text, line, cause):
    with pytest.raises(ManifestError, match=cause) as caught:
        read(text)
    assert caught.value.line == line


def test_the_same_characters_are_fine_in_a_value():
    (document,) = read('a: |\n  ```\n  \u00a0x\n  // y\nb: "\u00a0"\nc: x\u00a0y\n')
    assert document.value == {"a": "```\n\u00a0x\n// y\n", "b": "\u00a0", "c": "x\u00a0y"}
