"""Checks declarations of senses, interlocks and tests of a sense, before any of them is used."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from roboarc.contracts import durations
from roboarc.contracts.conditions import (
    OPERATORS,
    Condition,
    UncheckedTest,
    kind_of,
    shown,
    words_of,
)
from roboarc.contracts.manifest import NUMERIC_TYPES, TEXT_TYPES, ValueSpec, ValueType
from roboarc.contracts.senses import (
    BODY_SENSES,
    FACE_AIM,
    AnyBodySense,
    BodySense,
    Interlock,
    Sense,
    reading_passes,
)
from roboarc.contracts.text import did_you_mean, quote
from roboarc.contracts.workflow import CapabilityNode

MAX_SENSES = 1000
MAX_INTERLOCKS = 100

KEYS_OF_RECORDINGS = ("t", "ts", "tick", "pat_state", *FACE_AIM)
"""The keys of a recorded line that are not senses."""
_KIND_OF_TYPE = {"boolean": bool, "number": float, "string": str}
_KINDS = {bool: "true or false", float: "a number", str: "text"}

Declared = Mapping[str, Sense]


def plain_type(spec: ValueSpec) -> ValueType:
    """Return "number", "string" or "boolean": the only types that a test tells apart."""
    if spec.type in NUMERIC_TYPES:
        return "number"
    return "string" if spec.type in TEXT_TYPES else "boolean"


def check_declarations(senses: Declared, *, has_body: bool) -> None:
    """Raise `ValueError` if a sense has a bad name or declaration, or there are too many."""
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
        # msgspec checks constraints only when it decodes, so encode and decode the sense.
        msgspec.convert(msgspec.to_builtins(sense), Sense)


def check_interlocks(interlocks: Sequence[Interlock], senses: Declared) -> None:
    """Raise `ValueError` if an interlock has a bad test or id, or there are too many."""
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
    """Return the message for a name that is not a sense, with a hint."""
    known = f" There are: {', '.join(list(senses)[:20]) or 'none'}."
    advice = " Another process's sense is declared as [senses.NAME] in --profile-config."
    return f"There is no sense {quote(name)}.{did_you_mean(name, senses) or known + advice}"


def why_unusable(name: str, senses: Declared) -> str | None:
    """Return why this name cannot be tested or read, or None if it can."""
    return senses[name].refusal if name in senses else no_such_sense(name, senses)


# Tests of a sense. Each problem is given under the key that is wrong: `field`, `op` or `value`.
#
# A test that has no meaning is refused everywhere. A futile one has a meaning, but every reading
# gives the same answer. A rule and `sense.wait` only warn of that, so that reachy-mini-cli's rules
# files load.


def problems_of(test: Condition, senses: Declared) -> dict[str, str]:
    """Return what keeps a test out of a workflow's condition or an interlock."""
    if problems := _problems_of_meaning(test, senses):
        return problems
    sense = senses[test.sense]
    is_never_absent = isinstance(sense, AnyBodySense) and sense.spec.type == "number"
    if test.operator.wants_absence and is_never_absent:
        return {"op": f"{test.field} is a number or unknown, and never absent. Compare it."}
    futility = futility_of(test, senses)
    return {"op" if test.value is None else "value": futility} if futility else {}


def problems_of_unchecked(written: UncheckedTest, senses: Declared) -> dict[str, str]:
    """Return the errors in the test of a rule or a `sense.wait`, by key."""
    if why := why_unusable(written.field, senses):
        return {"field": why}
    if written.op not in OPERATORS:
        hint = did_you_mean(written.op, OPERATORS) or f" Use one of: {', '.join(OPERATORS)}."
        return {"op": f"There is no op {written.op!r}.{hint}"}
    try:
        test = written.condition()
    except ValueError as error:
        return {"value": f"{error}.".replace("`", "")}
    return _problems_of_meaning(test, senses)


def _problems_of_meaning(test: Condition, senses: Declared) -> dict[str, str]:
    if why := why_unusable(test.sense, senses):
        return {"field": why}
    op, value = test.operator, _target_of(test, senses)
    if test.value_ref is not None:  # The check of references knows its type.
        return {}
    if op.takes_a_number and not (kind_of(value) is float and abs(value) < math.inf):
        needed = "a number"
    elif op.takes == "seconds" and value < 0:
        needed = "a number of seconds, 0 or more"
    elif op.takes == "words" and not (isinstance(value, str) and words_of(value)):
        needed = "one word or more"
    else:
        return {}
    return {"value": f"{test.op} needs {needed}, not {shown(value)}."}


def futility_of(test: Condition, senses: Declared) -> str | None:
    """Return why a test is futile, or None if it is not. The test must have a meaning."""
    sense = senses[test.sense]
    spec, value = sense.spec, _target_of(test, senses)
    kind = _KIND_OF_TYPE[plain_type(spec)]
    if test.op == "is_false" and not isinstance(sense, AnyBodySense):
        false = _int_if_whole(kind())
        if spec.problem(false):
            return f"{test.field} cannot be {shown(false)}, so it is never false."
    if test.operator.compare is None or test.value_ref is not None:
        return None
    never = f"it can never {test.demand()}."
    if kind_of(value) is not kind:
        always = f"it always differs from {shown(value)}."
        return f"{test.field} is {_KINDS[kind]}, so {always if test.op == 'ne' else never}"
    if test.op == "eq" and (problem := spec.problem(_int_if_whole(value))):
        return f"{test.field} {problem} So {never}"
    extremes = _extremes(spec, test)
    if extremes and not any(reading_passes(test, sense, each) for each in extremes):
        return f"{test.field} goes no further than {', '.join(map(shown, extremes))}, so {never}"
    return None


def futility_of_wait(node: CapabilityNode, senses: Declared) -> str | None:
    """Return why a `sense.wait` step's literal test is futile. None for any other step."""
    if node.capability.id != "sense.wait" or "op" in node.bind:
        return None
    try:
        test = msgspec.convert({"op": "is_true", **node.args}, Condition)
    except msgspec.ValidationError:
        return None
    return None if _problems_of_meaning(test, senses) else futility_of(test, senses)


def _target_of(test: Condition, senses: Declared) -> Any:
    """Return a test's value, as a number if it is a written duration and the sense is one too."""
    is_duration = senses[test.sense].spec.type == "duration_ms" and test.operator.compare
    return durations.as_number(test.value) if is_duration else test.value


def _int_if_whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _extremes(spec: ValueSpec, test: Condition) -> list[Any]:
    """Return the readings with the best chance to pass, or none if the spec sets no such limit."""
    if spec.enum:
        return list(spec.enum)
    limit = {"lt": spec.minimum, "le": spec.minimum, "gt": spec.maximum, "ge": spec.maximum}
    return [] if (bound := limit.get(str(test.op))) is None else [bound]
