"""A proxy before the real API server that misbehaves on request.

Faults take `times` (None: until removed) and a match: `method` (one, or a tuple such as WRITES), `path`
(a regular expression, searched), `query` (a dict, where None means absent) and `watch` (True or False).
They return a Rule, which counts its `hits` and ends with `remove()` or with its `with` block.
"""

import asyncio
import json
import re
import ssl
import threading
import time
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web
from yarl import URL

from dashboard.sandbox.processes import Port

WRITES = ("POST", "PUT", "PATCH", "DELETE")
HTML_502 = "<html><head><title>502 Bad Gateway</title></head>\n<body><h1>Bad Gateway</h1></body></html>\n"
HOP_HEADERS = {"host", "connection", "content-length", "transfer-encoding", "accept-encoding"}
REASONS = {
    401: "Unauthorized",
    403: "Forbidden",
    404: "NotFound",
    409: "Conflict",
    410: "Expired",
    422: "Invalid",
    429: "TooManyRequests",
    504: "Timeout",
}


def failure(code, message="refused by the fault proxy"):
    """A Status object, as the API server words one."""
    reason = REASONS.get(code, "InternalError")
    status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": reason, "code": code}
    return status | {"message": message}


def error_line(code):
    """The line that ends a watch whose resourceVersion is too old (410) or too large (504)."""
    status = failure(code, "too old resource version" if code == 410 else "Too large resource version")
    if code == 504:
        status["details"] = {"causes": [{"reason": "ResourceVersionTooLarge"}], "retryAfterSeconds": 1}
    return json.dumps({"type": "ERROR", "object": status}).encode() + b"\n"


@dataclass(eq=False)
class Request:
    method: str
    path: str
    query: dict
    headers: dict = field(repr=False)
    body: bytes = field(repr=False)
    time: float = field(default_factory=time.monotonic)
    status: int | None = None
    answers: list = field(default_factory=list, repr=False)
    """The body, or the lines of a watch. Only answers about Secrets are kept."""

    def note(self, answer):
        if "/secrets" in self.path:
            self.answers.append(answer)
        return answer

    @property
    def watch(self):
        return self.query.get("watch", "").lower() in ("1", "true")

    def matches(self, method=None, path="", query=None, watch=None):
        return bool(
            (method is None or self.method in ((method,) if isinstance(method, str) else method))
            and re.search(path, self.path)
            and all(self.query.get(key) == value for key, value in (query or {}).items())
            and watch in (None, self.watch)
        )


@dataclass(eq=False)
class Rule:
    action: str
    value: object
    times: int | None
    match: dict
    hits: int = 0
    removed: bool = False

    def remove(self):
        self.removed = True

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.remove()


class FaultProxy:
    """Serves TLS with the control plane's own certificate, and passes on the client's own credentials."""

    def __init__(self, kube):
        self.kube = kube
        self.requests = []
        self._rules = []
        self._watches = {}
        self._port = Port()
        self.url = f"https://127.0.0.1:{self._port.number}"
        self.kubeconfig = kube.kubeconfig_for(server=self.url)
        self._site = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._run(self._open())
        self.recover()

    def close(self):
        self.refuse()
        self._run(self._runner.cleanup())
        self._run(self._upstream.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._port.close()

    def seen(self, **match):
        return [request for request in list(self.requests) if request.matches(**match)]

    def watches(self, **match):
        """The watch requests that are open and not silenced."""
        return [request for request in list(self._watches) if request.matches(**match)]

    # Faults for requests to come

    def answer(self, status, body=None, headers=None, times=1, **match):
        """Answers in the API server's place: by default with a Status object, or for 502 with HTML."""
        if body is None:
            body = HTML_502 if status == 502 else failure(status)
        kind = "text/html" if isinstance(body, str) else "application/json"
        body = json.dumps(body) if isinstance(body, dict) else body
        return self._add("answer", (status, body, {"Content-Type": kind, **(headers or {})}), times, match)

    def watch_error(self, code, times=1, **match):
        return self.answer(200, error_line(code), times=times, watch=True, **match)

    def delay(self, seconds, times=None, **match):
        return self._add("delay", seconds, times, match)

    def delay_response(self, seconds, times=None, **match):
        """The API server acts at once, but its answer is late."""
        return self._add("delay response", seconds, times, match)

    def hold(self, times=None, **match):
        """Keeps requests from the API server until the rule is removed."""
        return self._add("hold", None, times, match)

    # Faults for the lines to come, on open and future watches

    def hold_lines(self, **match):
        return self._add("hold lines", None, None, match)

    def delay_lines(self, seconds, **match):
        return self._add("delay lines", seconds, None, match)

    def drop_lines(self, times=None, **match):
        return self._add("drop", None, times, match)

    def split_line(self, times=1, inside=None, **match):
        """The line arrives whole, in two chunks, cut in its middle or within the character `inside`."""
        return self._add("split", inside, times, match)

    def truncate_line(self, times=1, abort=True, **match):
        """Half the line arrives; then the connection breaks or, without `abort`, the response ends."""
        return self._add("truncate", abort, times, match)

    # Faults that strike now. Those for watches wait until a matching one is open.

    def inject(self, line, end=False, **match):
        """Sends bytes as they are, or a dict as one line, down the open watches."""
        line = json.dumps(line).encode() + b"\n" if isinstance(line, dict) else line
        self._run(self._tell(match, ("raw", line), *([("end", None)] if end else [])))

    def expire_watches(self, code=410, **match):
        self.inject(error_line(code), end=True, **match)

    def go_silent(self, **match):
        """The open watches never send or close again. New connections work."""
        self._run(self._tell(match, ("silence", None)))

    def cut(self):
        self._run(self._cut())

    def refuse(self):
        """Cuts every connection and refuses new ones, until `recover()`."""
        if self._site:
            self._run(self._site.stop())
            self._site = None
        self.cut()

    def recover(self):
        """Removes every rule and accepts connections."""
        for rule in self._rules:
            rule.remove()
        if not self._site:
            self._run(self._listen())

    def _add(self, action, value, times, match):
        Request("GET", "/", {}, {}, b"").matches(**match)  # a misspelt match fails in the test's own thread
        self._rules.append(rule := Rule(action, value, times, match))
        return rule

    def _take(self, action, request):
        for rule in self._rules:
            live = rule.action == action and not rule.removed and rule.hits != rule.times
            if live and request.matches(**rule.match):
                rule.hits += 1
                return rule
        return None

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    async def _open(self):
        trust = ssl.create_default_context(cafile=self.kube.plane.credentials.ca)
        self._upstream = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=trust, limit=0),
            timeout=aiohttp.ClientTimeout(),
            skip_auto_headers=["Accept-Encoding", "Content-Type"],
        )
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()

    async def _listen(self):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.kube.plane.credentials.certificate, self.kube.plane.credentials.key)
        self._site = web.TCPSite(self._runner, "127.0.0.1", self._port.number, ssl_context=tls)
        await self._site.start()

    async def _cut(self):
        self._watches.clear()
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()

    async def _tell(self, match, *orders):
        deadline = time.monotonic() + 30
        while not (watches := self.watches(**match)):
            assert time.monotonic() < deadline, f"No open watch matches {match}"
            await asyncio.sleep(0.02)
        for request in watches:
            for order in orders:
                self._watches[request].put_nowait((*order, time.monotonic()))
            if orders[-1][0] != "raw":
                del self._watches[request]

    async def _handle(self, incoming):
        body = await incoming.read()
        request = Request(incoming.method, incoming.path, dict(incoming.query), incoming.headers.copy(), body)
        self.requests.append(request)
        if self._site is None:  # its handshake was under way when the others were cut
            return _abort(incoming)
        await _until_removed(self._take("hold", request))
        if rule := self._take("delay", request):
            await asyncio.sleep(rule.value)
        if rule := self._take("answer", request):
            request.status, body, headers = rule.value
            return web.Response(status=request.status, body=body, headers=headers)
        url = URL(self.kube.url + incoming.raw_path, encoded=True)
        try:
            async with self._upstream.request(
                request.method, url, data=body or None, headers=_end_to_end(incoming.headers)
            ) as answer:
                request.status = answer.status
                if rule := self._take("delay response", request):
                    await asyncio.sleep(rule.value)
                headers = _end_to_end(answer.headers)
                if request.watch and answer.status == 200:
                    return await self._stream(incoming, request, answer, web.StreamResponse(headers=headers))
                return web.Response(
                    status=answer.status, body=request.note(await answer.read()), headers=headers
                )
        except (aiohttp.ClientError, ConnectionError):
            return _abort(incoming)

    async def _stream(self, incoming, request, answer, response):
        await response.prepare(incoming)
        orders = self._watches[request] = asyncio.Queue()
        reader = asyncio.create_task(_read_lines(answer, orders))
        try:
            while True:
                order, line, arrived = await orders.get()
                if order == "end":
                    return response
                if order == "abort":
                    return _abort(incoming)
                if order == "silence":
                    await asyncio.Event().wait()
                if order == "line":
                    await _until_removed(self._take("hold lines", request))
                    if self._take("drop", request):
                        continue
                    if rule := self._take("delay lines", request):
                        await asyncio.sleep(arrived + rule.value - time.monotonic())
                    truncate = self._take("truncate", request)
                    if rule := truncate or self._take("split", request):
                        inside = None if truncate else rule.value
                        cut = line.index(inside.encode()) + 1 if inside else len(line) // 2
                        await response.write(line[:cut])
                        await asyncio.sleep(0.1)
                        line = line[cut:]
                    if truncate:
                        return _abort(incoming) if truncate.value else response
                await response.write(request.note(line))
        finally:
            reader.cancel()
            self._watches.pop(request, None)


async def _read_lines(answer, orders):
    rest, ending = b"", "end"
    try:
        async for chunk in answer.content.iter_any():
            *lines, rest = (rest + chunk).split(b"\n")
            for line in lines:
                orders.put_nowait(("line", line + b"\n", time.monotonic()))
    except aiohttp.ClientError:
        ending = "abort"
    orders.put_nowait((ending, None, time.monotonic()))


async def _until_removed(rule):
    while rule and not rule.removed:  # noqa: ASYNC110 (the test's thread sets the flag)
        await asyncio.sleep(0.01)


def _end_to_end(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in HOP_HEADERS]


def _abort(incoming):
    if incoming.transport:
        incoming.transport.abort()
    return web.Response(status=502)
