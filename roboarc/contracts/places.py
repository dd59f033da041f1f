"""A place in a workflow at which a run can go on, and a lap that it gives up."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from roboarc.contracts.bindings import Values
from roboarc.contracts.workflow import local, scope

Unfinished = Literal["redo", "skip"]
"""What a person says of steps that may be half done: do them again, or give up their lap."""

Side = Literal["before", "after", "past"]
"""Of a lap: it has yet to be done, it is done, or it is done and was its loop's last."""


class Place(Struct, frozen=True, omit_defaults=True):
    """A checkpoint that a run has passed, with all that the run knew there."""

    node_id: str
    """A `checkpoint`. In a workflow that has none, an outermost loop."""
    laps: dict[str, int]
    """The lap of each loop around the node, outermost first, and then that of the node itself."""
    values: dict[str, dict[str, Mapping[str, Any]]]
    """The inputs and the nodes' outputs of each document around the node, by its scope.

    What a loop has collected may go on past the place, since a run does not copy that list.
    """
    side: Side = "before"
    """Where the node is a loop, which side of its lap the place is on."""

    def laps_done(self, loop_id: str) -> int:
        """Return how many laps of a loop are behind the place."""
        is_after = loop_id == self.node_id and self.side != "before"
        return self.laps[loop_id] - (0 if is_after else 1)

    def values_around(self, node_id: str) -> Values:
        """Return a copy of what references could read in this node's document."""
        return Values(dict(self.values[scope(node_id)]))

    def collected_by(self, loop_id: str) -> list[Any]:
        """Return a copy of what a loop had collected."""
        collected: list[Any] = self.values[scope(loop_id)][local(loop_id)]["collected"]
        return collected[: self.laps_done(loop_id)]


class Lap(Struct, frozen=True):
    """One lap of a `repeat` or a `for_each`."""

    loop: str
    """The loop's id."""
    laps: dict[str, int]
    """The lap of this loop, and of each such loop around it."""
