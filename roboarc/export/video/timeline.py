"""What a recorded run looked like at any moment. Times are in seconds from its start."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from roboarc.contracts.events import TraceRecord
from roboarc.contracts.text import printable
from roboarc.export.scene import Bodies, Scene, Trajectory, Vector


class Step(NamedTuple):
    """A capability that has been started."""

    text: str
    state: str


class Moment(msgspec.Struct, frozen=True):
    """What changes only when an event says so."""

    state: str = "running"
    steps: dict[str | None, Step] = {}  # By node, the latest last.
    paths: dict[str | None, list[Vector]] = {}  # By node, while it runs.


class Timeline:
    def __init__(self, records: Sequence[TraceRecord]) -> None:
        start = datetime.fromisoformat(records[0].timestamp)
        self.title = ""
        self.duration = 0.0
        self._moments: list[tuple[float, Moment]] = [(0.0, Moment())]
        self._times: list[float] = []
        frames = []
        for record in records:
            # A wall clock that is set back must not turn the film round.
            elapsed = (datetime.fromisoformat(record.timestamp) - start).total_seconds()
            self.duration = max(self.duration, elapsed)
            match record.kind:
                case "run.started":
                    self.title = printable(record.data["workflow_name"])
                case "robot.scene":
                    self.scene = msgspec.convert(record.data, Scene)
                case "robot.bodies":
                    self._times.append(self.duration)
                    frames.append(msgspec.convert(record.data, Bodies).bodies)
                case _ if moment := _after(self._moments[-1][1], record):
                    self._moments.append((self.duration, moment))
        self.tracks = {
            name: np.array([frame[name].position + frame[name].orientation for frame in frames])
            for name in frames[0]
        }

    def moment(self, time: float) -> Moment:
        return self._moments[bisect_right(self._moments, time, key=lambda pair: pair[0]) - 1][1]

    def placements(self, time: float) -> dict[str, NDArray[np.float64]]:
        """Each body's position and orientation as seven numbers, between the nearest samples."""
        index = float(np.interp(time, self._times, range(len(self._times))))
        before, after = int(index), min(int(index) + 1, len(self._times) - 1)
        return {
            name: track[before] + (track[after] - track[before]) * (index - before)
            for name, track in self.tracks.items()
        }


def _after(moment: Moment, record: TraceRecord) -> Moment | None:
    node, data = record.node_id, record.data
    steps, paths = dict(moment.steps), dict(moment.paths)
    match record.kind:
        case "run.cancel_requested" | "run.finished":
            return replace(moment, state=data["state"])
        case "robot.trajectory":
            paths[node] = msgspec.convert(data, Trajectory).positions
        case "node.started" if data["node_type"] == "capability":
            words = ", ".join(each for each in data["args"].values() if isinstance(each, str))
            steps.pop(node, None)
            steps[node] = Step(printable(f"{node}: {words}" if words else str(node)), data["state"])
        case "node.cancel_requested" | "node.finished" if node in steps:
            steps[node] = steps[node]._replace(state=data["state"])
            if record.kind == "node.finished":
                paths.pop(node, None)
        case _:
            return None
    return replace(moment, steps=steps, paths=paths)
