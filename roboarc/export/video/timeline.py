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
from roboarc.contracts.payloads import (
    NodeCancelRequested,
    NodeFinished,
    NodeStarted,
    RunCancelRequested,
    RunFinished,
    RunStarted,
    payload_of,
)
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
                case "run.started" if isinstance(started := payload_of(record), RunStarted):
                    self.title = printable(started.workflow_name)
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
    """Return the moment that follows a record, or None if the record changes nothing."""
    node, steps, paths = record.node_id, dict(moment.steps), dict(moment.paths)
    match payload := payload_of(record):
        case RunCancelRequested() | RunFinished():
            return replace(moment, state=payload.state)
        case None if record.kind == "robot.trajectory":
            paths[node] = msgspec.convert(record.data, Trajectory).positions
        case NodeStarted(node_type="capability"):
            words = ", ".join(it for it in (payload.args or {}).values() if isinstance(it, str))
            steps.pop(node, None)
            steps[node] = Step(printable(f"{node}: {words}" if words else str(node)), payload.state)
        case NodeCancelRequested() | NodeFinished() if node in steps:
            steps[node] = steps[node]._replace(state=payload.state)
            if isinstance(payload, NodeFinished):
                paths.pop(node, None)
        case _:
            return None
    return replace(moment, steps=steps, paths=paths)
