"""The one wording of a value that does not fit its type, for files and requests alike."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal

import msgspec
import pytest
from msgspec import Meta, Struct

from roboarc import ValueSpec
from roboarc.contracts.decoding import Misfit, convert, decode
from roboarc.contracts.results import State


class Place(Struct, forbid_unknown_fields=True):
    x: Annotated[float, Meta(gt=0, le=10)]
    floor: int = 0

    def __post_init__(self):
        if self.floor == 13:
            raise ValueError("ROS has no map of that floor")


class Wheels(Struct, tag=True):
    gait: Literal["roll", "skid"]


class Legs(Struct, tag=True):
    gait: Literal["walk", "trot"]


@dataclass
class Dock:
    ports: dict[str, int]


class Settings(Struct):
    places: dict[str, Place] = {}
    size: tuple[int, Literal["m", "cm"]] = (1, "m")
    unit: Literal["list", "each"] = "each"
    base: Wheels | Legs | None = None
    dock: Dock | None = None
    state: State | None = None


def at_the_door(**keys):
    return {"places": {"hall": {"x": 1}, "door": keys, "yard": {"x": "later"}}}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (at_the_door(x="1"), "places.door.x: must be a number, not '1'."),
        (at_the_door(x=0), "places.door.x: must be more than 0.0, not 0."),
        (at_the_door(x=11), "places.door.x: must be at most 10.0, not 11."),
        (at_the_door(x=1, floor=1.0), "places.door.floor: must be a whole number, not 1.0."),
        (at_the_door(), "places.door.x: this key is missing."),
        (at_the_door(x=1, flor=2), "places.door.flor: unknown key. Did you mean 'floor'?"),
        (at_the_door(x=1, floor=13), "places.door: ROS has no map of that floor."),
        ({"size": [1]}, "size: must have 2 items, not 1."),
        ({"unit": []}, "unit: unknown value a list. Use one of: list, each."),
        ({"size": [1, "yard"]}, "size[1]: unknown value 'yard'. Use one of: m, cm."),
        (
            {"base": {"type": "Legs", "gait": "roll"}},
            "base.gait: unknown value 'roll'. Use one of: walk, trot.",
        ),
        (
            {"dock": {"ports": {"a": 1, "b": None}}},
            "dock.ports.b: must be a whole number, not null.",
        ),
        ({"state": "faild"}, "state: unknown value 'faild'. Did you mean 'failed'?"),
        ({"base": {"type": "Leg"}}, "base.type: unknown value 'Leg'. Did you mean 'Legs'?"),
        ({"base": {"type": "Fins"}}, "base.type: unknown value 'Fins'. Use one of: Wheels, Legs."),
        ([], "must be an object, not a list."),
    ],
)
def test_the_first_wrong_value_is_named_in_plain_words(data, message):
    for read in (convert, lambda data, kind: decode(msgspec.json.encode(data), kind)):
        with pytest.raises(Misfit) as refusal:
            read(data, Settings)
        assert str(refusal.value) == message


@pytest.mark.parametrize(
    ("value", "words"),
    [(date(2026, 3, 1), "2026-03-01"), (float("nan"), "nan"), (16**5000, "so large a number")],
    ids=["date", "nan", "huge"],
)
def test_a_value_that_only_toml_has_is_described(value, words):
    with pytest.raises(Misfit, match=f"^places: must be an object, not {words}.$"):
        convert({"places": value}, Settings)


@pytest.mark.parametrize("key", ["a - at `$.x", "a` - at `$[9]", "a` - at `$[...]"])
def test_a_key_that_looks_like_a_path_is_still_refused(key):
    with pytest.raises(Misfit) as refusal:
        convert({"x": 1, key: 2}, Place)
    assert "unknown" in str(refusal.value)


def test_the_limits_of_a_duration_may_be_written_as_durations():
    spec = convert({"type": "duration_ms", "maximum": "1h"}, ValueSpec)
    assert spec.maximum == 3_600_000
