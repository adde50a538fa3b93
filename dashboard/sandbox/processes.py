"""Child processes that cannot outlive their owner, and ports that nobody else is given meanwhile."""

import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any


class ProcessGroup:
    """Processes that end with `close()`, or at once when this process dies, even by `kill -9`.

    The group's leader is a shell that waits on a pipe from this process, and kills the group when the
    pipe closes. A terminal's Ctrl-C does not reach the group, so its owner can stop it in order.
    """

    def __init__(self) -> None:
        self._leader = subprocess.Popen(
            ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self._members: list[subprocess.Popen[bytes]] = []

    def spawn(self, command: Sequence[str | Path], log: Path, **options: Any) -> subprocess.Popen[bytes]:
        """Starts a member whose output is appended to `log`. Options are those of Popen."""
        with log.open("ab") as output:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                process_group=self._leader.pid,
                **options,
            )
        self._members.append(process)
        return process

    def close(self) -> None:
        self._leader.communicate()
        for process in self._members:
            process.kill()
            process.wait()


def terminate(process: subprocess.Popen[bytes], patience: float = 10) -> int:
    """Asks a process to end, insists after `patience` seconds, and returns its exit status."""
    process.terminate()
    try:
        return process.wait(patience)
    except subprocess.TimeoutExpired:
        process.kill()
        return process.wait()


class Port:
    """A free loopback port, kept for a child process until `close()`.

    Linux gives a bound port to nobody who asks for any free one, yet lets a server with SO_REUSEADDR
    listen on it. Other systems refuse that server, so there the port is only known to have been free.
    """

    def __init__(self, preferred: int = 0) -> None:
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            self._socket.bind(("127.0.0.1", preferred))
        except OSError:
            self._socket.bind(("127.0.0.1", 0))
        self.number: int = self._socket.getsockname()[1]
        if sys.platform != "linux":
            self.close()

    def close(self) -> None:
        self._socket.close()
