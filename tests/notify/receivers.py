"""A webhook and a mail server on loopback."""

import contextlib
import email.policy
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from dashboard.sandbox.processes import Port


class Webhook(ThreadingHTTPServer):
    """Answers a path with `statuses[path]`, and never if that is None. `taken` has what it accepted."""

    def __init__(self, credentials=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if credentials:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(credentials.certificate, credentials.key)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server_port}"
        self.statuses, self.taken, self.closing = {}, [], threading.Event()
        self.retry_after = "0"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def at(self, path):
        return [body for where, body in self.taken if where == path]

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (status := self.server.statuses.get(self.path, 200)) is None:
            self.server.closing.wait()
            return
        if status == 200:
            self.server.taken.append((self.path, body))
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


class _Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
        )
        return "250 OK"


@contextlib.contextmanager
def mail_server():
    """Yields its address, and a list of each mail with its recipients."""
    with contextlib.closing(Port()) as port:
        controller = Controller(
            _Mailbox(), hostname="127.0.0.1", port=port.number, server_hostname="localhost"
        )
        controller.start()
        try:
            yield f"127.0.0.1:{port.number}", controller.handler
        finally:
            controller.stop()
