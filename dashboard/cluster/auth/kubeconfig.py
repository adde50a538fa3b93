"""Finds a context in kubeconfig files, merged as kubectl merges them.

Invariant: an error names files, entries and fields, and never quotes a value. Any value may be a secret,
even one in a field that is meant for a path.
"""

import base64
import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import yaml

from dashboard.resources.objects import Json, mapping, mappings, text

Headers = list[tuple[str, str]]

_TEXT = "tag:yaml.org,2002:str"


class _Loader(yaml.SafeLoader):
    """Reads a date and a lone = as text, as kubectl does."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


class KubeconfigError(Exception):
    pass


@dataclass(frozen=True)
class Section:
    """A cluster, user or context. Its relative paths start at the folder of its `file`."""

    name: str
    file: Path
    fields: Json = field(repr=False)
    noun: str = "user"

    def __str__(self) -> str:
        return f"{self.noun} {self.name} in {self.file}"

    def content(self, name: str) -> bytes:
        """What the field NAME-data holds, or else the file that NAME names. Empty if there is neither."""
        try:
            if data := text(self.fields.get(f"{name}-data")):
                return base64.b64decode(data)
        except ValueError:
            raise KubeconfigError(f"{name}-data of {self} is not base64") from None
        try:
            path = text(self.fields.get(name))
            return (self.file.parent / path).read_bytes() if path else b""
        except (OSError, ValueError):
            raise KubeconfigError(f"{name} of {self} names no file that can be read") from None


@dataclass(frozen=True)
class Context:
    name: str
    namespace: str
    server: str
    cluster: Section
    user: Section
    login: str = field(default="", repr=False)
    """`NAME:PASSWORD`, for basic authentication."""

    def impersonation(self) -> Headers:
        """The headers for `as`, `as-uid`, `as-groups` and `as-user-extra`."""
        fields, where = self.user.fields, self.user
        groups, extra = fields.get("as-groups") or [], fields.get("as-user-extra") or {}
        if not isinstance(extra, dict) or not all(isinstance(v, list) for v in (groups, *extra.values())):
            raise KubeconfigError(f"{where} needs a list in as-groups, and a map of lists in as-user-extra")
        headers = [
            (header, fields[name])
            for header, name in (("Impersonate-User", "as"), ("Impersonate-Uid", "as-uid"))
            if fields.get(name) not in (None, "")
        ]
        headers += [("Impersonate-Group", group) for group in groups]
        for key, values in extra.items():
            headers += [(f"Impersonate-Extra-{quote(str(key), safe='')}", value) for value in values]
        if not all(isinstance(value, str) and value.isprintable() for _, value in headers):
            raise KubeconfigError(f"{where} impersonates a name that is not text: put it in quotes")
        if headers and not fields.get("as"):
            raise KubeconfigError(f"{where} has as-uid, as-groups or as-user-extra, which need `as` too")
        return headers

    def token(self) -> str:
        """A tokenFile that can be read wins over `token`."""
        inline = text(self.user.fields.get("token"))
        try:
            return self.user.content("tokenFile").decode(errors="replace").strip() or inline
        except KubeconfigError:
            if inline:
                return inline
            raise


class NoCurrentContext(KubeconfigError):
    pass


def read(paths: str, name: str = "") -> Context:
    """The named context or else the current one. The first file that has an entry decides."""
    files = {
        path: _parse(path) for path in (Path(each).expanduser() for each in paths.split(os.pathsep) if each)
    }
    name = name or next(filter(None, (text(file.get("current-context")) for file in files.values())), "")
    if not name:
        raise NoCurrentContext("it has no current context. Run `kubectl config use-context NAME`")
    context = _find(files, "context", name)
    if context is None:
        raise KubeconfigError(f"it has no context {name}. Run `kubectl config get-contexts`")
    cluster = _find(files, "cluster", text(context.fields.get("cluster")))
    if cluster is None or not text(cluster.fields.get("server")):
        raise KubeconfigError(f"context {name} names no cluster with a server")
    user_name = text(context.fields.get("user"))
    user = _find(files, "user", user_name) or Section(user_name, context.file, {})
    server = cluster.fields["server"].rstrip("/")
    if "://" not in server:
        server = f"http://{server}"
    try:
        address = urlsplit(server)
        if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise ValueError
    except ValueError:
        raise KubeconfigError(f"the server of cluster {cluster.name} is not an address") from None
    login = ""
    if address.scheme == "https" and user.fields.get("username"):
        login = f"{user.fields['username']}:{text(user.fields.get('password'))}"
    if address.username is not None:
        # The server's address is shown and logged, so a password is taken out of it.
        server = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()
        login = login or f"{unquote(address.username)}:{unquote(address.password or '')}"
    cluster = replace(cluster, fields=cluster.fields | {"server": server})
    return Context(name, text(context.fields.get("namespace")) or "default", server, cluster, user, login)


def save_provider_config(user: Section, values: dict[str, str]) -> None:
    """Changes these fields of a user's auth-provider. As with kubectl, comments are lost. Raises OSError."""
    with user.file.open("r+b") as file:
        source = file.read()
        # Nodes keep each scalar as it was written, which PyYAML might read otherwise than kubectl.
        root: Any = yaml.compose(_as_yaml(source), _Loader)
        entry = next(each for each in _child(root, "users").value if _child(each, "name").value == user.name)
        config = _child(_child(_child(entry, "user"), "auth-provider"), "config")
        config.value = [pair for pair in config.value if pair[0].value not in values] + [
            (yaml.ScalarNode(_TEXT, name), yaml.ScalarNode(_TEXT, value, style='"'))
            for name, value in values.items()
        ]
        content = yaml.serialize(root, allow_unicode=True, width=2**30)
        if source.lstrip().startswith(b"{"):  # kubectl then expects JSON
            content = json.dumps(yaml.load(content, _Loader), indent=2)
        # In place, so that the owner, the mode, links and mounts stay.
        file.seek(0)
        file.write(content.encode().ljust(len(source), b"\n"))  # a reader never sees the old file's end
        file.truncate(len(content.encode()))
        os.fsync(file.fileno())


def _child(node: yaml.Node, name: str) -> yaml.Node:
    return next((value for key, value in node.value if key.value == name), yaml.MappingNode("", []))


def _as_yaml(source: bytes) -> bytes:
    """JSON may be indented with tabs, which YAML forbids."""
    return source.replace(b"\t", b" ") if source.lstrip().startswith(b"{") else source


def _parse(path: Path) -> Json:
    """A file that is missing or empty adds nothing."""
    try:
        content = yaml.load(_as_yaml(path.read_bytes()), _Loader)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise KubeconfigError(f"{path} cannot be opened ({error.strerror})") from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise KubeconfigError(f"{path} is not valid YAML{where}") from None
    if not isinstance(content, dict | None):
        raise KubeconfigError(f"{path} holds something other than clusters, users and contexts")
    return content or {}


def _find(files: dict[Path, Json], noun: str, name: str) -> Section | None:
    for path, content in files.items():
        for entry in mappings(content.get(f"{noun}s")):
            if entry.get("name") == name:
                return Section(name, path, mapping(entry.get(noun)), noun)
    return None
