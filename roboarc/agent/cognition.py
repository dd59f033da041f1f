"""The cognition feed: what the agent said, showed and thought. Keys are written in field order."""

from collections.abc import Callable, Collection

import msgspec

from roboarc.contracts.base import encode
from roboarc.contracts.text import printable
from roboarc.export.outlet import Outlet

BLOCK_TYPES = ("thinking", "message", "emotion")


class _Block(msgspec.Struct, frozen=True, tag_field="t"):
    ts: float


class Thinking(_Block, frozen=True, tag="thinking"):
    cues: list[str]
    text: str


class Message(_Block, frozen=True, tag="message"):
    text: str


class Emotion(_Block, frozen=True, tag="emotion"):
    emoji: str
    pose: dict[str, float] | None


Cognition = Thinking | Message | Emotion


class CognitionFeed:
    """Writes the blocks of the `exported` types as JSON, or with None, all as plain lines."""

    def __init__(
        self, outlet: Outlet, exported: Collection[str] | None, report: Callable[[str], None]
    ) -> None:
        self._outlet: Outlet | None = outlet
        self._exported = exported
        self._report = report

    async def publish(self, block: Cognition) -> None:
        """Write a block. If the reader has gone, report that once and write no more."""
        if self._exported is None:
            await self._write(printable(_readable(block)).encode())
        elif block.__struct_config__.tag in self._exported:
            await self._write(encode(block))

    async def _write(self, line: bytes) -> None:
        try:
            if self._outlet:
                await self._outlet.write(line + b"\n")
        except OSError as error:
            self._outlet = None
            self._report(f"the feed's reader is gone ({error.strerror}); going on without it")


def _readable(block: Cognition) -> str:
    match block:
        case Message():
            return f"says: {block.text}"
        case Emotion():
            return f"shows: {block.emoji}"
        case Thinking():
            return f"turn: {'; '.join(block.cues)} → {' '.join(block.text.split())}"
