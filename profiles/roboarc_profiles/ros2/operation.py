"""An action or a service as a capability: what is sent, and what its answers mean."""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from roboarc import Capability, CapabilityResult, Context, Execution, Manifest, Progress

from . import fields
from .settings import Action, Server

Message = dict[str, Any]
Parts = Mapping[str, Mapping[str, Any]]  # A type's goal, result and so on, as the child has them.


class Operation:
    """`parts` is needed unless the settings declare both inputs and outputs."""

    def __init__(
        self, capability_id: str, server: Server, measured: Collection[str], parts: Parts | None
    ) -> None:
        self.server = server
        self.is_action = isinstance(server, Action)
        self._sent, self._answer = ("goal", "result") if self.is_action else ("request", "response")
        self._unmeasured = [name for name in server.resources if name not in measured]
        if parts is not None:
            self.check_against(parts)
        self.capability = self._capability(capability_id, parts or {})

    def check_against(self, parts: Parts) -> None:
        """Raises ValueError where the settings name what the type does not have."""
        server = self.server
        sent, answer = (fields.from_ros(parts[part]) for part in (self._sent, self._answer))
        in_sent, in_answer = f"{server.type}'s {self._sent}", f"{server.type}'s {self._answer}"
        fields.check_declared(fields.from_file(server.inputs or {}), sent, in_sent, sent=True)
        fields.check_declared(fields.from_file(server.outputs or {}), answer, in_answer, sent=False)
        for path in filter(None, (server.reason, server.message)):
            fields.find(answer, path, in_answer)
        if success := server.success:
            spec = fields.find(answer, success.field, in_answer)
            if problem := spec.problem(success.equals):
                raise ValueError(f"`success.equals` {problem}")
        if isinstance(server, Action) and server.percent:
            where = f"{server.type}'s feedback"
            spec = fields.find(fields.from_ros(parts["feedback"]), server.percent, where)
            if spec.type not in ("integer", "number"):
                raise ValueError(f"`percent` must name a number, not a {spec.type}.")

    def message_for(self, args: Message) -> Message:
        return fields.merged(self.server.fixed, args)

    def on_feedback(self, feedback: Message, context: Context) -> None:
        assert isinstance(self.server, Action)
        context.record("ros2.feedback", feedback)
        text = msgspec.json.encode(feedback).decode()
        context.report_progress(
            stage="executing",
            percent=fields.read(feedback, self.server.percent),
            message=text if len(text) <= 200 else text[:199] + "…",
        )

    def conclude(self, status: str, result: Message, args: Message) -> CapabilityResult:
        """For work that its server has `succeeded` or `aborted`."""
        server = self.server
        if status == "succeeded" and self._means_success(result):
            return self._success(result, args)
        code = fields.read(result, server.reason)
        # A server that crashes or is pre-empted aborts with a result of zeros, which say nothing.
        reason = str(code) if code else "aborted" if status == "aborted" else "unsuccessful"
        reason = server.reasons.get(reason, reason)
        what = "aborted the goal" if status == "aborted" else "reported a failure"
        why = fields.read(result, server.message) or reason
        return CapabilityResult.failure(
            f"{server.name} {what}: {why}", reason=reason, status=status, result=result
        )

    def _means_success(self, result: Message) -> bool:
        success = self.server.success
        return success is None or bool(fields.read(result, success.field) == success.equals)

    def _success(self, result: Message, args: Message) -> CapabilityResult:
        try:
            return CapabilityResult.success(**fields.pick(self.capability.manifest.outputs, result))
        except KeyError as missing:
            return CapabilityResult.failure(
                f"{self.server.name} succeeded, but its {missing} is not a finite number, or is too"
                " large. If no step needs it, declare `outputs` without it.",
                reason="unusable_result",
                result=result,
            )

    def _capability(self, capability_id: str, parts: Parts) -> Capability:
        server = self.server
        inputs = (
            fields.without(fields.from_ros(parts[self._sent]), server.fixed)
            if server.inputs is None
            else fields.from_file(server.inputs)
        )
        outputs = (
            fields.from_ros(parts[self._answer])
            if server.outputs is None
            else fields.from_file(server.outputs)
        )
        has_percent = isinstance(server, Action) and server.percent
        manifest = Manifest(
            id=capability_id,
            title=server.title or capability_id[:120],
            category="ROS 2",
            description=f"{server.name} ({server.type})",
            inputs=inputs,
            outputs={name: fields.always_given(spec) for name, spec in outputs.items()},
            execution=Execution(timeout_ms=server.timeout_ms, cancellable=self.is_action),
            progress=Progress("percent", "native") if has_percent else Progress("stage"),
            resources=server.resources,
            compatible_profiles=server.compatible_profiles,
        )
        resumable = isinstance(server, Action) and server.resumable
        return Capability(manifest, resumable=resumable, caveat=self._caveat())

    def _caveat(self) -> str | None:
        if self._unmeasured:
            mend = " and ".join(f"[rest.{name}]" for name in self._unmeasured)
        elif self.is_action and not self.server.resources:
            mend = "`resources`, each with its `rest`,"
        else:
            return None
        return (
            f"Only the server's word is had that {self.server.name} has stopped: no rest is"
            f" measured. Add {mend} to the profile's settings."
        )
