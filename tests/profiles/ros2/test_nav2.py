"""The Nav2 preset, against servers of our own that behave as Nav2's source says."""

import math

import pytest
import trio

from roboarc import State
from tests.helpers.support import eventually
from tests.helpers.workflows import one_step
from tests.profiles.robots import drive, events
from tests.profiles.ros2.graph import (
    PATIENT_MS,
    has_stopped,
    is_driving,
    nav2_robot,
    open_ros,
    state_of,
)

FAR = (5, 0)


def goals_of(stack, name):
    return [each["fields"] for each in stack.seen("executing") if each["name"] == name]


async def test_a_drive_that_is_cut_short_has_not_arrived(stack):
    async with open_ros(nav2_robot(stack.python)) as host:
        for target, tells in (("far", True), ("near", True), ("far", False)):
            stack.do("reset")
            stack.do("set", tells=tells)
            run = host.runtime.start(drive(target))
            await eventually(lambda: is_driving(stack))
            stack.do("cancel_as_another_client", "follow_path")
            error = (await run.result()).error
            assert stack.seen("ended")[-1]["how"] == "succeed"
            assert (error.details["reason"], error.unconfirmed) == ("not_arrived", False)
            if tells:
                left = {"far": 5, "near": 0.7}[target] - state_of(stack)["place"][0]
                assert error.details["distance_m"] == pytest.approx(left, abs=0.1)


async def test_a_navigator_that_is_named_by_hand_has_not_arrived_either(stack):
    settings = nav2_robot(stack.python)
    del settings["nav2"]
    go = {"name": "/navigate_to_pose", "type": "nav2_msgs/action/NavigateToPose"}
    go |= {"inputs": {"x": {"field": "pose.pose.position.x", "type": "number"}}, "outputs": {}}
    go |= {"resources": ["base_motion"], "optional": ["pose"], "success": "status"}
    async with open_ros(settings | {"actions": {"go": go}}) as host:
        run = host.runtime.start(one_step("go", x=5))
        await eventually(lambda: is_driving(stack))
        stack.do("cancel_as_another_client", "follow_path")
        assert (await run.result()).error.details["reason"] == "not_arrived"


@pytest.mark.parametrize(("arrival_m", "state"), [(None, State.SUCCEEDED), (0.3, State.FAILED)])
async def test_a_drive_may_end_as_far_off_as_nav2s_stock_tolerances_allow(stack, arrival_m, state):
    stack.do("set", short_m=0.55)
    async with open_ros(nav2_robot(stack.python, arrival_m=arrival_m)) as host:
        assert (await host.runtime.run(drive("near"))).state is state
        stack.do("set", short_m=4.5)
        assert (await host.runtime.run(drive("far"))).error.details["reason"] == "not_arrived"


async def test_a_drive_that_arrives_after_a_failed_recovery_succeeds_and_logs_the_code(stack):
    stack.do("set", code=703)
    async with open_ros(nav2_robot(stack.python)) as host:
        run = host.runtime.start(drive("near"))
        assert (await run.result()).state is State.SUCCEEDED
        (log,) = await events(run, "log")
    assert "collision_ahead (703)" in log["message"]


async def test_codes_become_reasons(stack):
    reasons = {1: "goal_rejected", 105: "blocked", 107: "controller_timeout", 701: "spin_timeout"}
    places = {"moon": {"x": 99, "y": 0}}
    async with open_ros(nav2_robot(stack.python, {"window_ms": 50}, places=places)) as host:
        for code, reason in (reasons | {555: "555"}).items():
            stack.do("set", code=code)
            error = (await host.runtime.run(drive("moon"))).error
            assert (error.details["reason"], "off the map" in error.message) == (reason, True)


async def test_a_place_may_be_a_list_and_a_pose_may_be_given(stack):
    stack.do("set", code=204)  # Each is off the map, and so ends at once.
    settings = nav2_robot(stack.python, {"window_ms": 50}, places={"door": [30, -1, math.pi / 2]})
    async with open_ros(settings) as host:
        await host.runtime.run(drive("door"))
        await host.runtime.run(one_step("navigation.goto_pose", x=30, y=-1, heading_deg=90))
        await host.runtime.run(one_step("navigation.goto_pose", x=30, y=-1, yaw=math.pi / 2))
        assert not host.runtime.validate(one_step("navigation.goto_pose", x=30, y=-1)).valid
        assert not host.runtime.validate(one_step("navigation.goto_pose", x=30, yaw=0)).valid
    first, *others = (goal["pose"] for goal in goals_of(stack, "navigate_to_pose"))
    assert others == [first, first]
    assert first["header"]["frame_id"] == "map"
    assert first["pose"]["position"] == {"x": 30, "y": -1, "z": 0}
    half = math.sqrt(0.5)
    assert first["pose"]["orientation"] == pytest.approx({"x": 0, "y": 0, "z": half, "w": half})


async def test_it_docks_and_undocks(stack):
    stack.do("set", stand_s=0.2)
    async with open_ros(nav2_robot(stack.python, docks=["charger", "lost"])) as host:
        for work in (one_step("navigation.dock", dock="charger"), one_step("navigation.undock")):
            assert (await host.runtime.run(work)).state is State.SUCCEEDED
            assert has_stopped(stack)
        error = (await host.runtime.run(one_step("navigation.dock", dock="lost"))).error
        assert error.details["reason"] == "dock_not_in_db"
        assert not host.runtime.validate(one_step("navigation.dock", dock="chargr")).valid
    assert goals_of(stack, "dock_robot")[0]["dock_id"] == "charger"
    assert len(goals_of(stack, "undock_robot")) == 1


async def test_a_stop_takes_each_goal_that_stands_still_for_a_moment(stack):
    stack.do("set", stand_s=600)
    movers = ["navigate_through_poses", "follow_gps_waypoints", "dock_robot", "undock_robot"]
    movers += ["assisted_teleop", "patrol"]
    async with open_ros(nav2_robot(stack.python, {"also_cancel": ["/patrol"]})) as host:
        stack.do("send_as_another_client", "follow_waypoints", (0, 0), FAR)
        for name in movers:
            stack.do("send_as_another_client", name)
        await stack.sees("standing", len(movers) + 1)
        assert (await host.runtime.run(one_step("navigation.stop"))).state is State.SUCCEEDED
        assert has_stopped(stack)


async def test_a_stop_all_takes_another_clients_route_from_the_outside_in(stack):
    stack.do("set", answer_s=600)  # So no cancel is passed down to the controller.
    async with open_ros(nav2_robot(stack.python)) as host:
        stack.do("send_as_another_client", "follow_waypoints", FAR, FAR, FAR)
        await eventually(lambda: is_driving(stack))
        host.runtime.stop_all()
        assert (await host.runtime.stop_verdict()).verdict == "confirmed"
        assert has_stopped(stack)
    ends = [(each["name"], each["how"]) for each in stack.seen("ended")]
    order = ["follow_waypoints", "navigate_to_pose", "follow_path"]
    assert ends == [(name, "canceled") for name in order]


async def test_a_stop_is_unconfirmed_while_a_standing_goal_will_not_end(stack):
    stack.do("set", stand_s=600, deaf=["dock_robot"])
    async with open_ros(nav2_robot(stack.python, {"settle_ms": 800})) as host:
        stack.do("send_as_another_client", "dock_robot")
        await stack.sees("standing")
        error = (await host.runtime.run(one_step("navigation.stop"))).error
        assert error.unconfirmed
        assert "/dock_robot has work that goes on" in error.message


async def test_a_cancel_that_the_navigator_does_not_pass_down_reaches_the_controller(stack):
    stack.do("set", answer_s=600)
    async with open_ros(nav2_robot(stack.python), cleanup_ms=10_000) as host:
        run = host.runtime.start(drive("far"))
        await eventually(lambda: is_driving(stack))
        run.cancel()
        assert (await run.result()).state is State.CANCELED
        assert has_stopped(stack)
        assert state_of(stack)["place"][0] < 3


async def test_the_controller_is_left_alone_when_it_drives_for_the_client_that_preempted_us(stack):
    async with open_ros(nav2_robot(stack.python, {"settle_ms": 1000})) as host:
        run = host.runtime.start(drive("far"))
        await eventually(lambda: is_driving(stack))
        stack.do("send_as_another_client", "navigate_to_pose", (15, 0))
        error = (await run.result()).error
        assert error.unconfirmed
        assert "another client has a goal on /navigate_to_pose" in error.message
        assert not stack.seen("cancel")


async def test_rest_is_measured_in_the_navigators_namespace(own_stack):
    stack = own_stack
    stack.do("stream_odometry", 50)  # Another robot's, which stands idle.
    stack.do("bring_up", "/robot1")
    nav2 = {"name": "/robot1/navigate_to_pose", "places": {"far": {"x": 5, "y": 0}}}
    async with open_ros({"python": stack.python, "connect_ms": PATIENT_MS, "nav2": nav2}) as host:
        host.runtime.start(drive("far"))
        await eventually(lambda: host.senses.value("base_moves"), 10)


async def test_a_pause_waits_for_rest_and_the_drive_is_then_sent_again(stack):
    async with open_ros(nav2_robot(stack.python, places={"near": {"x": 1.5, "y": 0}})) as host:
        run = host.runtime.start(drive("near"))
        await eventually(lambda: is_driving(stack))
        run.pause()
        await eventually(lambda: run.state is State.PAUSED)
        assert has_stopped(stack)
        await trio.sleep(0.2)
        run.continue_()
        assert (await run.result()).state is State.SUCCEEDED
    first, second = goals_of(stack, "navigate_to_pose")
    assert first == second


async def test_a_cancel_of_our_own_waypoints_reaches_the_controller_too(stack):
    stack.do("set", answer_s=600)
    route = {"name": "/follow_waypoints", "type": "nav2_msgs/action/FollowWaypoints"}
    route |= {"resources": ["base_motion"], "success": "status", "inputs": {}, "outputs": {}}
    route["fixed"] = {"poses": [{"pose": {"position": {"x": 5}}}]}
    settings = nav2_robot(stack.python) | {"nav2": None, "actions": {"route": route}}
    async with open_ros(settings, cleanup_ms=8000) as host:
        run = host.runtime.start(one_step("route"))
        await eventually(lambda: is_driving(stack))
        run.cancel()
        assert (await run.result()).state is State.CANCELED
        assert has_stopped(stack)


async def test_a_controllers_goal_from_before_our_step_is_left_alone(stack):
    settings = nav2_robot(stack.python, {"settle_ms": 1000}, places={"moon": [99, 0]})
    async with open_ros(settings) as host:
        stack.do("send_as_another_client", "follow_path", (15, 0))
        await eventually(lambda: is_driving(stack))
        assert (await host.runtime.run(drive("moon"))).error.unconfirmed
        assert not stack.seen("cancel")
