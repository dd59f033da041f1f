"""One execution of a workflow, and the handle by which it is watched and cancelled."""

import math
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from typing import NamedTuple

import trio

from roboarc.arbiter import QueueEntry
from roboarc.contracts.bindings import INPUTS, Values
from roboarc.contracts.events import Event, decode_event
from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.payloads import RunFinished, RunStarted
from roboarc.contracts.results import RunResult, State
from roboarc.contracts.status import quarantine_message
from roboarc.execution import faults
from roboarc.execution.frame import Frame
from roboarc.execution.journal import RunJournal
from roboarc.execution.nodes import interpret
from roboarc.execution.outcome import Outcome, failed
from roboarc.execution.pause import Pause
from roboarc.execution.services import RunServices
from roboarc.execution.states import (
    IN_A_PAUSE,
    STATE_OF,
    TRANSITIONS,
    UNDER_WAY,
    RunPhase,
    Trigger,
)
from roboarc.execution.submission import Submission
from roboarc.support.clock import WAKE_CHECK_S, is_virtual, time_with_sleep
from roboarc.support.stop_signal import StopSignal

CANCEL_IN_A_PAUSE = "a cancel in a pause"


class RunHooks(NamedTuple):
    """How a run tells its manager what happens to it."""

    on_wake: Callable[["Run"], None]
    """Called when a restored run needs a task."""
    on_cancel: Callable[["Run"], None]
    on_finish: Callable[["Run", bool], None]
    """Called while the run still has its resources, with whether it ended in a pause."""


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
        self._values = Values({INPUTS: self._inputs})
        self._stop = StopSignal()
        self._halt = StopSignal()
        self._pause = Pause(self._on_pause_change)
        self._paused_at = -math.inf  # The stamp of the latest request to pause.
        self._kept_in_the_pause = ExitStack()
        self._may_begin = trio.Event()
        self._finished = trio.Event()
        lease_ms = submission.lease_ms
        self._lease = None if lease_ms is None else _Lease(lease_ms, self._on_lease_expiry)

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

        The cleanups of a paused run move nothing.
        """
        if not self._advance(Trigger.CANCEL, by):
            return False
        self._stop.fire("run_cancel")
        if self._phase is RunPhase.CANCELING_IN_PAUSE:
            self._halt.fire(CANCEL_IN_A_PAUSE)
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

        Raises `Stopped` if it has yet to begin, and could not be started now; or if a pause or a
        stop came after `seen`, the `ts` of the status that the person had in view.
        """
        self._catch_up()
        if (self._phase, Trigger.CONTINUE) not in TRANSITIONS:
            return False
        arbiter = self._services.arbiter
        arbiter.stamps.check(seen, self._paused_at)
        if self._is_under_way:
            self._advance(Trigger.CONTINUE, by)
            self._pause.lift()
            self._end_the_pause(continued=True)
        else:
            arbiter.check_start(self._entry.needs)
            self._advance(Trigger.CONTINUE, by)
            arbiter.enqueue(self._entry)
        arbiter.standstill.lift()
        return True

    def renew(self) -> bool:
        """Extend the run's lease. Return False if it has none, or if it is too late."""
        return self._lease is not None and not self.done and self._lease.renew()

    async def result(self) -> RunResult:
        """Wait for the run's end, and return its outcome. If the wait is cancelled, it runs on."""
        await self._finished.wait()
        assert self.outcome is not None
        return self.outcome

    async def stream(self, after_seq: int = 0) -> AsyncIterator[Event]:
        """Yield each event after `after_seq`, replayed and then live, up to `run.finished`."""
        async for batch in self._journal.cursor(after_seq):
            for entry in batch.entries:
                if entry.kind == "event" and (event := decode_event(entry.payload)).seq > after_seq:
                    yield event

    # From the start to the end

    def _begin(self, started_by: str) -> None:
        """Join the queue, and emit `run.started`, which says whether the run must wait."""
        entry = self._entry
        self._services.arbiter.enqueue(entry)
        entry.on_change = self._on_queue_change
        if entry.admitted:
            self._phase = RunPhase.RUNNING
        started = RunStarted(
            workflow_id=self.workflow.id,
            workflow_name=self.workflow.name,
            profile_id=self._services.profile.id,
            state=self.state,
            started_by=started_by,
            cleanup_ms=self._services.cleanup_ms,
            inputs=self._inputs,
            workflow=self.workflow,
            priority=entry.priority if entry.is_mission else None,
            holds=list(entry.resources) if entry.is_mission else None,
            lease_ms=self._lease.duration_ms if self._lease else None,
        )
        self.started_at = self._journal.emit(None, started)

    def _restore(self, started_at: str) -> None:
        """Take up a run that an earlier host began. It gets a task when continued or cancelled."""
        arbiter = self._services.arbiter
        self._phase, self.started_at = RunPhase.RESTORED, started_at
        self._paused_at = arbiter.stamps.now()  # No older request may continue it.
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
            stop=self._stop,
            halt=self._halt,
            pause=self._pause,
        )
        try:
            async with trio.open_nursery() as nursery:
                if self._lease:
                    nursery.start_soon(self._lease.watch)
                if not self._is_under_way:
                    await self._wait_in_the_queue()
                outcome = await frame.execute(self.workflow.workflow)
                nursery.cancel_scope.cancel()
                self._finish(outcome)
        except BaseException as error:
            if not self.done:
                message = f"The run was broken off by {faults.first_of(error)!r}."
                self._finish(failed("internal_error", message, stop_confirmed=False))
            # It is not raised again, because the other runs may have a robot to stop.
            faults.report(self._services.log, f"{self.run_id} was broken off", error)

    async def _wait_in_the_queue(self) -> None:
        """Return once the run is admitted or cancelled."""
        # Paced, or a long queue would wake ahead of the adapters that have a robot to stop.
        with self._stop.listening(lambda _: self._services.pacer.call(self._may_begin.set)):
            await self._may_begin.wait()

    def _finish(self, outcome: Outcome) -> None:
        """Emit `run.finished`, and give up the run's resources."""
        output = self._values.gather(self.workflow.outputs)
        finished = RunFinished(outcome.state, outcome.error, output or None)
        self.outcome = RunResult(
            run_id=self.run_id,
            workflow_id=self.workflow.id,
            profile_id=self._services.profile.id,
            state=outcome.state,
            error=outcome.error,
            started_at=self.started_at,
            finished_at=self._journal.emit(None, finished),
            output=output,
        )
        was_paused, self._phase = self._phase in IN_A_PAUSE, RunPhase.ENDED
        self._values.given.clear()  # A finished run stays in memory for long.
        self._journal.close()
        self._hooks.on_finish(self, was_paused)
        arbiter = self._services.arbiter
        if was_paused:
            # From now on, a start that was sent before the pause could move the robot again.
            arbiter.stamps.note_stop(self._paused_at)
            self._end_the_pause(continued=False)
        arbiter.dequeue(self._entry)
        self._finished.set()

    # Changes of phase

    @property
    def _is_under_way(self) -> bool:
        return self._phase in UNDER_WAY

    def _advance(self, trigger: Trigger, by: str | None = None, reason: str | None = None) -> bool:
        """Make the table's transition, and emit its event. Return False if the table has none."""
        if (transition := TRANSITIONS.get((self._phase, trigger))) is None:
            return False
        if self._phase is RunPhase.RESTORED and transition.to is not RunPhase.LEFT:
            self._hooks.on_wake(self)
        self._phase = transition.to
        if transition.event:
            self._journal.emit(None, transition.event(self.state, by, reason))
        return True

    def _on_queue_change(self) -> None:
        """Begin if the run was admitted, and pause it if a quarantine put it out of the queue."""
        if refusal := self._entry.refusal:
            self._advance(Trigger.PAUSE, "quarantine", quarantine_message(*refusal))
        elif self._advance(Trigger.ADMIT):
            self._may_begin.set()

    def _request_pause(self, by: str, reason: str | None = None) -> bool:
        if self.done:
            return False
        arbiter = self._services.arbiter
        self._paused_at = arbiter.stamps.mark()
        if not self._advance(Trigger.PAUSE, by, reason):
            return False
        if self._phase is RunPhase.SET_ASIDE:
            arbiter.dequeue(self._entry)
            return True
        arbiter.standstill.pause(self.run_id, f"{self.workflow.name!r} was paused by {by}")
        self._kept_in_the_pause.enter_context(arbiter.keeping_resources(self.run_id))
        if is_canceling := self._phase is RunPhase.CANCELING_IN_PAUSE:
            self._halt.fire(CANCEL_IN_A_PAUSE)
        self._pause.request()
        return not is_canceling

    def _on_pause_change(self) -> None:
        """Report that all branches of a pausing run stand still, or that one has woken again."""
        if not self._pause.reached:
            self._advance(Trigger.STIR)
        elif self._phase is RunPhase.PAUSING and self._has_a_quarantine():
            self._halt.fire("an unconfirmed stop")  # It cannot be called paused, so it ends.
        else:
            self._advance(Trigger.REST)

    def _has_a_quarantine(self) -> bool:
        return self._services.arbiter.has_quarantine(lambda cause: cause.run_id == self.run_id)

    def _end_the_pause(self, *, continued: bool) -> None:
        self._services.arbiter.standstill.end_pause(self.run_id, continued=continued)
        self._kept_in_the_pause.close()

    def _cancel_and_halt(self, by: str, cause: str) -> None:
        """Cancel the run, and cut its cleanups short, so that only its stop capabilities run."""
        self.cancel(by)
        self._halt.fire(cause)

    def _on_lease_expiry(self) -> None:
        self._cancel_and_halt("lease_expired", "an expired lease")

    def _catch_up(self) -> None:
        """Act now on readings and a lease that have expired, before their own tasks wake."""
        self._services.senses.catch_up()
        if self._lease and not self.done:
            self._lease.check()


class _Lease:
    """A dead man's switch. It calls `on_expiry` once, unless it is renewed every `duration_ms`."""

    def __init__(self, duration_ms: float, on_expiry: Callable[[], None]) -> None:
        self.duration_ms = duration_ms
        self._on_expiry = on_expiry
        self._has_expired = False
        self._ends_at = time_with_sleep() + duration_ms / 1000

    def renew(self) -> bool:
        """Extend the lease. Return False if it has expired."""
        self.check()
        self._ends_at = time_with_sleep() + self.duration_ms / 1000
        return not self._has_expired

    def check(self) -> None:
        """Expire now if that is due, without waiting for `watch` to wake."""
        if not self._has_expired and time_with_sleep() >= self._ends_at:
            self._has_expired = True
            self._on_expiry()

    async def watch(self) -> None:
        """Wait until the lease expires. Time for which the machine sleeps counts too."""
        while not self._has_expired:
            left = max(self._ends_at - time_with_sleep(), 1e-9)
            await trio.sleep(left if is_virtual() else min(left, WAKE_CHECK_S))
            self.check()
