"""if: the chosen branch's outcome; a success if there is no `else` to choose."""

from roboarc.contracts.workflow import IfNode
from roboarc.execution.conditions import holds
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import SUCCEEDED, Outcome


async def run(node: IfNode, frame: Frame) -> Outcome:
    chosen = node.then if holds(node, node.condition, frame) else node.otherwise
    return SUCCEEDED if chosen is None else await frame.execute(chosen)
