"""capability: binds its arguments, checks them once more, and invokes the robot."""

from typing import Any

from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.reports import Issue
from roboarc.contracts.results import State
from roboarc.contracts.workflow import CapabilityNode
from roboarc.execution import binding
from roboarc.execution.frame import Frame
from roboarc.execution.invocation import StepInvocation
from roboarc.execution.outcome import CANCELED, Outcome
from roboarc.execution.room import no_room_on_the_host
from roboarc.preflight.parameters import own_fields
from roboarc.preflight.values import check_arguments
from roboarc.stop_signal import StopSignal


class Step:
    def __init__(self, node: CapabilityNode, frame: Frame) -> None:
        self._node = node
        self._frame = frame
        self._capability = frame.rig.profile.capability(node.capability)
        self._manifest = self._capability.manifest_for(node.args)
        self._timeout_ms = node.timeout_ms or self._manifest.execution.timeout_ms
        self.args = with_defaults(self._manifest.inputs, node.args)
        self._issues = self._bind() if node.bind else []
        self._resources = () if self._issues else self._capability.resources(self.args)

    def describe(self) -> dict[str, Any]:
        data = {"args": self.args, "timeout_ms": self._timeout_ms, "resources": self._resources}
        return data | {"caveat": self._capability.caveat} if self._capability.caveat else data

    async def run(self) -> Outcome:
        node, frame, capability = self._node, self._frame, self._capability
        if self._issues:
            return binding.refusal(self._issues)
        if not capability.stops and (refusal := no_room_on_the_host(node, frame)):
            return refusal
        if capability.stops and frame.cleanup_deadline is not None:
            outcome = await self._run_cleanup_stop(frame.cleanup_deadline)
        elif capability.resumable:
            with frame.rig.arbiter.reserving(frame.journal.run_id, self._resources):
                outcome = await self._invoke() or await self._go_on_after_the_pause()
        else:
            outcome = await self._invoke() or await self._go_on_after_the_pause()
        if outcome.succeeded:
            frame.publish(node, outcome.output)
        return outcome

    def _invocation(self) -> StepInvocation:
        node, frame, capability = self._node, self._frame, self._capability
        return StepInvocation(
            node, frame, capability, self._manifest, self._resources, self._timeout_ms
        )

    async def _invoke(self) -> Outcome | None:
        """None if a pause stopped it, and it is to be called again."""
        frame, invocation = self._frame, self._invocation()
        with (
            frame.stop.listening(invocation.request_cancel),
            frame.pause.signal.listening(invocation.request_pause),
        ):
            outcome = await invocation.run(self.args)
        is_paused = invocation.only_paused and outcome.state is State.CANCELED
        return None if is_paused and not frame.stopping else outcome

    async def _go_on_after_the_pause(self) -> Outcome:
        node, frame = self._node, self._frame
        while True:
            frame.emit("node.paused", node, {"state": State.PAUSED})
            await frame.sit_out_pause()
            if frame.stopping:
                return CANCELED
            frame.emit("node.continued", node, {"state": State.RUNNING})
            if outcome := await self._invoke():
                return outcome

    async def _run_cleanup_stop(self, deadline: StopSignal) -> Outcome:
        """A stop-all cuts a cleanup short, but spares its stop capabilities."""
        frame, invocation = self._frame, self._invocation()
        frame.started_stops.setdefault(self._node.id, []).append(self.args)

        def unless_halted(reason: str) -> None:
            if frame.halt.reason is None:
                invocation.request_cancel(reason)

        with frame.stop.listening(unless_halted), deadline.listening(invocation.request_cancel):
            return await invocation.run(self.args)

    def _bind(self) -> list[Issue]:
        node, frame, manifest = self._node, self._frame, self._manifest
        if fields := own_fields(node, manifest):
            own, issues = binding.own_values(node, fields, frame)
            if issues:
                return issues
            self._timeout_ms = own["timeout_ms"]
        bound, issues = binding.values(node, (n for n in node.bind if n not in fields), frame)
        self.args = with_defaults(manifest.inputs, node.args | bound)
        settings = frame.rig.settings
        return issues or check_arguments(self._capability, manifest, self.args, settings, node.id)
