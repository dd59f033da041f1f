"""Tells systemd that the host is ready, and that its Trio loop still turns."""

import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import trio

from roboarc.shelter import ungrouped

FEEDS_PER_PERIOD = 4


class Systemd:
    """Does nothing unless systemd started this very process, and asked to be told."""

    def __init__(self) -> None:
        # They are taken away, so that no child of a profile speaks for the host.
        self._address = os.environ.pop("NOTIFY_SOCKET", "")
        period_us = os.environ.pop("WATCHDOG_USEC", "")
        is_ours = os.environ.pop("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._period_s = int(period_us) / 1e6 if period_us.isdecimal() and is_ours else 0

    @property
    def watches(self) -> bool:
        """Whether systemd will kill this process if its loop stands still."""
        return bool(self._period_s)

    def tell(self, state: str) -> None:
        if not self._address:
            return
        address = "\0" + self._address[1:] if self._address[0] == "@" else self._address
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            sender.sendto(state.encode(), address)

    @asynccontextmanager
    async def watchdog(self) -> AsyncIterator[None]:
        with ungrouped():
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._feed)
                yield
                nursery.cancel_scope.cancel()

    async def _feed(self) -> None:
        while self._period_s:
            self.tell("WATCHDOG=1")
            await trio.sleep(self._period_s / FEEDS_PER_PERIOD)
