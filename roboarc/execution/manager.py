"""Starts the host's runs, keeps them for replay, and stops them when the robot must stop."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

import trio

from roboarc.arbiter import QueueEntry, queue_order
from roboarc.contracts.announcements import Latched
from roboarc.contracts.reports import ValidationReport
from roboarc.contracts.results import State
from roboarc.contracts.status import Owner
from roboarc.contracts.workflow import Workflow, start_condition
from roboarc.errors import Busy, InQuarantine, InvalidWorkflow, RoboArcError, Stopped
from roboarc.execution.invocation import describe_interrupter
from roboarc.execution.journal import Journals
from roboarc.execution.run import Run, RunHooks
from roboarc.execution.services import RunServices
from roboarc.execution.stop_all import StopAll
from roboarc.execution.submission import Submission, WaitingRun
from roboarc.workflow.checkpoints import checkpoints_in
from roboarc.workflow.resources import only_stops
from roboarc.workflow.validate import validate

MAX_KEPT_BYTES = 256 * 2**20
"""The most memory for finished runs. Past this, or past `--keep-runs`, the oldest is dropped. An
active run never is."""


class RunManager:
    """Owns every run in the host's memory. Users see a part of it, through `Runtime`."""

    def __init__(
        self,
        services: RunServices,
        journals: Journals,
        stop_all: StopAll,
        nursery: trio.Nursery,
        keep_runs: int,
        can_continue: bool,
    ) -> None:
        self.all: dict[str, Run] = {}
        """By id, oldest first."""
        self.active: dict[str, Run] = {}
        """Those that have not ended."""
        self.on_start: list[Callable[[Run], None]] = []
        """Each is called with a new run before it has moved, or a restored one as it wakes."""
        self.on_end: list[Callable[[Run], None]] = []
        """Each is called with a run that has ended, unless the host is closing."""
        self.on_cancel: list[Callable[[Run], None]] = []
        """Each is called with a run that has been cancelled, unless by the host's exit."""
        self.finished: deque[Run] = deque()
        """Those that are still kept, in the order in which they ended."""
        self.dropped = 0
        """How many finished runs have left the memory."""
        self._services = services
        self._arbiter = services.arbiter
        self._journals = journals
        self._stop_all = stop_all
        self._nursery = nursery
        self._keep_runs = keep_runs
        self._can_continue = can_continue
        self._hooks = RunHooks(
            self._activate,
            partial(self._tell, self.on_cancel),
            self._hold_back_the_others,
            self._retire,
            partial(self._tell, self.on_end),
        )
        self._unstarted: deque[Run] = deque()
        self._kept_bytes = 0
        self._is_closing = False

    def under_way(self) -> list[Run]:
        """Return the runs that have been admitted and have not ended, oldest first."""
        return [run for run in self.active.values() if run._is_under_way]

    def waiting(self) -> list[Run]:
        """Return the runs in the queue, paused ones too, in the order in which they are served."""
        waiting = (run for run in self.active.values() if not run._is_under_way)
        return sorted(waiting, key=lambda run: queue_order(run._entry))

    @property
    def is_held_still(self) -> bool:
        """Whether a stop-all is latched, or a standstill lasts."""
        return self._arbiter.stopped or self._arbiter.standstill.reason is not None

    # Starting

    def start(
        self,
        submission: Submission,
        *,
        report: ValidationReport | None = None,
        seen: float | None = None,
        run_id: str | None = None,
    ) -> Run:
        """Start a run. Raises `InvalidWorkflow` or `Stopped`, and then nothing has been invoked.

        Pass the `report` if the workflow has been validated already, as in a thread. `seen` is the
        stamp of the status that the sender had in view.
        """
        workflow, profile = submission.workflow, self._services.profile
        is_stop = only_stops(workflow, profile)
        try:
            self._check_may_start(is_stop, seen)
            self._check_valid(submission, report)
            entry = self._entry_for(submission, run_id or "run-" + os.urandom(16).hex(), is_stop)
            entry.asked_at = 0 if submission.by_rule else seen or self._arbiter.stamps.now()
            entry.is_recorded = self._services.store is None
            self._check_may_join(entry, submission.queue)
        except RoboArcError as error:
            code = _refusal_code(error)
            self._services.log.note_refusal(workflow.id, submission.started_by, code, str(error))
            raise
        run = Run(submission, entry, self._journals.open(entry.run_id), self._services, self._hooks)
        if not (is_stop or submission.by_rule):
            self._arbiter.standstill.lift()
        elif not submission.by_rule:  # From now, though its first call comes later.
            self._begin_standstill(workflow)
        run._begin(submission)
        self.all[run.run_id] = run
        self._activate(run)
        return run

    def restore(self, waiting: WaitingRun) -> Run:
        """Put an earlier host's run back in the queue, paused. Do it before any run starts."""
        if waiting.unfit:
            entry = waiting.submission.queue_entry(waiting.run_id, None)
        else:
            entry = self._entry_for(waiting.submission, waiting.run_id, is_stop=False)
        entry.has_made_way = waiting.has_made_way
        journal = self._journals.open(waiting.run_id, waiting.entries)
        run = Run(waiting.submission, entry, journal, self._services, self._hooks)
        run._restore(waiting.started_at, waiting.unfit)
        self.all[run.run_id] = self.active[run.run_id] = run
        return run

    def _entry_for(self, submission: Submission, run_id: str, is_stop: bool) -> QueueEntry:
        entry = submission.queue_entry(run_id, self._services.profile)
        entry.makes_way = any(checkpoints_in(submission.workflow.workflow))
        if (condition := start_condition(submission.workflow, submission.inputs)) and not is_stop:
            entry.is_ready = bool(self._services.senses.holds(condition))
        return entry

    def _check_may_join(self, entry: QueueEntry, may_wait: bool) -> None:
        if entry.waits and (refusal := self._arbiter.start_refusal(entry.needs)):
            raise refusal
        if may_wait or self._arbiter.admit_at_once(entry):
            return
        cause = f"it would have to wait for {', '.join(entry.resources) or 'the robot'}"
        if entry.is_ready is False:
            cause = "its start_when does not hold"
        raise Busy(f"the run was asked not to queue, and {cause}")

    def _check_may_start(self, is_stop: bool, seen: float | None) -> None:
        if self._is_closing:
            raise Stopped("the host is shutting down")
        self._services.senses.catch_up()
        if not is_stop:
            if self._arbiter.stopped:
                raise Stopped(self._arbiter.latched.refusal())
            self._arbiter.stamps.check(seen)

    def _check_valid(self, submission: Submission, report: ValidationReport | None) -> None:
        profile, settings = self._services.profile, self._services.settings
        report = report or validate(submission.workflow, profile, settings, submission.inputs)
        if not report.valid:
            raise InvalidWorkflow(report)

    def _activate(self, run: Run) -> None:
        """Give a run its task."""
        self.active[run.run_id] = run
        self._unstarted.append(run)
        self._nursery.start_soon(self._execute_next)
        for watcher in self.on_start:
            watcher(run)

    @trio.lowlevel.enable_ki_protection
    async def _execute_next(self) -> None:
        # Trio starts tasks in any order, and runs must start in theirs.
        await self._unstarted.popleft()._execute()

    # Stopping

    def carry_out_stop_all(self, stop: Latched) -> None:
        """Halt the runs that are under way, pause the queued ones, and then reach the robot.

        An interlock pauses a run that is at rest. But no run stays whose cleanup has yet to stop
        something, and none where nobody could continue it.
        """
        with self._arbiter.as_one_change:
            runs = sorted(self.active.values(), key=lambda run: not run._is_under_way)
            halted = [run.run_id for run in runs if self._pause_or_halt(run, stop)]
        senses = self._services.senses
        is_still = all(senses.value(name) is False for name in senses.rest_sensors)
        if halted or not (is_still or stop.awaits_a_reading):
            self._arbiter.latched.interrupted_motion = True
        self._stop_all.begin([stop], halted)

    def _pause_or_halt(self, run: Run, stop: Latched) -> bool:
        """Carry a stop-all to one run. Return True if it was halted."""
        if run._is_under_way:
            may_stay = bool(stop.interlock) and run._is_at_rest
        else:
            may_stay = run.state is not State.CANCELING
        if not (may_stay and self._can_continue) or run._owes_a_stop:
            run._cancel_and_halt(stop.summary, "a stop-all")
            return True
        if run._is_under_way:
            run._request_pause(stop.summary, f"Interlock {stop.interlock!r} found it at rest.")
        elif run._is_in_line:
            run._request_pause(stop.summary, "A stop-all came while this run was queued.")
        return False

    def pause_all(self, by: str) -> list[tuple[Run, bool]]:
        """Pause every run but the stop workflows. Return each, with whether it accepted."""
        self._arbiter.stamps.note_stop()  # A start that is on its way is one of them.
        with self._arbiter.as_one_change:
            return [(run, run.pause(by)) for run in self._all_but_stops()]

    def cancel_all(self, by: str) -> list[tuple[Run, bool]]:
        """Cancel every run but the stop workflows. Return each, with whether it accepted."""
        with self._arbiter.as_one_change:
            return [(run, run.cancel(by)) for run in self._all_but_stops()]

    def continue_all(self, by: str, seen: float | None) -> list[tuple[Run, bool]]:
        """Continue every paused run. Return each, with whether it accepted.

        Raises `Stopped`, and continues none, if a stop-all is latched or the request is late.
        """
        runs = (*self.under_way(), *self.waiting())
        paused = [run for run in runs if run.state in (State.PAUSING, State.PAUSED)]
        self._services.senses.catch_up()
        if refusal := self._arbiter.start_refusal(()):
            raise refusal
        self._arbiter.stamps.check(seen, max((run._paused_at for run in paused), default=0))
        with self._arbiter.as_one_change:
            return [(run, self._continue_if_possible(run, by, seen)) for run in paused]

    def _continue_if_possible(self, run: Run, by: str, seen: float | None) -> bool:
        try:
            return run.continue_(by, seen=seen)
        except Stopped as refusal:
            self._services.log.notify(f"{run.run_id} stays paused: {refusal}")
            return False

    def _all_but_stops(self) -> list[Run]:
        profile, runs = self._services.profile, (*self.under_way(), *self.waiting())
        return [run for run in runs if run._entry.needs or not only_stops(run.workflow, profile)]

    def make_way_for_stop(self, stop: Owner, resources: Sequence[str], users: set[str]) -> None:
        """Halt the runs that have a stop capability's resources, and pause those that want them."""
        if (stopper := self.active.get(stop.run_id)) is None:
            return  # It is a stop-all's call, and that has dealt with every run.
        profile, by = self._services.profile, describe_interrupter(stop, "stop_capability")
        is_stop_workflow = only_stops(stopper.workflow, profile)
        if is_stop_workflow and not resources:  # It does not say what it stops, so it may be all.
            resources = [name for each in profile.capabilities for name in each.all_resources]
            users = {run.run_id for run in self.under_way() if run._entry.needs}
        if is_stop_workflow and not stopper._entry.by_rule:
            self._begin_standstill(stopper.workflow)  # Again, since a start may have lifted it.
        for run in list(self.active.values()):
            if run.run_id in users:
                run._cancel_and_halt(by, "a stop capability")
        if users or is_stop_workflow:
            had = (name for run_id in users for name in self._arbiter.resources_of(run_id))
            reason = "A stop came while this run wanted the same part of the robot."
            self._pause_those_that_want({*resources, *had}, {stop.run_id, *users}, by, reason)

    def _begin_standstill(self, stop_workflow: Workflow) -> None:
        cause = f"The workflow {stop_workflow.name!r} stopped the robot"
        self._arbiter.stamps.note_stop()
        if self._arbiter.standstill.lasting != cause:
            self._arbiter.standstill.begin(cause)

    def _pause_those_that_want(
        self, resources: set[str], but_for: set[str], by: str, reason: str
    ) -> None:
        """Pause the runs that want these resources, and those that wait behind them."""
        others = [run for run in self.active.values() if run.run_id not in but_for]
        under_way = (run for run in others if run._is_under_way)
        to_pause = [run for run in under_way if resources.intersection(run._entry.needs)]
        queued = [run._entry for run in others if run._is_in_line]
        wanted = set(resources)
        for entry in sorted(queued, key=queue_order):
            if wanted.intersection(entry.needs):
                wanted.update(entry.resources)
                to_pause.append(self.active[entry.run_id])
        for run in reversed(to_pause):  # A paused run lets others by, so the last goes first.
            run._request_pause(by, reason)

    def _hold_back_the_others(self, paused: Run, urgent: Sequence[QueueEntry]) -> None:
        """Pause the runs that a paused one has kept waiting, before it makes way for these."""
        freed = set(self._arbiter.resources_of(paused.run_id))
        but_for = {paused.run_id, *(entry.run_id for entry in urgent)}
        reason = "The run ahead of this one was paused, and has made way for a more urgent one."
        self._pause_those_that_want(freed, but_for, "a pause", reason)

    def _tell(self, watchers: list[Callable[[Run], None]], run: Run) -> None:
        if not self._is_closing:  # A host's exit says nothing of what a person wants of the run.
            for watcher in watchers:
                watcher(run)

    # Ending

    async def idle(self) -> None:
        """Wait until no run is active."""
        while self.active:
            await next(iter(self.active.values()))._is_over.wait()

    def refuse_starts(self) -> None:
        """Start no more runs, because the host is about to close."""
        self._is_closing = True

    def wind_down(self, by: str) -> None:
        """Cancel the runs that are under way. With a store, leave the queue to the next host."""
        self.refuse_starts()
        keeps_queue = self._can_continue and self._services.store is not None
        with self._arbiter.as_one_change:
            for run in (*self.under_way(), *self.waiting()):
                if keeps_queue and not run._is_under_way and run._leave_to_the_next_host(by):
                    del self.active[run.run_id]
                elif run._checkpoints.is_away:  # Its cleanups' turn might never come.
                    run._cancel_and_halt(by, "the host's exit")
                else:
                    run.cancel(by)

    async def close(self, by: str) -> None:
        """Wind down, and wait for the runs' ends."""
        self.wind_down(by)
        await self.idle()

    def clear_finished(self) -> int:
        """Drop the finished runs and their events from memory. Return how many there were."""
        count = len(self.finished)
        while self.finished:
            self._drop_oldest()
        return count

    def _retire(self, run: Run, was_paused: bool) -> None:
        """Move a run from the active ones to the finished ones, of which only so many are kept."""
        del self.active[run.run_id]
        self._stop_all.note_end(run.run_id)
        if was_paused:
            freed = set(self._arbiter.resources_of(run.run_id))
            reason = "The run ahead of this one was paused, and ended before it was continued."
            self._pause_those_that_want(freed, set(), "a pause", reason)
        self.finished.append(run)
        self._kept_bytes += run._journal.size
        while len(self.finished) > self._keep_runs or self._kept_bytes > MAX_KEPT_BYTES:
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        run = self.finished.popleft()
        self._kept_bytes -= run._journal.size
        self._journals.drop(run.run_id)
        del self.all[run.run_id]
        self.dropped += 1


def _refusal_code(refusal: RoboArcError) -> str:
    if isinstance(refusal, InvalidWorkflow):
        return next(issue.code for issue in refusal.report.issues if issue.severity == "error")
    if isinstance(refusal, Busy):
        return "busy"
    return "resource_quarantined" if isinstance(refusal, InQuarantine) else "stopped"
