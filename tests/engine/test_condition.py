import pytest

from roboarc import Sense, ValueSpec
from roboarc.contracts.senses import BODY_SENSES, Senses
from roboarc.engine.rules import TickTest, When
from roboarc.senses.verdicts import as_scalar


@pytest.mark.parametrize(
    ("when", "senses", "expected"),
    [
        (("doa", "is_true"), {"doa": 0.0}, True),
        (("doa", "is_false"), {}, True),
        (("speech", "is_true"), {}, False),
        (("speech", "is_false"), {"speech": True}, False),
        (("doa", "lt", 1.0), {"doa": 1.0}, False),
        (("doa", "le", 1.0), {"doa": 1.0}, True),
        (("rms", "gt", 0.1), {"rms": 0.2}, True),
        (("rms", "ge", 0.3), {"rms": 0.2}, False),
        (("doa", "lt", 1.0), {}, False),
        (("face", "eq", "Ada"), {"face": "Ada"}, True),
        (("face", "ne", "Ada"), {"face": "Bo"}, True),
        (("face", "ne", "Ada"), {}, False),
        (("face", "gt", 1.0), {"face": "Ada"}, False),
        (("speech", "eq", False), {}, True),
        (("speech", "gt", 0.0), {"speech": True}, False),
        (("pat", "eq", "scratch"), {"pat": ("scratch", "level1")}, True),
    ],
)
def test_operators(when, senses, expected):
    test, value = When(*when).test(), as_scalar(senses.get(when[0]))
    assert TickTest(test, BODY_SENSES[test.field]).holds(value, (), 0) is expected


def test_absent_for_counts_from_the_start_and_then_from_the_last_presence():
    condition = TickTest(When("face", "absent_for", 2.0).test(), BODY_SENSES["face"])
    timeline = [(10, None), (11.9, None), (12, None), (13, "Ada"), (14.9, None), (15, None)]
    held = [condition.holds(face, (), now) for now, face in timeline]
    assert held == [False, False, True, False, False, True]


@pytest.mark.parametrize(("op", "held"), [("is_true", [1]), ("is_false", [0])])
def test_a_declared_zero_is_false(op, held):
    condition = TickTest(When("gate", op).test(), Sense(ValueSpec("integer"), None))
    assert [value for value in (0, 1, None) if condition.holds(value, (), 0)] == held


@pytest.mark.parametrize(("moves", "first_at"), [(False, 2), (True, 7)])
def test_a_dead_sensor_is_no_absence_for_a_rule_that_moves(moves, first_at):
    sense = Sense(ValueSpec("integer"), 1000)
    condition = TickTest(When("people", "absent_for", 2.0).test(), sense, moves=moves)
    held = [now for now in range(9) if condition.holds(None if now < 5 else 0, (), now)]
    assert held[0] == first_at


def test_every_sense_field_can_be_tested():
    assert tuple(BODY_SENSES) == Senses.__struct_fields__
