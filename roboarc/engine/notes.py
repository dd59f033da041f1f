"""Where the parts of the engine write what happened in a tick."""

from collections.abc import Iterable
from typing import Any, Literal

from roboarc.contracts.blocks import Block, IntentBlock, MotionBlock


class TickNotes:
    """One tick's blocks and notices, and the time and number that they are stamped with."""

    def __init__(self) -> None:
        self.tick = 0
        self.ts = 0.0
        self.blocks: list[Block] = []
        self.notices: list[str] = []

    def motion(
        self,
        action: Literal["admit", "evict", "goto"],
        behavior: str,
        channels: Iterable[str],
        detail: dict[str, Any],
    ) -> None:
        self.blocks.append(
            MotionBlock(self.ts, self.tick, action, behavior, tuple(sorted(channels)), detail)
        )

    def intent(
        self,
        action: Literal["declare", "update", "clear", "applied", "blocked"],
        name: str,
        payload: dict[str, Any],
    ) -> None:
        self.blocks.append(IntentBlock(self.ts, self.tick, action, name, payload))

    def take(self) -> tuple[list[Block], list[str]]:
        """Remove and return the blocks and the notices."""
        written = self.blocks, self.notices
        self.blocks, self.notices = [], []
        return written
