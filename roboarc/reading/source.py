"""One file's data, whatever its notation, and the way from any value back to its line."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike, fspath
from typing import Any

import msgspec

from roboarc.contracts.text import quote
from roboarc.files import is_yaml, read_text
from roboarc.reading.json_text import read_json, spots_in_json
from roboarc.reading.notation import Keys, Refused, Spot, Unreadable


@dataclass(eq=False)
class Source:
    name: str | None
    """The file, as the user would name it. A request's body has none, and no lines either."""
    data: Any
    size: int
    """Its bytes as compact JSON, with aliases expanded."""
    has_refused: bool
    _find_spots: Callable[[], Spot]

    def line_of(self, keys: Keys) -> int | None:
        """The line of the value at `keys` or, if there is none, of the nearest one around it."""
        if self.name is None:
            return None
        spot = self._spots
        for key in keys:
            if key not in spot.inside:
                break
            spot = spot.inside[key]
        return spot.line

    @cached_property
    def _spots(self) -> Spot:
        return self._find_spots()


def read_source(path: str | PathLike[str]) -> Source:
    """Raises `RoboArcError` if the file cannot be opened, and `Unreadable` for its syntax."""
    if not is_yaml(path):
        return json_source(read_text(path), fspath(path))
    from roboarc.reading import yaml_text  # A JSON run starts faster without it.

    data, spots = yaml_text.read_yaml(read_text(path, yaml_text.MAX_YAML_BYTES))
    return _source(fspath(path), data, lambda: spots)


def json_source(text: str | bytes, name: str | None = None) -> Source:
    return _source(name, read_json(text), lambda: spots_in_json(str(text)))


def _source(name: str | None, data: Any, find_spots: Callable[[], Spot]) -> Source:
    refused: list[Refused] = []
    try:
        size = len(msgspec.json.encode(data, enc_hook=refused.append))
    except UnicodeEncodeError as error:
        raise Unreadable(f"{quote(error.object)} has an unpaired \\u escape") from None
    return Source(name, data, size, bool(refused), find_spots)
