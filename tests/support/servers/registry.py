"""The part of an image registry that tells of manifests, with Docker's token sign-in, on loopback."""

import base64
import hashlib
import json
import ssl
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from tests.support.servers.certificates import Certificate

LOGIN = base64.b64encode(b"kim:sesame").decode()
_ARM = json.dumps({"os": "linux", "architecture": "s390x"}).encode()
_DIGEST = f"sha256:{hashlib.sha256(_ARM).hexdigest()}"
_BOTH = [{"platform": {"os": "linux", "architecture": each}} for each in ("amd64", "arm64")]
_FILES = {
    "/v2/shop/web/manifests/2": json.dumps({"manifests": _BOTH}).encode(),
    "/v2/shop/web/manifests/mainframe": json.dumps({"config": {"digest": _DIGEST}}).encode(),
    f"/v2/shop/web/blobs/{_DIGEST}": _ARM,
}


class Registry(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host, self.asked = f"localhost:{self.server_port}", []
        authority = Certificate("authority", ca=True)
        self.authority = folder / "authority.pem"
        self.authority.write_text(authority.pem)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(Certificate("localhost", authority).save(folder / "registry.pem"))
        self.socket = context.wrap_socket(self.socket, server_side=True)
        Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        given = self.headers.get("Authorization")
        if self.path.startswith("/token"):
            status, body = (200, b'{"token": "t"}') if given == f"Basic {LOGIN}" else (401, b"")
        elif given != "Bearer t":
            status, body = 401, b""
        elif self.path.endswith("/busy"):
            status, body = 429, b""
        else:
            status, body = (200, _FILES[self.path]) if self.path in _FILES else (404, b"")
        self.send_response(status)
        self.send_header("WWW-Authenticate", f'Bearer realm="https://{self.server.host}/token",scope="pull"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
