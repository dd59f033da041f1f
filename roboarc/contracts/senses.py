"""Senses: how one is declared, the ten that a body has, and what a host reports about them."""

from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import force_setattr

from roboarc.contracts.base import Contract, Id, Scalar, TimeoutMs
from roboarc.contracts.conditions import Condition
from roboarc.contracts.decoding import convert
from roboarc.contracts.manifest import NUMERIC_TYPES, TEXT_TYPES, ValueSpec

MAX_TEXT_CHARS = 2000
BODY_MAX_AGE_MS = 1000
SENSE_UNKNOWN = "sense_unknown"

TouchType = Literal["scratch", "side_pat"]
PatLevel = Literal["level1", "level2"]
Pat = tuple[TouchType, PatLevel]


class Sense(Contract):
    """Something that a robot measures: a number, a boolean or a text.

    It is unknown before its first reading, and once its last is older than `max_age_ms`. With
    `max_age_ms=None` a reading never ages, which suits only a source that cannot fall silent. Set
    `refusal` if the sense cannot be used yet: whatever tests it is then refused with those words.
    """

    spec: ValueSpec
    max_age_ms: TimeoutMs | None
    refusal: str | None = None

    def __post_init__(self) -> None:
        if self.spec.type not in {"boolean", *NUMERIC_TYPES, *TEXT_TYPES}:
            raise ValueError(f"a sense is a number, a boolean or a text, not a {self.spec.type}")


def reading_problem(sense: Sense, value: Any) -> str | None:
    """Return why `value` is no reading of this sense, as the end of a sentence, or None."""
    if isinstance(value, str) and len(value) > MAX_TEXT_CHARS:
        return f"must have at most {MAX_TEXT_CHARS} characters."
    return sense.spec.problem(value)


class OutsideSense(Sense):
    """A sense that the settings file declares. The profile's readings of it are ignored."""


class AnyBodySense(Sense):
    """One of a body's ten senses. Any number or text is true, since 0 is a direction too."""


class BodySense(AnyBodySense):
    """A sense of a real body, which the engine works out on each tick."""


class HeldBodySense(AnyBodySense):
    """A body's sense on a stand-in that has no engine. Each reading holds until the next."""


def as_scalar(reading: Any) -> Scalar | None:
    """Return a reading as one value. For a pat, that is its kind."""
    value: Scalar | None = reading[0] if isinstance(reading, tuple) else reading
    return value


def is_present(sense: Sense, value: Scalar | None) -> bool:
    """Return whether a reading counts as true. 0 and empty text do so only for a body's sense."""
    if isinstance(sense, AnyBodySense):
        return value is not None and value is not False
    return bool(value)


def reading_passes(
    test: Condition, sense: Sense, value: Scalar | None, absent_s: float = 0.0
) -> bool:
    """Return whether a reading passes a test, if the sense was last present `absent_s` ago.

    With no reading a body's sense is false, and any other is neither true nor false. The caller
    decides what an unknown sense means.
    """
    if value is not None:
        return test.passes(value, is_present(sense, value), absent_s)
    if isinstance(sense, AnyBodySense):
        return test.passes(False if sense.spec.type == "boolean" else None, False, absent_s)
    return test.passes(None, None, absent_s)


class Interlock(Contract):
    """A condition on senses that must hold for the robot to move.

    Write `require` as in a file: `{"field": "door_open", "op": "is_false"}`.
    """

    id: Id
    """The interlock's name, which messages and screens show."""
    require: Condition
    """The condition on senses that must hold. If it does not, or is unknown, the host does a
    stop-all, and refuses a resume until it holds again."""

    def __post_init__(self) -> None:
        force_setattr(self, "require", convert(self.require, Condition))
        if list(self.require.references()):
            raise ValueError("an interlock tests senses, with `field`: it has no `ref` to read")


_Bearing = Annotated[float, Meta(ge=-6.2832, le=6.2832)]
_Level = Annotated[float, Meta(ge=0, le=1e12)]
_Degrees = Annotated[float, Meta(ge=-180, le=180)]


class SenseReport(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """Readings of a body's senses, from the body or a perception process. Null withdraws one."""

    doa: _Bearing | UnsetType | None = UNSET
    """Where sound comes from, in radians: 0 is left, pi/2 ahead and pi right. It is known while the
    body gives a reading, and for a second after one was posted."""
    speech: bool | UnsetType | None = UNSET
    """Whether someone is speaking. It is known in the same way as `doa`."""
    rms: _Level | UnsetType | None = UNSET
    """The loudness. It is known in the same way as `doa`."""
    rms_ratio: _Level | UnsetType | None = UNSET
    """The loudness, divided by its median over the last ten seconds. It is known in the same way as
    `doa`, and while `rms` is known."""
    pat: Pat | UnsetType | None = UNSET
    """The kind and the level of a touch, for one tick. A condition tests the kind. It is known
    while the head can feel a pat, and in the tick of one that was posted."""
    face: Annotated[str, Meta(max_length=200)] | UnsetType | None = UNSET
    """The name of a face in view, for one tick. It is known while `frame_available` is true, or a
    face is in view."""
    transcript: Annotated[str, Meta(max_length=MAX_TEXT_CHARS)] | UnsetType | None = UNSET
    """Words that were heard, for one tick. It is known for a second after it or `name_mentioned`
    was reported, and while the body gives `name_mentioned`. A microphone is not enough."""
    frame_available: bool | UnsetType | None = UNSET
    """Whether a camera gives pictures. It is known in the same way as `doa`."""
    self_moving: bool | UnsetType | None = UNSET
    """Whether the body itself is moving. It is known while the link to the body is up, and for a
    second after it was posted."""
    name_mentioned: bool | UnsetType | None = UNSET
    """Whether one of the robot's names is in the transcript. It is known in the same way as
    `transcript`."""
    face_yaw: _Degrees | UnsetType | None = UNSET
    """The head's yaw that would look at `face`, for the behavior `look-at-face`. It comes with
    `face`, and is not a sense."""
    face_pitch: _Degrees | UnsetType | None = UNSET
    """The head's pitch that would look at `face`. It is not a sense either."""


PostedReadings = Annotated[dict[str, Any], Meta(description="Readings, by the name of the sense.")]

FACE_AIM = ("face_yaw", "face_pitch")
"""The fields that say where a face is. They come with `face`, and are not senses."""

MOMENTS = {
    "pat": ("pat",),
    "face": ("face", *FACE_AIM),
    "transcript": ("transcript", "name_mentioned"),
}
"""The senses that last for one tick, each with the fields that are reported with it."""
MOMENTARY = frozenset(name for names in MOMENTS.values() for name in names)


def is_momentary(name: str, sense: Sense) -> bool:
    """Return whether a reading of this sense lasts for only one tick."""
    return name in MOMENTARY and isinstance(sense, BodySense)


def _spec_of(annotation: Any) -> ValueSpec:
    """Return the spec of a field of `SenseReport`, from its annotation."""
    kind = get_args(annotation)[0]
    if kind == Pat:  # A condition tests a pat's kind.
        return ValueSpec("string", enum=get_args(TouchType))
    if kind is bool:
        return ValueSpec("boolean")
    base, limits = get_args(kind)
    return ValueSpec("string" if base is str else "number", minimum=limits.ge, maximum=limits.le)


BODY_SENSES = {
    field.name: BodySense(_spec_of(field.type), max_age_ms=BODY_MAX_AGE_MS)
    for field in msgspec.structs.fields(SenseReport)
    if field.name not in FACE_AIM
}


class Senses(Struct, frozen=True, gc=False):
    """One tick's values of `BODY_SENSES`, typed for the behaviors that react to them."""

    doa: float | None = None
    speech: bool = False
    rms: float | None = None
    rms_ratio: float | None = None
    pat: Pat | None = None
    face: str | None = None
    transcript: str | None = None
    frame_available: bool = False
    self_moving: bool = False
    name_mentioned: bool = False


class Breach(Struct, frozen=True):
    """Why a condition does not hold."""

    reason: Literal["condition", "stale"]
    """`stale` if a sense is unknown, and else `condition`."""
    message: str
    """The cause in words, such as "battery is 15, and must be above 20"."""
    readings: dict[str, Scalar | None]
    """The value of each sense that the condition tests."""


class SenseState(Struct, frozen=True, gc=False, omit_defaults=True):
    """One sense's latest value and its age."""

    type: str
    """The type of its readings."""
    value: Scalar | None
    """The latest reading. It is null while the sense is unknown or absent."""
    age_ms: int | None
    """The time since it was last reported, or null if it never was."""
    max_age_ms: int | None
    """The age at which a reading makes the sense unknown. It is null if readings never age."""
    absent: bool = False
    """Whether it is known to have no value, as when a camera sees no face."""
    unused: bool = False
    """Whether it is a body's sense that nothing has reported, and that nothing tests now."""


class SensesTaken(Struct, frozen=True):
    """The readings that the host has taken."""

    taken: list[str]
    """The names of their senses."""


class InterlockState(Struct, frozen=True):
    """How one interlock stands."""

    id: str
    """The interlock's name."""
    holds: bool
    """Whether its condition holds."""
    breach: Breach | None
    """Why it does not hold."""


class SenseView(Struct, frozen=True):
    """Each sense and each interlock.

    This is the reply to `GET /senses`, and the payload of the log's `senses` entries. The log gets
    an entry within a tenth of a second of a change. An entry leaves out a body's ten senses, which
    are in `engine_view`.
    """

    ts: float
    """The host's Unix time."""
    senses: dict[str, SenseState]
    """The senses."""
    interlocks: list[InterlockState]
    """The interlocks."""
