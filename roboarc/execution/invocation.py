"""One call of a capability, and the protocol by which it is stopped.

It claims its resources, is written to the store, and calls the handler. A cancel is passed on to
the handler, and then one cleanup deadline runs. If no end is seen by then, the invocation is
detached: its resources go into quarantine, and the node ends as unconfirmed.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from typing import Any

import msgspec
import trio

from roboarc.arbiter import Claim
from roboarc.contracts.base import encode
from roboarc.contracts.events import format_time
from roboarc.contracts.floats import all_unwidened
from roboarc.contracts.manifest import Manifest
from roboarc.contracts.payloads import (
    AdapterRaised,
    CapabilityProgress,
    LogLine,
    NodeCancelRequested,
)
from roboarc.contracts.results import CapabilityResult, Disposition, ErrorInfo, State
from roboarc.contracts.status import WHOLE_ROBOT, Owner, Quarantine, quarantine_message
from roboarc.contracts.text import quote
from roboarc.contracts.workflow import CapabilityNode
from roboarc.execution import faults
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import CANCELED, Outcome, failed
from roboarc.execution.services import WriteAhead, not_written
from roboarc.robot.handlers import Context, EndNotSeen, Invocation
from roboarc.robot.profile import Capability
from roboarc.support.clock import settle, unix_time
from roboarc.support.stop_signal import StopSignal
from roboarc.support.tasks import ungrouped
from roboarc.workflow.values import check_values

_ids = random.Random()  # Not the shared one, which a user's program may seed.


class Phase(Enum):
    """Where an invocation is. From STARTING to DETACHED, its resources may be moving."""

    QUEUED = auto()
    """The adapter has not been called."""
    STARTING = auto()
    """A goal is on its way to the robot. A cancel waits for it to land."""
    ACTIVE = auto()
    STOPPING = auto()
    """It has been asked to stop, and its cleanup deadline is running."""
    DETACHED = auto()
    """Its node has ended with no end observed, so its resources are in quarantine."""
    ENDED = auto()
    """It was seen to end, or was never called."""


class StepInvocation:
    """Supervises one call of a capability.

    The node's task runs `run`. The handler has a task of its own, which Trio never cancels, so
    that it can see the robot stop even after the node has given up.
    """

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
        self.owner = Owner(frame.journal.run_id, node.id, f"inv-{_ids.getrandbits(128):032x}")
        self.manifest = manifest
        self.stops = capability.stops
        self.may_move = capability.may_move
        self.resources = resources
        self.timeout_ms = timeout_ms
        self.cleanup_s = frame.services.cleanup_ms / 1000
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
        self._arbiter = frame.services.arbiter
        self._store = frame.services.store
        self._handler = frame.services.handlers[capability]
        self._cleanup_deadline = 0.0
        self._waiting: trio.CancelScope | None = None
        self._answered = trio.Event()
        self._answer: CapabilityResult | BaseException | None = None
        self._quarantine_cause: Quarantine | None = None
        self._work: Invocation | None = None
        self._is_asking_again = False
        self._stops_before = self._arbiter.stops
        # What an unconfirmed end or a crash would put in quarantine.
        self._at_stake = resources or (
            [WHOLE_ROBOT] if capability in frame.services.robot_capabilities else []
        )

    # The node's side

    async def run(self, args: dict[str, Any]) -> Outcome:
        """Call the capability, and return the outcome once it has ended or been given up."""
        try:
            outcome = await self._supervise(args)
        except BaseException as error:  # The run's own task is dying, but the robot is still told.
            self.request_cancel("run_cancel")
            self._give_up(_raised(self, error))
            raise
        if outcome.error is not None and outcome.unconfirmed:
            self._give_up(outcome.error)
            await trio.lowlevel.checkpoint()  # The adapter's detach() begins before the node ends.
        else:
            self._end()
        return outcome

    def request_cancel(self, reason: str) -> None:
        """Ask the handler to stop, and start the cleanup deadline that covers all that follows."""
        if self.cancel.reason is None and self._is_open and not self._answered.is_set():
            if self.phase is Phase.ACTIVE:
                self.phase = Phase.STOPPING
            self._cleanup_deadline = trio.current_time() + self.cleanup_s
            if self._waiting:  # Waking the node's task would only delay the adapter's.
                self._waiting.deadline = self._cleanup_deadline
            self._frame.emit(self._node, NodeCancelRequested(State.CANCELING, reason))
            self.cancel.fire(reason)

    def request_pause(self, reason: str) -> None:
        """Ask the work to stop for a pause, if it is resumable or has yet to be called."""
        may_stop = self._resumable or self.phase is Phase.QUEUED
        if may_stop and not self.stops and self.cancel.reason is None:
            self.request_cancel(reason)
            self.only_paused = self.cancel.reason is not None

    @property
    def ignored_a_cancel(self) -> bool:
        """Whether it is detached, or its cancel request raised."""
        return self.phase is Phase.DETACHED or self.cancel_failed

    def cancel_again(self) -> None:
        """Ask work that has not stopped to do so once more, if the handler has given a handle."""
        if self._work is not None and not self.stops and not self._is_asking_again:
            self._is_asking_again = True
            self._frame.services.nursery.start_soon(self._cancel_again, self._work)

    @trio.lowlevel.enable_ki_protection
    async def _cancel_again(self, work: Invocation) -> None:
        await _pass_on_cancel(self, work)
        self._is_asking_again = False

    async def _supervise(self, args: dict[str, Any]) -> Outcome:
        """Claim the resources, write ahead, start the handler, and wait for its answer."""
        deadline = trio.current_time() + self.timeout_ms / 1000
        if (self.resources or self.stops) and (refusal := await self._claim_resources(deadline)):
            return refusal
        if self._store:
            time_left = deadline - trio.current_time()
            if refusal := await self._write_ahead(self._store):
                return refusal
            deadline = trio.current_time() + time_left  # The disk's time is not the step's.
        self._frame.services.nursery.start_soon(self._call_handler, args)
        # This takes two passes at most. An instant step has ended by then, and never waits below.
        while self.phase is Phase.QUEUED and not self._answered.is_set():
            await trio.lowlevel.cancel_shielded_checkpoint()
        if not self._answered.is_set():
            await self._await_answer(deadline)
        return self._outcome()

    async def _await_answer(self, deadline: float) -> None:
        """Wait for the handler until the deadline or a cancel, then for one cleanup deadline."""
        if self.cancel.reason is None:
            with trio.move_on_at(deadline) as self._waiting:
                await self._answered.wait()
            await self._time_out_unless_answered()
        if not self._answered.is_set():
            with trio.move_on_at(self._cleanup_deadline):
                await self._answered.wait()
        if not self._answered.is_set():
            await settle()  # An answer at the deadline itself is in time.

    async def _claim_resources(self, deadline: float) -> Outcome | None:
        """Wait for the resources. Return the node's outcome if it does not get them."""
        if self.stops:
            self._arbiter.preempt(self.owner, self.resources)
            return None
        self._arbiter.request(claim := Claim(self.owner, self.resources, self._interrupt))
        if not claim.decided.is_set():
            holders = {name: self._arbiter.holder(name) for name in self.resources}
            message = f"Waiting for {', '.join(self.resources)}"
            self.log("info", message, holders)
            with self.cancel.move_on(deadline) as waiting:
                await claim.decided.wait()
            if waiting.cancelled_caught:
                await self._time_out_unless_answered()
                return _never_started(self)
        return _quarantined(*claim.refusal) if claim.refusal else None

    async def _write_ahead(self, store: WriteAhead) -> Outcome | None:
        """Record the call on disk before it is made. Return the node's outcome if that fails."""
        if not self._waits_for_the_disk(store):
            store.may_move(self.owner, self._at_stake)
            return None
        with self.cancel.move_on():
            problem = await store.write_ahead(self.owner, self._at_stake)
            return not_written(self._node.id, problem) if problem else None
        return _never_started(self)

    def _waits_for_the_disk(self, store: WriteAhead) -> bool:
        """Return whether a crash must not hide this call."""
        if self.stops or self._frame.ensure_deadline is not None:
            return False  # A cleanup's `ensure` has waited for it.
        is_harmless = self._resumable and not self._at_stake
        return not (is_harmless and store.has_begun(self.owner.run_id))

    def _interrupt(self, by: Owner, reason: str) -> None:
        """Stop, because a stop capability or a quarantine needs one of the resources."""
        self.only_paused = False
        if by.run_id != self.owner.run_id:  # Otherwise this run would go on to its next step.
            self._frame.cancel_run(describe_interrupter(by, reason))
        self.request_cancel(reason)

    async def _time_out_unless_answered(self) -> None:
        if not self._answered.is_set() and self.cancel.reason is None:
            await settle()  # A ready result beats a cancel, which beats the deadline.
            self.request_cancel("timeout")

    def _outcome(self) -> Outcome:
        """Return the outcome, from the handler's answer or from the lack of one."""
        if self.phase is Phase.QUEUED:
            return _never_started(self) if self.cancel.reason == "timeout" else CANCELED
        if self._answer is None:
            return _incomplete(self)
        if isinstance(self._answer, CapabilityResult):
            return _observed(self, self._answer)
        if isinstance(unseen := self._answer, EndNotSeen):
            details = {"reason": unseen.reason, **_unconfirmed(self)}
            return failed("capability_failed", str(unseen), **details)
        error = _raised(self, self._answer)
        details = {**error.details, "traceback": faults.traceback_of(self._answer)}
        self._frame.emit(self._node, AdapterRaised(error.code, error.message, details))
        return Outcome(State.FAILED, error=error)

    def _end(self) -> None:
        """Free the resources, after an end that was seen or a call that was never made."""
        was_called, self.phase = self.phase is not Phase.QUEUED, Phase.ENDED
        if self.resources or self.stops:
            if self._sees_rest and was_called:
                self._arbiter.saw_rest(self.owner)
            elif was_called and not self.stops:
                self._arbiter.outdate_vouching(self.resources)
            self._arbiter.leave(self.owner)
        self._settle()

    def _give_up(self, error: ErrorInfo) -> None:
        """Detach the work, and pass its resources into quarantine."""
        if self.phase is Phase.QUEUED:
            self._end()
            return
        goal_in_flight, self.phase = self.phase is Phase.STARTING, Phase.DETACHED
        owner, now = self.owner, format_time(unix_time())
        self._quarantine_cause = Quarantine(
            owner.run_id, owner.node_id, owner.invocation_id, error.code, error.message, now
        )
        self._quarantine(self._quarantine_cause)
        if not goal_in_flight:  # Otherwise a release could come before that goal moves the robot.
            self._settle()
        self.detach.fire(error.code)

    def _quarantine(self, cause: Quarantine) -> None:
        self._frame.services.detached[cause] = self
        self._arbiter.quarantine(self._at_stake, cause)

    def _settle(self) -> None:
        """Tell the store that a crash need no longer put the resources in quarantine."""
        if self._store:
            self._store.settled(self.owner)

    @property
    def _is_open(self) -> bool:
        return self.phase not in (Phase.DETACHED, Phase.ENDED)

    # The handler's side, reached through its `Context`. What it says after its node ends is lost.

    @trio.lowlevel.enable_ki_protection
    async def _call_handler(self, args: dict[str, Any]) -> None:
        self._frame.catch_up()  # A reading or a lease may have expired in this very instant.
        if self.cancel.reason is None:  # One that was cancelled before its start is never called.
            self.phase = Phase.ACTIVE
            self._frame.services.in_adapter.add(self)
            try:
                self._answer = _checked(await self._handler(args, Context(self)))
            except BaseException as error:  # Even SystemExit ends only this step.
                self._answer = error
                if not isinstance(faults.first_of(error), LetGo | EndNotSeen | trio.Cancelled):
                    self.report_fault("the adapter", error)
            self._frame.services.in_adapter.remove(self)
        self._answered.set()
        if isinstance(self._answer, CapabilityResult) and _shows_rest(self, self._answer):
            self.confirm_stopped()

    @contextmanager
    def starting(self) -> Iterator[None]:
        """Mark the time in which a goal is on its way to the robot, where no stop can reach it."""
        if self.manifest.execution.cancellable:
            self.disposition = None
        if self._is_open:
            self.phase = Phase.STARTING
        self._arbiter.goal_sent(self.owner, self._at_stake)
        try:
            yield
        finally:
            self._arbiter.goal_landed(self.owner)
            if self._quarantine_cause is not None:
                # Whatever lifted its quarantine knew nothing of this goal.
                self.phase = Phase.DETACHED
                self._quarantine(self._quarantine_cause)
                self._settle()
            elif self._is_open:
                self.phase = Phase.ACTIVE if self.cancel.reason is None else Phase.STOPPING

    async def follow(self, work: Invocation, keep_watching: bool) -> CapabilityResult:
        self._work = work
        return await _follow(self, work, keep_watching)

    def confirm_stopped(self) -> None:
        """Lift the quarantine that this invocation caused, now that its end has been seen."""
        if self._quarantine_cause is not None:
            self.phase = Phase.ENDED
            self._arbiter.saw_end(self._at_stake, self._quarantine_cause)

    def is_revoked(self) -> bool:
        """Return whether a stop-all or a halt has come since this invocation was made."""
        halts = (self._frame.halt, *self._frame.outer_halts)
        return self._arbiter.stops != self._stops_before or any(halt.reason for halt in halts)

    async def quarantine_lifted(self) -> None:
        """Wait until the invocation has been detached, and its quarantine has been lifted."""
        await self.detach.wait()
        assert self._quarantine_cause is not None
        await self._arbiter.lifted(self._quarantine_cause)

    def report(self, payload: CapabilityProgress | LogLine) -> None:
        """Emit an event that the run can do without, and that is dropped past its limits."""
        if self._is_open:
            self._frame.journal.emit_detail(self.owner.node_id, self._frame.with_laps(payload))

    def log(self, level: str, message: str, fields: dict[str, Any]) -> None:
        self.report(LogLine(self.owner.invocation_id, level, message, fields))

    def record(self, kind: str, data: Mapping[str, Any]) -> None:
        if self._is_open:
            self._frame.journal.record(kind, self.owner.node_id, self.owner.invocation_id, data)

    def report_fault(self, who: str, error: BaseException) -> None:
        faults.report(
            self._frame.services.log, f"{who} raised, in node {self.owner.node_id!r}", error
        )


# Following work that the handler has started


class LetGo(Exception):
    """Raised in the handler when its work is detached without a result."""


async def _follow(
    invocation: StepInvocation, work: Invocation, keep_watching: bool
) -> CapabilityResult:
    """Wait for started work to end, and pass any cancel on to it."""
    must_stop = StopSignal()
    with invocation.cancel.listening(must_stop.fire):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_relay_cancel, invocation, work, must_stop)
            try:
                result = await _result(invocation, work, keep_watching)
            except BaseException as error:
                fault = error
                must_stop.fire("fault")  # Nobody is watching the work now, so try to end it.
            else:
                nursery.cancel_scope.cancel()
                return result
    raise fault


@trio.lowlevel.enable_ki_protection
async def _relay_cancel(
    invocation: StepInvocation, work: Invocation, must_stop: StopSignal
) -> None:
    await must_stop.wait()
    await _pass_on_cancel(invocation, work)


async def _pass_on_cancel(invocation: StepInvocation, work: Invocation) -> None:
    """Ask the work to stop, and wait for its answer for one cleanup deadline at most."""
    invocation.cancel_failed = False
    with trio.move_on_after(invocation.cleanup_s):
        try:
            invocation.disposition = Disposition(await work.request_cancel())
            invocation.cancel_delivered = True
        except trio.Cancelled:
            raise
        except BaseException as error:  # The result may yet arrive, and would be the truth.
            invocation.cancel_failed = True
            message = f"the cancel request raised {type(error).__name__}: {faults.text_of(error)}"
            fields = {"traceback": faults.traceback_of(error)}
            invocation.log("error", message, fields)
            invocation.report_fault("the cancel request", error)


async def _result(
    invocation: StepInvocation, work: Invocation, keep_watching: bool
) -> CapabilityResult:
    """Return the work's result. Detach it, and raise `LetGo`, if the node gives up first."""
    if keep_watching:
        if result := await _result_while_it_matters(invocation, work):
            return result
    else:
        # Work that appears only after the run gave up still gets the time to be cancelled.
        is_late = invocation.detach.reason is not None
        with trio.move_on_after(invocation.cleanup_s) if is_late else invocation.detach.move_on():
            return await work.result()
    with trio.move_on_after(invocation.cleanup_s):
        await work.detach()
    raise LetGo


async def _result_while_it_matters(
    invocation: StepInvocation, work: Invocation
) -> CapabilityResult | None:
    """Wait for the result, even after a detach, for as long as it could lift a quarantine."""

    async def end_with_the_quarantine() -> None:
        await invocation.quarantine_lifted()
        watching.cancel_scope.cancel()

    with ungrouped():
        async with trio.open_nursery() as watching:
            watching.start_soon(end_with_the_quarantine)
            result = await work.result()
            watching.cancel_scope.cancel()
            return result
    return None


# The outcome, from what was and was not observed

_STATES = {
    "success": State.SUCCEEDED,
    "failure": State.FAILED,
    "canceled": State.CANCELED,
    "timeout": State.TIMED_OUT,
}
_decode_result = msgspec.json.Decoder(CapabilityResult).decode


def _checked(result: object) -> CapabilityResult:
    """Return a copy of a handler's answer as JSON data. Raises if it is no terminal result."""
    if not isinstance(result, CapabilityResult):
        raise TypeError(f"the handler returned {quote(result)}, not a CapabilityResult")
    if result.error is not None and result.error.unconfirmed:
        raise RuntimeError(result.error.message)
    copy = _decode_result(encode(result))
    copy.output.update(all_unwidened(copy.output))
    return copy


def _shows_rest(invocation: StepInvocation, result: CapabilityResult) -> bool:
    """Return whether a result shows that the motion is over. A failed stop does not show that."""
    return not invocation.stops or result.status == "success"


def _observed(invocation: StepInvocation, result: CapabilityResult) -> Outcome:
    """Return the outcome for a result that the handler gave."""
    if not _shows_rest(invocation, result):
        return _stop_failed(invocation, result)
    # What moves nothing did not fail by being stopped, so its own reason says more.
    has_its_own_reason = result.status == "failure" and not invocation.may_move
    if invocation.cancel.reason == "timeout" and not has_its_own_reason:
        return _timed_out(
            invocation, disposition=invocation.disposition, terminal_status=result.status
        )
    if result.status == "success" and (
        issues := check_values(
            invocation.manifest.outputs, result.output, "output", invocation.owner.node_id
        )
    ):
        message = f"{invocation.manifest.ref} broke its manifest. {issues[0].message}"
        return failed("adapter_contract_violation", message, issues=issues)
    return Outcome(_STATES[result.status], result.output, result.error)


def _never_started(invocation: StepInvocation) -> Outcome:
    """Return the outcome of an invocation that was stopped before its handler was called."""
    if invocation.cancel.reason == "timeout":
        return _timed_out(
            invocation, disposition=None, terminal_status=None, waiting_for=invocation.resources
        )
    return CANCELED


def _quarantined(resource: str, cause: Quarantine) -> Outcome:
    message = quarantine_message(resource, cause)
    return failed("resource_quarantined", message, resource=resource, cause=cause)


def _incomplete(invocation: StepInvocation) -> Outcome:
    """Return the outcome of an invocation that gave no answer within its cleanup deadline."""
    timed_out = invocation.cancel.reason == "timeout"
    when = " at its deadline" if timed_out else ""
    message = (
        f"Node {invocation.owner.node_id!r} was asked to stop{when},"
        f" and no end was seen within {invocation.cleanup_s * 1000:.0f} ms."
    )
    details = {"disposition": invocation.disposition, **_unconfirmed(invocation)}
    if timed_out:
        details["timeout_ms"] = invocation.timeout_ms
    return failed("cancellation_incomplete", message, **details)


def _raised(invocation: StepInvocation, error: BaseException) -> ErrorInfo:
    error = faults.first_of(error)
    name, text = type(error).__name__, faults.text_of(error)
    message = f"The adapter raised {name} in node {invocation.owner.node_id!r}: {text.rstrip('.')}."
    details = {"exception_type": name, "message": text, **_unconfirmed(invocation)}
    return ErrorInfo("internal_error", message, details)


def describe_interrupter(by: Owner, reason: str) -> str:
    """Return who cancelled a run, when that was another run's step."""
    what = "stop capability" if reason == "stop_capability" else "the unconfirmed step"
    return f"{what} {by.node_id!r} of {by.run_id}"


def _stop_failed(invocation: StepInvocation, result: CapabilityResult) -> Outcome:
    error = result.error or ErrorInfo("cancellation_incomplete", "it was cancelled first.")
    message = (
        f"The stop {invocation.owner.node_id!r} did not see the robot at rest: {error.message}"
    )
    return failed(error.code, message, **error.details | _unconfirmed(invocation))


def _unconfirmed(invocation: StepInvocation) -> dict[str, Any]:
    return {
        "stop_confirmed": False,
        "node_id": invocation.owner.node_id,
        "resources": list(invocation.resources),
    }


def _timed_out(invocation: StepInvocation, **details: Any) -> Outcome:
    message = (
        f"Node {invocation.owner.node_id!r} passed its deadline of {invocation.timeout_ms} ms."
    )
    return Outcome(State.TIMED_OUT, error=ErrorInfo("capability_timeout", message, details))
