"""What JSON and YAML have in common, and the reader of JSON."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from roboarc.contracts.decoding import Keys
from roboarc.contracts.text import slip_at


class Unreadable(Exception):
    """A fault in the syntax. Nothing after it can be read."""

    def __init__(self, cause: str, line: int | None = None, column: int | None = None) -> None:
        super().__init__(cause)
        self.line = line
        self.column = column


class BadValue:
    """Replaces a value that we do not accept, such as NaN, so that reading can go on."""

    def __init__(self, cause: str) -> None:
        self.cause = cause

    def __repr__(self) -> str:
        return "this"  # As in the message "must be text, not this."


GIVEN_TWICE = BadValue("this key is given twice.")


@dataclass(slots=True)
class Lines:
    """The line of a value, or of its key if it has one, and the same for each value inside it."""

    line: int
    inside: dict[str | int, "Lines"] = field(default_factory=dict)
    written: str | None = None
    """The text of a YAML value that has no quotes."""


def bad_values_in(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, str]]:
    """Yield the keys and the cause of each `BadValue` in some data."""
    if isinstance(value, BadValue):
        yield keys, value.cause
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(inner, BadValue | dict | list):
                yield from bad_values_in(inner, (*keys, key))


def parse_float(literal: str) -> float | BadValue:
    number = float(literal)
    return number if math.isfinite(number) else not_finite(literal)


def not_finite(literal: str) -> BadValue:
    return BadValue(f"{literal[:40]} is not a finite number.")


_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}\n]|[^\s\[\]{},:"]+')


def read_json(text: str | bytes) -> Any:
    """Return the data of a JSON text. Raises `Unreadable`.

    This uses the standard parser, since it gives the line of a fault and shows a repeated key.
    """
    try:
        return json.loads(
            text, object_pairs_hook=_as_object, parse_float=parse_float, parse_constant=parse_float
        )
    except json.JSONDecodeError as error:
        raise _explain(error) from None
    except ValueError as error:
        raise Unreadable(f"not valid JSON: {error}") from None


def lines_in_json(text: str) -> Lines:
    """Find the line of each value in a valid JSON text. Only a message needs them."""
    line = 1
    top = Lines(line)
    around = [(top, "[")]
    named: Lines | None = None  # Set after a key, until its value comes.
    for token in _TOKEN.findall(text):
        outer, bracket = around[-1]
        if token == "\n":
            line += 1
        elif token in ("]", "}"):
            around.pop()
        elif bracket == "{" and named is None:
            named = outer.inside[json.loads(token)] = Lines(line)
        else:
            lines, named = named or outer.inside.setdefault(len(outer.inside), Lines(line)), None
            if token in ("[", "{"):
                around.append((lines, token))
    return top.inside[0]


def _as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        table[key] = GIVEN_TWICE if key in table else value
    return table


def _explain(error: json.JSONDecodeError) -> Unreadable:
    """Turn the parser's error into advice, where the mistake is a common one."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    cause = error.msg
    if not error.doc.strip():
        cause = "there is nothing in it"
    elif advice := slip_at(error.doc, error.pos + 1):
        cause = advice
    elif not before and not rest.startswith(("/", "#")):
        cause = "a document starts with '{'. YAML is read only from a file named .yaml or .yml"
    elif rest.startswith(("//", "/*", "#")):
        cause = "a comment is not allowed. Remove it, or write the file in YAML"
    elif "trailing comma" in cause or (before.endswith(",") and rest.startswith(("]", "}"))):
        cause = "remove this trailing comma"
        # Python points at the comma from 3.13 on, and at the bracket before that.
        error = json.JSONDecodeError(cause, error.doc, error.doc.rindex(",", 0, error.pos + 1))
    elif rest.startswith(("'", "“", "”", "‘")):
        cause = 'text goes between straight double quotes (")'
    cause = cause.removesuffix(" at").removesuffix(" starting")
    return Unreadable(f"not valid JSON: {cause}.", error.lineno, error.colno)
