"""One owner per resource, the quarantines, and the stop-all latch."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence

import trio

from roboarc.clock import unix_time
from roboarc.contracts.base import encode
from roboarc.contracts.events import format_time
from roboarc.contracts.resources import Owner, Quarantine, Resource, ResourceBoard
from roboarc.contracts.results import ErrorInfo
from roboarc.event_log import EventLog

KEPT_BOARDS = 256


class Claim:
    """One invocation's call on its resources: all of them, or none."""

    def __init__(
        self, owner: Owner, resources: Sequence[str], on_stop: Callable[[Owner], None]
    ) -> None:
        self.owner = owner
        self.resources = resources
        self.on_stop = on_stop  # Called with the stop capability that wants it ended.
        self.decided = trio.Event()
        self.refusal: tuple[str, Quarantine] | None = None


class Arbiter:
    def __init__(self, log: EventLog, resources: Iterable[str]) -> None:
        self.stopped = False
        self.stops = 0  # So that whoever polls sees a stop-all even if it has been resumed since.
        self._log = log
        self._boards = log.stream(limit=KEPT_BOARDS)
        self._names = sorted(set(resources))
        self._holders: dict[str, Claim] = {}
        self._queues: dict[str, deque[Claim]] = defaultdict(deque)
        self._stopping: list[Claim] = []
        self._quarantines: dict[str, list[Quarantine]] = {}

    def holder(self, resource: str) -> Owner | None:
        claim = self._holders.get(resource)
        return claim.owner if claim else None

    def is_quarantined(self, resource: str) -> bool:
        return resource in self._quarantines

    def board(self) -> ResourceBoard:
        causes = {name: causes[0] for name, causes in self._quarantines.items()}
        resources = [Resource(name, self.holder(name), causes.get(name)) for name in self._names]
        return ResourceBoard(self.stopped, resources)

    def request(self, claim: Claim) -> None:
        """Join the queue. `claim.decided` is set once it is granted or refused."""
        for name in claim.resources:
            self._queues[name].append(claim)
        self._serve_queues()

    def preempt(self, stop: Claim) -> None:
        """Start a stop capability: cancel the holders, and grant nothing until it leaves."""
        self._stopping.append(stop)
        stop.decided.set()
        for claim in {self._holders.get(name): None for name in stop.resources}:
            if claim is not None:
                claim.on_stop(stop.owner)

    def leave(self, claim: Claim, unconfirmed: ErrorInfo | None = None) -> None:
        """End a claim. If it ended unconfirmed, its resources pass straight into quarantine."""
        if not claim.decided.is_set():
            self._dequeue(claim)
        self._stopping = [other for other in self._stopping if other is not claim]
        self._holders = {name: held for name, held in self._holders.items() if held is not claim}
        if unconfirmed is not None:
            self._quarantine(claim, unconfirmed)
        self._serve_queues()

    def lift(self, resource: str, reason: str) -> bool:
        if self._quarantines.pop(resource, None) is None:
            return False
        self._log.notify(f"released {resource}: {reason}")
        self._publish()
        return True

    def confirm_stopped(self, claim: Claim) -> None:
        """Lift the quarantines that this claim caused, and no others."""
        owner = claim.owner
        for name in claim.resources:
            causes = self._quarantines.get(name, [])
            others = [cause for cause in causes if cause.invocation_id != owner.invocation_id]
            if others:
                self._quarantines[name] = others
                self._publish()
            else:
                self.lift(name, f"the robot confirmed that node {owner.node_id!r} has ended")

    def latch(self, by: str) -> None:
        self.stops += 1
        self._set_latch(True, f"stop-all by {by}: nothing starts until it is resumed")

    def resume(self, by: str) -> None:
        self._set_latch(False, f"resumed by {by}")

    def _set_latch(self, stopped: bool, notice: str) -> None:
        if self.stopped != stopped:
            self.stopped = stopped
            self._log.notify(notice)
            self._publish()

    def _quarantine(self, claim: Claim, error: ErrorInfo) -> None:
        owner, now = claim.owner, format_time(unix_time())
        cause = Quarantine(
            owner.run_id, owner.node_id, owner.invocation_id, error.code, error.message, now
        )
        for name in claim.resources:
            self._quarantines.setdefault(name, []).append(cause)
            self._log.notify(f"quarantined {name}: {error.message}")

    def _serve_queues(self) -> None:
        """First come, first served: a claim never overtakes one that wants the same resource."""
        for name, causes in self._quarantines.items():
            for claim in list(self._queues[name]):
                claim.refusal = name, causes[0]
                self._dequeue(claim)
        taken = {*self._holders, *(name for stop in self._stopping for name in stop.resources)}
        for claim in {queue[0]: None for queue in self._queues.values() if queue}:
            if all(
                name not in taken and self._queues[name][0] is claim for name in claim.resources
            ):
                self._holders.update(dict.fromkeys(claim.resources, claim))
                taken.update(claim.resources)
                self._dequeue(claim)
        self._publish()

    def _dequeue(self, claim: Claim) -> None:
        for name in claim.resources:
            self._queues[name].remove(claim)
        claim.decided.set()

    def _publish(self) -> None:
        self._boards.append("resources", encode(self.board()))
