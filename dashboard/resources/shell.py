"""Commands for people to copy. A name may hold anything, so no word of one may act in a terminal."""

import shlex
from collections.abc import Iterable
from typing import NamedTuple


class Kubectl(NamedTuple):
    """What kubectl must be told to reach one cluster. Rules and history hold commands without it."""

    context: str = ""
    kubeconfig: str = ""

    def aim(self, command: str) -> str:
        """Adds the flags to a command, which would otherwise act on the terminal's current cluster."""
        if not command.startswith("kubectl "):
            return command
        flags = (f"--{flag}={value}" for flag, value in self._asdict().items() if value)
        return join(["kubectl", *flags]) + command.removeprefix("kubectl")


def join(words: Iterable[str]) -> str:
    return " ".join(shlex.quote(word) if word.isprintable() else _escaped(word) for word in words)


def _escaped(word: str) -> str:
    """Quotes do not stop a pasted line break or escape sequence. $'…' spells them in printable ASCII."""
    spelt = (
        chr(byte) if 32 <= byte < 127 and byte not in b"'\\" else f"\\x{byte:02x}"
        for byte in word.encode(errors="replace")
    )
    return f"$'{''.join(spelt)}'"
