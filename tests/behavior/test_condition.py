import pytest

from roboarc.behavior.condition import FIELD_TYPES, Condition, When
from roboarc.contracts.senses import Senses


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
    assert Condition(When(*when)).holds(Senses(**senses), 0) is expected


def test_absent_for_counts_from_the_start_and_then_from_the_last_presence():
    condition = Condition(When("face", "absent_for", 2.0))
    timeline = [(10, None), (11.9, None), (12, None), (13, "Ada"), (14.9, None), (15, None)]
    held = [condition.holds(Senses(face=face), now) for now, face in timeline]
    assert held == [False, False, True, False, False, True]


def test_every_sense_field_can_be_tested():
    assert tuple(FIELD_TYPES) == Senses.__struct_fields__
