"""Plays a trace into the model."""

from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import trio
from msgspec.structs import replace

from roboarc.contracts.events import EventType, TraceRecord, parse_time
from roboarc.contracts.payloads import (
    CapabilityProgress,
    NodeFinished,
    NodeStarted,
    RunChanged,
    RunFinished,
    RunMadeWay,
    RunStarted,
)
from roboarc.contracts.results import State
from roboarc.contracts.status import Owner, Quarantine, Resource, ResourceBoard
from roboarc.errors import RoboArcError
from roboarc.view.run import RunView, TypedEvent, typed
from roboarc.view.traces import Trace, read_trace
from roboarc.view.words import Tone
from roboarc_tui.drawing.wording import LATEST_TIME
from roboarc_tui.model.dashboard import Model, Playback

EVENT_KINDS = frozenset(get_args(EventType))

TICK_S = 0.05
SLOWEST, FASTEST = 1 / 16, 1024


class Replay:
    """Plays a trace. A position is the number of records that have been applied to the model."""

    def __init__(self, trace: Trace) -> None:
        self.model = Model(Playback(trace.name, 0.0, 0.0, 0), read_only=True)
        self.load(trace)

    def load(self, trace: Trace) -> None:
        self._records = records = trace.records
        self._times = [parse_time(record.timestamp) for record in records]
        self._events = events = [typed(record) for record in records]  # None for telemetry.
        self._steps = list(_steps(events))
        self._failures = list(_failures(events))
        self.playback = Playback(trace.name, self._times[0], self._times[-1], len(records))
        self.model.forget_history()
        self.model.source = self.playback
        first = events[0] and events[0].payload
        self.model.profile = first.profile_id if isinstance(first, RunStarted) else ""
        self._seek(self._steps[0])
        if trace.cut_short:
            self.model.tell("The trace's last line is incomplete, and is left out.", Tone.WARNING)

    async def run(self) -> None:
        while True:
            before = trio.current_time()
            await trio.sleep(TICK_S)
            if self.playback.playing:
                self.advance(trio.current_time() - before)

    def advance(self, seconds: float) -> None:
        """Play on by this many seconds of real time."""
        playback = self.playback
        now, position = playback.time + seconds * playback.speed, playback.position
        while position < playback.length and self._times[position] <= now:
            position += 1
        self._seek(position)
        playback.time, playback.playing = min(now, playback.end), not playback.at_end

    def play_or_pause(self) -> None:
        if self.playback.at_end:
            self._seek(self._steps[0])
        self.playback.playing = not self.playback.playing

    def change_speed(self, factor: float) -> None:
        self.playback.speed = min(max(self.playback.speed * factor, SLOWEST), FASTEST)

    def step(self, direction: int) -> None:
        """Pause at the next step (1), or the previous one (-1)."""
        here = self.playback.position
        ahead = (stop for stop in self._steps[::direction] if (stop - here) * direction > 0)
        self._pause_at(next(ahead, here))

    def skip_to_end(self) -> None:
        self._pause_at(self.playback.length)

    def next_failure(self) -> None:
        """Pause at the next failure. After the last one, go to the first."""
        if not self._failures:
            self.model.tell("There is no failure.")
            return
        later = (stop for stop in self._failures if stop > self.playback.position)
        self._pause_at(stop := next(later, self._failures[0]))
        self.model.watch(run := self.model.runs.track(self._records[stop - 1].run_id))
        if run.tree is not None:
            run.tree.follow_failure()

    def _pause_at(self, position: int) -> None:
        self.playback.playing = False
        self._seek(position)

    def _seek(self, position: int) -> None:
        """Bring the model to a position. To go back, it is rebuilt from the start."""
        model, playback = self.model, self.playback
        if position < playback.position:
            text = model.log.filter
            model.forget_history()
            model.log.filter, playback.position = text, 0
        for at in range(playback.position, position):
            self._apply(self._records[at], self._events[at])
        playback.position, playback.time = position, self._times[position - 1]
        model.follow_newest_run()
        if playback.at_end:
            for run in list(model.runs.active.values()):
                if not (run.status.in_queue and run.status.state is State.PAUSED):
                    model.lose(run, "the trace stops")

    def _apply(self, record: TraceRecord, event: TypedEvent | None) -> None:
        if event is None:
            self.model.apply_telemetry(record)
            return
        self.model.apply_event(event)
        if isinstance(event.payload, NodeStarted | NodeFinished):
            self._infer_owners(record)
        if isinstance(event.payload, NodeStarted | NodeFinished | RunChanged | RunFinished):
            self._infer_keeper(event)

    def _infer_keeper(self, event: TypedEvent) -> None:
        """Have the run keep its resources while it is under way. One that makes way holds none."""
        run = self.model.runs.track(event.run_id)
        kept = run.status.started.holds or () if run.active and not run.status.in_queue else ()
        has_left = isinstance(event.payload, RunMadeWay)
        resources = [
            replace(
                it,
                owner=None if has_left else it.owner,
                kept_by=run.id if it.name in kept else None,
            )
            for it in self.model.board.resources
        ]
        self.model.board = ResourceBoard(False, resources)

    def _infer_owners(self, record: TraceRecord) -> None:
        """Work out the board, which a trace lacks, from what a node needed and how it ended."""
        tree = self.model.runs.track(record.run_id).tree
        if tree is None or (node := tree.view.nodes.get(record.node_id or "")) is None:
            return
        status, error = node.status, node.status.error
        who = (record.run_id, node.id, "")
        owner = Owner(*who) if status.is_at_work else None
        cause = None
        if error is not None and error.unconfirmed:
            cause = Quarantine(*who, error.code, error.message, record.timestamp)
        board = {resource.name: resource for resource in self.model.board.resources}
        for name in status.started.resources or ():
            if name not in board or board[name].quarantine is None:
                board[name] = Resource(name, owner, cause)
        self.model.board = ResourceBoard(False, list(board.values()))


def drawable_time(stamp: str) -> float:
    """Return a stamp as Unix time. Raises `ValueError` if it is damaged or out of range."""
    if not 0 <= (time := parse_time(stamp)) < LATEST_TIME:
        raise ValueError(f"the time {stamp} is out of range")
    return time


def read_drawable_trace(path: Path) -> Trace:
    """Read a trace. Raises `RoboArcError`, with the line, if the dashboard could not draw it."""
    trace = read_trace(path, _check)
    if not any(record.kind in EVENT_KINDS for record in trace.records):
        raise RoboArcError(f"{path}: the trace has no events")
    return trace


def _check(record: TraceRecord) -> None:
    drawable_time(record.timestamp)
    if (event := typed(record)) and isinstance(event.payload, RunStarted):
        RunView(event.run_id).apply(event)  # Its workflow may be damaged.


def _steps(events: list[TypedEvent | None]) -> Iterator[int]:
    """Yield the position after each event, except progress that only moves a bar."""
    stages: dict[str | None, object] = {}
    for position, event in enumerate(events[:-1], 1):
        if event and isinstance(progress := event.payload, CapabilityProgress):
            if stages.get(progress.invocation_id) == progress.stage:
                continue
            stages[progress.invocation_id] = progress.stage
        if event:
            yield position
    yield len(events)


def _failures(events: list[TypedEvent | None]) -> Iterator[int]:
    """Yield the position after each failure, and after the ancestors that end with it."""
    payloads = (event and event.payload for event in events)
    errors = [isinstance(it, NodeFinished | RunFinished) and it.error for it in payloads]
    for position, error in enumerate(errors, 1):
        if error and errors[position : position + 1] != [error]:
            yield position
