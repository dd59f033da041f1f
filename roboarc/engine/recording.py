"""Senses replayed from a recorded runtime feed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from roboarc.contracts.blocks import BLOCK_TYPES
from roboarc.contracts.decoding import convert
from roboarc.contracts.senses import BODY_SENSES, FACE_AIM, MOMENTARY, BodySense, OutsideSense
from roboarc.contracts.text import did_you_mean, quote
from roboarc.engine.rules import RuleSet
from roboarc.errors import RoboArcError
from roboarc.senses.checks import KEYS_OF_RECORDINGS, Declared
from roboarc.senses.intake import checked_reading
from roboarc.senses.tracking import Readings
from roboarc.support.files import read_text

MAX_RECORDING_BYTES = 256 * 2**20
MAX_RECORDING_S = 7 * 86_400
_RECORDED_TICK_S = 0.02
_EARLIEST_UNIX_TIME = 1e9
"""A smaller `ts` counts from a boot, as reachy-mini-cli's do. This much is added to it."""

_LATEST_UNIX_TIME = 1e11
_DERIVED_FROM = {"rms_ratio": "rms", "name_mentioned": "transcript"}


class _Stamp(Struct):
    t: str
    ts: float
    tick: Annotated[int, Meta(ge=0, le=2**53)] = 0


class Recording:
    """The sense blocks of a feed's file, read whole. Raises `RoboArcError` if the file is bad.

    Lines are spaced by their `ts`, or by their `tick` where `ts` does not go forward.
    """

    def __init__(self, path: Path, senses: Declared = BODY_SENSES) -> None:
        self.length_s = 0.0
        self.began_at = 0.0
        """The Unix time of the first line."""
        self._path = path
        self._senses = senses
        of_body = [name for name, sense in senses.items() if isinstance(sense, BodySense)]
        self._keys = {*senses, *(FACE_AIM if of_body else ())}
        # A line lists all that a body senses, so it withdraws the readings that it leaves out.
        self._withdrawn = dict.fromkeys(name for name in of_body if name not in MOMENTARY)
        self._snapshots: list[tuple[float, Readings]] = []
        self._unknown_key: str | None = None
        self._fields: set[str] = set()
        self._unknown_type: str | None = None
        self._next = 0
        previous = None
        for number, line in enumerate(read_text(path, MAX_RECORDING_BYTES).split("\n"), 1):
            if previous is None and (line.lstrip().startswith("[") or line.strip() == "{"):
                what = "a JSON array" if "[" in line else "an object over several lines"
                raise RoboArcError(
                    f"{path}: this is {what}. A feed has one whole JSON object on each line, and"
                    " no brackets or commas between them."
                )
            try:
                if line.strip():
                    previous = self._read_line(msgspec.json.decode(line), previous)
            except (msgspec.DecodeError, RecursionError, RoboArcError) as error:
                raise RoboArcError(
                    f"{path}: line {number} is not a block of a runtime feed: {error}"
                ) from None
        if not self._snapshots:
            raise RoboArcError(
                f"{path}: it has no sense block. Record one with `behavior engine run --export -`."
            )
        self._sensed = {
            source
            for source in _DERIVED_FROM.values()
            if any(snapshot.get(source) for _, snapshot in self._snapshots)
        }

    def _read_line(self, block: Any, previous: _Stamp | None) -> _Stamp:
        stamp = convert(block, _Stamp)
        if abs(stamp.ts) > _LATEST_UNIX_TIME:
            raise msgspec.ValidationError("its `ts` must be in seconds, not in milliseconds")
        if previous is None:
            self.began_at = stamp.ts + (stamp.ts < _EARLIEST_UNIX_TIME) * _EARLIEST_UNIX_TIME
        else:
            gap = stamp.ts - previous.ts
            self.length_s += (
                gap if gap > 0 else max(stamp.tick - previous.tick, 0) * _RECORDED_TICK_S
            )
        if self.length_s > MAX_RECORDING_S:
            raise msgspec.ValidationError("its `ts` is more than seven days after the first line's")
        if stamp.t == "sense":
            self._read_senses(block)
        elif stamp.t not in BLOCK_TYPES:
            self._unknown_type = stamp.t
        return stamp

    def _read_senses(self, block: dict[str, Any]) -> None:
        snapshot = self._withdrawn.copy()
        for key, value in block.items():
            if key in self._keys:
                snapshot[key] = checked_reading(key, value, self._senses)
                self._fields.add(key)
            elif key not in KEYS_OF_RECORDINGS and key not in BODY_SENSES:
                self._unknown_key = key
        self._snapshots.append((self.length_s, snapshot))

    def due(self, until: float) -> list[Readings]:
        """Return the lines before `until` seconds that have not been returned yet."""
        first = self._next
        while self._next < len(self._snapshots) and self._snapshots[self._next][0] < until:
            self._next += 1
        return [snapshot for _, snapshot in self._snapshots[first : self._next]]

    def has(self, field: str) -> bool:
        """Return whether a sense is recorded, or can be worked out from one that is."""
        return field in self._fields or _DERIVED_FROM.get(field) in self._sensed

    def warnings(self, rules: RuleSet) -> Iterator[str]:
        """Yield a warning for what was skipped, and for each rule whose sense is not recorded."""
        if self._unknown_type is not None:
            yield f"warning: {self._path}: skipped the block type {quote(self._unknown_type)}"
        if (key := self._unknown_key) is not None:
            hint = did_you_mean(key, self._senses)
            yield f"warning: {self._path}: skipped {quote(key)}, which is no sense here.{hint}"
        for rule in rules.rules:
            field = rule.when.sense
            if field not in self._fields and isinstance(
                self._senses[field], BodySense | OutsideSense
            ):
                yield (
                    f"warning: rule {rule.id!r} tests {field!r}, which {self._path} does not "
                    f"record: {self._what_replaces(field)}"
                )

    def _what_replaces(self, field: str) -> str:
        if field == "self_moving":
            return "it follows this run's own motion"
        if self.has(field):
            return f"it is worked out from {_DERIVED_FROM[field]!r}"
        return "it stays absent"
