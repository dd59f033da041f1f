"""The values that references read, in one execution of one document."""

import operator
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct, field

from roboarc.contracts.conditions import Condition

INPUTS = "inputs"


def readings(reference: str) -> Iterator[tuple[str, list[str]]]:
    """Each way to read a reference as a source and the fields below it, longest source first.

    There is more than one, because an id may have dots in it.
    """
    words = reference.split(".")
    for cut in range(len(words) - 1 or 1, 0, -1):
        yield ".".join(words[:cut]), words[cut:]


class Values(Struct, frozen=True):
    given: dict[str, Mapping[str, Any]]  # The inputs, and each node's outputs so far, by its id.
    items: Mapping[str, Any] = field(default_factory=dict)  # Of the enclosing loops, by name.

    def with_item(self, name: str, item: Any) -> "Values":
        """The same `given`, so that what a lap gives is seen outside it."""
        return Values(self.given, {**self.items, name: item})

    def read(self, reference: str) -> Any:
        """Raises `LookupError` if nothing has given it."""
        for source, fields in readings(reference):
            if source in self.items:
                value = self.items[source]
            elif fields and fields[0] in self.given.get(source, ()):
                value = self.given[source]
            else:
                continue
            for name in fields:
                value = value.get(name) if isinstance(value, Mapping) else None
            return value
        raise LookupError(f"Nothing has given {reference!r}.")

    def get(self, reference: str) -> Any:
        try:
            return self.read(reference)
        except LookupError:
            return None

    def gather(self, references: Mapping[str, str]) -> dict[str, Any]:
        return {name: self.get(reference) for name, reference in references.items()}

    def passes(self, test: Condition) -> bool:
        """For a test of a `ref`."""
        return compare(self.get(test.ref or ""), test)


def compare(value: Any, test: Condition) -> bool:
    """Null passes no test."""
    return value is not None and bool(getattr(operator, test.op or "")(value, test.value))
