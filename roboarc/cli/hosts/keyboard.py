"""Reads what is typed on this process's terminal, without ever blocking the host."""

import codecs
import os
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import trio

BACKGROUND_POLL_S = 0.2
STDIN = 0


def has_keyboard() -> bool:
    return sys.stdin is not None and os.isatty(STDIN)


class Keyboard:
    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    @contextmanager
    def listening(self, *, echo: bool) -> Iterator[None]:
        """Drops what was typed before. Without `echo`, keys come one by one, and are not shown."""
        before = None
        with suppress(termios.error):
            if _in_foreground():
                termios.tcflush(STDIN, termios.TCIFLUSH)
                if not echo:
                    before = termios.tcgetattr(STDIN)
                    tty.setcbreak(STDIN, termios.TCSANOW)
        try:
            yield
        finally:
            if before and _in_foreground():
                with suppress(termios.error):
                    termios.tcsetattr(STDIN, termios.TCSANOW, before)

    async def read(self) -> str:
        while True:
            await trio.lowlevel.wait_readable(STDIN)
            with suppress(OSError):
                if _in_foreground() and (typed := os.read(STDIN, 1024)):
                    return self._decoder.decode(typed)
            await trio.sleep(BACKGROUND_POLL_S)


def _in_foreground() -> bool:
    """A background job that touches its terminal is suspended, with the robot still moving."""
    try:
        return os.tcgetpgrp(STDIN) == os.getpgrp()
    except OSError:
        return True  # The terminal does not control this process, so it cannot suspend it.
