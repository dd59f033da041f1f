"""retry: again after a failure or a timeout whose end was observed, up to `attempts` in all."""

from roboarc.contracts.workflow import RetryNode
from roboarc.execution.frame import Frame
from roboarc.execution.nodes.loops import out_of_room, run_lap
from roboarc.execution.nodes.wait import pause
from roboarc.execution.outcome import Outcome


async def run(node: RetryNode, frame: Frame) -> Outcome:
    outcome = await run_lap(node, frame, "attempt", 1)
    for attempt in range(2, node.attempts + 1):
        if not outcome.recoverable or frame.stopping:
            break
        if refusal := out_of_room(node, frame):
            return refusal
        await pause(node.delay_ms, frame)
        outcome = await run_lap(node, frame, "attempt", attempt)
    return outcome
