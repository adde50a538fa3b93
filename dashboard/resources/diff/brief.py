"""Two values in as few words as tell them apart."""

import re
from itertools import takewhile
from typing import NamedTuple

_HASH = re.compile(r"(?<![0-9a-f])(?=[0-9a-f]*[a-f])(?=[0-9a-f]*\d)[0-9a-f]{7,}|\d{16,}")
_LONG_HASH = re.compile(r"[0-9a-f]{16,}")
_SHORT = 7
_AT_A_GLANCE = 30


class _Image(NamedTuple):
    path: str
    name: str
    tag: str
    digest: str

    @classmethod
    def parse(cls, image: str) -> "_Image":
        tagged, _, digest = image.partition("@")
        path, _, last = tagged.rpartition("/")
        name, _, tag = last.partition(":")
        return cls(path, name, tag, digest.rpartition(":")[2])

    @property
    def version(self) -> str:
        return _LONG_HASH.sub(lambda found: found[0][:_SHORT], self.tag or self.digest) or "latest"


def images(before: str, after: str) -> str:
    """Such as `checkout 2.3 → 2.4`."""
    old, new = _Image.parse(before), _Image.parse(after)
    are_hashes = all(_HASH.search(each.tag or each.digest) for each in (old, new))
    if old.name != new.name:
        return f"{old.name}{'' if are_hashes else f' {old.version}'} → {new.name} {new.version}"
    moved = " from another repository" if old.path != new.path else ""
    if old.version == new.version:
        return f"{new.name} {new.version}{moved or (' with another digest' if new.digest else ' unpinned')}"
    return f"{new.name} {'' if are_hashes else f'{old.version} '}→ {new.version}{moved}"


def values(old: str, new: str) -> tuple[str, str]:
    """Without a long path that they share. Both are empty if they are hashes."""
    if _LONG_HASH.search(old) and _LONG_HASH.search(new):
        return "", ""
    same = takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))
    shared = old.rfind("/", 0, len(list(same)))
    if shared > 0 and max(len(old), len(new)) > _AT_A_GLANCE:
        return f"…{old[shared:]}", f"…{new[shared:]}"
    return old, new
