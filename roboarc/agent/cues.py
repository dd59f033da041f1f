"""Turns blocks into cues: short sentences, worded as reachy-mini-cli's feed readers know them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from roboarc.agent.blocks import Block
from roboarc.contracts.text import clip, printable

AHEAD_RAD = 0.26
LOUD_RMS = 0.02
PAUSE_S = 5.0
"""`speech` is news only after a pause this long: a Reachy Mini's flickers in a silent room."""
MAX_CUE_CHARS = 200

_TOUCHES = {"scratch": "scratch", "side_pat": "sideways nudge"}
_GOAL_CUES = {
    "declare": "a standing intent was set: {}",
    "update": "a standing intent was updated: {}",
    "clear": "a standing intent was cleared",
}
_MOTION_CUES = {"admit": "started moving: {}", "evict": "stopped moving: {}"}


class Cue(NamedTuple):
    text: str
    sensed: bool = False
    """Whether it comes from the world, as opposed to the runtime's own doings."""
    origin: str = ""
    """The workflow step or the behavior behind it, as far as its id is known."""


def intent_origin(kind: str, behavior: str) -> str:
    """How the id of a behavior begins when an intent (`run` or `goal`) started it."""
    return f"intent:{kind}:{behavior}:"


class CueReader:
    """A sense block repeats whatever has not changed, so only what is new in one is a cue."""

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
        """The flag is believed after a pause. Until the next, only loudness tells of a voice."""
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
