"""All that a person may want to know of one run: who did what to it, its steps, and its results."""

from collections import deque

from msgspec import Struct

from roboarc.contracts import payloads
from roboarc.contracts import workflow as nodes
from roboarc.contracts.results import INTERRUPTED, State
from roboarc.contracts.text import clip
from roboarc.view import phrases, results, words
from roboarc.view.cards import Card, card_of
from roboarc.view.describing import describe
from roboarc.view.phrases import Titles
from roboarc.view.plans import Plan
from roboarc.view.run import RunView, TypedEvent
from roboarc.view.setbacks import reason_of
from roboarc.view.statuses import NodeView
from roboarc.view.words import Look, Names

SHOWN_STEPS = 200
KEPT_FACTS = 100
_STEPS = (nodes.CapabilityNode, nodes.AskNode, nodes.WaitNode, nodes.FailNode)


class Fact(Struct, gc=False):
    """Something that was done to the whole run."""

    at: float
    text: str


class Step(Struct):
    """One execution of a node that has no children."""

    lap: str
    """In words. Empty outside loops."""
    what: str
    detail: str
    look: Look
    at: float
    seconds: float | None = None
    result: str = ""
    """Its answer, its outputs, or why it failed."""


class Table(Struct):
    name: str
    """That of a list. Empty for the values that are no list, which have a row each."""
    columns: list[str]
    rows: list[list[str]]


class RunRecord(Struct):
    """The reply to `GET /view/runs/ID`."""

    card: Card
    facts: list[Fact]
    inputs: list[Table]
    outputs: list[Table]
    steps: list[Step]
    """At most 200, from `first_step` on."""
    first_step: int
    step_count: int
    takes_up: str | None
    """The id of the run whose remainder this one does."""
    taken_up_by: str | None = None
    started_again_by: str | None = None
    plan: Plan | None = None
    """For what remains, if this caller can have that done."""
    no_plan: str = ""
    """Why a run that did not succeed has none."""
    may_start_again: bool = False
    behind: bool = False
    """Whether the host has yet to read all of the run's events. Ask again."""


class RecordedRun(RunView):
    """A run's view that also keeps its facts, and some of its steps from `first_step` on."""

    def __init__(self, run_id: str, titles: Titles, names: Names, first_step: int = 0) -> None:
        super().__init__(run_id)
        self._titles = titles
        self._names = names
        self._first_step = first_step
        self._step_count = 0
        self._steps: list[Step] = []
        self._at_work: dict[str, Step] = {}
        self._facts: deque[Fact] = deque(maxlen=KEPT_FACTS)

    def apply(self, event: TypedEvent) -> None:
        before = self.status.last_event_at
        super().apply(event)
        if event.node_id is None:
            self._note_fact(event, before)
        elif (view := self.nodes.get(event.node_id)) and isinstance(view.node, _STEPS):
            self._note_step(view, event)

    def record(self) -> RunRecord:
        """Return the record, but for what may be done next."""
        run = self.status
        for node_id, step in self._at_work.items():
            step.look = words.look_of(self.nodes[node_id].status, run, of_the_run_only=True)
        start = Fact(run.started_at or 0, f"Started by {run.started.started_by or 'a client'}.")
        return RunRecord(
            card=card_of(self, self._titles, self._names),
            facts=[start, *self._facts],
            inputs=[*map(_table, results.input_grids(self))],
            outputs=[*map(_table, results.output_grids(self))] if run.state.terminal else [],
            steps=list(self._steps),
            first_step=self._first_step,
            step_count=self._step_count,
            takes_up=run.started.remainder_of,
        )

    def _note_fact(self, event: TypedEvent, last_event_at: float) -> None:
        payload, text = event.payload, ""
        by = str(getattr(payload, "requested_by", None) or "")
        match payload:
            case payloads.RunAdmitted():
                text = "Its turn came."
            case payloads.RunMadeWay():
                text = f"Made way for {words.named(by, self._names)}."
            case payloads.RunPausing() | payloads.RunPaused() if by:
                text = payload.reason or f"Paused by {by}."
                if self._facts and self._facts[-1].text == text:  # Asked for, and then reached.
                    return
            case payloads.RunContinued():
                text = f"Continued by {by}."
            case payloads.RunCancelRequested():
                text = f"{phrases.capital(words.cause_of(by) or 'asked to stop')}."
            case payloads.RunFinished(error=error) if error and error.code == INTERRUPTED:
                self._facts.append(Fact(last_event_at, "The last that was recorded of it."))
                text = "Found unfinished when the robot's program started again."
            case payloads.RunFinished():
                look = words.look_of(self.status, self.status, of_the_run_only=True)
                text = f"Ended: {look.word}."
        if text:
            self._facts.append(Fact(event.at, clip(text)))

    def _note_step(self, view: NodeView, event: TypedEvent) -> None:
        match event.payload:
            case payloads.NodeStarted(laps=laps):
                if 0 <= self._step_count - self._first_step < SHOWN_STEPS:
                    lap, look = self.laps.in_words(laps or {}), words.LOOKS[State.RUNNING]
                    step = Step(lap, *describe(view, self.status, self._titles), look, event.at)
                    self._steps.append(step)
                    self._at_work[view.id] = step
                self._step_count += 1
            case payloads.NodeAnswered() if view.id in self._at_work:
                self._at_work[view.id].result = _answer(view)
            case payloads.NodeFinished() if view.id in self._at_work:
                self._end(self._at_work.pop(view.id), view, event.payload)

    def _end(self, step: Step, view: NodeView, end: payloads.NodeFinished) -> None:
        if not view.status.state.terminal:  # It was set aside, for the run to make way.
            step.look = words.MADE_WAY
            return
        step.look = words.look_of(view.status, self.status, of_the_run_only=True)
        step.seconds = self.status.time_of(view.status, 0)
        if end.error:
            step.result = reason_of(end.error, view.node)
        elif not isinstance(view.node, nodes.AskNode):
            step.result = phrases.pairs(end.output)


def _answer(ask: NodeView) -> str:
    return "“{answer}”, answered by {answered_by}".format_map(ask.status.output)


def _table(grid: results.Grid) -> Table:
    rows = [
        ["" if it is None else phrases.shown(it, whole=True) for it in row] for row in grid.rows
    ]
    if grid.name:
        return Table(grid.name, grid.columns, rows)
    return Table("", [], [list(pair) for pair in zip(grid.columns, rows[0], strict=True)])
