"""What invocations, missions and cleanups ask of the arbiter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import trio

from roboarc.contracts.resources import Owner, Quarantine


class Phase(Enum):
    """Where an invocation is. From STARTING to DETACHED, its resources may be moving."""

    QUEUED = auto()
    """The adapter has not been called."""
    STARTING = auto()
    """A goal is on its way to the robot. A cancel waits for it to land."""
    ACTIVE = auto()
    STOPPING = auto()
    """It has been asked to stop, and its cleanup deadline is running."""
    DETACHED = auto()
    """Its node has ended with no end observed, so its resources are in quarantine."""
    ENDED = auto()
    """It was seen to end, or was never called."""


@dataclass(eq=False, slots=True)
class Claim:
    """One invocation's call on its resources: all of them, or none."""

    owner: Owner
    resources: Sequence[str]
    interrupt: Callable[[Owner, str], None]
    """Asks it to stop, with who needs that and the reason."""
    decided: trio.Event = field(default_factory=trio.Event)
    refusal: tuple[str, Quarantine] | None = None
    priority: int = 0
    arrival: int = 0

    @property
    def run_id(self) -> str:
        return self.owner.run_id


@dataclass(eq=False, slots=True)
class Place:
    """A mission's place in the queue. Once admitted, it keeps `resources` until it ends."""

    run_id: str
    resources: Sequence[str]
    needs: Sequence[str]
    """All that it could use. It is not admitted while one of them is in quarantine."""
    priority: int
    by_rule: bool
    """Whether a rule started it, so that it waits out a standstill."""
    on_change: Callable[[], None] = lambda: None
    """Called when it is admitted, or leaves the queue with a `refusal`."""
    admitted: bool = False
    refusal: tuple[str, Quarantine] | None = None
    arrival: int = 0


@dataclass(eq=False, slots=True)
class Reservation:
    """Resources that a run will need again. It keeps each from the first time that it holds it."""

    run_id: str
    resources: Sequence[str]
