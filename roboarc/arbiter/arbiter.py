"""One owner per resource. Whatever may be moving is owned, or else in quarantine."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from roboarc.arbiter.claims import Claim, Place, Reservation
from roboarc.arbiter.latch import Latch
from roboarc.arbiter.quarantines import Quarantines
from roboarc.arbiter.turns import Turns
from roboarc.clock import unix_time
from roboarc.contracts.announcements import LatchCause, Latched
from roboarc.contracts.base import encode
from roboarc.contracts.resources import (
    Owner,
    Quarantine,
    Resource,
    ResourceBoard,
    quarantine_message,
)
from roboarc.errors import InQuarantine, Stopped
from roboarc.event_log import EventLog

KEPT_BOARDS = 256


class Arbiter:
    def __init__(self, log: EventLog, resources: Iterable[str]) -> None:
        self.latched = Latch(log, self._publish)
        self.stops = 0  # So that whoever polls sees a stop-all even if it has been resumed since.
        self._log = log
        self._boards = log.stream(limit=KEPT_BOARDS)
        self._names = sorted(set(resources))
        self._turns = Turns()
        self._quarantines = Quarantines(log)
        self._in_flight: set[str] = set()  # The invocations whose goal has not landed.
        # Each stop capability at work, and the invocations that started too late for it.
        self._stopping: dict[Owner, tuple[Sequence[str], set[str]]] = {}

    def holder(self, resource: str) -> Owner | None:
        claim = self._turns.holders.get(resource)
        return claim.owner if claim else None

    def is_quarantined(self, resource: str) -> bool:
        return resource in self._quarantines

    def board(self) -> ResourceBoard:
        resources = [
            Resource(name, self.holder(name), next(iter(self._quarantines.causes(name)), None))
            for name in self._names
        ]
        return ResourceBoard(self.stopped, resources)

    # Owning

    def request(self, claim: Claim) -> None:
        """Join the queue. `claim.decided` is set once it is granted or refused."""
        self._turns.join(claim)
        self._serve_queue()

    def preempt(self, stop: Owner, resources: Sequence[str]) -> None:
        """Start a stop capability: cancel the holders, and grant nothing until it leaves."""
        self._stopping[stop] = resources, set(self._in_flight)
        self._interrupt_holders(resources, stop, "stop_capability")
        for mission in filter(None, map(self._turns.mission_on, resources)):
            if mission.run_id != stop.run_id:  # Or it would go on to its next step.
                mission.interrupt(stop, "stop_capability")

    def leave(self, owner: Owner) -> None:
        self._turns.leave(owner)
        self._stopping.pop(owner, None)
        self._serve_queue()

    # Keeping, between steps

    def check_start(self, needs: Sequence[str]) -> None:
        """Raises `Stopped` if a mission with these needs may not join the queue."""
        if self.stopped:
            raise Stopped(self.latched.refusal())
        if refusal := self._quarantines.first_cause(needs):
            raise InQuarantine(quarantine_message(*refusal))

    def enqueue(self, place: Place) -> None:
        place.refusal = None
        if place.needs:
            self._turns.join(place)
            self._serve_queue()
        else:  # With nothing to move, as in a workflow of stops, there is nothing to wait for.
            place.admitted = True
            place.on_change()

    def dequeue(self, place: Place) -> None:
        """Whether it was admitted or not."""
        self._turns.let_go(place)
        self._serve_waiters()

    @contextmanager
    def reserving(self, run_id: str, resources: Sequence[str]) -> Iterator[Callable[[], None]]:
        """In the block, the run keeps each of these once it has held it, or all on a call."""
        self._turns.reserve(reservation := Reservation(run_id, resources))
        try:
            yield lambda: self._turns.keep(reservation, resources)
        finally:
            self._turns.let_go(reservation)
            self._serve_waiters()

    # Goals in flight, which a stop does not reach

    def goal_sent(self, owner: Owner) -> None:
        self._in_flight.add(owner.invocation_id)
        for _, too_late in self._stopping.values():
            too_late.add(owner.invocation_id)

    def goal_landed(self, owner: Owner) -> None:
        self._in_flight.discard(owner.invocation_id)

    # Quarantine

    def quarantine(self, resources: Sequence[str], cause: Quarantine) -> None:
        """Its owner gives the resources up, and whoever has one of them since must stop."""
        owner = Owner(cause.run_id, cause.node_id, cause.invocation_id)
        for name in resources:
            self._quarantines.add(name, cause)
        self._turns.refuse_missions(self._quarantines.first_cause)
        self.leave(owner)
        self._interrupt_holders(resources, owner, "resource_quarantined")

    def quarantines(self) -> dict[str, list[Quarantine]]:
        """A copy of every cause, by resource."""
        return self._quarantines.all()

    async def lifted(self, cause: Quarantine) -> None:
        await self._quarantines.lifted(cause)

    def release(self, resource: str, by: str) -> bool:
        """On an operator's word. False if it was not in quarantine."""
        if resource not in self._quarantines:
            return False
        self._quarantines.lift(resource, lambda _: True, "operator", by)
        self._publish()
        return True

    def saw_end(self, resources: Sequence[str], cause: Quarantine) -> None:
        """Lift the quarantines of this one cause."""
        for name in resources:
            self._quarantines.lift(name, lambda each: each == cause, "late_end", cause.node_id)
        self._publish()

    def saw_rest(self, stop: Owner) -> None:
        """A stop capability has succeeded. That ends all that had landed when it began."""
        resources, too_late = self._stopping[stop]
        for name in resources:
            self._quarantines.lift(
                name, lambda c: c.invocation_id not in too_late, "stop_capability", stop.node_id
            )

    # The latch

    @property
    def stopped(self) -> bool:
        return bool(self.latched.causes)

    def latch(
        self,
        by: str,
        cause: LatchCause = "person",
        reason: str | None = None,
        interlock: str | None = None,
    ) -> None:
        """Do a stop-all."""
        self.stops += 1
        self.latched.set(Latched(unix_time(), by, cause, reason, interlock))

    def resume(self, by: str) -> None:
        """Raises `Stopped` while an interlock does not hold."""
        self.latched.resume(by)

    def _interrupt_holders(self, resources: Sequence[str], by: Owner, reason: str) -> None:
        for claim in dict.fromkeys(self._turns.holders.get(name) for name in resources):
            if claim is not None:
                claim.interrupt(by, reason)

    def _serve_waiters(self) -> None:
        if self._turns.claims or (self._turns.places and not self.stopped):
            self._serve_queue()

    def _serve_queue(self) -> None:
        self._turns.refuse_steps(self._quarantines.first_cause)
        stopping = (name for names, _ in self._stopping.values() for name in names)
        self._turns.serve(stopping, admit_missions=not self.stopped)
        self._publish()

    def _publish(self) -> None:
        self._boards.append("resources", encode(self.board()))
