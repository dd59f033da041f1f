"""What a recorded run looked like at any moment. Times are in seconds from its start."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from roboarc.contracts.events import TraceRecord
from roboarc.contracts.payloads import NodeFinished, NodeStarted, RunMadeWay
from roboarc.contracts.results import State
from roboarc.contracts.text import printable
from roboarc.export.scene import Bodies, Scene, Trajectory, Vector
from roboarc.view.run import RunView, typed
from roboarc.view.words import LOOKS, Look, look_of


class Step(NamedTuple):
    """A capability that has been started."""

    text: str
    look: Look = LOOKS[State.RUNNING]


class Moment(msgspec.Struct, frozen=True):
    """The captions and the planned paths, from one event until the next that changes them."""

    look: Look = LOOKS[State.RUNNING]
    steps: dict[str | None, Step] = {}  # By node, the latest last.
    paths: dict[str | None, list[Vector]] = {}  # By node, while it runs.


class Timeline:
    def __init__(self, records: Sequence[TraceRecord]) -> None:
        start = datetime.fromisoformat(records[0].timestamp)
        run = RunView(records[0].run_id)
        self.duration = 0.0
        self._moments: list[tuple[float, Moment]] = [(0.0, Moment())]
        self._times: list[float] = []
        frames = []
        for record in records:
            # A wall clock that is set back must not turn the film round.
            elapsed = (datetime.fromisoformat(record.timestamp) - start).total_seconds()
            self.duration = max(self.duration, elapsed)
            match record.kind:
                case "robot.scene":
                    self.scene = msgspec.convert(record.data, Scene)
                case "robot.bodies":
                    self._times.append(self.duration)
                    frames.append(msgspec.convert(record.data, Bodies).bodies)
                case _:
                    before = self._moments[-1][1]
                    if (moment := _after(before, record, run)) != before:
                        self._moments.append((self.duration, moment))
        self.title = printable(run.name)
        self.tracks = {
            name: np.array([frame[name].position + frame[name].orientation for frame in frames])
            for name in frames[0]
        }

    def moment(self, time: float) -> Moment:
        return self._moments[bisect_right(self._moments, time, key=lambda pair: pair[0]) - 1][1]

    def placements(self, time: float) -> dict[str, NDArray[np.float64]]:
        """Return each body's position and orientation, as seven numbers, between the samples."""
        index = float(np.interp(time, self._times, range(len(self._times))))
        before, after = int(index), min(int(index) + 1, len(self._times) - 1)
        return {
            name: track[before] + (track[after] - track[before]) * (index - before)
            for name, track in self.tracks.items()
        }


def _after(moment: Moment, record: TraceRecord, run: RunView) -> Moment:
    """Apply a record to the view of its run, and return the moment that follows it."""
    node, steps, paths = record.node_id, dict(moment.steps), dict(moment.paths)
    if record.kind == "robot.trajectory":
        paths[node] = msgspec.convert(record.data, Trajectory).positions
    elif event := typed(record):
        run.apply(event)
        match event.payload:
            case NodeStarted(node_type="capability", args=args):
                words = ", ".join(it for it in (args or {}).values() if isinstance(it, str))
                steps.pop(node, None)
                steps[node] = Step(printable(f"{node}: {words}" if words else str(node)))
            case NodeFinished():
                paths.pop(node, None)
            case RunMadeWay():
                steps, paths = {}, {}
        if node is not None and node in steps:
            steps[node] = steps[node]._replace(look=look_of(run.nodes[node].status, run.status))
    return Moment(look_of(run.status, run.status), steps, paths)
