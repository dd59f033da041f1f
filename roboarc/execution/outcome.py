"""How one execution of a node ended, and how such ends rank."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct, field

from roboarc.contracts.results import ErrorInfo, State

CLEANUP_FAILED = "cleanup_failed"


class Outcome(Struct, frozen=True):
    """How one execution of a node ended."""

    state: State
    output: dict[str, Any] = field(default_factory=dict)
    error: ErrorInfo | None = None

    @property
    def succeeded(self) -> bool:
        return self.state is State.SUCCEEDED

    @property
    def unconfirmed(self) -> bool:
        return self.error is not None and self.error.unconfirmed

    @property
    def cleanup_failed(self) -> bool:
        return self.error is not None and self.error.code == CLEANUP_FAILED

    @property
    def recoverable(self) -> bool:
        """Whether something else may be tried. Never while the robot may still be moving."""
        return self.state in (State.FAILED, State.TIMED_OUT) and not self.unconfirmed

    def recoverable_from(self, errors: list[str] | None) -> bool:
        """Return whether it is `recoverable`, and its code or reason is among any `errors`."""
        if errors is None or self.error is None:
            return self.recoverable
        return self.recoverable and (self.error.code in errors or self.error.reason in errors)

    def summary(self) -> dict[str, Any]:
        """Return the state and the error, as a parent's error gives them in its details."""
        return {"state": self.state, "error": self.error}


SUCCEEDED = Outcome(State.SUCCEEDED)
CANCELED = Outcome(State.CANCELED)


def failed(code: str, message: str, /, **details: Any) -> Outcome:
    return Outcome(State.FAILED, error=ErrorInfo(code, message, details))


def decide(own: Outcome, children: Iterable[Outcome]) -> Outcome:
    """Return a parent's outcome: its `own`, unless that would hide a child's worse end.

    An unconfirmed stop outranks all. Then comes a failed cleanup, and then, only if `own` is
    `canceled`, any failure. Among equals `own` stands, or else the first child.
    """

    def rank(outcome: Outcome) -> tuple[bool, bool, bool]:
        failed_in_a_cancel = own.state is State.CANCELED and outcome.recoverable
        return outcome.unconfirmed, outcome.cleanup_failed, failed_in_a_cancel

    return max((own, *children), key=rank)
