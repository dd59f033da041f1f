"""A request to stop. It is a signal that work may answer, never a Trio cancellation of the work."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import trio

Listener = Callable[[str], None]


class StopSignal:
    """Fires once. Listeners are called on the spot, so a whole tree is told in the same instant."""

    __slots__ = ("_listeners", "reason")

    def __init__(self) -> None:
        self.reason: str | None = None
        self._listeners: list[Listener] = []

    def fire(self, reason: str) -> None:
        if self.reason is None:
            self.reason = reason
            for listener in tuple(self._listeners):
                listener(reason)

    def listening(self, listener: Listener) -> "_Listening":
        """Within the block, call `listener` with the reason when the signal fires, or if it has."""
        return _Listening(self, listener)

    @contextmanager
    def move_on(self, deadline: float = math.inf) -> Iterator[trio.CancelScope]:
        """A cancel scope that ends when the signal fires."""
        with trio.move_on_at(deadline) as scope, self.listening(lambda _: scope.cancel()):
            yield scope

    async def wait(self) -> None:
        fired = trio.Event()
        with self.listening(lambda _: fired.set()):
            await fired.wait()


class _Listening:
    """Not a `contextmanager`, which would be a twentieth of the cost of a node."""

    __slots__ = ("_listener", "_signal")

    def __init__(self, signal: StopSignal, listener: Listener) -> None:
        self._signal, self._listener = signal, listener

    def __enter__(self) -> None:
        if self._signal.reason is None:
            self._signal._listeners.append(self._listener)
        else:
            self._listener(self._signal.reason)

    def __exit__(self, *exc_info: object) -> None:
        if self._listener in self._signal._listeners:
            self._signal._listeners.remove(self._listener)
