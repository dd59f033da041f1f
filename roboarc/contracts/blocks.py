"""Blocks: what the engine reports, one JSON object a line of the runtime feed.

Fields are declared in the order in which they are written. Decoding ignores unknown keys, as any
reader of the feed must.
"""

from typing import Any, Literal

import msgspec

from roboarc.contracts.senses import Pat, PatLevel, TouchType

BLOCK_TYPES = ("sense", "rule", "intent", "motion")

PatPhase = Literal["idle", "receptive", "contentment", "warning", "released", "enough", "cooldown"]
BlockedReason = Literal["stillness", "ownership", "no-command"]
SuppressReason = Literal["cooldown", "rearming", "inhibited", "already-active"]


class PatState(msgspec.Struct, frozen=True, gc=False):
    """Whether a pat can be felt, and how far the current one has got."""

    availability: Literal["available", "blocked", "unavailable"] = "unavailable"
    contact: bool = False
    touch_type: TouchType | None = None
    level: PatLevel | None = None
    yaw_deg: float | None = None
    phase: PatPhase = "idle"
    phase_started_at: float | None = None
    last_press_at: float | None = None
    blocked_reason: BlockedReason | None = None
    """Why no pat can be felt. `stillness`: the head has not been still for long enough.

    `ownership`: it does not follow its setpoints. `no-command`: the engine is not driving it.
    """


class _Block(msgspec.Struct, frozen=True, tag_field="t"):
    ts: float
    """Unix time."""
    tick: int


class SenseBlock(_Block, frozen=True, tag="sense"):
    """A body's senses. It is written whenever one of them changes."""

    doa: float | None = None
    speech: bool = False
    rms: float | None = None
    pat: Pat | None = None
    face: str | None = None
    frame_available: bool = False
    name_mentioned: bool = False
    pat_state: PatState = PatState()


class RuleBlock(_Block, frozen=True, tag="rule"):
    """A rule fired, or it matched and was held back."""

    action: Literal["fire", "suppress"]
    rule: str
    kind: Literal["react", "inhibit"]
    field: str
    op: str
    reason: str
    """`fired`, or a `SuppressReason`."""
    behavior: str | None = None
    """When a react rule fires: the name of the behavior or the id of the workflow it starts."""
    disable: tuple[str, ...] = ()


class IntentBlock(_Block, frozen=True, tag="intent"):
    """The standing goal changed, or a command was carried out or refused."""

    action: Literal["declare", "update", "clear", "applied", "blocked"]
    name: str
    """The goal (declare, update, clear) or the kind of command (applied, blocked)."""
    payload: dict[str, Any]


class MotionBlock(_Block, frozen=True, tag="motion"):
    """A behavior started or ended, or a goto changed its phase."""

    action: Literal["admit", "evict", "goto"]
    behavior: str | None
    channels: tuple[str, ...]
    detail: dict[str, Any]


Block = SenseBlock | RuleBlock | IntentBlock | MotionBlock


class _Tag(msgspec.Struct, gc=False):
    t: str


def block_type(encoded: bytes) -> str:
    """Return the `t` of an encoded block."""
    return msgspec.json.decode(encoded, type=_Tag).t
