"""Reads YAML 1.2 as the JSON document that it stands for.

The library parses. Values are made here from its events, since its own loader goes beyond the core
schema (dates, `1_000`, merge keys) and cannot count what aliases expand to.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scanner import Scanner

from roboarc.contracts.text import ODD_SPACES, clip, odd_space_in, quote
from roboarc.support.files import MAX_FILE_BYTES
from roboarc.workflow.notation import (
    GIVEN_TWICE,
    BadValue,
    Lines,
    Unreadable,
    not_finite,
    parse_float,
)

MAX_YAML_BYTES = 2**18
"""The largest YAML file. YAML is slower to read than JSON."""
MAX_YAML_VALUES = 100_000
"""The most values in a YAML file, once its aliases are expanded."""

_WORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_NUMBER = re.compile(
    r"""(?P<decimal>    [-+]?[0-9]{1,400})
      | (?P<prefixed>   0o[0-7]{1,400} | 0x[0-9a-fA-F]{1,400})
      | (?P<float>      [-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?)
      | (?P<not_finite> [-+]?\.(inf|Inf|INF) | \.(nan|NaN|NAN))""",
    re.VERBOSE,
)
_MISPLACED_SPACE = re.compile(f"(^[ -]*|:){ODD_SPACES}", re.MULTILINE)
_OTHER_VERSION = "this is read as YAML 1.2. Remove the %YAML line."


def read_yaml(text: str) -> tuple[Any, Lines]:
    """Return the data of a YAML text, and the line of each value. Raises `Unreadable`."""
    yaml = YAML(typ="base", pure=True)
    yaml.Scanner = _Scanner
    try:
        return _Reader(yaml.parse(text)).document()
    except MarkedYAMLError as error:
        raise _explain(error) from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        cause = f"not valid YAML: it cannot hold the character U+{error.character:04X}."
        raise Unreadable(cause, line) from None
    except AssertionError:  # The library has no error of its own for a later version.
        raise Unreadable(_OTHER_VERSION, 1) from None


class _Scanner(Scanner):
    """The library's scanner, with two of its faults mended."""

    def fetch_more_tokens(self) -> None:
        try:
            super().fetch_more_tokens()
        except (OverflowError, ValueError):
            cause = "not valid YAML: an escape or a number here is out of range."
            raise Unreadable(cause, self.reader.line + 1) from None

    def scan_block_scalar_indentation(self) -> tuple[list[str], int, Any]:
        """Skip a block's blank lines. The library refuses some that have spaces on them."""
        breaks = []
        while (character := self.reader.peek()) in " \r\n\x85\u2028\u2029":
            if character == " ":
                self.reader.forward()
            else:
                breaks.append(self.scan_line_break())
        return breaks, self.reader.column, self.reader.get_mark()


class _Anchored(NamedTuple):
    """The value under an anchor, with the size that each alias of it adds to the file."""

    value: Any
    lines: Lines
    values: int
    characters: int


class _Reader:
    """Makes values from the parser's events, and counts their size with aliases expanded."""

    def __init__(self, parsed: Iterator[Any]) -> None:
        self._events = parsed
        self._anchors: dict[str, _Anchored] = {}
        self._values = self._characters = 0

    def document(self) -> tuple[Any, Lines]:
        starts = (event for event in self._events if isinstance(event, events.DocumentStartEvent))
        start = next(starts, None)
        if start is None:
            raise Unreadable("there is nothing in this file.", 1)
        if start.version not in (None, (1, 2)):
            raise _fault_at(start, _OTHER_VERSION)
        document = self._value(next(self._events))
        for another in starts:
            if self._value(next(self._events))[0] is not None:
                raise _fault_at(another, "a second document starts here. A file holds one.")
        return document

    def _value(self, event: Any) -> tuple[Any, Lines]:
        if isinstance(event, events.AliasEvent):
            return self._alias(event)
        values, characters = self._values, self._characters
        self._anchors.pop(event.anchor, None)
        lines = Lines(event.start_mark.line + 1)
        value: Any
        if isinstance(event, events.MappingStartEvent):
            value = self._mapping(lines)
        elif isinstance(event, events.SequenceStartEvent):
            value = self._sequence(lines)
        else:
            value = _scalar(event)
            lines.written = None if event.style else event.value
            self._characters += len(event.value)
        self._values += 1
        if event.tag is not None:
            value = BadValue("YAML tags are not read. If this is text, put it in quotes.")
        if event.anchor is not None:
            grown = self._values - values, self._characters - characters
            self._anchors[event.anchor] = _Anchored(value, lines, *grown)
        return value, lines

    def _alias(self, event: Any) -> tuple[Any, Lines]:
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            raise _fault_at(event, f"no anchor {quote(event.anchor)} ends before this alias.")
        self._values += anchored.values
        self._characters += anchored.characters
        if self._values > MAX_YAML_VALUES or self._characters > MAX_FILE_BYTES:
            limit = f"{MAX_YAML_VALUES:,} values or {MAX_FILE_BYTES:,} characters"
            raise _fault_at(
                event, f"with its aliases expanded, the file is past the limit of {limit}."
            )
        return anchored.value, replace(anchored.lines, line=event.start_mark.line + 1)

    def _sequence(self, lines: Lines) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), events.SequenceEndEvent):
            item, lines.inside[len(items)] = self._value(event)
            items.append(item)
        return items

    def _mapping(self, lines: Lines) -> dict[str, Any]:
        table: dict[str, Any] = {}
        while not isinstance(event := next(self._events), events.MappingEndEvent):
            if not isinstance(event, events.ScalarEvent) or event.tag is not None:
                raise _fault_at(
                    event, "a key is plain text. Put text that starts with { or [ in quotes."
                )
            if event.value == "<<" and not event.style:
                raise _fault_at(
                    event, "YAML 1.2 has no merge keys (<<). Use an alias for a whole value."
                )
            if not event.style and (advice := odd_space_in(event.value)):
                raise _fault_at(event, f"{advice}.")
            self._value(event)
            key = _text(event)  # As in JSON, even `1` and `null` are text here.
            value, inner = self._value(next(self._events))
            table[key] = GIVEN_TWICE if key in table else value
            lines.inside[key] = Lines(event.start_mark.line + 1, inner.inside, inner.written)
        return table


def _scalar(event: Any) -> Any:
    """Return a scalar's value by the core schema. One in quotes or in a block is always text."""
    text = _text(event)
    if event.style:
        return text
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    match number and number.lastgroup:
        case "decimal":
            return int(text)
        case "prefixed":
            return int(text, 0)
        case "float":
            return parse_float(text)
        case "not_finite":
            return not_finite(text)
    return text


def _text(event: Any) -> str:
    """Return a scalar's text. The two escaped halves of a character are joined, as in JSON."""
    text: str = event.value
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _fault_at(event: Any, cause: str) -> Unreadable:
    return Unreadable(cause, event.start_mark.line + 1, event.start_mark.column + 1)


def _explain(error: Any) -> Unreadable:
    """Turn the parser's error into advice, where the mistake is a common one."""
    mark, began = error.problem_mark or error.context_mark, error.context_mark
    cause = error.problem or error.context
    if mark.buffer[mark.pointer] == "\t":
        cause = "write spaces here, not a tab"
    elif advice := odd_space_in(mark.buffer[mark.pointer]):
        cause = advice
    elif odd := _MISPLACED_SPACE.search(mark.buffer, 0, mark.pointer + 1):
        line = mark.buffer.count("\n", 0, odd.end()) + 1
        cause = f"on line {line}, {odd_space_in(odd[0])}"
    elif "mapping values are not allowed" in cause:
        cause = "check this line's indentation, and put text that has ': ' in quotes"
    elif "expected <block end>, but found '<block" in cause:
        cause = "this line is not indented like the ones that it belongs with"
    elif began is not None and began.line != mark.line:
        cause = f"{cause}, {error.context} that starts on line {began.line + 1}"
    if mark.buffer[mark.pointer] in "{@`%":
        cause = f"{cause}. If this is text, put all of it in quotes"
    return Unreadable(f"not valid YAML: {clip(cause, 200)}.", mark.line + 1, mark.column + 1)
