import itertools

import pytest

from roboarc.contracts.behavior import Play
from roboarc.engine.pat import WARM_UP_S
from roboarc.engine.rule_files import load_rules
from roboarc.engine.rules import RuleSet
from tests.engine.helpers import EPOCH, ManualEngine


def warmed_up(rules=None, **options):
    engine = ManualEngine(rules or RuleSet(), **options)
    engine.run(WARM_UP_S + 0.02)
    return engine


def press(engine, times=1, down_s=0.3, up_s=0.5, **push):
    for _ in range(times):
        engine.push = push or {"head_pitch": -3}
        engine.run(down_s)
        engine.push = {}
        engine.run(up_s)


def pats(engine):
    return [pat for (pat,) in engine.of("sense", "pat") if pat]


def changes(engine, key):
    """Each value that a key of the pat state took, and the time at which it did."""
    values = [(block["pat_state"][key], block["ts"] - EPOCH) for block in engine.of("sense")]
    return [next(group) for _, group in itertools.groupby(values, key=lambda value: value[0])]


def test_a_sense_block_says_why_pats_are_blocked():
    engine = warmed_up()
    engine.push = {"head_yaw": 25}
    engine.run(0.1)
    engine.obeys = False
    engine.run(0.1)
    engine.link_up = False
    engine.run(0.1)
    reasons = [reason for reason, _ in changes(engine, "blocked_reason")]
    assert reasons == ["no-command", "stillness", None, "ownership", "no-command", None]


@pytest.mark.parametrize(
    ("push", "kind", "yaw"),
    [({"head_pitch": -1.5}, "scratch", None), ({"head_yaw": -4}, "side_pat", -4)],
)
def test_two_presses_are_a_pat(push, kind, yaw):
    engine = warmed_up()
    press(engine, down_s=1, **push)
    assert pats(engine) == []
    press(engine, **push)
    assert pats(engine) == [[kind, "level1"]]
    assert engine.core.surroundings.pat_state.yaw_deg == yaw


@pytest.mark.parametrize(
    "how", [{"head_pitch": -1.1}, {"head_pitch": 3}, {"head_yaw": 25}, {"up_s": 3}]
)
def test_light_downward_huge_or_rare_deflections_are_no_pat(how):
    engine = warmed_up()
    press(engine, 4, **how)
    assert pats(engine) == []


def test_a_slow_sag_is_filtered_out():
    engine = warmed_up()
    for step in range(500):
        engine.push = {"head_pitch": -step / 100}
        engine.step()
    assert engine.core.surroundings.pat_state.phase == "idle"


def test_long_petting_goes_through_every_phase_and_reaches_level2():
    engine = warmed_up()
    press(engine, 15)
    engine.run(6)
    phases = changes(engine, "phase")[1:]
    at = {phase: time - phases[0][1] for phase, time in phases}
    assert list(at) == ["receptive", "contentment", "warning", "enough", "cooldown", "idle"]
    assert (at["contentment"], at["warning"]) == pytest.approx((4, 8), abs=0.03)
    assert 8 < at["enough"] <= 12
    assert at["cooldown"] - at["enough"] == pytest.approx(0.02, abs=1e-3)
    assert at["idle"] - at["cooldown"] == pytest.approx(5, abs=0.03)
    assert pats(engine) == [["scratch", "level1"], ["scratch", "level2"]]


def test_the_hand_is_gone_after_a_pause_and_a_press_alone_is_no_new_block():
    engine = warmed_up()
    press(engine, 2)
    blocks = len(engine.of("sense"))
    press(engine)
    assert len(engine.of("sense")) == blocks
    engine.run(2)
    state = engine.of("sense")[-1]["pat_state"]
    assert (state["phase"], state["contact"]) == ("released", False)
    assert state["phase_started_at"] - state["last_press_at"] == pytest.approx(2.5, abs=0.03)


def test_nothing_is_felt_while_warming_up_or_moving():
    engine = ManualEngine(RuleSet())
    press(engine, 5)
    engine.run(12)
    engine.ask(Play(name="nod", duration=4))
    press(engine, 5)
    engine.run(2)
    assert pats(engine) == []
    assert [value for value, _ in changes(engine, "availability")] == ["blocked", "available"] * 2


def test_the_gap_of_a_robot_that_ignores_setpoints_is_no_pat():
    engine = warmed_up()
    for yaw in (6, -6, 6):
        engine.ask(Play(name="gaze-hold", params={"yaw": yaw, "pitch": 4}, duration=3))
        for _ in range(250):
            engine.push = {"head_yaw": -engine.pose.head_yaw, "head_pitch": -engine.pose.head_pitch}
            engine.step()
    assert changes(engine, "phase") == [("idle", 0)]


def test_a_robot_that_another_client_moves_feels_nothing():
    engine = warmed_up()
    engine.obeys = False
    press(engine, 4)
    assert changes(engine, "phase") == [("idle", 0)]


def test_a_living_robot_feels_a_pat_in_its_rest_and_leans_to_the_hand_while_it_lasts():
    engine = warmed_up(load_rules(None, None), energy=1)
    engine.run(2.1)
    press(engine, 8, head_yaw=3)
    assert (engine.playing(), engine.pose.head_yaw) == (["feel-alive", "pet-reaction"], 12)
    engine.run(4)
    assert engine.playing() == ["feel-alive"]
