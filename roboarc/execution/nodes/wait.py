"""wait: holds nothing, and so can be cancelled at once."""

import trio

from roboarc.contracts.workflow import WaitNode
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import CANCELED, SUCCEEDED, Outcome


async def run(node: WaitNode, frame: Frame) -> Outcome:
    return SUCCEEDED if await pause(node.duration_ms, frame) else CANCELED


async def pause(duration_ms: int, frame: Frame) -> bool:
    """Whether the whole time passed. Always yields."""
    deadline = trio.current_time() + duration_ms / 1000
    with frame.stop.move_on():
        await trio.sleep_until(deadline)
    return trio.current_time() >= deadline
