"""A topic's field as a sense."""

from typing import Any

import msgspec

from roboarc import Sense, ValueSpec

from . import fields
from .operation import Parts
from .settings import UNSETTLED, Topic

BATTERY = "sensor_msgs/msg/BatteryState"
HOW_TO_SCALE = (
    "For percent, write scale = 100 if a full battery reads 1, as ROS means it to, and scale = 1 if"
    " it reads 100, as on a TurtleBot3."
)


def sense_of(name: str, topic: Topic, parts: Parts | None) -> Sense:
    """Raises ValueError. With `parts`, the settings are checked against the real type."""
    actual = parts and fields.find(fields.from_ros(parts["message"]), topic.field, topic.type)
    kind = topic.sense or ("number" if topic.scale is not None else actual and actual.type)
    if kind == "list":
        raise ValueError(f"a sense is one value. Name an item, as in `{topic.field}[0]`.")
    if kind not in ("number", "integer", "boolean", "string"):
        raise ValueError(f"a sense is a number, an integer, a boolean or a string, not: {kind}.")
    if topic.scale is not None and kind != "number":
        raise ValueError("with `scale`, a sense is a number.")
    spec = msgspec.convert({"type": kind, **_range_of(topic)}, ValueSpec)
    if actual:
        fields.check_type(spec, actual, f"{topic.type}.{topic.field}", sent=False)
    refusal = None
    if topic.scale == UNSETTLED:
        advice = HOW_TO_SCALE if _is_charge(topic) else "Write the number that multiplies it."
        refusal = f"[topics.{name}] of the settings cannot be used yet: its scale is not settled."
        refusal += f" {advice}"
    return Sense(spec, topic.max_age_ms, refusal)


def _range_of(topic: Topic) -> dict[str, Any]:
    """A charge that is scaled up is taken for a fraction, so it cannot be more than the scale."""
    limits: dict[str, float] = {}
    if _is_charge(topic):
        limits["minimum"] = 0
        if isinstance(topic.scale, int | float) and topic.scale > 1:
            limits["maximum"] = topic.scale
    given = {"minimum": topic.minimum, "maximum": topic.maximum}
    return limits | {key: value for key, value in given.items() if value is not None}


def _is_charge(topic: Topic) -> bool:
    return (topic.type, topic.field) == (BATTERY, "percentage")
