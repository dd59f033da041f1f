"""if: the chosen branch's outcome; a success if there is no `else` to choose.

It fails, and takes neither branch, if the choice depends on a sense that is unknown.
"""

from roboarc.contracts.workflow import IfNode
from roboarc.execution.conditions import holds
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import SUCCEEDED, Outcome


async def run(node: IfNode, frame: Frame) -> Outcome:
    answer = holds(node, node.condition, frame)
    if isinstance(answer, Outcome):
        return answer
    chosen = node.then if answer else node.otherwise
    return SUCCEEDED if chosen is None else await frame.execute(chosen)
