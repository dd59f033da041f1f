"""The data of one file, positions in it, and the mistakes found at those positions."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike, fspath
from typing import Any, NamedTuple

import msgspec

from roboarc.contracts.decoding import Keys, spell
from roboarc.contracts.text import clip, odd_space_in, printable, quote
from roboarc.support.files import is_yaml, read_text
from roboarc.workflow.notation import BadValue, Lines, Unreadable, lines_in_json, read_json

# These two read the messages of `ValueSpec.problem`, and of `reword`.
_PART = re.compile(r"^the (default) |has item (\d+), which |has the field '(\w+)', which ")
_NOT_TEXT = re.compile(r"(must be (?:text|a string|the name of a place), not )[-\w.+]+\.( Put.*)?$")


@dataclass(eq=False)
class Source:
    """The plain data of a JSON or YAML file, or of a request's body."""

    name: str | None
    """The file's path, as the user gave it. None for a request's body, which has no lines."""
    data: Any
    size: int
    """The size in bytes as compact JSON, with aliases expanded."""
    has_bad_values: bool
    _find_lines: Callable[[], Lines]

    def find(self, keys: Keys) -> Lines | None:
        """Return where the value at `keys` is written, or else the nearest value around it."""
        if self.name is None:
            return None
        lines = self._lines
        for key in keys:
            if key not in lines.inside:
                return Lines(lines.line)
            lines = lines.inside[key]
        return lines

    @cached_property
    def _lines(self) -> Lines:
        return self._find_lines()


def read_source(path: str | PathLike[str]) -> Source:
    """Read a file. Raises `RoboArcError` if it cannot be opened, and `Unreadable` for syntax."""
    if not is_yaml(path):
        return json_source(read_text(path), fspath(path))
    from roboarc.workflow import yaml_text  # A JSON run starts faster without it.

    data, lines = yaml_text.read_yaml(read_text(path, yaml_text.MAX_YAML_BYTES))
    return _source(fspath(path), data, lambda: lines)


def json_source(text: str | bytes, name: str | None = None) -> Source:
    """Read a JSON text, which is from the file `name` or else from a request."""
    return _source(name, read_json(text), lambda: lines_in_json(str(text)))


def _source(name: str | None, data: Any, find_lines: Callable[[], Lines]) -> Source:
    bad: list[BadValue] = []
    try:
        size = len(msgspec.json.encode(data, enc_hook=bad.append))
    except UnicodeEncodeError as error:
        raise Unreadable(f"{quote(error.object)} has an unpaired \\u escape") from None
    return Source(name, data, size, bool(bad), find_lines)


@dataclass(frozen=True)
class Mistake:
    """A mistake, shown as a compiler shows one: `file:line: node, keys: what is wrong`."""

    file: str | None
    line: int | None
    about: str
    message: str
    column: int | None = None
    severity: str = "error"
    keys: Keys = ()
    # Not compared, so that a file which is called twice has each of its mistakes listed once.
    node_id: str | None = field(default=None, compare=False)

    @classmethod
    def in_text(cls, file: str | None, fault: Unreadable) -> "Mistake":
        """Return the mistake for a fault in a file's syntax."""
        return cls(file, fault.line, "", str(fault), fault.column)

    @property
    def position(self) -> str:
        if self.file is not None:
            return ":".join(str(part) for part in (self.file, self.line, self.column) if part)
        return f"line {self.line}, column {self.column}" if self.line else ""

    def __str__(self) -> str:
        node = "" if self.node_id is None else f"node {quote(self.node_id)}"
        subject = ", ".join(filter(None, [node, self.about]))
        return printable(": ".join(filter(None, [self.position, subject, self.message])))


class Position(NamedTuple):
    """Where a node or a document is written."""

    source: Source
    keys: Keys

    def inside(self, *keys: str | int) -> "Position":
        return Position(self.source, self.keys + keys)

    def mistake(
        self, node_id: str | None, keys: Keys, message: str, severity: str = "error"
    ) -> Mistake:
        """Return a mistake at `keys` inside this position, on the line of the item it names."""
        found = self.source.find(self.keys + keys + _keys_named_in(message))
        line = found.line if found else None
        if found and found.written:
            message = _as_written(message, found.written)
        about = spell(keys if node_id is not None else self.keys + keys)
        return Mistake(
            self.source.name, line, about, message, None, severity, self.keys + keys, node_id
        )


def _keys_named_in(message: str) -> Keys:
    parts = _PART.findall(message)
    return tuple(default or name or int(number) - 1 for default, number, name in parts)


def _as_written(message: str, written: str) -> str:
    """Add what the spelling of a YAML value explains: `0544` is a number, and `5\\xa0` is none."""
    if quote(written) in message and (advice := odd_space_in(written)):
        return f"{message} In this value, {advice}."
    return _NOT_TEXT.sub(lambda it: f"{it[1]}{clip(written, 80)}. Put it in quotes.", message)


def in_order(mistakes: Iterable[Mistake]) -> list[Mistake]:
    """Sort mistakes by file and line, and drop those that repeat."""
    return sorted(dict.fromkeys(mistakes), key=lambda each: (each.file or "", each.line or 0))


def listing(mistakes: Iterable[Mistake]) -> str:
    """Return the mistakes as text, in order, with one on each line."""
    return "\n".join(map(str, in_order(mistakes)))
