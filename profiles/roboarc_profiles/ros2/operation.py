"""An action or a service as a capability: what is sent, and what its answers mean."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from roboarc import Capability, CapabilityResult, Context, Execution, Manifest, Progress

from .ports import Ports, Specs, find, from_ros, leaves, merged, read, without_fixed
from .process import ChildMessage
from .settings import UNSETTLED, Action, Server, Success

Message = dict[str, Any]
Parts = Mapping[str, Mapping[str, Any]]  # A type's goal, result and so on, as the child has them.

HOW_TO_READ = (
    'Write success = { field = "NAME", equals = VALUE }, or success = "status" to go by the'
    " server's status alone."
)
HOW_TO_SHARE = (
    'Write the parts that it moves, as in resources = ["arm"], with the same name for all that'
    " moves the same part. If it moves nothing, write resources = []."
)

TRAJECTORY = "control_msgs/action/FollowJointTrajectory"
HOW_TO_TOLERATE = (
    "The controller checks no goal tolerance by default, so a blocked arm would succeed. Write"
    ' fixed.goal_tolerance = [{ name = "JOINT", position = 0.02 }] with each joint, and'
    " fixed.goal_time_tolerance.sec = 1. If its own `constraints` have them, write"
    ' optional = ["goal_tolerance"].'
)

_TELLS_OF_FAILURE = re.compile(
    r"(?<![a-z])(succe[a-z]+|ok|status|err|errors?|fail[a-z]*|results?|outcome|code|reached|stalled"
    r"|missed|accepted|completed?|done)(?![a-z])"
)


class Operation:
    """One action or service of the settings, and the capability that it becomes.

    `table` is its table's name, for messages, and `measured` are the resources with a rest sensor.
    `parts` describes the ROS type, and is needed unless the settings declare inputs and outputs.
    """

    def __init__(
        self,
        table: str,
        capability_id: str,
        server: Server,
        measured: Collection[str],
        parts: Parts | None = None,
    ) -> None:
        self.table = table  # Its name in the settings.
        self.server = server
        self.is_action = isinstance(server, Action)
        self._sent, self._answer = ("goal", "result") if self.is_action else ("request", "response")
        self._unmeasured = [name for name in server.moves if name not in measured]
        self._success_field = server.success if isinstance(server.success, Success) else None
        self._open_points: list[str] = []  # What the settings leave open about the real type.
        sent, answer = (from_ros((parts or {}).get(p, {})) for p in (self._sent, self._answer))
        self._inputs = _ports(
            server.inputs, "inputs", without_fixed(server.fixed, sent)
        ).with_required(server)
        self._outputs = _ports(server.outputs, "outputs", answer)
        if parts is not None:
            self.check_against(parts)
        self.capability = self._capability(capability_id)

    @property
    def refusal(self) -> str | None:
        """Why it cannot be used yet, and what to add to the settings. None if it can be used."""
        open_points = list(self._open_points)
        if self.server.resources == UNSETTLED:
            open_points.append(f"It is not settled what it moves. {HOW_TO_SHARE}")
        if self.server.success == UNSETTLED:
            open_points.append(f"It is not settled what its result means. {HOW_TO_READ}")
        if self.server.type == TRAJECTORY and not self._inputs.is_set_or_optional(
            "goal_tolerance", self.server
        ):
            open_points.append(HOW_TO_TOLERATE)
        if not open_points:
            return None
        return f"[{self.table}] of the settings cannot be used yet. {' '.join(open_points)}"

    def check_against(self, parts: Parts) -> None:
        """Check the settings against the real type, and note what they leave open for `refusal`.

        Raise ValueError if they name something that the type does not have.
        """
        server = self.server
        sent, answer = (from_ros(parts[part]) for part in (self._sent, self._answer))
        in_sent, in_answer = f"{server.type}'s {self._sent}", f"{server.type}'s {self._answer}"
        self._inputs.check_against(sent, in_sent, sent=True)
        self._outputs.check_against(answer, in_answer, sent=False)
        for path in filter(None, (server.reason, server.message)):
            find(answer, path, in_answer)
        if isinstance(success := server.success, Success):
            spec = find(answer, success.field, in_answer)
            if problem := spec.problem(success.equals):
                advice = "Give the value that means success, as in equals = 0."
                raise ValueError(f"`success.equals` {problem} {advice}")
        if isinstance(server, Action) and server.percent:
            where = f"{server.type}'s feedback"
            spec = find(from_ros(parts["feedback"]), server.percent, where)
            if spec.type not in ("integer", "number"):
                raise ValueError(f"`percent` must name a number, not a {spec.type}.")
        points = (
            self._open_point_of_goal(sent, parts[self._sent]),
            self._open_point_of_result(answer),
        )
        self._open_points = [*filter(None, points)]

    def message_for(self, args: Message) -> Message:
        """Return the fields of the goal or the request: the arguments on top of `fixed`."""
        return merged(self.server.fixed, self._inputs.message(args))

    def on_feedback(self, feedback: Message, context: Context) -> None:
        assert isinstance(self.server, Action)
        context.record("ros2.feedback", feedback)
        text = msgspec.json.encode(feedback).decode()
        context.report_progress(
            stage="executing",
            percent=read(feedback, self.server.percent),
            message=text if len(text) <= 200 else text[:199] + "…",
        )

    def conclude(self, end: ChildMessage, args: Message, context: Context) -> CapabilityResult:
        """Return the result of work that has `succeeded` or `aborted`, from the child's `ended`."""
        result, success = end["result"], self._success_field
        if end["status"] == "aborted" or (
            success and read(result, success.field) != success.equals
        ):
            return self._failure(end["status"], result)
        try:
            return CapabilityResult.success(**self._outputs.pick(result))
        except KeyError as missing:
            return CapabilityResult.failure(
                f"{self.server.name} succeeded, but its {missing} is not a finite number, or is too"
                " large. If no step needs it, declare `outputs` without it.",
                reason="unusable_result",
                result=result,
            )

    def _failure(self, status: str, result: Message) -> CapabilityResult:
        code = read(result, self.server.reason)
        # A server that crashes or is pre-empted aborts with a result of zeros, which say nothing.
        reason = str(code) if code else "aborted" if status == "aborted" else "unsuccessful"
        reason = self.server.reasons.get(reason, reason)
        what = "aborted the goal" if status == "aborted" else "reported a failure"
        why = read(result, self.server.message) or reason
        message = f"{self.server.name} {what}{'.' if why == 'aborted' else f': {why}'}"
        return CapabilityResult.failure(message, reason=reason, status=status, result=result)

    def _open_point_of_goal(self, sent: Specs, described: Mapping[str, Any]) -> str | None:
        """Return which fields would be sent as a zero that nobody gave, or None."""
        too_deep = [
            name
            for name, spec in described.items()
            if name not in sent
            and spec.get("fields")
            and not self._inputs.is_set_or_optional(name, self.server)
        ]
        if not (names := self._inputs.unset_fields(sent, self.server) + too_deep):
            return None
        return (
            f"Nothing gives {_list_names(names)}, which would be sent as zero. Give each in"
            " `fixed` or as a required input, or list it in `optional` if zero is right."
        )

    def _open_point_of_result(self, answer: Specs) -> str | None:
        """Return which fields may report a failure while `success` is not set, or None.

        A server may say SUCCEEDED, and tell of a failure only in its result. If the result has a
        flag called `success`, that flag is used, and nothing is left open.
        """
        if self.server.success is not None:
            return None
        if has_success_flag(answer):
            self._success_field = Success("success")
            return None
        names = [
            path
            for path, spec in leaves(answer)
            if spec.type != "number" and _TELLS_OF_FAILURE.search(path)
        ]
        return f"Its {_list_names(names)} may tell of a failure. {HOW_TO_READ}" if names else None

    def _description(self) -> str:
        return f"{self.server.name} ({self.server.type})"

    def _capability(self, capability_id: str) -> Capability:
        server = self.server
        has_percent = isinstance(server, Action) and server.percent
        manifest = Manifest(
            id=capability_id,
            title=server.title or capability_id[:120],
            category="ROS 2",
            description=(self.refusal or self._description())[:2000],
            inputs=self._inputs.specs,
            outputs=self._outputs.as_outputs(),
            execution=Execution(timeout_ms=server.timeout_ms, cancellable=self.is_action),
            progress=Progress("percent", "native") if has_percent else Progress("stage"),
            resources=server.moves,
            compatible_profiles=server.compatible_profiles,
        )
        return Capability(
            manifest,
            check=lambda _args, _settings: {"*": self.refusal} if self.refusal else {},
            resumable=isinstance(server, Action) and server.resumable,
            caveat=self._caveat(),
        )

    def _caveat(self) -> str | None:
        if self._unmeasured:
            mend = " and ".join(f"[rest.{name}]" for name in self._unmeasured)
        elif self.is_action and not self.server.resources:
            mend = "`resources`, each with its `rest`,"
        else:
            return None
        return caveat_of(self.server.name, mend)


def caveat_of(what: str, mend: str) -> str:
    """Return the warning that no rest is measured. `mend` is what the settings lack."""
    return (
        f"Only the server's word is had that {what} has stopped: no rest is measured."
        f" Add {mend} to the profile's settings."
    )


def has_success_flag(answer: Specs) -> bool:
    """Return whether a result has a boolean `success`, which is ROS's one firm convention."""
    return "success" in answer and answer["success"].type == "boolean"


def _ports(table: dict[str, Any] | None, key: str, of_the_type: Specs) -> Ports:
    return Ports(of_the_type) if table is None else Ports.declared(table, key)


def _list_names(names: list[str]) -> str:
    listed = ", ".join(f"`{name}`" for name in names[:8])
    return f"{listed} and {len(names) - 8} more" if names[8:] else listed
