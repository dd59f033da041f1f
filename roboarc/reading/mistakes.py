"""A mistake as a compiler gives it: `file:line: node, keys: what is wrong and what to do`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from roboarc.contracts.text import clip, printable, quote
from roboarc.reading.notation import Keys, Unreadable
from roboarc.reading.source import Source


@dataclass(frozen=True)
class Mistake:
    file: str | None
    line: int | None
    about: str
    message: str
    column: int | None = None
    severity: str = "error"
    keys: Keys = ()
    # A file that is called twice has its mistakes once.
    node_id: str | None = field(default=None, compare=False)

    @classmethod
    def in_text(cls, file: str | None, fault: Unreadable) -> "Mistake":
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


class Place(NamedTuple):
    """Where a node or a document is written."""

    source: Source
    keys: Keys

    def inside(self, *keys: str | int) -> "Place":
        return Place(self.source, self.keys + keys)

    def mistake(
        self, node_id: str | None, keys: Keys, message: str, severity: str = "error"
    ) -> Mistake:
        """A mistake at `keys` inside this place."""
        line = self.source.line_of(self.keys + keys)
        about = _spell(keys if node_id is not None else self.keys + keys)
        return Mistake(
            self.source.name, line, about, message, None, severity, self.keys + keys, node_id
        )


def in_order(mistakes: Iterable[Mistake]) -> list[Mistake]:
    """Each once, file by file, from the top down."""
    return sorted(dict.fromkeys(mistakes), key=lambda each: (each.file or "", each.line or 0))


def listing(mistakes: Iterable[Mistake]) -> str:
    return "\n".join(map(str, in_order(mistakes)))


def _spell(keys: Keys) -> str:
    spelt = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
    return clip(spelt.removeprefix("."), 120)
