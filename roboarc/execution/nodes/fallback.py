"""fallback: in order, for as long as each child fails or times out with its end observed."""

from roboarc.contracts.workflow import FallbackNode
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import Outcome


async def run(node: FallbackNode, frame: Frame) -> Outcome:
    for child in node.children:
        outcome = await frame.execute(child)
        if not outcome.recoverable or frame.stopping:
            break
    return outcome
