"""One execution of a workflow, and the handle by which it is watched and cancelled."""

import math
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import trio
from msgspec import Struct

from roboarc.arbiter import QueueEntry
from roboarc.contracts.bindings import INPUTS, Values
from roboarc.contracts.events import Event, EventType, decode_event
from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.results import RunResult, State
from roboarc.contracts.status import quarantine_message
from roboarc.contracts.workflow import Workflow
from roboarc.execution import faults
from roboarc.execution.frame import Frame
from roboarc.execution.journal import RunJournal
from roboarc.execution.nodes import interpret
from roboarc.execution.outcome import Outcome, failed
from roboarc.execution.pause import Pause
from roboarc.execution.services import RunServices
from roboarc.robot.profile import Profile
from roboarc.support.clock import WAKE_CHECK_S, is_virtual, time_with_sleep
from roboarc.support.stop_signal import StopSignal
from roboarc.workflow.files import Submission
from roboarc.workflow.resources import resources_below

# What a run asks of the queue, if it is a mission.


class Mission(Struct, frozen=True):
    needs: Sequence[str]  # All that some step could use, and all that it holds.
    holds: Sequence[str]  # What it keeps from its start to its end.
    priority: int


class LeftWaiting(Struct, frozen=True):
    """A mission that an earlier host never began. The last of its `events` leaves it paused."""

    run_id: str
    started_at: str
    asked: Submission
    events: list[bytes]


def mission_of(
    workflow: Workflow, profile: Profile, queue: bool, priority: int | None
) -> Mission | None:
    if workflow.workflow_schema_version < 3 and not queue and priority is None:
        return None
    needs = resources_below(workflow.workflow, profile)
    holds = sorted(set(workflow.holds)) if needs and workflow.holds is not None else needs
    return Mission(sorted({*needs, *holds}), holds, priority or 0)


# A run's dead man's switch.


class Lease:
    """Calls `on_expiry` once, unless it is renewed every `duration_ms`."""

    def __init__(self, duration_ms: int, on_expiry: Callable[[], None]) -> None:
        self.duration_ms = duration_ms
        self._on_expiry = on_expiry
        self._has_expired = False
        self._ends_at = time_with_sleep() + duration_ms / 1000

    def renew(self) -> bool:
        """Extend it. False if it has expired."""
        self.check()
        self._ends_at = time_with_sleep() + self.duration_ms / 1000
        return not self._has_expired

    def check(self) -> None:
        """Expire now if that is due, without waiting for `watch` to have its turn."""
        if not self._has_expired and time_with_sleep() >= self._ends_at:
            self._has_expired = True
            self._on_expiry()

    async def watch(self) -> None:
        while not self._has_expired:
            left = max(self._ends_at - time_with_sleep(), 1e-9)
            await trio.sleep(left if is_virtual() else min(left, WAKE_CHECK_S))
            self.check()


CANCEL_IN_A_PAUSE = "a cancel in a pause"


class Run:
    """One execution of a workflow, as `Runtime.start` returns it.

    It has its `run_id`, `workflow`, `started_at` and `state`, and an `outcome` once it has ended.
    """

    def __init__(
        self,
        workflow: Workflow,
        inputs: Mapping[str, Any],
        *,
        lease_ms: int | None,
        mission: Mission | None,
        rig: RunServices,
        journal: RunJournal,
        on_cancel: Callable[["Run"], None],
        on_finish: Callable[["Run"], None],
        by_rule: bool = False,
    ) -> None:
        self.run_id = journal.run_id
        self.workflow = workflow
        self.state = State.RUNNING
        self.started_at = ""
        self.outcome: RunResult | None = None
        self._rig = rig
        self._on_cancel = on_cancel
        self._on_finish = on_finish
        self._by_rule = by_rule
        self._inputs = with_defaults(workflow.inputs, inputs)
        self._values = Values({INPUTS: self._inputs})
        self._journal = journal
        self._stop = StopSignal()
        self._halt = StopSignal()
        self._finished = trio.Event()
        self._lease = None if lease_ms is None else Lease(lease_ms, self._lease_has_expired)
        self._pause = Pause(self._tell_of_the_pause)
        self._paused_at = -math.inf  # The stamp of the latest request to pause.
        self._kept_in_the_pause = ExitStack()
        self._turn = trio.Event()
        self._place: QueueEntry | None = None
        if mission:
            self._place = QueueEntry(
                self.run_id, mission.holds, mission.needs, mission.priority, by_rule
            )
        self._wake: Callable[[Run], None] | None = None
        self._left_for_the_next_host = False

    @property
    def done(self) -> bool:
        """Whether it has ended, and so has an `outcome`."""
        return self.outcome is not None

    @property
    def last_seq(self) -> int:
        """The `seq` of its latest event."""
        return self._journal.last_seq

    def cancel(self, by: str = "python") -> bool:
        """Ask the run to stop; `result` says whether it did. False if it is too late to ask.

        If it is paused, its cleanups move nothing.
        """
        if self.done or self.state is State.CANCELING or self._left_for_the_next_host:
            return False
        self._become(State.CANCELING, "run.cancel_requested", requested_by=by)
        self._stop.fire("run_cancel")
        if self._pause.requested:
            self._halt.fire(CANCEL_IN_A_PAUSE)
        self._on_cancel(self)
        return True

    def pause(self, by: str = "python") -> bool:
        """Ask the run to pause. It is `pausing` until it has been seen to stand still.

        False unless it was running or queued. If it is being cancelled, its cleanups are cut short.
        """
        return self._pause_now(by)

    def continue_(self, by: str = "python", *, seen: float | None = None) -> bool:
        """Let a paused run go on, or back to its place in the queue. False if it was not paused.

        Raises `Stopped` if it has yet to begin, and could not be started now; or if a pause or a
        stop came after `seen`, the `ts` of the status that the person had in view.
        """
        self._catch_up()
        if self.state not in (State.PAUSING, State.PAUSED) or self._left_for_the_next_host:
            return False
        arbiter = self._rig.arbiter
        arbiter.stamps.check(seen, self._paused_at)
        if self._place and not self._place.admitted:
            arbiter.check_start(self._place.needs)
            self._become(State.QUEUED, "run.continued", requested_by=by)
            arbiter.enqueue(self._place)
        else:
            self._become(State.RUNNING, "run.continued", requested_by=by)
            self._pause.lift()
            self._end_the_pause(continued=True)
        arbiter.standstill.lift()
        return True

    def renew(self) -> bool:
        """Extend the run's lease. False if it has none, or if it is too late."""
        return self._lease is not None and not self.done and self._lease.renew()

    async def result(self) -> RunResult:
        """Wait for its end. If the wait is cancelled, the run goes on."""
        await self._finished.wait()
        assert self.outcome is not None
        return self.outcome

    async def stream(self, after_seq: int = 0) -> AsyncIterator[Event]:
        """Each event after `after_seq`, replayed and then live, up to `run.finished`."""
        async for batch in self._journal.cursor(after_seq):
            for entry in batch.entries:
                if entry.kind == "event" and (event := decode_event(entry.payload)).seq > after_seq:
                    yield event

    @property
    def _waits(self) -> bool:
        """Whether it has yet to have its turn in the queue."""
        return self._place is not None and not self._place.admitted

    @cached_property
    def _needs(self) -> Sequence[str]:
        if self._place:
            return self._place.needs
        return resources_below(self.workflow.workflow, self._rig.profile)

    def _begin(self, started_by: str) -> None:
        of_a_mission: dict[str, object] = {}
        if place := self._place:
            self._rig.arbiter.enqueue(place)
            place.on_change = self._hear_from_the_queue
            self.state = State.RUNNING if place.admitted else State.QUEUED
            of_a_mission = {"priority": place.priority, "holds": place.resources}
        leased = {"lease_ms": self._lease.duration_ms} if self._lease else {}
        started = {
            "workflow_id": self.workflow.id,
            "workflow_name": self.workflow.name,
            "profile_id": self._rig.profile.id,
            "state": self.state,
            "started_by": started_by,
            "cleanup_ms": self._rig.cleanup_ms,
            "inputs": self._inputs,
            "workflow": self.workflow,
        }
        self.started_at = self._journal.emit("run.started", None, started | of_a_mission | leased)

    def _come_back(self, started_at: str, arrival: int, wake: Callable[["Run"], None]) -> None:
        """In place of `_begin`. It has no task until it is continued or cancelled, and so woken."""
        assert self._place is not None
        self.state, self.started_at, self._wake = State.PAUSED, started_at, wake
        self._paused_at = self._rig.arbiter.stamps.now()  # No older request may continue it.
        self._place.arrival = arrival
        self._place.on_change = self._hear_from_the_queue

    def _become(self, state: State, kind: EventType, **data: object) -> None:
        if wake := self._wake:
            self._wake = None
            wake(self)
        self.state = state
        self._journal.emit(kind, None, {"state": state, **data})

    def _hear_from_the_queue(self) -> None:
        assert self._place is not None
        if self.state is not State.QUEUED:
            return
        if self._place.refusal:
            reason = quarantine_message(*self._place.refusal)
            self._become(State.PAUSED, "run.paused", requested_by="quarantine", reason=reason)
        else:
            self._become(State.RUNNING, "run.admitted")
            self._turn.set()

    def _pause_now(self, by: str, **why: str) -> bool:
        if self.done:
            return False
        arbiter, accepted = self._rig.arbiter, self.state in (State.QUEUED, State.RUNNING)
        self._paused_at = arbiter.stamps.mark()
        if self._place and not self._place.admitted:
            if accepted:
                self._become(State.PAUSED, "run.paused", requested_by=by, **why)
                arbiter.dequeue(self._place)
        elif not self._pause.requested:
            arbiter.standstill.pause(self.run_id, f"{self.workflow.name!r} was paused by {by}")
            self._kept_in_the_pause.enter_context(arbiter.keeping_what_it_has(self.run_id))
            if accepted:
                self._become(State.PAUSING, "run.pausing", requested_by=by, **why)
            else:
                self._halt.fire(CANCEL_IN_A_PAUSE)
            self._pause.request()
        return accepted

    def _end_the_pause(self, *, continued: bool) -> None:
        self._rig.arbiter.standstill.end_pause(self.run_id, continued=continued)
        self._kept_in_the_pause.close()

    def _tell_of_the_pause(self) -> None:
        if self.state is State.PAUSING and self._pause.reached:
            if self._rig.arbiter.has_quarantine(lambda cause: cause.run_id == self.run_id):
                self._halt.fire("an unconfirmed stop")  # It cannot be called paused, so it ends.
            else:
                self._become(State.PAUSED, "run.paused")
        elif self.state is State.PAUSED:  # A guard has tripped, say, and a stop may follow.
            self._become(State.PAUSING, "run.pausing")

    def _halt_now(self, by: str, cause: str) -> None:
        self.cancel(by)
        self._halt.fire(cause)

    def _lease_has_expired(self) -> None:
        self._halt_now("lease_expired", "an expired lease")

    def _catch_up(self) -> None:
        self._rig.senses.catch_up()
        if self._lease and not self.done:
            self._lease.check()

    @trio.lowlevel.enable_ki_protection
    async def _execute(self) -> None:
        frame = Frame(
            rig=self._rig,
            journal=self._journal,
            interpret=interpret,
            cancel_run=self.cancel,
            catch_up=self._catch_up,
            version=self.workflow.workflow_schema_version,
            values=self._values,
            stop=self._stop,
            halt=self._halt,
            pause=self._pause,
        )
        try:
            async with trio.open_nursery() as nursery:
                if self._lease:
                    nursery.start_soon(self._lease.watch)
                if self._waits:
                    # In turn, or a long queue would wake ahead of the adapters in a stop-all.
                    with self._stop.listening(lambda _: self._rig.pacer.in_turn(self._turn.set)):
                        await self._turn.wait()
                ended = await frame.execute(self.workflow.workflow)
                nursery.cancel_scope.cancel()
                self._finish(ended)
        except BaseException as error:
            if not self.done:
                message = f"The run was broken off by {faults.first_of(error)!r}."
                self._finish(failed("internal_error", message, stop_confirmed=False))
            # It goes no further, for the other runs may have a robot to stop.
            faults.tell(self._rig.log, f"{self.run_id} was broken off", error)

    def _finish(self, ended: Outcome) -> None:
        self.state = ended.state
        output = self._values.gather(self.workflow.outputs)
        finished = ended.summary() | ({"output": output} if output else {})
        self.outcome = RunResult(
            run_id=self.run_id,
            workflow_id=self.workflow.id,
            profile_id=self._rig.profile.id,
            state=ended.state,
            error=ended.error,
            started_at=self.started_at,
            finished_at=self._journal.emit("run.finished", None, finished),
            output=output,
        )
        self._values.given.clear()  # A finished run is kept for long.
        self._journal.close()
        self._on_finish(self)  # While it still has its resources.
        if self._pause.requested:
            self._rig.arbiter.stamps.note_stop(self._paused_at)  # Now a start could undo it.
            self._end_the_pause(continued=False)
        if self._place:
            self._rig.arbiter.dequeue(self._place)
        self._finished.set()
