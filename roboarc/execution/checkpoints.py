"""A run's last checkpoint, and the way back to it.

A run comes back to a checkpoint after it has made way, and so does a new run that does what
another left. Either executes the nodes around the checkpoint in the usual way. Each of those asks
here with which child, or in which lap, it begins.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise

from roboarc.contracts.bindings import Values
from roboarc.contracts.payloads import MAKE_WAY
from roboarc.contracts.places import Lap, Place
from roboarc.contracts.workflow import CheckpointNode, Node, scope
from roboarc.support.stop_signal import StopSignal
from roboarc.workflow.checkpoints import Ancestry, checkpoints_in


@dataclass(eq=False, slots=True)
class Stage:
    """An execution of a checkpoint, or of a node that has one inside it."""

    node: Node
    values: Values
    stop: StopSignal = field(default_factory=StopSignal)
    """Ends this execution, and nothing around it."""
    goes_back: bool = False
    """Whether it has been ended so that it can begin again at the last checkpoint."""


class Checkpoints:
    """The checkpoints of one run. `on_change` is called when `can_go_back` may have changed."""

    def __init__(
        self,
        root: Node,
        on_change: Callable[[], None] = lambda: None,
        place: Place | None = None,
        skips: Sequence[Lap] = (),
    ) -> None:
        self.place = place
        self.can_go_back = False
        """Whether all that the run has done since its last checkpoint can be done again."""
        self.is_away = False
        """Whether the run has made way, and has not come back. Its guards sleep meanwhile."""
        self.skips = list(skips)
        """The laps that a person has given up, and that the run has yet to reach."""
        self.cleanups: list[Node] = []
        """The cleanups that are due, however the run goes on."""
        self.staged: set[str] = set()
        """The ids of the nodes that are executed as a `Stage`."""
        self._on_change = on_change
        self._guards: list[Callable[[], None]] = []
        self._stages: list[Stage] = []
        self._around_place: list[Stage] = []
        self._way: dict[str, Node] = {}  # On the way back, the next node from each.
        self._give_up_lap: Callable[[], None] | None = None
        targets = [node.id for node in checkpoints_in(root)]
        targets += [place.node_id] if place else []
        if targets:
            self._tree = Ancestry(root)
            self.staged = {node.id for each in targets for node in self._tree.path_to(each)}
        if place:
            self._set_out(root)

    def forget(self) -> None:
        """Let go of the values, once the run has ended."""
        self.place, self.can_go_back, self._around_place = None, False, []

    # Going forward

    @contextmanager
    def stage(self, node: Node, values: Values) -> Iterator[Stage]:
        """Keep track of an execution that the run may have to go back into."""
        self._stages.append(stage := Stage(node, values))
        try:
            yield stage
        finally:
            self._stages.pop()
            self.leave_the_way()  # As when a guard has tripped on the way back.
            if self._give_up_lap:
                self._give_up_lap()

    def note_passing(self, node: Node, laps: dict[str, int]) -> None:
        """Remember a checkpoint that the run has come to."""
        given = {scope(stage.node.id): stage.values.given for stage in self._stages}
        values = {name: dict(each) for name, each in given.items()}
        self.place = Place(node.id, laps, values)
        self._around_place = list(self._stages)
        self.can_go_back = True
        self._on_change()

    def note_lasting_work(self) -> None:
        """Note that the run begins something that must not simply be done again."""
        if self.can_go_back:
            self.can_go_back = False
            self._on_change()

    @contextmanager
    def guarding(self, check: Callable[[], None]) -> Iterator[None]:
        """Within the block, call `check`, as of a guard, when the run comes back."""
        self._guards.append(check)
        try:
            yield
        finally:
            self._guards.remove(check)

    @contextmanager
    def owing(self, cleanup: Node) -> Iterator[None]:
        """Within the block, count a cleanup as due."""
        self.cleanups.append(cleanup)
        try:
            yield
        finally:
            self.cleanups.remove(cleanup)

    # Making way

    def leave(self) -> None:
        """End each node that has begun since the last checkpoint. The run must be at rest."""
        self.is_away = True
        stage = [each for each in self._around_place if each in self._stages][-1]
        stage.goes_back = True
        stage.stop.fire(MAKE_WAY)

    def come_back(self) -> None:
        """Wake the guards, and test each."""
        self.is_away = False
        for check in list(self._guards):
            check()

    def turn_back(self, stage: Stage) -> None:
        """Give a stage the values that it had at the checkpoint, and have it go there next."""
        assert self.place
        stage.values.given.clear()
        stage.values.given.update(self.place.values[scope(stage.node.id)])
        self._set_out(stage.node)

    # On the way back

    def _set_out(self, start: Node) -> None:
        assert self.place
        path = self._tree.path_to(self.place.node_id)
        path = path[[node.id for node in path].index(start.id) :]
        self._way = {node.id: following for node, following in pairwise([*path, path[-1]])}

    def is_on_the_way(self, node: Node) -> bool:
        """Return whether the run is on its way back, and has yet to go through this node."""
        return node.id in self._way

    def go_through(self, node: Node) -> Node | None:
        """Return the child with which a node begins, or the node itself if it is the place.

        Return None unless the run is on its way back through this node.
        """
        return self._way.pop(node.id, None)

    def place_in(self, node: Node) -> Place | None:
        """Go through a node, and return the place if the run is on its way there."""
        return self.place if self.go_through(node) else None

    def children_left(self, node: Node, children: list[Node]) -> list[Node]:
        """Go through a node, and return those of its children that are not behind the run."""
        if (first := self.go_through(node)) is None:
            return children
        return children[[child.id for child in children].index(first.id) :]

    @property
    def on_return(self) -> Node | None:
        """What the run does first when it has come back."""
        node = self._tree.nodes[self.place.node_id] if self.place else None
        return node.on_return if isinstance(node, CheckpointNode) else None

    def leave_the_way(self) -> None:
        """Go no further back."""
        self._way.clear()

    @contextmanager
    def ending_on_arrival(self, give_up_lap: Callable[[], None]) -> Iterator[None]:
        """Within the block, call `give_up_lap` as soon as the way back has ended."""
        self._give_up_lap = give_up_lap
        try:
            yield
        finally:
            self._give_up_lap = None
