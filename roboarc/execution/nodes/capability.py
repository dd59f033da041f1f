"""capability: binds its arguments, checks them once more, and invokes the robot."""

from typing import Any

from roboarc.contracts.reports import Issue
from roboarc.contracts.workflow import CapabilityNode
from roboarc.execution.frame import Frame
from roboarc.execution.invocation import Invocation
from roboarc.execution.outcome import Outcome, failed
from roboarc.preflight.templates import render
from roboarc.preflight.values import check_arguments, with_defaults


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
        stop = frame.stop
        if capability.stops:
            frame.started_stops.add(node.id)
            stop = frame.cleanup_deadline or stop  # A stop-all cuts a cleanup, but not its stops.
        stop.listen(invocation.request_cancel)
        try:
            outcome = await invocation.run(self._args)
        finally:
            stop.unlisten(invocation.request_cancel)
        if outcome.succeeded:
            frame.publish(node, outcome.output)
        return outcome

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
