"""The lists to choose from: workflows, runs, the queue, traces and the log."""

import re
from collections.abc import Sequence

from roboarc.contracts.results import State
from roboarc.view.traces import TraceSummary
from roboarc_tui.components.panel import ListPanel, TextPanel
from roboarc_tui.drawing.lines import (
    BAD,
    GOOD,
    MUTED,
    Line,
    column,
    span,
    spread,
    width_of,
    wrapped,
)
from roboarc_tui.drawing.wording import (
    LOOKS,
    TONES,
    UNCONFIRMED,
    UNKNOWN,
    StyledLook,
    clock,
    day_or_time,
    elapsed,
    inputs_of,
    look_of,
    standing_of,
)
from roboarc_tui.model.connection import HostConnection
from roboarc_tui.model.dashboard import Model, Subject
from roboarc_tui.model.log import LogModel, Note
from roboarc_tui.model.offers import Offer
from roboarc_tui.model.runs import TrackedRun
from roboarc_tui.sources.replay import drawable_time

WIDE_LOG = 90
SHOWN_QUEUED = 20


class Workflows(ListPanel[Model, Offer]):
    """The workflows, each marked with whether this robot can run it."""

    TITLE = "Workflows"

    def wanted(self) -> bool:
        return isinstance(self.model.source, HostConnection) and not self.model.read_only

    def paint(self) -> None:
        self.shrink_to(len(self.items()))
        super().paint()

    def items(self) -> Sequence[Offer]:
        return self.model.offers.listed

    def cursor(self) -> int:
        return self.model.offers.cursor if self.model.offers.selected else -1

    def select(self, item: Offer) -> None:
        self.model.offers.picked = item.origin
        self.model.subject = Subject.WORKFLOW

    def placeholder(self) -> str:
        if not self.model.offers.looked:
            return "Asking the host…"
        return "None. Name some with `roboarc tui FILE` or `roboarc tui FOLDER`."

    def row(self, item: Offer, width: int) -> Line:
        if item.reasons:
            name, note = [span("✗ ", BAD), span(item.name, MUTED)], [span("can't run", BAD)]
        else:
            name, note = (
                [span("▸ ", GOOD), span(item.name)],
                [span("inputs", MUTED)] if item.inputs else [],
            )
        return spread(name, note, width) if width > 30 or width_of(name + note) < width else name


class RunList(ListPanel[Model, TrackedRun]):
    """The runs: those under way, then the queue in its order, then the history."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._positions: dict[TrackedRun, int] = {}

    def captions(self) -> tuple[str, str]:
        return f"Runs: {len(self._positions)} queued" if self._positions else "Runs", self.position

    def draw(self, width: int, height: int) -> list[Line]:
        queued = (run for run in self.model.runs.queue if run.status.state is not State.PAUSED)
        self._positions = {run: position for position, run in enumerate(queued, 1)}
        return super().draw(width, height)

    def wanted(self) -> bool:
        return not self.model.traces

    def items(self) -> Sequence[TrackedRun]:
        return self.model.runs.listed()

    def cursor(self) -> int:
        selected = self.model.runs.selected
        return self.items().index(selected) if selected else 0

    def select(self, item: TrackedRun) -> None:
        runs = self.model.runs
        runs.selected, runs.pinned = item, item is not runs.newest
        self.model.subject = Subject.RUN
        self.model.mishaps.pop(item, None)

    def on_focus(self) -> None:
        if self.model.runs.selected is None:  # The history selects nothing by itself.
            self.move(0)
        self.model.subject = Subject.RUN

    def placeholder(self) -> str:
        return "None yet."

    def row(self, item: TrackedRun, width: int) -> Line:
        look, took = look_of(item.status, item), elapsed(item.status, item, self.model.source.now())
        if item.status.in_queue:
            took = f"#{self._positions[item]}" if item in self._positions else ""
        if width > 30:
            if not item.active and item.status.started_at:
                took = day_or_time(item.status.started_at)
            name, facts = item.name, [column(look.word, 9, look.style), span(f"{took:>7}", MUTED)]
        else:
            name = item.status.started.workflow_id or item.name
            facts = [span(look.word, look.style), span(f" {_largest_unit(took):>3}", MUTED)]
        return spread([span(f"{look.glyph} ", look.style), span(name)], facts, width)


def _largest_unit(duration: str) -> str:
    """Shorten a duration, such as `2m05s` to `2m`."""
    return re.sub(r"\.\d|(?<=[mh]).*", "", duration)


class Queue(TextPanel[Model]):
    """The runs in the queue, each with its priority, its inputs and what it waits for."""

    TITLE = "Queue"
    LEAST_ROWS = 2

    def wanted(self) -> bool:
        is_live = isinstance(self.model.source, HostConnection)
        return is_live and any(run.status.in_queue for run in self.model.runs.active.values())

    def text(self, width: int) -> list[Line]:
        queue, lines = self.model.runs.queue, []
        for run in queue[:SHOWN_QUEUED]:
            look, inputs = look_of(run.status, run), inputs_of(run)
            name = [span(f"{look.glyph} ", look.style), span(run.name), span(f" {inputs}", MUTED)]
            lines.append(spread(name, [span(f"priority {run.priority}", MUTED)], width))
            waits = wrapped(standing_of(run, self.model), width - 2, look.style)
            lines += [[span("  "), *line] for line in waits]
        if more := len(queue[SHOWN_QUEUED:]):
            lines.append([span(f"…and {more:,} more, which Runs lists", MUTED)])
        self.shrink_to(len(lines))
        return lines


class Traces(ListPanel[Model, TraceSummary]):
    """The traces of a folder, newest first."""

    TITLE = "Traces"

    def items(self) -> Sequence[TraceSummary]:
        return self.model.traces

    def cursor(self) -> int:
        return self.model.picked_trace

    def select(self, item: TraceSummary) -> None:
        self.model.picked_trace = self.model.traces.index(item)

    def row(self, item: TraceSummary, width: int) -> Line:
        look = _look(item)
        name = [span(f"{look.glyph} ", look.style), span(item.workflow_id or item.path.name)]
        try:
            when = day_or_time(drawable_time(item.started_at))
        except ValueError:
            when = ""
        word = [column(look.word, 9, look.style)] if width > 30 else []
        return spread(name, [*word, span(f"{when:>7}", MUTED)], width)


def _look(trace: TraceSummary) -> StyledLook:
    if trace.error is not None and trace.error.unconfirmed:
        return UNCONFIRMED
    return LOOKS[State(trace.state)] if trace.state in list(State) else UNKNOWN


class EventLog(ListPanel[Model, Note]):
    """The log, which follows its newest line until it is frozen."""

    TITLE = "Log"
    CURSOR_OUTLASTS_FOCUS = False

    @property
    def log_model(self) -> LogModel:
        return self.model.log

    def captions(self) -> tuple[str, str]:
        log = self.log_model
        title = f"{self.TITLE} /{log.filter}" if log.filter else self.TITLE
        return (
            title,
            f"FROZEN, {log.unseen:,} new; f follows" if log.frozen else "following",
        )

    def items(self) -> Sequence[Note]:
        return self.log_model.shown()

    def cursor(self) -> int:
        notes, picked = self.items(), self.log_model.picked
        if picked is not None:
            return next((at for at, note in enumerate(notes) if note is picked), len(notes) - 1)
        return len(notes) - 1

    def select(self, item: Note) -> None:
        self.log_model.freeze()
        self.log_model.picked, self.model.subject = item, Subject.NOTE

    def jump(self, direction: int) -> None:
        if direction > 0:
            self.log_model.follow()
        else:
            super().jump(direction)

    def placeholder(self) -> str:
        return "Nothing matches. Esc drops the filter." if self.log_model.filter else "Nothing yet."

    def row(self, item: Note, width: int) -> Line:
        roomy = width >= WIDE_LOG
        origin = [column(item.run, 7, MUTED), column(item.kind, 22, MUTED)] if roomy else []
        return [
            span(clock(item.ts, precise=roomy) + " ", MUTED),
            *origin,
            column(item.subject, 22 if roomy else 11),
            span(f" {item.text}", TONES[item.tone]),
        ]
