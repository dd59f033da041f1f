"""The resources that may still be moving, and why."""

from collections.abc import Callable, Iterable

import trio

from roboarc.clock import unix_time
from roboarc.contracts.announcements import Quarantined, Released, ReleaseWay
from roboarc.contracts.resources import Quarantine
from roboarc.event_log import EventLog


class Quarantines:
    """A resource may have several causes, and is free once the last has been lifted."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._causes: dict[str, list[Quarantine]] = {}
        self._watchers = trio.lowlevel.ParkingLot()

    def __contains__(self, resource: str) -> bool:
        return resource in self._causes

    def causes(self, resource: str) -> list[Quarantine]:
        return self._causes.get(resource, [])

    def all(self) -> dict[str, list[Quarantine]]:
        return {resource: list(causes) for resource, causes in self._causes.items()}

    def first_cause(self, resources: Iterable[str]) -> tuple[str, Quarantine] | None:
        return next(((name, self._causes[name][0]) for name in resources if name in self), None)

    def add(self, resource: str, cause: Quarantine) -> None:
        if cause not in self.causes(resource):
            self._causes.setdefault(resource, []).append(cause)
            self._log.announce(Quarantined(unix_time(), resource, cause))

    def lift(
        self, resource: str, is_over: Callable[[Quarantine], bool], how: ReleaseWay, by: str
    ) -> None:
        if left := [cause for cause in self.causes(resource) if not is_over(cause)]:
            self._causes[resource] = left
        elif self._causes.pop(resource, None):
            self._log.announce(Released(unix_time(), resource, how, by))
        self._watchers.unpark_all()

    async def lifted(self, cause: Quarantine) -> None:
        """Wait until no resource is in quarantine for this cause."""
        while any(cause in causes for causes in self._causes.values()):
            await self._watchers.park()
