"""timeout: cancels its child at the deadline, and is `timed_out` once that end is observed."""

import trio

from roboarc.clock import settle
from roboarc.contracts.results import ErrorInfo, State
from roboarc.contracts.workflow import TimeoutNode
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import Outcome, decide


async def run(node: TimeoutNode, frame: Frame) -> Outcome:
    reason = f"deadline of {node.id}"
    with frame.branch() as limited:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(fire_after, node.timeout_ms, limited, reason)
            outcome = await limited.execute(node.child)
            nursery.cancel_scope.cancel()
    if limited.stop.reason != reason:
        return outcome
    message = f"Node {node.id!r} passed its deadline of {node.timeout_ms} ms."
    details = {"timeout_ms": node.timeout_ms, "child": outcome.summary()}
    overdue = Outcome(State.TIMED_OUT, error=ErrorInfo("node_timeout", message, details))
    return decide(overdue, [outcome])


async def fire_after(duration_ms: int, frame: Frame, reason: str) -> None:
    with frame.pause.timer(duration_ms):
        await trio.sleep_forever()
    await settle()  # Work that ends at the deadline itself is in time.
    frame.stop.fire(reason)
