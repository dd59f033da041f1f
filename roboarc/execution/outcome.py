"""How one execution of a node ended."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct, field

from roboarc.contracts.results import ErrorInfo, State


class Outcome(Struct, frozen=True):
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
    def recoverable(self) -> bool:
        """Whether something else may be tried. Never while the robot may still be moving."""
        return self.state in (State.FAILED, State.TIMED_OUT) and not self.unconfirmed

    def summary(self) -> dict[str, Any]:
        return {"state": self.state, "error": self.error}


SUCCEEDED = Outcome(State.SUCCEEDED)
CANCELED = Outcome(State.CANCELED)


def failed(code: str, message: str, /, **details: Any) -> Outcome:
    return Outcome(State.FAILED, error=ErrorInfo(code, message, details))


def first_unconfirmed(outcomes: Iterable[Outcome]) -> Outcome | None:
    """An unconfirmed end outranks every other."""
    return next((outcome for outcome in outcomes if outcome.unconfirmed), None)
