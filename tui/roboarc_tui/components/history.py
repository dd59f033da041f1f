"""The history: a list of ended runs with its filters, and one run's whole record."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple

from roboarc.contracts.results import State
from roboarc.view import words
from roboarc.view.cards import Card
from roboarc.view.record import RunRecord, Step, Table
from roboarc_tui.components.panel import ListPanel, TextPanel
from roboarc_tui.drawing.lines import (
    BAD,
    KEY,
    MUTED,
    PLAIN,
    STRONG,
    WARNING,
    Line,
    at_most,
    badge,
    column,
    joined,
    span,
    spread,
    wrapped,
)
from roboarc_tui.drawing.tables import table_lines
from roboarc_tui.drawing.wording import clock, duration, local_time, styled
from roboarc_tui.model.dashboard import Model
from roboarc_tui.model.history import OpenRun

OFFERED_DAYS = 366
NAME_WIDTH = 24
ANY = "any"


class Filter(NamedTuple):
    """One way to narrow the history. `choices` has each value of a `Search` field, by its words."""

    title: str
    field: str
    choices: dict[str, Any]


def filters(model: Model) -> list[Filter]:
    """Return the filters, in the order of their keys."""
    today = date.today()
    days = (today - timedelta(days=back) for back in range(OFFERED_DAYS))
    ended = tuple(state for state in State if state.terminal)
    outcomes = {words.LOOKS[state].short: (state,) for state in ended}
    setbacks = tuple(state for state in ended if state is not State.SUCCEEDED)
    ids, names = model.history.workflow_ids, {it.workflow_id: it.name for it in model.offers.listed}
    workflows = {f"{names[id]} ({id})" if id in names else f"({id})": id for id in ids}
    return [
        Filter("day", "day", {ANY: None} | {_day(day, today): day for day in days}),
        Filter("workflow", "workflow_id", {ANY: None} | workflows),
        Filter("outcome", "states", {ANY: (), "did not succeed": setbacks} | outcomes),
    ]


def _day(day: date, today: date) -> str:
    return {0: "today", 1: "yesterday"}.get((today - day).days) or f"{day:%a %Y-%m-%d}"


class HistoryList(ListPanel[Model, Card]):
    """A page of the ended runs, the latest end first."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._filters: tuple[object, Line] = (None, [])

    def captions(self) -> tuple[str, str]:
        search, page = self.model.history.search, self.model.history.page
        number = len(search.cursors) + 1 if search else 1
        parts = (self.position, number > 1 and "← newer", page and page.next and "→ older")
        return f"History: page {number}", " · ".join(str(part) for part in parts if part)

    def items(self) -> Sequence[Card]:
        return self.model.history.cards

    def cursor(self) -> int:
        return self.model.history.cursor

    def select(self, item: Card) -> None:
        self.model.history.picked = item.run_id

    def placeholder(self) -> str:
        return "No run has ended that fits." if self.model.history.page else "Asking the host…"

    def heading(self, width: int) -> list[Line]:
        history = self.model.history
        if (shown := (history.search, date.today())) != self._filters[0]:
            self._filters = (shown, joined(self._settings(), "   "))
        trouble = wrapped(history.trouble, width, BAD) if history.trouble else ()
        return [self._filters[1], *trouble, []]

    def _settings(self) -> Iterator[Line]:
        for number, each in enumerate(filters(self.model), 1):
            value = getattr(self.model.history.search, each.field, None)
            text = next((text for text, it in each.choices.items() if it == value), str(value))
            yield [span(f"{number} ", KEY), span(f"{each.title}: ", MUTED), span(text)]

    def footing(self, width: int) -> list[Line]:
        """Return why the selected run ended as it did, in lines that do not move the rows."""
        card = self.model.history.selected
        text = " ".join(filter(None, (card.sentence, card.output))) if card else ""
        lines = at_most(2, list(wrapped(text, width, MUTED)), width)
        return [[], *lines, []][:3]

    def row(self, item: Card, width: int) -> Line:
        look = styled(item.look)
        return [
            span(local_time(item.finished_at or 0, "%d %b %H:%M  "), MUTED),
            column(f"{look.glyph} {look.word}", 12, look.style),
            column(item.name, max(NAME_WIDTH, width // 4)),
            span(f" {item.inputs}", MUTED),
        ]


class Record(TextPanel[Model]):
    """All about one run: how it ended, what can be done next, its results and its steps."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._opened: OpenRun | None = None
        self._first_step = 0
        self._laid_out: tuple[RunRecord | None, int] = (None, 0)
        self._text: list[Line] = []

    def captions(self) -> tuple[str, str]:
        opened = self.model.opened
        return f"Run {words.short_id(opened.run_id)}" if opened else "Run", self.position

    def text(self, width: int) -> list[Line]:
        if (opened := self.model.opened) is not self._opened:
            self._opened, self.top, self._first_step = opened, 0, 0
        trouble = list(wrapped(opened.trouble, width, BAD)) if opened and opened.trouble else []
        if opened is None or (record := opened.record) is None:
            return trouble or [[span("Asking the host…", MUTED)]]
        if (record, width) != self._laid_out:  # It may have thousands of rows.
            above = list(_all_but_the_steps(record, width, may_start=not self.model.read_only))
            self._text = [*above, *_steps(record, width)]
            if record.first_step != self._first_step:
                self.top, self._first_step = len(above), record.first_step
        self._laid_out = (record, width)
        return trouble + self._text


def _all_but_the_steps(record: RunRecord, width: int, *, may_start: bool) -> Iterator[Line]:
    card, look = record.card, styled(record.card.look)
    name = [span(f" {look.glyph} {look.word} ", badge(look.style)), span(f" {card.name}", STRONG)]
    took = duration(card.time.seconds) if card.time and card.state.terminal else ""
    yield spread(name, [span(took)], width)
    for text, style in ((card.sentence, look.style), *((it, MUTED) for it in card.remarks)):
        yield from wrapped(text, width, style) if text else ()
    if record.behind:
        yield [span("The host is still reading this run.", WARNING)]
    yield from _section("What to do next", [*_next(record, width, may_start=may_start)])
    yield from _section("Outputs", [*_tables(record.outputs, width)])
    yield from _section("Inputs", [*_tables(record.inputs, width)])
    facts = (_hung(local_time(it.at, "%Y-%m-%d %H:%M:%S "), it.text, width) for it in record.facts)
    yield from _section("Who did what", [line for lines in facts for line in lines])


def _next(record: RunRecord, width: int, *, may_start: bool) -> Iterator[Line]:
    if record.taken_up_by:
        yield from wrapped(f"Run {words.short_id(record.taken_up_by)} has taken it up.", width)
    if again := record.started_again_by:
        yield from wrapped(f"It has been started again, as run {words.short_id(again)}.", width)
    for text in record.plan.lines if record.plan else filter(None, [record.no_plan]):
        yield from wrapped(text, width)
    if not may_start:
        return
    for number, choice in enumerate(record.plan.choices if record.plan else (), 1):
        yield from _hung(f"{number} ", f"Do what remains: {choice.label}", width, is_key=True)
    if record.may_start_again:
        yield from _hung("s ", "Start again, from the beginning", width, is_key=True)


def _tables(tables: list[Table], width: int) -> Iterator[Line]:
    for number, table in enumerate(tables):
        yield from [[]] * bool(number)
        if table.name and table.columns != [table.name]:
            yield [span(table.name, MUTED)]
        yield from table_lines(table, width)


def _steps(record: RunRecord, width: int) -> Iterator[Line]:
    first, last = record.first_step + 1, record.first_step + len(record.steps)
    title = "Steps"
    if len(record.steps) < record.step_count:
        title = f"Steps {first:,} to {last:,} of {record.step_count:,} (← and → for others)"
    lines: list[Line] = []
    lap = ""
    for step in record.steps:
        if step.lap != lap:
            lines += wrapped(step.lap, width, KEY)
            lap = step.lap
        lines += _step(step, width)
    yield from _section(title, lines)


def _step(step: Step, width: int) -> Iterator[Line]:
    look = styled(step.look)
    took = "" if step.seconds is None else duration(step.seconds)
    state = [column(look.word, 9, look.style), span(f"{took:>7}", MUTED)]
    begin = [span(f"{clock(step.at)} ", MUTED), span(f"{look.glyph} ", look.style)]
    room, indent = width - 28, span(" " * 11)
    first, *rest = wrapped(f"{step.what} {step.detail}".strip(), room)
    yield spread([*begin, *first], state, width)
    result = wrapped(step.result, width - 11, look.style) if step.result else ()
    yield from ([indent, *line] for line in (*rest, *result))


def _hung(label: str, text: str, width: int, *, is_key: bool = False) -> Iterator[Line]:
    """Yield a text that wraps beside its label."""
    for number, line in enumerate(wrapped(text, width - len(label), STRONG if is_key else PLAIN)):
        yield [column("" if number else label, len(label), KEY if is_key else MUTED), *line]


def _section(title: str, lines: list[Line]) -> list[Line]:
    return [[], [span(title, STRONG)], *lines] if lines else []
