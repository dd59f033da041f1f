"""When the host or the child dies."""

import ast
import os
import signal
import sys
import time

import pytest

from roboarc import State, assembly
from roboarc_profiles.ros2 import PROFILE, link
from roboarc_profiles.ros2.process import CHILD
from tests.helpers.served import serve_process
from tests.helpers.support import eventually, has_ended, wait_until
from tests.helpers.workflows import one_step_json, quarantined
from tests.profiles.ros2.graph import FIBONACCI, base, open_ros, rclpy_child
from tests.profiles.ros2.test_stopping import DRIVE, driving

REST = '[rest.base]\nodometry = "/odom"\nmax_age_ms = 30000\nsettle_ms = 30000\n'


def kill_a_host_in_mid_goal(peer, folder, rest=REST, child_too=False):
    """Start a host, and kill it while a goal runs. Return its flags and its child."""
    config = folder / "robot.toml"
    config.write_text(
        f'python = "{peer.python}"\nconnect_ms = 30000\n[actions."base.drive"]\nname = "/drive"\n'
        f'type = "{FIBONACCI}"\nresources = ["base"]\ninputs = {{}}\noutputs = {{}}\n'
        f"fixed.order = 3\n{rest}"
    )
    flags = "--profile", "ros2", "--profile-config", config
    with serve_process(*flags, start_new_session=True) as server:
        server.start(one_step_json("base.drive"))
        wait_until(lambda: peer.seen("goal"))
        child = rclpy_child(server.process.pid)
        if child_too:
            server.process.send_signal(signal.SIGSTOP)  # Or it would start another.
            child.kill()
        os.killpg(server.process.pid, signal.SIGKILL)
    return flags, child


def test_a_killed_hosts_goal_is_cancelled_and_the_next_host_must_see_rest(peer, tmp_path):
    peer.do("set", obey=True)
    flags, child = kill_a_host_in_mid_goal(peer, tmp_path)
    wait_until(lambda: peer.seen("cancel"))
    wait_until(lambda: has_ended(child))

    with serve_process(*flags) as server:

        def in_quarantine():
            resources = server.http.get("/resources").json()["resources"]
            return [each["name"] for each in resources if each["quarantine"]]

        assert in_quarantine() == ["base"]
        assert server.result(server.start(one_step_json("base.stop")))["state"] == "succeeded"
        assert in_quarantine() == []


def test_a_goal_that_is_accepted_after_its_host_was_killed_is_cancelled(peer, tmp_path):
    peer.do("set", accept="hold")
    _, child = kill_a_host_in_mid_goal(peer, tmp_path)
    peer.do("release")
    wait_until(lambda: peer.seen("cancel"))
    wait_until(lambda: has_ended(child))


def test_the_next_host_cancels_only_what_the_last_one_left_even_with_no_store(peer, tmp_path):
    peer.do("set", obey=True)
    flags, _ = kill_a_host_in_mid_goal(peer, tmp_path, rest="", child_too=True)
    peer.do("send_as_another_client", "/drive")
    wait_until(lambda: len(peer.seen("executing")) == 2)
    elsewhere = {"XDG_STATE_HOME": str(tmp_path), "ROBOARC_MACHINE_DIR": str(tmp_path)}
    with serve_process(*flags, env=elsewhere) as server:
        wait_until(lambda: "a goal of ours that was left on /drive" in server.stderr(), 20)
        wait_until(lambda: peer.seen("cancel"))
        time.sleep(0.5)
        assert len(peer.seen("cancel")) == 1


def test_with_no_rest_sensor_a_stop_does_not_lift_a_crashs_quarantine(peer, tmp_path):
    peer.do("set", obey=True)
    flags, _ = kill_a_host_in_mid_goal(peer, tmp_path, rest="")
    with serve_process(*flags) as server:
        assert server.result(server.start(one_step_json("base.stop")))["state"] == "succeeded"
        alarms = server.http.get("/status").json()["alarms"]
        assert "quarantine:base" in [alarm["id"] for alarm in alarms]


def test_a_store_goes_with_the_domain_and_the_robots_name(monkeypatch):
    def name(domain, **settings):
        monkeypatch.setenv("ROS_DOMAIN_ID", domain)
        return PROFILE.robot_name(PROFILE.settings(**settings))

    assert name("") == name("0", python="/usr/bin/python3")
    assert len({name("0"), name("7"), name("7", robot="a"), name("7", robot="b")}) == 4


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
async def test_a_lost_child_is_replaced_by_one_that_cancels_its_goal(peer, how, monkeypatch):
    monkeypatch.setattr(link, "SILENT_S", 3)
    peer.do("set", obey=True)
    async with open_ros(base(peer.python)) as host:
        run = await driving(host, peer)
        rclpy_child().send_signal(how)
        assert (await run.result()).error.unconfirmed
        await peer.sees("cancel")
        assert quarantined(host.runtime) == ["base"]
        peer.do("set", speed=0.0)
        await eventually(lambda: not quarantined(host.runtime))

        again = host.runtime.start(DRIVE)
        await peer.sees("executing", 2)
        peer.do("finish", "/drive", "succeed")
        assert (await again.result()).state is State.SUCCEEDED
        child = rclpy_child()
    wait_until(lambda: has_ended(child))


async def test_a_lost_childs_goal_is_cancelled_even_if_the_host_closes_at_once(peer, monkeypatch):
    monkeypatch.setattr(assembly, "ROBOT_CLOSE_S", 30)  # For a busy machine.
    async with open_ros(base(peer.python), cleanup_ms=1) as host:
        run = await driving(host, peer)
        rclpy_child().kill()
        assert (await run.result()).error.unconfirmed
    await peer.sees("cancel")


@pytest.mark.parametrize("path", sorted(CHILD.parent.glob("*.py")), ids=lambda path: path.name)
def test_the_child_is_python_3_10_and_imports_only_ros_and_the_standard_library(path):
    nodes = list(ast.walk(ast.parse(path.read_text(), feature_version=(3, 10))))
    names = [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    names += [n.module for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
    allowed = {*sys.stdlib_module_names, "rclpy", "action_msgs"} - {"tomllib"}
    assert {name.partition(".")[0] for name in names} <= allowed
