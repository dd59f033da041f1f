"""Judges a node's condition, on the run's data and on what is sensed."""

from roboarc.contracts.conditions import Condition
from roboarc.contracts.senses import Breach
from roboarc.contracts.text import clip
from roboarc.contracts.workflow import Node
from roboarc.execution.frame import Frame
from roboarc.sensing.breaches import breach_of


def breach(condition: Condition, frame: Frame) -> Breach | None:
    """Why it does not hold now; None if it does."""
    board, values = frame.rig.senses, frame.values
    return breach_of(condition, board, lambda t: board.passes(t) if t.field else values.passes(t))


def holds(node: Node, condition: Condition, frame: Frame) -> bool:
    """For a node that acts on the answer, so the trace is given the readings behind it."""
    answer = breach(condition, frame) is None
    if readings := frame.rig.senses.readings_of(condition):
        message = f"{clip(str(condition), 200)}: {'holds' if answer else 'does not hold'}"
        frame.journal.log(node.id, "info", message, readings=readings)
    return answer
