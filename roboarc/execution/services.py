"""What a run tells the store before it acts, so that a crash cannot hide a motion."""

from collections.abc import Mapping, Sequence, Set
from typing import TYPE_CHECKING, Any, Protocol

import trio
from msgspec import Struct, field

from roboarc.arbiter import Arbiter
from roboarc.contracts.status import Owner, Quarantine
from roboarc.event_log import EventLog
from roboarc.execution.outcome import Outcome, failed
from roboarc.execution.pacer import Pacer
from roboarc.execution.prompts import Prompts
from roboarc.robot.handlers import Handler
from roboarc.robot.profile import Capability, Profile
from roboarc.senses.board import SenseBoard

if TYPE_CHECKING:
    from roboarc.execution.invocation import StepInvocation


class WriteAhead(Protocol):
    def may_move(self, owner: Owner, resources: Sequence[str]) -> None:
        """Until `settled`, a crash puts these in quarantine. It reaches the disk soon."""

    def settled(self, owner: Owner) -> None:
        """Its resources are at rest, or the arbiter has them in quarantine."""

    async def write_ahead(self, owner: Owner, resources: Sequence[str]) -> str | None:
        """As `may_move`, but waits for the disk. Returns why they must not move, if so.

        With no resources it waits only once in a run, so that no later host takes the run for
        one that has not begun. `WHOLE_ROBOT` alone is waited for, but never refused.
        """


def not_written(node_id: str, cause: str) -> Outcome:
    message = f"Node {node_id!r} was not started, because the store cannot record it: {cause}."
    return failed("store_unavailable", message)


# The open robot, as all runs share it.


class RunServices(Struct, frozen=True, kw_only=True):
    profile: Profile
    settings: Any
    handlers: Mapping[Capability, Handler]
    of_the_robot: Set[Capability]  # The others are the host's own, and end with it.
    arbiter: Arbiter
    senses: SenseBoard
    log: EventLog
    pacer: Pacer
    ledger: WriteAhead | None  # If the host has a store.
    cleanup_ms: int
    nursery: trio.Nursery  # Outlives the runs, as work does that has been detached.
    prompts: Prompts = field(default_factory=Prompts)
    in_adapter: set["StepInvocation"] = field(default_factory=set)  # Their handlers are running.
    detached: dict[Quarantine, "StepInvocation"] = field(default_factory=dict)  # By their causes.

    def untold(self) -> list[Owner]:
        """The steps at work whose adapter is not known to have passed a stop on to the robot."""
        return [each.owner for each in self.in_adapter if not each.cancel_delivered]
