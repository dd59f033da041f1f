"""A file of values for a workflow's inputs."""

from pathlib import Path
from typing import Any

from roboarc.contracts.reports import Issue
from roboarc.errors import RoboArcError
from roboarc.reading.mistakes import Mistake, Place, listing
from roboarc.reading.notation import Unreadable, refused_in
from roboarc.reading.shapes import describe
from roboarc.reading.source import read_source


class InputsFile:
    def __init__(self, path: Path) -> None:
        """Raises `RoboArcError`, with a line for each mistake."""
        self.path = path
        try:
            self._top = Place(read_source(path), ())
            faults = list(refused_in(data := self._top.source.data))
        except Unreadable as fault:
            raise RoboArcError(str(Mistake.in_text(str(path), fault))) from None
        except RecursionError:
            raise RoboArcError(f"{path}: the values are nested too deeply.") from None
        if not faults and not isinstance(data, dict):
            faults = [((), f"give each value under its input's name, not {describe(data)}.")]
        if faults:
            raise RoboArcError(listing(self._top.mistake(None, *fault) for fault in faults))
        self.values: dict[str, Any] = data

    def locate(self, name: str, issue: Issue) -> Mistake:
        return self._top.mistake(None, (name,), issue.message, issue.severity)
