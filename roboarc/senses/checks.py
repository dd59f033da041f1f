"""What is wrong with a declaration, a reading or a test, found before it can do harm."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from roboarc.contracts.conditions import Condition
from roboarc.contracts.manifest import NUMERIC_TYPES, TEXT_TYPES, ValueSpec, ValueType
from roboarc.contracts.senses import (
    BODY_SENSES,
    FACE_AIM,
    AnyBodySense,
    BodySense,
    Interlock,
    Sense,
    SenseReport,
    reading_problem,
)
from roboarc.contracts.text import did_you_mean, quote
from roboarc.contracts.workflow import CapabilityNode
from roboarc.errors import RoboArcError
from roboarc.senses.verdicts import demand, kind_of, passes, shown, words_of

MAX_SENSES = 1000
MAX_INTERLOCKS = 100
NUMERIC_OPS = ("lt", "gt", "le", "ge", "absent_for")

KEYS_OF_RECORDINGS = ("t", "ts", "tick", "pat_state", *FACE_AIM)
_KIND_OF_TYPE = {"boolean": bool, "number": float, "string": str}
_KINDS = {bool: "true or false", float: "a number", str: "text"}
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")

Declared = Mapping[str, Sense]


def plain_type(spec: ValueSpec) -> ValueType:
    """Number, string or boolean: all that a test asks of its value."""
    if spec.type in NUMERIC_TYPES:
        return "number"
    return "string" if spec.type in TEXT_TYPES else "boolean"


def check_declarations(senses: Declared, *, has_body: bool) -> None:
    """Raises ValueError."""
    if len(senses) > MAX_SENSES:
        raise ValueError(f"there are more than the limit of {MAX_SENSES} senses.")
    for name, sense in senses.items():
        if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]{0,63}", name):
            raise ValueError(f"{quote(name)} cannot name a sense: use letters, digits and `_`.")
        if name in KEYS_OF_RECORDINGS:
            raise ValueError(f"{name!r} cannot name a sense: recordings use that key.")
        if has_body and name in BODY_SENSES and not isinstance(sense, BodySense):
            raise ValueError(f"the sense {name!r} comes with the body, and needs no declaration.")
        if not isinstance(sense, Sense):
            raise ValueError(f"the sense {name!r} must be a Sense, not {quote(sense)}.")
        # Constraints are checked only on decoding, so a sense made in Python takes that trip.
        msgspec.convert(msgspec.to_builtins(sense), Sense)


def check_interlocks(interlocks: Sequence[Interlock], senses: Declared) -> None:
    """Raises ValueError."""
    if len(interlocks) > MAX_INTERLOCKS:
        raise ValueError(f"there are more than the limit of {MAX_INTERLOCKS} interlocks.")
    ids = [interlock.id for interlock in interlocks]
    for interlock in interlocks:
        if ids.count(interlock.id) > 1:
            raise ValueError(f"two interlocks have the id {interlock.id!r}. Rename one of them.")
        for test in interlock.require.tests():
            for problem in problems_of(test, senses).values():
                raise ValueError(f"interlock {interlock.id!r}: {problem}")


def no_such_sense(name: str, senses: Declared) -> str:
    known = f" There are: {', '.join(list(senses)[:20]) or 'none'}."
    advice = " Another process's sense is declared as [senses.NAME] in --profile-config."
    return f"There is no sense {quote(name)}.{did_you_mean(name, senses) or known + advice}"


def why_unusable(name: str, senses: Declared) -> str | None:
    return senses[name].refusal if name in senses else no_such_sense(name, senses)


def parse_readings(content: bytes) -> dict[str, Any]:
    """A posted JSON object. It may hold NaN, as Python writes it, which spoils only that reading.

    Raises `msgspec.DecodeError`, or RecursionError.
    """
    try:
        readings = json.loads(content.decode("utf-8-sig"), parse_int=_integer)
    except ValueError as error:
        raise msgspec.DecodeError(f"JSON is malformed: {error}") from None
    if not isinstance(readings, dict):
        raise msgspec.DecodeError("the readings must be a JSON object, by the name of the sense")
    return readings


def _integer(digits: str) -> float:
    return int(digits) if len(digits) < 100 else float(digits)  # `int` refuses very long ones.


def checked_reading(name: str, value: Any, senses: Declared) -> Any:
    """`value` as the board keeps it. Raises RoboArcError."""
    sense = senses.get("face" if name in FACE_AIM else name)
    if hasattr(value, "tolist"):  # Robot code reports NumPy's numbers.
        value = value.tolist()
    if sense and isinstance(value, str) and _HALF_A_CHARACTER.search(value):
        raise RoboArcError(f"The sense {name!r} cannot be {quote(value)}: it is not valid Unicode.")
    if isinstance(sense, BodySense):
        try:
            return getattr(msgspec.convert({name: value}, SenseReport), name)
        except msgspec.ValidationError as error:
            problem = str(error).partition(" - at ")[0].replace(" | null", "")
            if name == "pat":
                problem = "give scratch or side_pat, and then level1 or level2"
            raise RoboArcError(f"The sense {name!r} cannot be {quote(value)}: {problem}.") from None
    if sense is None or name in FACE_AIM:
        raise RoboArcError(no_such_sense(name, senses))
    if value is not None and (fault := reading_problem(sense, value)):
        raise RoboArcError(f"The sense {name!r} {fault}")
    return value


def faults_of(test: Condition, senses: Declared) -> dict[str, str]:
    """Why a test of a sense has no meaning, by key."""
    value: Any = test.value
    if why := why_unusable(str(test.field), senses):
        return {"field": why}
    if test.op in NUMERIC_OPS and not (kind_of(value) is float and abs(value) < math.inf):
        return {"value": f"{test.op} needs a number, not {shown(value)}."}
    if test.op == "absent_for" and value < 0:
        return {"value": f"absent_for needs a number of seconds, 0 or more, not {shown(value)}."}
    if test.op == "says" and not (isinstance(value, str) and words_of(value)):
        return {"value": f"says needs one word or more, not {shown(value)}."}
    return {}


def futility_of(test: Condition, senses: Declared) -> str | None:
    """Why a test that has a meaning can tell nothing: no reading passes it, or any does."""
    sense = senses[str(test.field)]
    spec, value = sense.spec, test.value
    kind = _KIND_OF_TYPE[plain_type(spec)]
    if test.op == "is_false" and not isinstance(sense, AnyBodySense):
        false = _whole(kind())
        if spec.problem(false):
            return f"{test.field} cannot be {shown(false)}, so it is never false."
    if test.op in ("is_true", "is_false", "absent_for"):
        return None
    never = f"it can never {demand(test)}."
    if kind_of(value) is not kind:
        always = f"it always differs from {shown(value)}."
        return f"{test.field} is {_KINDS[kind]}, so {always if test.op == 'ne' else never}"
    if test.op == "eq" and (problem := spec.problem(_whole(value))):
        return f"{test.field} {problem} So {never}"
    if (extremes := _extremes(spec, test)) and not any(passes(test, sense, x) for x in extremes):
        return f"{test.field} goes no further than {', '.join(map(shown, extremes))}, so {never}"
    return None


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _extremes(spec: ValueSpec, test: Condition) -> list[Any]:
    """Readings of which one must pass, if any can; none if there is no telling."""
    if spec.enum:
        return list(spec.enum)
    limit = {"lt": spec.minimum, "le": spec.minimum, "gt": spec.maximum, "ge": spec.maximum}
    return [] if (bound := limit.get(str(test.op))) is None else [bound]


def futility_of_wait(node: CapabilityNode, senses: Declared) -> str | None:
    """`futility_of`, for a step that is a `sense.wait` with a literal test that has a meaning."""
    if node.capability.id != "sense.wait":
        return None
    try:
        test = msgspec.convert({"op": "is_true", **node.args}, Condition)
    except msgspec.ValidationError:
        return None
    return None if "op" in node.bind or faults_of(test, senses) else futility_of(test, senses)


def _is_never_absent(name: str, senses: Declared) -> bool:
    sense = senses[name]
    return isinstance(sense, AnyBodySense) and sense.spec.type == "number"


def problems_of(test: Condition, senses: Declared) -> dict[str, str]:
    """All that keeps a test out of a workflow's condition or an interlock, by key."""
    if faults := faults_of(test, senses):
        return faults
    if test.op in ("is_false", "absent_for") and _is_never_absent(str(test.field), senses):
        return {"op": f"{test.field} is a number or unknown, and never absent. Compare it."}
    futility = futility_of(test, senses)
    return {"op" if test.value is None else "value": futility} if futility else {}
