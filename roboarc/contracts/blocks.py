"""The runtime feed's blocks. Fields are declared in the order in which they are written.

Decoding ignores unknown keys, as a reader of the feed must.
"""

from typing import Any, Literal

import msgspec

from roboarc.contracts.senses import Pat, PatLevel, TouchType

BLOCK_TYPES = ("sense", "rule", "intent", "motion")

PatPhase = Literal["idle", "receptive", "contentment", "warning", "released", "enough", "cooldown"]
BlockedReason = Literal["stillness", "ownership", "no-command"]
SuppressReason = Literal["cooldown", "rearming", "inhibited", "already-active"]


class PatState(msgspec.Struct, frozen=True, gc=False):
    availability: Literal["available", "blocked", "unavailable"] = "unavailable"
    contact: bool = False
    touch_type: TouchType | None = None
    level: PatLevel | None = None
    yaw_deg: float | None = None
    phase: PatPhase = "idle"
    phase_started_at: float | None = None
    last_press_at: float | None = None
    blocked_reason: BlockedReason | None = None
    """The head has not been still for long enough, is moved by another, or is not being driven."""


class _Block(msgspec.Struct, frozen=True, tag_field="t"):
    ts: float
    """Unix time."""
    tick: int


class SenseBlock(_Block, frozen=True, tag="sense"):
    doa: float | None = None
    speech: bool = False
    rms: float | None = None
    pat: Pat | None = None
    face: str | None = None
    frame_available: bool = False
    name_mentioned: bool = False
    pat_state: PatState = PatState()


class RuleBlock(_Block, frozen=True, tag="rule"):
    action: Literal["fire", "suppress"]
    rule: str
    kind: Literal["react", "inhibit"]
    field: str
    op: str
    reason: str
    """`fired`, or a `SuppressReason`."""
    behavior: str | None = None
    """On a react's fire: the behavior admitted, or the id of the workflow started."""
    disable: tuple[str, ...] = ()


class IntentBlock(_Block, frozen=True, tag="intent"):
    action: Literal["declare", "update", "clear", "applied", "blocked"]
    name: str
    """The goal (declare, update, clear) or the kind of command (applied, blocked)."""
    payload: dict[str, Any]


class MotionBlock(_Block, frozen=True, tag="motion"):
    action: Literal["admit", "evict", "goto"]
    behavior: str | None
    channels: tuple[str, ...]
    detail: dict[str, Any]


Block = SenseBlock | RuleBlock | IntentBlock | MotionBlock


class _Tag(msgspec.Struct, gc=False):
    t: str


def block_type(encoded: bytes) -> str:
    return msgspec.json.decode(encoded, type=_Tag).t
