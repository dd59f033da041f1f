"""Fields, services, topics and bad input, against real rclpy."""

import tomllib

import pytest
import trio

from roboarc import RoboArcError, State
from tests.profiles.ros2.graph import FIBONACCI, PATIENT_MS, base, open_ros
from tests.support import ROOT, call, eventually
from tests.workflows import events_of, save, step, workflow

BATTERY = "sensor_msgs/msg/BatteryState"


async def data_of(run, kind):
    return [event.data for event in await events_of(run) if event.type == kind]


async def test_the_types_fields_are_arguments_progress_and_outputs(peer):
    async with open_ros(base(peer.python, inputs=None, outputs=None, resumable=True)) as host:
        drive, stop, _wait = host.runtime.profile.capabilities
        assert (drive.resumable, stop.manifest.id) == (True, "base.stop")
        assert not host.runtime.validate(workflow(step("a", "base.drive", order=2**40))).valid

        run = host.runtime.start(workflow(step("drive", "base.drive", order=3)))
        await peer.sees("executing")
        async for event in run.stream():
            if event.type == "node.started":
                peer.do("feedback", "/drive", {"sequence": [0, 1]})
            elif event.data.get("stage") == "executing":
                assert event.data["message"] == '{"sequence":[0,1]}'
                peer.do("finish", "/drive", "succeed", {"sequence": [0, 1, 1]})
        assert peer.seen("goal")[0]["fields"] == {"order": 3}
        assert (await data_of(run, "node.finished"))[0]["output"] == {"sequence": [0, 1, 1]}


async def test_a_value_that_its_field_cannot_hold_is_never_sent(peer):
    async with open_ros(base(peer.python)) as host:
        result = await host.runtime.run(workflow(step("drive", "base.drive", order=2**40)))
    assert result.error.details["reason"] == "invalid_goal"
    assert "'order' is a int32" in result.error.message
    assert not peer.seen("goal")


async def test_a_service_is_a_capability_and_a_field_says_whether_it_worked(peer):
    lamp = {"name": "/lamp", "type": "std_srvs/srv/SetBool", "message": "message"}
    services = {"lamp.set": {**lamp, "success": {"field": "success"}}}
    async with open_ros(base(peer.python) | {"services": services}) as host:
        run = host.runtime.start(workflow(step("on", "lamp.set", data=True)))
        (finished,) = await data_of(run, "node.finished")
        assert finished["output"] == {"success": True, "message": "lit"}
        error = (await host.runtime.run(workflow(step("off", "lamp.set", data=False)))).error
        assert error.message == "/lamp reported a failure: stuck on"
        assert error.details["reason"] == "unsuccessful"


async def test_a_topic_is_a_sense_that_is_unknown_when_it_is_nan_or_old(peer):
    topic = {"name": "/battery", "type": BATTERY, "field": "percentage", "scale": 100}
    settings = base(peer.python) | {"topics": {"battery": {**topic, "max_age_ms": 1500}}}
    charge = 0.5

    async def publish():
        while charge is not None:
            peer.post("publish", "/battery", BATTERY, {"percentage": charge})
            await trio.sleep(0.05)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(publish)
        async with open_ros(settings) as host:
            assert host.senses.value("battery") == 50
            charge = float("nan")
            await eventually(lambda: host.senses.value("battery") is None)
            charge = 0.25
            await eventually(lambda: host.senses.value("battery") == 25)
            charge = None
            await eventually(lambda: host.senses.value("battery") is None)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"type": "test_msgs/action/Fibonaci"}, "Did you mean 'Fibonacci'?"),
        ({"type": "tst_msgs/action/Fibonacci"}, "source the workspace"),
        ({"inputs": {"ordr": "integer"}}, "no field 'ordr'. Did you mean 'order'?"),
        ({"inputs": {"order": "string"}}, "has the type integer, not string"),
        ({"success": {"field": "ok"}}, "result has no field 'ok'. There are: sequence."),
        ({"fixed": {"order": "many"}}, "in `fixed`, the field 'order'"),
    ],
)
async def test_a_type_or_field_that_ros_lacks_is_refused(peer, change, said):
    with pytest.raises(RoboArcError) as refusal:
        async with open_ros(base(peer.python, **change)):
            pass
    assert said in str(refusal.value)


async def test_an_absent_server_or_sensor_is_refused_before_anything_moves(peer):
    settings = base(peer.python, {"odometry": "/odometry"}, name="/driv") | {"connect_ms": 500}
    with pytest.raises(RoboArcError) as refusal:
        async with open_ros(settings):
            pass
    server, sensor = str(refusal.value).split("\n")
    assert "No server of the action /driv was found." in server
    assert "/odometry has had no new measurement" in sensor


async def test_the_arm_example_moves_and_grasps(own_peer):
    peer, settings = own_peer, tomllib.loads((ROOT / "examples/profiles/ros2-arm.toml").read_text())
    arm, gripper = settings["actions"]["arm.move"], settings["actions"]["gripper.grasp"]
    for action in (arm, gripper):
        peer.do("serve", action["name"], action["type"])
    for rest in settings["rest"].values():
        rest.update(max_age_ms=PATIENT_MS, settle_ms=PATIENT_MS, window_ms=100)
    settings.update(python=peer.python, connect_ms=PATIENT_MS)

    async def publish():
        joints = {"name": ["elbow", "finger", "shoulder"], "position": [0.0, 0.0, 0.0]}
        for second in range(10**6):
            state = {"header": {"stamp": {"sec": second}}, **joints}
            peer.post("publish", "/joint_states", "sensor_msgs/msg/JointState", state)
            await trio.sleep(0.02)

    async def outcome(node, action, how, result):
        count = len(peer.seen("executing")) + 1
        run = host.runtime.start(workflow(node))
        await peer.sees("executing", count)
        peer.do("finish", action["name"], how, result)
        ended = await run.result()
        return ended.error.details["reason"] if ended.error else ended.state

    point = {"positions": [1, 0.5], "time_from_start": {"sec": 2}}
    move = step("move", "arm.move", trajectory={"points": [point]})
    grasp = step("grasp", "gripper.grasp")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(publish)
        async with open_ros(settings) as host:
            assert await outcome(move, arm, "succeed", {}) is State.SUCCEEDED
            assert await outcome(move, arm, "abort", {"error_code": -4}) == "off_path"
            assert await outcome(grasp, gripper, "succeed", {"stalled": True}) is State.SUCCEEDED
            assert await outcome(grasp, gripper, "succeed", {}) == "nothing_grasped"
            nan = {"stalled": True, "position": float("nan")}
            assert await outcome(grasp, gripper, "succeed", nan) == "unusable_result"
        nursery.cancel_scope.cancel()
    sent = peer.seen("goal")[0]["fields"]["trajectory"]
    assert sent["joint_names"] == ["shoulder", "elbow"]
    assert sent["points"][0]["positions"] == [1, 0.5]


def test_discover_prints_settings_that_validate_with_no_ros(peer, tmp_path):
    peer.do("serve", "/navigate_to_pose", "nav2_msgs/action/NavigateToPose")
    peer.do("publish", "/door/open", "std_msgs/msg/Bool", {"data": True})
    text = call("ros2", "discover", "--python", peer.python, "--seconds", 4).stdout
    found = tomllib.loads(text)
    assert found["actions"]["drive"]["type"] == FIBONACCI
    assert list(found["services"]) == ["lamp"]
    assert found["topics"]["door_open"]["sense"] == "boolean"
    assert '# [rest.RESOURCE]\n# odometry = "/odom"' in text
    assert "# [nav2]" in text
    assert not peer.seen("goal")

    (config := tmp_path / "robot.toml").write_text(text.replace(peer.python, "/no/such/python"))
    path = save(tmp_path, step("go", "drive", order=1))
    assert call("validate", path, "--profile", "ros2", "--profile-config", config).exit_code == 0
