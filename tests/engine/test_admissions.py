import pytest

from roboarc.contracts.behavior import (
    BaseLayer,
    DeclareGoal,
    Play,
    RunBehavior,
    SetInhibition,
    SetMode,
    Stop,
)
from roboarc.engine.admissions import MAX_PLAYING
from tests.engine.helpers import Rig


def test_run_behavior_is_applied_with_its_result():
    rig = Rig()
    answer = rig.ask(RunBehavior(name="thoughtful"))
    result = {
        "ok": True,
        "op": "run_behavior",
        "id": "intent:run:thoughtful:1",
        "name": "thoughtful",
        "class": "stoppable",
        "channels": ["head"],
        "evicted": [],
        "blocked": [],
    }
    assert answer == {**result, "cmd_id": "c0"}
    payload = {"kind": "run_behavior", "cmd_id": "c0", "result": result}
    assert rig.of("intent", "action", "name", "payload") == [("applied", "run_behavior", payload)]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (RunBehavior(name="nod"), "would loop for ever"),
        (RunBehavior(name="thoughtful", loop=True), "would loop for ever"),
        (RunBehavior(name="nod", duration=0), "over 0 seconds"),
        (RunBehavior(name="nodd", duration=1), "Did you mean 'nod'?"),
        (RunBehavior(name="nod", duration=1, params={"amps": 1}), "Did you mean 'amp'?"),
        (RunBehavior(name="look-at-sound"), "no sound was sensed in the last 8 s"),
        (RunBehavior(name="look-at-face"), "no face was sensed in the last 3 s"),
        (Play(name="nod", channels=("antennas",)), "does not move the antennas"),
        (Play(name="nod", params={"amp": float("nan")}), "finite"),
        (DeclareGoal(goal="dance"), "There is no behavior 'dance'"),
        (SetMode(mode="calm"), "There is no mode 'calm'. The rules have: none."),
        (SetInhibition(behaviors=("nod", "shak")), "Did you mean 'shake'?"),
    ],
)
def test_a_refused_command_is_blocked_and_changes_nothing(command, words):
    rig = Rig()
    before = rig.stepper.admissions.standing()
    answer = rig.ask(command)
    assert not answer["ok"]
    assert words in answer["error"]
    [(action, payload)] = rig.of("intent", "action", "payload")
    assert (action, payload["reason"]) == ("blocked", answer["error"])
    assert (rig.playing(), rig.stepper.admissions.standing()) == ([], before)


def test_a_looping_behavior_played_once_lasts_one_period():
    rig = Rig()
    rig.ask(Play(name="nod", loop=False))
    rig.run(1)
    assert rig.of("motion", "tick", "action") == [(1, "admit"), (41, "evict")]


def test_a_goal_is_declared_updated_and_cleared():
    rig = Rig()
    rig.ask(DeclareGoal(goal="nod", params={"amp": 3}))
    rig.ask(DeclareGoal(goal="shake"))
    assert rig.playing() == ["shake"]
    rig.ask(DeclareGoal())
    rig.ask(DeclareGoal())
    assert rig.playing() == []
    changes = [b for b in rig.of("intent", "action", "name", "payload") if b[0] != "applied"]
    assert changes == [
        ("declare", "nod", {"params": {"amp": 3, "period": 0.8}}),
        ("update", "shake", {"params": {"amp": 15, "period": 0.7}}),
        ("clear", "shake", {}),
    ]


def test_a_goal_returns_after_a_stop_and_after_an_inhibition():
    rig = Rig()
    rig.ask(DeclareGoal(goal="nod"))
    rig.ask(Stop(target="all"))
    assert [entry.id for entry in rig.stepper.active.playing] == ["intent:goal:nod:2"]
    rig.ask(SetInhibition(behaviors=("nod",)))
    rig.run(0.1)
    assert rig.playing() == []
    evictions = [
        payload for action, payload in rig.of("intent", "action", "payload") if action == "blocked"
    ]
    assert evictions == [{"kind": "set_inhibition", "reason": "inhibited"}]
    rig.ask(SetInhibition(behaviors=()))
    assert rig.playing() == ["nod"]


def test_a_goal_that_breaks_is_cleared_instead_of_readmitted():
    rig = Rig()
    rig.ask(DeclareGoal(goal="nod", params={"period": 0}))
    rig.run(0.2)
    assert rig.of("motion", "action") == [("admit",), ("evict",)]
    assert rig.stepper.admissions.standing().goal is None


def test_the_base_layer_outlives_stop_all_and_an_inhibition_but_not_a_stop_by_name():
    rig = Rig(energy=1)
    base_layer = rig.stepper.admissions.base_layer
    rig.step()
    rig.ask(Stop(target="all"))
    assert base_layer() == BaseLayer(seeded=True, active=True, stopped_by=None)
    rig.ask(SetInhibition(behaviors=("feel-alive",)))
    assert base_layer() == BaseLayer(seeded=True, active=False, stopped_by="inhibition")
    rig.ask(SetInhibition(behaviors=()))
    assert base_layer().active
    rig.ask(Stop(target="feel-alive"))
    rig.ask(RunBehavior(name="feel-alive", duration=1))
    assert base_layer() == BaseLayer(seeded=True, active=False, stopped_by="stop")
    rig.ask(RunBehavior(name="feel-alive"))
    assert base_layer().active


def test_commands_cannot_pile_up_behaviors_without_bound():
    rig = Rig()
    answers = rig.step(*[Play(name="nod")] * (MAX_PLAYING + 1)).answers.values()
    assert [answer["ok"] for answer in answers] == [True] * MAX_PLAYING + [False]
