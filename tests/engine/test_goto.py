import math

import pytest

from roboarc.contracts.behavior import Goto, HeadTarget, Play, Pose, Stop
from roboarc.engine.goto import MAX_QUEUED, REACH
from roboarc.robot.profile import BodyLimits
from tests.engine.helpers import Rig

LEFT = HeadTarget(yaw=20)


def phases(rig):
    gotos = [block for block in rig.of("motion") if block["action"] == "goto"]
    return [(block["tick"], block["channels"], block["detail"]) for block in gotos]


def test_a_goto_reaches_all_nine_limits_and_is_not_held_afterwards():
    rig = Rig()
    rig.ask(
        Goto(
            head=HeadTarget(x=5, y=5, z=8, roll=10, pitch=12, yaw=20),
            antennas=(45, 45),
            body_yaw=20,
        )
    )
    assert rig.run(1)[-1] == REACH
    assert rig.run(1.5)[-1] == Pose()
    assert phases(rig) == [
        (1, ["antennas", "body_yaw", "head"], {"phase": "admitted", "id": "goto-1", "duration": 1}),
        (51, [], {"phase": "done", "id": "goto-1"}),
    ]


@pytest.mark.parametrize(
    ("interpolation", "share"),
    [("linear", 0.2), ("ease", 0.104), ("minjerk", 0.05792), ("cartoon", 0.05792)],
)
def test_interpolations(interpolation, share):
    rig = Rig()
    rig.ask(Goto(head=LEFT, interpolation=interpolation))
    assert rig.run(0.2)[-1].head_yaw == pytest.approx(20 * share)


def test_gotos_run_in_order_and_each_starts_where_the_last_ended():
    rig = Rig()
    rig.step(Goto(head=LEFT), Goto(head=HeadTarget(yaw=10)))
    yaws = [pose.head_yaw for pose in rig.run(2)]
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
    rig = Rig()
    assert words in rig.ask(goto)["error"]
    assert not rig.step().driven


def test_a_head_only_body_refuses_what_it_cannot_do():
    reach = {"lowest": Pose(head_yaw=-75), "highest": Pose(head_yaw=75), "speed": Pose(head_yaw=90)}
    rig = Rig(energy=1, limits=BodyLimits(channels=("head",), **reach))
    assert rig.ask(Goto(body_yaw=1))["error"] == "This body has no body_yaw."
    assert "allowed 0 to 0 mm" in rig.ask(Goto(head=HeadTarget(z=1)))["error"]
    assert "this body lacks" in rig.ask(Play(name="antenna-sway"))["error"]
    rig.ask(Goto(head=LEFT))
    assert rig.run(1)[-1] == Pose(head_yaw=20)
    assert rig.step().driven == {"head"}


def test_losing_one_channel_cancels_the_whole_goto():
    rig = Rig()
    rig.ask(Goto(head=LEFT, antennas=(10, 10)))
    rig.ask(Play(name="nod"))
    rig.step()
    cancelled = {"phase": "cancelled", "id": "goto-1", "reason": "preempted"}
    assert phases(rig)[-1] == (3, [], {**cancelled, "channel": "head", "owner": "nod-1"})
    assert rig.playing() == ["nod"]


def test_a_stop_cancels_the_waiting_gotos_too():
    rig = Rig()
    rig.step(Goto(head=LEFT), Goto(head=LEFT))
    assert rig.ask(Stop(target="all"))["stopped"] == ["goto-1", "goto-2"]
    rig.run(0.1)
    ends = sorted((detail["id"], detail["reason"]) for *_, detail in phases(rig)[1:])
    assert ends == [("goto-1", "evicted"), ("goto-2", "evicted")]


def test_the_queue_is_bounded():
    answers = Rig().step(*[Goto(head=LEFT)] * (MAX_QUEUED + 1)).answers.values()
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
    rig = Rig()
    rig.world = world
    assert words in rig.ask(Goto(head=LEFT))["error"]
