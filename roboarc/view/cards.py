"""A run as a card of the operator's page: in plain words, and with its tree folded down."""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from roboarc.contracts import workflow as nodes
from roboarc.contracts.payloads import RESTART
from roboarc.contracts.results import State
from roboarc.contracts.text import clip
from roboarc.view import phrases, words
from roboarc.view.describing import describe, in_one_phrase
from roboarc.view.phrases import Titles
from roboarc.view.results import outputs_of
from roboarc.view.run import RunView
from roboarc.view.setbacks import reason_of, setback_of
from roboarc.view.statuses import ExecutionStatus, NodeView, RunStatus
from roboarc.view.words import Look, Names, look_of

SHOWN_ROWS = 40
SHOWN_STEPS = 3


class Timer(Struct, gc=False):
    """A length of time that a screen keeps counting."""

    seconds: float
    since: float | None
    """The host's time at which it was that long. None while it stands still."""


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
    time: Timer | None
    """None if the line shows its state's word in place of that."""


class Card(Struct):
    """A run in words. Times are the host's, in Unix seconds."""

    run_id: str
    workflow_id: str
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
    is_held_by_a_person: bool
    outlived_a_crash: bool
    """Whether it is paused in the queue because its host crashed."""
    started_by: str
    priority: float
    inputs: str
    output: str
    time: Timer | None
    """For how long it has run, without its time in the queue or paused."""
    finished_at: float | None
    doing: list[str]
    rows: list[Row]
    """Empty, as is `time`, if only its start and its end were read."""
    more_rows: int


class Question(Struct):
    """An open prompt."""

    id: str
    run_id: str
    asker: str
    text: str
    choices: list[str]
    time_left: Timer | None


class RunsView(Struct):
    """All that the operator's page shows of the runs."""

    prompts: list[Question]
    under_way: list[Card]
    more_under_way: list[str]
    """The ids of those that have no card."""
    queue: list[Card]
    more_queued: list[str]
    recent: list[Card]
    """Finished runs, newest first."""
    behind: bool
    """Whether a card is older than the request, since the host had too much to read. Ask again."""


class HistoryPage(Struct):
    """Ended runs, the latest end first."""

    runs: list[Card]
    next: str | None
    """Give it as `before`, for the following page. Null on the last."""
    workflows: list[str]
    """The id of each workflow that has had a run, up to 200."""


def card_of(view: RunView, titles: Titles, names: Names) -> Card:
    """Return a run's card. Of a large tree it has the part around the step that is at work."""
    run, root = view.status, view.root
    has_begun = (run.is_away or not run.in_queue) and not run.is_summary
    shown = list(_unfolded(root, 0, True, run)) if root and view.workflow and has_begun else []
    first = _first_row(shown)
    rows = [_row(node, depth, run, titles) for node, depth in shown[first : first + SHOWN_ROWS]]
    steps = (node for node, _ in shown if not node.children and node.status.is_at_work)
    specs = view.workflow.inputs if view.workflow else {}
    return Card(
        run_id=view.run_id,
        workflow_id=run.started.workflow_id,
        name=view.name,
        state=run.state,
        look=look_of(run, run, of_the_run_only=True),
        sentence=_sentence(view, titles, names),
        remarks=words.remarks_of(run),
        cause=clip(words.cause_of(run.canceled_by)),
        in_queue=run.in_queue,
        is_away=run.is_away,
        is_held_by_a_person=run.is_held_by_a_person,
        outlived_a_crash=run.state is State.PAUSED and run.paused_by == RESTART,
        started_by=str(run.started.started_by or ""),
        priority=run.started.priority or 0,
        inputs=phrases.inputs_in_words(specs, run.started.inputs or {}),
        output=phrases.outputs_in_words(outputs_of(view)),
        time=_timer(run, run) if has_begun else None,
        finished_at=run.finished_at,
        doing=[_doing(step, run, titles) for step in islice(steps, SHOWN_STEPS)],
        rows=rows,
        more_rows=len(shown) - len(rows),
    )


def _sentence(view: RunView, titles: Titles, names: Names) -> str:
    run = view.status
    stands = "" if run.error else words.sentence_of(run, names, of_the_run_only=True)
    return clip(f"{setback_of(view, titles)} {stands}".strip())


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
    progress = status.progress if at_work and not run.is_on_a_break else None
    errors_below = {child.status.error.message for child in view.children if child.status.error}
    remark = progress and (progress.message or progress.stage)
    if status.error and status.error.message not in errors_below:
        remark = reason_of(status.error, view.node)
    is_running = status.state is State.RUNNING and not (is_unseen or run.state is State.PAUSED)
    is_timed = is_running or status.state is State.SUCCEEDED
    what, detail = describe(view, run, titles)
    return Row(
        id=view.id,
        depth=depth,
        look=look_of(status, run, of_the_run_only=True),
        what=phrases.with_role(view.role, what),
        detail=detail,
        remark=clip(str(remark or words.given_up(status))),
        percent=progress.percent if progress else None,
        at_work=at_work,
        time=_timer(status, run) if is_timed else None,
    )


def _timer(status: ExecutionStatus, run: RunStatus) -> Timer:
    is_counting = status.finished_at is None and not run.is_on_a_break
    at = run.last_event_at
    return Timer(run.time_of(status, at), at if is_counting else None)


def _doing(step: NodeView, run: RunStatus, titles: Titles) -> str:
    if isinstance(step.node, nodes.AskNode):
        return "Waiting for an answer"
    return in_one_phrase(step, run, titles)


def time_left(ask_id: str, view: RunView) -> Timer | None:
    """Return the time until an open prompt closes, by its own limit or by one around it."""
    run, at = view.status, view.status.last_event_at
    left: list[float] = []
    for each in view.path_to(ask_id):
        if each.role == "cleanup":  # No deadline reaches into it.
            left.clear()
        match each.node:
            case nodes.AskNode(timeout_ms=ms) | nodes.TimeoutNode(timeout_ms=ms):
                if isinstance(ms, int | float):
                    left.append(ms / 1000 - run.time_of(each.status, at))
    return Timer(min(left), None if run.is_on_a_break else at) if left else None
