"""Starts runs on one open robot, keeps them for replay, and stops them all."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import trio
from msgspec import Struct

from roboarc.arbiter import queue_order
from roboarc.contracts.announcements import Latched
from roboarc.contracts.events import Answered, Prompt
from roboarc.contracts.reports import CompatibilityReport, ValidationReport
from roboarc.contracts.results import RunResult, State
from roboarc.contracts.status import Owner, ResourceBoard, Status
from roboarc.contracts.workflow import Workflow
from roboarc.errors import InQuarantine, InvalidWorkflow, RoboArcError, Stopped
from roboarc.execution.invocation import interruption
from roboarc.execution.journal import Journals
from roboarc.execution.run import LeftWaiting, Run, mission_of
from roboarc.execution.services import RunServices
from roboarc.execution.status import StatusKeeper
from roboarc.execution.stop_all import StopAll
from roboarc.workflow.resources import only_stops
from roboarc.workflow.validate import check_compatibility, validate

DEFAULT_CLEANUP_MS = 2000
MAX_KEPT_BYTES = 256 * 2**20  # Of all finished runs together.


class RuntimeConfig(Struct, frozen=True, kw_only=True):
    cleanup_ms: int = DEFAULT_CLEANUP_MS
    keep_runs: int = 1000


class Runtime:
    """Runs workflows on the robot that `open_runtime` opened, whose `profile` it has.

    Use it from the Trio thread only, except to check a workflow.
    """

    def __init__(
        self,
        rig: RunServices,
        journals: Journals,
        config: RuntimeConfig,
        nursery: trio.Nursery,
        stop_all: StopAll,
        status: StatusKeeper,
    ) -> None:
        self.profile = rig.profile
        self._journals = journals
        self._config = config
        self._rig = rig
        self._nursery = nursery
        self._runs: dict[str, Run] = {}
        self._active: dict[str, Run] = {}
        self._dormant: dict[str, Run] = {}  # From an earlier host's queue, and untouched since.
        self._unstarted: deque[Run] = deque()
        self._finished: deque[Run] = deque()
        self._kept_bytes = 0
        self._watchers: list[Callable[[Run], None]] = []
        self._cancel_watchers: list[Callable[[Run], None]] = []
        self._closing = False
        self._stop_all = stop_all
        self._status = status
        rig.arbiter.latched.on_stop.append(self._carry_out_stop_all)
        rig.arbiter.on_preempt = self._make_way_for_stop
        if causes := rig.arbiter.latched.causes:  # From the store, or from the robot as it opened.
            stop_all.begin(causes, ())

    def validate(
        self, workflow: Workflow, inputs: Mapping[str, Any] | None = None
    ) -> ValidationReport:
        """All that `start` would refuse it for, and any warnings. Nothing moves."""
        return validate(workflow, self.profile, self._rig.settings, inputs)

    def compatibility(self, workflow: Workflow) -> CompatibilityReport:
        """Whether the robot has each capability that it names, whatever the arguments."""
        return check_compatibility(workflow, self.profile)

    def start(
        self,
        workflow: Workflow,
        inputs: Mapping[str, Any] | None = None,
        *,
        started_by: str = "python",
        lease_ms: int | None = None,
        queue: bool = False,
        priority: int | None = None,
    ) -> Run:
        """Raises `InvalidWorkflow` or `Stopped`, and then nothing has been invoked.

        A version 3 run is a mission, and so is any with `queue` or a `priority`. It is `queued`
        until it can have all of its resources, and is refused if one of them is in quarantine.
        """
        return self._start(workflow, inputs or {}, None, started_by, lease_ms, queue, priority)

    def _start(
        self,
        workflow: Workflow,
        inputs: Mapping[str, Any],
        report: ValidationReport | None,  # The service validates in a thread.
        started_by: str,
        lease_ms: int | None,
        queue: bool,
        priority: int | None,
        *,
        seen: float | None = None,
        by_rule: bool = False,
    ) -> Run:
        try:
            is_stop = only_stops(workflow, self.profile)
            self._admit(workflow, inputs, report, is_stop, seen)
            mission = mission_of(workflow, self.profile, queue, priority)
            if mission and mission.needs:
                self._rig.arbiter.check_start(mission.needs)
        except RoboArcError as error:
            self._rig.log.note_refusal(workflow.id, started_by, _code_of(error), str(error))
            raise
        run = Run(
            workflow,
            inputs,
            lease_ms=lease_ms,
            mission=mission,
            rig=self._rig,
            journal=self._journals.begin(),
            on_cancel=self._tell_of_cancel,
            on_finish=self._retire,
            by_rule=by_rule,
        )
        if not (is_stop or by_rule):
            self._rig.arbiter.standstill.lift()
        elif not by_rule:  # From now, though its first call comes later.
            self._stand_still_for(workflow)
        run._begin(started_by)
        self._runs[run.run_id] = run
        self._activate(run)
        return run

    async def run(self, workflow: Workflow, inputs: Mapping[str, Any] | None = None) -> RunResult:
        """Start a run and wait for its end. If the wait is cancelled, so is the run."""
        run = self.start(workflow, inputs)
        try:
            return await run.result()
        finally:
            run.cancel("the caller's cancel scope")

    def get_run(self, run_id: str) -> Run | None:
        """None if there is no such run, or it is no longer in memory."""
        return self._runs.get(run_id)

    def list_runs(self) -> list[Run]:
        """Oldest first."""
        return list(self._runs.values())

    def active_runs(self) -> list[Run]:
        """Those that have not ended, queued and paused ones too, oldest first.

        A run that came back paused from an earlier host is not active until it is continued.
        """
        return list(self._active.values())

    def clear_finished_runs(self) -> int:
        """Release finished runs and their events. Returns how many there were."""
        count = len(self._finished)
        while self._finished:
            self._drop_oldest()
        return count

    def stop_all(self, by: str = "python") -> None:
        """Stop the robot, and start nothing more until `resume`. `stop_verdict` says if it did.

        Runs that are under way are cancelled, and those that wait in the queue are paused.
        """
        self._rig.arbiter.latch(by)

    def status(self) -> Status:
        """Whether the robot has stopped, and the alarms."""
        return self._status.now()

    async def stop_verdict(self) -> Status:
        """Wait until no stop-all is merely `requested`, and return the status."""
        return await self._status.settled()

    def resume(self, by: str = "python", *, seen: float | None = None) -> None:
        """Lift the stop-all latch, and any standstill. No run goes on by this.

        Raises `Stopped` while an interlock does not hold, or if a stop came after `seen`, the `ts`
        of the status that the person had in view.
        """
        self._rig.arbiter.resume(by, seen)

    def release(self, resource: str, by: str = "python") -> bool:
        """Lift a quarantine, after someone has looked at the robot. False if there was none."""
        return self._rig.arbiter.release(resource, by)

    def resources(self) -> ResourceBoard:
        """Each resource with its owner or its quarantine, and whether a stop-all is latched."""
        return self._rig.arbiter.board()

    def prompts(self) -> list[Prompt]:
        """The questions of `ask` nodes that wait for an answer, oldest first."""
        return self._rig.prompts.waiting()

    def answer(self, prompt_id: str, choice: str, by: str = "python") -> Answered:
        """Raises `RoboArcError` if the prompt is not open, or does not offer that choice."""
        return self._rig.prompts.answer(prompt_id, choice, by)

    def on_prompt(self, watcher: Callable[[Prompt], None]) -> None:
        """Call `watcher` with each prompt as it opens. It may answer on the spot."""
        self._rig.prompts.on_open.append(watcher)

    def on_start(self, watcher: Callable[[Run], None]) -> None:
        """Call `watcher` with each later run, before it has moved. It must not block."""
        self._watchers.append(watcher)

    async def idle(self) -> None:
        """Wait until no run is active."""
        while self._active:
            await next(iter(self._active.values())).result()

    def _admit(
        self,
        workflow: Workflow,
        inputs: Mapping[str, Any],
        report: ValidationReport | None,
        is_stop: bool,
        seen: float | None,
    ) -> None:
        if self._closing:
            raise Stopped("the host is shutting down")
        self._rig.senses.catch_up()
        if not is_stop:
            if self._rig.arbiter.stopped:
                raise Stopped(self._rig.arbiter.latched.refusal())
            self._rig.arbiter.stamps.check(seen)
        report = report or self.validate(workflow, inputs)
        if not report.valid:
            raise InvalidWorkflow(report)

    def _take_back(self, queue: Sequence[LeftWaiting]) -> None:
        """Before any run starts. Each keeps its place, ahead of its equals that come later."""
        for arrival, left in enumerate(queue, -len(queue)):
            asked = left.asked
            run = Run(
                asked.workflow,
                asked.inputs,
                lease_ms=None,
                mission=mission_of(asked.workflow, self.profile, True, asked.priority),
                rig=self._rig,
                journal=self._journals.take_back(left.run_id, left.events),
                on_cancel=self._tell_of_cancel,
                on_finish=self._retire,
            )
            run._come_back(left.started_at, arrival, self._activate)
            self._runs[run.run_id] = self._dormant[run.run_id] = run

    def _activate(self, run: Run) -> None:
        self._dormant.pop(run.run_id, None)
        self._active[run.run_id] = run
        self._unstarted.append(run)
        self._nursery.start_soon(self._execute_next)
        for watcher in self._watchers:
            watcher(run)

    @trio.lowlevel.enable_ki_protection
    async def _execute_next(self) -> None:
        await self._unstarted.popleft()._execute()  # Trio starts tasks in any order.

    async def _shut_down(self, by: str, *, is_last: bool) -> None:
        """End every run and stop. Until the last call, a further stop-all works in full."""
        self._closing = True
        for run in self._dormant.values():
            run._left_for_the_next_host = True
        for run in self.active_runs():
            run.cancel(by)
        await self.idle()
        await self._stop_all.wind_up(for_good=is_last)
        await (self._status.close() if is_last else self._status.settled())

    def _tell_of_cancel(self, run: Run) -> None:
        if not self._closing:  # A host's exit says nothing of what a person wants of the run.
            for watcher in self._cancel_watchers:
                watcher(run)

    def _carry_out_stop_all(self, stop: Latched) -> None:
        under_way = [run for run in self._active.values() if not run._waits]
        for run in under_way:
            run._halt_now(stop.summary, "a stop-all")
        for run in self._active.values():
            if run.state is State.QUEUED:
                run._pause_now(stop.summary, reason="A stop-all came while this run was queued.")
        self._stop_all.begin([stop], (run.run_id for run in under_way))

    def _make_way_for_stop(self, stop: Owner, resources: Sequence[str], users: set[str]) -> None:
        """Halt the runs that have a stop capability's resources, and pause those that want them."""
        if (stopper := self._active.get(stop.run_id)) is None:
            return  # It is a stop-all's call, and that has dealt with every run.
        arbiter, by = self._rig.arbiter, interruption(stop, "stop_capability")
        is_stop_workflow = only_stops(stopper.workflow, self.profile)
        if is_stop_workflow and not resources:  # It does not say what it stops, so it may be all.
            resources = [name for each in self.profile.capabilities for name in each.all_resources]
            users = {run.run_id for run in self._active.values() if run._needs and not run._waits}
        if is_stop_workflow and not stopper._by_rule:
            self._stand_still_for(stopper.workflow)  # Again, for a start may have come since.
        for run in self.active_runs():
            if run.run_id in users:
                run._halt_now(by, "a stop capability")
        if users or is_stop_workflow:
            freed = {*resources, *(name for run_id in users for name in arbiter.had_by(run_id))}
            reason = "A stop came while this run wanted the same part of the robot."
            self._hold_back(freed, {stop.run_id, *users}, by, reason)

    def _stand_still_for(self, stop_workflow: Workflow) -> None:
        arbiter, cause = self._rig.arbiter, f"The workflow {stop_workflow.name!r} stopped the robot"
        arbiter.stamps.note_stop()
        if arbiter.standstill.lasting != cause:
            arbiter.standstill.begin(cause)

    def _hold_back(self, resources: set[str], but_for: set[str], by: str, reason: str) -> None:
        """Pause the runs that want these resources, and those that wait behind them."""
        others = [run for run in self._active.values() if run.run_id not in but_for]
        held = [run for run in others if not run._waits and resources.intersection(run._needs)]
        queue = [run._place for run in others if run._place and run.state is State.QUEUED]
        wanted = set(resources)
        for place in sorted(queue, key=queue_order):
            if wanted.intersection(place.needs):
                wanted.update(place.resources)
                held.append(self._active[place.run_id])
        for run in reversed(held):  # A paused run lets others by, so the last goes first.
            run._pause_now(by, reason=reason)

    def _retire(self, run: Run) -> None:
        del self._active[run.run_id]
        self._stop_all.note_end(run.run_id)
        if run._pause.requested:
            reason = "The run ahead of this one was paused, and ended before it was continued."
            self._hold_back(set(self._rig.arbiter.had_by(run.run_id)), set(), "a pause", reason)
        self._finished.append(run)
        self._kept_bytes += self._journals[run.run_id].size
        while len(self._finished) > self._config.keep_runs or self._kept_bytes > MAX_KEPT_BYTES:
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        run = self._finished.popleft()
        self._kept_bytes -= self._journals[run.run_id].size
        self._journals.drop(run.run_id)
        del self._runs[run.run_id]


def _code_of(refusal: RoboArcError) -> str:
    if isinstance(refusal, InvalidWorkflow):
        return next(issue.code for issue in refusal.report.issues if issue.severity == "error")
    return "resource_quarantined" if isinstance(refusal, InQuarantine) else "stopped"
