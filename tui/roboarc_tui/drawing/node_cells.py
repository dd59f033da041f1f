"""The cells of one node's row in the tree."""

from itertools import pairwise
from typing import Any

from roboarc.contracts import workflow as nodes
from roboarc.contracts.bindings import sketch
from roboarc.contracts.results import State
from roboarc.contracts.status import ResourceBoard
from roboarc.view import words
from roboarc.view.statuses import BEHIND, NodeView
from roboarc_tui.drawing.lines import ACCENT, FAINT, MUTED, PLAIN, WARNING, Line, bar, joined, span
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
from roboarc_tui.model.log import pairs
from roboarc_tui.model.runs import Row, TrackedRun

BAR_BESIDE_STAGE = 18  # With less room than this, the bar has it all.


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


def label(row: Row) -> str:
    """Return a node's id without the prefix of its call, and how many nodes its fold hides."""
    return row.node.id.rpartition("/")[2] + (f" ▸{row.hidden}" if row.hidden else "")


def name(row: Row, guides: str, look: StyledLook) -> Line:
    style = MUTED if look is SKIPPED else PLAIN
    return [span(guides, FAINT), span(f"{look.glyph} ", look.style), span(label(row), style)]


def kind(view: NodeView) -> Line:
    role = [span(f"{view.role}: ", WARNING)] if view.role else []
    return [*role, span(view.summary, ACCENT if view.children else MUTED)]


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


def activity(view: NodeView, look: StyledLook, width: int) -> Line:
    """Return what a node is doing, or what came of it."""
    status, progress = view.status, view.status.progress
    if lap := ", ".join(filter(None, (_lap(view), words.given_up(status)))):
        return [span(lap, look.style)]
    if isinstance(view.node, nodes.CheckpointNode) and status.state is State.QUEUED:
        return [span("goes on here", look.style)]
    if isinstance(view.node, nodes.RaceNode) and "winner" in status.output:
        return [span(f"won by {status.output['winner']}", MUTED)]
    if view.branch:
        return [span(f"took {view.branch}", MUTED)]
    if isinstance(view.node, nodes.CallNode) and status.output:
        return values(view)
    if isinstance(view.node, nodes.AskNode) and "answer" in status.output:
        return [span(f"“{status.output['answer']}”", MUTED)]
    if status.asking:
        return [span(status.started.text or "", look.style)]
    if view.children or status.state is State.SUCCEEDED:
        return []
    if status.error is not None:
        if status.unconfirmed:
            word = words.UNCONFIRMED.word
            return [span(word if width >= len(word) else word.removeprefix("stop "), look.style)]
        return [span(status.error.message, look.style)]
    stage = [span(str(progress.stage), look.style)] if progress and progress.stage else []
    if progress is None or progress.percent is None:
        return stage
    both = width >= BAR_BESIDE_STAGE
    length = min(width // 2 - 3, 16) if both else width - 5
    estimated = progress.source == "estimated"
    gauge = bar(progress.percent, length, look.style, estimated=estimated)
    return joined([gauge, stage if both else []], " ")


def values(view: NodeView) -> Line:
    """Return a node's output, or its arguments until it has one."""
    return [span(pairs(view.status.output or arguments(view)), MUTED)]


def arguments(view: NodeView) -> dict[str, Any]:
    """Return a node's arguments. Before it starts, a bound one shows as its reference."""
    given = view.status.started.args
    if given is not None or not isinstance(view.node, nodes.CapabilityNode | nodes.CallNode):
        return given or {}
    return view.node.args | {name: sketch(binding) for name, binding in view.node.bind.items()}


def _lap(view: NodeView) -> str:
    """Return the lap that a loop is on, such as `try 2 of 3`."""
    if view.lap is None:
        return ""
    word = {"retry": "try", "for_each": "item"}.get(view.status.started.node_type, "lap")
    return "{} {} of {}".format(word, *view.lap)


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
    first = min(max(int((began - run_began) * scale), 0), track - 1)
    length = min(max(round(view.status.elapsed(now) * scale), 1), track - first)
    return [span(" " * (first + 2)), span(("─" if view.children else "▬") * length, look.style)]
