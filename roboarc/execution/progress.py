"""Works out from a run's events how far it got: its values, and its last checkpoint."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from msgspec import ValidationError
from msgspec.structs import replace

from roboarc.contracts import payloads
from roboarc.contracts.bindings import INPUTS, Values
from roboarc.contracts.events import decode_event
from roboarc.contracts.manifest import with_defaults
from roboarc.contracts.payloads import NodeFinished, NodePayload, NodeStarted, payload_of
from roboarc.contracts.places import Lap, Place, Side
from roboarc.contracts.results import State
from roboarc.contracts.workflow import (
    CallNode,
    CapabilityNode,
    CheckpointNode,
    FallbackNode,
    ForEachNode,
    GuardNode,
    Node,
    RepeatNode,
    RetryNode,
    Workflow,
    local,
    scope,
)
from roboarc.errors import RoboArcError
from roboarc.event_log import RawEntries
from roboarc.execution import outputs
from roboarc.execution.outcome import CANCELED, Outcome
from roboarc.execution.submission import Submission
from roboarc.workflow.checkpoints import Ancestry, places_in


class Execution(NamedTuple):
    """One execution of a step, or of the root of a cleanup. `end` is None if none was recorded."""

    node: Node
    laps: dict[str, int]
    end: NodeFinished | None


class Progress:
    """A run as far as the events that have been read. It takes time in proportion to those."""

    def __init__(self, first_event: bytes) -> None:
        """Begin with a run's `run.started`. Raises `RoboArcError` if that cannot be read."""
        started = decode_event(first_event)
        self.run_id = started.run_id
        self.submission = Submission.of(started)
        self.workflow = self.submission.workflow
        self.tree = Ancestry(root := self.workflow.workflow)
        self.skips = list(self.submission.skips)
        """The laps that were given up, and that going on from `place` would come to."""
        self.since: list[Execution] = []
        """The steps and cleanups that have ended since the last checkpoint."""
        self.open: dict[str, Node] = {}
        """The nodes that have started and not ended, in the order in which they started."""
        self._seq = started.seq
        self._loops = {it.id for it in places_in(root) if not isinstance(it, CheckpointNode)}
        self._laps: dict[str, int] = {}  # The latest of each loop.
        self._forgotten_by_laps = outputs.forgotten_by_laps(self.workflow)
        inputs = with_defaults(self.workflow.inputs, self.submission.inputs)
        self._values: dict[str, dict[str, Mapping[str, Any]]] = {"": {INPUTS: inputs}}
        self._skipped: list[Lap] = []
        self._place = self.submission.place
        self._has_made_way = False
        self._way: set[str] = set()  # On the way back, the nodes that have yet to start again.
        if self._place:
            self._turn_back(self._place)

    def read(self, entries: RawEntries) -> None:
        """Read the run's next entries. Raises `RoboArcError` if any is missing or damaged."""
        for event in (decode_event(payload) for kind, payload in entries if kind == "event"):
            if event.seq <= self._seq:
                continue
            if event.seq > self._seq + 1:
                raise RoboArcError(f"the oldest events of {self.run_id} have been deleted")
            self._seq = event.seq
            try:
                self._apply(event.node_id, payload_of(event))
            except (ValidationError, LookupError, TypeError) as error:
                problem = f"event {event.seq} of {self.run_id} cannot be read: {error!r}"
                raise RoboArcError(problem) from None

    def place(self) -> Place | None:
        """Return the last checkpoint that was passed, or None if there was none."""
        if (place := self._place) is None:
            return None
        values = {name: dict(given) for name, given in place.values.items()}
        path = self.tree.path_to(place.node_id)
        for loop in (node for node in path if isinstance(node, ForEachNode) and node.collect):
            given, name = values[scope(loop.id)], local(loop.id)
            given[name] = {**given[name], "collected": place.collected_by(loop.id)}
        _publish_calls(path, values)
        return replace(place, values=values)

    def output(self) -> dict[str, Any]:
        """Return the workflow's outputs, as they would be if the run ended here."""
        values = {name: dict(given) for name, given in self._values.items()}
        _publish_calls(list(self.open.values()), values)
        return outputs.with_outputs(CANCELED, self.workflow, Values(values[""])).output

    def laps_around(self, node: Node) -> dict[str, int]:
        """Return the latest lap of each loop around a node that has had one, outermost first."""
        loops = (each.id for each in self._loops_around(node))
        return {loop: self._laps[loop] for loop in loops if loop in self._laps}

    def _parent_at_work(self, node: Node, event: NodePayload) -> Node | None:
        """Return the node that runs this one. A stop that a cleanup calls early has none."""
        parent = self.tree.parents.get(node.id)
        if parent is None or parent.id not in self.open:
            return None
        is_beside_it = isinstance(parent, ForEachNode) and parent.id not in (event.laps or ())
        return None if is_beside_it else parent

    def _values_around(self, node: Node) -> Values:
        # A stop that is called early may be in a call that never began.
        return Values(self._values.setdefault(scope(node.id), {}))

    def _loops_around(self, node: Node) -> Iterator[Node]:
        above = self.tree.path_to(node.id)[:-1]
        return (each for each in above if isinstance(each, RepeatNode | ForEachNode | RetryNode))

    def _apply(self, node_id: str | None, payload: payloads.AnyPayload | None) -> None:
        match payload:
            case payloads.RunMadeWay():
                self._has_made_way = True
            # After a cancel, or a guard's trip, the next node to start is not on the way back.
            case payloads.RunCancelRequested():
                self._has_made_way = False
            case payloads.LogLine() if node_id and isinstance(self.tree.nodes[node_id], GuardNode):
                self._has_made_way = False
            case NodeStarted() if node_id:
                self._start(self.tree.nodes[node_id], payload)
            case NodeFinished() if node_id:
                self._finish(self.tree.nodes[node_id], payload)
            case payloads.LapSkipped(laps=dict(laps)) if node_id:
                self._skip(self.tree.nodes[node_id], laps)

    def _start(self, node: Node, started: NodeStarted) -> None:
        if self._has_made_way and self._place:
            self._has_made_way = False
            self._turn_back(self._place)
        self.open[node.id] = node
        is_back = node.id in self._way
        if not is_back or (self._place and self._place.node_id == node.id):
            self._way.clear()
        values = self._values_around(node)
        if not is_back and node.id in self._forgotten_by_laps:
            outputs.forget(values, self._forgotten_by_laps[node.id])
        if parent := self._parent_at_work(node, started):
            self._begin_lap(parent, started)
        match node:
            case CheckpointNode():
                self._pass(node)
            case FallbackNode() if not is_back:
                outputs.forget_errors(values, node)
            case RepeatNode() if (started.bound or {}).get("count", node.count) == 0:
                outputs.forget_lap(values, node)
            case CallNode() if not is_back:
                self._values[f"{node.id}/"] = {INPUTS: started.args or {}}
            case ForEachNode() if node.collect and started.count is not None:
                earlier = self._place.collected_by(node.id) if is_back and self._place else []
                outputs.publish_so_far(values, node, {"collected": earlier})
        if is_back and self._place and node.id in self._place.laps:
            self._laps[node.id] = self._place.laps[node.id]

    def _begin_lap(self, parent: Node, started: NodeStarted) -> None:
        # These two are read, and not `laps`, since older runs of version 2 workflows lack that.
        if isinstance(parent, RetryNode):
            self._laps[parent.id] = started.attempt or 1
        elif isinstance(parent, RepeatNode | ForEachNode):
            self._laps[parent.id] = started.iteration or 1
            if parent.id in self._loops:
                self._pass(parent, "before")

    def _finish(self, node: Node, end: NodeFinished) -> None:
        self.open.pop(node.id, None)
        self._way.clear()
        values, parent = self._values_around(node), self._parent_at_work(node, end)
        succeeded = end.state is State.SUCCEEDED
        outputs.publish_end(values, node, Outcome(end.state, end.output, end.error))
        if isinstance(node, CapabilityNode) or self.tree.is_cleanup(node):
            self.since.append(Execution(node, self.laps_around(node), end))
        if not succeeded or self._has_made_way:
            return
        if isinstance(node, CheckpointNode):
            self._pass(node)
        elif node.id in self._loops and self._place and self._place.node_id == node.id:
            self._laps[node.id] = self._place.laps_done(node.id)  # The last may have been given up.
            self._pass(node, "past")
        if parent and not self._is_given_up(parent):
            if isinstance(parent, ForEachNode) and parent.collect:
                try:
                    self._collected(parent).append(self._of(parent).collect(parent.collect))
                except ValueError:  # It is too large. The loop fails, and the lap is not behind it.
                    return
            if parent.id in self._loops:
                self._pass(parent, "after")

    def _is_given_up(self, loop: Node) -> bool:
        """Return whether the loop's lap is one that a person has given up."""
        ahead = (each for each in self.skips if each.loop == loop.id and each not in self._skipped)
        return any(each.laps.items() <= self._laps.items() for each in ahead)

    def _skip(self, loop: Node, laps: dict[str, int]) -> None:
        assert isinstance(loop, RepeatNode | ForEachNode)
        self._way.clear()
        self._laps.update(laps)
        self._skipped += [
            each
            for each in self.skips
            if each.loop == loop.id and each.laps.items() <= laps.items()
        ]
        outputs.forget_lap(Values(self._values[scope(loop.id)]), loop)
        if isinstance(loop, ForEachNode) and loop.collect:
            self._collected(loop).append(None)
        if loop.id in self._loops:
            self._laps[loop.id] += 1
            self._pass(loop, "before")

    def _collected(self, loop: Node) -> list[Any]:
        collected: list[Any] = self._values[scope(loop.id)][local(loop.id)]["collected"]
        return collected

    def _of(self, loop: ForEachNode) -> Values:
        """Return the values of a loop's latest lap, with its item and those of loops around it."""
        values = Values(self._values[scope(loop.id)])
        for each in (*self._loops_around(loop), loop):
            if isinstance(each, ForEachNode) and scope(each.id) == scope(loop.id):
                values = values.with_item(each.item, values.get(each.over)[self._laps[each.id] - 1])
        return values

    def _pass(self, node: Node, side: Side = "before") -> None:
        """Take the run's present state as its last checkpoint."""
        laps = self.laps_around(node)
        if node.id in self._loops:
            laps[node.id] = self._laps[node.id]
        scopes = {scope(each.id) for each in self.tree.path_to(node.id)}
        values = {name: dict(self._values[name]) for name in sorted(scopes)}
        self._place = Place(node.id, laps, values, side)
        self.skips = [each for each in self.skips if each not in self._skipped]
        self.since = []

    def _turn_back(self, place: Place) -> None:
        self._values.update({name: dict(given) for name, given in place.values.items()})
        self._way = {node.id for node in self.tree.path_to(place.node_id)}


def _publish_calls(nodes: list[Node], values: dict[str, dict[str, Any]]) -> None:
    """Give each call among these nodes, which come outermost first, the outputs that it has."""
    for call in reversed(nodes):
        if isinstance(call, CallNode) and isinstance(call.workflow, Workflow):
            so_far = outputs.with_outputs(CANCELED, call.workflow, Values(values[f"{call.id}/"]))
            outputs.publish_end(Values(values[scope(call.id)]), call, so_far)
