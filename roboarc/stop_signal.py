"""A request to stop. It is a signal that work may answer, never a Trio cancellation of the work."""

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

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        """Call `listener` with the reason when the signal fires, or now if it has."""
        self._listeners.append(listener)
        try:
            if self.reason is not None:
                listener(self.reason)
            yield
        finally:
            self._listeners.remove(listener)

    @contextmanager
    def move_on(self) -> Iterator[trio.CancelScope]:
        """A cancel scope that ends when the signal fires."""
        with trio.CancelScope() as scope, self.listening(lambda _: scope.cancel()):
            yield scope

    async def wait(self) -> None:
        fired = trio.Event()
        with self.listening(lambda _: fired.set()):
            await fired.wait()
