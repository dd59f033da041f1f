"""Starts runs on one open robot, keeps them for replay, and stops them all."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import trio
from msgspec import Struct

from roboarc import preflight
from roboarc.contracts.reports import CompatibilityReport, ValidationReport
from roboarc.contracts.resources import ResourceBoard
from roboarc.contracts.results import RunResult
from roboarc.contracts.workflow import Workflow, capability_nodes
from roboarc.errors import InvalidWorkflow, Stopped
from roboarc.event_log import EventLog
from roboarc.execution.frame import Rig
from roboarc.execution.run import Run, journal_of

DEFAULT_CLEANUP_MS = 2000
MAX_KEPT_BYTES = 256 * 2**20  # Of all finished runs together.


class RuntimeConfig(Struct, frozen=True, kw_only=True):
    cleanup_ms: int = DEFAULT_CLEANUP_MS
    keep_runs: int = 1000


class Runtime:
    """Made by `open_runtime`. Use it from the Trio thread only."""

    def __init__(
        self, rig: Rig, log: EventLog, config: RuntimeConfig, nursery: trio.Nursery
    ) -> None:
        self.profile = rig.profile
        self._log = log
        self._config = config
        self._rig = rig
        self._nursery = nursery
        self._runs: dict[str, Run] = {}
        self._active: dict[str, Run] = {}
        self._finished: deque[Run] = deque()
        self._kept_bytes = 0
        self._watchers: list[Callable[[Run], None]] = []
        self._closing = False

    def validate(
        self, workflow: Workflow, inputs: Mapping[str, Any] | None = None
    ) -> ValidationReport:
        return preflight.validate(workflow, self.profile, self._rig.settings, inputs)

    def compatibility(self, workflow: Workflow) -> CompatibilityReport:
        return preflight.check_compatibility(workflow, self.profile)

    def start(
        self,
        workflow: Workflow,
        inputs: Mapping[str, Any] | None = None,
        *,
        started_by: str = "python",
        lease_ms: int | None = None,
    ) -> Run:
        """Raises `InvalidWorkflow` or `Stopped`, and then nothing has been invoked."""
        if self._closing:
            raise Stopped("the host is shutting down")
        if self._rig.arbiter.stopped and not self._only_stops(workflow):
            raise Stopped("a stop-all is latched: nothing but a stop starts until it is resumed")
        report = self.validate(workflow, inputs or {})
        if not report.valid:
            raise InvalidWorkflow(report)
        run = Run(
            workflow,
            inputs or {},
            started_by=started_by,
            lease_ms=lease_ms,
            rig=self._rig,
            log=self._log,
            on_finish=self._retire,
        )
        self._runs[run.run_id] = self._active[run.run_id] = run
        self._nursery.start_soon(run._execute)
        for watcher in self._watchers:
            watcher(run)
        return run

    async def run(self, workflow: Workflow, inputs: Mapping[str, Any] | None = None) -> RunResult:
        """Start a run and wait for its end. If the wait is cancelled, so is the run."""
        run = self.start(workflow, inputs)
        try:
            return await run.result()
        finally:
            run.cancel("the caller's cancel scope")

    def get_run(self, run_id: str) -> Run | None:
        return self._runs.get(run_id)

    def list_runs(self) -> list[Run]:
        """Oldest first."""
        return list(self._runs.values())

    def active_runs(self) -> list[Run]:
        return list(self._active.values())

    def clear_finished_runs(self) -> int:
        """Release finished runs and their events. Returns how many there were."""
        count = len(self._finished)
        while self._finished:
            self._drop_oldest()
        return count

    def stop_all(self, by: str = "python") -> None:
        """Cancel every run, cut cleanups short, and start nothing more until `resume`."""
        self._rig.arbiter.latch(by)
        for run in self.active_runs():
            run._halt_now(f"stop-all by {by}", "a stop-all")

    def resume(self, by: str = "python") -> None:
        self._rig.arbiter.resume(by)

    def release(self, resource: str, by: str = "python") -> bool:
        """Lift a quarantine, after someone has looked at the robot. False if there was none."""
        return self._rig.arbiter.lift(resource, f"by {by}")

    def resources(self) -> ResourceBoard:
        return self._rig.arbiter.board()

    def on_start(self, watcher: Callable[[Run], None]) -> None:
        self._watchers.append(watcher)

    async def idle(self) -> None:
        while self._active:
            await next(iter(self._active.values())).result()

    async def _shut_down(self, by: str) -> None:
        self._closing = True
        for run in self.active_runs():
            run.cancel(by)
        await self.idle()

    def _retire(self, run: Run) -> None:
        del self._active[run.run_id]
        self._finished.append(run)
        self._kept_bytes += journal_of(run).size
        while len(self._finished) > self._config.keep_runs or self._kept_bytes > MAX_KEPT_BYTES:
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        run = self._finished.popleft()
        self._kept_bytes -= journal_of(run).size
        journal_of(run).stream.drop()
        del self._runs[run.run_id]

    def _only_stops(self, workflow: Workflow) -> bool:
        found = [self.profile.find(node.capability) for node in capability_nodes(workflow.workflow)]
        return bool(found) and all(capability and capability.stops for capability in found)


def log_of(runtime: Runtime) -> EventLog:
    """For the host's own parts. A function, so that it stays out of the public API."""
    return runtime._log
