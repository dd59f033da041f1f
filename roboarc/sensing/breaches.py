"""Why a condition does not hold, as a guard and an interlock tell it."""

from collections.abc import Callable

from roboarc.contracts.conditions import Condition
from roboarc.contracts.senses import Breach, is_momentary
from roboarc.contracts.text import clip
from roboarc.sensing.board import SenseBoard
from roboarc.sensing.verdicts import demand, shown


def breach_of(
    condition: Condition, board: SenseBoard, passes: Callable[[Condition], bool] | None = None
) -> Breach | None:
    """None if it holds. A condition that also tests data comes with its own `passes`."""
    failing = condition.failing(passes or board.passes)
    if not failing:
        return None
    reasons = dict.fromkeys(_explain(test, board) for test in failing)
    return Breach(
        "stale" if any(_is_stale(test, board) for test in failing) else "condition",
        clip("; ".join(reasons), 500),
        board.readings_of(condition),
    )


def _is_stale(test: Condition, board: SenseBoard) -> bool:
    """Whether a test failed for want of a reading. What is momentary is mostly absent."""
    if test.field is None or test.op == "absent_for" or board.value(test.field) is not None:
        return False
    return not is_momentary(test.field, board.senses[test.field])


def _explain(test: Condition, board: SenseBoard) -> str:
    if test.field is None:
        return f"{test.ref} must {demand(test)}"
    if not _is_stale(test, board):
        return f"{test.field} is {shown(board.value(test.field))}, and must {demand(test)}"
    if board.was_reported(test.field):
        return f"{test.field} is unknown: its last reading is too old, or was withdrawn"
    return f"{test.field} is unknown: it has never been reported"
