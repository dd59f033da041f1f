"""The agent's input: it reads the runtime feed, and turns its blocks into cues.

A cue is a short sentence for the model, worded as the readers of reachy-mini-cli's feed know it.
"""

import codecs
import math
import os
import sys
from collections.abc import AsyncGenerator, Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import trio

from roboarc.client import Client, HostRestarted, LinkLost
from roboarc.contracts.blocks import BLOCK_TYPES
from roboarc.contracts.text import clip, printable
from roboarc.errors import RoboArcError

# Reading blocks, from a running host, a pipe or a recording.

MAX_LINE_BYTES = 2**20
MAX_BAD_LINES = 20
"""After this many in a row, the file is taken not to be a feed at all."""


class _Typed(msgspec.Struct):
    t: str


class Block(_Typed):
    """The fields that cues are made of. It is looser than our blocks, so reachy-mini-cli's fit."""

    ts: float = 0.0
    action: str = ""
    doa: float | None = None
    speech: bool = False
    rms: float | None = None
    pat: tuple[str, str] | None = None
    face: str | None = None
    name_mentioned: bool = False
    rule: str = ""
    behavior: str | None = None
    disable: tuple[str, ...] = ()
    name: str = ""
    detail: dict[str, Any] = {}


@trio.as_safe_channel
async def blocks_of_host(
    client: Client, report: Callable[[str], None]
) -> AsyncGenerator[Block, None]:
    """Yield the host's blocks from now on, across lost links and restarts."""
    following = False
    async with client.follow_log(after=None) as updates:
        async for update in updates:
            if isinstance(update, LinkLost):
                following = False
                report(f"lost the host at {client.url}: {update.reason}; trying again")
            elif not isinstance(update, HostRestarted):
                if not following:
                    following = True
                    report(f"following the host at {client.url}")
                for entry in update.entries:
                    if entry.kind == "block":
                        yield msgspec.json.decode(entry.payload, type=Block)


@trio.as_safe_channel
async def blocks_of_file(path: str, report: Callable[[str], None]) -> AsyncGenerator[Block, None]:
    """Yield the blocks of a file, or of stdin for `-`. Lines of another type are skipped."""
    name = "stdin" if path == "-" else path
    number = bad_in_a_row = 0
    async with _lines(path, name) as lines:
        async for line in lines:
            number += 1
            try:
                block = _decode(line.removeprefix(codecs.BOM_UTF8))
            except (ValueError, RecursionError) as error:
                report(f"{name}, line {number}: skipped, as it is not a block: {error}")
                bad_in_a_row += 1
                if bad_in_a_row == MAX_BAD_LINES:
                    raise RoboArcError(
                        f"{name} is not a runtime feed, which is UTF-8 with one JSON object a line."
                    ) from None
                continue
            if block:
                bad_in_a_row = 0
                yield block


def is_recording(path: str) -> bool:
    """Return whether the feed is a regular file, in which nothing new arrives during a turn."""
    return Path("/dev/stdin" if path == "-" else path).is_file()


def _decode(line: bytes) -> Block | None:
    if line.strip() and msgspec.json.decode(line, type=_Typed).t in BLOCK_TYPES:
        return msgspec.json.decode(line, type=Block)
    return None


@trio.as_safe_channel
async def _lines(path: str, name: str) -> AsyncGenerator[bytes, None]:
    # Unbuffered, since a thread left waiting on a quiet pipe would hold a buffer's lock at exit.
    def open_file() -> int:
        return os.dup(sys.stdin.fileno()) if path == "-" else os.open(path, os.O_RDONLY)

    rest = b""
    try:
        fd = await trio.to_thread.run_sync(open_file, abandon_on_cancel=True)
        try:
            while chunk := await trio.to_thread.run_sync(
                os.read, fd, 2**16, abandon_on_cancel=True
            ):
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    yield line
                if len(rest) > MAX_LINE_BYTES:
                    raise RoboArcError(f"{name}: a line is longer than {MAX_LINE_BYTES:,} bytes")
        finally:
            os.close(fd)
    except OSError as error:
        raise RoboArcError(f"{name}: cannot read it: {error.strerror}") from None
    yield rest


# Turning blocks into cues.

AHEAD_RAD = 0.26
LOUD_RMS = 0.02
PAUSE_S = 5.0
"""`speech` is believed only after a pause this long: a Reachy Mini's flickers in a silent room."""
MAX_CUE_CHARS = 200

_TOUCHES = {"scratch": "scratch", "side_pat": "sideways nudge"}
_GOAL_CUES = {
    "declare": "a standing intent was set: {}",
    "update": "a standing intent was updated: {}",
    "clear": "a standing intent was cleared",
}
_MOTION_CUES = {"admit": "started moving: {}", "evict": "stopped moving: {}"}


class Cue(NamedTuple):
    """One thing that the model is told."""

    text: str
    sensed: bool = False
    """Whether it was sensed, as opposed to something that the engine did."""
    origin: str = ""
    """The id of the workflow step or the behavior that caused it, or the start of that id."""


def intent_origin(kind: str, behavior: str) -> str:
    """Return how the id of a behavior begins if an intent (`run` or `goal`) started it."""
    return f"intent:{kind}:{behavior}:"


class CueReader:
    """Turns blocks into cues. A sense block repeats old values, so only its changes are cues."""

    def __init__(self) -> None:
        self._sensed: list[str] = []
        self._speech_ended = -math.inf
        self._was_speech = False

    def read(self, block: Block) -> list[Cue]:
        return [
            cue._replace(text=clip(printable(cue.text), MAX_CUE_CHARS)) for cue in self._cues(block)
        ]

    def _cues(self, block: Block) -> Iterator[Cue]:
        if block.t == "sense":
            before, self._sensed = self._sensed, list(_sensations(block, self._is_speech(block)))
            yield from (Cue(text, sensed=True) for text in self._sensed if text not in before)
        elif block.t == "rule":
            yield Cue(_decision(block))
        elif block.t == "intent" and block.action in _GOAL_CUES:
            text = _GOAL_CUES[block.action].format(block.name)
            yield Cue(text, origin=intent_origin("goal", block.name))
        elif block.t == "motion" and block.action in _MOTION_CUES:
            text = _MOTION_CUES[block.action].format(block.behavior)
            yield Cue(text, origin=str(block.detail.get("holder") or block.detail.get("id")))

    def _is_speech(self, block: Block) -> bool:
        """Return whether someone speaks: by the flag after a pause, and otherwise by loudness."""
        if self._was_speech:
            self._speech_ended = block.ts
        self._was_speech = block.speech
        return block.speech if abs(block.ts - self._speech_ended) >= PAUSE_S else _is_loud(block)


def _is_loud(block: Block) -> bool:
    return (block.rms or 0) >= LOUD_RMS


def _sensations(block: Block, is_speech: bool) -> Iterator[str]:
    direction = _direction(block.doa)
    if is_speech:
        yield f"speech from the {direction}" if direction else "speech nearby"
    elif _is_loud(block):
        yield f"loud sound {direction or 'nearby'}"
    if block.name_mentioned:
        yield "someone said my name"
    if block.pat:
        touch, level = block.pat
        strength = "firm" if level == "level2" else "gentle"
        yield f"felt a {strength} {_TOUCHES.get(touch, 'touch')} on the head"
    if block.face:
        yield f"saw {block.face}"


def _direction(doa: float | None) -> str | None:
    if doa is None:
        return None
    if abs(doa - math.pi / 2) <= AHEAD_RAD:
        return "ahead"
    return "left" if doa < math.pi / 2 else "right"


def _decision(block: Block) -> str:
    if block.action != "fire":
        return f"a behavior rule held off ({block.rule})"
    fired = f"a behavior rule fired ({block.rule})"
    if block.behavior:
        return f"{fired}: now doing {block.behavior}"
    return f"{fired}: stopping {', '.join(block.disable)}" if block.disable else fired
