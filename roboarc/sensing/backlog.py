"""What has been reported since the engine's last tick, so that the engine misses none of it."""

from collections import deque
from collections.abc import Mapping
from typing import Any

from roboarc.contracts.senses import MOMENTS

MAX_WAITING = 256
"""Of each kind of moment. More are refused."""
KEPT_CHANGES = 4096

Readings = Mapping[str, Any]


class Backlog:
    def __init__(self) -> None:
        self._moments: dict[str, dict[Any, Readings]] = {name: {} for name in MOMENTS}
        self._changes: deque[tuple[str, Any]] = deque(maxlen=KEPT_CHANGES)

    def full_kinds(self) -> list[str]:
        """The kinds of moment for which there is no more room."""
        return [name for name, waiting in self._moments.items() if len(waiting) >= MAX_WAITING]

    def add_moments(self, readings: Readings) -> None:
        """One that is already waiting keeps its place, so a fast camera builds up no delay."""
        for name, fields in MOMENTS.items():
            if moment := {field: readings[field] for field in fields if field in readings}:
                self._moments[name][moment.get(name)] = moment

    def add_change(self, name: str, value: Any) -> None:
        self._changes.append((name, value))

    def take_moments(self) -> dict[str, Any]:
        """The oldest of each kind. The others wait for ticks of their own."""
        taken: dict[str, Any] = {}
        for waiting in self._moments.values():
            if waiting:
                taken |= waiting.pop(next(iter(waiting)))
        return taken

    def take_changes(self) -> dict[str, list[Any]]:
        """Each value that a lasting sense has taken, however briefly."""
        taken: dict[str, list[Any]] = {}
        for name, value in self._changes:
            taken.setdefault(name, []).append(value)
        self._changes.clear()
        return taken
