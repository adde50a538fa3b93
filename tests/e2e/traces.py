"""A trace is what watches brought while a case was played, as lines of JSON in an xz file.

Every line has `at`, its time of arrival, and `type`:

    ADDED, MODIFIED, DELETED    a watch event, with its `object`
    BEGIN, APPLIED, END         marks of the `step` before, change or then. At APPLIED all its writes are done
    DESCRIBE                    the `text` of `kubectl describe` for the object that is asked about
"""

import json
import lzma
from pathlib import Path

COMMITTED = Path(__file__).parents[1] / "judge" / "traces"
NAMESPACE = "shop"
"""What every trace calls its namespace."""


def path_of(case, folder=COMMITTED):
    return folder / case.subject / f"{case.name}.jsonl.xz"


def write(path, lines, namespace):
    text = "".join(json.dumps(line, sort_keys=True, separators=(",", ":")) + "\n" for line in lines)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(lzma.compress(text.replace(namespace, NAMESPACE).encode()))


def read(path):
    return [json.loads(line) for line in lzma.decompress(path.read_bytes()).splitlines()]
