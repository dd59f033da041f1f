"""Keeps `print`, `logging` and `warnings` from blocking on a pipe that nobody reads.

Our own lines go through an `Outlet`. These come from adapters and libraries, on any thread, and a
write that blocked there would hold up a stop.
"""

import io
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any

from roboarc.export.outlet import Outlet

MAX_WAITING_BYTES = 2**20
DRAIN_S = 1.0


@contextmanager
def relay_stray_output() -> Iterator[None]:
    """Within the block, pass `sys.stdout` and `sys.stderr` through threads of their own."""
    with _relayed("stdout"), _relayed("stderr"):
        yield


@contextmanager
def _relayed(name: str) -> Iterator[None]:
    direct = getattr(sys, name)
    if direct is None:  # The process was started with it closed.
        yield
        return
    relay = _Relay(direct.fileno())
    relayed = io.TextIOWrapper(relay, direct.encoding, direct.errors, line_buffering=True)
    _replace_stream(name, direct, relayed)
    try:
        yield
    finally:
        _replace_stream(name, relayed, direct)
        relayed.flush()
        relay.drain()


def _replace_stream(name: str, old: object, new: Any) -> None:
    """Replace a stream in `sys`, and in each logging handler that was made with it."""
    setattr(sys, name, new)
    for logger in [logging.root, *logging.root.manager.loggerDict.values()]:
        for handler in getattr(logger, "handlers", ()):
            if isinstance(handler, logging.StreamHandler) and vars(handler).get("stream") is old:
                handler.setStream(new)


class _Relay(io.RawIOBase):
    """A stream whose writes a thread passes on. It drops writes while too much is waiting."""

    def __init__(self, fd: int) -> None:
        self.name = self._fd = fd
        self._waiting: SimpleQueue[bytes | None] = SimpleQueue()
        self._taken = self._passed_on = self._dropped = 0
        self._thread = threading.Thread(target=self._pass_on, name="stray output", daemon=True)
        self._thread.start()

    def write(self, data: Any, /) -> int:
        if self._taken - self._passed_on > MAX_WAITING_BYTES:
            self._dropped += len(data)
        else:
            self._taken += len(data)
            self._waiting.put(bytes(data))
        return len(data)

    def drain(self) -> None:
        self._waiting.put(None)
        self._thread.join(DRAIN_S)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._fd

    def isatty(self) -> bool:
        return os.isatty(self._fd)

    def _pass_on(self) -> None:
        outlet = Outlet(self._fd)
        while (data := self._waiting.get()) is not None:
            with suppress(OSError):
                outlet.write_blocking(data)
                if self._dropped and self._waiting.empty():
                    dropped, self._dropped = self._dropped, 0
                    outlet.write_blocking(f"roboarc: {dropped} bytes were dropped here\n".encode())
            self._passed_on += len(data)
