"""States, errors and results, of one invocation and of a whole run."""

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
    QUEUED = "queued"
    RUNNING = "running"
    PAUSING = "pausing"
    PAUSED = "paused"
    CANCELING = "canceling"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELED = "canceled"
    TIMED_OUT = "timed_out"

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
    """Why something did not succeed. Programs test `code`; `message` is for people."""

    code: str
    message: str
    details: dict[str, Any] = field(default_factory=dict)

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
    """How a run ended. If `error.unconfirmed` is true, the robot may still be moving."""

    run_id: str
    workflow_id: str
    profile_id: str
    state: State
    error: ErrorInfo | None
    started_at: str
    finished_at: str
    output: dict[str, Any] = field(default_factory=dict)  # The `outputs` that it declares.
    canceled_by: str | None = None  # Who or what asked it to stop, if anything did.
