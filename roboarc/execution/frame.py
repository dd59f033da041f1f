"""What an interpreter is given: its run, and its place in the tree of stop signals."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import trio
from msgspec import Struct, field
from msgspec.structs import replace

from roboarc.arbiter import Arbiter
from roboarc.contracts.events import EventType
from roboarc.contracts.workflow import Node
from roboarc.execution.journal import Journal
from roboarc.execution.outcome import Outcome
from roboarc.robot.capability import Capability
from roboarc.robot.handlers import Handler
from roboarc.robot.profile import Profile
from roboarc.stop_signal import StopSignal


class Rig(Struct, frozen=True, kw_only=True):
    """The open robot, as all runs share it."""

    profile: Profile
    settings: Any
    handlers: Mapping[Capability, Handler]
    arbiter: Arbiter
    cleanup_ms: int
    nursery: trio.Nursery  # Outlives the runs, as work does that has been detached.


class Frame(Struct, frozen=True, kw_only=True):
    rig: Rig
    journal: Journal
    interpret: Callable[[Node, "Frame"], Awaitable[Outcome]]
    cancel_run: Callable[[str], object]
    values: dict[str, Any]  # By reference: the inputs, and the outputs so far.
    stop: StopSignal
    halt: StopSignal  # A stop-all or an expired lease: nobody may be watching the robot.
    started_stops: set[str] = field(default_factory=set)  # Nodes of stop capabilities.
    cleanup_deadline: StopSignal | None = None
    laps: dict[str, int] = field(default_factory=dict)  # The innermost `attempt` and `iteration`.

    @property
    def stopping(self) -> bool:
        return self.stop.reason is not None

    def execute(self, node: Node) -> Awaitable[Outcome]:
        return self.interpret(node, self)

    def emit(self, kind: EventType, node: Node, data: dict[str, Any]) -> None:
        self.journal.emit(kind, node.id, data | self.laps if self.laps else data)

    def publish(self, node: Node, output: Mapping[str, Any]) -> None:
        for name, value in output.items():
            self.values[f"{node.id}.{name}"] = value

    @contextmanager
    def branch(self) -> Iterator["Frame"]:
        """A frame that stops with this one, and can also be stopped by itself."""
        inner = replace(self, stop=StopSignal())
        with self.stop.listening(inner.stop.fire):
            yield inner
