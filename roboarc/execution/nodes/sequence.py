"""sequence: in order, until a child does not succeed. Its outcome is its last child's."""

from roboarc.contracts.workflow import SequenceNode
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import Outcome


async def run(node: SequenceNode, frame: Frame) -> Outcome:
    for child in node.children:
        outcome = await frame.execute(child)
        if not outcome.succeeded:
            break
    return outcome
