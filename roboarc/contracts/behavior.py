"""The behavior engine's contracts: a body's pose, the commands, and the engine's state."""

from collections.abc import Collection
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from roboarc.contracts.blocks import PatState
from roboarc.contracts.senses import Senses

# The pose: nine axes, grouped into three channels.

Channel = Literal["head", "antennas", "body_yaw"]
"""A group of axes with one owner at a time. Channels share a namespace with resources."""

CHANNELS: tuple[Channel, ...] = ("head", "antennas", "body_yaw")


class Pose(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """A body's offsets from neutral, in millimetres (x, y, z) and degrees (the rest).

    The frame is right-handed: x is forward, y left and z up, so a positive pitch looks down and a
    positive yaw looks left.
    """

    head_x: float = 0.0
    head_y: float = 0.0
    head_z: float = 0.0
    head_roll: float = 0.0
    head_pitch: float = 0.0
    head_yaw: float = 0.0
    antenna_right: float = 0.0
    antenna_left: float = 0.0
    body_yaw: float = 0.0

    def values(self) -> tuple[float, ...]:
        """Return the nine axes in order, so that `Pose(*pose.values()) == pose`."""
        return msgspec.structs.astuple(self)

    def updated(self, other: "Pose", channels: Collection[Channel]) -> "Pose":
        """Return a copy of this pose, with the axes of `channels` taken from `other`."""
        if len(channels) == len(CHANNELS):
            return other
        values, others = list(self.values()), other.values()
        for channel in channels:
            values[CHANNEL_AXES[channel]] = others[CHANNEL_AXES[channel]]
        return Pose(*values)


AXES: tuple[str, ...] = Pose.__struct_fields__

CHANNEL_AXES: dict[Channel, slice] = {
    "head": slice(0, 6),
    "antennas": slice(6, 8),
    "body_yaw": slice(8, 9),
}
"""Each channel's part of `AXES` and of `Pose.values()`."""


def unit_of(axis: str) -> str:
    return "mm" if axis in ("head_x", "head_y", "head_z") else "deg"


# What the engine is asked.

BehaviorClass = Literal["passive", "stoppable", "stopping", "unstoppable"]
"""A behavior's class, from the weakest to the strongest."""

_Name = Annotated[str, Meta(min_length=1, max_length=200)]
_Params = Annotated[dict[_Name, float], Meta(max_length=64)]


class _Request(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class RunBehavior(_Request, frozen=True, tag_field="op", tag="run_behavior"):
    """Play a behavior of the library for a bounded time."""

    name: _Name
    params: _Params = {}
    duration: float | None = None
    loop: bool | None = None


class DeclareGoal(_Request, frozen=True, tag_field="op", tag="declare_goal"):
    """Keep one behavior playing until further notice. Leave out `goal` to clear it."""

    goal: _Name | None = None
    params: _Params = {}


class SetMode(_Request, frozen=True, tag_field="op", tag="set_mode"):
    """Choose one of the rules file's modes, or none."""

    mode: _Name | None = None


class SetInhibition(_Request, frozen=True, tag_field="op", tag="set_inhibition"):
    """Replace the set of behaviors that may not play."""

    behaviors: Annotated[tuple[_Name, ...], Meta(max_length=64)]


Intent = RunBehavior | DeclareGoal | SetMode | SetInhibition
"""The body of `POST /intents`."""


class HeadTarget(_Request, frozen=True):
    """Where a goto takes the head, in millimetres and degrees from neutral."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    roll: float = 0.0
    pitch: float = 0.0
    yaw: float = 0.0


class Goto(_Request, frozen=True):
    """The body of `POST /goto`. It needs a target for at least one channel."""

    head: HeadTarget | None = None
    antennas: tuple[float, float] | None = None
    """Right, then left."""
    body_yaw: float | None = None
    duration: float = 1.0
    label: _Name = "goto"
    interpolation: _Name = "minjerk"


class Play(_Request, frozen=True):
    """The body of `POST /run`. Unlike the intent, an operator's behavior may be endless."""

    name: _Name
    params: _Params = {}
    duration: float | None = None
    loop: bool | None = None
    priority: BehaviorClass | None = field(default=None, name="class")
    channels: tuple[Channel, ...] | None = None


class Stop(_Request, frozen=True):
    """The body of `POST /stop`."""

    target: _Name
    """A behavior's id or name, or `all`, which spares the base layer."""


Command = Intent | Goto | Play | Stop

EngineAnswer = dict[str, Any]
"""The reply to a command: `{"ok": true, "op": ..., ...}`. A refusal is a 422 with `detail`."""


# What the engine reports.


class ActiveBehavior(msgspec.Struct, frozen=True):
    """A behavior that is playing. `t_local` is its age, in seconds."""

    id: str
    name: str
    priority: BehaviorClass = field(name="class")
    channels: tuple[Channel, ...]
    looping: bool
    t_local: float
    remaining: float | None
    base: bool


class Doa(msgspec.Struct, frozen=True):
    """The direction of arrival of sound, in radians."""

    angle: float | None
    speech_detected: bool


class BaseLayer(msgspec.Struct, frozen=True):
    """The state of the idle motion. It is `seeded` if the engine was told to play it."""

    seeded: bool
    active: bool
    stopped_by: Literal["stop", "inhibition"] | None


class Goal(msgspec.Struct, frozen=True):
    name: str
    params: dict[str, float]


class StandingIntents(msgspec.Struct, frozen=True):
    """The intents that stay in force until they are replaced."""

    goal: Goal | None
    inhibitions: tuple[str, ...]
    mode: str | None


class SenseSource(msgspec.Struct, frozen=True):
    """Whether anything reports one of a body's senses, and if not, why."""

    available: bool
    reason: str | None


class RulesSummary(msgspec.Struct, frozen=True):
    """The rules file, and how many rules of each kind are in force."""

    path: str | None
    exists: bool
    ok: bool
    """False if the latest load of the file was refused. Older rules are then in force."""
    react: int
    inhibit: int
    modes: tuple[str, ...]


class EngineState(msgspec.Struct, frozen=True):
    """state.json, the log's `engine_state` entries and the reply to `GET /status`."""

    updated: float
    """Unix time."""
    compose_hz: float
    active: tuple[ActiveBehavior, ...]
    ownership: dict[Channel, str | None]
    """A behavior's id, or `RUN_ID/NODE_ID` while a workflow holds the channel."""
    doa: Doa
    base_layer: BaseLayer
    intents: StandingIntents
    senses: dict[str, SenseSource]
    names: tuple[str, ...]
    rules: RulesSummary
    missed_ticks: int


class EngineView(msgspec.Struct, frozen=True):
    """The log's `engine_view` entries: ten a second, and one for each pat, face or transcript."""

    ts: float
    tick: int
    commanded: Pose
    measured: Pose | None
    """None while the link to the body is down."""
    senses: Senses
    pat_state: PatState
    ownership: dict[Channel, str | None]
    """As in `EngineState`; it has only the channels of this body."""
    lateness_ms: tuple[float, ...]
    """How late each tick since the previous view was."""
    missed_ticks: int


class Speech(msgspec.Struct, frozen=True):
    """The log's `speech` entries."""

    ts: float
    text: str
    source: str
    """`rule:ID`, or `RUN_ID/NODE_ID`."""
