"""Whether a reading passes a test, and how to say that it does not."""

import operator
import unicodedata
from functools import lru_cache
from typing import Any

from roboarc.contracts.base import Scalar
from roboarc.contracts.conditions import Condition
from roboarc.contracts.senses import AnyBodySense, Sense
from roboarc.contracts.text import quote

INSTANT_S = 1e-6
"""Times are sums of floats. Two that are this near are the same."""

_DEMANDS = {
    "is_true": "be true",
    "is_false": "be false",
    "eq": "be {}",
    "ne": "not be {}",
    "lt": "be below {}",
    "gt": "be above {}",
    "le": "be at most {}",
    "ge": "be at least {}",
    "absent_for": "have been absent for {} s",
    "says": "say {}",
}


def as_scalar(reading: Any) -> Scalar | None:
    """A reading as one value. That of a pat is its kind."""
    value: Scalar | None = reading[0] if isinstance(reading, tuple) else reading
    return value


def is_present(sense: Sense, value: Scalar | None) -> bool:
    """Whether a reading counts as true. Of a declared sense, 0 and empty text do not."""
    if isinstance(sense, AnyBodySense):
        return value is not None and value is not False
    return bool(value)


def kind_of(value: Scalar | None) -> type:
    return float if type(value) is int else type(value)


def passes(test: Condition, sense: Sense, value: Scalar | None, absent_s: float = 0.0) -> bool:
    """Whether `value` passes, where the sense was last present `absent_s` ago.

    None counts as an absence here, as in a rule. `SenseBoard.verdict` first asks if it is known.
    """
    wanted: Any = test.value
    if value is None and isinstance(sense, AnyBodySense) and sense.spec.type == "boolean":
        value = False
    match test.op:
        case "is_true":
            return is_present(sense, value)
        case "is_false":
            return (
                isinstance(sense, AnyBodySense) if value is None else not is_present(sense, value)
            )
        case "absent_for":
            return not is_present(sense, value) and bool(absent_s + INSTANT_S >= wanted)
        case _ if kind_of(value) is not kind_of(wanted):
            return test.op == "ne" and value is not None
        case "says":
            return says(str(value), wanted)
    return bool(getattr(operator, str(test.op))(value, wanted))


def demand(test: Condition) -> str:
    """What a test asks of its subject, to follow "must"."""
    return _DEMANDS[str(test.op)].format(shown(test.value))


def shown(value: Scalar | None) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.10g}"
    return "absent" if value is None else quote(value)


# Compares what was said by its words alone, since recognisers differ in all else.


def says(text: str, phrase: str) -> bool:
    """Whether the words of `phrase` occur in `text` in order, with or without others between."""
    heard = iter(words_of(text))
    return all(word in heard for word in words_of(phrase))


@lru_cache(maxsize=1024)
def words_of(text: str) -> tuple[str, ...]:
    spaced = " "
    for char in unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold()):
        if char.isalnum():
            # Chinese and Japanese have no spaces, so each of their characters counts as a word.
            spaced += f" {char} " if unicodedata.east_asian_width(char) == "W" else char
        else:
            is_accent = unicodedata.category(char).startswith("M") and spaced[-1] != " "
            spaced += char if is_accent else " "
    return tuple(spaced.split())
