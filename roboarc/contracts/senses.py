"""What the robot perceives, as rules see it and as perception processes report it."""

from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

TouchType = Literal["scratch", "side_pat"]
PatLevel = Literal["level1", "level2"]
Pat = tuple[TouchType, PatLevel]

_Bearing = Annotated[float, Meta(ge=-6.2832, le=6.2832)]
_Level = Annotated[float, Meta(ge=0, le=1e12)]
_Degrees = Annotated[float, Meta(ge=-180, le=180)]


class Senses(msgspec.Struct, frozen=True, gc=False):
    """One tick's snapshot. These are the fields that a rule can test."""

    doa: float | None = None
    """Where sound comes from, in radians: 0 is left, pi/2 ahead and pi right."""
    speech: bool = False
    rms: float | None = None
    rms_ratio: float | None = None
    """Loudness over that of the room in the last ten seconds."""
    pat: Pat | None = None
    face: str | None = None
    transcript: str | None = None
    frame_available: bool = False
    self_moving: bool = False
    name_mentioned: bool = False


class SenseReport(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """Some sense fields, from a body or a perception process. Null withdraws a reading."""

    doa: _Bearing | UnsetType | None = UNSET
    speech: bool | UnsetType | None = UNSET
    rms: _Level | UnsetType | None = UNSET
    rms_ratio: _Level | UnsetType | None = UNSET
    pat: Pat | UnsetType | None = UNSET
    face: Annotated[str, Meta(max_length=200)] | UnsetType | None = UNSET
    transcript: Annotated[str, Meta(max_length=2000)] | UnsetType | None = UNSET
    frame_available: bool | UnsetType | None = UNSET
    self_moving: bool | UnsetType | None = UNSET
    name_mentioned: bool | UnsetType | None = UNSET
    face_yaw: _Degrees | UnsetType | None = UNSET
    """The head yaw that would look at `face`, for the look-at-face behavior."""
    face_pitch: _Degrees | UnsetType | None = UNSET
