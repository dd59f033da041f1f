"""ensure: runs its cleanup after a started child, however that ended.

The cleanup is shielded from a cancel, and has a deadline of its own. After a stop-all or an expired
lease nobody may be watching the robot, so it is cut short and only its stop capabilities run.
"""

import trio
from msgspec.structs import replace

from roboarc.contracts.results import State
from roboarc.contracts.workflow import CapabilityNode, EnsureNode, capability_nodes
from roboarc.execution.frame import Frame
from roboarc.execution.nodes.timeout import fire_after
from roboarc.execution.outcome import CANCELED, Outcome, failed, first_unconfirmed
from roboarc.stop_signal import StopSignal

OVERDUE = "cleanup_timeout"


async def run(node: EnsureNode, frame: Frame) -> Outcome:
    profile = frame.rig.profile
    stops = [s for s in capability_nodes(node.cleanup) if profile.capability(s.capability).stops]
    frame.started_stops.difference_update(stop.id for stop in stops)  # From a loop's last lap.

    child = await frame.execute(node.child)

    deadline = StopSignal()
    shielded = replace(frame, stop=deadline, cleanup_deadline=deadline)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(fire_after, node.cleanup_timeout_ms, deadline, OVERDUE)
        cleanups, cut_short = await _clean_up(node, stops, shielded)
        nursery.cancel_scope.cancel()

    if unconfirmed := first_unconfirmed([child, *cleanups]):
        return unconfirmed
    for cleanup in cleanups:
        if not cleanup.succeeded and not (cut_short and cleanup.state is State.CANCELED):
            return _cleanup_failed(node, child, cleanup, overdue=deadline.reason is not None)
    return CANCELED if child.succeeded and not cleanups[0].succeeded else child


async def _clean_up(
    node: EnsureNode, stops: list[CapabilityNode], frame: Frame
) -> tuple[list[Outcome], bool]:
    """The cleanup's outcome, then those of stops that ran out of turn; and whether it was cut."""
    out_of_turn: list[Outcome] = []
    cut_short = False

    async def run_stop(stop: CapabilityNode) -> None:
        if stop.id not in frame.started_stops:
            out_of_turn.append(await frame.execute(stop))

    def cut(reason: str) -> None:
        nonlocal cut_short
        cut_short = True
        message = f"Cleanup {node.cleanup.id!r} is cut short by {reason}; only its stops run"
        frame.journal.log(node.id, "warning", message)
        cleanup.stop.fire("run_cancel")
        # At once, not after the step that is being cut: that step may be the one that hangs.
        for stop in stops:
            nursery.start_soon(run_stop, stop)

    async with trio.open_nursery() as nursery:
        with frame.branch() as cleanup, frame.halt.listening(cut):
            outcome = await cleanup.execute(node.cleanup)
    if any(stop is node.cleanup for stop in stops) and out_of_turn:
        return out_of_turn, cut_short  # That stop was the whole cleanup.
    return [outcome, *out_of_turn], cut_short


def _cleanup_failed(node: EnsureNode, child: Outcome, cleanup: Outcome, overdue: bool) -> Outcome:
    if overdue:
        cause = f"passed its deadline of {node.cleanup_timeout_ms} ms."
    else:
        cause = f"did not succeed: {cleanup.error.message if cleanup.error else cleanup.state}"
    message = f"Cleanup {node.cleanup.id!r} {cause}"
    return failed("cleanup_failed", message, child=child.summary(), cleanup=cleanup.summary())
