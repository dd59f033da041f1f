from typing import get_args

import pytest

from roboarc import Sense, ValueSpec
from roboarc.contracts.conditions import OPERATORS, Op, UncheckedTest
from roboarc.contracts.senses import BODY_SENSES, Senses
from roboarc.engine.core import EngineCore
from roboarc.engine.firing import NoRuns
from roboarc.engine.rules import Inhibit, React, RuleSet
from tests.engine.helpers import LIMITS, PERIOD


def matches(when, sense, timeline):
    """For each (time, reading), whether a rule with this test and no cooldown fires."""
    rule = React(id="rule", when=UncheckedTest(*when).condition(), run="nod", cooldown_s=0)
    core = EngineCore(LIMITS, PERIOD, RuleSet((rule,), senses={when[0]: sense}))
    fired = []
    for now, reading in timeline:
        core.surroundings.now, core.surroundings.readings = now, {when[0]: reading}
        fired.append(rule in core.firing.fire(set(), NoRuns(), False, False))
    return fired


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
    assert matches(when, BODY_SENSES[when[0]], [(0, senses.get(when[0]))]) == [expected]


def test_absent_for_counts_from_the_start_and_then_from_the_last_presence():
    timeline = [(10, None), (11.9, None), (12, None), (13, "Ada"), (14.9, None), (15, None)]
    held = matches(("face", "absent_for", 2.0), BODY_SENSES["face"], timeline)
    assert held == [False, False, True, False, False, True]


@pytest.mark.parametrize(
    ("op", "held"), [("is_true", [False, True, False]), ("is_false", [True, False, False])]
)
def test_a_declared_zero_is_false(op, held):
    assert matches(("gate", op), Sense(ValueSpec("integer"), None), enumerate([0, 1, None])) == held


def test_a_dead_sensor_is_no_absence_for_a_rule_that_moves():
    timeline = enumerate([None] * 5 + [0] * 4)
    held = matches(("people", "absent_for", 2.0), Sense(ValueSpec("integer"), 1000), timeline)
    assert held.index(True) == 7


def test_a_dead_sensor_is_an_absence_for_a_rule_that_inhibits():
    when = UncheckedTest("people", "absent_for", 2.0).condition()
    rule = Inhibit(id="rule", when=when, disable=("nod",))
    senses = {"people": Sense(ValueSpec("integer"), 1000)}
    core = EngineCore(LIMITS, PERIOD, RuleSet((rule,), senses=senses))
    for now, reading in enumerate([None, None, 0]):
        core.surroundings.now, core.surroundings.readings = now, {"people": reading}
        list(core.firing.fire(set(), NoRuns(), False, False))
        assert core.firing.disabled == {"nod"}


def test_every_op_has_an_operator():
    assert tuple(OPERATORS) == get_args(Op)


def test_every_sense_field_can_be_tested():
    assert tuple(BODY_SENSES) == Senses.__struct_fields__
