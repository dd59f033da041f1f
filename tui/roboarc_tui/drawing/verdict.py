"""One sentence on how a run stands. It says "stopped" only if the host has seen the stop."""

from roboarc.contracts.results import State
from roboarc.contracts.workflow import EnsureNode
from roboarc_tui.drawing.wording import duration
from roboarc_tui.model.notebook import pairs
from roboarc_tui.model.runs import Run


def verdict(run: Run, now: float) -> str:
    status, error = run.status, run.status.error
    if run.lost:
        return "its end was not seen: the robot may still be moving"
    if error is not None and error.unconfirmed:
        moving = error.details.get("resources")
        moving = ", ".join(map(str, moving)) if moving and isinstance(moving, list) else "the robot"
        return f"stop NOT confirmed: {moving} may still be moving"
    if error is not None:
        return error.message
    caveat = run.tree.view.caveat if run.tree else ""
    known, but = ("reported", f". {caveat}") if caveat else ("confirmed", "")
    match status.state:
        case State.CANCELING:
            return f"stop requested{_countdown(run, now)}"
        case State.CANCELED if run.awaits_turn:
            return "it left the queue, and never began"
        case State.CANCELED if status.finished_at and status.cancel_requested_at:
            took = duration(status.finished_at - status.cancel_requested_at)
            return f"stopped: {known} {took} after the request{but}"
        case State.CANCELED:
            return f"stopped: {known}{but}"
        case State.SUCCEEDED if status.cancel_requested_at:
            return "all of the work was done before the cancel took effect"
        case State.SUCCEEDED if status.output:
            return pairs(status.output)
        case state if run.cancel_sent and not state.terminal:
            return "cancel sent: the host has not taken it up"
        case State.QUEUED:
            holds = ", ".join(status.started.get("holds", ())) or "the robot"
            return f"at priority {run.priority}, awaits {holds}"
        case State.PAUSING:
            return "pause requested: the robot may still be moving"
        case State.PAUSED if run.awaits_turn:
            return str(status.pause.get("reason", "paused in the queue: others go by"))
        case State.PAUSED:
            return f"paused: {known} at rest{but}"
        case _:
            return f"run {run.short_id}, started by {status.started.get('started_by', 'a client')}"


def _countdown(run: Run, now: float) -> str:
    """To the last deadline among the nodes that are stopping, or else among the cleanups."""
    active = run.tree.active.values() if run.tree else ()
    stops = [at for node in active if (at := run.confirmation_deadline(node.status))]
    cleanups = [
        began + view.node.cleanup_timeout_ms / 1000
        for view in active
        if isinstance(view.node, EnsureNode) and (began := view.children[1].status.started_at)
    ]
    if cleanups and not stops:
        return f": cleaning up, {duration(max(cleanups) - now)} left"
    deadline = max(stops, default=run.confirmation_deadline(run.status))
    return f": {duration(deadline - now)} left to confirm it" if deadline else ""
