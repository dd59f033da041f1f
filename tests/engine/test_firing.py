import pytest

from roboarc.contracts.behavior import DeclareGoal, RunBehavior, SetInhibition, SetMode
from tests.engine.helpers import ManualEngine, rules_from

HEAR = """
[[react]]
id = "hear"
when = { field = "speech", op = "is_true" }
run = "nod"
duration_s = 1
"""
HUSH = """
[[inhibit]]
id = "hush"
when = { field = "frame_available", op = "is_true" }
disable = ["shake", "nod", "feel-alive"]
"""


@pytest.fixture
def engine_with(tmp_path):
    return lambda text, **options: ManualEngine(rules_from(tmp_path, text), **options)


def decisions(engine):
    return engine.of("rule", "tick", "rule", "reason")


def test_a_held_sense_reports_each_change_of_reason_once(engine_with):
    engine = engine_with(HEAR + "cooldown_s = 0.5")
    engine.run(1.04, speech=True)
    assert decisions(engine) == [
        (1, "hear", "fired"),
        (2, "hear", "cooldown"),
        (26, "hear", "already-active"),
        (51, "hear", "fired"),
        (52, "hear", "cooldown"),
    ]


def test_a_reason_is_reported_again_after_the_rule_stopped_matching(engine_with):
    engine = engine_with(HEAR)
    for speech in (True, True, False, True):
        engine.step(speech=speech)
    assert decisions(engine) == [
        (1, "hear", "fired"),
        (2, "hear", "cooldown"),
        (4, "hear", "cooldown"),
    ]


@pytest.mark.parametrize(("quiet_s", "outcome"), [(0.5, "rearming"), (0.52, "fired")])
def test_hysteresis_rearms_only_after_the_sense_has_stayed_false(engine_with, quiet_s, outcome):
    engine = engine_with(HEAR + "cooldown_s = 0\nhysteresis = 0.5")
    engine.run(2, speech=True)
    engine.run(0.4, speech=False)
    engine.step(speech=True)  # The quiet has to start over.
    engine.run(quiet_s, speech=False)
    engine.step(speech=True)
    assert decisions(engine)[-1] == (engine.tick, "hear", outcome)


def test_an_inhibit_evicts_by_name_and_holds_off_reacts_even_in_its_cooldown(engine_with):
    engine = engine_with(HEAR + "cooldown_s = 0" + HUSH)
    engine.step(speech=True)
    engine.run(0.1, speech=True, frame_available=True)
    assert engine.playing() == []
    assert decisions(engine) == [
        (1, "hear", "fired"),
        (2, "hush", "fired"),
        (2, "hear", "inhibited"),
        (3, "hush", "cooldown"),
    ]
    assert engine.of("rule", "behavior", "disable") == [
        ("nod", []),
        (None, ["feel-alive", "nod", "shake"]),
        (None, []),
        (None, []),
    ]


def test_the_goal_and_the_base_layer_wait_until_an_inhibit_stops_matching(engine_with):
    engine = engine_with(HUSH, energy=1)
    engine.ask(DeclareGoal(goal="shake"))
    engine.run(0.2, frame_available=True)
    assert engine.playing() == []
    assert engine.ask(RunBehavior(name="nod", duration=1))["error"] == "nod is inhibited."
    engine.step(frame_available=False)
    assert sorted(engine.playing()) == ["feel-alive", "shake"]


def test_an_inhibition_intent_holds_off_a_react(engine_with):
    engine = engine_with(HEAR)
    engine.ask(SetInhibition(behaviors=("nod",)))
    engine.step(speech=True)
    assert decisions(engine) == [(2, "hear", "inhibited")]


def test_nothing_fires_under_a_stop_all(engine_with):
    engine = engine_with(HEAR)
    engine.world = {"stopped": True}
    engine.run(0.1, speech=True)
    assert (decisions(engine), engine.fired) == ([(1, "hear", "inhibited")], [])


@pytest.mark.parametrize(
    ("mode", "params", "amplitude"), [(None, "", 12), ("calm", "", 4), ("calm", "amp = 7", 7)]
)
def test_a_rules_params_override_the_modes_and_those_the_librarys(
    engine_with, mode, params, amplitude
):
    modes = 'active_mode = "calm"\n[modes.calm]\namp = 4\nyaw = 99\n'
    engine = engine_with(f"{modes}{HEAR}params = {{ {params} }}")
    engine.ask(SetMode(mode=mode))
    highest = max(pose.head_pitch for pose in engine.run(1, speech=True))
    assert highest == pytest.approx(amplitude, abs=0.1)


def test_new_rules_reset_the_timers_and_the_mode(engine_with, tmp_path):
    engine = engine_with('active_mode = "a"\n[modes.a]\n[modes.b]\n' + HEAR)
    engine.step(SetMode(mode="b"), speech=True)
    engine.run(2, speech=True)
    engine.core.set_rules(engine.core.firing.rules)
    engine.step(speech=True)
    assert (decisions(engine)[-1], engine.core.admissions.mode) == (
        (engine.tick, "hear", "fired"),
        "a",
    )


@pytest.mark.parametrize(
    ("senses", "rule", "behavior"),
    [
        ({"pat": ("scratch", "level1")}, "pat-acknowledge", "pet-reaction"),
        ({"rms_ratio": 5}, "look-toward-sound", "orient-to-sound"),
        ({"transcript": "hello"}, "greet-when-addressed", "speak"),
    ],
)
def test_the_default_rules_answer_touch_sound_and_words(engine_with, senses, rule, behavior):
    engine = engine_with("")
    engine.step(**senses)
    assert engine.of("rule", "rule", "behavior") == [(rule, behavior)]
    assert engine.core.active.playing[0].id == f"rule:{rule}:1"
