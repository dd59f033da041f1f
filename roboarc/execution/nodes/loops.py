"""What `retry` and `repeat` share: numbered laps, and a bound on the memory that they fill."""

from msgspec.structs import replace

from roboarc.contracts.workflow import RepeatNode, RetryNode
from roboarc.execution import journal
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import Outcome, failed


async def run_lap(node: RetryNode | RepeatNode, frame: Frame, name: str, lap: int) -> Outcome:
    return await replace(frame, laps={**frame.laps, name: lap}).execute(node.child)


def out_of_room(node: RetryNode | RepeatNode, frame: Frame) -> Outcome | None:
    if frame.journal.size <= journal.MAX_RUN_BYTES:
        return None
    message = f"Node {node.id!r} cannot loop again: the run's events have reached their limit."
    return failed("event_limit_reached", message, limit_bytes=journal.MAX_RUN_BYTES)
