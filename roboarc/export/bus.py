"""The MQTT bus: the runtime feed and the standing state, for as long as a broker takes them."""

import itertools
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec
import trio

from roboarc.contracts.base import encode
from roboarc.event_log import Batch
from roboarc.export.broker import Address, Drop, Session, import_client
from roboarc.export.bus_topics import Topics
from roboarc.export.standing_state import StandingState
from roboarc.export.tail import Tail
from roboarc.host import Host

FIRST_CONNECT_S = 2.0
"""How long the first blocks are kept for a broker that is about to answer."""
RECONNECT_S = 4.0
RETRY_DELAY_S = 1.0
SESSION_CHECK_S = 0.25
"""Well under the second after which the client would reconnect by itself, unnoticed."""
CLOSE_S = 1.0
KEPT_STATUSES = 16


@asynccontextmanager
async def open_bus(host: Host, address: Address, root: str) -> AsyncIterator[None]:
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
        self.tail = Tail(self._log.cursor())
        self._address = address
        self._state = StandingState(host.runtime)
        self._topics = Topics(root, on_drop=self._name_once)
        # One id for every session: the broker then ends a stale one, and sends its Last Will,
        # before it accepts the next.
        self._client_id = f"roboarc-{secrets.token_hex(6)}"
        self._session: Session | None = None
        self._was_connected = False
        self._drained = False
        self._named: set[str] = set()
        self._line_numbers = itertools.count(1)
        self._status = ""
        self._statuses = self._log.stream(limit=KEPT_STATUSES)

    async def run(self) -> None:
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
        if self._session and self._status == "connected":
            if not self._drained:
                self._name_once(Drop("publish-failed", "the last messages were not taken in time"))
            if not await self._session.close(CLOSE_S):
                self._name_once(Drop("disconnect-failed", f"{self._address} does not respond"))
        elif self._session:
            self._session.abandon()
            self._name_once(Drop("broker-unreachable", f"no answer from {self._address}"))
        self._say("publisher stopped")

    def report(self, drop: Drop, status: str) -> None:
        self._name_once(drop)
        self._set_status(status)

    async def _connect(self, session: Session) -> bool:
        """False if the host began to close during an outage."""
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
        self._named.clear()
        self._set_status("connected")
        self._say(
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
            self._name_once(Drop("state-not-a-mapping", str(error)))
        return [entry.payload for entry in batch.entries if entry.kind == "block"]

    def _name_once(self, drop: Drop) -> None:
        if drop.reason not in self._named:
            self._named.add(drop.reason)
            self._say(f"dropped reason={drop.reason} ({drop.detail})")

    def _say(self, text: str) -> None:
        number = next(self._line_numbers)
        self._log.notify(f"[SENSE stage=nervous source=mqtt event={number}] {text}")

    def _set_status(self, status: str) -> None:
        if status != self._status:
            self._status = status
            self._statuses.append("bus", encode({"state": status}))
