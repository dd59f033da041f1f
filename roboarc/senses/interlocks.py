"""Enforces the interlocks: conditions that the whole host depends on."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Literal

from roboarc.arbiter import Arbiter
from roboarc.contracts.senses import Interlock, InterlockState
from roboarc.errors import Stopped
from roboarc.senses.board import Listener, SenseBoard
from roboarc.senses.watch import Watch

_Standing = Literal["awaited", "holding", "breached"]
"""An interlock is `awaited` from the host's start until its senses can decide it."""


class Interlocks:
    """Does a stop-all when an interlock stops holding, and refuses `resume` until all hold."""

    def __init__(
        self, interlocks: Sequence[Interlock], board: SenseBoard, arbiter: Arbiter
    ) -> None:
        self._interlocks = interlocks
        self._board = board
        self._arbiter = arbiter
        self._watches = {each.id: Watch(board, each.require) for each in interlocks}
        self._standing: dict[str, _Standing] = {}
        self._listeners: list[Listener] = []
        arbiter.latched.before_resume.append(self._refuse_unless_all_hold)

    def states(self) -> list[InterlockState]:
        """Return whether each interlock holds now, and if not, why."""
        breaches = {name: watch.breach() for name, watch in self._watches.items()}
        return [InterlockState(name, it is None, it) for name, it in breaches.items()]

    @contextmanager
    def watching(self, listener: Listener) -> Iterator[None]:
        """Within the block, call `listener` whenever an interlock may have changed."""
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Within the block, check each interlock at once and at every change of its senses."""
        with ExitStack() as watches:
            for name, watch in self._watches.items():
                watches.enter_context(watch.calling(check := partial(self._check, name)))
                check()
            yield

    def _check(self, name: str) -> None:
        breach = self._watches[name].breach()
        before, by = self._standing.get(name), f"interlock {name!r}"
        if breach is None:
            self._standing[name] = "holding"
            if before == "awaited":  # A sensor that came up after the host needs no person.
                self._arbiter.latched.withdraw(name, by)
        elif before in (None, "awaited") and self._watches[name].holds() is None:
            self._standing[name] = "awaited"
            if before is None:
                self._arbiter.latch(by, "process", breach.message, name)
        elif before != "breached":  # Only once: a second stop-all would cancel a stop workflow.
            self._standing[name] = "breached"
            self._arbiter.latch(by, "interlock", breach.message, name)
            if before == "awaited":  # After the new latch, so that the robot is never let go.
                self._arbiter.latched.withdraw(name, by)
        for listener in self._listeners:
            listener()

    def _refuse_unless_all_hold(self) -> None:
        if reasons := [
            f"interlock {each.id!r} does not hold: {breach.message}"
            for each in self._interlocks
            if (breach := self._board.breach(each.require))  # `for_ms` excuses nothing here.
        ]:
            raise Stopped(f"cannot resume while {'; '.join(reasons)}")
