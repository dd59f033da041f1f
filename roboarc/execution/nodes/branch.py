"""if: the chosen branch's outcome; a success if there is no `else` to choose."""

import operator

from roboarc.contracts.workflow import IfNode
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import SUCCEEDED, Outcome


async def run(node: IfNode, frame: Frame) -> Outcome:
    condition = node.condition
    holds = getattr(operator, condition.op)(frame.values[condition.ref], condition.value)
    chosen = node.then if holds else node.otherwise
    return SUCCEEDED if chosen is None else await frame.execute(chosen)
