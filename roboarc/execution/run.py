"""One execution of a workflow, and the handle by which it is watched and cancelled."""

from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

import trio

from roboarc.arbiter import Place
from roboarc.contracts.events import Event, EventType, decode_event
from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.resources import Owner, quarantine_message
from roboarc.contracts.results import RunResult, State
from roboarc.contracts.values import INPUTS, Values
from roboarc.contracts.workflow import Workflow
from roboarc.execution import faults, verdicts
from roboarc.execution.frame import Frame
from roboarc.execution.interpreter import interpret
from roboarc.execution.journal import RunJournal
from roboarc.execution.mission import Mission
from roboarc.execution.outcome import Outcome, failed
from roboarc.execution.pause import Pause
from roboarc.execution.rig import Rig
from roboarc.stop_signal import StopSignal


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
        rig: Rig,
        journal: RunJournal,
        on_finish: Callable[["Run"], None],
    ) -> None:
        self.run_id = journal.run_id
        self.workflow = workflow
        self.state = State.RUNNING
        self.started_at = ""
        self.outcome: RunResult | None = None
        self._rig = rig
        self._on_finish = on_finish
        self._inputs = with_defaults(workflow.inputs, inputs)
        self._values = Values({INPUTS: self._inputs})
        self._journal = journal
        self._stop = StopSignal()
        self._halt = StopSignal()
        self._finished = trio.Event()
        self._lease_ms = lease_ms
        self._lease = trio.CancelScope()
        self.renew()
        self._pause = Pause(self._tell_of_the_pause)
        self._turn = trio.Event()
        self._place: Place | None = None
        if mission:
            self._place = Place(
                self.run_id, mission.holds, mission.needs, mission.priority, self._interrupt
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
        """Ask the run to stop; `result` says whether it did. False if it is too late to ask."""
        if self.done or self.state is State.CANCELING or self._left_for_the_next_host:
            return False
        self._become(State.CANCELING, "run.cancel_requested", requested_by=by)
        self._stop.fire("run_cancel")
        return True

    def pause(self, by: str = "python") -> bool:
        """Ask the run to pause. It is `pausing` until it has been seen to stand still.

        False unless it was running or queued.
        """
        if self.state is State.QUEUED and self._place:
            self._become(State.PAUSED, "run.paused", requested_by=by)
            self._rig.arbiter.dequeue(self._place)
        elif self.state is State.RUNNING:
            self._become(State.PAUSING, "run.pausing", requested_by=by)
            self._pause.request()
        else:
            return False
        return True

    def continue_(self, by: str = "python") -> bool:
        """Let a paused run go on, or back to its place in the queue. False if it was not paused.

        Raises `Stopped` if it has yet to begin, and could not be started now.
        """
        if self.state not in (State.PAUSING, State.PAUSED) or self._left_for_the_next_host:
            return False
        if self._place and not self._place.admitted:
            self._rig.arbiter.check_start(self._place.needs)
            self._become(State.QUEUED, "run.continued", requested_by=by)
            self._rig.arbiter.enqueue(self._place)
        else:
            self._become(State.RUNNING, "run.continued", requested_by=by)
            self._pause.lift()
        return True

    def renew(self) -> bool:
        """Extend the run's lease. False if it has none, or if it is too late."""
        if self._lease_ms is None or self.done or self._lease.cancel_called:
            return False
        self._lease.deadline = trio.current_time() + self._lease_ms / 1000
        return True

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

    def _begin(self, started_by: str) -> None:
        of_a_mission: dict[str, object] = {}
        if place := self._place:
            self._rig.arbiter.enqueue(place)
            place.on_change = self._hear_from_the_queue
            self.state = State.RUNNING if place.admitted else State.QUEUED
            of_a_mission = {"priority": place.priority, "holds": place.resources}
            if self._lease_ms is not None:
                of_a_mission["lease_ms"] = self._lease_ms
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
        self.started_at = self._journal.emit("run.started", None, started | of_a_mission)

    def _come_back(self, started_at: str, arrival: int, wake: Callable[["Run"], None]) -> None:
        """In place of `_begin`. It has no task until it is continued or cancelled, and so woken."""
        assert self._place is not None
        self.state, self.started_at, self._wake = State.PAUSED, started_at, wake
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

    def _tell_of_the_pause(self) -> None:
        if self.state is State.PAUSING and self._pause.reached:
            self._become(State.PAUSED, "run.paused")
        elif self.state is State.PAUSED:  # A guard has tripped, say, and a cleanup may follow.
            self._become(State.PAUSING, "run.pausing")

    def _interrupt(self, by: Owner, reason: str) -> None:
        self.cancel(verdicts.interruption(by, reason))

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
            version=self.workflow.workflow_schema_version,
            values=self._values,
            stop=self._stop,
            halt=self._halt,
            pause=self._pause,
        )
        try:
            async with trio.open_nursery() as nursery:
                if self._lease_ms is not None:
                    nursery.start_soon(self._watch_lease)
                if self._place and not self._place.admitted:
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
        if self._place:
            self._rig.arbiter.dequeue(self._place)
        self._on_finish(self)
        self._finished.set()

    async def _watch_lease(self) -> None:
        with self._lease:
            await trio.sleep_forever()
        self._halt_now("lease_expired", "an expired lease")
