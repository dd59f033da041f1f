"""What `roboarc ros2 discover` writes, and what may be used of it."""

import threading
import time
import tomllib

import pytest

from tests.helpers.support import call
from tests.helpers.workflows import save, step
from tests.profiles.ros2.graph import FIBONACCI, running_peer

CHARGES = {"/turtle/battery": 55.0, "/battery": 0.5}
POSE = {"position": {"x": 1, "y": 2, "z": 0}, "orientation": {"w": 1}}
FETCH = step("go", "fetch", target=POSE, reach=[1, 1])
CHARGED = step("wait", "sense.wait", field="battery", op="gt", value=20)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The file for a Nav2 robot and some more, with a `python` that shows if ROS is asked again."""
    with running_peer(tmp_path_factory.mktemp("discover"), "nav2_stack.py") as stack:
        python, over = stack.python, threading.Event()
        stack.do("bring_up", "/robot1")
        stack.do("serve", "/fetch", "errand_msgs/action/Fetch")
        stack.do("serve", "/navigation/stop", FIBONACCI)
        stack.do("stream_odometry", 10)
        for topic in ("/door/open", "/door_open"):
            stack.do("publish", topic, "std_msgs/msg/Bool", {"data": True})

        def publish():
            while not over.is_set():
                for topic, charge in CHARGES.items():
                    kind = "sensor_msgs/msg/BatteryState"
                    stack.post("publish", topic, kind, {"percentage": charge})
                time.sleep(0.1)

        (publisher := threading.Thread(target=publish)).start()
        try:
            text = call("ros2", "discover", "--python", python, "--seconds", 5).stdout
        finally:
            over.set()
            publisher.join()
    assert not stack.seen("goal") + stack.seen("executing")
    return text.replace(python, "/no/such/python")


def validate(folder, settings, node):
    (config := folder / "robot.toml").write_text(settings)
    return call("validate", save(folder, node), "--profile", "ros2", "--profile-config", config)


def test_nav2_becomes_the_preset_and_its_movers_share_the_base(written, tmp_path):
    found = tomllib.loads(written)
    assert found["nav2"]["name"] == "/robot1/navigate_to_pose"
    assert (found["nav2"]["odometry"], found["nav2"]["places"]) == ("/robot1/odom", {})
    shared = {name for name, each in found["actions"].items() if each["resources"] != "?"}
    assert shared == set(found["actions"]) - {"fetch", "robot1.patrol", "navigation.stop_2"}
    assert {found["actions"][name]["resources"][0] for name in shared} == {"base_motion"}
    assert '# [rest.RESOURCE]\n# odometry = "/odom"' in written
    go = step("go", "navigation.goto_pose", x=1, y=2, yaw=0)
    assert validate(tmp_path, written, go).exit_code == 0


def test_a_servers_resources_and_a_results_meaning_must_be_settled(written, tmp_path):
    assert "execution_result.PLANNING_FAILURE = 2" in " ".join(written.replace("#", "").split())
    refusal = validate(tmp_path, written, FETCH).stderr
    assert '[actions."fetch"] of the settings cannot be used yet' in refusal
    assert 'resources = ["arm"]' in refusal
    assert 'success = { field = "NAME", equals = VALUE }' in refusal

    half = written.replace('resources = "?"', "resources = []")
    assert validate(tmp_path, half, FETCH).exit_code == 2
    whole = half.replace('success = "?"', 'success = "status"')
    assert validate(tmp_path, whole, FETCH).exit_code == 0
    assert "'target' (object) is required" in validate(tmp_path, whole, step("go", "fetch")).stderr


def test_a_batterys_scale_is_taken_from_a_reading_only_where_that_is_plain(written, tmp_path):
    topics = tomllib.loads(written)["topics"]
    assert (topics["turtle_battery"]["scale"], topics["battery"]["scale"]) == (1, "?")
    assert "its scale is not settled. For percent" in validate(tmp_path, written, CHARGED).stderr
    settled = written.replace('scale = "?"', "scale = 100")
    assert validate(tmp_path, settled, CHARGED).exit_code == 0


def test_topics_with_like_names_each_get_a_sense(written):
    topics = tomllib.loads(written)["topics"]
    assert [topics[name]["name"] for name in ("door_open", "door_open_2")] == [
        "/door/open",
        "/door_open",
    ]
