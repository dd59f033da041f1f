"""Judges a node's condition, on the run's data and on what is sensed."""

from functools import partial

from roboarc.contracts.conditions import Condition
from roboarc.contracts.senses import SENSE_UNKNOWN, Breach
from roboarc.contracts.text import clip
from roboarc.contracts.workflow import Node
from roboarc.execution.frame import Frame
from roboarc.execution.outcome import Outcome, failed
from roboarc.sensing.breaches import breach_of, explain


def breach(condition: Condition, frame: Frame) -> Breach | None:
    """Why it does not hold now; None if it does."""
    return breach_of(condition, frame.rig.senses, partial(_judge, frame))


def holds(node: Node, condition: Condition, frame: Frame) -> bool | Outcome:
    """Whether it holds, or the node's failure if that depends on a sense that is unknown.

    The node acts on the answer, so the trace is given the readings behind it.
    """
    board, answer = frame.rig.senses, condition.verdict(partial(_judge, frame))
    readings = board.readings_of(condition)
    if answer is None:
        unknown = [t for t in condition.tests() if t.field and not board.is_known(t.field)]
        message = f"Node {node.id!r} cannot decide, because {explain(unknown, board)}."
        names = list(dict.fromkeys(test.field for test in unknown))
        return failed(SENSE_UNKNOWN, message, senses=names, readings=readings)
    if readings:
        message = f"{clip(str(condition), 200)}: {'holds' if answer else 'does not hold'}"
        frame.journal.log(node.id, "info", message, readings=readings)
    return answer


def _judge(frame: Frame, test: Condition) -> bool | None:
    return frame.rig.senses.verdict(test) if test.field else frame.values.passes(test)
