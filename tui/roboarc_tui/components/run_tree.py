"""The selected run as a live tree, or a preview of the selected workflow."""

from collections.abc import Sequence

from rich.cells import cell_len

from roboarc.contracts import workflow as nodes
from roboarc.contracts.results import State
from roboarc.contracts.run_view import NodeView
from roboarc_tui.components.panel import ListPanel
from roboarc_tui.drawing.lines import Line, bar, column, fit, joined, span, spread, width_of
from roboarc_tui.drawing.palette import ACCENT, BAD, FAINT, GOOD, MUTED, PLAIN, STRONG, badge
from roboarc_tui.drawing.verdict import verdict
from roboarc_tui.drawing.wording import SKIPPED, Look, duration, elapsed, limit, look_of
from roboarc_tui.model.dashboard import Model, Subject
from roboarc_tui.model.runs import Row, Run, is_unconfirmed

WORD_WIDTH, TIME_WIDTH = 9, 10
ROOMY = 76  # From this width on, what a node is has a column beside what it is doing.
DEEPEST_GUIDES = 16


class RunTree(ListPanel[Row]):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._measured: tuple[Sequence[Row], int] = ((), 0)

    def captions(self) -> tuple[str, str]:
        return "4 Preview" if self.model.previewing else "4 Run", super().captions()[1]

    def items(self) -> Sequence[Row]:
        return self.model.tree.rows if self.model.tree else ()

    def cursor(self) -> int:
        return self.model.tree.cursor if self.model.tree else 0

    def select(self, item: Row) -> None:
        if self.model.tree is not None:
            self.model.tree.picked = item.node.id
        self.on_focus()

    def jump(self, direction: int) -> None:
        super().jump(direction)
        if direction > 0 and self.model.tree is not None and self.model.tree.active:
            self.model.tree.picked = None

    def on_focus(self) -> None:
        if self._run is not None:
            self.model.subject = Subject.NODE

    @property
    def _run(self) -> Run | None:
        return None if self.model.previewing else self.model.runs.selected

    def heading(self, width: int) -> list[Line]:
        now = self.model.feed.now()
        if (run := self._run) is not None:
            look = look_of(run.status, run)
            state = span(f" {look.glyph} {look.word} ", badge(look.style))
            name = [state, span(f" {run.name}", STRONG)]
            calm = run.status.state in (State.RUNNING, State.SUCCEEDED) and not run.lost
            return [
                spread(name, [span(elapsed(run.status, run, now))], width),
                fit([span(verdict(run, now), MUTED if calm else look.style)], width),
            ]
        if (offer := self.model.offers.selected) is None:
            return []
        if offer.reasons:
            state, hint = span(" ✗ CAN'T RUN ", badge(BAD)), span(offer.reasons[0], BAD)
        else:
            state, hint = span(" ▸ READY ", badge(GOOD)), span("r or enter starts it", MUTED)
        return [[state, span(f" {offer.name}", STRONG)], [hint]]

    def row(self, item: Row, width: int) -> Line:
        node, run = item.node, self._run
        name_width = min(self._name_width() + 1, max(width // 2 - 6, 12))
        if run is None:
            return [*fit(_name(item, SKIPPED._replace(glyph="○")), name_width), *_kind(node)]

        look = SKIPPED if _skipped(item, run) else look_of(node.status, run)
        room = width - name_width - WORD_WIDTH - TIME_WIDTH - 1
        kind_width = min(room // 2, 26) if width >= ROOMY else 0
        activity = _activity(node, look, room - kind_width)
        if kind_width:
            activity = [*fit(_kind(node), kind_width - 1), span(" "), *activity]
        return [
            *fit(_name(item, look), name_width - 1),
            span(" "),
            *fit(activity or _kind(node), room),
            span(" "),
            column(look.word, WORD_WIDTH, look.style),
            *self._time(node, run),
        ]

    def _name_width(self) -> int:
        if (rows := self.items()) is not self._measured[0]:
            widths = (min(len(r.guides), DEEPEST_GUIDES) + cell_len(r.node.id) for r in rows)
            self._measured = (rows, max(widths) + 3)
        return self._measured[1]

    def _time(self, node: NodeView, run: Run) -> Line:
        status, now = node.status, self.model.feed.now()
        line = [span(elapsed(status, run, now), MUTED if status.state.terminal else PLAIN)]
        if run.lost:
            pass
        elif deadline := run.confirmation_deadline(status):
            line = [span(f"{duration(deadline - now)} left", look_of(status, run).style)]
        elif status.state is State.RUNNING and (allowed := deadline_ms(node)) is not None:
            line.append(span(f"/{limit(allowed)}", MUTED))
        return fit([span(" " * (TIME_WIDTH - width_of(line))), *line], TIME_WIDTH)


def deadline_ms(view: NodeView) -> float | None:
    match view.node:
        case nodes.TimeoutNode(timeout_ms=allowed) | nodes.WaitNode(duration_ms=allowed):
            return allowed
        case _:
            return view.status.started.get("timeout_ms")


def _skipped(row: Row, run: Run) -> bool:
    return row.node.status.state is State.PENDING and (
        run.status.state.terminal or any(above.status.state.terminal for above in row.ancestors)
    )


def _name(row: Row, look: Look) -> Line:
    guides = row.guides if len(row.guides) <= DEEPEST_GUIDES else "…" + row.guides[-15:]
    style = MUTED if look.style is MUTED and row.node.status.started_at is None else PLAIN
    return [span(guides, FAINT), span(f"{look.glyph} ", look.style), span(row.node.id, style)]


def _kind(node: NodeView) -> Line:
    role = [span(f"{node.role}: ", ACCENT)] if node.role else []
    return [*role, span(node.summary, ACCENT if node.children else MUTED)]


def _activity(view: NodeView, look: Look, width: int) -> Line:
    """What the node is doing, or what came of it."""
    status, progress = view.status, view.status.progress
    if turn := _turn(view):
        return [span(turn, look.style)]
    if "winner" in status.output and isinstance(view.node, nodes.RaceNode):
        return [span(f"won by {status.output['winner']}", MUTED)]
    if view.children or status.state is State.SUCCEEDED:
        return []
    if status.error is not None:
        why = "NOT confirmed" if is_unconfirmed(status.error) else status.error.message
        return [span(why, look.style)]
    stage = [span(str(progress["stage"]), look.style)] if "stage" in progress else []
    if "percent" not in progress:
        return stage
    length = min(width // 2 - 3, 20) if width > 22 else width - 5
    estimated = progress.get("source") == "estimated"
    gauge = bar(progress["percent"], length, look.style, estimated=estimated)
    return joined([gauge, stage if width > 22 else []], " ")


def _turn(view: NodeView) -> str:
    """Which time round a loop is on. Its child's events say."""
    match view.node:
        case nodes.RetryNode(attempts=total):
            key, word = "attempt", "try"
        case nodes.RepeatNode(count=total):
            key, word = "iteration", "round"
        case _:
            return ""
    turn = view.children[0].status.started.get(key)
    return "" if turn is None else f"{word} {turn} of {total}"
