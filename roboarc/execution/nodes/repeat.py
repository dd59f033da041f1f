"""repeat: `count` times, unless the child does not succeed or `until` holds after a lap.

It fails, and begins no further lap, if `until` depends on a sense that is unknown.
"""

import trio

from roboarc.contracts.workflow import RepeatNode
from roboarc.execution.conditions import holds
from roboarc.execution.frame import Frame
from roboarc.execution.nodes.loops import run_lap
from roboarc.execution.outcome import Outcome
from roboarc.execution.room import no_room_for_a_lap


async def run(node: RepeatNode, frame: Frame) -> Outcome:
    outcome = await run_lap(node, frame, "iteration", 1)
    for iteration in range(2, node.count + 1):
        if not outcome.succeeded:
            break
        if node.until and (answer := holds(node, node.until, frame)):
            return answer if isinstance(answer, Outcome) else outcome
        if refusal := no_room_for_a_lap(node, frame):
            return refusal
        await trio.lowlevel.checkpoint()  # The child may never have waited.
        outcome = await run_lap(node, frame, "iteration", iteration)
    return outcome
