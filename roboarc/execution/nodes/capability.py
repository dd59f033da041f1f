"""capability: binds its arguments, checks them once more, and invokes the robot."""

from typing import Any

from roboarc.contracts.reports import Issue
from roboarc.contracts.workflow import CapabilityNode
from roboarc.execution.frame import Frame
from roboarc.execution.invocation import Invocation
from roboarc.execution.outcome import Outcome, failed
from roboarc.preflight.templates import render
from roboarc.preflight.values import check_arguments, with_defaults
from roboarc.stop_signal import StopSignal


class Step:
    def __init__(self, node: CapabilityNode, frame: Frame) -> None:
        self._node = node
        self._frame = frame
        self._capability = frame.rig.profile.capability(node.capability)
        self._manifest = self._capability.manifest_for(node.args)
        self._timeout_ms = node.timeout_ms or self._manifest.execution.timeout_ms
        self._args = with_defaults(self._manifest.inputs, node.args)
        self._issues = self._bind() if node.bind else []
        self._resources = () if self._issues else self._capability.resources(self._args)

    def describe(self) -> dict[str, Any]:
        return {"args": self._args, "timeout_ms": self._timeout_ms, "resources": self._resources}

    async def run(self) -> Outcome:
        node, frame, capability = self._node, self._frame, self._capability
        if self._issues:
            return failed("validation_error", self._issues[0].message, issues=self._issues)
        invocation = Invocation(
            node, frame, capability, self._manifest, self._resources, self._timeout_ms
        )
        if capability.stops and frame.cleanup_deadline is not None:
            outcome = await self._run_cleanup_stop(invocation, frame.cleanup_deadline)
        else:
            with frame.stop.listening(invocation.request_cancel):
                outcome = await invocation.run(self._args)
        if outcome.succeeded:
            frame.publish(node, outcome.output)
        return outcome

    async def _run_cleanup_stop(self, invocation: Invocation, deadline: StopSignal) -> Outcome:
        """A stop-all cuts a cleanup short, but spares its stop capabilities."""
        frame = self._frame
        frame.started_stops.add(self._node.id)

        def unless_halted(reason: str) -> None:
            if frame.halt.reason is None:
                invocation.request_cancel(reason)

        with frame.stop.listening(unless_halted), deadline.listening(invocation.request_cancel):
            return await invocation.run(self._args)

    def _bind(self) -> list[Issue]:
        node, rig, values = self._node, self._frame.rig, self._frame.values
        for name, source in node.bind.items():
            try:
                bound = values[source] if isinstance(source, str) else render(source, values)
            except (KeyError, ValueError) as error:
                path = f"node:{node.id}.bind.{name}"
                message = f"{name!r} cannot be bound: {error}"
                return [Issue("invalid_binding", message, node_id=node.id, path=path)]
            self._args[name] = bound
        return check_arguments(self._capability, self._manifest, self._args, rig.settings, node.id)
