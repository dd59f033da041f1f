"""Two ways to carry targets to the daemon and states back: its WebSockets, or plain requests."""

import math
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NoReturn, Protocol

import msgspec
import trio

from roboarc_profiles.reachy_mini.daemon import (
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
    too_slow,
)
from roboarc_profiles.reachy_mini.sockets import DaemonSocket, open_socket

STATE_HZ = 25
SOUND_HZ = 5
IDLE_POLL_S = 0.25
"""How often the sockets are read while no engine ticks."""
LONGEST_GAP_S = 5.0
"""The states of this long fit into one read, so the last that is read is also the newest."""


class Receiver(Protocol):
    """Takes what a link brings from the daemon."""

    def take_state(self, state: State) -> None: ...

    def take_sound(self, sound: Sound | None) -> None:
        """Take None when the microphones fail. A robot without them still moves."""


class DaemonLink(Protocol):
    """A way to send targets and to receive states. All but `poll` may raise DaemonError."""

    async def send(self, target: Target) -> None: ...

    def ask_for_receipt(self) -> None:
        """Ask the daemon to say when it has dealt with every target that was sent."""

    async def until_receipt(self) -> None: ...

    async def until_states_are_new(self) -> None:
        """Wait until the receiver can get only states that were measured after this call."""

    async def keep_receiving(self) -> None:
        """Pass states and sounds to the receiver, until the link is lost."""

    def poll(self) -> bool:
        """Pass on what has arrived, with no wait. Return False if the link has just been lost."""


class RequestLink:
    """A link by HTTP requests, for a daemon that refuses WebSockets. It costs more CPU."""

    def __init__(self, daemon: Daemon, receiver: Receiver) -> None:
        self._daemon = daemon
        self._receiver = receiver
        self._measuring = trio.Lock()

    async def send(self, target: Target) -> None:
        await self._daemon.request(SET_TARGET, Receipt, target)

    def ask_for_receipt(self) -> None:
        pass  # `send` has already waited for each answer.

    async def until_receipt(self) -> None:
        pass

    async def until_states_are_new(self) -> None:
        async with self._measuring:
            pass

    async def keep_receiving(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._keep_listening)
            while True:
                due = trio.current_time() + 1 / STATE_HZ
                async with self._measuring:
                    self._receiver.take_state(await self._daemon.request(STATE, State))
                await trio.sleep_until(due)

    def poll(self) -> bool:
        return True  # Each answer is passed on as it comes.

    async def _keep_listening(self) -> NoReturn:
        while True:
            due = trio.current_time() + 1 / SOUND_HZ
            try:
                self._receiver.take_sound(await self._daemon.request(SOUND, SoundOrNone))
            except DaemonError:
                self._receiver.take_sound(None)
            await trio.sleep_until(due)


class SocketLink:
    """A link by three WebSockets: for targets, for states and for sound.

    Sound has its own, since the daemon skips a state that it cannot read whole.
    """

    _targets: DaemonSocket
    _states: DaemonSocket
    _sounds: DaemonSocket

    def __init__(self, daemon: Daemon, receiver: Receiver) -> None:
        self._daemon = daemon
        self._receiver = receiver
        self._has_receipt = False
        self._fault: DaemonError | None = None
        self._dozing = trio.CancelScope()
        self._is_deaf = False
        self._polled_at = math.inf

    async def connect(self, sockets: AsyncExitStack) -> None:
        """Open the sockets on this stack, and see that the daemon gives receipts."""
        daemon, enter = self._daemon, sockets.enter_async_context
        states = f"{STATE_SOCKET}?frequency={STATE_HZ}"
        sounds = f"{STATE_SOCKET}?frequency={SOUND_HZ}&{ONLY_SOUND}"
        self._targets = await enter(open_socket(daemon, TARGET_SOCKET, self._take_refusal))
        self._states = await enter(open_socket(daemon, states, self._take_state))
        self._sounds = await enter(open_socket(daemon, sounds, self._take_sound))
        self.ask_for_receipt()
        await self.until_receipt()

    async def send(self, target: Target) -> None:
        self._targets.send(msgspec.json.encode(target).decode())

    def ask_for_receipt(self) -> None:
        # It takes messages in order, and answers only those that it refuses. So the refusal of a
        # message that is no target is a receipt for all before it. A pong would overtake them.
        self._has_receipt = False
        self._targets.send(f'"{RECEIPT_MARK}"')

    async def until_receipt(self) -> None:
        self._targets.poll()
        if not self._has_receipt:
            with self._daemon.expect_answer():
                await self._targets.read_until(lambda: self._has_receipt)

    async def until_states_are_new(self) -> None:
        with self._daemon.expect_answer():
            await self._states.ping()

    async def keep_receiving(self) -> NoReturn:
        timeout_s = self._daemon.timeout_s
        while True:
            self.poll()
            if self._fault:
                raise self._fault
            self._targets.poll()  # The daemon hangs up unless its pings are answered.
            now = trio.current_time()
            if now >= self._states.heard_at + timeout_s:
                raise too_slow(timeout_s)
            if now >= self._sounds.heard_at + timeout_s:
                self._receiver.take_sound(None)
            deadline = min(now + IDLE_POLL_S, self._states.heard_at + timeout_s)
            with trio.move_on_at(deadline) as self._dozing:
                await trio.sleep_forever()

    def poll(self) -> bool:
        try:
            if not self._fault:
                self._refuse_a_backlog()
                self._states.poll()
        except DaemonError as fault:
            self._fault = fault
            self._dozing.cancel()
        try:
            if not self._is_deaf:
                self._sounds.poll()
        except DaemonError:
            self._is_deaf = True
            self._receiver.take_sound(None)
        return not self._fault

    def _refuse_a_backlog(self) -> None:
        """Raise if this host has been frozen. The states that wait would pass for new ones."""
        before, self._polled_at = self._polled_at, trio.current_time()
        gap_s = self._polled_at - before
        if gap_s > min(self._daemon.timeout_s + IDLE_POLL_S, LONGEST_GAP_S):
            raise DaemonError(f"was not heard for {gap_s:.0f} s, since this host stood still")

    def _take_refusal(self, message: bytes) -> None:
        detail = decode(TARGET_SOCKET, message, Refusal).detail
        if RECEIPT_MARK not in detail:
            raise DaemonError(f"refuses a target: {excerpt(detail)}")
        self._has_receipt = True

    def _take_state(self, message: bytes) -> None:
        self._receiver.take_state(decode(STATE_SOCKET, message, State))

    def _take_sound(self, message: bytes) -> None:
        try:
            self._receiver.take_sound(decode(STATE_SOCKET, message, Heard).doa)
        except DaemonError:
            self._receiver.take_sound(None)


@asynccontextmanager
async def open_link(daemon: Daemon, receiver: Receiver) -> AsyncIterator[DaemonLink]:
    """Open a link by WebSockets or, if the daemon refuses them or gives no receipt, by requests."""
    async with AsyncExitStack() as sockets:
        try:
            await (link := SocketLink(daemon, receiver)).connect(sockets)
        except DaemonError:
            pass
        else:
            yield link
            return
    yield RequestLink(daemon, receiver)
