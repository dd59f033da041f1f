"""Conditions: their grammar, their evaluator and their wording.

Workflows, interlocks, rules and `sense.wait` all use `Condition`. A *test* is a condition on one
value: a reference or a sense. It passes or fails. A whole condition holds or does not. Either is
unknown, which is None, if the answer depends on a sense that is unknown.

To add an op, add it to `Op` and `OPERATORS`. Code elsewhere asks the `Operator`, not its name.
"""

import operator
import unicodedata
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple, cast

from msgspec import Meta, Struct

from roboarc.contracts.base import Contract, FieldName, Scalar, encode
from roboarc.contracts.text import quote

MAX_TESTS = 100
INSTANT_S = 1e-6
"""Times are sums of floats, so two times that are this close count as equal."""

Op = Literal["is_true", "is_false", "eq", "ne", "lt", "gt", "le", "ge", "absent_for", "says"]


class Operator(NamedTuple):
    """What one op takes, how it compares, and how it is worded."""

    takes: Literal["nothing", "anything", "number", "seconds", "words"]
    """What the test's `value` must be."""
    demand: str
    """The words that follow "must". `{}` stands for the test's `value`."""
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
    return all(word in heard for word in words_of(phrase))


OPERATORS: dict[str, Operator] = {
    "is_true": Operator("nothing", "be true", "is true"),
    "is_false": Operator("nothing", "be false", "is false", wants_absence=True),
    "eq": Operator("anything", "be {}", "=", operator.eq, senses_only=False),
    "ne": Operator("anything", "not be {}", "≠", operator.ne, senses_only=False),
    "lt": Operator("number", "be below {}", "<", operator.lt, senses_only=False),
    "gt": Operator("number", "be above {}", ">", operator.gt, senses_only=False),
    "le": Operator("number", "be at most {}", "≤", operator.le, senses_only=False),
    "ge": Operator("number", "be at least {}", "≥", operator.ge, senses_only=False),
    "absent_for": Operator(
        "seconds", "have been absent for {} s", "absent for", wants_absence=True
    ),
    "says": Operator("words", "say {}", "says", says),
}

_Parts = Annotated[list["Condition"], Meta(min_length=1, max_length=MAX_TESTS)]

Judge = Callable[["Condition"], bool | None]
"""Returns whether one test passes, or None if that is unknown."""


class Condition(Contract, omit_defaults=True):
    """`{ref, op, value}` tests data, `{field, op, value}` a sense; `all` and `any` join others."""

    ref: Annotated[str, Meta(max_length=200)] | None = None
    op: Op | None = None
    value: Scalar | None = None
    field: FieldName | None = None
    all: _Parts | None = None
    any: _Parts | None = None

    def __post_init__(self) -> None:
        if [self.ref, self.field, self.all, self.any].count(None) != 3:
            raise ValueError("a condition has exactly one of `ref`, `field`, `all` and `any`")
        if self.parts:
            if (self.op, self.value) != (None, None):
                raise ValueError("`all` and `any` take no `op` and no `value`")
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
        """The conditions that this one joins, or None if it is a single test."""
        return self.all or self.any

    def tests(self) -> Iterator["Condition"]:
        """Yield each test, from left to right."""
        pending = [self]
        while pending:
            condition = pending.pop()
            if parts := condition.parts:
                pending.extend(reversed(parts))
            else:
                yield condition

    def with_tests(self, swap: Callable[["Condition"], "Condition"]) -> "Condition":
        """Return a copy in which each test is replaced by `swap(test)`."""
        if not self.parts:
            return swap(self)
        parts = [part.with_tests(swap) for part in self.parts]
        return Condition(all=parts) if self.all else Condition(any=parts)

    def evaluate(self, judge: Judge) -> tuple[bool | None, list["Condition"]]:
        """Return whether the condition holds, and the tests that keep it from holding.

        One part that fails decides an `all`, and one that holds decides an `any`. Otherwise a
        part that is unknown makes the whole unknown.
        """
        if not (parts := self.parts):
            holds = judge(self)
            return holds, [] if holds else [self]
        answers, failing = zip(*(part.evaluate(judge) for part in parts), strict=True)
        deciding = bool(self.any)
        holds = deciding if deciding in answers else None if None in answers else not deciding
        return holds, [] if holds else [test for tests in failing for test in tests]

    def implied(self, holds: bool) -> Iterator[tuple["Condition", bool]]:
        """Yield each test whose answer follows from the condition's, with that answer."""
        if not self.parts:
            yield self, holds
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
    def absence_s(self) -> float | None:
        """For how long the sense must have been absent. None if the test does not count time."""
        return cast(float, self.value) if self.operator.takes == "seconds" else None

    def passes(self, value: Any, present: bool | None = None, absent_s: float = 0.0) -> bool:
        """Return whether `value` passes the test. None fails every comparison, even `ne`.

        `present` and `absent_s` are for a sense: see `senses.reading_passes`. A reference that
        cannot be ordered against the test's value raises `TypeError`. Validation rules that out.
        """
        op = OPERATORS[self.op or ""]  # Not the property: every rule comes here on every tick.
        if op.compare is None:
            if op.takes == "seconds":
                return not present and absent_s + INSTANT_S >= cast(float, self.value)
            return present is (not op.wants_absence)
        if value is None:
            return False
        if self.field and kind_of(value) is not kind_of(self.value):  # A rule may load like this.
            return self.op == "ne"
        return bool(op.compare(value, self.value))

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
        return self.operator.demand.format(shown(self.value))

    def _worded(self, op: Callable[["Condition"], str], spell: Callable[[Scalar], str]) -> str:
        if not self.parts:
            value = "" if self.value is None else f" {spell(self.value)}"
            return f"{self.ref or self.field} {op(self)}{value}"
        texts = (("({})" if it.parts else "{}").format(it._worded(op, spell)) for it in self.parts)
        return (" and " if self.all else " or ").join(texts)


class UncheckedTest(Struct, frozen=True):
    """The keys of a rule's `when` or of a `sense.wait`, which take one test of a sense.

    It accepts any op and any value, so that `senses.checks` can name the key of a mistake.
    """

    field: str
    op: str
    value: bool | float | str | None = None

    def condition(self) -> Condition:
        return Condition(field=self.field, op=cast(Op, self.op), value=self.value)


def kind_of(value: Scalar | None) -> type:
    """Return the type of a value, with an integer counted as a float."""
    return float if type(value) is int else type(value)


def shown(value: Scalar | None) -> str:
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
