"""The work that a goal of ours has handed on, and that outlives it.

Nav2 can end a goal and leave its controller driving, for nobody. ROS does not say who sent a goal,
so one is taken for ours by when it began.
"""

from time import monotonic

from .servers import Watch

HANDOVER_S = 0.2  # A goal's end, and that of the work which it handed on, are heard in any order.

# For how long after such an end a delegate may yet accept what it was given before.
STRAGGLERS_S = {"succeeded": 0.0, "aborted": HANDOVER_S, "canceled": 5.0}


class Orphans:
    """Make it as the goal ends. `ranks` are those of each of its resources."""

    def __init__(
        self, action: Watch, ranks: list[list[list[Watch]]], began_at: float, end: str
    ) -> None:
        self.delegates: list[Watch] = []  # Outermost first.
        self._outer: list[Watch] = []
        for of_one in ranks:
            own = next(number for number, rank in enumerate(of_one) if action in rank)
            self._outer += [watch for rank in of_one[: own + 1] for watch in rank]
            self.delegates += [watch for rank in of_one[own + 1 :] for watch in rank]
        self._began_at, self._ended_at = began_at, monotonic()
        self._last_at = self._ended_at + STRAGGLERS_S[end]

    def rival(self) -> Watch | None:
        """An action with another client's goal, for which the delegates may now be at work."""
        return next((watch for watch in self._outer if watch.is_busy), None)

    def pursue(self) -> list[Watch]:
        """Cancel them, and return the actions that still have any."""
        found = {watch: goals for watch in self.delegates if (goals := self._on(watch))}
        if found and monotonic() - self._ended_at > HANDOVER_S and not self.rival():
            for watch, goals in found.items():
                watch.condemn(goals)
        return list(found)

    def _on(self, watch: Watch) -> list[bytes]:
        seen = watch.first_seen
        return [each for each in watch.active if self._began_at <= seen[each] <= self._last_at]
