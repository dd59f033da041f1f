"""Where and why a run did not succeed, in words for the person beside the robot.

An error's message is for the workflow's author, and names nodes by their ids. These words are made
from its code and its details. A robot's own message is passed on as it is.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from roboarc.contracts import tolerant
from roboarc.contracts import workflow as nodes
from roboarc.contracts.results import INTERRUPTED, ErrorInfo, State
from roboarc.contracts.text import clip
from roboarc.view import phrases
from roboarc.view.describing import in_one_phrase
from roboarc.view.phrases import Titles
from roboarc.view.run import RunView
from roboarc.view.statuses import NodeView, RunStatus
from roboarc.view.words import ended_before_rest

DOUBT = "The latest records have been lost, so nobody knows how far it got."
_TELL_THE_AUTHOR = "Tell whoever wrote the mission."
_REASONS = {
    INTERRUPTED: "The robot's program ended before the run did.",
    "cancellation_incomplete": "It was asked to stop, and no end was seen.",
    "store_unavailable": "The robot's disk could not record it, so it was not done.",
    "validation_error": f"A value that it needs is missing or wrong. {_TELL_THE_AUTHOR}",
    "adapter_contract_violation": "The robot's driver gave an answer that makes no sense.",
    "event_limit_reached": "The run grew too long for the robot's memory.",
    "value_limit_reached": "Its results grew too large.",
}


def setback_of(view: RunView, titles: Titles) -> str:
    """Return where and why an ended run did not succeed, or nothing if it did or has not ended."""
    run = view.status
    if not run.state.terminal or run.state is State.SUCCEEDED:
        return ""
    origin = _origin(view.root, run) if view.root and not run.is_summary else None
    why = reason_of(run.error, origin.node if origin else None) if run.error else ""
    if run.is_in_doubt:
        return f"{why} {DOUBT}"
    if origin is None or run.in_queue:
        return why
    step = _last_step(origin, run)
    laps = view.laps.in_words(step.status.started.laps or {})
    is_a_step = not (step.children or isinstance(step.node, nodes.FailNode | nodes.CheckpointNode))
    is_named = is_a_step or (step.node and step.node.description)
    what = in_one_phrase(step, run, titles) if is_named else ""
    where = ", for ".join(filter(None, (what, laps)))
    return f"{where and f'It got as far as: {where}.'} {why}".strip()


def reason_of(error: ErrorInfo, node: nodes.Node | None = None) -> str:
    """Return why something failed, in a sentence or two. `node` is where the error began."""
    reason = _reason(error, node)
    return f"{reason} {ended_before_rest(error)}" if error.unconfirmed else reason


def _reason(error: ErrorInfo, node: nodes.Node | None) -> str:
    details, limit = error.details, error.details.get("timeout_ms")
    within = f" {phrases.duration(limit)}" if isinstance(limit, int | float) else ""
    match error.code:
        case "workflow_failed" if isinstance(node, nodes.FailNode) and node.message:
            return error.message
        case "workflow_failed":
            return f"The mission gave up: {phrases.spaced(error.reason)}."
        case "no_answer":
            return f"Nobody answered within{within or ' the time'}."
        case "node_timeout":
            return f"It took longer than the{within or ' time'} allowed."
        case "capability_timeout" if "terminal_status" in details:  # Not the robot's own.
            return "It took longer than the time allowed."
        case "guard_tripped":
            return _of_a_guard(details, node)
        case "sense_unknown" if isinstance(senses := details.get("senses"), list):
            return f"There is no reading of {phrases.spaced(', '.join(map(str, senses)))}."
        case "resource_quarantined":
            return f"It needs {details.get('resource')}, which had not been seen at rest."
        case "cleanup_failed":
            return _of_a_cleanup(details)
        case "internal_error":
            return f"The robot's software had a fault: {details.get('message') or error.message}"
    return _REASONS.get(error.code, error.message)


def _of_a_guard(details: Mapping[str, Any], node: nodes.Node | None) -> str:
    readings = details.get("readings")
    found = [
        f"{phrases.spaced(name)} was {'unknown' if value is None else phrases.shown(value)}"
        for name, value in (readings.items() if isinstance(readings, dict) else ())
    ]
    needed = f"only while {node.condition.in_words()}" if isinstance(node, nodes.GuardNode) else ""
    rule = f"It may go on {needed}" if needed else "A condition of the mission did not hold"
    return clip(", and ".join([rule, *found])) + "."


def _of_a_cleanup(details: Mapping[str, Any]) -> str:
    def because(part: str) -> str:
        with suppress(KeyError, TypeError, ValueError):
            return _reason(tolerant.convert(details[part]["error"], ErrorInfo), None)
        return ""

    return f"{because('child')} Its cleanup did not succeed. {because('cleanup')}".strip()


def _origin(view: NodeView, run: RunStatus) -> NodeView | None:
    """Return the innermost node that has the run's error, or None if the tree has not begun."""
    if view.status.state is State.PENDING:
        return None
    while run.error and (below := [it for it in view.children if it.status.error == run.error]):
        view = below[-1]
    return view


def _last_step(view: NodeView, run: RunStatus) -> NodeView:
    """Return the innermost node below this one that was cut short, and else the last to succeed."""
    while begun := [it for it in view.children if it.status.started_at is not None]:
        cut_short = [it for it in begun if it.status.state is not State.SUCCEEDED]
        if isinstance(view.node, nodes.FallbackNode):  # It got over the earlier ones.
            cut_short = []
        unseen = [it for it in cut_short if run.left_unseen(it.status)]
        view = next(iter(unseen or cut_short), begun[-1])
    return view
