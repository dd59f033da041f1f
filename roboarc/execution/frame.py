"""What a node is given as it executes: its run, its values, its laps and its stop signals."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from roboarc.contracts.bindings import Values
from roboarc.contracts.conditions import Condition
from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.payloads import NodePayload, NodeStarted
from roboarc.contracts.reports import Issue
from roboarc.contracts.results import State
from roboarc.contracts.senses import SENSE_UNKNOWN
from roboarc.contracts.text import clip
from roboarc.contracts.workflow import Node, RetryNode
from roboarc.execution import journal
from roboarc.execution.checkpoints import Checkpoints
from roboarc.execution.journal import RunJournal
from roboarc.execution.outcome import Outcome, failed
from roboarc.execution.outputs import Forgotten
from roboarc.execution.pause import Pause
from roboarc.execution.services import RunServices
from roboarc.senses.watch import Watch
from roboarc.support.stop_signal import StopSignal
from roboarc.workflow.checkpoints import begins_with_checkpoint
from roboarc.workflow.values import Specs, check_fields

Bound = tuple[dict[str, Any], list[Issue]]
"""The values that a node's `bind` gave, and what is wrong with them."""


class Frame(Struct, frozen=True, kw_only=True):
    """The context in which a node executes: its run's services, values and stop signals.

    A parent passes its own frame to a child, or a copy in which it has changed something.
    """

    services: RunServices
    journal: RunJournal
    interpret: Callable[[Node, "Frame"], Awaitable[Outcome]]
    cancel_run: Callable[[str], object]
    catch_up: Callable[[], object]
    """Acts on the readings and the lease that have expired."""
    values: Values
    forgotten_by_laps: Mapping[str, Forgotten] = {}
    """The nodes whose outputs a lap forgets as it begins, by the id of the loop's child."""
    laps: NodePayload | None = None
    """What each event says of the loops around this node. With its id, that is the node's key."""
    stop: StopSignal
    """Asks this branch to stop, as a cancel does. Cleanups still run."""
    halt: StopSignal
    """Nothing more may move here, not even a cleanup, as after a stop-all."""
    outer_halts: tuple[StopSignal, ...] = ()
    """The halt signals of the run, and of each guard further out."""
    guards: tuple[Watch, ...] = ()
    """The conditions of the guards around this node."""
    pause: Pause
    checkpoints: Checkpoints
    ensure_deadline: StopSignal | None = None
    """Fires when an `ensure`'s cleanup has taken too long. It is None outside a cleanup."""
    started_stops: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """The arguments with which each stop capability of a cleanup has been called, by node id."""

    def execute(self, node: Node) -> Awaitable[Outcome]:
        """Execute a node in this frame."""
        return self.interpret(node, self)

    @property
    def stopping(self) -> bool:
        return self.stop.reason is not None

    @property
    def lap_numbers(self) -> dict[str, int]:
        """The lap of each loop around this node, by the loop's id."""
        return (self.laps and self.laps.laps) or {}

    async def sit_out_pause(self) -> None:
        """Wait until the run may go on from a pause, or this branch is told to stop."""
        while self.pause.requested and not self.stopping:
            await self.pause.sit_out(self.stop)
            await self.sit_out_excuses(*self.guards)

    async def sit_out_excuses(self, *guards: Watch) -> None:
        """Wait while only a `for_ms` keeps one of these from tripping. It lets no robot set off."""
        while not self.stopping and (failing := [each for each in guards if not each.holds()]):
            with self.stop.move_on(), self.pause.idle(self.stop):
                await failing[0].changed()

    def must_wait_before(self, node: Node) -> bool:
        """Return whether a pause keeps a node from starting.

        It lets a run go on to a checkpoint that is next, since the run can make way from there.
        """
        return self.pause.requested and not begins_with_checkpoint(node)

    @contextmanager
    def branch(self) -> Iterator["Frame"]:
        """Yield a frame that stops with this one, and can also be stopped by itself."""
        inner = replace(self, stop=StopSignal())
        with self.stop.listening(inner.stop.fire):
            yield inner

    def lap(self, loop: Node, number: int, values: Values | None = None) -> "Frame":
        """Return the frame for one lap of a loop. Laps count from 1."""
        laps = replace(self.laps or NodePayload(), laps={**self.lap_numbers, loop.id: number})
        if isinstance(loop, RetryNode):
            laps.attempt = number
        else:
            laps.iteration = number
        return replace(self, laps=laps, values=values or self.values)

    # Events

    def emit(self, node: Node, payload: NodePayload) -> None:
        self.journal.emit(node.id, self.with_laps(payload) if self.laps else payload)

    def announce(self, node: Node, **fields: Any) -> None:
        """Emit `node.started`, with any further fields of `NodeStarted`."""
        self.emit(node, NodeStarted(node.type, State.RUNNING, **fields))

    def with_laps(self, payload: NodePayload) -> NodePayload:
        """Fill in the laps of a payload, and return it."""
        if own := self.laps:
            payload.attempt, payload.iteration, payload.laps = own.attempt, own.iteration, own.laps
        return payload

    # Values

    def bind(self, node: Node, names: Iterable[str]) -> Bound:
        """Evaluate these entries of a node's `bind`."""
        bound: dict[str, Any] = {}
        for name in names:
            try:
                bound[name] = self.values.evaluate(node.bind[name])
            except (LookupError, ValueError) as error:
                message, path = f"{name!r} cannot be bound: {error}", f"node:{node.id}.bind.{name}"
                return bound, [Issue("invalid_binding", message, node_id=node.id, path=path)]
        return bound, []

    def bind_own_fields(self, node: Node, specs: Specs) -> Bound:
        """Evaluate the entries that give the node's own fields, such as `count`, and check them."""
        bound, issues = self.bind(node, (name for name in specs if name in node.bind))
        bound = with_defaults(specs, bound)
        return bound, issues or check_fields(specs, bound, node.id)

    # Conditions

    def holds(self, condition: Condition) -> bool | None:
        """Return whether a condition holds, or None if that depends on something unknown."""
        return self.services.senses.holds(self.values.filled_in(condition), self.values)

    def log_decision(self, node: Node, condition: Condition, holds: bool) -> None:
        """Log the readings on which a node decided, if its condition tests any sense."""
        if readings := self.services.senses.readings_of(condition):
            message = f"{clip(str(condition), 200)}: {'holds' if holds else 'does not hold'}"
            self.journal.log(node.id, "info", message, readings=readings)

    def undecided(self, node: Node, condition: Condition) -> Outcome:
        """Return the failure of a node whose condition depends on something unknown."""
        board, values = self.services.senses, self.values
        demands = values.filled_in(condition).demands()
        unknown = [each for each in demands if board.meets(each, values) is None]
        message = f"Node {node.id!r} cannot decide, because {board.explain(unknown, values)}."
        senses = (test.field for test, _ in unknown if test.field)
        if not (names := [name for name in dict.fromkeys(senses) if not board.is_known(name)]):
            return failed("validation_error", message)
        return failed(SENSE_UNKNOWN, message, senses=names, readings=board.readings_of(condition))

    # Limits, so that no run's events use up the memory that every run needs in order to stop

    def check_room_for_a_lap(self, node: Node) -> Outcome | None:
        """Return the loop's failure if the run's events, or the host's, are at their limit."""
        if not self.journal.is_full(self._reserve):
            return self.check_room_on_the_host(node)
        message = f"Node {node.id!r} cannot loop again: the run's events have reached their limit."
        return failed("event_limit_reached", message, limit_bytes=journal.MAX_RUN_BYTES)

    def check_room_on_the_host(self, node: Node) -> Outcome | None:
        """Return the node's failure if this run is large, and the host's events are at limit."""
        if not self.journal.crowds_the_host(self._reserve):
            return None
        cause = "the active runs' events have reached their limit"
        message = f"Node {node.id!r} cannot go on: {cause}."
        return failed("event_limit_reached", message, limit_bytes=journal.MAX_ACTIVE_BYTES)

    @property
    def _reserve(self) -> int:
        return 0 if self.ensure_deadline is None else journal.CLEANUP_RESERVE_BYTES


def binding_failed(issues: list[Issue]) -> Outcome:
    """Return the failure of a node whose `bind` gave bad values."""
    return failed("validation_error", issues[0].message, issues=issues)
