"""Tables of objects, written for these tests, with the health that each should have."""

import yaml

from dashboard.resources.objects import Resource


def cases(table):
    """Below `apiVersion Kind:`, each item is `[state, words of the reason, status, the rest of the object]`.

    In status, `Ready: [False, reason, message, generation]` under `is` is short for a condition.
    """
    for heading, rows in yaml.load(table, yaml.CSafeLoader).items():
        version, kind = heading.split()
        for number, (state, words, status, *rest) in enumerate(rows):
            raw = {"apiVersion": version, "kind": kind, "status": _spelt(status), **(rest[0] if rest else {})}
            yield f"{kind}-{number}", Resource(raw), state, words


def _spelt(value):
    if isinstance(value, list):
        return list(map(_spelt, value))
    if not isinstance(value, dict):
        return value
    spelt = {key: _spelt(each) for key, each in value.items() if key != "is"}
    for type_, said in value.get("is", {}).items():
        status, *rest = said if isinstance(said, list) else [said]
        details = dict(zip(("reason", "message", "observedGeneration", "severity"), rest, strict=False))
        spelt.setdefault("conditions", []).append({"type": type_, "status": str(status), **details})
    return spelt


def misread(table, judge):
    return [
        f"{name}: {health.state}, {health.reason}"
        for name, resource, state, words in cases(table)
        if (health := judge(resource)).state != state or words not in health.reason
    ]


TARGETS = {
    ("Degraded", "Ready"): (0, 0.03),
    ("Progressing", "Ready"): (0, 0.06),
    ("Healthy", "Ready"): (0.8, 1),
    ("Degraded", "Failed"): (0.8, 1),
}


def missed_targets(title, labelled):
    """Takes pairs of a label and a health, and prints the figures."""
    pairs = [(label, health.state) for label, health in labelled]
    figures = {pair: (pairs.count(pair), sum(label == pair[0] for label, _ in pairs)) for pair in TARGETS}
    print(
        f"\n{title}:", *(f"{label} shown {state} {n} of {of};" for (label, state), (n, of) in figures.items())
    )
    return [pair for pair, (n, of) in figures.items() if not TARGETS[pair][0] <= n / of <= TARGETS[pair][1]]
