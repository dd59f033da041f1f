"""retry: again after a failure or a timeout whose end was observed, up to `attempts` in all."""

from roboarc.contracts.workflow import RetryNode
from roboarc.execution.frame import Frame
from roboarc.execution.nodes.loops import run_lap
from roboarc.execution.nodes.wait import sleep
from roboarc.execution.outcome import Outcome
from roboarc.execution.room import no_room_for_a_lap


async def run(node: RetryNode, frame: Frame) -> Outcome:
    outcome = await run_lap(node, frame, "attempt", 1)
    for attempt in range(2, node.attempts + 1):
        if not outcome.recoverable_from(node.errors) or frame.stopping:
            break
        if refusal := no_room_for_a_lap(node, frame):
            return refusal
        await sleep(node.delay_ms, frame)
        await frame.sit_out_pause()
        if frame.stopping and outcome.cleanup_failed:  # No attempt will make up for it now.
            break
        outcome = await run_lap(node, frame, "attempt", attempt)
    return outcome
