"""Follows a host's log over its WebSocket, across lost links and restarts."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Self

import httpx
import msgspec
import trio
from trio_websocket import (
    ConnectionClosed,
    ConnectionRejected,
    HandshakeError,
    WebSocketConnection,
    wrap_client_stream,
)

from roboarc.client.connection import Address, refusal, root_cause
from roboarc.contracts import tolerant
from roboarc.contracts.api import API_ROOT, HEARTBEAT_S, LogFrame
from roboarc.errors import RoboArcError
from roboarc.support.tasks import ungrouped

SILENCE_S = 3 * HEARTBEAT_S
HANG_UP_S = 5.0  # Longer, so that a large frame still gets through a slow link.
FIRST_RETRY_S = 0.01
LONGEST_RETRY_S = 0.32
MAX_FRAME_BYTES = 64 * 2**20
PAST_THE_END = 2**53
NO_ANSWER = "the host does not answer"


@dataclass(frozen=True)
class LinkLost:
    """The host is gone or frozen. The next frame means that the link is back."""

    reason: str


@dataclass(frozen=True)
class HostRestarted:
    """Another process answers now. What follows is its log; the old one's runs are gone."""


LogUpdate = LogFrame | LinkLost | HostRestarted


class LogUpdates:
    """The updates of a host's log, which have each entry once and in order.

    A frame comes at least twice a second. When frames stop, one `LinkLost` comes.
    """

    def __init__(self, arrivals: trio.MemoryReceiveChannel[LogUpdate | RoboArcError]) -> None:
        self._arrivals = arrivals
        self._lost = False

    async def receive(self) -> LogUpdate:
        """Wait for the next update.

        Raises `RoboArcError` if trying again would not help, as with a wrong token.
        """
        while True:
            update: LogUpdate | RoboArcError = LinkLost(NO_ANSWER)
            with trio.move_on_after(math.inf if self._lost else SILENCE_S):
                update = await self._arrivals.receive()
            if isinstance(update, RoboArcError):
                raise update
            was_lost, self._lost = self._lost, isinstance(update, LinkLost)
            if not (was_lost and self._lost):
                return update

    def __aiter__(self) -> Self:
        return self

    __anext__ = receive


@asynccontextmanager
async def follow_log(address: Address, after: int | None) -> AsyncIterator[LogUpdates]:
    send, receive = trio.open_memory_channel[LogUpdate | RoboArcError](0)
    with ungrouped():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_Follower(address, after, send).follow)
            yield LogUpdates(receive)
            nursery.cancel_scope.cancel()


class _Follower:
    """Reads the log's WebSocket into a channel, and reconnects from where it had got to."""

    def __init__(
        self,
        address: Address,
        after: int | None,
        out: trio.MemorySendChannel[LogUpdate | RoboArcError],
    ) -> None:
        self._address = address
        self._out = out
        self._replays = after is not None
        self._position = PAST_THE_END if after is None else after
        self._log_id: str | None = None
        self._delay = FIRST_RETRY_S

    async def follow(self) -> None:
        while True:
            try:
                with ungrouped():
                    await self._read_one_log()
            except (
                OSError,
                trio.TooSlowError,
                ConnectionClosed,
                HandshakeError,
                msgspec.DecodeError,
            ) as error:
                await self._out.send(self._classify(error))
                await trio.sleep(self._delay)
                self._delay = min(2 * self._delay, LONGEST_RETRY_S)
            else:
                self._log_id, self._position = None, 0 if self._replays else PAST_THE_END
                await self._out.send(HostRestarted())

    async def _read_one_log(self) -> None:
        """Pass on frames. Return when one comes from another log, which means a restart."""
        async with _open_websocket(self._address, f"/events?after={self._position}") as socket:
            while True:
                with trio.fail_after(HANG_UP_S):
                    frame = tolerant.decode(await socket.get_message(), LogFrame)
                if self._log_id not in (None, frame.log_id):
                    return
                self._log_id, self._position = frame.log_id, frame.position
                self._delay = FIRST_RETRY_S
                await self._out.send(frame)

    def _classify(self, error: Exception) -> LinkLost | RoboArcError:
        """Return `LinkLost` for an error that may pass, or else the exception to raise."""
        url = self._address.url
        match error:
            case ConnectionRejected(status_code=status):
                refused = refusal(url, status, error.body or b"")
                return LinkLost(str(refused)) if status == 429 or status >= 500 else refused
            case msgspec.DecodeError():
                return RoboArcError(f"{url} does not answer as a RoboArc host: {error}")
            case ConnectionClosed():
                return LinkLost("the host closed the connection")
            case trio.TooSlowError():
                return LinkLost(NO_ANSWER)
        return LinkLost(f"cannot connect ({root_cause(error)})")


@asynccontextmanager
async def _open_websocket(address: Address, path: str) -> AsyncIterator[WebSocketConnection]:
    """Open a WebSocket. Unlike `open_websocket_url`, close it without waiting for the host."""
    url, tls = httpx.URL(address.url + API_ROOT + path), address.tls
    with trio.fail_after(HANG_UP_S):
        tcp = await trio.open_tcp_stream(url.host, url.port or (443 if tls else 80))
    async with tcp, trio.open_nursery() as nursery:
        with trio.fail_after(HANG_UP_S):
            socket = await wrap_client_stream(
                nursery,
                trio.SSLStream(tcp, tls, server_hostname=url.host) if tls else tcp,
                url.netloc.decode(),
                url.raw_path.decode(),
                extra_headers=httpx.Headers(address.headers).raw,
                max_message_size=MAX_FRAME_BYTES,
                receive_buffer_size=2**16,
            )
        yield socket
        nursery.cancel_scope.cancel()
