"""What all runs of a host share: the open robot, the arbiter, the senses and the store."""

from collections.abc import Mapping, Sequence, Set
from typing import Any, Protocol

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


class WriteAhead(Protocol):
    """What a run tells the store before it acts, so that a crash cannot hide a motion."""

    def may_move(self, owner: Owner, resources: Sequence[str]) -> None:
        """Record that these resources may be moving, without waiting for the disk.

        If the host crashes before `settled`, the next host puts them in quarantine.
        """

    async def write_ahead(self, owner: Owner, resources: Sequence[str]) -> str | None:
        """Record the same, and wait until it is on disk with all of the run's events so far.

        It waits for a while for a disk that fails, and then returns what is wrong.
        """

    async def flush(self, *run_ids: str) -> str | None:
        """Wait for a commit that has these runs in it. Return why it failed, if it did."""

    def has_begun(self, run_id: str) -> bool:
        """Return whether it is on disk that a step of this run may have been called."""

    def settled(self, owner: Owner) -> None:
        """Record that the owner's resources are at rest, or in the arbiter's quarantine."""


def not_written(node_id: str, cause: str) -> Outcome:
    """Return the failure of a node whose write-ahead failed."""
    message = f"Node {node_id!r} was not started, because the store cannot record it: {cause}."
    return failed("store_unavailable", message)


class CalledStep(Protocol):
    """An invocation whose adapter has been called, as a stop-all needs to know it."""

    owner: Owner
    cancel_delivered: bool
    """Whether the adapter has answered a cancel request."""

    @property
    def ignored_a_cancel(self) -> bool:
        """Whether it is detached, or its cancel request raised."""

    def cancel_again(self) -> None:
        """Ask its work to stop once more."""


class RunServices(Struct, frozen=True, kw_only=True):
    """Made once for a host, and given to each node through its frame."""

    profile: Profile
    settings: Any
    handlers: Mapping[Capability, Handler]
    robot_capabilities: Set[Capability]
    """Those that the robot handles. The host handles the others, so they end when it does."""
    arbiter: Arbiter
    senses: SenseBoard
    log: EventLog
    pacer: Pacer
    store: WriteAhead | None
    cleanup_ms: int
    nursery: trio.Nursery
    """For the handlers' tasks. It outlives the runs, as detached work does."""
    prompts: Prompts = field(default_factory=Prompts)
    in_adapter: set[CalledStep] = field(default_factory=set)
    """The invocations whose handlers are running."""
    detached: dict[Quarantine, CalledStep] = field(default_factory=dict)
    """The invocations that ended unconfirmed, by the quarantine that each caused."""

    def untold(self) -> list[Owner]:
        """Return the steps at work whose adapter is not known to have passed a stop on."""
        return [each.owner for each in self.in_adapter if not each.cancel_delivered]
