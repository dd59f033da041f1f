"""Fields, services and bad input, against real rclpy."""

import re
import tomllib
from pathlib import Path

import pytest
import trio

from roboarc import RoboArcError, State
from tests.helpers.support import ROOT, roboarc
from tests.helpers.workflows import events_of, save, step, workflow
from tests.profiles.ros2.graph import PATIENT_MS, base, open_ros

FETCH = {"name": "/fetch", "type": "errand_msgs/action/Fetch", "resources": ["base"]}
READ_RIGHTLY = {"field": "execution_result.status", "equals": 0}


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

    def fingers(position, **flags):
        return {"state": {"position": [position]}, **flags}

    point = {"positions": [1, 0.5], "time_from_start": {"sec": 2, "nanosec": 500_000_000}}
    move = step("move", "arm.move", trajectory={"points": [point]})
    grasp = step("grasp", "gripper.grasp")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(publish)
        async with open_ros(settings) as host:
            assert await outcome(move, arm, "succeed", {}) is State.SUCCEEDED
            assert await outcome(move, arm, "abort", {"error_code": -5}) == "off_target"
            assert await outcome(move, arm, "abort", {"error_code": -1}) == "preempted"
            for result, expected in [
                (fingers(0.01, stalled=True), State.SUCCEEDED),
                (fingers(0.0, reached_goal=True), "nothing_grasped"),
                (fingers(float("nan"), stalled=True), "unusable_result"),
            ]:
                assert await outcome(grasp, gripper, "succeed", result) == expected
            peer.do("set", accept=False)
            assert (await host.runtime.run(workflow(move))).error.details["reason"] == "rejected"
            at_once = step(
                "move", "arm.move", trajectory={"points": [point | {"time_from_start": {}}]}
            )
            error = (await host.runtime.run(workflow(at_once))).error
            assert error.details["reason"] == "invalid_goal"
            timeless = step("move", "arm.move", trajectory={"points": [{"positions": [1, 1]}]})
            assert not host.runtime.validate(workflow(timeless)).valid
        nursery.cancel_scope.cancel()
    goal = peer.seen("goal")[0]["fields"]
    # The controller lets a blocked arm succeed without the first, and waits for ever without these.
    tolerances = {each["name"]: each["position"] for each in goal["goal_tolerance"]}
    assert tolerances == {"shoulder": 0.02, "elbow": 0.02}
    assert goal["goal_time_tolerance"]["sec"] > 0
    sent = goal["trajectory"]
    assert sent["joint_names"] == ["shoulder", "elbow"]
    assert sent["points"][0]["positions"] == [1, 0.5]


@pytest.fixture(scope="module")
def fetching(shared_peer):
    shared_peer.do("serve", FETCH["name"], FETCH["type"])


def problem_of(host, capability, **args):
    report = host.runtime.validate(workflow(step("it", capability, **args)))
    return " ".join(issue.message for issue in report.issues)


async def test_nested_fields_can_be_named_and_a_nested_status_is_read(peer, fetching):
    inputs = {"x": {"field": "target.position.x", "type": "number"}, "target.position.y": "number"}
    fetch = FETCH | {"inputs": inputs, "fixed": {"reach": [1, 2]}, "success": READ_RIGHTLY}
    fetch |= {"optional": ["target.position.z", "target.orientation"]}
    fetch |= {"outputs": {"note": {"field": "execution_result.message", "type": "string"}}}
    go = workflow(step("go", "fetch", x=1, target={"position": {"y": 2}}))
    async with open_ros(base(peer.python) | {"actions": {"fetch": fetch}}) as host:
        for count, (status, state) in enumerate([(0, State.SUCCEEDED), (2, State.FAILED)], 1):
            run = host.runtime.start(go)
            await peer.sees("executing", count)
            result = {"execution_result": {"status": status, "message": "there"}}
            peer.do("finish", "/fetch", "succeed", result)
            assert (await run.result()).state is state
            if status == 0:
                assert (await data_of(run, "node.finished"))[0]["output"] == {"note": "there"}
    goal = peer.seen("goal")[0]["fields"]
    assert (goal["target"]["position"], goal["speed"]) == ({"x": 1, "y": 2, "z": 0}, 0.5)


async def test_what_only_the_real_type_shows_to_be_open_is_refused_and_the_rest_works(
    peer, fetching
):
    declared = FETCH | {"inputs": {"target.position.x": "number"}, "outputs": {}}
    settings = base(peer.python)
    settings["actions"] |= {
        "zeros": declared | {"success": "status"},
        "unread": declared | {"optional": ["target", "reach"]},
        "derived": FETCH | {"success": READ_RIGHTLY},
    }
    settings["services"] = {"lamp": {"name": "/lamp", "type": "std_srvs/srv/SetBool"}}
    settings["services"]["blank"] = settings["services"]["lamp"] | {"inputs": {}}
    target = {"position": {"x": 1}}
    async with open_ros(settings) as host:
        zeros = "`target.position.y`, `target.position.z`, `target.orientation`, `reach`, which"
        assert zeros in problem_of(host, "zeros", target=target)
        unread = "`execution_result.status`, `execution_result.message` may tell of a failure"
        assert unread in problem_of(host, "unread", target=target)
        assert "needs the field 'y'" in problem_of(host, "derived", target=target, reach=[1, 1])
        assert "Nothing gives `data`" in problem_of(host, "blank")
        assert problem_of(host, "base.drive", order=1) == ""
        off = await host.runtime.run(workflow(step("off", "lamp", data=False)))
        assert off.error.details["reason"] == "unsuccessful"  # By its field `success`.


def test_a_command_sends_nothing_that_only_the_real_type_shows_to_be_open(peer, fetching, tmp_path):
    (config := tmp_path / "robot.toml").write_text(
        f'python = "{peer.python}"\nconnect_ms = {PATIENT_MS}\n[actions.fetch]\nname = "/fetch"\n'
        'type = "errand_msgs/action/Fetch"\ninputs = {}\noutputs = {}\n'
    )
    path = save(tmp_path, step("go", "fetch"))
    done = roboarc("run", path, "--profile", "ros2", "--profile-config", config)
    assert (done.returncode, peer.seen("goal")) == (2, [])
    assert '[actions."fetch"] of the settings cannot be used yet' in done.stderr


async def test_a_topic_of_another_type_than_odometry_is_named_as_the_cause(peer):
    peer.do("publish", "/where", "geometry_msgs/msg/PoseStamped", {})
    with pytest.raises(RoboArcError, match="has the type geometry_msgs/msg/PoseStamped, not"):
        async with open_ros(base(peer.python, {"odometry": "/where"}) | {"connect_ms": 8000}):
            pass


async def test_it_opens_for_a_user_with_no_home(peer, tmp_path):
    homeless = re.sub(r"ROS_HOME=\S+", "-u ROS_HOME HOME=/proc/none", Path(peer.python).read_text())
    (python := tmp_path / "python").write_text(homeless)
    python.chmod(0o755)
    async with open_ros(base(str(python))) as host:
        assert (await host.runtime.run(workflow(step("stop", "base.stop")))).error is None


async def test_a_quaternion_is_sent_as_it_was_given_or_not_at_all(peer, fetching):
    fetch = FETCH | {
        "fixed": {"reach": [1, 2]},
        "success": "status",
        "optional": ["target.position"],
    }
    async with open_ros(base(peer.python) | {"actions": {"fetch": fetch}}) as host:

        def turn(**orientation):
            return workflow(step("go", "fetch", target={"orientation": orientation}))

        for bad in (turn(), turn(w=0), turn(z=0.5)):
            assert (await host.runtime.run(bad)).error.details["reason"] == "invalid_goal"
        peer.do("set", accept=False)
        await host.runtime.run(turn(z=1))
    (goal,) = peer.seen("goal")
    assert goal["fields"]["target"]["orientation"] == {"x": 0, "y": 0, "z": 1, "w": 0}
