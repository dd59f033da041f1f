"""Keeps a run's tree true while the run goes back to a checkpoint.

Events alone would mislead. The nodes that a run leaves as it makes way end as `canceled`, though it
will do them again. Those around them stay open, though nothing is at work. And those before the
checkpoint may have no event at all: in a run that does what another left, or after a restart.
"""

from collections.abc import Mapping
from functools import cached_property
from itertools import zip_longest

from roboarc.contracts import workflow as nodes
from roboarc.contracts.payloads import NodeFinished
from roboarc.contracts.places import Place
from roboarc.contracts.results import State
from roboarc.view.statuses import BEHIND, NOT_STARTED, NodeStatus, NodeView


class WayBack:
    """The nodes of one tree through which its run will go to reach its place."""

    def __init__(self, views: Mapping[str, NodeView]) -> None:
        self._views = views
        self._way: set[str] = set()
        self._goal = ""
        self._waiting: list[NodeView] = []  # Those that are `queued`, outermost first.
        self._passed: dict[str, NodeStatus] = {}  # The last checkpoint, and the nodes around it.

    def __contains__(self, view: NodeView) -> bool:
        return view.id in self._way

    def take_up(self, place: Place) -> dict[str, int]:
        """Lay out the tree of a run that does what another left. Return the laps of its place."""
        path = self.path_to(place.node_id)
        self._set_out(path, place.laps)
        if path and place.side != "before":
            for child in path[-1].children:
                child.reset(BEHIND)
        return _laps_along(path, place.laps)

    def turn_back(self, checkpoint: str, at: float) -> dict[str, int]:
        """Lay out the tree of a run that has made way, as at its checkpoint. Return those laps."""
        path = self.path_to(checkpoint)
        passed = self._passed if checkpoint in self._passed else {}
        laps = passed.get(checkpoint, NOT_STARTED).started.laps or {}
        self._set_out(path, laps)
        for view in path:
            then = passed.get(view.id, NOT_STARTED)
            view.status = NodeStatus(
                state=State.QUEUED,
                started_at=None if view.id == checkpoint else then.started_at,
                finished_at=at,  # So that its time stands still.
                started=then.started,
                laps_given_up=then.laps_given_up,
            )
        self._waiting = path
        return _laps_along(path, laps)

    def sets_aside(self, view: NodeView, end: NodeFinished, *, is_canceling: bool) -> bool:
        """Return whether a node ends only so that its run can go back."""
        if not self._waiting or end.state is not State.CANCELED or view.status.is_at_work:
            return False
        return not (is_canceling and view.status.state is State.QUEUED)

    def note_start(self, view: NodeView) -> None:
        """Note that a node has started, which shows that those around it are at work."""
        is_checkpoint = isinstance(view.node, nodes.CheckpointNode)
        if self._waiting or is_checkpoint:
            path = self.path_to(view.id)
            for above in path:
                if above.status.state is State.QUEUED:
                    above.status.state, above.status.finished_at = State.RUNNING, None
            self._waiting = [it for it in self._waiting if it.status.state is State.QUEUED]
            if is_checkpoint:
                self._passed = {above.id: above.status for above in path}
        if view.id == self._goal or view not in self:
            self._way.clear()

    def note_end(self, view: NodeView | None) -> None:
        """Note that a node has ended, or the run. It will not come back to what is inside that."""
        if view is None or view in self:
            self._way.clear()
        for inner in reversed(self._waiting):
            if inner.status.state is State.QUEUED and (not view or self._is_inside(inner, view)):
                inner.status.state = State.CANCELED

    def _set_out(self, path: list[NodeView], laps: dict[str, int]) -> None:
        """Mark what is behind the place, and forget all that has happened since."""
        self._way, self._goal = {view.id for view in path}, path[-1].id if path else ""
        for above, below in zip_longest(path, path[1:]):
            is_behind = bool(below) and isinstance(
                above.node, nodes.SequenceNode | nodes.FallbackNode
            )
            for child in above.children:
                if child is below:
                    is_behind = False
                elif not is_behind:
                    child.reset(NOT_STARTED)
                elif not _ended_in(child.status, laps):
                    child.reset(BEHIND)

    def _is_inside(self, inner: NodeView, outer: NodeView) -> bool:
        return any(above is outer for above in self.path_to(inner.id))

    def path_to(self, node_id: str) -> list[NodeView]:
        """Return the nodes from the root to this one. Empty if the tree does not have it."""
        path, view = [], self._views.get(node_id)
        while view:
            path.append(view)
            view = self.parents.get(view.id)
        return path[::-1]

    @cached_property
    def parents(self) -> dict[str, NodeView]:
        return {child.id: view for view in self._views.values() for child in view.children}


def _ended_in(status: NodeStatus, laps: dict[str, int]) -> bool:
    """Return whether a node's status is that of its end in these laps."""
    return status.state.terminal and (status.started.laps or {}).items() <= laps.items()


def _laps_along(path: list[NodeView], laps: dict[str, int]) -> dict[str, int]:
    loops = (it.id for it in path if isinstance(it.node, nodes.RepeatNode | nodes.ForEachNode))
    return {loop: laps[loop] for loop in loops if loop in laps}
