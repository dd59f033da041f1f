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
from tests.engine.helpers import ManualEngine


def test_run_behavior_is_applied_with_its_result():
    engine = ManualEngine()
    answer = engine.ask(RunBehavior(name="thoughtful"))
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
    assert engine.of("intent", "action", "name", "payload") == [
        ("applied", "run_behavior", payload)
    ]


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
    engine = ManualEngine()
    before = engine.core.admissions.standing()
    answer = engine.ask(command)
    assert not answer["ok"]
    assert words in answer["error"]
    [(action, payload)] = engine.of("intent", "action", "payload")
    assert (action, payload["reason"]) == ("blocked", answer["error"])
    assert (engine.playing(), engine.core.admissions.standing()) == ([], before)


def test_a_looping_behavior_played_once_lasts_one_period():
    engine = ManualEngine()
    engine.ask(Play(name="nod", loop=False))
    engine.run(1)
    assert engine.of("motion", "tick", "action") == [(1, "admit"), (41, "evict")]


def test_a_goal_is_declared_updated_and_cleared():
    engine = ManualEngine()
    engine.ask(DeclareGoal(goal="nod", params={"amp": 3}))
    engine.ask(DeclareGoal(goal="shake"))
    assert engine.playing() == ["shake"]
    engine.ask(DeclareGoal())
    engine.ask(DeclareGoal())
    assert engine.playing() == []
    changes = [b for b in engine.of("intent", "action", "name", "payload") if b[0] != "applied"]
    assert changes == [
        ("declare", "nod", {"params": {"amp": 3, "period": 0.8}}),
        ("update", "shake", {"params": {"amp": 15, "period": 0.7}}),
        ("clear", "shake", {}),
    ]


def test_a_goal_returns_after_a_stop_and_after_an_inhibition():
    engine = ManualEngine()
    engine.ask(DeclareGoal(goal="nod"))
    engine.ask(Stop(target="all"))
    assert [entry.id for entry in engine.core.active.playing] == ["intent:goal:nod:2"]
    engine.ask(SetInhibition(behaviors=("nod",)))
    engine.run(0.1)
    assert engine.playing() == []
    evictions = [
        payload
        for action, payload in engine.of("intent", "action", "payload")
        if action == "blocked"
    ]
    assert evictions == [{"kind": "set_inhibition", "reason": "inhibited"}]
    engine.ask(SetInhibition(behaviors=()))
    assert engine.playing() == ["nod"]


def test_a_goal_that_breaks_is_cleared_instead_of_readmitted():
    engine = ManualEngine()
    engine.ask(DeclareGoal(goal="nod", params={"period": 0}))
    engine.run(0.2)
    assert engine.of("motion", "action") == [("admit",), ("evict",)]
    assert engine.core.admissions.standing().goal is None


def test_the_base_layer_outlives_stop_all_and_an_inhibition_but_not_a_stop_by_name():
    engine = ManualEngine(energy=1)
    base_layer = engine.core.admissions.base_layer
    engine.step()
    engine.ask(Stop(target="all"))
    assert base_layer() == BaseLayer(seeded=True, active=True, stopped_by=None)
    engine.ask(SetInhibition(behaviors=("feel-alive",)))
    assert base_layer() == BaseLayer(seeded=True, active=False, stopped_by="inhibition")
    engine.ask(SetInhibition(behaviors=()))
    assert base_layer().active
    engine.ask(Stop(target="feel-alive"))
    engine.ask(RunBehavior(name="feel-alive", duration=1))
    assert base_layer() == BaseLayer(seeded=True, active=False, stopped_by="stop")
    engine.ask(RunBehavior(name="feel-alive"))
    assert base_layer().active


def test_commands_cannot_pile_up_behaviors_without_bound():
    engine = ManualEngine()
    answers = engine.step(*[Play(name="nod")] * (MAX_PLAYING + 1)).answers.values()
    assert [answer["ok"] for answer in answers] == [True] * MAX_PLAYING + [False]
