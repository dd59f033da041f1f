"""Conditions that the whole host depends on. When one stops holding, it does a stop-all."""

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import partial
from typing import Literal

import trio

from roboarc.arbiter import Arbiter
from roboarc.contracts.base import encode
from roboarc.contracts.senses import BodySense, Interlock, InterlockState, SenseView
from roboarc.errors import Stopped
from roboarc.event_log import EventLog
from roboarc.senses.board import Listener, SenseBoard
from roboarc.support.clock import unix_time

_Standing = Literal["awaited", "holding", "breached"]
"""One is `awaited` from the host's start for as long as only an unknown sense is against it."""


class Interlocks:
    def __init__(
        self, interlocks: Sequence[Interlock], board: SenseBoard, arbiter: Arbiter
    ) -> None:
        self._interlocks = interlocks
        self._board = board
        self._arbiter = arbiter
        self._standing: dict[str, _Standing] = {}
        arbiter.latched.before_resume.append(self._refuse_unless_all_hold)

    def states(self) -> list[InterlockState]:
        breaches = {each.id: self._board.breach(each.require) for each in self._interlocks}
        return [InterlockState(name, it is None, it) for name, it in breaches.items()]

    @contextmanager
    def watching(self, listener: Listener) -> Iterator[None]:
        """Within the block, call `listener` whenever one of them may have changed."""
        with ExitStack() as watches:
            for interlock in self._interlocks:
                watches.enter_context(self._board.watching(interlock.require, listener))
            yield

    @contextmanager
    def enforced(self) -> Iterator[None]:
        with ExitStack() as watches:
            for interlock in self._interlocks:
                check = partial(self._check, interlock)
                watches.enter_context(self._board.watching(interlock.require, check))
                check()
            yield

    def _check(self, interlock: Interlock) -> None:
        name, breach = interlock.id, self._board.breach(interlock.require)
        before, by = self._standing.get(name), f"interlock {name!r}"
        if breach is None:
            self._standing[name] = "holding"
            if before == "awaited":  # A sensor that came up after the host needs no person.
                self._arbiter.latched.withdraw(name, by)
        elif before in (None, "awaited") and self._board.verdict(interlock.require) is None:
            self._standing[name] = "awaited"
            if before is None:
                self._arbiter.latch(by, "process", breach.message, name)
        elif before != "breached":  # Only once: another stop-all would cancel a run of stops.
            self._standing[name] = "breached"
            self._arbiter.latch(by, "interlock", breach.message, name)
            if before == "awaited":  # Only after that, so that the latch never lifts in between.
                self._arbiter.latched.withdraw(name, by)

    def _refuse_unless_all_hold(self) -> None:
        if reasons := [
            f"interlock {state.id!r} does not hold: {state.breach.message}"
            for state in self.states()
            if state.breach
        ]:
            raise Stopped(f"cannot resume while {'; '.join(reasons)}")


# Sensing as a layer of the host. It tells the log, and so the screens and the bus.

VIEW_INTERVAL_S = 0.1
_KEPT_VIEWS = 16


def view_of(board: SenseBoard, interlocks: Interlocks, names: Iterable[str]) -> SenseView:
    board.catch_up()
    return SenseView(unix_time(), {name: board.state(name) for name in names}, interlocks.states())


@asynccontextmanager
async def sensing(board: SenseBoard, interlocks: Interlocks, log: EventLog) -> AsyncIterator[None]:
    """Within the block readings age, interlocks are enforced, and the log is told of both."""
    board.refusals.tell_to(log.notify)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(board.keep_time)
        nursery.start_soon(_publish, board, interlocks, log)
        with interlocks.enforced():
            yield
        nursery.cancel_scope.cancel()


async def _publish(board: SenseBoard, interlocks: Interlocks, log: EventLog) -> None:
    """However fast readings come, the log gets at most ten entries a second."""
    names = [name for name, sense in board.senses.items() if not isinstance(sense, BodySense)]
    if not (names or interlocks.states()):
        return
    views, changed = log.stream(limit=_KEPT_VIEWS), trio.Event()

    def note_change() -> None:
        changed.set()

    with board.listening(names, note_change), interlocks.watching(note_change):
        while True:
            changed = trio.Event()
            views.append("senses", encode(view_of(board, interlocks, names)))
            await trio.sleep(VIEW_INTERVAL_S)
            await changed.wait()
