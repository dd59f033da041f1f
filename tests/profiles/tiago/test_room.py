import re

import pytest

from roboarc import RoboArcError
from roboarc.robot.plugins import load_config
from roboarc_profiles.tiago import PROFILE

ROOM = """
[room]
x = [-1, 4]
y = [-2, 2]
[room.places]
home = { x = 0, y = 0 }
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (path := tmp_path / "room.toml").write_text(text)
        return load_config(PROFILE, path)[1].room

    return load


def test_a_room_of_ones_own_replaces_the_lobby_whole(load):
    room = load(ROOM)
    assert (list(room.places), room.furniture) == (["home"], {})


def test_a_place_may_be_exactly_as_near_as_allowed(load):
    room = load(
        ROOM + "door = { x = 3.63, y = 0 }\n[room.furniture]\nbox = { x = [0.37, 1], y = [-1, 1] }"
    )
    assert list(room.places) == ["home", "door"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (ROOM.replace("[-1, 4]", "[4, -1]"), "x = [4, -1] must be [from, to], lower first"),
        (ROOM.replace("home", "dock"), "starts at 'home', which is not a place"),
        (ROOM + "door = { x = 3.9, y = 0 }", "'door' is outside the room or too near a wall"),
        (ROOM + "door = { x = nan, y = 0 }", "room.places"),
        (ROOM + "door = { x = 1, y = 0, heading = 9 }", "door.heading: unknown key"),
        (
            ROOM + "[room.furniture]\nbox = { x = [0.2, 1], y = [-1, 1], mapped = false }",
            "'home' is too near the furniture 'box'",
        ),
    ],
)
def test_a_room_that_cannot_work_is_refused_with_the_cause(load, text, complaint):
    with pytest.raises(RoboArcError, match=re.escape(complaint)):
        load(text)
