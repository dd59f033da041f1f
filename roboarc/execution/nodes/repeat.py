"""repeat: `count` times, until the child does not succeed."""

import trio

from roboarc.contracts.workflow import RepeatNode
from roboarc.execution.frame import Frame
from roboarc.execution.nodes.loops import out_of_room, run_lap
from roboarc.execution.outcome import Outcome


async def run(node: RepeatNode, frame: Frame) -> Outcome:
    outcome = await run_lap(node, frame, "iteration", 1)
    for iteration in range(2, node.count + 1):
        if not outcome.succeeded:
            break
        if refusal := out_of_room(node, frame):
            return refusal
        await trio.lowlevel.checkpoint()  # The child may never have waited.
        outcome = await run_lap(node, frame, "iteration", iteration)
    return outcome
