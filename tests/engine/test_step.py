import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roboarc.contracts.behavior import CHANNELS, DeclareGoal, Goto, HeadTarget, Play, Pose, Stop
from roboarc.engine.catalog import LIBRARY
from roboarc.engine.rule_files import load_rules
from tests.engine.helpers import LIMITS, PERIOD, Rig

ASLEEP = Pose(head_x=-20, head_z=-43, head_pitch=29, antenna_right=-175, antenna_left=175)
DEFAULT_RULES = load_rules(None, None)


def assert_never_jumps(poses, share_of_speed=1.0):
    for before, after in itertools.pairwise(poses):
        for a, b, speed in zip(before.values(), after.values(), LIMITS.speed.values(), strict=True):
            assert abs(b - a) <= speed * PERIOD * share_of_speed + 1e-9


def test_nothing_is_driven_until_something_asks_and_then_only_its_channels():
    rig = Rig(pose=ASLEEP)
    rig.run(1)
    assert not any(outputs.driven for outputs in rig.sent)
    rig.ask(Play(name="nod"))
    assert rig.step().driven == {"head"}


@pytest.mark.parametrize("options", [{"energy": 0}, {"rules": DEFAULT_RULES}])
def test_a_sleeping_robot_eases_out_of_its_measured_pose(options):
    poses = Rig(pose=ASLEEP, **options).run(4)
    assert poses[0].values() == pytest.approx(ASLEEP.values(), abs=0.01)
    assert poses[-1] == Pose()
    assert_never_jumps(poses, share_of_speed=0.34)


def test_a_change_of_owner_fades_from_one_pose_to_the_next():
    rig = Rig()
    rig.ask(Play(name="gaze-hold", params={"yaw": 30}))
    poses = rig.run(2)
    rig.ask(Play(name="gaze-hold", params={"yaw": -30}))
    poses += rig.run(2.5)
    assert (poses[99].head_yaw, poses[-1].head_yaw) == (30, -30)
    assert_never_jumps(poses, share_of_speed=0.34)


@pytest.mark.parametrize("world", [{"held": {"head": "run-1/look"}}, {"quarantined": {"head"}}])
def test_a_channel_that_is_not_the_engines_is_left_alone_and_then_blended_back(world):
    rig = Rig(energy=1)
    rig.ask(Play(name="shake", priority="unstoppable"))
    rig.world = world
    assert rig.step().driven == {"antennas", "body_yaw"}
    assert rig.stepper.ownership["head"] == world.get("held", {}).get("head")
    rig.world, rig.pose = {}, Pose(head_yaw=40)
    assert rig.step().pose.head_yaw == pytest.approx(40, abs=0.1)


def test_when_the_link_returns_the_pose_blends_in_from_the_measured_one():
    rig = Rig(energy=1)
    rig.run(3)
    rig.link_up = False
    assert not rig.step().driven
    assert rig.stepper.surroundings.pat_state.availability == "unavailable"
    rig.link_up, rig.pose = True, ASLEEP
    assert rig.step().pose.values() == pytest.approx(ASLEEP.values(), abs=0.1)


def test_setpoints_stay_with_a_robot_that_ignores_them():
    rig = Rig(energy=1, pose=ASLEEP)
    rig.obeys = False
    poses = rig.run(5)
    assert poses[-1].values() == pytest.approx(ASLEEP.values(), abs=0.5)
    rig.obeys = True
    assert_never_jumps(poses + rig.run(1), share_of_speed=0.5)


def test_a_stop_all_evicts_everything_at_once_and_only_the_base_layer_resumes():
    rig = Rig(energy=1)
    rig.step(Play(name="nod", priority="unstoppable"), DeclareGoal(goal="antenna-sway"))
    rig.step(Goto(body_yaw=9), Goto(body_yaw=-9))
    rig.world = {"stopped": True}
    assert not rig.step().driven
    assert "stop-all" in rig.ask(Play(name="nod"))["error"]
    assert rig.playing() == []
    rig.world = {}
    rig.run(0.1)
    assert rig.playing() == ["feel-alive"]


def test_a_sense_block_comes_on_the_first_tick_and_then_only_on_a_change():
    rig = Rig()
    rig.run(0.2)
    rig.run(0.2, doa=1.0)
    rig.step(transcript="not exported", rms_ratio=9)
    assert rig.of("sense", "tick", "doa") == [(1, None), (11, 1.0)]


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
    max_size=8,
)


def _played(script):
    rig = Rig(DEFAULT_RULES, energy=1)
    for command, senses, quarantined, ticks in script:
        rig.world = {"quarantined": quarantined}
        rig.step(command, **senses)
        rig.run(ticks * PERIOD)
        assert not rig.sent[-1].driven & quarantined
    return rig


@settings(max_examples=60, derandomize=True, deadline=None)
@given(_scripts)
def test_whatever_is_asked_the_pose_is_bounded_smooth_and_the_same_each_time(script):
    rig = _played(script)
    poses = [outputs.pose for outputs in rig.sent]
    assert_never_jumps(poses)
    for pose in poses:
        bounds = zip(LIMITS.lowest.values(), pose.values(), LIMITS.highest.values(), strict=True)
        assert all(low <= value <= high for low, value, high in bounds)
    assert _played(script).sent == rig.sent
