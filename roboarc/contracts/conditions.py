"""A condition: a test of one value, or several conditions of which all or any must hold."""

from collections.abc import Callable, Iterator
from typing import Annotated, Literal, get_args

from msgspec import Meta

from roboarc.contracts.base import Contract, FieldName, Scalar

Op = Literal["is_true", "is_false", "eq", "ne", "lt", "gt", "le", "ge", "absent_for", "says"]
OPS: tuple[Op, ...] = get_args(Op)
COMPARISONS = ("eq", "ne", "lt", "gt", "le", "ge")
MAX_TESTS = 100

_Parts = Annotated[list["Condition"], Meta(min_length=1, max_length=MAX_TESTS)]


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
        if self.all or self.any:
            if (self.op, self.value) != (None, None):
                raise ValueError("`all` and `any` take no `op` and no `value`")
            if sum(1 for _ in self.tests()) > MAX_TESTS:
                raise ValueError(f"a condition has at most {MAX_TESTS} tests")
        elif self.op is None:
            raise ValueError("a condition needs an `op`")
        elif self.ref is not None and self.op not in COMPARISONS:
            raise ValueError(f"{self.op} tests a sense; a `ref` takes {', '.join(COMPARISONS)}")
        elif self.op in ("is_true", "is_false"):
            if self.value is not None:
                raise ValueError(f"{self.op} takes no `value`")
        elif self.value is None:
            raise ValueError(f"{self.op} needs a `value`")

    def __str__(self) -> str:
        if parts := self.all or self.any:
            texts = (f"({part})" if part.all or part.any else str(part) for part in parts)
            return (" and " if self.all else " or ").join(texts)
        value = "" if self.value is None else f" {self.value!r}"
        return f"{self.ref or self.field} {self.op}{value}"

    def tests(self) -> Iterator["Condition"]:
        """Each test of a `ref` or a `field` in it."""
        pending = [self]
        while pending:
            condition = pending.pop()
            if parts := condition.all or condition.any:
                pending.extend(reversed(parts))
            else:
                yield condition

    def verdict(self, judge: Callable[["Condition"], bool | None]) -> bool | None:
        """Whether it holds. None if that depends on a test for which `judge` gives None."""
        if not (parts := self.all or self.any):
            return judge(self)
        verdicts, deciding = [part.verdict(judge) for part in parts], bool(self.any)
        if deciding in verdicts:
            return deciding
        return None if None in verdicts else not deciding

    def failing(self, passes: Callable[["Condition"], bool | None]) -> list["Condition"]:
        """The tests that keep it from holding: none if it holds."""
        if not (parts := self.all or self.any):
            return [] if passes(self) else [self]
        failures = [part.failing(passes) for part in parts]
        if self.any and [] in failures:
            return []
        return [test for tests in failures for test in tests]
