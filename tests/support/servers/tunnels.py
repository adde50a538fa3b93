"""Proxies on loopback that speak HTTP CONNECT and SOCKS5, and lead only to one port of 127.0.0.1."""

import base64
import contextlib
import select
import socket
import socketserver
import threading

LOGIN = b"me:pass word"


class Tunnel(socketserver.ThreadingTCPServer):
    """`asked` holds the host that each client wanted. Both protocols need LOGIN."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.asked = port, []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def url(self, scheme, login="me:pass%20word"):
        return f"{scheme}://{login}@127.0.0.1:{self.server_address[1]}"

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        with contextlib.suppress(OSError):
            if host := self._socks() if self._read(1) == b"\x05" else self._connect():
                self.server.asked.append(host)
                self._relay()

    def _read(self, count):
        return self.request.recv(count, socket.MSG_WAITALL)

    def _counted(self):
        return self._read(self._read(1)[0])

    def _socks(self):
        self._counted()
        self.request.sendall(b"\x05\x02")
        self._read(1)
        known = b":".join([self._counted(), self._counted()]) == LOGIN
        self.request.sendall(b"\x01\x00" if known else b"\x01\x01")
        if not known:
            return None
        host = self._counted().decode() if self._read(4)[3] == 3 else socket.inet_ntoa(self._read(4))
        self._read(2)
        self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
        return host

    def _connect(self):
        head = b"".join(iter(lambda: self.rfile.readline().rstrip(b"\r\n"), b""))
        known = base64.b64encode(LOGIN) in head
        self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n" if known else b"HTTP/1.1 407 Who\r\n\r\n")
        return known and head.split()[1].decode().rpartition(":")[0]

    def _relay(self):
        with socket.create_connection(("127.0.0.1", self.server.upstream)) as upstream:
            other = {upstream: self.request, self.request: upstream}
            while True:
                for end in select.select(list(other), [], [])[0]:
                    if not (data := end.recv(65536)):
                        return
                    other[end].sendall(data)
