"""kubectl itself is the reference, for reading and for writing."""

import codecs
import json
import random

import pytest

from dashboard.resources import manifests

HEAD = "apiVersion: example.test/v1\nkind: Thing\nmetadata: {name: a}\n"

SCALARS = """y Y n N yes Yes YES yEs no on On off OFF true True TRUE tRUE false ~ null Null NULL nULL
0 -0 +0 007 0123 089 0o17 0O17 -0o17 0x1F 0X1f -0x1F 0xG 0b101 -0b101 0B11 0b2 1_000 1__0 _1 1_ 0_7 0x_1
1e3 1E3 1e+3 1e-3 1.e3 .5 -.5 +.5 5. 1.0 1.50 -0.0 .5_5 ._5 1_0.5 1e400 1e-400 .e3 . - + -. 1.2.3 0x1p3
9223372036854775807 9223372036854775808 -9223372036854775808 -9223372036854775809 18446744073709551615
18446744073709551616 0xFFFFFFFFFFFFFFFF 0x1FFFFFFFFFFFFFFFF 123456789012345678901234567890 9007199254740993
1.2345678901234567e18 1e20 1e21 12:30 1:2:3 190:20:30.15 2026-12-25 2026-12-25T10:00:00Z 2026-1-2 = << inf NaN
Infinity 100m 1Gi 😀 a#b a:b ١٢٣""".split()  # noqa: SIM905

SNIPPETS = [
    "spec: {on: 1, n: 2, 0x10: 3, 1.5: 4, 1e3: 5, 1e7: 6, 3.14159265358979: 7, 2026-12-25: 8, '<<': 9}",
    "spec: [!!str 1, !!int '2', !!float 3, !!bool 'yes', !!null '', !!binary aGk=, !own 4, ! 5]",
    "spec: {a: 1, a: 2}",
    "x: &x {a: 1, b: 1}\nz: &z {b: 2, c: 2}\nspec: {a: 0, <<: [*x, *z], c: 3}",
    "x: &x 0123\nspec: [*x, &x no, *x]",
    "spec: |\n  no final line break",
    "spec: |+\n  kept\n\n\n",
    "spec: >\n  folded\n  text\n\n   indented\n",
    "spec: plain\n  continued # comment\n",
    'spec: "\\0\\e\\N\\_\\L\\x41\\u00e9\\U0001F600 \\\n  joined"',
    "spec: 'it''s\n\n  two'",
    "spec:\n  ? complex\n  : value\n  empty:\n",
    "spec: !!set {a, b}",
]


@pytest.fixture
def kubectl_reads(kube, tmp_path):
    def read(source):
        file = tmp_path / "manifest"
        file.write_bytes(source if isinstance(source, bytes) else source.encode())
        output = kube.kubectl("patch", "--local", "--type=merge", "-p", "{}", "-o", "json", "-f", file)
        return [json.loads(part) for part in output.replace("\n}\n{\n", "\n}\0{\n").split("\0")]

    return read


def exact(value):
    """Tells true from 1, and holds a number past 64 bits as Kubernetes does."""
    if isinstance(value, dict):
        return {key: exact(item) for key, item in value.items()}
    if isinstance(value, list):
        return [exact(item) for item in value]
    if type(value) is int and not -(2**63) <= value < 2**63:
        value = float(value)
    return type(value).__name__, value


def ours(source):
    return [document.value for document in manifests.read(source)]


def test_scalars_mean_what_they_mean_to_kubectl(kubectl_reads):
    generator = random.Random(1)
    noise = [
        "".join(generator.choices("0011789+-._eExXoObf", k=generator.randint(2, 6))) for _ in range(4000)
    ]
    words = [word for word in SCALARS + noise if word != "-"]
    source = HEAD + "spec:\n" + "".join(f"  k{word}: {word}\n" for word in words)
    assert exact(ours(source)[0]["spec"]) == exact(kubectl_reads(source)[0]["spec"])


def test_keys_tags_merges_and_blocks_mean_what_they_mean_to_kubectl(kubectl_reads):
    source = "\n---\n".join(HEAD + snippet for snippet in SNIPPETS) + f"\n---\n{HEAD}spec: |\n  last"
    assert exact(ours(source)) == exact(kubectl_reads(source))


def test_files_as_people_save_them_mean_what_they_mean_to_kubectl(kubectl_reads):
    text = f"# note\r\n---\r\n---\r\n{HEAD}spec: |\r\n  é😀\r\n  b\r\n---\r\n# nothing\r\n"
    spec = r'[1.0, 1e3, "\ud83d\ude00\ud83d"]'
    item = f'{{"apiVersion": "a/v1", "kind": "A", "metadata": {{"name": "a"}}, "spec": {spec}}}'
    for source in (
        codecs.BOM_UTF8 + text.encode(),
        text.encode("utf-16"),
        f"{item}\n\t{item}",
        f'{{"apiVersion": "v1", "kind": "List", "items": [{item}, {item}]}}',
        "apiVersion: a/v1\nkind: AList\nitems:\n- metadata: {name: a}\n",
    ):
        assert exact(ours(source)) == exact(kubectl_reads(source))


@pytest.mark.parametrize("spec", [".inf", "{~: 1}", "{[a]: 1}", "!!int x", "*nothing", "&a [*a]", "{<<: 1}"])
def test_what_kubectl_refuses_is_refused(kube, spec):
    source = f"{HEAD}spec: {spec}\n"
    with pytest.raises(Exception, match="error converting YAML"):
        kube.kubectl("patch", "--local", "--type=merge", "-p", "{}", "-o", "json", "-f", "-", input=source)
    with pytest.raises(manifests.ManifestError, match=r"^Line 4: "):
        manifests.read(source)


def test_kubectl_reads_back_exactly_what_is_dumped(kubectl_reads):
    generator = random.Random(2)
    pieces = [*" \n\n\t\r:#-?|>'\"\\&*!%@`[]{},.a1\0\x1b\x7f\x85\xa0\u2028\ufeff\uffff😀", "---", "...", "no"]
    strings = SCALARS + ["".join(generator.choices(pieces, k=generator.randint(0, 6))) for _ in range(4000)]
    spec = {
        "list": strings,
        "map": {string: string for string in strings},
        "nested": [[{"k" * 2000: {"a": "x\ny"}, "é" * 300: "x\ny\n"}], [], {}, [None, True]],
        "numbers": [0, -1, 2**63 - 1, -(2**63), 2**53 + 1, 0.1, 1e-7, 1e21, 1.5e300],
    }
    value = {"apiVersion": "a/v1", "kind": "A", "metadata": {"name": "a"}, "spec": spec}
    dumped = manifests.dump(value)
    assert exact(kubectl_reads(dumped)) == exact(ours(dumped)) == exact([value])
