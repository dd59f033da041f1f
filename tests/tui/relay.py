"""A relay in front of a host, on loopback, that can refuse some requests and pass the others."""

import json
import re
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import httpx

REQUEST = re.compile(rb"(GET|POST) /api/v1(\S*) HTTP/1.1\r\n")
HANG_UP = 0


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, host_url):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.host_port = httpx.URL(host_url).port
        self.refused = []
        self.mend()

    def refuse(self, pattern, status):
        """Answer with `status` each request, such as "POST /stop", that matches."""
        self.rule = (pattern, status)

    def mend(self):
        self.rule = ("$^", None)


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        with (
            suppress(OSError),
            socket.create_connection(("127.0.0.1", self.server.host_port)) as host,
        ):
            while True:
                for source in select.select([self.request, host], [], [])[0]:
                    if not (data := source.recv(2**16)):
                        return
                    if source is host:
                        self.request.sendall(data)
                    elif self._refuses(data):
                        return
                    else:
                        host.sendall(data)

    def _refuses(self, data):
        (pattern, status), request = self.server.rule, REQUEST.match(data)
        if not request or not re.match(pattern, line := b" ".join(request.groups()).decode()):
            return False
        self.server.refused.append(line)
        if status != HANG_UP:
            body = json.dumps({"detail": f"refused with {status}"})
            head = f"HTTP/1.1 {status} No\r\nConnection: close\r\nContent-Length: {len(body)}"
            self.request.sendall(f"{head}\r\n\r\n{body}".encode())
            while self.request.recv(2**16):  # To close with a body unread would lose the reply.
                pass
        return True


@contextmanager
def relayed(host_url):
    with Relay(host_url) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
