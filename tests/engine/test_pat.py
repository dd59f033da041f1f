import itertools

import pytest

from roboarc.contracts.behavior import Play
from roboarc.engine.pat import WARM_UP_S
from roboarc.engine.rule_files import load_rules
from roboarc.engine.rules import RuleSet
from tests.engine.helpers import EPOCH, Rig


def warmed_up(rules=None, **options):
    rig = Rig(rules or RuleSet(), **options)
    rig.run(WARM_UP_S + 0.02)
    return rig


def press(rig, times=1, down_s=0.3, up_s=0.5, **push):
    for _ in range(times):
        rig.push = push or {"head_pitch": -3}
        rig.run(down_s)
        rig.push = {}
        rig.run(up_s)


def pats(rig):
    return [pat for (pat,) in rig.of("sense", "pat") if pat]


def changes(rig, key):
    """Each value that a key of the pat state took, and the time at which it did."""
    values = [(block["pat_state"][key], block["ts"] - EPOCH) for block in rig.of("sense")]
    return [next(group) for _, group in itertools.groupby(values, key=lambda value: value[0])]


def test_a_sense_block_says_why_pats_are_blocked():
    rig = warmed_up()
    rig.push = {"head_yaw": 25}
    rig.run(0.1)
    rig.obeys = False
    rig.run(0.1)
    rig.link_up = False
    rig.run(0.1)
    reasons = [reason for reason, _ in changes(rig, "blocked_reason")]
    assert reasons == ["no-command", "stillness", None, "ownership", "no-command", None]


@pytest.mark.parametrize(
    ("push", "kind", "yaw"),
    [({"head_pitch": -1.5}, "scratch", None), ({"head_yaw": -4}, "side_pat", -4)],
)
def test_two_presses_are_a_pat(push, kind, yaw):
    rig = warmed_up()
    press(rig, down_s=1, **push)
    assert pats(rig) == []
    press(rig, **push)
    assert pats(rig) == [[kind, "level1"]]
    assert rig.stepper.surroundings.pat_state.yaw_deg == yaw


@pytest.mark.parametrize(
    "how", [{"head_pitch": -1.1}, {"head_pitch": 3}, {"head_yaw": 25}, {"up_s": 3}]
)
def test_light_downward_huge_or_rare_deflections_are_no_pat(how):
    rig = warmed_up()
    press(rig, 4, **how)
    assert pats(rig) == []


def test_a_slow_sag_is_filtered_out():
    rig = warmed_up()
    for step in range(500):
        rig.push = {"head_pitch": -step / 100}
        rig.step()
    assert rig.stepper.surroundings.pat_state.phase == "idle"


def test_long_petting_goes_through_every_phase_and_reaches_level2():
    rig = warmed_up()
    press(rig, 15)
    rig.run(6)
    phases = changes(rig, "phase")[1:]
    at = {phase: time - phases[0][1] for phase, time in phases}
    assert list(at) == ["receptive", "contentment", "warning", "enough", "cooldown", "idle"]
    assert (at["contentment"], at["warning"]) == pytest.approx((4, 8), abs=0.03)
    assert 8 < at["enough"] <= 12
    assert at["cooldown"] - at["enough"] == pytest.approx(0.02, abs=1e-3)
    assert at["idle"] - at["cooldown"] == pytest.approx(5, abs=0.03)
    assert pats(rig) == [["scratch", "level1"], ["scratch", "level2"]]


def test_the_hand_is_gone_after_a_pause_and_a_press_alone_is_no_new_block():
    rig = warmed_up()
    press(rig, 2)
    blocks = len(rig.of("sense"))
    press(rig)
    assert len(rig.of("sense")) == blocks
    rig.run(2)
    state = rig.of("sense")[-1]["pat_state"]
    assert (state["phase"], state["contact"]) == ("released", False)
    assert state["phase_started_at"] - state["last_press_at"] == pytest.approx(2.5, abs=0.03)


def test_nothing_is_felt_while_warming_up_or_moving():
    rig = Rig(RuleSet())
    press(rig, 5)
    rig.run(12)
    rig.ask(Play(name="nod", duration=4))
    press(rig, 5)
    rig.run(2)
    assert pats(rig) == []
    assert [value for value, _ in changes(rig, "availability")] == ["blocked", "available"] * 2


def test_the_gap_of_a_robot_that_ignores_setpoints_is_no_pat():
    rig = warmed_up()
    for yaw in (6, -6, 6):
        rig.ask(Play(name="gaze-hold", params={"yaw": yaw, "pitch": 4}, duration=3))
        for _ in range(250):
            rig.push = {"head_yaw": -rig.pose.head_yaw, "head_pitch": -rig.pose.head_pitch}
            rig.step()
    assert changes(rig, "phase") == [("idle", 0)]


def test_a_robot_that_another_client_moves_feels_nothing():
    rig = warmed_up()
    rig.obeys = False
    press(rig, 4)
    assert changes(rig, "phase") == [("idle", 0)]


def test_a_living_robot_feels_a_pat_in_its_rest_and_leans_to_the_hand_while_it_lasts():
    rig = warmed_up(load_rules(None, None), energy=1)
    rig.run(2.1)
    press(rig, 8, head_yaw=3)
    assert (rig.playing(), rig.pose.head_yaw) == (["feel-alive", "pet-reaction"], 12)
    rig.run(4)
    assert rig.playing() == ["feel-alive"]
