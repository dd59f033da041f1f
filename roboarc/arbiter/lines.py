"""The requests that wait, kept so that a long queue costs no more to serve than a short one."""

from bisect import insort
from operator import attrgetter
from typing import Generic, TypeVar

from roboarc.arbiter.claims import Claim, Place

Waiting = TypeVar("Waiting", Claim, Place)


def queue_order(request: Claim | Place) -> tuple[int, int]:
    """Sorts requests by priority, and then by arrival."""
    return -request.priority, request.arrival


class Lines(Generic[Waiting]):
    """Requests for the same resources stand in one line, in `queue_order`."""

    def __init__(self) -> None:
        self._lines: dict[tuple[str, ...], list[Waiting]] = {}
        self._by_run: dict[str, list[Waiting]] = {}

    def __bool__(self) -> bool:
        return bool(self._lines)

    def add(self, request: Waiting) -> None:
        line = self._lines.setdefault(tuple(request.resources), [])
        insort(line, request, key=queue_order)
        self._by_run.setdefault(request.run_id, []).append(request)

    def discard(self, request: Waiting) -> None:
        if request not in self._by_run.get(request.run_id, ()):
            return
        resources = tuple(request.resources)
        self._lines[resources].remove(request)
        if not self._lines[resources]:
            del self._lines[resources]
        self._by_run[request.run_id].remove(request)
        if not self._by_run[request.run_id]:
            del self._by_run[request.run_id]

    def foremost(self) -> list[Waiting]:
        """All that no other in their line stands in the way of."""
        lines = (line[:1] if resources else line for resources, line in self._lines.items())
        return [request for line in lines for request in line]

    def line_of(self, request: Waiting) -> list[Waiting]:
        return list(self._lines[tuple(request.resources)])

    def of_run(self, run_id: str) -> list[Waiting]:
        return list(self._by_run.get(run_id, ()))

    def by_arrival(self) -> list[Waiting]:
        requests = (request for line in self._lines.values() for request in line)
        return sorted(requests, key=attrgetter("arrival"))
