"""The open robot, as all runs share it."""

from collections.abc import Mapping, Set
from typing import TYPE_CHECKING, Any

import trio
from msgspec import Struct, field

from roboarc.arbiter import Arbiter
from roboarc.contracts.resources import Owner, Quarantine
from roboarc.event_log import EventLog
from roboarc.execution.ledger import Ledger
from roboarc.execution.pacer import Pacer
from roboarc.execution.prompts import Prompts
from roboarc.robot.capability import Capability
from roboarc.robot.handlers import Handler
from roboarc.robot.profile import Profile
from roboarc.sensing.board import SenseBoard

if TYPE_CHECKING:
    from roboarc.execution.invocation import StepInvocation


class Rig(Struct, frozen=True, kw_only=True):
    profile: Profile
    settings: Any
    handlers: Mapping[Capability, Handler]
    of_the_robot: Set[Capability]  # The others are the host's own, and end with it.
    arbiter: Arbiter
    senses: SenseBoard
    log: EventLog
    pacer: Pacer
    ledger: Ledger | None  # If the host has a store.
    cleanup_ms: int
    nursery: trio.Nursery  # Outlives the runs, as work does that has been detached.
    prompts: Prompts = field(default_factory=Prompts)
    in_adapter: set["StepInvocation"] = field(default_factory=set)  # Their handlers are running.
    detached: dict[Quarantine, "StepInvocation"] = field(default_factory=dict)  # By their causes.

    def untold(self) -> list[Owner]:
        """The steps at work whose adapter is not known to have passed a stop on to the robot."""
        return [each.owner for each in self.in_adapter if not each.cancel_delivered]
