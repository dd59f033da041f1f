"""One execution of a workflow, and the handle by which it is watched and cancelled."""

import math
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import trio

from roboarc.arbiter import QueueEntry
from roboarc.contracts.bindings import INPUTS, Values
from roboarc.contracts.events import Event, decode_event
from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.payloads import MAKE_WAY, RunFinished, RunStarted
from roboarc.contracts.results import RunResult, State
from roboarc.contracts.status import quarantine_message
from roboarc.contracts.workflow import start_condition
from roboarc.errors import Stopped
from roboarc.execution import faults
from roboarc.execution.checkpoints import Checkpoints
from roboarc.execution.frame import Frame
from roboarc.execution.journal import RunJournal
from roboarc.execution.lease import Lease
from roboarc.execution.nodes import interpret
from roboarc.execution.outcome import Outcome, failed
from roboarc.execution.outputs import forgotten_by_laps, with_outputs
from roboarc.execution.pause import Pause
from roboarc.execution.services import RunServices, WriteAhead
from roboarc.execution.states import (
    IN_LINE,
    STATE_OF,
    TRANSITIONS,
    UNDER_WAY,
    RunPhase,
    Trigger,
)
from roboarc.execution.submission import Submission
from roboarc.support.stop_signal import StopSignal
from roboarc.workflow.resources import has_stops

CANCEL_IN_A_PAUSE = "a cancel in a pause"
STORE_RETRY_S = 1.0


class RunHooks(NamedTuple):
    """How a run tells its manager what happens to it."""

    on_wake: Callable[["Run"], None]
    """Called when a restored run needs a task."""
    on_cancel: Callable[["Run"], None]
    before_leaving_a_pause: Callable[["Run", Sequence[QueueEntry]], None]
    """Called before a paused run gives up its resources, with the runs that may have them."""
    on_finish: Callable[["Run", bool], None]
    """Called while the run still has its resources, with whether it ended in a pause."""
    on_end: Callable[["Run"], None]
    """Called once the run has given up its resources."""


class Run:
    """One execution of a workflow, as `Runtime.start` returns it.

    It has its `run_id`, `workflow` and `started_at`, and an `outcome` once it has ended.
    """

    # The methods that begin with an underscore are for the `RunManager`, too.

    def __init__(
        self,
        submission: Submission,
        entry: QueueEntry,
        journal: RunJournal,
        services: RunServices,
        hooks: RunHooks,
    ) -> None:
        self.run_id = entry.run_id
        self.workflow = submission.workflow
        self.started_at = ""
        self.outcome: RunResult | None = None
        self._phase = RunPhase.QUEUED
        self._entry = entry
        self._journal = journal
        self._services = services
        self._hooks = hooks
        self._inputs = with_defaults(self.workflow.inputs, submission.inputs)
        self._start_when = start_condition(self.workflow, self._inputs)
        place = submission.place
        self._values = Values(dict(place.values[""]) if place else {INPUTS: self._inputs})
        root = self.workflow.workflow
        self._checkpoints = Checkpoints(root, self._review_making_way, place, submission.skips)
        self._stop = StopSignal()
        self._halt = StopSignal()
        self._canceled_by: str | None = None
        self._pause = Pause(self._on_pause_change)
        self._paused_at = -math.inf  # The stamp of the latest request to pause.
        self._standstill: ExitStack | None = None  # From a pause under way until its end.
        self._unfit: str | None = None
        self._may_begin = trio.Event()
        self._task = trio.CancelScope()
        self._is_over = trio.Event()
        lease_ms = submission.lease_ms
        self._lease = None if lease_ms is None else Lease(lease_ms, self._on_lease_expiry)

    @property
    def state(self) -> State:
        """Where the run is now."""
        return self.outcome.state if self.outcome else STATE_OF[self._phase]

    @property
    def done(self) -> bool:
        """Whether the run has ended, and so has an `outcome`."""
        return self.outcome is not None

    @property
    def last_seq(self) -> int:
        """The `seq` of the run's latest event."""
        return self._journal.last_seq

    def cancel(self, by: str = "python") -> bool:
        """Ask the run to stop; `result` says whether it did. Return False if it is too late to ask.

        The cleanups of a paused run move nothing. Those of a run that has made way wait their turn.
        """
        before = self._phase
        if not self._advance(Trigger.CANCEL, by):
            return False
        self._canceled_by = str(by)
        if self._phase is not RunPhase.AWAY_CANCELING:
            self._stop.fire("run_cancel")
        if before is RunPhase.MAKING_WAY:
            self._pause.lift()
        elif before is RunPhase.AWAY_PAUSED or self._phase is RunPhase.CANCELING_IN_PAUSE:
            self._halt.fire(CANCEL_IN_A_PAUSE)
        self._review_cleanups()
        self._hooks.on_cancel(self)
        return True

    def pause(self, by: str = "python") -> bool:
        """Ask the run to pause. It is `pausing` until it has been seen to stand still.

        Return False unless it was running or queued. If it is being cancelled, its cleanups are
        cut short all the same.
        """
        return self._request_pause(by)

    def continue_(self, by: str = "python", *, seen: float | None = None) -> bool:
        """Let a paused run go on, or go back into the queue. Return False if it was not paused.

        Raises `Stopped` if a stop-all is latched; if the run is in the queue, and could not be
        started now; or if a pause or a stop came after `seen`, the `ts` of the status that the
        person had in view.
        """
        self._catch_up()
        self._test_start_when()  # A restored run has not been watching.
        if (self._phase, Trigger.CONTINUE) not in TRANSITIONS:
            return False
        arbiter = self._services.arbiter
        if self._unfit:
            raise Stopped(f"this host cannot run {self.run_id}: {self._unfit}")
        arbiter.stamps.check(seen, self._paused_at)
        if refusal := arbiter.start_refusal(() if self._is_under_way else self._entry.needs):
            raise refusal
        self._advance(Trigger.CONTINUE, by)
        if self._is_under_way:
            self._pause.lift()
        else:
            self._entry.asked_at = seen or arbiter.stamps.now()
            arbiter.enqueue(self._entry)
        self._end_the_standstill(continued=True)
        arbiter.standstill.lift()
        self._review_making_way()
        return True

    def renew(self) -> bool:
        """Extend the run's lease. Return False if it has none, or if it is too late."""
        return self._lease is not None and not self.done and self._lease.renew()

    async def result(self) -> RunResult:
        """Wait for the run's end, and return its outcome. If the wait is cancelled, it runs on.

        Raises `Stopped` if the host closes, and leaves the run in its store's queue.
        """
        await self._is_over.wait()
        if self.outcome is None:
            raise Stopped(f"the host has closed, and left {self.run_id} paused for the next one")
        return self.outcome

    async def stream(self, after_seq: int = 0) -> AsyncIterator[Event]:
        """Yield each event after `after_seq`, replayed and then live, up to `run.finished`."""
        async for batch in self._journal.cursor(after_seq):
            for entry in batch.entries:
                if entry.kind == "event" and (event := decode_event(entry.payload)).seq > after_seq:
                    yield event

    # From the start to the end

    def _begin(self, submission: Submission) -> None:
        """Join the queue, and emit `run.started`, which says whether the run must wait."""
        entry = self._entry
        if not entry.admitted:
            self._services.arbiter.enqueue(entry)
        entry.on_change = self._on_queue_change
        if entry.admitted:
            entry.is_recorded = True  # That matters only to a run which has yet to begin.
            self._phase = RunPhase.RUNNING
        started = RunStarted(
            workflow_id=self.workflow.id,
            workflow_name=self.workflow.name,
            profile_id=self._services.profile.id,
            state=self.state,
            started_by=submission.started_by,
            cleanup_ms=self._services.cleanup_ms,
            inputs=self._inputs,
            workflow=self.workflow,
            priority=entry.priority,
            holds=list(entry.resources),
            lease_ms=submission.lease_ms,
            interlocks=[each.id for each in self._services.profile.interlocks] or None,
            remainder_of=submission.remainder_of,
            place=submission.place,
            unfinished=submission.unfinished,
            skips=list(submission.skips) or None,
        )
        self.started_at = self._journal.emit(None, started)

    def _restore(self, started_at: str, unfit: str | None) -> None:
        """Take up a run that an earlier host began. It gets a task when continued or cancelled."""
        arbiter = self._services.arbiter
        self._phase, self.started_at, self._unfit = RunPhase.RESTORED, started_at, unfit
        self._paused_at = arbiter.stamps.mark()  # No older request may continue it.
        arbiter.give_position(self._entry)
        self._entry.on_change = self._on_queue_change

    @trio.lowlevel.enable_ki_protection
    async def _execute(self) -> None:
        """Wait to be admitted, execute the root node, and finish. This is the run's task."""
        frame = Frame(
            services=self._services,
            journal=self._journal,
            interpret=interpret,
            cancel_run=self.cancel,
            catch_up=self._catch_up,
            values=self._values,
            forgotten_by_laps=forgotten_by_laps(self.workflow),
            stop=self._stop,
            halt=self._halt,
            pause=self._pause,
            checkpoints=self._checkpoints,
        )
        try:
            with self._task, ExitStack() as watching:
                if condition := self._start_when:
                    senses = self._services.senses
                    watching.enter_context(senses.watching(condition, self._test_start_when))
                    self._test_start_when()
                async with trio.open_nursery() as nursery:
                    if self._lease:
                        nursery.start_soon(self._lease.watch)
                    if (store := self._services.store) and not self._entry.is_recorded:
                        nursery.start_soon(self._note_when_recorded, store)
                    if not self._is_under_way:
                        await self._wait_in_the_queue()
                    outcome = await frame.execute(self.workflow.workflow)
                    nursery.cancel_scope.cancel()
                    self._finish(outcome)
        except BaseException as error:
            if not self._is_over.is_set():
                message = f"The run was broken off by {faults.first_of(error)!r}."
                self._finish(failed("internal_error", message, stop_confirmed=False))
            # It is not raised again, because the other runs may have a robot to stop.
            faults.report(self._services.log, f"{self.run_id} was broken off", error)

    async def _wait_in_the_queue(self) -> None:
        """Return once the run is admitted or cancelled."""
        # Paced, or a long queue would wake ahead of the adapters that have a robot to stop.
        with self._stop.listening(lambda _: self._services.pacer.call(self._may_begin.set)):
            await self._may_begin.wait()

    async def _note_when_recorded(self, store: WriteAhead) -> None:
        """Have others make way for the run once the store has it."""
        while await store.flush(self.run_id):  # noqa: ASYNC110
            await trio.sleep(STORE_RETRY_S)
        if self._canceled_by is None:  # A cancelled run is in the queue until its task ends.
            self._entry.is_recorded = True
            self._services.arbiter.review(self._entry)

    def _test_start_when(self) -> None:
        """Tell the queue if the run's `start_when` has come to hold, or ceased to."""
        entry, condition = self._entry, self._start_when
        holds = condition is not None and bool(self._services.senses.holds(condition))
        if entry.is_ready not in (None, holds):
            entry.is_ready = holds
            self._services.arbiter.review(entry)

    def _finish(self, outcome: Outcome) -> None:
        """Emit `run.finished`, and give up the run's resources."""
        outcome = with_outputs(outcome, self.workflow, self._values)
        # Clients of the original RoboArc refuse unknown keys. They know only a plain cancel.
        is_original = self.workflow.workflow_schema_version == 1 and self._halt.reason is None
        canceled_by = None if is_original else self._canceled_by
        finished = RunFinished(outcome.state, outcome.error, outcome.output or None, canceled_by)
        self.outcome = RunResult(
            run_id=self.run_id,
            workflow_id=self.workflow.id,
            profile_id=self._services.profile.id,
            state=outcome.state,
            error=outcome.error,
            started_at=self.started_at,
            finished_at=self._journal.emit(None, finished),
            output=outcome.output,
            canceled_by=canceled_by,
        )
        was_paused, self._phase = self._standstill is not None, RunPhase.ENDED
        self._values.given.clear()  # A finished run stays in memory for long.
        self._checkpoints.forget()
        self._journal.close()
        self._hooks.on_finish(self, was_paused)
        arbiter = self._services.arbiter
        if was_paused:
            # From now on, a start that was sent before the pause could move the robot again.
            arbiter.stamps.note_stop(self._paused_at)
            self._end_the_standstill(continued=False)
        arbiter.dequeue(self._entry)
        self._is_over.set()
        self._hooks.on_end(self)

    def _leave_to_the_next_host(self, by: str) -> bool:
        """Pause a waiting run, and end its task with no further event. Return False if it must end.

        It must if its lease would have no holder, or if a stop capability waits in a cleanup.
        """
        if self._lease or self._owes_a_stop or self.state is State.CANCELING:
            return False
        self._request_pause(by, "The host ended while this run was queued.")
        self._advance(Trigger.CLOSE)
        self._end_the_standstill(continued=False)
        self._task.cancel()
        self._journal.close()
        self._is_over.set()
        return True

    # Changes of phase

    @property
    def _is_under_way(self) -> bool:
        return self._phase in UNDER_WAY

    @property
    def _is_in_line(self) -> bool:
        return self._phase in IN_LINE

    @property
    def _is_at_rest(self) -> bool:
        """Whether the run is not being cancelled, and is paused or only waits."""
        return self._pause.stands_still and self._canceled_by is None

    @property
    def _owes_a_stop(self) -> bool:
        """Whether a stop capability waits in one of the run's cleanups."""
        return any(has_stops(each, self._services.profile) for each in self._checkpoints.cleanups)

    def _advance(
        self, trigger: Trigger, by: str | None = None, reason: str | None = None, **fields: Any
    ) -> bool:
        """Make the table's transition, and emit its event. Return False if the table has none."""
        if (transition := TRANSITIONS.get((self._phase, trigger))) is None:
            return False
        if self._phase is RunPhase.RESTORED and transition.to is not RunPhase.LEFT:
            self._hooks.on_wake(self)
        self._phase = transition.to
        if transition.event:
            self._journal.emit(None, transition.event(self.state, by, reason, **fields))
        return True

    def _on_queue_change(self) -> None:
        """Go on if the run was admitted, and pause it if a quarantine put it out of the queue."""
        if refusal := self._entry.refusal:
            self._request_pause("quarantine", quarantine_message(*refusal))
        elif self._services.arbiter.is_queue_held and not self._entry.admitted:
            self._review_cleanups()
        elif self._entry.admitted and self._advance(Trigger.ADMIT):
            self._may_begin.set()
            if self._checkpoints.is_away:
                self._come_back()
        self._review_making_way()

    def _cancel_and_halt(self, by: str, cause: str) -> None:
        """Cancel the run, and cut its cleanups short, so that only its stop capabilities run."""
        self.cancel(by)
        self._halt.fire(cause)
        self._review_cleanups()

    def _on_lease_expiry(self) -> None:
        self._cancel_and_halt("lease_expired", "an expired lease")

    def _catch_up(self) -> None:
        """Act now on readings and a lease that have expired, before their own tasks wake."""
        self._services.senses.catch_up()
        if self._lease and not self.done:
            self._lease.check()

    # Pausing

    def _request_pause(self, by: str, reason: str | None = None) -> bool:
        if self.done:
            return False
        arbiter = self._services.arbiter
        self._paused_at = arbiter.stamps.mark()
        if self._phase is RunPhase.AWAY_CANCELING:
            self._cancel_and_halt(by, CANCEL_IN_A_PAUSE)
            return False
        if not self._advance(Trigger.PAUSE, by, reason):
            return False
        if not self._is_under_way:
            arbiter.dequeue(self._entry)
            return True
        if self._standstill is None:
            self._standstill = ExitStack()
            arbiter.standstill.pause(self.run_id, f"{self.workflow.name!r} was paused by {by}")
            self._standstill.enter_context(arbiter.keeping_resources(self.run_id))
        if is_canceling := self._phase is RunPhase.CANCELING_IN_PAUSE:
            self._halt.fire(CANCEL_IN_A_PAUSE)
        self._pause.request()
        return not is_canceling

    def _on_pause_change(self) -> None:
        """Act when all branches of the run have come to stand still, or one has woken again."""
        if not self._pause.reached:
            self._advance(Trigger.STIR)
        elif self._phase in (RunPhase.PAUSING, RunPhase.MAKING_WAY) and self._has_a_quarantine():
            self._halt.fire("an unconfirmed stop")  # It cannot be said to be at rest, so it ends.
        else:
            self._advance(Trigger.REST)
            self._review_making_way()

    def _has_a_quarantine(self) -> bool:
        return self._services.arbiter.has_quarantine(lambda cause: cause.run_id == self.run_id)

    def _end_the_standstill(self, *, continued: bool) -> None:
        if standstill := self._standstill:
            self._standstill = None
            self._services.arbiter.standstill.end_pause(self.run_id, continued=continued)
            standstill.close()

    # Making way

    def _review_making_way(self) -> None:
        """Begin to make way, call that off, or give up the run's resources now that it is at rest.

        A paused run makes way only for one that a person has started or continued since the pause.
        """
        urgent = self._entry.wanted_by if self._checkpoints.can_go_back else ()
        if self._phase is RunPhase.PAUSED:
            if urgent := [each for each in urgent if each.asked_at > self._paused_at]:
                self._make_way(urgent)
        elif not urgent:
            if self._advance(Trigger.NOT_WANTED):
                self._pause.lift()
        elif self._advance(Trigger.WANTED):
            self._pause.request(MAKE_WAY)
        elif self._phase is RunPhase.MAKING_WAY and self._pause.reached:
            self._make_way(urgent)

    def _make_way(self, urgent: Sequence[QueueEntry]) -> None:
        if not self._pause.stands_still or self._halt.reason:
            return  # Something has just woken it, or ends it.
        assert self._checkpoints.place
        is_paused, checkpoint = self._phase is RunPhase.PAUSED, self._checkpoints.place.node_id
        reason = "It has made way for a more urgent run."
        self._advance(Trigger.LEAVE, urgent[0].run_id, reason, checkpoint=checkpoint)
        self._checkpoints.leave()
        if is_paused:
            self._hooks.before_leaving_a_pause(self, urgent)
        self._services.arbiter.make_way(self._entry, waits=not is_paused)

    def _come_back(self) -> None:
        """Test the guards, and only then let the run go on, or its cleanups run."""
        self._checkpoints.come_back()
        if self._phase is RunPhase.CANCELING:
            self._stop.fire("run_cancel")
        self._pause.lift()

    def _review_cleanups(self) -> None:
        """Have a run that is cancelled after it made way wait its turn, if a cleanup needs that.

        Even a stop capability waits, since it would stop the run that has the robot now.
        """
        if self._phase is not RunPhase.AWAY_CANCELING:
            return
        arbiter, entry, is_halted = self._services.arbiter, self._entry, bool(self._halt.reason)
        has_work = self._owes_a_stop if is_halted else bool(self._checkpoints.cleanups)
        is_stuck = arbiter.start_refusal(entry.needs) or (is_halted and arbiter.is_queue_held)
        if has_work and not is_stuck:
            if is_halted:  # It moves nothing, so only the other runs can keep it waiting.
                arbiter.dequeue(entry)
                entry.is_ready, entry.by_rule = None, False
                arbiter.enqueue(entry)
            return
        self._advance(Trigger.WIND_UP)
        self._halt.fire(CANCEL_IN_A_PAUSE)
        self._stop.fire("run_cancel")
        arbiter.dequeue(entry)
