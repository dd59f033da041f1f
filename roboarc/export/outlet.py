"""Writes whole lines to a file, a pipe or a terminal, without ever blocking the Trio thread."""

import os
import select
import stat
from contextlib import suppress
from typing import Self, TextIO

import trio

from roboarc.support.clock import is_virtual


class Outlet:
    """A file descriptor that takes lines. `written` counts the bytes that it has taken."""

    def __init__(self, fd: int) -> None:
        self.written = 0
        self._fd = fd
        self._is_pipe = False
        with suppress(OSError):  # It is closed, as the first write will say.
            self._is_pipe = hasattr(os, "RWF_NOWAIT") and stat.S_ISFIFO(os.fstat(fd).st_mode)
        self._limiter = trio.CapacityLimiter(1)  # Held by an abandoned write too, so none overlap.

    @classmethod
    def of(cls, stream: TextIO | None) -> Self:
        """Return an outlet for stdout or stderr. Python has None for one that began closed."""
        return cls(-1 if stream is None else stream.fileno())

    async def write(self, lines: bytes) -> None:
        """Write lines. Raises `OSError`. A cancel abandons a stalled write."""
        if is_virtual():  # The clock would jump past a thread.
            self.write_blocking(lines)
        elif not self._write_at_once(lines):
            await trio.to_thread.run_sync(
                self.write_blocking, lines, abandon_on_cancel=True, limiter=self._limiter
            )

    def _write_at_once(self, lines: bytes) -> bool:
        """Write a few lines if a pipe has room for them, and so spare a thread. Return whether."""
        if self._is_pipe and len(lines) <= select.PIPE_BUF and not self._limiter.borrowed_tokens:
            with suppress(OSError):  # It is full, or this kernel cannot promise not to wait.
                self.written += os.pwritev(self._fd, [lines], -1, os.RWF_NOWAIT)
                return True
        return False

    def write_blocking(self, lines: bytes) -> None:
        """Write lines in this thread. If a disk fills up, take the torn line back."""
        is_file = stat.S_ISREG(os.fstat(self._fd).st_mode)
        done = 0
        try:
            while done < len(lines):
                # A pipe takes up to PIPE_BUF bytes whole or not at all, so lines are cut there.
                fits = 0 if is_file else lines.rfind(b"\n", done, done + select.PIPE_BUF) + 1
                count = self._write_some(memoryview(lines)[done : fits or None])
                done += count
                self.written += count
        except OSError:
            if is_file and (torn := done - lines.rfind(b"\n", 0, done) - 1):
                with suppress(OSError):  # The disk filled up in the middle of a line.
                    os.ftruncate(self._fd, os.lseek(self._fd, -torn, os.SEEK_CUR))
            raise

    def _write_some(self, data: memoryview) -> int:
        try:
            return os.write(self._fd, data)
        except BlockingIOError:  # Our parent may have made the pipe non-blocking.
            select.select([], [self._fd], [])
            return 0
