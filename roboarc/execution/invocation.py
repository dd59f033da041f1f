"""One call of a capability, from its claim to an end that was observed, or is said not to be."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import msgspec
import trio
from msgspec.structs import asdict

from roboarc.arbiter import Claim, Phase
from roboarc.contracts.base import encode
from roboarc.contracts.events import format_time
from roboarc.contracts.manifest import Manifest
from roboarc.contracts.results import CapabilityResult, Disposition, ErrorInfo, State
from roboarc.contracts.status import WHOLE_ROBOT, Owner, Quarantine, quarantine_message
from roboarc.contracts.text import quote
from roboarc.contracts.workflow import CapabilityNode
from roboarc.execution import faults
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import CANCELED, Outcome, failed
from roboarc.execution.services import WriteAhead, not_written
from roboarc.robot.handlers import Context, Invocation
from roboarc.robot.profile import Capability
from roboarc.support.clock import settle, unix_time
from roboarc.support.stop_signal import StopSignal
from roboarc.support.tasks import ungrouped
from roboarc.workflow.values import check_values


class StepInvocation:
    """The node's task runs `run`. The handler has a task of its own, which is never interrupted."""

    def __init__(
        self,
        node: CapabilityNode,
        frame: Frame,
        capability: Capability,
        manifest: Manifest,
        resources: Sequence[str],
        timeout_ms: int,
    ) -> None:
        self.phase = Phase.QUEUED
        self.owner = Owner(frame.journal.run_id, node.id, "inv-" + os.urandom(16).hex())
        self.manifest = manifest
        self.stops = capability.stops
        self.resources = resources
        self.timeout_ms = timeout_ms
        self.cleanup_s = frame.rig.cleanup_ms / 1000
        self.cancel = StopSignal()  # Tells the handler of STOPPING, as `detach` does of DETACHED.
        self.detach = StopSignal()
        cancellable = manifest.execution.cancellable
        self.disposition: Disposition | None = (
            Disposition.ACCEPTED if cancellable else Disposition.UNSUPPORTED
        )
        self.cancel_delivered = False
        self.cancel_failed = False
        self.only_paused = False  # A pause asked it to stop, and nothing else has.
        self._sees_rest = capability.stops and not capability.caveat
        self._resumable = capability.resumable and cancellable
        self._node = node
        self._frame = frame
        self._arbiter = frame.rig.arbiter
        self._ledger = frame.rig.ledger
        self._handler = frame.rig.handlers[capability]
        self._cleanup_deadline = 0.0
        self._patience: trio.CancelScope | None = None
        self._answered = trio.Event()
        self._answer: CapabilityResult | BaseException | None = None
        self._doubt: Quarantine | None = None
        self._work: Invocation | None = None
        self._is_asking_again = False
        self._stops_before = self._arbiter.stops
        # What an unconfirmed end or a crash would put in quarantine.
        self._at_stake = resources or (
            [WHOLE_ROBOT] if capability in frame.rig.of_the_robot else []
        )

    # The node's side

    async def run(self, args: dict[str, Any]) -> Outcome:
        try:
            outcome = await self._supervise(args)
        except BaseException as error:  # The run's own task is dying; the robot is still told.
            self.request_cancel("run_cancel")
            self._give_up(raised(self, error))
            raise
        if outcome.error is not None and outcome.unconfirmed:
            self._give_up(outcome.error)
            await trio.lowlevel.checkpoint()  # The adapter's detach() begins before the node ends.
        else:
            self._end()
        return outcome

    def request_cancel(self, reason: str) -> None:
        """Starts the one cleanup deadline that covers all that follows."""
        if self.cancel.reason is None and self._is_open and not self._answered.is_set():
            if self.phase is Phase.ACTIVE:
                self.phase = Phase.STOPPING
            self._cleanup_deadline = trio.current_time() + self.cleanup_s
            if self._patience:  # Waking the node's task would only delay the adapter's.
                self._patience.deadline = self._cleanup_deadline
            data = {"state": "canceling", "reason": reason}
            self._frame.emit("node.cancel_requested", self._node, data)
            self.cancel.fire(reason)

    def request_pause(self, reason: str) -> None:
        """Work that cannot be taken up again runs to its end, once it has been called."""
        may_stop = self._resumable or self.phase is Phase.QUEUED
        if may_stop and not self.stops and self.cancel.reason is None:
            self.request_cancel(reason)
            self.only_paused = self.cancel.reason is not None

    def ask_again(self) -> None:
        """Ask work that has not stopped to do so once more, if there is a handle to ask."""
        if self._work is not None and not self.stops and not self._is_asking_again:
            self._is_asking_again = True
            self._frame.rig.nursery.start_soon(self._ask_again, self._work)

    @trio.lowlevel.enable_ki_protection
    async def _ask_again(self, work: Invocation) -> None:
        await pass_on_cancel(self, work)
        self._is_asking_again = False

    async def _supervise(self, args: dict[str, Any]) -> Outcome:
        deadline = trio.current_time() + self.timeout_ms / 1000
        if (self.resources or self.stops) and (refusal := await self._take_turn(deadline)):
            return refusal
        if self._ledger and (refusal := await self._write_ahead(self._ledger, deadline)):
            return refusal
        self._frame.rig.nursery.start_soon(self._call_handler, args)
        # Two passes at most. An instant step is over by then, and is a fifth cheaper for it.
        while self.phase is Phase.QUEUED and not self._answered.is_set():
            await trio.lowlevel.cancel_shielded_checkpoint()
        if not self._answered.is_set():
            await self._await_answer(deadline)
        return self._verdict()

    async def _await_answer(self, deadline: float) -> None:
        if self.cancel.reason is None:
            with trio.move_on_at(deadline) as self._patience:
                await self._answered.wait()
            await self._time_out_unless_answered()
        if not self._answered.is_set():
            with trio.move_on_at(self._cleanup_deadline):
                await self._answered.wait()
        if not self._answered.is_set():
            await settle()  # An answer at the deadline itself is in time.

    async def _take_turn(self, deadline: float) -> Outcome | None:
        """None once it has its resources."""
        if self.stops:
            self._arbiter.preempt(self.owner, self.resources)
            return None
        self._arbiter.request(claim := Claim(self.owner, self.resources, self._interrupt))
        if not claim.decided.is_set():
            holders = {name: self._arbiter.holder(name) for name in self.resources}
            message = f"Waiting for {', '.join(self.resources)}"
            self.report("log", {"level": "info", "message": message, "fields": holders})
            with self.cancel.move_on(deadline) as waiting:
                await claim.decided.wait()
            if waiting.cancelled_caught:
                await self._time_out_unless_answered()
                return never_started(self)
        return quarantined(*claim.refusal) if claim.refusal else None

    async def _write_ahead(self, ledger: WriteAhead, deadline: float) -> Outcome | None:
        """None once a crash would no longer hide that it was called."""
        if self.stops or self._frame.cleanup_deadline is not None:
            ledger.may_move(self.owner, self._at_stake)  # Its `ensure` has waited for a cleanup.
            return None
        with self.cancel.move_on(deadline):
            problem = await ledger.write_ahead(self.owner, self._at_stake)
            return not_written(self._node.id, problem) if problem else None
        await self._time_out_unless_answered()
        return never_started(self)

    def _interrupt(self, by: Owner, reason: str) -> None:
        self.only_paused = False
        if by.run_id != self.owner.run_id:  # Or this run would go on to its next step.
            self._frame.cancel_run(interruption(by, reason))
        self.request_cancel(reason)

    async def _time_out_unless_answered(self) -> None:
        if not self._answered.is_set() and self.cancel.reason is None:
            await settle()  # A ready result beats a cancel, which beats the deadline.
            self.request_cancel("timeout")

    def _verdict(self) -> Outcome:
        if self.phase is Phase.QUEUED:
            return never_started(self) if self.cancel.reason == "timeout" else CANCELED
        if self._answer is None:
            return incomplete(self)
        if isinstance(self._answer, CapabilityResult):
            return observed(self, self._answer)
        error = raised(self, self._answer)
        details = {**error.details, "traceback": faults.traceback_of(self._answer)}
        self._frame.emit("error", self._node, asdict(error) | {"details": details})
        return Outcome(State.FAILED, error=error)

    def _end(self) -> None:
        was_called, self.phase = self.phase is not Phase.QUEUED, Phase.ENDED
        if self.resources or self.stops:
            if self._sees_rest and was_called:
                self._arbiter.saw_rest(self.owner)
            elif was_called and not self.stops:
                self._arbiter.outdate_vouching(self.resources)
            self._arbiter.leave(self.owner)
        self._settle()

    def _give_up(self, error: ErrorInfo) -> None:
        if self.phase is Phase.QUEUED:
            self._end()
            return
        goal_in_flight, self.phase = self.phase is Phase.STARTING, Phase.DETACHED
        owner, now = self.owner, format_time(unix_time())
        self._doubt = Quarantine(
            owner.run_id, owner.node_id, owner.invocation_id, error.code, error.message, now
        )
        self._quarantine(self._doubt)
        if not goal_in_flight:  # Or a release might come before that goal moves the robot.
            self._settle()
        self.detach.fire(error.code)

    def _quarantine(self, doubt: Quarantine) -> None:
        self._frame.rig.detached[doubt] = self
        self._arbiter.quarantine(self._at_stake, doubt)

    def _settle(self) -> None:
        if self._ledger:
            self._ledger.settled(self.owner)

    @property
    def _is_open(self) -> bool:
        return self.phase not in (Phase.DETACHED, Phase.ENDED)

    # The handler's side, reached through its context. What it says after its node's end is dropped.

    @trio.lowlevel.enable_ki_protection
    async def _call_handler(self, args: dict[str, Any]) -> None:
        self._frame.catch_up()  # A reading or a lease may have grown too old in this very turn.
        if self.cancel.reason is None:  # Or it was cancelled before the start, and is never called.
            self.phase = Phase.ACTIVE
            self._frame.rig.in_adapter.add(self)
            try:
                self._answer = checked(await self._handler(args, Context(self)))
            except BaseException as error:  # Even SystemExit ends only this step.
                self._answer = error
                if not isinstance(faults.first_of(error), LetGo | trio.Cancelled):
                    self.report_fault("the adapter", error)
            self._frame.rig.in_adapter.remove(self)
        self._answered.set()
        if isinstance(self._answer, CapabilityResult) and shows_rest(self, self._answer):
            self.confirm_stopped()

    @contextmanager
    def starting(self) -> Iterator[None]:
        if self.manifest.execution.cancellable:
            self.disposition = None
        if self._is_open:
            self.phase = Phase.STARTING
        self._arbiter.goal_sent(self.owner, self._at_stake)
        try:
            yield
        finally:
            self._arbiter.goal_landed(self.owner)
            if self._doubt is not None:  # Whatever lifted its quarantine knew nothing of this goal.
                self.phase = Phase.DETACHED
                self._quarantine(self._doubt)
                self._settle()
            elif self._is_open:
                self.phase = Phase.ACTIVE if self.cancel.reason is None else Phase.STOPPING

    async def follow(self, work: Invocation, keep_watching: bool) -> CapabilityResult:
        self._work = work
        return await follow(self, work, keep_watching)

    def confirm_stopped(self) -> None:
        if self._doubt is not None:
            self.phase = Phase.ENDED
            self._arbiter.saw_end(self._at_stake, self._doubt)

    def is_revoked(self) -> bool:
        halts = (self._frame.halt, *self._frame.outer_halts)
        return self._arbiter.stops != self._stops_before or any(halt.reason for halt in halts)

    async def quarantine_lifted(self) -> None:
        await self.detach.wait()
        assert self._doubt is not None
        await self._arbiter.lifted(self._doubt)

    def report(self, kind: Literal["capability.progress", "log"], data: dict[str, Any]) -> None:
        if self._is_open:
            data = {"invocation_id": self.owner.invocation_id, **data, **self._frame.laps}
            self._frame.journal.emit_detail(kind, self.owner.node_id, data)

    def record(self, kind: str, data: Mapping[str, Any]) -> None:
        if self._is_open:
            self._frame.journal.record(kind, self.owner.node_id, self.owner.invocation_id, data)

    def report_fault(self, who: str, error: BaseException) -> None:
        faults.tell(self._frame.rig.log, f"{who} raised, in node {self.owner.node_id!r}", error)


# Follows native work that has been started: waits for its end, and passes a cancel on to it.


class LetGo(Exception):
    """The work is watched no longer, and gave no result."""


async def follow(step: "StepInvocation", work: Invocation, keep_watching: bool) -> CapabilityResult:
    must_stop = StopSignal()
    with step.cancel.listening(must_stop.fire):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_relay_cancel, step, work, must_stop)
            try:
                result = await _result(step, work, keep_watching)
            except BaseException as error:
                fault = error
                must_stop.fire("fault")  # Nobody is watching the work now, so try to end it.
            else:
                nursery.cancel_scope.cancel()
                return result
    raise fault


@trio.lowlevel.enable_ki_protection
async def _relay_cancel(step: "StepInvocation", work: Invocation, must_stop: StopSignal) -> None:
    await must_stop.wait()
    await pass_on_cancel(step, work)


async def pass_on_cancel(step: "StepInvocation", work: Invocation) -> None:
    """Ask the work to stop, and wait for its answer for one cleanup deadline at most."""
    step.cancel_failed = False
    with trio.move_on_after(step.cleanup_s):
        try:
            step.disposition = Disposition(await work.request_cancel())
            step.cancel_delivered = True
        except trio.Cancelled:
            raise
        except BaseException as error:  # The result may yet arrive, and would be the truth.
            step.cancel_failed = True
            message = f"the cancel request raised {type(error).__name__}: {faults.text_of(error)}"
            fields = {"traceback": faults.traceback_of(error)}
            step.report("log", {"level": "error", "message": message, "fields": fields})
            step.report_fault("the cancel request", error)


async def _result(
    step: "StepInvocation", work: Invocation, keep_watching: bool
) -> CapabilityResult:
    if keep_watching:
        if result := await _result_while_it_matters(step, work):
            return result
    else:
        # Work that appears only after the run gave up still gets the time to be cancelled.
        is_late = step.detach.reason is not None
        with trio.move_on_after(step.cleanup_s) if is_late else step.detach.move_on():
            return await work.result()
    with trio.move_on_after(step.cleanup_s):
        await work.detach()
    raise LetGo


async def _result_while_it_matters(
    step: "StepInvocation", work: Invocation
) -> CapabilityResult | None:
    """After a detach, a late result is worth waiting for only while it could lift a quarantine."""

    async def end_with_the_quarantine() -> None:
        await step.quarantine_lifted()
        watching.cancel_scope.cancel()

    with ungrouped():
        async with trio.open_nursery() as watching:
            watching.start_soon(end_with_the_quarantine)
            result = await work.result()
            watching.cancel_scope.cancel()
            return result
    return None


# The outcome of an invocation, from what was and was not observed.

_STATES = {
    "success": State.SUCCEEDED,
    "failure": State.FAILED,
    "canceled": State.CANCELED,
    "timeout": State.TIMED_OUT,
}
_decode_result = msgspec.json.Decoder(CapabilityResult).decode


def checked(result: object) -> CapabilityResult:
    """A handler's answer as plain JSON data of our own. Raises if it is no terminal result."""
    if not isinstance(result, CapabilityResult):
        raise TypeError(f"the handler returned {quote(result)}, not a CapabilityResult")
    if result.error is not None and result.error.unconfirmed:
        raise RuntimeError(result.error.message)
    return _decode_result(encode(result))


def shows_rest(step: "StepInvocation", result: CapabilityResult) -> bool:
    """Any result ends a motion. But a stop that did not succeed has not seen the robot at rest."""
    return not step.stops or result.status == "success"


def observed(step: "StepInvocation", result: CapabilityResult) -> Outcome:
    if not shows_rest(step, result):
        return _stop_failed(step, result)
    if step.cancel.reason == "timeout":
        return _timed_out(step, disposition=step.disposition, terminal_status=result.status)
    if result.status == "success" and (
        issues := check_values(step.manifest.outputs, result.output, "output", step.owner.node_id)
    ):
        message = f"{step.manifest.ref} broke its manifest. {issues[0].message}"
        return failed("adapter_contract_violation", message, issues=issues)
    return Outcome(_STATES[result.status], result.output, result.error)


def never_started(step: "StepInvocation") -> Outcome:
    """It was still waiting for its resources."""
    if step.cancel.reason == "timeout":
        return _timed_out(step, disposition=None, terminal_status=None, waiting_for=step.resources)
    return CANCELED


def quarantined(resource: str, cause: Quarantine) -> Outcome:
    message = quarantine_message(resource, cause)
    return failed("resource_quarantined", message, resource=resource, cause=cause)


def incomplete(step: "StepInvocation") -> Outcome:
    timed_out = step.cancel.reason == "timeout"
    message = (
        f"Node {step.owner.node_id!r} was asked to stop{' at its deadline' if timed_out else ''},"
        f" and no end was seen within {step.cleanup_s * 1000:.0f} ms."
    )
    details = {"disposition": step.disposition, **_unconfirmed(step)}
    if timed_out:
        details["timeout_ms"] = step.timeout_ms
    return failed("cancellation_incomplete", message, **details)


def raised(step: "StepInvocation", error: BaseException) -> ErrorInfo:
    error = faults.first_of(error)
    name, text = type(error).__name__, faults.text_of(error)
    message = f"The adapter raised {name} in node {step.owner.node_id!r}: {text.rstrip('.')}."
    details = {"exception_type": name, "message": text, **_unconfirmed(step)}
    return ErrorInfo("internal_error", message, details)


def interruption(by: Owner, reason: str) -> str:
    """Who cancelled a run, when it was another run's step."""
    what = "stop capability" if reason == "stop_capability" else "the unconfirmed step"
    return f"{what} {by.node_id!r} of {by.run_id}"


def _stop_failed(step: "StepInvocation", result: CapabilityResult) -> Outcome:
    error = result.error or ErrorInfo("cancellation_incomplete", "it was cancelled first.")
    message = f"The stop {step.owner.node_id!r} did not see the robot at rest: {error.message}"
    return failed(error.code, message, **error.details | _unconfirmed(step))


def _unconfirmed(step: "StepInvocation") -> dict[str, Any]:
    return {
        "stop_confirmed": False,
        "node_id": step.owner.node_id,
        "resources": list(step.resources),
    }


def _timed_out(step: "StepInvocation", **details: Any) -> Outcome:
    message = f"Node {step.owner.node_id!r} passed its deadline of {step.timeout_ms} ms."
    return Outcome(State.TIMED_OUT, error=ErrorInfo("capability_timeout", message, details))
