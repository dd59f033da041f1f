import math

import pytest

from roboarc.contracts.behavior import Goto, HeadTarget, Play, Pose, Stop
from roboarc.engine.goto import MAX_QUEUED, REACH
from roboarc.robot.profile import BodyLimits
from tests.engine.helpers import ManualEngine

LEFT = HeadTarget(yaw=20)


def phases(engine):
    gotos = [block for block in engine.of("motion") if block["action"] == "goto"]
    return [(block["tick"], block["channels"], block["detail"]) for block in gotos]


def test_a_goto_reaches_all_nine_limits_and_is_not_held_afterwards():
    engine = ManualEngine()
    engine.ask(
        Goto(
            head=HeadTarget(x=5, y=5, z=8, roll=10, pitch=12, yaw=20),
            antennas=(45, 45),
            body_yaw=20,
        )
    )
    assert engine.run(1)[-1] == REACH
    assert engine.run(1.5)[-1] == Pose()
    assert phases(engine) == [
        (1, ["antennas", "body_yaw", "head"], {"phase": "admitted", "id": "goto-1", "duration": 1}),
        (51, [], {"phase": "done", "id": "goto-1"}),
    ]


@pytest.mark.parametrize(
    ("interpolation", "share"),
    [("linear", 0.2), ("ease", 0.104), ("minjerk", 0.05792), ("cartoon", 0.05792)],
)
def test_interpolations(interpolation, share):
    engine = ManualEngine()
    engine.ask(Goto(head=LEFT, interpolation=interpolation))
    assert engine.run(0.2)[-1].head_yaw == pytest.approx(20 * share)


def test_gotos_run_in_order_and_each_starts_where_the_last_ended():
    engine = ManualEngine()
    engine.step(Goto(head=LEFT), Goto(head=HeadTarget(yaw=10)))
    yaws = [pose.head_yaw for pose in engine.run(2)]
    assert (yaws[49], yaws[99]) == (20, 10)
    assert min(yaws[49:]) == 10


@pytest.mark.parametrize(
    ("goto", "words"),
    [
        (Goto(), "needs a target"),
        (Goto(head=HeadTarget(yaw=20.1)), "head_yaw is out of range: 20.1 (allowed -20 to 20 deg)"),
        (Goto(head=HeadTarget(z=-9)), "head_z is out of range: -9 (allowed -8 to 8 mm)"),
        (Goto(antennas=(0, 46)), "antenna_left is out of range"),
        (Goto(body_yaw=math.nan), "body_yaw is out of range"),
        (Goto(head=LEFT, duration=0), "duration"),
        (Goto(head=LEFT, duration=10.1), "duration"),
    ],
)
def test_a_goto_past_a_limit_is_refused_not_clamped(goto, words):
    engine = ManualEngine()
    assert words in engine.ask(goto)["error"]
    assert not engine.step().driven


def test_a_head_only_body_refuses_what_it_cannot_do():
    reach = {"lowest": Pose(head_yaw=-75), "highest": Pose(head_yaw=75), "speed": Pose(head_yaw=90)}
    engine = ManualEngine(energy=1, limits=BodyLimits(channels=("head",), **reach))
    assert engine.ask(Goto(body_yaw=1))["error"] == "This body has no body_yaw."
    assert "allowed 0 to 0 mm" in engine.ask(Goto(head=HeadTarget(z=1)))["error"]
    assert "this body lacks" in engine.ask(Play(name="antenna-sway"))["error"]
    engine.ask(Goto(head=LEFT))
    assert engine.run(1)[-1] == Pose(head_yaw=20)
    assert engine.step().driven == {"head"}


def test_losing_one_channel_cancels_the_whole_goto():
    engine = ManualEngine()
    engine.ask(Goto(head=LEFT, antennas=(10, 10)))
    engine.ask(Play(name="nod"))
    engine.step()
    cancelled = {"phase": "cancelled", "id": "goto-1", "reason": "preempted"}
    assert phases(engine)[-1] == (3, [], {**cancelled, "channel": "head", "owner": "nod-1"})
    assert engine.playing() == ["nod"]


def test_a_stop_cancels_the_waiting_gotos_too():
    engine = ManualEngine()
    engine.step(Goto(head=LEFT), Goto(head=LEFT))
    assert engine.ask(Stop(target="all"))["stopped"] == ["goto-1", "goto-2"]
    engine.run(0.1)
    ends = sorted((detail["id"], detail["reason"]) for *_, detail in phases(engine)[1:])
    assert ends == [("goto-1", "evicted"), ("goto-2", "evicted")]


def test_the_queue_is_bounded():
    answers = ManualEngine().step(*[Goto(head=LEFT)] * (MAX_QUEUED + 1)).answers.values()
    assert [answer["ok"] for answer in answers] == [True] * MAX_QUEUED + [False]


@pytest.mark.parametrize(
    ("world", "words"),
    [
        ({"held": {"head": "run-1/look"}}, "run-1/look holds it"),
        ({"quarantined": {"head"}}, "quarantined"),
        ({"stopped": True}, "stop-all"),
    ],
)
def test_a_goto_that_could_not_move_is_refused(world, words):
    engine = ManualEngine()
    engine.world = world
    assert words in engine.ask(Goto(head=LEFT))["error"]
