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
    """The behavior's name."""
    params: _Params = {}
    """Its parameters."""
    duration: float | None = None
    """How many seconds it plays. One that loops needs this key."""
    loop: bool | None = None
    """Whether it loops. Without this key, the behavior decides."""


class DeclareGoal(_Request, frozen=True, tag_field="op", tag="declare_goal"):
    """Keep one behavior playing until further notice."""

    goal: _Name | None = None
    """The behavior's name. Leave it out to clear the goal."""
    params: _Params = {}
    """Its parameters."""


class SetMode(_Request, frozen=True, tag_field="op", tag="set_mode"):
    """Choose one of the rules file's modes, or none."""

    mode: _Name | None = None
    """The mode's name. Leave it out for none."""


class SetInhibition(_Request, frozen=True, tag_field="op", tag="set_inhibition"):
    """Replace the set of behaviors that may not play."""

    behaviors: Annotated[tuple[_Name, ...], Meta(max_length=64)]
    """Their names."""


Intent = RunBehavior | DeclareGoal | SetMode | SetInhibition
"""The body of `POST /intents`."""


class HeadTarget(_Request, frozen=True):
    """Where a goto takes the head, in millimetres and degrees from neutral."""

    x: float = 0.0
    """How far forwards."""
    y: float = 0.0
    """How far to the left."""
    z: float = 0.0
    """How far up."""
    roll: float = 0.0
    """The turn about the forward axis."""
    pitch: float = 0.0
    """The turn downwards."""
    yaw: float = 0.0
    """The turn to the left."""


class Goto(_Request, frozen=True):
    """A move to a pose. It needs a target for at least one channel."""

    head: HeadTarget | None = None
    """The head's target."""
    antennas: tuple[float, float] | None = None
    """The angles of the right and the left antenna, in degrees."""
    body_yaw: float | None = None
    """The body's turn, in degrees."""
    duration: float = 1.0
    """How many seconds the move takes."""
    label: _Name = "goto"
    """The move's name in the feed."""
    interpolation: _Name = "minjerk"
    """The curve that the move follows, as for `motion.goto`."""


class Play(_Request, frozen=True):
    """A behavior to play. Unlike the intent `run_behavior`, it may be endless."""

    name: _Name
    """The behavior's name."""
    params: _Params = {}
    """Its parameters."""
    duration: float | None = None
    """How many seconds it plays."""
    loop: bool | None = None
    """Whether it loops. Without this key, the behavior decides."""
    priority: BehaviorClass | None = field(default=None, name="class")
    """Its class, in place of the behavior's own."""
    channels: tuple[Channel, ...] | None = None
    """The channels that it takes, in place of the behavior's own."""


class Stop(_Request, frozen=True):
    """The behaviors to end."""

    target: _Name
    """A behavior's id or name, or `all`, which spares the base layer."""


Command = Intent | Goto | Play | Stop

EngineAnswer = dict[str, Any]
"""The reply to a command: `{"ok": true, "op": ..., ...}`. A refusal is a 422 with `detail`."""


# What the engine reports.


class ActiveBehavior(msgspec.Struct, frozen=True):
    """A behavior that is playing."""

    id: str
    """The id of this playing of it."""
    name: str
    """The behavior's name."""
    priority: BehaviorClass = field(name="class")
    """Its class."""
    channels: tuple[Channel, ...]
    """The channels that it wants."""
    looping: bool
    """Whether it loops."""
    t_local: float
    """How many seconds it has played."""
    remaining: float | None
    """How many seconds are left. It is null if it has no end."""
    base: bool
    """Whether it is the idle motion."""


class Doa(msgspec.Struct, frozen=True):
    """The direction from which sound arrives."""

    angle: float | None
    """The direction, in radians."""
    speech_detected: bool
    """Whether the sound is speech."""


class BaseLayer(msgspec.Struct, frozen=True):
    """The state of the idle motion."""

    seeded: bool
    """Whether the engine was told to play it."""
    active: bool
    """Whether it is playing."""
    stopped_by: Literal["stop", "inhibition"] | None
    """What has stopped it."""


class Goal(msgspec.Struct, frozen=True):
    """The behavior that is kept playing."""

    name: str
    """The behavior's name."""
    params: dict[str, float]
    """Its parameters."""


class StandingIntents(msgspec.Struct, frozen=True):
    """The intents that stay in force until they are replaced."""

    goal: Goal | None
    """The standing goal."""
    inhibitions: tuple[str, ...]
    """The behaviors that may not play."""
    mode: str | None
    """The mode in force."""


class SenseSource(msgspec.Struct, frozen=True):
    """Whether anything reports one of a body's senses."""

    available: bool
    """Whether the sense has a source."""
    reason: str | None
    """Why it has none."""


class RulesSummary(msgspec.Struct, frozen=True):
    """The rules file, and how many rules of each kind are in force."""

    path: str | None
    """The file's path."""
    exists: bool
    """Whether the file is there."""
    ok: bool
    """It is false if the latest load of the file was refused. Older rules are then in force."""
    react: int
    """The number of react rules."""
    inhibit: int
    """The number of inhibit rules."""
    modes: tuple[str, ...]
    """The names of the modes."""


class EngineState(msgspec.Struct, frozen=True):
    """How the engine stands, as in `state.json` and in the log's `engine_state` entries."""

    updated: float
    """The Unix time of this state."""
    compose_hz: float
    """The engine's rate, in ticks a second."""
    active: tuple[ActiveBehavior, ...]
    """The behaviors that are playing."""
    ownership: dict[Channel, str | None]
    """Who has each channel. That is a behavior's id, or `RUN_ID/NODE_ID` while a workflow holds
    it."""
    doa: Doa
    """Where sound comes from."""
    base_layer: BaseLayer
    """The idle motion."""
    intents: StandingIntents
    """The intents that are in force."""
    senses: dict[str, SenseSource]
    """Whether each sense has a source."""
    names: tuple[str, ...]
    """The words that count for `name_mentioned`."""
    rules: RulesSummary
    """The rules that are in force."""
    missed_ticks: int
    """How many ticks were skipped."""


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
