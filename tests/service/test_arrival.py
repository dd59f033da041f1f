"""A request counts from when it reached the machine, however much later the host reads it."""

import json
import socket
import ssl
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPResponse

import httpx
import pytest
import trio

from roboarc.assembly import open_host
from roboarc.robot.plugins import load_profile
from roboarc.service.routes.routing import Route
from roboarc.service.transport import connections
from roboarc.service.transport.server import listen, open_service, tls_context
from tests.bench.working_host import in_a_process
from tests.helpers.certificates import certificate
from tests.helpers.support import frozen

FROZEN_S = 0.2
TICKS_S = 0.05


def host(pipe, files):
    """Its `/when` gives a request's arrival on the clock that all processes share."""

    def when(request):
        return request.arrived_at - trio.current_time() + time.monotonic()

    async def serve():
        routes = [Route("POST", "/when", when, "When", float)]
        parts = [lambda host: open_service(listener, host, routes)]
        async with open_host(load_profile("mock"), parts=parts):
            pipe.send(listener.url)
            await trio.sleep_forever()

    listener = listen("127.0.0.1", 0, tls=tls_context(*files))
    trio.run(serve)


class Caller:
    def __init__(self, url, trusted):
        self.socket = socket.create_connection((url.host, url.port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if trusted:
            self.socket = ssl.create_default_context(cafile=trusted).wrap_socket(
                self.socket, server_hostname=url.host, do_handshake_on_connect=False
            )
        self._unsent = b""

    def send(self):
        """Sends as much as it can without an answer, which over new TLS is only a greeting."""
        self._unsent = b"POST /api/v1/when HTTP/1.1\r\nHost: localhost\r\n\r\n"
        self.socket.setblocking(False)
        with suppress(ssl.SSLWantReadError):
            self._unsent = self._unsent[self.socket.send(self._unsent) :]
        self.socket.settimeout(60)

    def arrival(self):
        self.socket.sendall(self._unsent)
        with HTTPResponse(self.socket) as reply:
            reply.begin()
            return json.load(reply)

    def close(self):
        self.socket.close()


@pytest.fixture(scope="module", params=["http", "https"])
def hosted(request, tmp_path_factory):
    is_tls = request.param == "https"
    files = certificate(tmp_path_factory.mktemp("tls")) if is_tls else (None, None)
    with in_a_process(host, files) as (process, pipe):
        url = httpx.URL(pipe.recv())
        yield process, lambda: Caller(url, files[0])


@contextmanager
def long_frozen(process):
    with frozen(process):
        yield
        time.sleep(FROZEN_S)


def test_a_request_on_a_new_connection_to_a_frozen_host(hosted):
    process, connect = hosted
    with long_frozen(process):
        caller = connect()
        before = time.monotonic()
        caller.send()
        after = time.monotonic()
    with closing(caller):
        assert before - TICKS_S < caller.arrival() < after + TICKS_S


def test_a_request_on_an_open_connection_to_a_frozen_host(hosted):
    process, connect = hosted
    with closing(connect()) as caller:
        caller.send()
        caller.arrival()
        with long_frozen(process):
            time.sleep(FROZEN_S)
            before = time.monotonic()
            caller.send()
            after = time.monotonic()
        assert before - TICKS_S < caller.arrival() < after + TICKS_S


def test_a_connection_that_was_opened_ahead_of_need_does_not_age_its_request(hosted):
    _, connect = hosted
    with closing(connect()) as caller:
        if isinstance(caller.socket, ssl.SSLSocket):
            caller.socket.do_handshake()
            with closing(connect()) as other:  # By its reply, the host has ended our handshake too.
                other.send()
                other.arrival()
            time.sleep(connections.HANDSHAKE_GAP_S)
        time.sleep(FROZEN_S)
        before = time.monotonic()
        caller.send()
        assert caller.arrival() > before - TICKS_S


def test_a_request_never_seems_older_than_the_reply_before_it(hosted):
    _, connect = hosted
    with closing(connect()) as caller:
        arrivals = []
        for _ in range(100):
            before = time.monotonic()
            caller.send()
            arrivals.append(caller.arrival() - before)
        assert min(arrivals) > 0
