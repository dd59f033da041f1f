"""Requests to the robot's daemon, and the words for how they fail."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import httpx
import msgspec
import trio
from trio_websocket import ConnectionClosed, HandshakeError

from roboarc_profiles.reachy_mini.address import Address

Reply = TypeVar("Reply")

MAX_REPLY_BYTES = 2**16


class DaemonError(Exception):
    """There was no usable answer. The message completes "the daemon ..."."""


class NameRefused(DaemonError):
    """It is running, but does not answer to the host name by which it was called."""


class Daemon:
    def __init__(self, address: Address, timeout_s: float) -> None:
        self.address = address
        self.timeout_s = timeout_s
        # Plain HTTP has no use for certificates, which are slow to load, and a robot for no proxy.
        self.http = httpx.AsyncClient(
            base_url=str(address), timeout=None, verify=False, trust_env=False
        )

    async def request(
        self, path: str, reply: type[Reply], body: object = None, *, patience_s: float = 0
    ) -> Reply:
        """GET `path`, or POST `body` to it."""
        method, content = "GET" if body is None else "POST", b""
        document = msgspec.to_builtins(body)
        with self.answering(patience_s):
            async with self.http.stream(method, path, json=document) as response:
                async for part in response.aiter_raw():
                    content += part[: MAX_REPLY_BYTES - len(content)]
        if response.status_code == 400 and b"Untrusted Host" in content:
            raise NameRefused("answers only to an IP address, localhost or a name ending in .local")
        if response.status_code != 200:
            detail = excerpt(content.decode(errors="replace"))
            raise DaemonError(f"answers {path} with HTTP {response.status_code}: {detail}")
        return decode(path, content, reply)

    @contextmanager
    def answering(self, patience_s: float = 0) -> Iterator[None]:
        """Bounds a wait for the daemon, and makes each way in which it can fail a DaemonError."""
        seconds = max(patience_s, self.timeout_s)
        try:
            with trio.fail_after(seconds):
                yield
        except trio.TooSlowError:
            raise DaemonError(f"has not answered within {seconds:g} s") from None
        except (OSError, httpx.ConnectError):
            raise DaemonError("cannot be reached") from None
        except (httpx.TransportError, ConnectionClosed, HandshakeError):
            raise DaemonError("broke off the connection") from None


def decode(path: str, content: bytes | str, reply: type[Reply]) -> Reply:
    try:
        return msgspec.json.decode(content, type=reply)
    except ValueError as error:
        raise DaemonError(f"answers {path} with something unexpected: {error}") from None


def excerpt(text: str) -> str:
    return " ".join(text.split())[:120]
