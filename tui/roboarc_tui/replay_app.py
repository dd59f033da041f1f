"""The dashboard on a trace."""

from pathlib import Path

from roboarc_tui.app import Dashboard
from roboarc_tui.keys import When
from roboarc_tui.sources.drawable import read_drawable_trace
from roboarc_tui.sources.replay import Replay


class ReplayDashboard(Dashboard):
    def __init__(self, trace: Path) -> None:
        self._replay = Replay(read_drawable_trace(trace))
        super().__init__(self._replay.model, When.REPLAY, self._replay.run)

    def action_play(self) -> None:
        self._replay.play_or_pause()

    def action_step(self, direction: int) -> None:
        self._replay.step(direction)

    def action_next_failure(self) -> None:
        self._replay.next_failure()

    def action_speed(self, factor: float) -> None:
        self._replay.change_speed(factor)
