import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roboarc.contracts.behavior import CHANNELS, DeclareGoal, Goto, HeadTarget, Play, Pose, Stop
from roboarc.engine.catalog import LIBRARY
from roboarc.engine.rule_files import load_rules
from tests.engine.helpers import LIMITS, PERIOD, ManualEngine

ASLEEP = Pose(head_x=-20, head_z=-43, head_pitch=29, antenna_right=-175, antenna_left=175)
DEFAULT_RULES = load_rules(None, None)


def assert_never_jumps(poses, share_of_speed=1.0):
    assert poses
    for before, after in itertools.pairwise(poses):
        for a, b, speed in zip(before.values(), after.values(), LIMITS.speed.values(), strict=True):
            assert abs(b - a) <= speed * PERIOD * share_of_speed + 1e-9


def test_nothing_is_driven_until_something_asks_and_then_only_its_channels():
    engine = ManualEngine(pose=ASLEEP)
    engine.run(1)
    assert {bool(outputs.driven) for outputs in engine.sent} == {False}
    engine.ask(Play(name="nod"))
    assert engine.step().driven == {"head"}


@pytest.mark.parametrize("options", [{"energy": 0}, {"rules": DEFAULT_RULES}])
def test_a_sleeping_robot_eases_out_of_its_measured_pose(options):
    poses = ManualEngine(pose=ASLEEP, **options).run(4)
    assert poses[0].values() == pytest.approx(ASLEEP.values(), abs=0.01)
    assert poses[-1] == Pose()
    assert_never_jumps(poses, share_of_speed=0.34)


def test_a_change_of_owner_fades_from_one_pose_to_the_next():
    engine = ManualEngine()
    engine.ask(Play(name="gaze-hold", params={"yaw": 30}))
    poses = engine.run(2)
    engine.ask(Play(name="gaze-hold", params={"yaw": -30}))
    poses += engine.run(2.5)
    assert (poses[99].head_yaw, poses[-1].head_yaw) == (30, -30)
    assert_never_jumps(poses, share_of_speed=0.34)


@pytest.mark.parametrize("world", [{"held": {"head": "run-1/look"}}, {"quarantined": {"head"}}])
def test_a_channel_that_is_not_the_engines_is_left_alone_and_then_blended_back(world):
    engine = ManualEngine(energy=1)
    engine.ask(Play(name="shake", priority="unstoppable"))
    engine.world = world
    assert engine.step().driven == {"antennas", "body_yaw"}
    assert engine.core.ownership["head"] == world.get("held", {}).get("head")
    engine.world, engine.pose = {}, Pose(head_yaw=40)
    assert engine.step().pose.head_yaw == pytest.approx(40, abs=0.1)


def test_when_the_link_returns_the_pose_blends_in_from_the_measured_one():
    engine = ManualEngine(energy=1)
    engine.run(3)
    engine.link_up = False
    assert not engine.step().driven
    assert engine.core.surroundings.pat_state.availability == "unavailable"
    engine.link_up, engine.pose = True, ASLEEP
    assert engine.step().pose.values() == pytest.approx(ASLEEP.values(), abs=0.1)


def test_setpoints_stay_with_a_robot_that_ignores_them():
    engine = ManualEngine(energy=1, pose=ASLEEP)
    engine.obeys = False
    poses = engine.run(5)
    assert poses[-1].values() == pytest.approx(ASLEEP.values(), abs=0.5)
    engine.obeys = True
    assert_never_jumps(poses + engine.run(1), share_of_speed=0.5)


def test_a_stop_all_evicts_everything_at_once_and_only_the_base_layer_resumes():
    engine = ManualEngine(energy=1)
    engine.step(Play(name="nod", priority="unstoppable"), DeclareGoal(goal="antenna-sway"))
    engine.step(Goto(body_yaw=9), Goto(body_yaw=-9))
    engine.world = {"stopped": True}
    assert not engine.step().driven
    assert "stop-all" in engine.ask(Play(name="nod"))["error"]
    assert engine.playing() == []
    engine.world = {}
    engine.run(0.1)
    assert engine.playing() == ["feel-alive"]


def test_a_sense_block_comes_on_the_first_tick_and_then_only_on_a_change():
    engine = ManualEngine()
    engine.run(0.2)
    engine.run(0.2, doa=1.0)
    engine.step(transcript="not exported", rms_ratio=9)
    assert engine.of("sense", "tick", "doa") == [(1, None), (11, 1.0)]


_plays = st.sampled_from(list(LIBRARY.values())).flatmap(
    lambda behavior: st.builds(
        Play,
        name=st.just(behavior.name),
        params=st.fixed_dictionaries(
            {}, optional=dict.fromkeys(behavior.params, st.floats(-500, 500))
        ),
        priority=st.sampled_from([None, "passive", "stopping", "unstoppable"]),
    )
)
_scripts = st.lists(
    st.tuples(
        st.one_of(
            _plays,
            st.builds(
                Goto,
                head=st.builds(HeadTarget, yaw=st.floats(-20, 20)),
                duration=st.floats(0.01, 1),
            ),
            st.builds(Stop, target=st.sampled_from(["all", *LIBRARY])),
            st.builds(DeclareGoal, goal=st.sampled_from([None, *LIBRARY])),
        ),
        st.fixed_dictionaries(
            {},
            optional={
                "doa": st.floats(0, 3.2),
                "rms_ratio": st.floats(0, 30),
                "face": st.just("Ada"),
            },
        ),
        st.sets(st.sampled_from(CHANNELS), max_size=1),
        st.integers(1, 25),
    ),
    min_size=1,
    max_size=8,
)


def _played(script):
    engine = ManualEngine(DEFAULT_RULES, energy=1)
    for command, senses, quarantined, ticks in script:
        engine.world = {"quarantined": quarantined}
        engine.step(command, **senses)
        engine.run(ticks * PERIOD)
        assert not engine.sent[-1].driven & quarantined
    return engine


@settings(max_examples=60, derandomize=True, deadline=None)
@given(_scripts)
def test_whatever_is_asked_the_pose_is_bounded_smooth_and_the_same_each_time(script):
    engine = _played(script)
    poses = [outputs.pose for outputs in engine.sent]
    assert_never_jumps(poses)
    for pose in poses:
        bounds = zip(LIMITS.lowest.values(), pose.values(), LIMITS.highest.values(), strict=True)
        assert all(low <= value <= high for low, value, high in bounds)
    assert _played(script).sent == engine.sent
