"""A kept-alive HTTP connection to the robot's daemon.

It is built on h11 and not on a pooling client, so that connecting is a step of its own: a
setpoint is chosen after that wait, and none that was withdrawn meanwhile can reach the robot.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, Self, TypeVar
from urllib.parse import urlsplit

import h11
import msgspec
import trio

from roboarc import RoboArcError

Reply = TypeVar("Reply")

DEFAULT_URL = "http://localhost:8000"
MAX_IDLE_S = 2.0
"""The daemon hangs up on a connection that has been idle for five seconds."""
MAX_REPLY_BYTES = 2**16


class DaemonError(Exception):
    """A request got no usable answer. The message completes "the daemon ..."."""


class Address(NamedTuple):
    host: str
    port: int

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return f"http://{self.authority}"


def daemon_address(base_url: str | None) -> Address:
    text = (base_url or os.environ.get("REACHY_BASE_URL", "")).strip() or DEFAULT_URL
    with suppress(ValueError):
        url = urlsplit(text if "://" in text else f"http://{text}")
        host = (url.hostname or "").encode("idna").decode()
        if url.scheme == "http" and re.fullmatch(r"[\w.:-]+", host) and not url.path.strip("/"):
            return Address(host, url.port or 80)
    raise RoboArcError(
        f"the Reachy Mini's address (--base-url or REACHY_BASE_URL) must look like {DEFAULT_URL}"
    )


class Connection:
    """One request at a time. Every failure is a DaemonError, after which it reconnects."""

    def __init__(self, address: Address, timeout_s: float) -> None:
        self._address = address
        self._timeout_s = timeout_s
        self._stream: trio.SocketStream | None = None
        self._http = h11.Connection(h11.CLIENT)
        self._last_used = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._hang_up()

    async def connect(self) -> trio.SocketStream:
        """Once this has returned, a request that follows at once goes out without a wait."""
        if self._stream is None or trio.current_time() - self._last_used > MAX_IDLE_S:
            self._hang_up()
            with self._failing_as_daemon_error():
                self._stream = await trio.open_tcp_stream(*self._address)
            self._http = h11.Connection(h11.CLIENT)
            self._last_used = trio.current_time()
        return self._stream

    async def request(self, path: str, reply: type[Reply], body: object = None) -> Reply:
        """GET `path`, or POST `body` to it."""
        stream = await self.connect()
        with self._failing_as_daemon_error():
            await stream.send_all(self._encode(path, body))
            status, content = await self._receive(stream)
        self._last_used = trio.current_time()
        if self._http.their_state is h11.DONE:
            self._http.start_next_cycle()
        else:
            self._hang_up()
        if status != 200:
            detail = " ".join(content.decode(errors="replace").split())[:120]
            raise DaemonError(f"answers {path} with HTTP {status}: {detail}")
        try:
            return msgspec.json.decode(content, type=reply)
        except ValueError as error:
            raise DaemonError(f"answers {path} with something unexpected: {error}") from None

    def _encode(self, path: str, body: object) -> bytes:
        headers = [("Host", self._address.authority)]
        content = b"" if body is None else msgspec.json.encode(body)
        if content:
            headers += [("Content-Type", "application/json"), ("Content-Length", str(len(content)))]
        head = h11.Request(method="POST" if content else "GET", target=path, headers=headers)
        send = self._http.send
        return send(head) + send(h11.Data(content)) + send(h11.EndOfMessage())

    async def _receive(self, stream: trio.SocketStream) -> tuple[int, bytes]:
        status, content = 0, b""
        while not isinstance(event := self._http.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                self._http.receive_data(await stream.receive_some())
            elif isinstance(event, h11.Response):
                status = event.status_code
            elif isinstance(event, h11.Data) and len(content) < MAX_REPLY_BYTES:
                content += event.data
        return status, content

    @contextmanager
    def _failing_as_daemon_error(self) -> Iterator[None]:
        try:
            with trio.fail_after(self._timeout_s):
                yield
        except trio.TooSlowError:
            problem = f"has not answered within {self._timeout_s:g} s"
        except OSError:
            problem = "cannot be reached"
        except (trio.BrokenResourceError, h11.RemoteProtocolError):
            problem = "broke off the connection"
        else:
            return
        self._hang_up()
        raise DaemonError(problem)

    def _hang_up(self) -> None:
        if self._stream is not None:
            self._stream.socket.close()
            self._stream = None
