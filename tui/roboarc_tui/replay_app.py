"""The dashboard on a trace, or on a folder of them."""

from contextlib import suppress
from pathlib import Path

from roboarc.errors import RoboArcError
from roboarc.view.traces import list_traces
from roboarc.view.words import Tone
from roboarc_tui.app import Dashboard
from roboarc_tui.keys import When
from roboarc_tui.sources.replay import Replay, read_drawable_trace


class ReplayDashboard(Dashboard):
    def __init__(self, path: Path) -> None:
        self._replay = _history_in(path) if path.is_dir() else Replay(read_drawable_trace(path))
        super().__init__(self._replay.model, When.REPLAY, self._replay.run)

    def action_open_trace(self) -> None:
        try:
            trace = read_drawable_trace(self.model.traces[self.model.picked_trace].path)
        except RoboArcError as error:
            self.model.tell(str(error), Tone.BAD)
        else:
            self._replay.load(trace)
            self._replay.skip_to_end()

    def action_play(self) -> None:
        self._replay.play_or_pause()

    def action_step(self, direction: int) -> None:
        self._replay.step(direction)

    def action_next_failure(self) -> None:
        self._replay.next_failure()

    def action_speed(self, factor: float) -> None:
        self._replay.change_speed(factor)


def _history_in(folder: Path) -> Replay:
    """Return a replay of the folder's newest readable trace, placed at its end."""
    traces = list_traces(folder)
    for index, summary in enumerate(traces):
        with suppress(RoboArcError):
            replay = Replay(read_drawable_trace(summary.path))
            replay.model.traces, replay.model.picked_trace = traces, index
            replay.skip_to_end()
            return replay
    raise RoboArcError(
        f"{folder}: there is no readable trace in it. `roboarc serve --trace-dir DIR` writes some."
    )
