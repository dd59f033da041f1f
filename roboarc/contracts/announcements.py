"""What happens to the host itself, as typed entries of its log.

An `Announcement` is followed at once by a `notice` with its wording, for readers that only print.
"""

from typing import ClassVar, Literal, Self

from msgspec import Struct

from roboarc.contracts.events import parse_time
from roboarc.contracts.results import ErrorInfo, RunResult, State
from roboarc.contracts.status import Quarantine
from roboarc.contracts.text import printable

ReleaseWay = Literal["operator", "late_end", "stop_capability"]
STOP_ALL_BY = "stop-all by"
"""How `requested_by` begins in a run that a stop-all cancels."""

LatchCause = Literal["person", "interlock", "crash", "process"]
"""`process` is a latch that only concerns this process, such as the one that its exit sets."""


class Quarantined(Struct, frozen=True):
    """A resource has gone into quarantine, because its work was not seen to end."""

    kind: ClassVar[str] = "quarantine"
    ts: float
    resource: str
    cause: Quarantine

    def __str__(self) -> str:
        return f"quarantined {self.resource}: {self.cause.cause}"


class Released(Struct, frozen=True):
    """A quarantine has ended. `by` is the operator, or the node whose end or stop was seen."""

    kind: ClassVar[str] = "release"
    ts: float
    resource: str
    how: ReleaseWay
    by: str

    def __str__(self) -> str:
        reason = {
            "operator": f"by {self.by}",
            "late_end": f"the robot confirmed that node {self.by!r} has ended",
            "stop_capability": f"the stop capability {self.by!r} succeeded",
        }[self.how]
        return f"released {self.resource}: {reason}"


class Latched(Struct, frozen=True):
    """One cause of a stop-all."""

    kind: ClassVar[str] = "latch"
    ts: float
    """When it came, by the host's time."""
    by: str
    """Who or what asked for the stop."""
    cause: LatchCause
    """The kind of cause. `process` concerns only this host, as its own exit does."""
    reason: str | None = None
    """Why, if an interlock or the profile asked for the stop."""
    interlock: str | None = None
    """The interlock's id, if an interlock asked for the stop."""

    @property
    def summary(self) -> str:
        return f"{STOP_ALL_BY} {self.by}" + (f" ({self.reason})" if self.reason else "")

    @property
    def reaches_the_robot(self) -> bool:
        """Whether the stop also ends motion that others command, and not only this host's runs."""
        return self.cause != "process"

    @property
    def awaits_a_reading(self) -> bool:
        """Whether an interlock set it for lack of a reading. A good first reading lifts it."""
        return self.interlock is not None and self.cause == "process"

    def __str__(self) -> str:
        end = "holds" if self.awaits_a_reading else "is resumed"
        return f"{self.summary}: nothing starts until it {end}"


class LatchState(Struct, frozen=True):
    """What has set the stop-all latch since the last resume."""

    stopped: bool
    """Whether a stop-all is latched."""
    causes: list[Latched]
    """The causes, oldest first."""


class Resumed(Struct, frozen=True):
    kind: ClassVar[str] = "resume"
    ts: float
    by: str

    def __str__(self) -> str:
        return f"resumed by {self.by}"


class RunEnded(Struct, frozen=True):
    kind: ClassVar[str] = "run_end"
    ts: float
    run_id: str
    workflow_id: str
    state: State
    error: ErrorInfo | None

    @classmethod
    def of(cls, result: RunResult) -> Self:
        ts = parse_time(result.finished_at)
        return cls(ts, result.run_id, result.workflow_id, result.state, result.error)

    def __str__(self) -> str:
        cause = f": {describe_error(self.error)}" if self.error else ""
        return f"{self.run_id} ({self.workflow_id}) {self.state}{cause}"


class StartRefused(Struct, frozen=True):
    """A start was refused. It is for the history, and has no notice: its sender was told."""

    kind: ClassVar[str] = "start_refused"
    ts: float
    workflow_id: str
    by: str
    code: str
    message: str


Announcement = Quarantined | Released | Latched | Resumed | RunEnded


def describe_error(error: ErrorInfo) -> str:
    """Return an error as one printable line, which says so if the stop is not confirmed."""
    alarm = "stop NOT confirmed: " if error.unconfirmed else ""
    return printable(f"{alarm}{error.code}: {error.message}")
