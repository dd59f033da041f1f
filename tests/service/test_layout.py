"""`GET /layout`"""

from tests.helpers.served import serve_process
from tests.helpers.support import require_module


def test_a_robot_with_a_whole_body_and_no_map_has_nothing_to_draw():
    with serve_process() as server:
        assert server.http.get("/layout").json() == {
            "floor_plan": {"places": {}, "walls": [], "frame_id": "map"},
            "missing_channels": [],
            "caveats": [],
            "display_name": None,
        }


def test_tiago_gives_the_room_as_it_knows_it(tmp_path):
    require_module("mujoco")
    (settings := tmp_path / "room.toml").write_text(
        "[room]\nx = [-1, 3]\ny = [-1, 2]\nplaces.home = {x = 0, y = 0.5}\n"
        "furniture.box = {x = [1, 2], y = [0, 1], mapped = false}\n"
    )
    with serve_process("--profile", "tiago-sim", "--profile-config", settings) as server:
        layout = server.http.get("/layout").json()
    assert layout["floor_plan"]["places"] == {"home": [0, 0.5]}
    assert layout["floor_plan"]["walls"] == [[[-1, -1], [3, -1], [3, 2], [-1, 2], [-1, -1]]]
    assert layout["missing_channels"] == ["antennas", "body_yaw"]
