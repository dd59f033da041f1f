"""The host as a user's Python program sees it. The work is done by the parts that it calls."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from roboarc.contracts.api import Remaining
from roboarc.contracts.events import Answered, Prompt
from roboarc.contracts.places import Unfinished
from roboarc.contracts.reports import CompatibilityReport, ValidationReport
from roboarc.contracts.results import RunResult
from roboarc.contracts.status import ResourceBoard, Status
from roboarc.contracts.workflow import Workflow
from roboarc.execution.manager import RunManager
from roboarc.execution.resubmitting import Resubmitter
from roboarc.execution.run import Run
from roboarc.execution.services import RunServices
from roboarc.execution.status import StatusKeeper
from roboarc.execution.submission import Submission
from roboarc.workflow.validate import check_compatibility, validate

DEFAULT_CLEANUP_MS = 2000


class RuntimeConfig(Struct, frozen=True, kw_only=True):
    cleanup_ms: int = DEFAULT_CLEANUP_MS
    keep_runs: int = 1000
    can_continue: bool = True
    """Whether anyone could continue a paused run. If not, a stop cancels what it would pause, and
    a store's queue is left for a later host."""


class Runtime:
    """Runs workflows on the robot that `open_runtime` opened, whose `profile` it has.

    Use it from the Trio thread only, except to check a workflow.
    """

    def __init__(
        self,
        services: RunServices,
        runs: RunManager,
        status: StatusKeeper,
        resubmitter: Resubmitter,
    ) -> None:
        self.profile = services.profile
        self._services = services
        self._runs = runs
        self._status = status
        self._resubmitter = resubmitter

    def validate(
        self, workflow: Workflow, inputs: Mapping[str, Any] | None = None
    ) -> ValidationReport:
        """Return all that `start` would refuse a workflow for, and any warnings. Nothing moves."""
        return validate(workflow, self.profile, self._services.settings, inputs)

    def compatibility(self, workflow: Workflow) -> CompatibilityReport:
        """Report on whether the robot has each capability of a workflow, ignoring arguments."""
        return check_compatibility(workflow, self.profile)

    def start(
        self,
        workflow: Workflow,
        inputs: Mapping[str, Any] | None = None,
        *,
        started_by: str = "python",
        lease_ms: int | None = None,
        queue: bool = True,
        priority: int | None = None,
    ) -> Run:
        """Start a run. Raises `InvalidWorkflow` or `Stopped`, and then nothing has been invoked.

        It is `queued` until it can have all of its resources, and is refused if one of them is in
        quarantine. If `queue` is false, it is refused unless it can start at once. Without a
        `priority`, it has its workflow's.
        """
        submission = Submission(
            workflow=workflow,
            inputs=inputs or {},
            started_by=started_by,
            lease_ms=lease_ms,
            queue=queue,
            priority=priority,
        )
        return self._runs.start(submission)

    async def run(self, workflow: Workflow, inputs: Mapping[str, Any] | None = None) -> RunResult:
        """Start a run and wait for its end. If the wait is cancelled, so is the run."""
        run = self.start(workflow, inputs)
        try:
            return await run.result()
        finally:
            run.cancel("the caller's cancel scope")

    async def remaining(self, run_id: str) -> Remaining:
        """Return the plan for what is left of a run that did not succeed. Nothing starts.

        Raises `RoboArcError` if the run is not known, has not ended, or has succeeded.
        """
        return await self._resubmitter.plan(run_id)

    async def resubmit(
        self,
        run_id: str,
        *,
        remaining: bool = False,
        unfinished: Unfinished | None = None,
        started_by: str = "python",
        lease_ms: int | None = None,
    ) -> Run:
        """Start an ended run's workflow again, or with `remaining` only what is left of it.

        Raises `RoboArcError` as `start` and `remaining` do, if the run has been taken up before, or
        if steps may be half done and `unfinished` is not one of the plan's `choices`.
        """
        return await self._resubmitter.start(
            run_id,
            remaining=remaining,
            unfinished=unfinished,
            started_by=started_by,
            lease_ms=lease_ms,
        )

    def get_run(self, run_id: str) -> Run | None:
        """Return the run with this id, or None if there is none in memory."""
        return self._runs.all.get(run_id)

    def list_runs(self) -> list[Run]:
        """Return the runs in memory, oldest first."""
        return list(self._runs.all.values())

    def active_runs(self) -> list[Run]:
        """Return the runs that have not ended, queued and paused ones too, oldest first."""
        return list(self._runs.active.values())

    def clear_finished_runs(self) -> int:
        """Drop the finished runs and their events from memory. Return how many there were."""
        return self._runs.clear_finished()

    def stop_all(self, by: str = "python") -> None:
        """Stop the robot, and start nothing more until `resume`. `stop_verdict` says if it did.

        Runs that are under way are cancelled, and those that wait in the queue are paused.
        """
        self._services.arbiter.latch(by)

    def status(self) -> Status:
        """Return whether the robot has stopped, and the alarms."""
        return self._status.now()

    async def stop_verdict(self) -> Status:
        """Wait until no stop-all is merely `requested`, and return the status."""
        return await self._status.settled()

    def resume(self, by: str = "python", *, seen: float | None = None) -> None:
        """Lift the stop-all latch, and any standstill. This restarts no run.

        Raises `Stopped` while an interlock does not hold, or if a stop came after `seen`, the `ts`
        of the status that the person had in view.
        """
        self._services.arbiter.resume(by, seen)

    def release(self, resource: str, by: str = "python") -> bool:
        """Lift a quarantine, after someone has looked at the robot. Return False if it had none."""
        return self._services.arbiter.release(resource, by)

    def resources(self) -> ResourceBoard:
        """Return each resource's owner or quarantine, and whether a stop-all is latched."""
        return self._services.arbiter.board()

    def prompts(self) -> list[Prompt]:
        """Return the questions of `ask` nodes that wait for an answer, oldest first."""
        return self._services.prompts.waiting()

    def answer(self, prompt_id: str, choice: str, by: str = "python") -> Answered:
        """Answer a prompt. Raises `RoboArcError` if it is not open, or has no such choice."""
        return self._services.prompts.answer(prompt_id, choice, by)

    def on_prompt(self, watcher: Callable[[Prompt], None]) -> None:
        """Call `watcher` with each prompt as it opens. It may answer on the spot."""
        self._services.prompts.on_open.append(watcher)

    def on_start(self, watcher: Callable[[Run], None]) -> None:
        """Call `watcher` with each later run, before it has moved. It must not block."""
        self._runs.on_start.append(watcher)

    async def idle(self) -> None:
        """Wait until no run is active."""
        await self._runs.idle()
