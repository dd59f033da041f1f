"""The queue: who waits for each resource, who holds it, and who is served next."""

from bisect import insort
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import count
from operator import attrgetter
from typing import Generic, TypeVar

import trio

from roboarc.contracts.status import Owner, Quarantine

# What invocations, missions and cleanups ask of the arbiter.


class Phase(Enum):
    """Where an invocation is. From STARTING to DETACHED, its resources may be moving."""

    QUEUED = auto()
    """The adapter has not been called."""
    STARTING = auto()
    """A goal is on its way to the robot. A cancel waits for it to land."""
    ACTIVE = auto()
    STOPPING = auto()
    """It has been asked to stop, and its cleanup deadline is running."""
    DETACHED = auto()
    """Its node has ended with no end observed, so its resources are in quarantine."""
    ENDED = auto()
    """It was seen to end, or was never called."""


@dataclass(eq=False, slots=True)
class Claim:
    """One invocation's call on its resources: all of them, or none."""

    owner: Owner
    resources: Sequence[str]
    interrupt: Callable[[Owner, str], None]
    """Asks it to stop, with who needs that and the reason."""
    decided: trio.Event = field(default_factory=trio.Event)
    refusal: tuple[str, Quarantine] | None = None
    priority: int = 0
    arrival: int = 0

    @property
    def run_id(self) -> str:
        return self.owner.run_id


@dataclass(eq=False, slots=True)
class QueueEntry:
    """A mission's place in the queue. Once admitted, it keeps `resources` until it ends."""

    run_id: str
    resources: Sequence[str]
    needs: Sequence[str]
    """All that it could use. It is not admitted while one of them is in quarantine."""
    priority: int
    by_rule: bool
    """Whether a rule started it, so that it waits out a standstill."""
    on_change: Callable[[], None] = lambda: None
    """Called when it is admitted, or leaves the queue with a `refusal`."""
    admitted: bool = False
    refusal: tuple[str, Quarantine] | None = None
    arrival: int = 0


@dataclass(eq=False, slots=True)
class Reservation:
    """Resources that a run will need again. It keeps each from the first time that it holds it."""

    run_id: str
    resources: Sequence[str]


# The requests that wait, kept so that a long queue costs no more to serve than a short one.

Waiting = TypeVar("Waiting", Claim, QueueEntry)


def queue_order(request: Claim | QueueEntry) -> tuple[int, int]:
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


# Whose turn it is on each resource.
#
# A step *holds* a resource while it moves it. A run may also *keep* one between its steps, and then
# no other run's step is given it.

Request = Claim | QueueEntry
RefusalOf = Callable[[Iterable[str]], tuple[str, Quarantine] | None]


class ResourceQueue:
    def __init__(self) -> None:
        self.holders: dict[str, Claim] = {}
        self.claims: Lines[Claim] = Lines()  # Those that wait, as do the `places`.
        self.places: Lines[QueueEntry] = Lines()
        self._keepers: dict[
            str, list[QueueEntry | Reservation]
        ] = {}  # The first of each is in force.
        self._reservations: dict[str, list[Reservation]] = {}  # By run.
        self._arrivals = count(1)

    def join(self, request: Request) -> None:
        request.arrival = request.arrival or next(self._arrivals)
        if isinstance(request, Claim):
            self.claims.add(request)
        else:
            self.places.add(request)

    def leave(self, owner: Owner) -> None:
        for claim in self.claims.of_run(owner.run_id):
            if claim.owner == owner:
                self.claims.discard(claim)
        self.holders = {name: held for name, held in self.holders.items() if held.owner != owner}

    def refuse_steps(self, refusal_of: RefusalOf) -> None:
        for first in self.claims.foremost():
            if refusal := refusal_of(first.resources):
                for claim in self.claims.line_of(first):
                    self.claims.discard(claim)
                    claim.refusal = refusal
                    claim.decided.set()

    def refuse_missions(self, refusal_of: RefusalOf) -> None:
        for place in self.places.by_arrival():
            if refusal := refusal_of(place.needs):
                self.places.discard(place)
                place.refusal = refusal
                place.on_change()

    def mission_on(self, resource: str) -> QueueEntry | None:
        keepers = self._keepers.get(resource, ())
        return next((each for each in keepers if isinstance(each, QueueEntry)), None)

    def had_by(self, run_id: str) -> list[str]:
        """Return the resources that a run holds or keeps."""
        held = {name for name, claim in self.holders.items() if claim.run_id == run_id}
        kept = {name for name, keepers in self._keepers.items() if keepers[0].run_id == run_id}
        return sorted(held | kept)

    def reserve(self, reservation: Reservation) -> None:
        self._reservations.setdefault(reservation.run_id, []).append(reservation)

    def keep(self, keeper: QueueEntry | Reservation, resources: Iterable[str]) -> None:
        for name in resources:
            if keeper not in (keepers := self._keepers.setdefault(name, [])):
                keepers.append(keeper)

    def keep_first(self, keeper: Reservation) -> None:
        """Keep its resources ahead of the runs that have reserved them already."""
        for name in keeper.resources:
            self._keepers.setdefault(name, []).insert(0, keeper)

    def let_go(self, keeper: QueueEntry | Reservation) -> None:
        if isinstance(keeper, QueueEntry):
            self.places.discard(keeper)
        else:
            self._reservations[keeper.run_id].remove(keeper)
            if not self._reservations[keeper.run_id]:
                del self._reservations[keeper.run_id]
        for name in keeper.resources:
            if left := [each for each in self._keepers.pop(name, ()) if each is not keeper]:
                self._keepers[name] = left

    def serve(self, stopping: Iterable[str], admit_missions: bool, admit_rules: bool) -> None:
        """Nothing overtakes a request that is ahead of it and wants the same resource.

        Runs that keep something are ahead of all others, which may be waiting for them to end.
        """
        if not (self.claims or self.places):
            return
        keeping = {keepers[0].run_id for keepers in self._keepers.values()}
        # No other run can be served: it keeps nothing, and stands behind one of these.
        runs = keeping | {claim.run_id for claim in self.claims.foremost()}
        steps = [claim for run_id in runs for claim in self.claims.of_run(run_id)]
        requests: list[Request] = [*steps, *(self.places.foremost() if admit_missions else ())]
        requests.sort(key=lambda each: (each.run_id not in keeping, queue_order(each)))
        busy = {*self.holders, *stopping}
        spoken_for = busy | self._keepers.keys()
        for request in requests:
            is_free = spoken_for.isdisjoint(request.resources)
            if isinstance(request, Claim):
                may_go = is_free or self._may_go_on(request, busy, spoken_for)
            else:
                is_allowed = admit_rules or not request.by_rule
                may_go = is_free and is_allowed and not self._would_deadlock(request)
            if may_go:
                self._grant(request)
                busy.update(request.resources)
            spoken_for.update(request.resources)

    def _would_deadlock(self, place: QueueEntry) -> bool:
        """Whether it could wait for a mission that, itself or through others, waits for it."""
        awaited: set[QueueEntry] = set()
        wanted = list(place.needs)
        while wanted:
            if (mission := self.mission_on(wanted.pop())) and mission not in awaited:
                awaited.add(mission)
                wanted += mission.needs
        return any(name in place.resources for mission in awaited for name in mission.needs)

    def _may_go_on(self, claim: Claim, busy: set[str], spoken_for: set[str]) -> bool:
        """Whether all that stands in its way is what its own run keeps."""
        for name in spoken_for.intersection(claim.resources):
            if name in busy or name not in self._keepers:
                return False
            keeper = self._keepers[name][0]
            if keeper.run_id != claim.run_id and not self._gives_way(keeper, claim.run_id):
                return False
        return True

    def _gives_way(self, keeper: QueueEntry | Reservation, run_id: str) -> bool:
        """Two cleanups that each waited for what the other keeps would both miss their deadline."""
        return isinstance(keeper, Reservation) and any(
            self._keepers[name][0].run_id == run_id
            for claim in self.claims.of_run(keeper.run_id)
            for name in self._keepers.keys() & claim.resources
        )

    def _grant(self, request: Request) -> None:
        if isinstance(request, QueueEntry):
            self.places.discard(request)
            self.keep(request, request.resources)
            request.admitted = True
            request.on_change()
            return
        self.claims.discard(request)
        self.holders.update(dict.fromkeys(request.resources, request))
        for reservation in self._reservations.get(request.run_id, ()):
            self.keep(reservation, set(reservation.resources).intersection(request.resources))
        request.decided.set()
