"""What Temporal keeps of a mission, and the names under which it does.

Missions outlive an upgrade, so these names and shapes are a stored format.

Beside the errors of its run, a mission can end with these codes:

- `bad_order`: The input that Temporal was given for the mission is wrong. It never began.
- `no_robot_can_run`: No robot can run this workflow with these inputs. It never began.
- `claim_failed`: No robot could be claimed for it, for the cause in the message. It never began.
- `too_late`: No robot was ready within its `start_within_ms`. It never began.
- `end_unknown`: Its host can no longer say how it ended. The robot may still be moving.
"""

from typing import Any, Self

from msgspec import Struct, field

from roboarc.contracts.base import Contract, Id, Priority, TimeoutMs, Title
from roboarc.contracts.results import ErrorInfo, RunResult, State

MISSION = "RoboArcMission"
POOL = "roboarc"
"""The task queue of every mission's workflow, and of the claims that any robot may take."""
MEMO = "roboarc"

CLAIM, ATTEND, CANCEL = "claim", "attend", "cancel"
NO_ROBOT_CAN, WAS_RESET = "NoRobotCanRun", "WasReset"


def claim_queue(robot: str | None) -> str:
    """Return the task queue of the claims for one robot, or for any."""
    return f"{POOL}/{robot}/claims" if robot else POOL


def robot_queue(robot: str) -> str:
    """Return the task queue of all that follows a claim of this robot."""
    return f"{POOL}/{robot}"


class Order(Contract, omit_defaults=True):
    """What is asked of the fleet. Each input is a value, or its text as `--set` takes it."""

    workflow: Id
    inputs: dict[str, Any] = field(default_factory=dict)
    robot: Title | None = None
    priority: Priority | None = None
    start_within_ms: TimeoutMs | None = None


class Pin(Struct, frozen=True):
    """The robot that has taken a mission, and the key of its host's claim."""

    robot: str
    claim: str


class End(Struct, frozen=True, omit_defaults=True):
    """How a mission ended. If `error.unconfirmed` is true, its robot may still be moving."""

    state: State
    run_id: str | None = None
    error: ErrorInfo | None = None
    canceled_by: str | None = None
    output: dict[str, Any] | None = None

    @classmethod
    def of(cls, run: RunResult) -> Self:
        return cls(run.state, run.run_id, run.error, run.canceled_by, run.output)

    @classmethod
    def unseen(cls, why: str) -> Self:
        """Return the end of a mission of which its host can say nothing any more."""
        return cls(State.FAILED, error=ErrorInfo("end_unknown", why, {"stop_confirmed": False}))


class Record(Struct, frozen=True, omit_defaults=True):
    """A mission's memo. No run starts before its `pin` is here."""

    workflow: str = ""
    only_for: str | None = None
    pin: Pin | None = None
    end: End | None = None

    @classmethod
    def of(cls, order: Order, pin: Pin | None = None) -> Self:
        return cls(order.workflow, order.robot, pin)


class Execution(Struct, frozen=True):
    """What Temporal says of a mission. What its robot does is in `record`, or at that host."""

    key: str
    id: str
    queued_at: str
    record: Record
    is_wanted: bool
    """Whether it is open, and nobody has cancelled it."""
    last_refusal: str
