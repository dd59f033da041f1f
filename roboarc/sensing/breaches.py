"""Why a condition does not hold, as a guard and an interlock tell it."""

from collections.abc import Callable, Iterable

from roboarc.contracts.conditions import Condition
from roboarc.contracts.senses import Breach
from roboarc.contracts.text import clip
from roboarc.sensing.board import SenseBoard
from roboarc.sensing.verdicts import demand, shown

Judge = Callable[[Condition], bool | None]
"""Says whether one test passes, or None if its sense is unknown."""


def breach_of(condition: Condition, board: SenseBoard, judge: Judge | None = None) -> Breach | None:
    """None if it holds. A condition that also tests data comes with its own `judge`."""
    failing = condition.failing(judge or board.verdict)
    if not failing:
        return None
    is_stale = any(test.field and not board.is_known(test.field) for test in failing)
    return Breach(
        "stale" if is_stale else "condition", explain(failing, board), board.readings_of(condition)
    )


def explain(tests: Iterable[Condition], board: SenseBoard) -> str:
    """Why these tests do not pass, with no full stop."""
    return clip("; ".join(dict.fromkeys(_explain(test, board) for test in tests)), 500)


def _explain(test: Condition, board: SenseBoard) -> str:
    if test.field is None:
        return f"{test.ref} must {demand(test)}"
    if not board.is_known(test.field):
        return f"{test.field} is unknown: {board.why_unknown(test.field)}"
    return f"{test.field} is {shown(board.tested_value(test.field))}, and must {demand(test)}"
