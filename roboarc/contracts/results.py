"""States, errors and results, of one invocation and of a whole run.

The host gives its errors these codes:

- `capability_failed`: The robot said that the step failed. `details.reason` may say why.
- `capability_timeout`: A step's deadline passed, and its end was seen.
- `node_timeout`: The deadline of a `timeout` node passed, and its child's end was seen.
- `cancellation_incomplete`: A step was asked to stop, and gave no result in time. The robot may
  still be moving.
- `internal_error`: The robot's adapter, or the runtime, raised an exception. The robot may still be
  moving.
- `resource_quarantined`: The step needs a resource that is in quarantine. `details.cause` names the
  step that left it so.
- `guard_tripped`: A guard's condition did not hold. `details.reason` is `condition`, or `stale` if
  a sense was unknown.
- `sense_unknown`: A condition could not be decided. `details.senses` names the senses that were
  unknown.
- `cleanup_failed`: The cleanup of an `ensure` did not succeed. `details.child` has the outcome of
  its child.
- `workflow_failed`: The run reached a `fail` node. `details.reason` is that node's reason.
- `no_answer`: Nobody answered an `ask` in time.
- `interrupted`: The host died before the run ended. If a step of the robot was at work, the robot
  may still be moving.
- `store_unavailable`: The store could not be written for 60 s. The robot was not called.
- `value_limit_reached`: A `bind`, a loop's `collect` or an output grew past its limit.
- `validation_error`: A value that was known only during the run did not fit, as when a bound
  argument is out of range. The robot was not called.
- `adapter_contract_violation`: A step succeeded, but its outputs do not fit its manifest.
- `event_limit_reached`: The run, or all active runs together, reached the limit on events.
"""

from enum import StrEnum
from typing import Any, Literal, Self

from msgspec import field
from msgspec.structs import force_setattr

from roboarc.contracts.base import Contract
from roboarc.contracts.text import clip

INTERRUPTED = "interrupted"
"""The code of the error of a run that its host's end broke off."""


class State(StrEnum):
    """Where a run or a node is. `canceled` is given only for a stop that was observed."""

    PENDING = "pending"
    """It has not begun."""
    QUEUED = "queued"
    """The run waits for its resources, or for its `start_when`."""
    RUNNING = "running"
    """It is under way."""
    PAUSING = "pausing"
    """A pause has been asked for, and a step has yet to stop or to end."""
    PAUSED = "paused"
    """It stands still until someone continues it."""
    CANCELING = "canceling"
    """It has been asked to stop, and its end has not yet been seen."""
    SUCCEEDED = "succeeded"
    """It has done its work."""
    FAILED = "failed"
    """It has ended with an error. A stop that was not confirmed also ends so."""
    CANCELED = "canceled"
    """It was asked to stop, and the stop was seen."""
    TIMED_OUT = "timed_out"
    """A deadline passed, and the end was seen."""

    @property
    def terminal(self) -> bool:
        """Whether it has ended, and so will not change again."""
        return self in (State.SUCCEEDED, State.FAILED, State.CANCELED, State.TIMED_OUT)


class Disposition(StrEnum):
    """A robot's answer to a cancel request. Acceptance is not completion."""

    ACCEPTED = "accepted"
    UNSUPPORTED = "unsupported"
    ALREADY_COMPLETE = "already_complete"


class ErrorInfo(Contract):
    """Why something did not succeed."""

    code: str
    """The kind of error, for programs to test."""
    message: str
    """What went wrong, for people."""
    details: dict[str, Any] = field(default_factory=dict)
    """Further values. `reason` tells apart the causes that share a code. If `stop_confirmed` is
    false, the robot may still be moving."""

    def __post_init__(self) -> None:
        force_setattr(self, "message", clip(self.message or self.code))

    @property
    def reason(self) -> str:
        """`details.reason`, or empty. It tells apart the causes that share a code."""
        reason = self.details.get("reason")
        return "" if reason is None else str(reason)

    @property
    def unconfirmed(self) -> bool:
        """Whether the end of the work was not seen, so that the robot may still be moving."""
        # Traces of the original RoboArc have the code, but not the flag.
        return self.details.get("stop_confirmed") is False or self.code == "cancellation_incomplete"


class CapabilityResult(Contract):
    """How a capability's work ended. Giving one says that the robot no longer does that work."""

    status: Literal["success", "failure", "canceled", "timeout"]
    output: dict[str, Any] = field(default_factory=dict)
    error: ErrorInfo | None = None

    def __post_init__(self) -> None:
        if self.status not in ("success", "failure", "canceled", "timeout"):
            raise ValueError(f"{self.status!r} is not a terminal status")
        if self.status == "success" and self.error is not None:
            raise ValueError("a success carries no error")
        if self.status in ("failure", "timeout") and not isinstance(self.error, ErrorInfo):
            raise ValueError(f"a {self.status} needs an error")

    @classmethod
    def success(cls, /, **output: Any) -> Self:
        """Report that the work is done. `output` is checked against the manifest."""
        return cls("success", output)

    @classmethod
    def failure(cls, message: str, /, **details: Any) -> Self:
        """Report that the work failed and has ended. Workflows can test the detail `reason`."""
        return cls("failure", error=ErrorInfo("capability_failed", message, details))

    @classmethod
    def canceled(cls, /, **output: Any) -> Self:
        """Report that the work was stopped, and that the robot has been seen at rest."""
        return cls("canceled", output)

    @classmethod
    def timeout(cls, message: str, /, **details: Any) -> Self:
        """Report that the robot itself gave up at a deadline, and that the work has ended."""
        return cls("timeout", error=ErrorInfo("capability_timeout", message, details))


class RunResult(Contract, omit_defaults=True):
    """How a run ended. If its error is unconfirmed, the robot may still be moving."""

    run_id: str
    """The run's id."""
    workflow_id: str
    """The workflow's id."""
    profile_id: str
    """The robot's profile."""
    state: State
    """How the run ended."""
    error: ErrorInfo | None
    """Why it did not succeed."""
    started_at: str
    """When it was started, as an ISO time."""
    finished_at: str
    """When it ended, as an ISO time."""
    output: dict[str, Any] = field(default_factory=dict)
    """The workflow's outputs, if it declares any."""
    canceled_by: str | None = None
    """Who or what asked it to stop, if anything did."""
