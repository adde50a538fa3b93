"""The ASGI application behind pages and their sockets."""

import re
from typing import Any

from channels.routing import ProtocolTypeRouter
from django.core.handlers.asgi import ASGIHandler
from django.urls import set_urlconf

from dashboard import config
from dashboard.runtime.process import Process
from dashboard.server import memory
from dashboard.server.daphne.sender import DaphneSender
from dashboard.server.proxy import behind_proxy
from dashboard.services.clusters.served import ServedCluster
from dashboard.web.core import mounts
from dashboard.web.core.scopes import AsgiScope, Receive, Send
from dashboard.web.live.consumer import PageConsumer
from dashboard.web.live.following import LogConsumer, is_log_socket
from dashboard.web.live.hub import Hub

# A socket is at /live or /follow plus its page's address. The cluster may also come first.
_IN_CLUSTER = re.compile(r"(?:/live|/follow)?/clusters/([^/]+)")
_SOCKET_IN_CLUSTER = re.compile(r"^(/clusters/[^/]+)(/live|/follow)(?=/)")


class Pages:
    def __init__(self, process: Process[ServedCluster]) -> None:
        self.hub = Hub()
        self.application = behind_proxy(self._route)
        self._process = process
        views: Any = ASGIHandler()
        self._router = ProtocolTypeRouter(
            {"http": memory.collecting(views), "websocket": PageConsumer.as_asgi()}
        )
        self._logs = LogConsumer.as_asgi()
        process.cluster_added.connect(self.hub.follow)
        memory.tune_allocator()

    async def _route(self, scope: AsgiScope, receive: Receive, send: Send) -> None:
        scope["cluster"], by_slug = self._addressed(scope)
        scope["urlconf"] = mounts.urlconf(scope["cluster"], by_slug)
        if scope["type"] == "websocket":
            set_urlconf(scope["urlconf"])  # for a request, Django does that
            scope["hub"], scope["sender"] = self.hub, DaphneSender(send)
        await (self._logs if is_log_socket(scope) else self._router)(scope, receive, send)

    def _addressed(self, scope: AsgiScope) -> tuple[ServedCluster, bool]:
        """The cluster, and whether the address has its slug. An unknown one matches no route."""
        prefix = config.current().prefix
        path = scope["path"].removeprefix(prefix)
        if scope["type"] == "websocket":
            path = _SOCKET_IN_CLUSTER.sub(r"\2\1", path)
            scope["path"] = prefix + path
        if match := _IN_CLUSTER.match(path):
            for cluster in self._process.clusters:
                if cluster.slug == match[1]:
                    return cluster, True
        return self._process.first, False
