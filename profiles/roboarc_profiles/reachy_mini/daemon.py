"""A kept-alive HTTP connection to the robot's daemon.

It is not a pooling client, so that connecting is a step of its own: a setpoint is chosen after that
wait, and none that was withdrawn meanwhile can reach the robot. It parses with httptools, since at
eighty requests a second a parser in Python would cost more than the engine.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, Self, TypeVar
from urllib.parse import urlsplit

import httptools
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


class _Response:
    """Filled in by the parser's callbacks."""

    def __init__(self) -> None:
        self.parser = httptools.HttpResponseParser(self)
        self.content = b""
        self.complete = self.keeps_alive = False

    def on_body(self, part: bytes) -> None:
        if len(self.content) < MAX_REPLY_BYTES:
            self.content += part

    def on_message_complete(self) -> None:
        self.complete, self.keeps_alive = True, self.parser.should_keep_alive()


class Connection:
    """One request at a time. Every failure is a DaemonError, after which it reconnects."""

    def __init__(self, address: Address, timeout_s: float) -> None:
        self._address = address
        self._timeout_s = timeout_s
        self._stream: trio.SocketStream | None = None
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
            self._last_used = trio.current_time()
        return self._stream

    async def request(self, path: str, reply: type[Reply], body: object = None) -> Reply:
        """GET `path`, or POST `body` to it."""
        stream, response = await self.connect(), _Response()
        with self._failing_as_daemon_error():
            await stream.send_all(self._encode(path, body))
            while not response.complete:
                if not (received := await stream.receive_some()):
                    raise trio.BrokenResourceError
                response.parser.feed_data(received)
        self._last_used = trio.current_time()
        if not response.keeps_alive:
            self._hang_up()
        status, content = response.parser.get_status_code(), response.content
        del response.parser  # They refer to each other, and would wait for the collector.
        if status != 200:
            detail = " ".join(content.decode(errors="replace").split())[:120]
            raise DaemonError(f"answers {path} with HTTP {status}: {detail}")
        try:
            return msgspec.json.decode(content, type=reply)
        except ValueError as error:
            raise DaemonError(f"answers {path} with something unexpected: {error}") from None

    def _encode(self, path: str, body: object) -> bytes:
        content = b"" if body is None else msgspec.json.encode(body)
        head = (
            f"{'POST' if content else 'GET'} {path} HTTP/1.1\r\n"
            f"Host: {self._address.authority}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
        )
        return head.encode() + content

    @contextmanager
    def _failing_as_daemon_error(self) -> Iterator[None]:
        try:
            with trio.fail_after(self._timeout_s):
                yield
        except trio.TooSlowError:
            problem = f"has not answered within {self._timeout_s:g} s"
        except OSError:
            problem = "cannot be reached"
        except (trio.BrokenResourceError, httptools.HttpParserError, httptools.HttpParserUpgrade):
            problem = "broke off the connection"
        else:
            return
        self._hang_up()
        raise DaemonError(problem)

    def _hang_up(self) -> None:
        if self._stream is not None:
            self._stream.socket.close()
            self._stream = None
