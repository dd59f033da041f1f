"""The resources that may still be moving, and why."""

from collections.abc import Callable, Iterable

import trio
from msgspec.structs import replace

from roboarc.clock import unix_time
from roboarc.contracts.announcements import Quarantined, Released, ReleaseWay
from roboarc.contracts.resources import Quarantine
from roboarc.event_log import EventLog

MAX_CAUSES = 100  # Of one resource. Stops that keep failing would add them without end.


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

    def has(self, test: Callable[[Quarantine], bool]) -> bool:
        """Whether any resource has a cause that passes `test`."""
        return any(test(cause) for causes in self._causes.values() for cause in causes)

    def first_cause(self, resources: Iterable[str]) -> tuple[str, Quarantine] | None:
        return next(((name, self._causes[name][0]) for name in resources if name in self), None)

    def add(self, resource: str, cause: Quarantine) -> None:
        if cause not in self.causes(resource):
            causes = self._causes.setdefault(resource, [])
            causes.append(cause)
            if len(causes) > MAX_CAUSES:  # One stands for both, and no late end lifts it.
                causes[:2] = [replace(causes[0], invocation_id="")]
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
        while self.has(lambda each: each == cause):
            await self._watchers.park()
