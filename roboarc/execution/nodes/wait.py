"""wait: holds nothing, and so can be cancelled at once."""

import trio

from roboarc.contracts.workflow import WaitNode
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import CANCELED, SUCCEEDED, Outcome


async def run(node: WaitNode, frame: Frame) -> Outcome:
    return SUCCEEDED if await sleep(node.duration_ms, frame) else CANCELED


async def sleep(duration_ms: int, frame: Frame) -> bool:
    """Whether the whole time passed, on the run's clock. Always yields."""
    woken = trio.Event()
    with (
        frame.pause.timer(duration_ms) as timer,
        frame.pause.idle(frame.stop),
        # In turn, or thousands of waits would wake ahead of the adapters with a robot to stop.
        frame.stop.listening(lambda _: frame.rig.pacer.in_turn(woken.set)),
    ):
        await woken.wait()
    return timer.cancelled_caught or trio.current_time() >= timer.deadline
