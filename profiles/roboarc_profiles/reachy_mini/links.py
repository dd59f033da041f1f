"""Two ways to carry targets to the daemon and states back: its WebSockets, or plain requests."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Protocol

import msgspec
import trio
from trio_websocket import HandshakeError, WebSocketConnection, wrap_client_stream

from roboarc_profiles.reachy_mini.daemon import (
    MAX_REPLY_BYTES,
    ONLY_SOUND,
    RECEIPT_MARK,
    SET_TARGET,
    SOUND,
    STATE,
    STATE_SOCKET,
    TARGET_SOCKET,
    Daemon,
    DaemonError,
    Heard,
    Receipt,
    Refusal,
    Sound,
    SoundOrNone,
    State,
    Target,
    decode,
    excerpt,
)

STATE_HZ = 25
SOUND_HZ = 5


class DaemonLink(Protocol):
    """A way to send targets and to receive states. Each method may raise DaemonError."""

    async def send(self, target: Target) -> None: ...

    async def until_applied(self) -> None:
        """Wait until the daemon has dealt with every target that was sent."""

    async def until_states_are_new(self) -> None:
        """Wait until `next_state` can give only states that were measured after this call."""

    async def next_state(self) -> State: ...

    async def next_sound(self) -> Sound | None: ...


class RequestLink:
    """A link by HTTP requests, for a daemon that refuses WebSockets. It costs more CPU."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._measuring = trio.Lock()
        self._state_due = self._sound_due = trio.current_time()

    async def send(self, target: Target) -> None:
        await self._daemon.request(SET_TARGET, Receipt, target)

    async def until_applied(self) -> None:
        pass  # `send` has already waited for each answer.

    async def until_states_are_new(self) -> None:
        async with self._measuring:
            pass

    async def next_state(self) -> State:
        await trio.sleep_until(self._state_due)
        self._state_due = trio.current_time() + 1 / STATE_HZ
        async with self._measuring:
            return await self._daemon.request(STATE, State)

    async def next_sound(self) -> Sound | None:
        await trio.sleep_until(self._sound_due)
        self._sound_due = trio.current_time() + 1 / SOUND_HZ
        sound: Sound | None = await self._daemon.request(SOUND, SoundOrNone)
        return sound


class SocketLink:
    """A link by three WebSockets: for targets, for states and for sound.

    Sound has its own, since the daemon skips a state that it cannot read whole.
    """

    def __init__(
        self,
        daemon: Daemon,
        targets: WebSocketConnection,
        states: WebSocketConnection,
        sounds: WebSocketConnection,
    ) -> None:
        self._daemon = daemon
        self._targets = targets
        self._states = states
        self._sounds = sounds

    async def send(self, target: Target) -> None:
        with self._daemon.expect_answer():
            await self._targets.send_message(msgspec.json.encode(target).decode())

    async def until_applied(self) -> None:
        # It takes messages in order, and answers only those that it refuses. So the refusal of a
        # message that is no target is a receipt for all before it. A pong would overtake them.
        with self._daemon.expect_answer():
            await self._targets.send_message(f'"{RECEIPT_MARK}"')
            answer = await self._targets.get_message()
        detail = decode(TARGET_SOCKET, answer, Refusal).detail
        if RECEIPT_MARK not in detail:
            raise DaemonError(f"refuses a target: {excerpt(detail)}")

    async def until_states_are_new(self) -> None:
        with self._daemon.expect_answer():
            await self._states.ping()  # The pong comes behind every state that is on its way.

    async def next_state(self) -> State:
        with self._daemon.expect_answer():
            return decode(STATE_SOCKET, await self._states.get_message(), State)

    async def next_sound(self) -> Sound | None:
        if self._sounds.closed:
            await trio.sleep(1 / SOUND_HZ)  # Or a caller that tries again would spin.
        with self._daemon.expect_answer():
            return decode(STATE_SOCKET, await self._sounds.get_message(), Heard).doa


@asynccontextmanager
async def open_link(daemon: Daemon) -> AsyncIterator[DaemonLink]:
    """Open a link by WebSockets or, if the daemon refuses them or gives no receipt, by requests."""
    link = None
    try:
        async with _open_sockets(daemon) as link:
            yield link
    except* (DaemonError, HandshakeError):
        if link is not None:
            raise
    if link is None:
        yield RequestLink(daemon)


@asynccontextmanager
async def _open_sockets(daemon: Daemon) -> AsyncIterator[SocketLink]:
    async def connect(resource: str) -> WebSocketConnection:
        with daemon.expect_answer():
            stream = await streams.enter_async_context(await trio.open_tcp_stream(*daemon.address))
            # With no queue, a message has been taken before a pong behind it is seen.
            return await wrap_client_stream(
                readers,
                stream,
                daemon.address.authority,
                resource,
                message_queue_size=0,
                max_message_size=MAX_REPLY_BYTES,
            )

    # They end without a closing handshake, for which a daemon that hangs would keep us waiting.
    async with AsyncExitStack() as streams, trio.open_nursery() as readers:
        link = SocketLink(
            daemon,
            targets=await connect(TARGET_SOCKET),
            states=await connect(f"{STATE_SOCKET}?frequency={STATE_HZ}"),
            sounds=await connect(f"{STATE_SOCKET}?frequency={SOUND_HZ}&{ONLY_SOUND}"),
        )
        await link.until_applied()
        yield link
        readers.cancel_scope.cancel()
