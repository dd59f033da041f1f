"""Whose turn it is on each resource.

A step *holds* a resource while it moves it. A run may also *keep* one between its steps, and then
no other run's step is given it.
"""

from collections.abc import Callable, Iterable
from itertools import count

from roboarc.arbiter.claims import Claim, Place, Reservation
from roboarc.arbiter.lines import Lines, queue_order
from roboarc.contracts.resources import Owner, Quarantine

Request = Claim | Place
RefusalOf = Callable[[Iterable[str]], tuple[str, Quarantine] | None]


class Turns:
    def __init__(self) -> None:
        self.holders: dict[str, Claim] = {}
        self.claims: Lines[Claim] = Lines()  # Those that wait, as do the `places`.
        self.places: Lines[Place] = Lines()
        self._keepers: dict[str, list[Place | Reservation]] = {}  # The first of each is in force.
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

    def mission_on(self, resource: str) -> Place | None:
        keepers = self._keepers.get(resource, ())
        return next((each for each in keepers if isinstance(each, Place)), None)

    def had_by(self, run_id: str) -> list[str]:
        """Return the resources that a run holds or keeps."""
        held = {name for name, claim in self.holders.items() if claim.run_id == run_id}
        kept = {name for name, keepers in self._keepers.items() if keepers[0].run_id == run_id}
        return sorted(held | kept)

    def reserve(self, reservation: Reservation) -> None:
        self._reservations.setdefault(reservation.run_id, []).append(reservation)

    def keep(self, keeper: Place | Reservation, resources: Iterable[str]) -> None:
        for name in resources:
            if keeper not in (keepers := self._keepers.setdefault(name, [])):
                keepers.append(keeper)

    def keep_first(self, keeper: Reservation) -> None:
        """Keep its resources ahead of the runs that have reserved them already."""
        for name in keeper.resources:
            self._keepers.setdefault(name, []).insert(0, keeper)

    def let_go(self, keeper: Place | Reservation) -> None:
        if isinstance(keeper, Place):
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

    def _would_deadlock(self, place: Place) -> bool:
        """Whether it could wait for a mission that, itself or through others, waits for it."""
        awaited: set[Place] = set()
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

    def _gives_way(self, keeper: Place | Reservation, run_id: str) -> bool:
        """Two cleanups that each waited for what the other keeps would both miss their deadline."""
        return isinstance(keeper, Reservation) and any(
            self._keepers[name][0].run_id == run_id
            for claim in self.claims.of_run(keeper.run_id)
            for name in self._keepers.keys() & claim.resources
        )

    def _grant(self, request: Request) -> None:
        if isinstance(request, Place):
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
