"""One call of a capability, from its claim to an end that was observed, or is said not to be."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import trio
from msgspec.structs import asdict

from roboarc.arbiter import Claim
from roboarc.clock import settle
from roboarc.contracts.manifest import Manifest
from roboarc.contracts.resources import Owner
from roboarc.contracts.results import CapabilityResult, Disposition, State
from roboarc.contracts.workflow import CapabilityNode
from roboarc.execution import verdicts
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import Outcome
from roboarc.robot.capability import Capability
from roboarc.robot.context import Context
from roboarc.stop_signal import StopSignal


class Invocation:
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
        self.run_id = frame.journal.run_id
        self.node_id = node.id
        self.invocation_id = "inv-" + os.urandom(16).hex()
        self.manifest = manifest
        self.resources = resources
        self.timeout_ms = timeout_ms
        self.cleanup_s = frame.rig.cleanup_ms / 1000
        self.cancel = StopSignal()
        self.detach = StopSignal()
        cancellable = manifest.execution.cancellable
        self.disposition: Disposition | None = (
            Disposition.ACCEPTED if cancellable else Disposition.UNSUPPORTED
        )
        self._node = node
        self._frame = frame
        self._capability = capability
        self._claim: Claim | None = None
        self._cleanup_deadline = 0.0
        self._began = False
        self._ended = trio.Event()
        self._ending: CapabilityResult | BaseException | None = None
        self._open = True

    async def run(self, args: dict[str, Any]) -> Outcome:
        try:
            outcome = await self._await_end(args)
            return outcome
        except BaseException as error:  # The run's own task is dying; the robot is still told.
            self.request_cancel("run_cancel")
            self.detach.fire("fault")
            outcome = Outcome(State.FAILED, error=verdicts.raised(self, error))
            raise
        finally:
            self._open = False
            if self._claim is not None:
                self._leave(self._claim, outcome)

    async def _await_end(self, args: dict[str, Any]) -> Outcome:
        deadline = trio.current_time() + self.timeout_ms / 1000
        if self.resources and (refusal := await self._take_turn(deadline)):
            return refusal
        self._frame.rig.nursery.start_soon(self._call_handler, args)
        while not self._began:  # An instant step is over by then, and pays for no cancel scope.
            await trio.lowlevel.checkpoint()

        if not self._ended.is_set():
            with self.cancel.move_on(deadline):
                await self._ended.wait()
            await self._time_out_unless_ended()
        if not self._ended.is_set():
            with trio.move_on_at(self._cleanup_deadline):
                await self._ended.wait()
        if not self._ended.is_set():
            await settle()
        if not self._ended.is_set():
            self.detach.fire("cleanup deadline")
            await trio.lowlevel.checkpoint()  # The adapter's detach() begins before the node ends.
            if not isinstance(self._ending, CapabilityResult):
                return verdicts.incomplete(self)

        if isinstance(self._ending, CapabilityResult):
            return verdicts.observed(self, self._ending)
        self.detach.fire("fault")
        error = verdicts.raised(self, self._ending)
        self._frame.emit("error", self._node, asdict(error))
        return Outcome(State.FAILED, error=error)

    def request_cancel(self, reason: str) -> None:
        """Starts the one cleanup deadline that covers all that follows."""
        if self.cancel.reason is None and not self._ended.is_set():
            self._cleanup_deadline = trio.current_time() + self.cleanup_s
            data = {"state": "canceling", "reason": reason}
            self._frame.emit("node.cancel_requested", self._node, data)
            self.cancel.fire(reason)

    async def _time_out_unless_ended(self) -> None:
        if not self._ended.is_set() and self.cancel.reason is None:
            await settle()  # A ready result beats a cancel, which beats the deadline.
            self.request_cancel("timeout")

    async def _take_turn(self, deadline: float) -> Outcome | None:
        """None once it has its resources."""
        arbiter = self._frame.rig.arbiter
        owner = Owner(self.run_id, self.node_id, self.invocation_id)
        claim = self._claim = Claim(owner, self.resources, self._on_stop_capability)
        if self._capability.stops:
            arbiter.preempt(claim)
        else:
            arbiter.request(claim)
        if not claim.decided.is_set():
            holders = {name: arbiter.holder(name) for name in self.resources}
            message = f"Waiting for {', '.join(self.resources)}"
            self.report("log", {"level": "info", "message": message, "fields": holders})
            with self.cancel.move_on(deadline) as waiting:
                await claim.decided.wait()
            if waiting.cancelled_caught:
                await self._time_out_unless_ended()
                return verdicts.never_started(self)
        return verdicts.quarantined(*claim.refusal) if claim.refusal else None

    def _on_stop_capability(self, stopper: Owner) -> None:
        if stopper.run_id != self.run_id:  # Or that run would go on to its next step.
            self._frame.cancel_run(f"stop capability {stopper.node_id!r} of {stopper.run_id}")
        self.request_cancel("stop_capability")

    @trio.lowlevel.enable_ki_protection
    async def _call_handler(self, args: dict[str, Any]) -> None:
        self._began = True
        try:
            if self.cancel.reason is not None:  # Cancelled before the start: it is never called.
                self._ending = CapabilityResult.canceled()
            else:
                handler = self._frame.rig.handlers[self._capability]
                self._ending = verdicts.checked(await handler(args, Context(self)))
        except (Exception, SystemExit) as error:
            self._ending = error
        finally:
            self._ended.set()
        if isinstance(self._ending, CapabilityResult):
            self.confirm_stopped()  # It counts only if the node has given up by now.

    def _leave(self, claim: Claim, outcome: Outcome) -> None:
        arbiter = self._frame.rig.arbiter
        if self._capability.stops and outcome.succeeded:
            for name in self.resources:
                arbiter.lift(name, f"the stop capability {self.node_id!r} succeeded")
        arbiter.leave(claim, outcome.error if outcome.unconfirmed else None)
        del claim.on_stop  # It refers back to us, and cycles cost a pause of the collector.

    # The handler's side, reached through its context. What it says after its node's end is dropped.

    def report(self, kind: Literal["capability.progress", "log"], data: dict[str, Any]) -> None:
        if self._open:
            data = {"invocation_id": self.invocation_id, **data, **self._frame.laps}
            self._frame.journal.emit_detail(kind, self.node_id, data)

    def record(self, kind: str, data: Mapping[str, Any]) -> None:
        if self._open:
            self._frame.journal.record(kind, self.node_id, self.invocation_id, data)

    def confirm_stopped(self) -> None:
        if self._claim is not None and not self._open:
            self._frame.rig.arbiter.confirm_stopped(self._claim)
