"""Hands messages to Apprise, which runs in a child process.

A thread would not do. It could not be ended when a receiver hangs, it would take the GIL from a
stop, and Apprise and its libraries write URLs to the process's log.
"""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

import trio

from roboarc.contracts.base import encode
from roboarc.export.alerts.child import NO, YES
from roboarc.export.alerts.wording import Message

START_S = 60.0
ATTEMPT_S = 30.0

_COMMAND = (sys.executable, "-P", str(Path(__file__).with_name("child.py")))


class Courier:
    """Sends to one URL, one message at a time. A child that dies or hangs is replaced."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._child: trio.Process | None = None
        self._first_reply = b""
        self._has_replied = trio.Event()

    async def __aenter__(self) -> Self:
        self._first_reply = await self._start()
        self._has_replied.set()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._end()

    @property
    def is_unusable(self) -> bool:
        """Whether it is known by now that there is a `problem`."""
        return self._has_replied.is_set() and self._first_reply != YES

    async def problem(self) -> str | None:
        """Wait for Apprise to read the URL, and return why it cannot be used. None if it can."""
        await self._has_replied.wait()
        if self._first_reply == NO:
            return (
                "Apprise cannot use its URL, which is not shown since it may hold a secret."
                " Give one URL, and try it with: apprise -vv -b test URL"
            )
        return None if self._first_reply else "Apprise did not start. Try: apprise --version"

    async def send(self, message: Message) -> bool:
        """Try once to send a message. Return whether the receiver took it."""
        if self._child is None and await self._start() != YES:
            return False
        return await self._ask(message, ATTEMPT_S) == YES

    async def _start(self) -> bytes:
        try:
            self._child = await trio.lowlevel.open_process(
                [*_COMMAND, str(ATTEMPT_S)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C must leave it to tell of the exit.
            )
        except OSError:
            return b""
        # Not as an argument, which every user of the machine could read.
        if (reply := await self._ask(self._url, START_S)) != YES:
            await self._end()
        return reply

    async def _ask(self, request: object, patience_s: float) -> bytes:
        """Return the child's reply. If it gives none in time, end it and return nothing."""
        assert self._child and self._child.stdio  # noqa: PT018
        reply = b""
        try:
            with trio.move_on_after(patience_s), suppress(trio.BrokenResourceError):
                await self._child.stdio.send_all(encode(request) + b"\n")
                reply = bytes(await self._child.stdio.receive_some(1))
        finally:
            if not reply:
                await self._end()
        return reply

    async def _end(self) -> None:
        if child := self._child:
            assert child.stdio
            self._child = None
            child.kill()
            with trio.CancelScope(shield=True):
                await child.stdio.aclose()
                await child.wait()
