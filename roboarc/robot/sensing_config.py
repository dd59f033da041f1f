"""Reads what a settings file adds to any profile: `[senses.NAME]` and `[[interlocks]]`."""

from typing import Any, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from roboarc.contracts.base import Contract, Scalar, TimeoutMs
from roboarc.contracts.manifest import ValueSpec
from roboarc.contracts.senses import Interlock, OutsideSense
from roboarc.contracts.text import quote
from roboarc.robot.profile import Profile

_Shape = TypeVar("_Shape")


class _SenseTable(Contract):
    type: Literal["number", "integer", "boolean", "string", "map_location", "duration_ms"]
    max_age_ms: TimeoutMs
    description: str | None = None
    enum: list[Scalar] | None = None
    minimum: float | None = None
    maximum: float | None = None


def with_sensing(profile: Profile, tables: dict[str, Any]) -> Profile:
    """Raises ValueError, which names the table."""
    if not tables:
        return profile
    senses, interlocks = tables.get("senses", {}), tables.get("interlocks", [])
    if not isinstance(senses, dict):
        raise ValueError("write each sense under [senses.NAME], with one pair of brackets.")
    if not isinstance(interlocks, list):
        raise ValueError("write each interlock under [[interlocks]], with two pairs of brackets.")
    outside = {name: _read_sense(name, table) for name, table in senses.items()}
    for name in outside.keys() & profile.rest_sensors.values():
        raise ValueError(f"the sense {name!r} is the robot's own rest sensor. Rename yours.")
    added = [
        _read(table, Interlock, f"[[interlocks]] number {number}")
        for number, table in enumerate(interlocks, 1)
    ]
    return replace(
        profile, senses={**profile.senses, **outside}, interlocks=[*profile.interlocks, *added]
    )


def _read_sense(name: str, table: Any) -> OutsideSense:
    place = f"the sense {quote(name)}"
    spec = msgspec.structs.asdict(_read(table, _SenseTable, place))
    max_age_ms = spec.pop("max_age_ms")
    return OutsideSense(_read(spec, ValueSpec, place), max_age_ms)


def _read(table: Any, shape: type[_Shape], place: str) -> _Shape:
    try:
        return msgspec.convert(table, shape)
    except msgspec.ValidationError as error:
        raise ValueError(f"{place}: {error}") from None
