"""The cells of one node's row in the tree."""

from contextlib import suppress
from itertools import pairwise
from typing import Any

from roboarc.contracts import workflow as nodes
from roboarc.contracts.bindings import sketch
from roboarc.contracts.results import State
from roboarc.contracts.status import ResourceBoard
from roboarc.view import phrases, words
from roboarc.view.describing import describe
from roboarc.view.phrases import Titles
from roboarc.view.setbacks import reason_of
from roboarc.view.statuses import BEHIND, ExecutionStatus, NodeView, RunStatus
from roboarc_tui.drawing.lines import ACCENT, MUTED, PLAIN, WARNING, Line, bar, joined, span
from roboarc_tui.drawing.wording import (
    ASKING,
    SKIPPED,
    UNKNOWN,
    StyledLook,
    duration,
    elapsed,
    limit,
    look_of,
)
from roboarc_tui.model.runs import DAMAGED, Row, TrackedRun, short_name

BAR_BESIDE_STAGE = 18  # With less room than this, the bar has it all.
SHORT_DETAIL = 18
LEAST_OUTPUT_WIDTH = 16


def look(row: Row, run: TrackedRun) -> StyledLook:
    """Return a node's look, with the cases that depend on the rest of the tree."""
    status = row.node.status
    if status.state is State.PENDING and status is not BEHIND and _passed_by(row):
        return SKIPPED
    if status.asking and run.active:
        return ASKING
    return look_of(status, run)


def _passed_by(row: Row) -> bool:
    """Return whether an ancestor has ended, or an `if` above has taken its other branch."""
    return any(
        above.status.state.terminal or above.branch not in (None, below.role)
        for above, below in pairwise((*row.ancestors, row.node))
    )


def label(row: Row, run: RunStatus, titles: Titles, look: StyledLook) -> Line:
    """Return what a node does, its values, its author's id, and how many nodes its fold hides."""
    view, own_id = row.node, phrases.own_id(row.node)
    what, detail = view.summary, ""
    with suppress(*DAMAGED):
        what, detail = describe(view, run, titles)
        if view.status.state is State.PENDING:
            detail = _foreseen(view) or detail
    values = [detail if detail != own_id else "", own_id and f"[{own_id}]"]
    if isinstance(view.node, nodes.CapabilityNode) and len(detail) > SHORT_DETAIL:
        values.reverse()  # In a narrow tree, the id tells two such steps apart best.
    parts = [
        [span(phrases.with_role(view.role, what), MUTED if look is SKIPPED else PLAIN)],
        [span(f"▸{row.hidden}", ACCENT)] if row.hidden else [],
        *([span(text, MUTED)] for text in values if text),
    ]
    return joined(parts, " ")


def _foreseen(view: NodeView) -> str:
    """Return those values of a node that `describe` gives only once it has started."""
    match node := view.node:
        case nodes.CapabilityNode() | nodes.CallNode():
            return phrases.arguments(node, arguments(view))
        case nodes.AskNode(bind={"text": binding}):
            return str(sketch(binding))
        case nodes.RetryNode(attempts=int(count)) | nodes.RepeatNode(count=int(count), until=None):
            return f"×{count}"
    return ""


def waiting(view: NodeView, run: TrackedRun, board: ResourceBoard) -> Line:
    """Name the resources that a node waits for. Its state is running, but nothing moves yet."""
    if view.status.state is not State.RUNNING or view.status.progress:
        return []
    taken = [
        resource.name
        for resource in board.resources
        if resource.name in (view.status.started.resources or ())
        and (owner := resource.owner)
        and (owner.run_id, owner.node_id) != (run.id, view.id)
    ]
    return [span(f"awaits {', '.join(taken)}", WARNING)] if taken else []


def activity(view: NodeView, run: RunStatus, titles: Titles, look: StyledLook, width: int) -> Line:
    """Return what a node is doing, or what came of it."""
    status, progress = view.status, view.status.progress
    if given_up := words.given_up(status):
        return [span(given_up, look.style)]
    if isinstance(view.node, nodes.CheckpointNode) and status.state is State.QUEUED:
        return [span("goes on here", look.style)]
    if isinstance(view.node, nodes.RaceNode) and "winner" in status.output:
        winners = (it for it in view.children if nodes.local(it.id) == status.output["winner"])
        return [span(f"won by {short_name(winner, titles)}", MUTED) for winner in winners]
    if view.branch:
        return [span(f"took {view.branch}", MUTED)]
    if isinstance(view.node, nodes.CallNode | nodes.CapabilityNode) and status.output:
        return [span(phrases.pairs(status.output), MUTED)] if width >= LEAST_OUTPUT_WIDTH else []
    if view.children or status.state is State.SUCCEEDED:
        return []
    if status.error is not None:
        if status.unconfirmed:
            word = words.UNCONFIRMED.word
            return [span(word if width >= len(word) else word.removeprefix("stop "), look.style)]
        return [span(reason_of(status.error, view.node), look.style)]
    if run.is_on_a_break and not run.state.terminal:  # Its last stage may say that it drives.
        return []
    stage = [span(str(progress.stage), look.style)] if progress and progress.stage else []
    if progress is None or progress.percent is None:
        return stage
    both = width >= BAR_BESIDE_STAGE
    length = min(width // 2 - 3, 16) if both else width - 5
    estimated = progress.source == "estimated"
    gauge = bar(progress.percent, length, look.style, estimated=estimated)
    return joined([gauge, stage if both else []], " ")


def arguments(view: NodeView) -> dict[str, Any]:
    """Return a node's arguments. Before it starts, a bound one shows as its reference."""
    given = view.status.started.args
    if given is not None or not isinstance(view.node, nodes.CapabilityNode | nodes.CallNode):
        return given or {}
    return view.node.args | {name: sketch(binding) for name, binding in view.node.bind.items()}


def time(view: NodeView, run: TrackedRun, now: float) -> Line:
    """Return the time that a node has taken and its deadline, or the time left for its stop."""
    status = view.status
    if look_of(status, run) is UNKNOWN:
        return []
    if deadline := run.confirmation_deadline(status):
        return [span(f"{duration(deadline - now)} left", WARNING)]
    line = [span(elapsed(status, run, now), MUTED if status.state.terminal else PLAIN)]
    stood_still = run.status.paused_at > (status.started_at or 0)  # A pause moves the deadline.
    if status.state is State.RUNNING and not stood_still and (allowed := deadline_ms(view)):
        line.append(span(f"/{limit(allowed)}", MUTED))
    return line


def deadline_ms(view: NodeView) -> float | None:
    """Return how long a node may take, if that is known."""
    match view.node:
        case nodes.TimeoutNode(timeout_ms=allowed) | nodes.WaitNode(duration_ms=allowed):
            is_known = allowed is not nodes.BOUND and isinstance(allowed, int | float)
            return allowed if is_known else None  # A damaged event can bind a text.
        case _:
            return view.status.started.timeout_ms


def timeline(view: NodeView, run: TrackedRun, look: StyledLook, now: float, width: int) -> Line:
    """Return a bar that shows when a node ran, within the whole run so far."""
    began, run_began = view.status.started_at, run.status.started_at
    if width <= 0 or began is None or run_began is None or run.lost or look is UNKNOWN:
        return []
    track = width - 2
    scale = track / max(run.status.elapsed(now), 1e-3)
    before = run.status.time_of(ExecutionStatus(started_at=run_began), began)
    first = min(int(before * scale), track - 1)
    length = min(max(round(run.status.time_of(view.status, now) * scale), 1), track - first)
    return [span(" " * (first + 2)), span(("─" if view.children else "▬") * length, look.style)]
