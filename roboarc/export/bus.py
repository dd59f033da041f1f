"""Publishes the engine's blocks and the host's state to an MQTT broker."""

import itertools
import re
import secrets
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager

import msgspec
import trio

from roboarc.contracts.api import BusState
from roboarc.contracts.base import encode
from roboarc.contracts.blocks import BLOCK_TYPES
from roboarc.event_log import Batch
from roboarc.export.broker import Address, Drop, Message, Session, import_client
from roboarc.export.state import ExportedState
from roboarc.export.tail import Tail
from roboarc.host import Host

FIRST_CONNECT_S = 2.0
"""How long the first blocks are kept for a broker that is about to answer."""
RECONNECT_S = 4.0
RETRY_DELAY_S = 1.0
SESSION_CHECK_S = 0.25
"""The client reconnects by itself after a second, so a lost session must be noticed sooner."""
CLOSE_S = 1.0
KEPT_STATUSES = 16

_UNSAFE_IN_SEGMENT = re.compile(r"[^0-9A-Za-z._-]")
_MEDIA = re.compile(rb"\bdata:[a-z]+/[\w.+-]+[;,]|[A-Za-z0-9+/]{160}")
_JSON_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"')


@asynccontextmanager
async def open_bus(host: Host, address: Address, root: str) -> AsyncIterator[None]:
    """Publish under the topic `root` while the block runs. A broker's faults become notices."""
    bus = _Bus(host, address, root)
    try:
        import_client()  # Before the engine starts, whose ticks an import would delay.
    except Drop as drop:
        bus.report(drop, "unavailable")
        yield
        return
    try:
        async with bus.tail.followed_by(bus.run):
            yield
    finally:
        with trio.CancelScope(shield=True):
            await bus.close()


class _Bus:
    def __init__(self, host: Host, address: Address, root: str) -> None:
        self._log = host.log
        self.tail = Tail(self._log.cursor(sleeps_through=("engine_view",)))
        self._address = address
        self._state = ExportedState(host.runtime)
        self._topics = Topics(root, on_drop=self._report_once)
        # One id for every session: the broker then ends a stale one, and sends its Last Will,
        # before it accepts the next.
        self._client_id = f"roboarc-{secrets.token_hex(6)}"
        self._session: Session | None = None
        self._was_connected = False
        self._drained = False
        self._reported: set[str] = set()
        self._line_numbers = itertools.count(1)
        self._status = ""
        self._statuses = self._log.stream(limit=KEPT_STATUSES)

    async def run(self) -> None:
        """Connect and publish, and reconnect after each failure, until the host closes."""
        self._set_status("connecting")
        while True:
            try:
                self._session = Session(self._address, self._client_id, self._topics.online(False))
                if await self._connect(self._session):
                    await self._publish(self._session)
                return
            except Drop as drop:
                self.report(drop, "unreachable")
                if self._session:
                    self._session.abandon()
                self._session = None
            with self.tail.until_closing():
                await trio.sleep(RETRY_DELAY_S)
            if self.tail.closing:
                return

    async def close(self) -> None:
        """End the session, and report what was not delivered."""
        if self._session and self._status == "connected":
            if not self._drained:
                self._report_once(
                    Drop("publish-failed", "the last messages were not taken in time")
                )
            if not await self._session.close(CLOSE_S):
                self._report_once(Drop("disconnect-failed", f"{self._address} does not respond"))
        elif self._session:
            self._session.abandon()
            self._report_once(Drop("broker-unreachable", f"no answer from {self._address}"))
        self._notify("publisher stopped")

    def report(self, drop: Drop, status: str) -> None:
        self._report_once(drop)
        self._set_status(status)

    async def _connect(self, session: Session) -> bool:
        """Wait for the session. Return False if the host began to close during an outage."""
        if self._status == "connecting":
            await session.established(FIRST_CONNECT_S)
            return True
        with self.tail.until_closing() as waiting:
            await session.established(RECONNECT_S)
        # Events are not kept for a broker that was away, so only the state catches up.
        while (batch := self.tail.cursor.read_nowait()).entries or batch.missed:
            self._fold(batch)
            await trio.lowlevel.checkpoint()
        return not waiting.cancelled_caught

    async def _publish(self, session: Session) -> None:
        """Send the whole state, and then each block and each change, until the host closes."""
        self._reported.clear()
        self._set_status("connected")
        self._notify(
            "reconnected — republishing retained state"
            if self._was_connected
            else f"connected to {self._address}, publishing under {self._topics.root}/"
        )
        self._was_connected = True
        topics, state = self._topics, self._state
        first_blocks = self._fold(self.tail.cursor.read_nowait())
        # `online` follows the state, so that whoever trusts it finds nothing stale beside it.
        await session.send(
            [*topics.whole_state(state.values), topics.online(True), *topics.events(first_blocks)]
        )
        while batch := await self.tail.read(SESSION_CHECK_S):
            blocks = self._fold(batch)
            await session.send(topics.events(blocks) + topics.changed_state(state.values))
        self._drained = True

    def _fold(self, batch: Batch) -> list[bytes]:
        """Bring the state up to date, and return the batch's blocks."""
        try:
            self._state.update(batch)
        except msgspec.ValidationError as error:
            self._report_once(Drop("state-not-a-mapping", str(error)))
        return [entry.payload for entry in batch.entries if entry.kind == "block"]

    def _report_once(self, drop: Drop) -> None:
        """Report a loss, unless its reason has been reported in this session."""
        if drop.reason not in self._reported:
            self._reported.add(drop.reason)
            self._notify(f"dropped reason={drop.reason} ({drop.detail})")

    def _notify(self, text: str) -> None:
        number = next(self._line_numbers)
        self._log.notify(f"[SENSE stage=nervous source=mqtt event={number}] {text}")

    def _set_status(self, status: str) -> None:
        if status != self._status:
            self._status = status
            self._statuses.append("bus", encode(BusState(status)))


class _BlockHead(msgspec.Struct):
    t: str = ""
    action: str = "snapshot"


_decode_head = msgspec.json.Decoder(_BlockHead).decode


class Topics:
    """Turns blocks and state into messages. It remembers what the broker retains."""

    def __init__(self, root: str, on_drop: Callable[[Drop], None]) -> None:
        self.root = "/".join(_segment(level) for level in root.strip("/").split("/"))
        self._on_drop = on_drop
        self._retained: dict[str, bytes] = {}

    def online(self, value: bool) -> Message:
        return Message(f"{self.root}/state/online", msgspec.json.encode(value), retain=True)

    def events(self, blocks: Iterable[bytes]) -> list[Message]:
        """Return a message for each block. Drop those of an unknown type, or with inline media."""
        messages = []
        for block in blocks:
            head = _decode_head(block)
            if head.t not in BLOCK_TYPES:
                self._on_drop(Drop("unknown-event-type", head.t))
            elif self._is_text(block, f"a {head.t} block"):
                messages.append(
                    Message(f"{self.root}/events/{head.t}/{_segment(head.action)}", block)
                )
        return messages

    def changed_state(self, values: Mapping[str, bytes]) -> list[Message]:
        """Return a message for each key that has changed, or none if only `updated` has."""
        changed = {key: value for key, value in values.items() if self._retained.get(key) != value}
        if changed.keys() <= {"updated"}:
            return []
        self._retained.update(changed)
        return self._state(changed)

    def whole_state(self, values: Mapping[str, bytes]) -> list[Message]:
        """Return a message for every key, for a new session.

        `updated` keeps the time of the last real change.
        """
        self.changed_state(values)
        return self._state(self._retained)

    def _state(self, values: Mapping[str, bytes]) -> list[Message]:
        messages = []
        for key, value in values.items():
            if key == "online":
                self._on_drop(Drop("state-key-reserved", key))
                continue
            # Dropping the whole key would leave its old value retained: a run that never ends.
            text = value if self._is_text(value, f"the state key {key}") else _without_media(value)
            messages.append(Message(f"{self.root}/state/{_segment(key)}", text, retain=True))
        return messages

    def _is_text(self, payload: bytes, what: str) -> bool:
        """Return whether a payload is free of inline media. If not, report a drop."""
        if _MEDIA.search(payload):
            self._on_drop(Drop("unserializable-payload", f"inline media in {what}"))
            return False
        return True


def _without_media(value: bytes) -> bytes:
    return _JSON_STRING.sub(lambda s: b'"[media]"' if _MEDIA.search(s[0]) else s[0], value)


def _segment(text: str) -> str:
    """Return text that is safe as one level of a topic."""
    return _UNSAFE_IN_SEGMENT.sub("-", text) or "-"
