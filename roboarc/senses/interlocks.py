"""Enforces the interlocks: conditions that the whole host depends on."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Literal

from roboarc.arbiter import Arbiter
from roboarc.contracts.senses import Interlock, InterlockState
from roboarc.errors import Stopped
from roboarc.senses.board import Listener, SenseBoard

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
        self._standing: dict[str, _Standing] = {}
        arbiter.latched.before_resume.append(self._refuse_unless_all_hold)

    def states(self) -> list[InterlockState]:
        """Return whether each interlock holds now, and if not, why."""
        breaches = {each.id: self._board.breach(each.require) for each in self._interlocks}
        return [InterlockState(name, it is None, it) for name, it in breaches.items()]

    @contextmanager
    def watching(self, listener: Listener) -> Iterator[None]:
        """Within the block, call `listener` whenever an interlock may have changed."""
        with ExitStack() as watches:
            for interlock in self._interlocks:
                watches.enter_context(self._board.watching(interlock.require, listener))
            yield

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Within the block, check each interlock at once and at every change of its senses."""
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
        elif before in (None, "awaited") and self._board.holds(interlock.require) is None:
            self._standing[name] = "awaited"
            if before is None:
                self._arbiter.latch(by, "process", breach.message, name)
        elif before != "breached":  # Only once: a second stop-all would cancel a stop workflow.
            self._standing[name] = "breached"
            self._arbiter.latch(by, "interlock", breach.message, name)
            if before == "awaited":  # After the new latch, so that the robot is never let go.
                self._arbiter.latched.withdraw(name, by)

    def _refuse_unless_all_hold(self) -> None:
        if reasons := [
            f"interlock {state.id!r} does not hold: {state.breach.message}"
            for state in self.states()
            if state.breach
        ]:
            raise Stopped(f"cannot resume while {'; '.join(reasons)}")
