"""What an interpreter is given: its run, and its place in the tree of stop signals."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from roboarc.contracts.events import EventType
from roboarc.contracts.values import Values
from roboarc.contracts.workflow import Node, local
from roboarc.execution.journal import RunJournal
from roboarc.execution.outcome import Outcome
from roboarc.execution.pause import Pause
from roboarc.execution.rig import Rig
from roboarc.stop_signal import StopSignal


class Frame(Struct, frozen=True, kw_only=True):
    rig: Rig
    journal: RunJournal
    interpret: Callable[[Node, "Frame"], Awaitable[Outcome]]
    cancel_run: Callable[[str], object]
    catch_up: Callable[[], object]  # Acts on the readings and the lease that have expired.
    version: int  # Of the run's workflow.
    values: Values
    stop: StopSignal
    halt: StopSignal  # Nothing more may move here, not even a cleanup, as after a stop-all.
    outer_halts: tuple[StopSignal, ...] = ()  # That of the run, and of each guard further out.
    pause: Pause
    # The arguments with which each stop capability of a cleanup has been called, by node id.
    started_stops: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    cleanup_deadline: StopSignal | None = None
    laps: dict[str, Any] = field(default_factory=dict)  # What each event says of the loops.

    @property
    def stopping(self) -> bool:
        return self.stop.reason is not None

    async def sit_out_pause(self) -> None:
        await self.pause.sit_out(self.stop)

    def execute(self, node: Node) -> Awaitable[Outcome]:
        return self.interpret(node, self)

    def emit(self, kind: EventType, node: Node, data: dict[str, Any]) -> None:
        self.journal.emit(kind, node.id, data | self.laps if self.laps else data)

    def announce(self, node: Node, said: Mapping[str, Any] = {}) -> None:
        self.emit("node.started", node, {"node_type": node.type, "state": "running", **said})

    def publish(self, node: Node, output: Mapping[str, Any]) -> None:
        self.values.given[local(node.id)] = output

    @contextmanager
    def branch(self) -> Iterator["Frame"]:
        """A frame that stops with this one, and can also be stopped by itself."""
        inner = replace(self, stop=StopSignal())
        with self.stop.listening(inner.stop.fire):
            yield inner
