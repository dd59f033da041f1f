"""What an interpreter is given: its run, and its place in the tree of stop signals."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from roboarc.contracts.bindings import Values, evaluate
from roboarc.contracts.conditions import Condition
from roboarc.contracts.events import EventType
from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.reports import Issue
from roboarc.contracts.senses import SENSE_UNKNOWN, Breach
from roboarc.contracts.text import clip
from roboarc.contracts.workflow import Node, local
from roboarc.execution import journal
from roboarc.execution.journal import RunJournal
from roboarc.execution.outcome import Outcome, failed
from roboarc.execution.pause import Pause
from roboarc.execution.services import RunServices
from roboarc.senses.interlocks import breach_of, explain
from roboarc.support.stop_signal import StopSignal
from roboarc.workflow.values import Specs, check_fields


class Frame(Struct, frozen=True, kw_only=True):
    rig: RunServices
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


# Gives a node's bindings their values, as it starts.

Bound = tuple[dict[str, Any], list[Issue]]


def bind_values(node: Node, names: Iterable[str], frame: Frame) -> Bound:
    bound: dict[str, Any] = {}
    for name in names:
        try:
            bound[name] = evaluate(node.bind[name], frame.values.read)
        except (LookupError, ValueError) as error:
            message, path = f"{name!r} cannot be bound: {error}", f"node:{node.id}.bind.{name}"
            return bound, [Issue("invalid_binding", message, node_id=node.id, path=path)]
    return bound, []


def bind_own_fields(node: Node, specs: Specs, frame: Frame) -> Bound:
    """For the node's own fields, such as `count`, with their ranges checked."""
    bound, issues = bind_values(node, (name for name in specs if name in node.bind), frame)
    return with_defaults(specs, bound), issues or check_fields(specs, bound, node.id)


def binding_failed(issues: list[Issue]) -> Outcome:
    return failed("validation_error", issues[0].message, issues=issues)


# Judges a node's condition, on the run's data and on what is sensed.


def find_breach(condition: Condition, frame: Frame) -> Breach | None:
    """Why it does not hold now; None if it does."""
    return breach_of(condition, frame.rig.senses, partial(_judge, frame))


def holds(node: Node, condition: Condition, frame: Frame) -> bool | Outcome:
    """Whether it holds, or the node's failure if that depends on a sense that is unknown.

    The node acts on the answer, so the trace is given the readings behind it.
    """
    board, answer = frame.rig.senses, condition.verdict(partial(_judge, frame))
    readings = board.readings_of(condition)
    if answer is None:
        unknown = [t for t in condition.tests() if t.field and not board.is_known(t.field)]
        message = f"Node {node.id!r} cannot decide, because {explain(unknown, board)}."
        names = list(dict.fromkeys(test.field for test in unknown))
        return failed(SENSE_UNKNOWN, message, senses=names, readings=readings)
    if readings:
        message = f"{clip(str(condition), 200)}: {'holds' if answer else 'does not hold'}"
        frame.journal.log(node.id, "info", message, readings=readings)
    return answer


def _judge(frame: Frame, test: Condition) -> bool | None:
    return frame.rig.senses.verdict(test) if test.field else frame.values.passes(test)


# Ends a run whose events would use up the memory that every run needs in order to stop.


def no_room_for_a_lap(node: Node, frame: Frame) -> Outcome | None:
    if not frame.journal.is_full(_reserve(frame)):
        return no_room_on_the_host(node, frame)
    message = f"Node {node.id!r} cannot loop again: the run's events have reached their limit."
    return failed("event_limit_reached", message, limit_bytes=journal.MAX_RUN_BYTES)


def no_room_on_the_host(node: Node, frame: Frame) -> Outcome | None:
    if not frame.journal.crowds_the_host(_reserve(frame)):
        return None
    message = f"Node {node.id!r} cannot go on: the active runs' events have reached their limit."
    return failed("event_limit_reached", message, limit_bytes=journal.MAX_ACTIVE_BYTES)


def _reserve(frame: Frame) -> int:
    return 0 if frame.cleanup_deadline is None else journal.CLEANUP_RESERVE_BYTES
