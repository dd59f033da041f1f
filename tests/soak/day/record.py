"""All that happened in a day, as the robot, the building and the people saw it."""

import json
import time
from operator import attrgetter
from types import SimpleNamespace as Entry

from tests.helpers.workflows import json_lines


class Record:
    """One piece's entries. Times are on the monotonic clock, which all processes share."""

    def __init__(self, path):
        self._path = path
        saved = json_lines(path.read_text()) if path.exists() else []
        self.earlier = [Entry(**each) for each in saved]
        self.piece = 1 + sum(each.kind == "piece" for each in self.earlier)
        self.entries = []
        self.note("piece")

    def note(self, kind, at=None, **facts):
        self.entries.append(Entry(kind=kind, at=at or time.monotonic(), **facts))

    def watch(self, kind, **facts):
        """Return a function that gives the entries from now on which have this kind and facts."""
        start, wanted = len(self.entries), {"kind": kind, **facts}.items()
        return lambda: [each for each in self.entries[start:] if wanted <= vars(each).items()]

    def save(self):
        self.entries.sort(key=attrgetter("at"))
        with self._path.open("a") as file:
            file.writelines(json.dumps(vars(each)) + "\n" for each in self.entries)
