"""One owner per resource. Whatever may be moving is owned, or else in quarantine."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from roboarc.arbiter.queue import Claim, QueueEntry, Reservation, ResourceQueue
from roboarc.arbiter.safety import Latch, Quarantines, Stamps, Standstill
from roboarc.contracts.announcements import LatchCause, Latched, Released
from roboarc.contracts.base import encode
from roboarc.contracts.status import (
    WHOLE_ROBOT,
    Owner,
    Quarantine,
    Resource,
    ResourceBoard,
    quarantine_message,
)
from roboarc.errors import InQuarantine, Stopped
from roboarc.event_log import EventLog
from roboarc.support.clock import unix_time

KEPT_BOARDS = 256


class _OneChange:
    """A block that puts off serving the queue. Every stop passes it, so it is no generator."""

    def __init__(self, serve: Callable[[], None]) -> None:
        self.depth = 0
        self.is_unserved = False
        self._serve = serve

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, *exc_info: object) -> None:
        self.depth -= 1
        if self.is_unserved:
            self._serve()


class Arbiter:
    """Decides who may move each resource. It never waits, and calls no adapter."""

    def __init__(self, log: EventLog, resources: Iterable[str]) -> None:
        self.stamps = Stamps(self.note_change)
        self.latched = Latch(log, self.stamps, self._latch_has_changed)
        self.standstill = Standstill(log, self._standstill_has_changed)
        self.vouched: dict[str, str] = {}
        """Who released each resource that has not been seen at rest since."""
        self.quarantined_at: dict[str, float] = {}
        """The stamp of each resource's latest quarantine."""
        self.unseen: set[str] = set()
        """The resources that have not been seen at rest since the last host crashed."""
        self.unsettled: set[str] = set()
        """During a stop-all, the body's channels that are not measured at rest."""
        self.on_change: Callable[[], None] = lambda: None
        """Called when the host's status may have changed."""
        self.on_quarantine: Callable[[Sequence[str], Quarantine], None] = lambda *_: None
        """Called with the resources that have just gone into quarantine, and the cause."""
        self.on_preempt: Callable[[Owner, Sequence[str], set[str]], None] = lambda *_: None
        """Called as a stop capability starts, with its resources and the runs that have them."""
        self.stops = 0
        """Counts stop-alls, so that whoever polls sees one even if it has been resumed since."""
        self.is_queue_held = False
        self.as_one_change = _OneChange(self._serve_queue)
        """The queue is served only after this block, which must not wait, has made its changes."""
        self._log = log
        self._boards = log.stream(limit=KEPT_BOARDS)
        self._published = b""
        self._names = sorted(set(resources))
        self._queue = ResourceQueue()
        self._quarantines = Quarantines(log)
        # The resources of each invocation whose goal has not landed.
        self._in_flight: dict[str, Sequence[str]] = {}
        # Each stop capability at work, and the invocations that started too late for it.
        self._stopping: dict[Owner, tuple[Sequence[str], set[str]]] = {}

    def holder(self, resource: str) -> Owner | None:
        """Return the invocation that holds a resource, if one does."""
        claim = self._queue.holders.get(resource)
        return claim.owner if claim else None

    def is_quarantined(self, resource: str) -> bool:
        return resource in self._quarantines

    def has_quarantine(self, test: Callable[[Quarantine], bool]) -> bool:
        """Return whether any resource is in quarantine for a cause that passes `test`."""
        return self._quarantines.has(test)

    @property
    def is_stopping(self) -> bool:
        """Whether a stop capability is at work."""
        return bool(self._stopping)

    def resources_of(self, run_id: str) -> list[str]:
        """Return the resources that a run holds or keeps."""
        return self._queue.resources_of(run_id)

    def note_change(self) -> None:
        self.on_change()

    def board(self) -> ResourceBoard:
        """Return each resource with its holder, its quarantine and its keeper."""
        resources = [
            Resource(
                name,
                self.holder(name),
                next(iter(self._quarantines.causes(name)), None),
                self._queue.keeper_of(name),
            )
            for name in self._names
        ]
        return ResourceBoard(self.stopped, resources)

    # Holding, during a step

    def request(self, claim: Claim) -> None:
        """Add a claim to the queue. `claim.decided` is set once it is granted or refused."""
        self._queue.join(claim)
        self._serve_queue()

    def preempt(self, stop: Owner, resources: Sequence[str]) -> None:
        """Start a stop capability: cancel the holders, and grant nothing until it leaves."""
        self._stopping[stop] = resources, set(self._in_flight)
        users = (find(name) for name in resources for find in (self.holder, self._queue.mission_on))
        self.on_preempt(stop, resources, {user.run_id for user in users if user} - {stop.run_id})
        self._interrupt_holders(resources, stop, "stop_capability")
        self.note_change()

    def leave(self, owner: Owner) -> None:
        """Free what an invocation holds, or withdraw its claim."""
        self._queue.leave(owner)
        if self._stopping.pop(owner, None):
            self.note_change()
        self._serve_queue()

    # Keeping, between steps

    def start_refusal(self, needs: Sequence[str]) -> Stopped | None:
        """Return why a run with these needs may not join the queue, or None if it may."""
        if self.stopped:
            return Stopped(self.latched.refusal())
        refusal = self._quarantines.first_cause(needs)
        return InQuarantine(quarantine_message(*refusal)) if refusal else None

    def enqueue(self, entry: QueueEntry) -> None:
        """Add a run's entry to the queue. It may be admitted within this call."""
        entry.refusal = None
        if entry.waits:
            self._queue.join(entry)
            self._serve_queue()
        else:
            entry.admitted = True
            entry.on_change()

    def admit_at_once(self, entry: QueueEntry) -> bool:
        """Admit a run only if it need not wait, not even for another to make way."""
        if not entry.waits:
            entry.admitted = True
            return True
        self._queue.join(entry)
        changed = self._serve()
        if not entry.admitted:
            self._queue.free(entry)
            changed += self._serve()
        self._tell(changed)
        return entry.admitted

    def review(self, entry: QueueEntry) -> None:
        """Serve the queue again, since an entry's `is_ready` or `is_recorded` has changed."""
        self._queue.review(entry)
        self._serve_queue()

    def make_way(self, entry: QueueEntry, *, waits: bool) -> None:
        """Free all that a run at rest keeps. If it `waits`, it is then ahead of its equals."""
        self._queue.give_up_all(entry)
        entry.has_made_way = True
        if waits:
            self._queue.join(entry)
        self._serve_queue()

    def hold_queue(self, held: bool) -> None:
        """Admit no run for as long as the store cannot record it, or admit them again."""
        self.is_queue_held = held
        self._serve_queue()
        if held:  # One of these may have a stop to call, which cannot wait for the disk.
            self._tell([entry for entry in self._queue.waiting() if entry.has_made_way])

    def give_position(self, entry: QueueEntry) -> None:
        """Number an entry now, so that it is ahead of later arrivals whenever it joins."""
        self._queue.give_position(entry)

    def dequeue(self, entry: QueueEntry) -> None:
        """Remove a run's entry, admitted or not, and free what it keeps."""
        self._queue.free(entry)
        self._serve_queue()

    @contextmanager
    def reserving(self, run_id: str, resources: Sequence[str]) -> Iterator[Callable[[], None]]:
        """Let a run keep each of these resources, from when it first holds it to the block's end.

        It yields a function that makes the run keep all of them at once.
        """
        self._queue.reserve(reservation := Reservation(run_id, resources))
        try:
            yield lambda: self._queue.keep(reservation, resources)
        finally:
            self._queue.free(reservation)
            self._serve_queue()

    @contextmanager
    def keeping_resources(self, run_id: str) -> Iterator[None]:
        """Within the block, give no other run a resource that this one holds or keeps now."""
        self._queue.reserve(reservation := Reservation(run_id, self.resources_of(run_id)))
        self._queue.keep_first(reservation)
        self._publish()
        try:
            yield
        finally:
            self._queue.free(reservation)
            self._serve_queue()

    # Goals in flight, which a stop does not reach

    def goal_sent(self, owner: Owner, resources: Sequence[str]) -> None:
        """Note a goal on its way to the robot. A stop that is at work may miss it."""
        self._in_flight[owner.invocation_id] = resources
        for _, too_late in self._stopping.values():
            too_late.add(owner.invocation_id)

    def goal_landed(self, owner: Owner) -> None:
        self._in_flight.pop(owner.invocation_id, None)

    # Quarantine

    def quarantine(self, resources: Sequence[str], cause: Quarantine) -> None:
        """Pass resources from their owner into quarantine, and stop whoever else holds one."""
        owner = Owner(cause.run_id, cause.node_id, cause.invocation_id)
        for name in resources:
            self._quarantines.add(name, cause)
            self.quarantined_at[name] = self.stamps.mark()
        self._queue.refuse_missions(self._quarantines.first_cause)
        self.leave(owner)
        self._interrupt_holders(resources, owner, "resource_quarantined")
        self.on_quarantine(resources, cause)
        self.note_change()

    def quarantines(self) -> dict[str, list[Quarantine]]:
        """Return a copy of every cause, by resource."""
        return self._quarantines.all()

    async def lifted(self, cause: Quarantine) -> None:
        """Wait until no resource is in quarantine for this cause."""
        await self._quarantines.lifted(cause)

    def release(self, resource: str, by: str) -> bool:
        """Take an operator's word that a resource is at rest. Return False if none doubted it.

        After a crash, the robot as a whole is vouched for once no other part of it is unseen.
        """
        if resource in self._quarantines:
            self._quarantines.lift(resource, lambda _: True, "operator", by)
        elif resource == WHOLE_ROBOT and self.unseen:
            self._log.announce(Released(unix_time(), resource, "operator", by))
        else:
            return False
        self.vouched[resource] = by
        if self.unseen and (resource == WHOLE_ROBOT or self.unseen == {resource}):
            self.vouched[WHOLE_ROBOT] = by
            self.unseen.clear()
        self.unseen.discard(resource)
        self._publish()
        self.note_change()
        return True

    def saw_end(self, resources: Sequence[str], cause: Quarantine) -> None:
        """Lift the quarantines of one cause, because its work has been seen to end."""
        for name in resources:
            self._quarantines.lift(name, lambda each: each == cause, "late_end", cause.node_id)
        self._publish()
        self.note_change()

    def saw_rest(self, stop: Owner) -> None:
        """Lift the quarantines that a stop capability has cleared by succeeding.

        Those of goals that had not landed when the stop began stay.
        """
        resources, too_late = self._stopping[stop]
        for name in resources:
            self._quarantines.lift(
                name, lambda c: c.invocation_id not in too_late, "stop_capability", stop.node_id
            )
        if not resources:  # Nobody knows what it stops, so it answers only for its own failures.
            own = (stop.run_id, stop.node_id)
            self._quarantines.lift(
                WHOLE_ROBOT, lambda c: (c.run_id, c.node_id) == own, "stop_capability", stop.node_id
            )
        self.unseen.difference_update(resources)
        self.outdate_vouching(resources)

    def outdate_vouching(self, resources: Sequence[str]) -> None:
        """Forget who vouched for these resources, except those that a goal may yet move."""
        if self.vouched:
            awaited = {name for names in self._in_flight.values() for name in names}
            for name in set(resources) - awaited:
                self.vouched.pop(name, None)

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
        """Do a stop-all: set the latch, which tells all that listen for a stop."""
        self.stops += 1
        self.latched.set(Latched(unix_time(), by, cause, reason, interlock))

    def resume(self, by: str, seen: float | None = None) -> None:
        """Lift the latch and the standstill.

        Raises `Stopped` while an interlock does not hold, or if a stop came after the stamp `seen`.
        """
        self.latched.check_resume()
        self.stamps.check(seen)
        self.unseen.clear()
        self.outdate_vouching([WHOLE_ROBOT])  # No later step would ever do that.
        self.standstill.lift()
        self.latched.resume(by)

    def _latch_has_changed(self) -> None:
        self._publish()
        self.note_change()

    def _standstill_has_changed(self) -> None:
        self._serve_queue()
        self.note_change()

    def _interrupt_holders(self, resources: Sequence[str], by: Owner, reason: str) -> None:
        for claim in dict.fromkeys(self._queue.holders.get(name) for name in resources):
            if claim is not None:
                claim.interrupt(by, reason)

    def _serve_queue(self) -> None:
        change = self.as_one_change
        change.is_unserved = change.depth > 0
        if not change.is_unserved:
            self._tell(self._serve())

    def _serve(self) -> list[QueueEntry]:
        self._queue.refuse_steps(self._quarantines.first_cause)
        stopping = {name for names, _ in self._stopping.values() for name in names}
        is_still = self.standstill.reason is not None
        is_open = not (self.stopped or self.is_queue_held)
        return self._queue.serve(stopping, admit_missions=is_open, admit_rules=not is_still)

    def _tell(self, changed: list[QueueEntry]) -> None:
        """Tell runs of a change only once the queue is served, since they may change it again."""
        for entry in changed:
            entry.on_change()
        self._publish()

    def _publish(self) -> None:
        """Append the board to the log, if it has changed."""
        if (board := encode(self.board())) != self._published:
            self._published = board
            self._boards.append("resources", board)
