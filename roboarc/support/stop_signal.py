"""A request to stop. It is a signal that work may answer, never a Trio cancellation of the work."""

import math
from collections.abc import Callable
from typing import Any

import trio

Listener = Callable[[str], None]


class StopSignal:
    """A signal that fires once.

    Its listeners are called inside `fire`, so a whole tree of nodes is told in the same instant.
    """

    __slots__ = ("_listeners", "reason")

    def __init__(self) -> None:
        self.reason: str | None = None
        self._listeners: list[Listener] = []

    def fire(self, reason: str) -> None:
        """Call each listener with `reason`, unless the signal has fired before."""
        if self.reason is None:
            self.reason = reason
            for listener in tuple(self._listeners):
                listener(reason)

    def listening(self, listener: Listener) -> "_Listening":
        """Call `listener` with the reason if the signal fires within the block, or has fired."""
        return _Listening(self, listener)

    def move_on(self, deadline: float = math.inf) -> "_MovingOn":
        """Return a cancel scope that is cancelled when the signal fires, or at `deadline`."""
        return _MovingOn(self, deadline)

    async def wait(self) -> None:
        fired = trio.Event()
        with self.listening(lambda _: fired.set()):
            await fired.wait()


class _Listening:
    """The context manager that `listening` returns. As a generator it would add 5% to a node."""

    __slots__ = ("_listener", "_signal")

    def __init__(self, signal: StopSignal, listener: Listener) -> None:
        self._signal, self._listener = signal, listener

    def __enter__(self) -> None:
        self._signal._listeners.append(self._listener)
        if self._signal.reason is not None:
            self._listener(self._signal.reason)

    def __exit__(self, *exc_info: object) -> None:
        self._signal._listeners.remove(self._listener)


class _MovingOn:
    """The block of `move_on`. A `contextmanager` would leave frames to the garbage collector."""

    __slots__ = ("_listening", "_scope")

    def __init__(self, signal: StopSignal, deadline: float) -> None:
        self._scope = trio.CancelScope(deadline=deadline)
        self._listening = _Listening(signal, self._scope.cancel)

    def __enter__(self) -> trio.CancelScope:
        self._listening.__enter__()
        return self._scope.__enter__()

    def __exit__(self, *exc_info: Any) -> bool:
        self._listening.__exit__()
        return self._scope.__exit__(*exc_info)
