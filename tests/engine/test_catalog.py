import math

import pytest

from roboarc.contracts.behavior import Play, Pose, RunBehavior
from roboarc.engine.catalog import LIBRARY
from tests.engine.helpers import ManualEngine

LEFT, RIGHT = math.radians(20), math.radians(160)


def extremes(poses, axis):
    values = [getattr(pose, axis) for pose in poses]
    return round(min(values)), round(max(values))


@pytest.mark.parametrize(
    ("name", "ranges"),
    [
        ("nod", {"head_pitch": (-12, 12)}),
        ("shake", {"head_yaw": (-15, 15)}),
        ("speak", {"head_pitch": (-5, 5), "head_yaw": (-3, 3)}),
        ("thoughtful", {"head_pitch": (0, 8), "head_yaw": (0, 10), "head_roll": (0, 5)}),
        ("gaze-hold", {"head_pitch": (0, 10), "head_yaw": (0, 18)}),
        ("antenna-sway", {"antenna_right": (-18, 18), "antenna_left": (-18, 18)}),
        ("body-turn-hold", {"body_yaw": (0, 20)}),
    ],
)
def test_a_gesture_moves_its_own_axes_by_its_default_amounts(name, ranges):
    engine = ManualEngine()
    engine.ask(Play(name=name))
    poses = engine.run(3)
    moved = {axis: extremes(poses, axis) for axis in Pose.__struct_fields__}
    assert {axis: span for axis, span in moved.items() if span != (0, 0)} == ranges


def test_feel_alive_scales_with_energy_and_rests_every_ten_seconds():
    full, half = ManualEngine(energy=1).run(20), ManualEngine(energy=0.5).run(20)
    assert full[150].head_yaw == pytest.approx(2 * half[150].head_yaw)
    assert full[150].head_yaw > 5
    assert set(full[310:500] + full[810:]) == {Pose()}


@pytest.mark.parametrize(
    ("name", "senses", "aim"),
    [
        ("look-at-sound", {"doa": math.radians(70)}, Pose(head_yaw=20)),
        ("look-at-sound", {"doa": RIGHT}, Pose(head_yaw=-35)),
        (
            "look-at-face",
            {"face": "Ada", "face_yaw": -50, "face_pitch": -4},
            Pose(head_yaw=-20, head_pitch=-4),
        ),
    ],
)
def test_a_look_turns_to_what_was_sensed_a_moment_ago(name, senses, aim):
    engine = ManualEngine()
    engine.step(**senses)
    engine.run(2)
    engine.ask(RunBehavior(name=name))
    assert engine.run(1)[-1].values() == pytest.approx(aim.values())


def orienting():
    engine = ManualEngine(energy=0)
    engine.ask(Play(name="orient-to-sound"))
    return engine


def test_orienting_leaves_every_channel_to_the_base_layer_in_silence():
    engine = orienting()
    engine.run(2, doa=LEFT, rms_ratio=2)
    assert set(engine.core.ownership.values()) == {"feel-alive-2"}


def test_a_brief_sound_turns_only_the_antennas():
    assert orienting().run(1, doa=LEFT, rms_ratio=6)[-1] == Pose(antenna_right=18, antenna_left=18)


@pytest.mark.parametrize("loudness", [{}, {"rms_ratio": 1}])
def test_a_speech_flag_that_flickers_in_a_silent_room_moves_nothing(loudness):
    engine = orienting()
    for flag in (True, False, True, True, True, True, False) * 3:
        assert set(engine.run(0.2, doa=LEFT, speech=flag, **loudness)) == {Pose()}


def test_speech_nudges_the_head():
    engine = orienting()
    engine.run(1, doa=RIGHT, speech=True, rms_ratio=6)
    pose = engine.run(2, speech=False, rms_ratio=1)[-1]
    assert (pose.head_yaw, pose.body_yaw) == (-20, 0)


@pytest.mark.parametrize(("ratio", "seconds"), [(15, 0.7), (6, 1.6)])
def test_a_loud_or_lasting_sound_turns_head_and_body_and_then_they_return(ratio, seconds):
    engine = orienting()
    engine.run(seconds, doa=LEFT, rms_ratio=ratio)
    poses = engine.run(10, rms_ratio=1)
    assert (extremes(poses, "head_yaw"), extremes(poses, "body_yaw")) == ((0, 35), (0, 40))
    assert (poses[-1], engine.core.ownership["head"]) == (Pose(), "feel-alive-2")


def test_a_wandering_direction_never_turns_the_head():
    engine = orienting()
    for doa in (LEFT, RIGHT) * 5:
        assert engine.run(0.4, doa=doa, rms_ratio=20)[-1].head_yaw == 0


def test_a_pet_reaction_leans_wiggles_and_ends_by_itself():
    engine = ManualEngine()
    engine.ask(RunBehavior(name="pet-reaction"))
    assert engine.run(2)[-1].head_pitch == 8
    antenna = [pose.antenna_left for pose in engine.run(2)]
    assert antenna != sorted(antenna, reverse=True)
    assert engine.playing() == []


def test_the_library_has_twelve_behaviors_and_only_the_base_layer_is_passive():
    assert len(LIBRARY) == 12
    assert [b.name for b in LIBRARY.values() if b.priority != "stoppable"] == ["feel-alive"]
