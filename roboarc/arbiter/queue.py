"""The queue: who waits for each resource, who has it, and who is served next.

A step *holds* a resource while it moves it. A run may also *keep* one between its steps, and then
no other run's step is given it.
"""

from bisect import insort
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter
from typing import Generic, TypeVar

import trio

from roboarc.contracts.status import Owner, Quarantine


@dataclass(eq=False, slots=True)
class Claim:
    """One invocation's request for its resources. It is given all of them, or none."""

    owner: Owner
    resources: Sequence[str]
    interrupt: Callable[[Owner, str], None]
    """Asks the invocation to stop. It is given who needs that, and the reason."""
    decided: trio.Event = field(default_factory=trio.Event)
    refusal: tuple[str, Quarantine] | None = None
    arrival: int = 0

    @property
    def run_id(self) -> str:
        return self.owner.run_id


@dataclass(eq=False, slots=True)
class QueueEntry:
    """A run's entry in the queue. Once admitted, the run keeps `resources` until it ends."""

    run_id: str
    resources: Sequence[str]
    needs: Sequence[str]
    """All that it could use. It is not admitted while one of them is in quarantine."""
    priority: float = 0
    by_rule: bool = False
    """Whether a rule started it, so that it waits out a standstill."""
    asked_at: float = 0
    """The stamp as of which someone last started or continued it."""
    is_ready: bool | None = None
    """Whether its `start_when` holds, if it has one. Until then, it lets others by."""
    is_recorded: bool = True
    """Whether the store has it. Until then its start may be refused, so nobody makes way for it."""
    makes_way: bool = False
    """Whether it has a checkpoint."""
    on_change: Callable[[], None] = lambda: None
    """Called when it is admitted, leaves the queue with a `refusal`, or `wanted_by` changes."""
    admitted: bool = False
    wanted_by: Sequence["QueueEntry"] = ()
    """The more urgent runs that could start, but for what this one keeps."""
    has_made_way: bool = False
    refusal: tuple[str, Quarantine] | None = None
    arrival: int = 0

    @property
    def waits(self) -> bool:
        """Whether it must be served. A run that can move nothing seldom has to wait."""
        return bool(self.needs) or self.is_ready is not None


@dataclass(eq=False, slots=True)
class Reservation:
    """Resources that a run will need again. It keeps each from the first time that it holds it."""

    run_id: str
    resources: Sequence[str]


Waiting = TypeVar("Waiting", Claim, QueueEntry)


def queue_order(request: Claim | QueueEntry) -> tuple[float, bool, int]:
    """Return the key that sorts requests: by priority, those that made way first, by arrival."""
    if isinstance(request, Claim):
        return 0, True, request.arrival
    return -request.priority, not request.has_made_way, request.arrival


class Lines(Generic[Waiting]):
    """The requests that wait, in one line for each set of resources, in `queue_order`.

    Only the first of each line can be served, so a long queue costs no more than a short one.
    """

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

    def first_in_line(self) -> list[Waiting]:
        """Return the first request of each line, and all those that ask for no resource."""
        lines = (line[:1] if resources else line for resources, line in self._lines.items())
        return [request for line in lines for request in line]

    def line_of(self, request: Waiting) -> list[Waiting]:
        return list(self._lines[tuple(request.resources)])

    def of_run(self, run_id: str) -> list[Waiting]:
        return list(self._by_run.get(run_id, ()))

    def all(self) -> list[Waiting]:
        return [request for line in self._lines.values() for request in line]


Request = Claim | QueueEntry
RefusalOf = Callable[[Iterable[str]], tuple[str, Quarantine] | None]


class ResourceQueue:
    """The holders and the keepers of each resource, and the requests that wait for them."""

    def __init__(self) -> None:
        self.holders: dict[str, Claim] = {}
        self.claims: Lines[Claim] = Lines()  # Those that wait, as with `entries`.
        self.entries: Lines[QueueEntry] = Lines()
        self._unready: set[QueueEntry] = set()  # They wait too, but in no line.
        self._making_way: dict[str, QueueEntry] = {}  # Admitted runs that could, by id.
        # The first of each is in force.
        self._keepers: dict[str, list[QueueEntry | Reservation]] = {}
        self._reservations: dict[str, list[Reservation]] = {}  # By run.
        self._arrivals = count(1)

    def join(self, request: Request) -> None:
        """Add a request to the line for its resources."""
        self.give_position(request)
        if isinstance(request, Claim):
            self.claims.add(request)
        elif request.is_ready is not False:
            self.entries.add(request)
        else:
            self._unready.add(request)

    def review(self, entry: QueueEntry) -> None:
        """Move an entry into its line or out of it, by `is_ready`, if it waits."""
        if entry in self._unready or self.entries.of_run(entry.run_id):
            self._withdraw(entry)
            self.join(entry)

    def _withdraw(self, entry: QueueEntry) -> None:
        self.entries.discard(entry)
        self._unready.discard(entry)

    def give_position(self, request: Request) -> None:
        """Number a request by its arrival. One that joins again keeps its number."""
        request.arrival = request.arrival or next(self._arrivals)

    def leave(self, owner: Owner) -> None:
        """Take an invocation out of its line, and free what it holds."""
        for claim in self.claims.of_run(owner.run_id):
            if claim.owner == owner:
                self.claims.discard(claim)
        self.holders = {name: held for name, held in self.holders.items() if held.owner != owner}

    def refuse_steps(self, refusal_of: RefusalOf) -> None:
        """Refuse each waiting claim that has a resource in quarantine."""
        for first in self.claims.first_in_line():
            if refusal := refusal_of(first.resources):
                for claim in self.claims.line_of(first):
                    self.claims.discard(claim)
                    claim.refusal = refusal
                    claim.decided.set()

    def refuse_missions(self, refusal_of: RefusalOf) -> None:
        """Put each waiting entry that needs a resource in quarantine out of the queue."""
        refused = []
        for entry in self.waiting():
            if refusal := refusal_of(entry.needs):
                self._withdraw(entry)
                entry.refusal = refusal
                refused.append(entry)
        for entry in refused:  # Only now, since each may have the queue served.
            entry.on_change()

    def waiting(self) -> list[QueueEntry]:
        """Return every entry that waits, in the order of their arrival."""
        return sorted([*self.entries.all(), *self._unready], key=attrgetter("arrival"))

    def keeper_of(self, resource: str) -> str | None:
        """Return the id of the run that keeps a resource, if one does."""
        keepers = self._keepers.get(resource)
        return keepers[0].run_id if keepers else None

    def mission_on(self, resource: str) -> QueueEntry | None:
        """Return the entry of the mission that keeps a resource, if one does."""
        keepers = self._keepers.get(resource, ())
        return next((each for each in keepers if isinstance(each, QueueEntry)), None)

    def resources_of(self, run_id: str) -> list[str]:
        """Return the resources that a run holds or keeps."""
        held = {name for name, claim in self.holders.items() if claim.run_id == run_id}
        kept = {name for name, keepers in self._keepers.items() if keepers[0].run_id == run_id}
        return sorted(held | kept)

    def reserve(self, reservation: Reservation) -> None:
        """Have a run keep each of the reservation's resources, from when it first holds it."""
        self._reservations.setdefault(reservation.run_id, []).append(reservation)

    def keep(self, keeper: QueueEntry | Reservation, resources: Iterable[str]) -> None:
        """Keep resources now, behind whoever keeps them already."""
        for name in resources:
            if keeper not in (keepers := self._keepers.setdefault(name, [])):
                keepers.append(keeper)

    def keep_first(self, keeper: Reservation) -> None:
        """Keep a reservation's resources now, ahead of whoever keeps them already."""
        for name in keeper.resources:
            self._keepers.setdefault(name, []).insert(0, keeper)

    def free(self, keeper: QueueEntry | Reservation) -> None:
        """Remove an entry or a reservation, and free what it keeps."""
        if isinstance(keeper, QueueEntry):
            self._withdraw(keeper)
            self._making_way.pop(keeper.run_id, None)
            keeper.admitted, keeper.wanted_by = False, ()
        else:
            self._reservations[keeper.run_id].remove(keeper)
            if not self._reservations[keeper.run_id]:
                del self._reservations[keeper.run_id]
        for name in keeper.resources:
            if left := [each for each in self._keepers.pop(name, ()) if each is not keeper]:
                self._keepers[name] = left

    def give_up_all(self, entry: QueueEntry) -> None:
        """Free all that a run keeps. Its reservations stand, for when it holds anything again."""
        self.free(entry)
        for name, keepers in list(self._keepers.items()):
            keepers[:] = [each for each in keepers if each.run_id != entry.run_id]
            if not keepers:
                del self._keepers[name]

    def serve(
        self, stopping: Set[str], admit_missions: bool, admit_rules: bool
    ) -> list[QueueEntry]:
        """Grant each request that can have all of its resources. Return the entries that changed.

        No request overtakes an earlier one that wants the same resource. But runs that keep
        something come first, since the others may be waiting for them to end.
        """
        if not (self.claims or self.entries or self._making_way):
            return []
        keeping = {keepers[0].run_id for keepers in self._keepers.values()}
        # No other run can be served: it keeps nothing, and stands behind one of these.
        runs = keeping | {claim.run_id for claim in self.claims.first_in_line()}
        steps = [claim for run_id in runs for claim in self.claims.of_run(run_id)]
        requests: list[Request] = [
            *steps,
            *(self.entries.first_in_line() if admit_missions else ()),
        ]
        requests.sort(key=lambda each: (each.run_id not in keeping, queue_order(each)))
        busy = {*self.holders, *stopping}
        taken = busy | self._keepers.keys()
        spoken_for = set(stopping)  # Nobody could have these, even if their keepers made way.
        admitted: list[QueueEntry] = []
        urgent: list[QueueEntry] = []
        for request in requests:
            is_free = taken.isdisjoint(request.resources)
            if isinstance(request, Claim):
                if is_free or self._may_go_on(request, busy, taken):
                    self._grant(request)
                    busy.update(request.resources)
            elif admit_rules or not request.by_rule:
                if is_free and not (
                    self._would_deadlock(request) or self._stays_away(request, urgent)
                ):
                    self._admit(request)
                    busy.update(request.resources)
                    admitted.append(request)
                elif spoken_for.isdisjoint(request.resources):
                    urgent.append(request)
                spoken_for.update(request.resources)
            taken.update(request.resources)
        return admitted + self._ask_for_way(urgent)

    def _ask_for_way(self, waiting: list[QueueEntry]) -> list[QueueEntry]:
        """Set `wanted_by` of each run that could make way. Return those for which it has changed.

        None is asked while something else stands in the way too.
        """
        if not self._making_way:
            return []
        wanted: dict[str, list[QueueEntry]] = {run_id: [] for run_id in self._making_way}
        for entry in waiting:
            names = entry.needs if self._would_deadlock(entry) else entry.resources
            users = {self.holders[name].run_id for name in names if name in self.holders}
            users.update(each.run_id for name in names for each in self._keepers.get(name, ()))
            if users and users <= wanted.keys():
                highest = max(self._making_way[run_id].priority for run_id in users)
                # Those behind it count too, since a paused run makes way for only some.
                line = self.entries.line_of(entry)
                urgent = [each for each in line if each.priority > highest and each.is_recorded]
                for run_id in users:
                    wanted[run_id] += urgent
        changed = [it for it in self._making_way.values() if [*it.wanted_by] != wanted[it.run_id]]
        for entry in changed:
            entry.wanted_by = wanted[entry.run_id]
        return changed

    def _stays_away(self, entry: QueueEntry, waiting: list[QueueEntry]) -> bool:
        """Return whether a run that has made way would be in a more urgent one's way again.

        That can be so though its resources are free, if it uses more than it keeps.
        """
        if not entry.has_made_way:
            return False
        others = (*waiting, *filter(None, map(self.mission_on, entry.needs)))
        urgent = (each for each in others if each.priority > entry.priority)
        return any(name in entry.needs for each in urgent for name in each.needs)

    def _would_deadlock(self, entry: QueueEntry) -> bool:
        """Return whether the entry could wait for a mission that, in the end, waits for it."""
        awaited: set[QueueEntry] = set()
        wanted = list(entry.needs)
        while wanted:
            if (mission := self.mission_on(wanted.pop())) and mission not in awaited:
                awaited.add(mission)
                wanted += mission.needs
        return any(name in entry.resources for mission in awaited for name in mission.needs)

    def _may_go_on(self, claim: Claim, busy: set[str], taken: set[str]) -> bool:
        """Return whether all that stands in a claim's way is what its own run keeps."""
        for name in taken.intersection(claim.resources):
            if name in busy or name not in self._keepers:
                return False
            keeper = self._keepers[name][0]
            if keeper.run_id != claim.run_id and not self._gives_way(keeper, claim.run_id):
                return False
        return True

    def _gives_way(self, keeper: QueueEntry | Reservation, run_id: str) -> bool:
        """Return whether a cleanup that keeps a resource is itself waiting for this run.

        Two cleanups that waited for each other would both miss their deadline.
        """
        return isinstance(keeper, Reservation) and any(
            self._keepers[name][0].run_id == run_id
            for claim in self.claims.of_run(keeper.run_id)
            for name in self._keepers.keys() & claim.resources
        )

    def _admit(self, entry: QueueEntry) -> None:
        self.entries.discard(entry)
        self.keep(entry, entry.resources)
        entry.admitted = True
        if entry.makes_way:
            self._making_way[entry.run_id] = entry

    def _grant(self, request: Claim) -> None:
        self.claims.discard(request)
        self.holders.update(dict.fromkeys(request.resources, request))
        for reservation in self._reservations.get(request.run_id, ()):
            self.keep(reservation, set(reservation.resources).intersection(request.resources))
        request.decided.set()
