"""Conditions: their grammar, their evaluator and their wording.

Workflows, interlocks, rules and `sense.wait` all use `Condition`. A *test* is a condition on one
value: a reference or a sense. It passes or fails. A whole condition holds or does not. Either is
unknown, which is None, if the answer depends on a sense that is unknown, or on a missing value.
A *demand* is a test with the answer that the condition needs of it, which a `not` turns round.

To add an op, add it to `Op` and `OPERATORS`. Code elsewhere asks the `Operator`, not its name.
"""

import operator
import unicodedata
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple, cast

import msgspec
from msgspec import Meta, Struct

from roboarc.contracts import durations
from roboarc.contracts.base import (
    MAX_REFERENCE_CHARS,
    Contract,
    DurationMs,
    FieldName,
    Scalar,
    encode,
)
from roboarc.contracts.text import quote

MAX_TESTS = 100
"""The most tests in one condition."""
INSTANT_S = 1e-6
"""Times are sums of floats, so two times that are this close count as equal."""

Op = Literal[
    "is_true", "is_false", "eq", "ne", "lt", "gt", "le", "ge", "within", "absent_for", "says"
]
"""How a test compares. A test of a `ref` takes only the comparisons and `within`.

- `eq`: The value is exactly equal to `value`.
- `ne`: The value is not equal to `value`. A null fails this test, as it fails all the others.
- `lt`: The number is below `value`.
- `le`: The number is at most `value`.
- `gt`: The number is above `value`.
- `ge`: The number is at least `value`.
- `within`: The number is no further from `value` than `tolerance`, or than `percent` of `value`.
- `is_true`: The sense is true, a number other than 0, or a text that is not empty. For a sense of a
  body, any number or text is true.
- `is_false`: The sense is false, 0 or an empty text. For a sense of a body, it is false or absent.
- `absent_for`: The sense has passed `is_false` for `value` seconds with no break. Time in which the
  computer slept does not count.
- `says`: The words of `value` occur in the sense's text, in order. Case, punctuation and Unicode
  form do not matter. Other words may come between, so both "Stop." and "don't stop" say `stop`.
"""


class Operator(NamedTuple):
    """What one op takes, how it compares, and how it is worded."""

    takes: Literal["nothing", "anything", "number", "seconds", "words"]
    """What the test's `value` must be."""
    demand: str
    """The words that follow "must". `{}` stands for the test's `value`, with any margin."""
    sign: str
    compare: Callable[[Any, Any], object] | None = None
    """Compares a value with the test's. None if the op asks only whether a sense is present."""
    wants_absence: bool = False
    senses_only: bool = True

    @property
    def takes_a_number(self) -> bool:
        return self.takes in ("number", "seconds")


def says(text: str, phrase: str) -> bool:
    """Return whether the words of `phrase` occur in `text` in order. Others may come between."""
    heard = iter(words_of(text))
    return bool(words := words_of(phrase)) and all(word in heard for word in words)


OPERATORS: dict[str, Operator] = {
    "is_true": Operator("nothing", "be true", "is true"),
    "is_false": Operator("nothing", "be false", "is false", wants_absence=True),
    "eq": Operator("anything", "be {}", "=", operator.eq, senses_only=False),
    "ne": Operator("anything", "not be {}", "≠", operator.ne, senses_only=False),
    "lt": Operator("number", "be below {}", "<", operator.lt, senses_only=False),
    "gt": Operator("number", "be above {}", ">", operator.gt, senses_only=False),
    "le": Operator("number", "be at most {}", "≤", operator.le, senses_only=False),
    "ge": Operator("number", "be at least {}", "≥", operator.ge, senses_only=False),
    "within": Operator("number", "be within {}", "within", operator.eq, senses_only=False),
    "absent_for": Operator(
        "seconds", "have been absent for {} s", "absent for", wants_absence=True
    ),
    "says": Operator("words", "say {}", "says", says),
}

_Parts = Annotated[list["Condition"], Meta(min_length=1, max_length=MAX_TESTS)]
_Reference = Annotated[str, Meta(max_length=MAX_REFERENCE_CHARS)]
_Margin = Annotated[float, Meta(ge=0, le=1e300)]


class ValueRef(Contract):
    """A test's `value` that is read from a reference, as the node decides or begins to watch."""

    ref: _Reference


class Demand(NamedTuple):
    """A test, and whether it must pass or fail."""

    test: "Condition"
    passes: bool = True

    def __str__(self) -> str:
        """Return what it asks for, such as "must be above 20"."""
        words = self.test.demand() if self.passes else f"not {self.test.demand()}"
        return f"must {words.removeprefix('not not ')}"


Judge = Callable[[Demand], bool | None]
"""Returns whether a demand is met, or None if that is unknown."""


class Condition(Contract, omit_defaults=True):
    """A test of a value or of a sense, or several conditions that are joined.

    It has exactly one of `ref`, `field`, `all`, `any` and `not`. Version 2 has only `ref`, with a
    plain `value` and without `within`.
    """

    ref: _Reference | None = None
    """A reference to the value to test, such as `weigh.grams`."""
    op: Op | None = None
    """How to compare. A `ref` or a `field` needs this key."""
    value: Scalar | ValueRef | None = None
    """What to compare with. To compare with another value of the run, write `{ref:
    inputs.wanted}`."""
    field: FieldName | None = None
    """The name of the sense to test."""
    all: _Parts | None = None
    """It holds if all of these hold."""
    any: _Parts | None = None
    """It holds if at least one of these holds."""
    opposite: "Condition | None" = msgspec.field(default=None, name="not")
    """It holds if this condition does not hold. The opposite of unknown is unknown."""
    percent: _Margin | None = None
    """The margin of `within`, as a percentage of `value`."""
    tolerance: _Margin | None = None
    """The margin of `within`, in the value's own unit. Give either this or `percent`."""
    for_ms: DurationMs = 0
    """In a guard or an interlock, a test of a sense trips only once it has failed for this long
    with no break. The robot goes on moving meanwhile. A sense that is unknown trips it at once."""

    def __post_init__(self) -> None:
        if [self.ref, self.field, self.all, self.any, self.opposite].count(None) != 4:
            raise ValueError(
                "a condition has exactly one of `ref`, `field`, `all`, `any` and `not`"
            )
        if self.for_ms and not self.field:
            raise ValueError("`for_ms` goes on a test of a sense, beside its `field`")
        if (self.percent, self.tolerance).count(None) != (1 if self.op == "within" else 2):
            raise ValueError("within, and no other op, takes either `percent` or `tolerance`")
        if self.parts:
            if (self.op, self.value) != (None, None):
                raise ValueError("`all`, `any` and `not` take no `op` and no `value`")
            if self.opposite and self.opposite.opposite:
                raise ValueError("two `not`s cancel out, so remove both")
            if sum(1 for _ in self.tests()) > MAX_TESTS:
                raise ValueError(f"a condition has at most {MAX_TESTS} tests")
        elif self.op is None:
            raise ValueError("a condition needs an `op`")
        elif self.ref is not None and self.operator.senses_only:
            allowed = ", ".join(op for op, each in OPERATORS.items() if not each.senses_only)
            raise ValueError(f"{self.op} tests a sense; a `ref` takes {allowed}")
        elif self.operator.takes == "nothing":
            if self.value is not None:
                raise ValueError(f"{self.op} takes no `value`")
        elif self.value is None:
            raise ValueError(f"{self.op} needs a `value`")

    # The whole condition

    @property
    def parts(self) -> list["Condition"] | None:
        """The conditions that this one is made of, or None if it is a single test."""
        return [self.opposite] if self.opposite else self.all or self.any

    def demands(self, holds: bool = True) -> Iterator[Demand]:
        """Yield each test from left to right, with the answer that helps `holds` to come out."""
        pending = [(self, holds)]
        while pending:
            condition, wanted = pending.pop()
            if parts := condition.parts:
                pending += [(part, wanted != bool(condition.opposite)) for part in reversed(parts)]
            else:
                yield Demand(condition, wanted)

    def tests(self) -> Iterator["Condition"]:
        """Yield each test, from left to right."""
        return (demand.test for demand in self.demands())

    def senses(self) -> list[str]:
        """Return the name of each sense that is tested, from left to right."""
        if self.field:
            return [self.field]
        return [name for part in self.parts or () for name in part.senses()]

    def references(self) -> Iterator[str]:
        """Yield each reference that is tested, or compared with."""
        for test in self.tests():
            yield from (each for each in (test.ref, test.value_ref) if each is not None)

    def with_tests(self, swap: Callable[["Condition"], "Condition"]) -> "Condition":
        """Return a copy in which each test is replaced by `swap(test)`."""
        if not self.parts:
            return swap(self)
        parts = [part.with_tests(swap) for part in self.parts]
        if self.opposite:
            return parts[0].opposite or Condition(opposite=parts[0])
        return Condition(all=parts) if self.all else Condition(any=parts)

    def evaluate(self, judge: Judge, wanted: bool = True) -> tuple[bool | None, list[Demand]]:
        """Return whether the condition holds, and the demands that keep it from holding.

        One part that fails decides an `all`, and one that holds decides an `any`. Otherwise a
        part that is unknown makes the whole unknown. Unless `wanted`, this is of its opposite.
        """
        if self.opposite:
            return self.opposite.evaluate(judge, not wanted)
        if not (parts := self.parts):
            is_met = judge(demand := Demand(self, wanted))
            return is_met, [] if is_met else [demand]
        answers, unmet = zip(*(part.evaluate(judge, wanted) for part in parts), strict=True)
        deciding = bool(self.any) == wanted
        holds = deciding if deciding in answers else None if None in answers else not deciding
        return holds, [] if holds else [demand for demands in unmet for demand in demands]

    def implied(self, holds: bool) -> Iterator[Demand]:
        """Yield each test whose answer follows from the condition's, with that answer."""
        if self.opposite:
            yield from self.opposite.implied(not holds)
        elif not self.parts:
            yield Demand(self, holds)
        for part in (self.all if holds else self.any) or ():
            yield from part.implied(holds)

    # A single test

    @property
    def operator(self) -> Operator:
        return OPERATORS[self.op or ""]

    @property
    def sense(self) -> str:
        """The name of the sense that is tested. It is empty in a test of a reference."""
        return self.field or ""

    @property
    def value_ref(self) -> str | None:
        """The reference that gives the test's `value`, until `Values.filled_in` has read it."""
        return self.value.ref if isinstance(self.value, ValueRef) else None

    @property
    def absence_s(self) -> float | None:
        """For how long the sense must have been absent. None if the test does not count time."""
        counts = self.operator.takes == "seconds" and self.value_ref is None
        return cast(float, self.value) if counts else None

    def passes(self, value: Any, present: bool | None = None, absent_s: float = 0.0) -> bool:
        """Return whether `value` passes the test. None fails every comparison, even `ne`.

        `present` and `absent_s` are for a sense: see `senses.reading_passes`.
        """
        op = OPERATORS[self.op or ""]  # Not the property: every rule comes here on every tick.
        target: Any = self.value
        if op.compare is None:
            if op.takes == "seconds":
                return not present and absent_s + INSTANT_S >= cast(float, target)
            return present is (not op.wants_absence)
        if value is None:
            return False
        if kind_of(value) is not kind_of(target):
            target = durations.as_number(target)
            if kind_of(value) is not kind_of(target):  # A rule may load like this.
                return self.op == "ne"
        if self.op == "within":
            return abs(_as_written(value) - _as_written(target)) <= self.margin_around(target)
        return bool(op.compare(value, target))

    def margin_around(self, target: float) -> Decimal:
        """Return how far from `target` a value may be, and pass a `within`."""
        if self.percent is None:
            return _as_written(self.tolerance or 0)
        return abs(_as_written(target)) * _as_written(self.percent) / 100

    # Wording

    def __str__(self) -> str:
        return self.as_written()

    def as_written(self, spell: Callable[[Scalar], str] = repr) -> str:
        """Return the condition in a file's terms, such as `battery ge 20`."""
        return self._worded(lambda test: str(test.op), spell)

    def in_words(self) -> str:
        """Return the condition for an operator to read, such as `battery ≥ 20`."""
        return self._worded(
            lambda test: test.operator.sign, lambda value: encode(value).decode().strip('"')
        )

    def demand(self) -> str:
        """Return what a test asks for, as the words after "must", such as "be above 20"."""
        return self.operator.demand.format(self._target(shown))

    def _worded(self, op: Callable[["Condition"], str], spell: Callable[[Scalar], str]) -> str:
        if self.opposite:
            return f"not ({self.opposite._worded(op, spell)})"
        if not self.parts:
            grace = self.for_ms and f"(trips after {durations.in_words(self.for_ms)})"
            words = self.ref or self.field, op(self), self._target(spell), grace
            return " ".join(str(word) for word in words if word)
        texts = (
            ("({})" if it.all or it.any else "{}").format(it._worded(op, spell))
            for it in self.parts
        )
        return (" and " if self.all else " or ").join(texts)

    def _target(self, spell: Callable[[Scalar], str]) -> str:
        """Return the test's value in words, with the margin of a `within`."""
        if self.value is None:
            return ""
        value = self.value.ref if isinstance(self.value, ValueRef) else spell(self.value)
        if self.percent is not None:
            return f"{shown(self.percent)}% of {value}"
        return value if self.tolerance is None else f"{shown(self.tolerance)} of {value}"


def _as_written(number: float) -> Decimal:
    """Return a number by its digits, so that 10.2 is within 2% of 10, as it is on paper."""
    return Decimal(str(number))


class UncheckedTest(Struct, frozen=True):
    """The keys of a rule's `when` or of a `sense.wait`, which take one test of a sense.

    It accepts any op and any value, so that `senses.checks` can name the key of a mistake.
    """

    field: str
    op: str
    value: bool | float | str | None = None
    percent: _Margin | None = None
    tolerance: _Margin | None = None

    def condition(self) -> Condition:
        return Condition(**msgspec.structs.asdict(self))


def kind_of(value: object) -> type:
    """Return the type of a value, with an integer counted as a float."""
    return float if type(value) is int else type(value)


def shown(value: object) -> str:
    """Return a value as a message shows it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.10g}"
    return "absent" if value is None else quote(value)


@lru_cache(maxsize=1024)
def words_of(text: str) -> tuple[str, ...]:
    """Return the words of a text, without the case and punctuation in which recognisers differ."""
    spaced = " "
    for char in unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold()):
        if char.isalnum():
            # Chinese and Japanese have no spaces, so each of their characters counts as a word.
            spaced += f" {char} " if unicodedata.east_asian_width(char) == "W" else char
        else:
            is_accent = unicodedata.category(char).startswith("M") and spaced[-1] != " "
            spaced += char if is_accent else " "
    return tuple(spaced.split())
