import pytest

from roboarc.contracts.behavior import Play, Stop
from tests.engine.helpers import ManualEngine, rules_from


def owner(engine, channel="head"):
    engine.step()
    return engine.core.ownership[channel]


def test_the_highest_class_gets_a_channel_and_the_newest_wins_a_tie():
    engine = ManualEngine(energy=1)
    engine.step()
    assert owner(engine) == "feel-alive-1"
    engine.ask(Play(name="nod"))
    engine.ask(Play(name="shake"))
    assert (owner(engine), owner(engine, "antennas")) == ("shake-3", "feel-alive-1")
    engine.ask(Play(name="speak", priority="unstoppable"))
    engine.ask(Play(name="nod"))
    assert owner(engine) == "speak-4"


def test_a_loser_keeps_ageing_and_resumes():
    engine = ManualEngine()
    engine.step(Play(name="nod", duration=1), Play(name="shake", duration=0.5))
    engine.run(0.5)
    assert owner(engine) == "nod-1"
    engine.run(0.48)
    assert engine.playing() == []


def test_a_stopping_behavior_evicts_only_stoppables_on_its_channels():
    engine = ManualEngine(energy=1)
    engine.step(
        Play(name="nod"), Play(name="antenna-sway"), Play(name="speak", priority="unstoppable")
    )
    assert engine.ask(Play(name="shake", priority="stopping"))["evicted"] == ["nod-1"]
    assert sorted(engine.playing()) == ["antenna-sway", "feel-alive", "shake", "speak"]


def test_every_admission_and_eviction_is_a_block():
    engine = ManualEngine()
    engine.step(Play(name="nod", duration=0.1), Play(name="antenna-sway"))
    engine.run(0.1)
    engine.ask(Stop(target="antenna-sway-2"))
    assert engine.of("motion", "tick", "action", "behavior", "channels", "detail") == [
        (1, "admit", "nod", ["head"], {"id": "nod-1", "class": "stoppable"}),
        (1, "admit", "antenna-sway", ["antennas"], {"id": "antenna-sway-2", "class": "stoppable"}),
        (6, "evict", "nod", ["head"], {"id": "nod-1", "reason": "finished"}),
        (7, "evict", "antenna-sway", ["antennas"], {"id": "antenna-sway-2", "reason": "stopped"}),
    ]


@pytest.mark.parametrize(
    "broken",
    [
        Play(name="nod", params={"period": 0}),
        Play(name="feel-alive", params={"energy": 1e308, "antenna": 1e308}),
    ],
)
def test_a_behavior_that_breaks_is_evicted_by_name_and_the_others_go_on(broken):
    engine = ManualEngine()
    engine.step(Play(name="antenna-sway"), broken)
    poses = engine.run(0.75)
    assert engine.playing() == ["antenna-sway"]
    assert poses[-1].antenna_right == pytest.approx(18, abs=0.1)
    assert engine.of("motion", "detail")[-1][0]["reason"] == "error"
    assert [broken.name in notice for notice in engine.notices] == [True]


def test_a_rule_that_keeps_admitting_a_broken_behavior_floods_nobody(tmp_path):
    text = """[[react]]
    id = "x"
    when = { field = "speech", op = "is_false" }
    run = "nod"
    params = { period = 0 }
    duration_s = 1
    cooldown_s = 0"""
    engine = ManualEngine(rules_from(tmp_path, text))
    engine.run(5)
    assert (len(engine.fired), len(engine.notices)) == (250, 1)
