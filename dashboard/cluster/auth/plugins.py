"""Runs a kubeconfig's `exec` credential plugin, as kubectl runs it.

A plugin may ask a person to sign in, so the process keeps each answer, and all its connections share it.
What a plugin prints on standard output is never quoted. Its standard error is the process's own.
"""

import asyncio
import base64
import contextlib
import json
import math
import os
import shutil
import subprocess
import sys
import termios
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from dashboard.cluster.auth.kubeconfig import Context, KubeconfigError
from dashboard.cluster.auth.tls import expiry_of
from dashboard.resources.objects import Json, mapping, mappings, parse_time, text

_GROUP = "client.authentication.k8s.io"
_POLL_SECONDS = 0.02
_MAX_OUTPUT = 2**20
_RENEW_AFTER = 0.9
"""The part of a credential's life after which the plugin runs again."""


class PluginError(Exception):
    """Completes the sentence "The credential plugin …"."""


@dataclass(frozen=True)
class ExecCredential:
    token: str = field(repr=False)
    certificate: bytes = field(repr=False)
    key: bytes = field(repr=False)
    renew_at: float
    """When to run the plugin again. It is wall-clock time, which goes on while a laptop sleeps."""


@dataclass
class _Plugin:
    # Not asyncio's lock, because a command may use one event loop after another.
    running: threading.Lock = field(default_factory=threading.Lock)
    answer: ExecCredential | None = None


_plugins: dict[str, _Plugin] = {}


async def credential(context: Context, timeout: float, refused: ExecCredential | None) -> ExecCredential:
    """The last answer, unless it is old or was `refused`. Raises PluginError, KubeconfigError."""
    config, cluster = mapping(context.user.fields["exec"]), _cluster_info(context)
    plugin = _plugins.setdefault(repr((context.user.file, config, cluster)), _Plugin())
    while not plugin.running.acquire(blocking=False):  # noqa: ASYNC110
        await asyncio.sleep(_POLL_SECONDS)
    try:
        if plugin.answer is None or plugin.answer is refused or time.time() >= plugin.answer.renew_at:
            plugin.answer = _parse(await _run(context, config, cluster, timeout), config["apiVersion"])
        return plugin.answer
    finally:
        plugin.running.release()


def _cluster_info(context: Context) -> Json:
    if not mapping(context.user.fields["exec"]).get("provideClusterInfo"):
        return {}
    fields = context.cluster.fields
    names = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")
    info = {name: fields[name] for name in names if fields.get(name)}
    if authority := context.cluster.content("certificate-authority"):
        info["certificate-authority-data"] = base64.b64encode(authority).decode()
    extensions = {
        text(each.get("name")): each.get("extension") for each in mappings(fields.get("extensions"))
    }
    return {"cluster": info | {"config": extensions.get(f"{_GROUP}/exec")}}


def _command(context: Context, config: Json) -> list[str]:
    name, args = text(config.get("command")), config.get("args") or []
    if not name or config.get("apiVersion") not in (f"{_GROUP}/v1", f"{_GROUP}/v1beta1"):
        raise KubeconfigError(f"exec of {context.user} needs a command, and the apiVersion {_GROUP}/v1")
    if not isinstance(args, list) or not all(isinstance(each, str) for each in args):
        raise KubeconfigError(f"exec of {context.user} needs a list of text in args: put numbers in quotes")
    program = shutil.which(context.user.file.absolute().parent / name if os.sep in name else name)
    if program is None:
        hint = " ".join(text(config.get("installHint")).split()).rstrip(".")
        raise PluginError(f"is not installed, or cannot be run{f' ({hint})' if hint else ''}")
    return [str(program), *args]


async def _run(context: Context, config: Json, spec: Json, timeout: float) -> bytes:
    command, mode = _command(context, config), config.get("interactiveMode")
    interactive = mode != "Never" and _has_terminal()
    if mode == "Always" and not interactive:
        raise PluginError("needs a terminal, and standard input is none")
    info = {
        "kind": "ExecCredential",
        "apiVersion": config["apiVersion"],
        "spec": spec | {"interactive": interactive},
    }
    variables = {text(each.get("name")): text(each.get("value")) for each in mappings(config.get("env"))}
    env = os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(info)}
    output, deadline = b"", time.monotonic() + timeout
    with _started(command, env, interactive) as process:
        assert process.stdout is not None
        # The end of the output may never come, since a browser that the plugin opened inherits the pipe.
        os.set_blocking(process.stdout.fileno(), False)
        while True:
            status = process.poll()
            output += process.stdout.read(_MAX_OUTPUT) or b""
            if len(output) > _MAX_OUTPUT:
                raise PluginError("printed far more than a credential")
            if status is not None:
                break
            if time.monotonic() > deadline:
                raise PluginError(f"did not answer within {timeout:g} s")
            await asyncio.sleep(_POLL_SECONDS)
    if status:
        raise PluginError(f"gave no credentials, and ended with status {status}")
    return output


def _has_terminal() -> bool:
    """A job in the background that read from its terminal would be stopped, and the server with it."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return os.isatty(0)


@contextlib.contextmanager
def _started(command: list[str], env: dict[str, str], interactive: bool) -> Iterator[subprocess.Popen[bytes]]:
    """The plugin stays in this process group, which alone may read from the terminal."""
    terminal = termios.tcgetattr(0) if interactive else None
    sys.stderr.flush()
    try:
        process = subprocess.Popen(
            command, stdin=None if interactive else subprocess.DEVNULL, stdout=subprocess.PIPE, env=env
        )
    except (OSError, ValueError) as error:
        raise PluginError(f"cannot be run ({getattr(error, 'strerror', 'its env is not valid')})") from None
    with process:
        try:
            yield process
        finally:
            if process.poll() is None:
                _kill_tree(process.pid)
                if terminal:  # a prompt for a password has switched the echo off
                    with contextlib.suppress(termios.error):
                        termios.tcsetattr(0, termios.TCSANOW, terminal)


def _kill_tree(pid: int) -> None:
    import psutil

    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        process.suspend()  # so that it starts no other meanwhile
        for child in process.children():
            _kill_tree(child.pid)
        process.kill()


def _parse(output: bytes, api_version: str) -> ExecCredential:
    try:
        answer = mapping(json.loads(output))
    except ValueError:
        answer = {}
    if (answer.get("kind"), answer.get("apiVersion")) != ("ExecCredential", api_version):
        raise PluginError(f"gave no credentials: it must print an ExecCredential of {api_version}")
    status = mapping(answer.get("status"))
    token = text(status.get("token"))
    certificate, key = (
        text(status.get(name)).encode() for name in ("clientCertificateData", "clientKeyData")
    )
    if bool(certificate) != bool(key) or not (token or certificate):
        raise PluginError("gave no credentials: it must print a token, or a certificate with its key")
    ends = filter(None, (parse_time(status.get("expirationTimestamp")), expiry_of(certificate)))
    life = min(((end - datetime.now(UTC)).total_seconds() for end in ends), default=math.inf)
    return ExecCredential(token, certificate, key, time.time() + _RENEW_AFTER * life)
