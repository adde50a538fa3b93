"""The admission webhook that hears who writes. It allows every request, and waits for nothing.

On a managed cluster the API server shows no client certificate, and its address proves nothing, as it also
proxies people's requests to Services. So it proves itself by a token, which is the path that it calls.
"""

import asyncio
import hmac
import logging
import re
import ssl
from functools import partial
from pathlib import Path

import orjson
from aiohttp import web
from django.core.exceptions import ImproperlyConfigured

from dashboard.cluster.cache.entry import Entry
from dashboard.cluster.cache.kindcache import KindCache
from dashboard.cluster.cache.store import Update
from dashboard.history import policy
from dashboard.history.record.reports import Report, Reports
from dashboard.resources.objects import dig, mapping, text
from dashboard.server import listening
from dashboard.services.clusters.served import ServedCluster

log = logging.getLogger(__name__)

RELOAD_SECONDS = 10.0
# A review holds two states of an object, and the API server takes up to 3 MB for one.
_MAX_BYTES = 8 * 1024 * 1024
_TOKEN = re.compile(rb"[a-z0-9]{32,200}")
_FILES = ("token", "tls.crt", "tls.key")


class Webhook:
    """It takes its port and reads its files at once, so that a fault in either stops the start."""

    def __init__(self, host: str, port: int, folder: Path) -> None:
        self._folder = folder
        self._files: list[bytes] = []
        self._path = b""
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._reports = Reports()
        self._heard = False
        try:
            self._load()
            self._listener = listening.listen(host, port)
        except listening.CannotListen as error:
            raise ImproperlyConfigured(f"DASHBOARD_WRITERS_BIND: {error}") from None

    def follow(self, cluster: ServedCluster) -> None:
        """Reports are about the first cluster, whose API server alone has the token."""
        if cluster.is_first:
            cluster.kube.watch_added.connect(partial(self._follow_watch, cluster))
            cluster.kube.tasks.start("writers", self._serve)

    def _follow_watch(self, cluster: ServedCluster, watch: KindCache) -> None:
        def confirm(update: Update[Entry]) -> None:
            for seen in self._reports.confirmed_by(watch.name, update):
                cluster.recorder.add(seen)

        if cluster.shows(watch.name) and policy.is_recorded(watch.name):
            watch.store.updated.connect(confirm)

    async def _serve(self) -> None:
        application = web.Application(client_max_size=_MAX_BYTES)
        application.router.add_post("/{token}", self._review)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            # A site closes its socket, and the port must outlast a restart of this task.
            await web.SockSite(runner, self._listener.dup(), ssl_context=self._tls).start()
            while True:
                await asyncio.sleep(RELOAD_SECONDS)
                try:
                    self._load()
                except ImproperlyConfigured as error:
                    log.warning("%s Until then, the earlier files count.", error)
        finally:
            await runner.cleanup()

    async def _review(self, request: web.Request) -> web.Response:
        if not hmac.compare_digest(request.raw_path.partition("?")[0].encode(errors="replace"), self._path):
            raise web.HTTPNotFound
        try:
            asked = mapping(dig(orjson.loads(await request.read()), "request"))
            report = Report.parse(asked)
        except (orjson.JSONDecodeError, orjson.JSONEncodeError, RecursionError, ConnectionError):
            asked, report = {}, None
        if not (uid := text(asked.get("uid"))):
            raise web.HTTPBadRequest(text="This is no AdmissionReview.")
        if report:
            self._reports.add(report)
        if not self._heard:
            self._heard = True
            log.info("The API server reports who writes")
        answer = {"uid": uid, "allowed": True}
        return web.json_response(
            {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": answer}
        )

    def _load(self) -> None:
        """Takes up the files if they have changed, as a mounted Secret's do."""
        token, certificate, key = paths = [self._folder / name for name in _FILES]
        try:
            if (files := [path.read_bytes() for path in paths]) == self._files:
                return
            if not _TOKEN.fullmatch(files[0].strip()):
                raise _unusable(
                    f"{token} is not 32 to 200 lower-case letters and digits. Use `openssl rand -hex 32`."
                )
            # A pair that does not match would spoil the context in use, so another one tries it first.
            for context in (ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), self._tls):
                context.load_cert_chain(certificate, key, password="")
        except ssl.SSLError:
            raise _unusable(
                f"{certificate} and {key} must be a PEM certificate and its unencrypted key."
            ) from None
        except OSError as error:
            needs = ", ".join(_FILES)
            raise _unusable(
                f"cannot read {error.filename} ({error.strerror}). The folder needs {needs}."
            ) from None
        self._files, self._path = files, b"/" + files[0].strip()


def _unusable(why: str) -> ImproperlyConfigured:
    return ImproperlyConfigured(f"DASHBOARD_WRITERS_DIR: {why}")
