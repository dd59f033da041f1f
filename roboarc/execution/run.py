"""One execution of a workflow, and the handle by which it is watched and cancelled."""

import os
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

import trio

from roboarc.contracts.events import Event, decode_event
from roboarc.contracts.results import RunResult, State
from roboarc.contracts.workflow import Workflow
from roboarc.event_log import EventLog
from roboarc.execution.frame import Frame, Rig
from roboarc.execution.interpreter import interpret
from roboarc.execution.journal import Journal
from roboarc.execution.outcome import Outcome, failed
from roboarc.preflight.values import with_defaults
from roboarc.stop_signal import StopSignal


class Run:
    """Made by `Runtime.start`."""

    def __init__(
        self,
        workflow: Workflow,
        inputs: Mapping[str, Any],
        *,
        started_by: str,
        lease_ms: int | None,
        rig: Rig,
        log: EventLog,
        on_finish: Callable[["Run"], None],
    ) -> None:
        self.run_id = "run-" + os.urandom(16).hex()
        self.workflow = workflow
        self.state = State.RUNNING
        self.outcome: RunResult | None = None
        self._rig = rig
        self._on_finish = on_finish
        self._inputs = with_defaults(workflow.inputs, inputs)
        self._journal = Journal(log, self.run_id)
        self._stop = StopSignal()
        self._halt = StopSignal()
        self._finished = trio.Event()
        self._lease_ms = lease_ms
        self._lease = trio.CancelScope()
        self.renew()
        started = {
            "workflow_id": workflow.id,
            "workflow_name": workflow.name,
            "profile_id": rig.profile.id,
            "state": self.state,
            "started_by": started_by,
            "cleanup_ms": rig.cleanup_ms,
            "inputs": self._inputs,
            "workflow": workflow,
        }
        self.started_at = self._journal.emit("run.started", None, started)

    @property
    def done(self) -> bool:
        return self.outcome is not None

    @property
    def last_seq(self) -> int:
        return self._journal.last_seq

    def cancel(self, by: str = "python") -> bool:
        """Ask the run to stop; `result` says whether it did. False if it is too late to ask."""
        if self.state is not State.RUNNING:
            return False
        self.state = State.CANCELING
        self._journal.emit("run.cancel_requested", None, {"state": self.state, "requested_by": by})
        self._stop.fire("run_cancel")
        return True

    def renew(self) -> bool:
        """Extend the run's lease. False if it has none, or if it is too late."""
        if self._lease_ms is None or self.done or self._lease.cancel_called:
            return False
        self._lease.deadline = trio.current_time() + self._lease_ms / 1000
        return True

    async def result(self) -> RunResult:
        await self._finished.wait()
        assert self.outcome is not None
        return self.outcome

    async def stream(self, after_seq: int = 0) -> AsyncIterator[Event]:
        """Each event after `after_seq`, replayed and then live, up to `run.finished`."""
        async for batch in self._journal.cursor(after_seq):
            for entry in batch.entries:
                if entry.kind == "event" and (event := decode_event(entry.payload)).seq > after_seq:
                    yield event

    def _halt_now(self, by: str, cause: str) -> None:
        self.cancel(by)
        self._halt.fire(cause)

    @trio.lowlevel.enable_ki_protection
    async def _execute(self) -> None:
        frame = Frame(
            rig=self._rig,
            journal=self._journal,
            interpret=interpret,
            cancel_run=self.cancel,
            values={f"inputs.{name}": value for name, value in self._inputs.items()},
            stop=self._stop,
            halt=self._halt,
        )
        try:
            async with trio.open_nursery() as nursery:
                if self._lease_ms is not None:
                    nursery.start_soon(self._watch_lease)
                ended = await frame.execute(self.workflow.workflow)
                nursery.cancel_scope.cancel()
                self._finish(ended)
        except BaseException as error:
            if not self.done:
                message = f"The run was broken off by {error!r}."
                self._finish(failed("internal_error", message, stop_confirmed=False))
            raise

    def _finish(self, ended: Outcome) -> None:
        self.state = ended.state
        self.outcome = RunResult(
            run_id=self.run_id,
            workflow_id=self.workflow.id,
            profile_id=self._rig.profile.id,
            state=ended.state,
            error=ended.error,
            started_at=self.started_at,
            finished_at=self._journal.emit("run.finished", None, ended.summary()),
        )
        self._journal.stream.close()
        self._on_finish(self)
        self._finished.set()

    async def _watch_lease(self) -> None:
        with self._lease:
            await trio.sleep_forever()
        self._halt_now("lease_expired", "an expired lease")


def journal_of(run: Run) -> Journal:
    """For the host's own parts. A function, so that it stays out of the public API."""
    return run._journal
