"""A run as a card of the operator's page: in plain words, and with its tree folded down."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from msgspec import Struct

from roboarc.contracts import workflow as nodes
from roboarc.contracts.events import Prompt
from roboarc.contracts.results import State
from roboarc.contracts.text import clip
from roboarc.view import phrases, words
from roboarc.view.phrases import Titles
from roboarc.view.run import RunView
from roboarc.view.statuses import NodeView, RunStatus
from roboarc.view.words import Look, Names, look_of

SHOWN_ROWS = 40
SHOWN_STEPS = 3


class Row(Struct):
    """One node's line of a card."""

    id: str
    depth: int
    look: Look
    what: str
    detail: str
    remark: str
    """Its own error, or what it reports as it works."""
    percent: float | None
    at_work: bool
    started_at: float | None
    """None if the line shows its state's word, and not its time."""
    finished_at: float | None


class Card(Struct):
    """A run in words. Times are the host's, in Unix seconds."""

    run_id: str
    name: str
    state: State
    look: Look
    sentence: str
    remarks: list[str]
    """What it takes up, and the laps that were given up."""
    cause: str
    """Who or what asked it to stop."""
    in_queue: bool
    is_away: bool
    """Whether it is in the queue because it has made way."""
    started_by: str
    priority: float
    inputs: str
    output: str
    began_at: float | None
    finished_at: float | None
    doing: list[str]
    rows: list[Row]
    """Empty if only the history's summary of the run is known."""
    more_rows: int


class RunsView(Struct):
    """All that the operator's page shows of the runs."""

    prompts: list[Prompt]
    under_way: list[Card]
    more_under_way: list[str]
    """The ids of those that have no card."""
    queue: list[Card]
    more_queued: list[str]
    recent: list[Card]
    """Finished runs, newest first."""
    behind: bool
    """Whether a card is older than the request, since the host had too much to read. Ask again."""


def card_of(view: RunView, titles: Titles, names: Names) -> Card:
    """Return a run's card. Of a large tree it has the part around the step that is at work."""
    run, root = view.status, view.root
    has_begun = run.is_away or not run.in_queue
    shown = list(_unfolded(root, 0, True, run)) if root and has_begun else []
    first = _first_row(shown)
    rows = [_row(node, depth, run, titles) for node, depth in shown[first : first + SHOWN_ROWS]]
    steps = (node for node, _ in shown if not node.children and node.status.is_at_work)
    return Card(
        run_id=view.run_id,
        name=view.name,
        state=run.state,
        look=look_of(run, run, of_the_run_only=True),
        sentence=words.sentence_of(run, names, of_the_run_only=True),
        remarks=words.remarks_of(run),
        cause=clip(words.cause_of(run.canceled_by)),
        in_queue=run.in_queue,
        is_away=run.is_away,
        started_by=str(run.started.started_by or ""),
        priority=run.started.priority or 0,
        inputs=phrases.pairs(run.started.inputs or {}),
        output=phrases.pairs(run.output),
        began_at=(root and root.status.started_at) or run.started_at,
        finished_at=run.finished_at,
        doing=[_doing(step, run, titles) for step in islice(steps, SHOWN_STEPS)],
        rows=rows,
        more_rows=len(shown) - len(rows),
    )


# Which nodes have a line


def _unfolded(
    view: NodeView, depth: int, is_only_child: bool, run: RunStatus
) -> Iterator[tuple[NodeView, int]]:
    """Yield the nodes that are in play, with their depths. A mere wrapper has no line."""
    assert view.node
    state = view.status.state
    is_stop = state is State.CANCELED and run.state is State.CANCELED
    is_folded = state in (State.PENDING, State.SUCCEEDED, State.CANCELED) and not is_stop
    is_first_try = isinstance(view.node, nodes.RetryNode) and (view.lap or (1,))[0] == 1
    is_sequence = isinstance(view.node, nodes.SequenceNode) and bool(view.children)
    is_wrapper = is_first_try or (is_sequence and is_only_child)
    is_hidden = is_wrapper and not (view.node.description or view.role)
    if not is_hidden:
        yield view, depth
    for child in view.children if is_hidden or not is_folded else ():
        is_alone = len(view.children) == 1 and (is_only_child or not is_hidden)
        yield from _unfolded(child, depth if is_hidden else depth + 1, is_alone, run)


def _first_row(shown: list[tuple[NodeView, int]]) -> int:
    """Return where to begin, so that the node at work, or the last to start, is in the middle."""
    ranks = [
        (node.status.is_at_work, 0 if node.status.is_at_work else node.status.started_at or 0, at)
        for at, (node, _) in enumerate(shown)
    ]
    focus = max(ranks)[-1] if ranks else 0
    return max(min(focus - SHOWN_ROWS // 2, len(shown) - SHOWN_ROWS), 0)


def _row(view: NodeView, depth: int, run: RunStatus, titles: Titles) -> Row:
    status = view.status
    is_unseen = run.left_unseen(status)
    at_work = not view.children and status.is_at_work and not is_unseen
    progress = status.progress if at_work else None
    errors_below = {child.status.error.message for child in view.children if child.status.error}
    remark = progress and (progress.message or progress.stage)
    if status.error and status.error.message not in errors_below:
        remark = status.error.message
    is_running = status.state is State.RUNNING and not (is_unseen or run.state is State.PAUSED)
    is_timed = is_running or status.state is State.SUCCEEDED
    what, detail = _describe(view, run, titles)
    return Row(
        id=view.id,
        depth=depth,
        look=look_of(status, run, of_the_run_only=True),
        what=phrases.with_role(view.role, what),
        detail=detail,
        remark=clip(str(remark or words.given_up(status))),
        percent=progress.percent if progress else None,
        at_work=at_work,
        started_at=status.started_at if is_timed else None,
        finished_at=status.finished_at,
    )


# What a node does, in plain words


def _doing(step: NodeView, run: RunStatus, titles: Titles) -> str:
    if isinstance(step.node, nodes.AskNode):
        return "Waiting for an answer"
    return " ".join(_describe(step, run, titles))


def _describe(view: NodeView, run: RunStatus, titles: Titles) -> tuple[str, str]:
    """Return what a node does, and its values once it has them."""
    assert view.node
    what = view.node.description or phrases.heading_of(view.node, titles)
    inputs = None if nodes.scope(view.id) else run.started.inputs  # A call has its own.
    return what, _detail(view.node, view, inputs)


def _detail(node: nodes.Node, view: NodeView, inputs: Mapping[str, Any] | None) -> str:
    lap = "{} of {}".format(*view.lap) if view.lap else ""
    match node:
        case nodes.CapabilityNode() | nodes.CallNode():
            return phrases.arguments(node, view.status.started.args or node.args)
        case nodes.AskNode():
            said = (_if_known(node.text), view.status.output.get("answer"))
            return " → ".join(filter(None, said))
        case nodes.WaitNode(duration_ms=ms) | nodes.TimeoutNode(timeout_ms=ms):
            return "" if ms is nodes.BOUND else phrases.duration(ms)
        case nodes.RetryNode():
            return lap
        case nodes.RepeatNode(count=0):
            return "0 times"
        case nodes.RepeatNode() | nodes.ForEachNode():
            until = phrases.condition_in_words(node.until, inputs)
            return ", ".join(filter(None, (lap, until and f"until {until}")))
        case nodes.GuardNode() | nodes.IfNode():
            return phrases.condition_in_words(node.condition, inputs)
        case nodes.FailNode():
            return _if_known(node.reason) or ""
    return phrases.own_id(node)


def _if_known(value: Any) -> Any:
    """Return a node's field, or None while it waits for `bind` to give it."""
    return None if value is nodes.BOUND else value
