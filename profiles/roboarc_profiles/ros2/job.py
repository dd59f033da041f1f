"""The host's end of one job of the child."""

import os
from collections.abc import Callable
from typing import Any

import trio

from .process import Line


class Job:
    """Keeps the child's latest line of each kind. child/jobs.py has the kinds."""

    def __init__(
        self, listener: Callable[[Line], None] | None = None, mark: str = "", **request: Any
    ) -> None:
        self.id = (mark + os.urandom(16).hex())[:32]  # For a goal, its UUID too.
        self.request = {"id": self.id, **request}
        self.heard: dict[str, Line] = {}
        self._listener = listener
        self._waiters = trio.lowlevel.ParkingLot()

    def hear(self, line: Line) -> None:
        self.heard[line["event"]] = line
        if self._listener:
            self._listener(line)
        self._waiters.unpark_all()

    def doubt(self, message: str) -> None:
        if "doubt" not in self.heard:
            self.hear({"event": "doubt", "message": message})

    async def until(self, *events: str) -> None:
        """Wait for one of these, or for an end, or for a doubt that there will be one."""
        while self.heard.keys().isdisjoint((*events, "ended", "doubt")):
            await self._waiters.park()
