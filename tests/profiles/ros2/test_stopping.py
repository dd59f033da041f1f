"""What a real rclpy server does to a goal, and what the run then says."""

import re

import pytest
import trio

from roboarc import State
from tests.helpers.support import eventually, frozen
from tests.helpers.workflows import events_of, quarantined, step, workflow
from tests.profiles.ros2.graph import FIBONACCI, base, open_ros

DRIVE = workflow(step("drive", "base.drive", order=3))
STOP = workflow(step("stop", "base.stop"))


async def driving(host, peer):
    """A run whose goal is executing, on a base that moves."""
    count = len(peer.seen("executing")) + 1
    run = host.runtime.start(DRIVE)
    await peer.sees("executing", count)
    peer.do("set", speed=0.5)
    return run


async def goes_on(run):
    await trio.sleep(0.5)  # Five of the tests' rest windows.
    return not run.done


@pytest.mark.parametrize(
    ("cancel", "ending", "state"),
    [
        (True, "canceled", State.CANCELED),
        (True, "succeed", State.SUCCEEDED),
        (False, "succeed", State.SUCCEEDED),
        (False, "raise", State.FAILED),
    ],
)
async def test_an_end_is_a_terminal_status_and_then_rest(peer, cancel, ending, state):
    async with open_ros(base(peer.python)) as host:
        run = await driving(host, peer)
        if cancel:
            run.cancel()
            await peer.sees("cancel")
        peer.do("finish", "/drive", ending)
        assert await goes_on(run)
        peer.do("set", speed=0.0)
        result = await run.result()
        assert (result.state, quarantined(host.runtime)) == (state, [])
        if ending == "raise":
            assert result.error.details["reason"] == "aborted"


async def test_an_accepted_cancel_is_no_end_even_at_rest_and_asked_twice(peer):
    async with open_ros(base(peer.python)) as host:
        run = await driving(host, peer)
        run.cancel()
        await peer.sees("cancel")
        peer.do("set", speed=0.0)
        stop = host.runtime.start(STOP)  # Its cancel is answered "terminated".
        assert await goes_on(run)
        assert not stop.done
        peer.do("finish", "/drive", "canceled")
        assert (await run.result()).state is State.CANCELED
        assert (await stop.result()).state is State.SUCCEEDED


async def test_a_rejected_goal_fails_and_quarantines_nothing(peer):
    peer.do("set", accept=False)
    async with open_ros(base(peer.python)) as host:
        result = await host.runtime.run(DRIVE)
        assert (result.error.details["reason"], quarantined(host.runtime)) == ("rejected", [])


async def test_a_refused_cancel_is_unconfirmed_until_the_goal_has_ended_at_rest(peer):
    peer.do("set", agree=False)
    async with open_ros(base(peer.python), cleanup_ms=1500) as host:
        run = await driving(host, peer)
        run.cancel()
        error = (await run.result()).error
        assert error.code == "cancellation_incomplete"
        assert error.details["disposition"] == "unsupported"
        peer.do("set", speed=0.0)
        await trio.sleep(0.5)
        assert quarantined(host.runtime) == ["base"]
        peer.do("finish", "/drive", "succeed")
        await eventually(lambda: not quarantined(host.runtime))


async def test_a_cancel_before_acceptance_is_sent_again_after_it(peer):
    peer.do("set", accept="hold", obey=True)
    async with open_ros(base(peer.python)) as host:
        run = host.runtime.start(DRIVE)
        await peer.sees("goal")
        run.cancel()
        assert await goes_on(run)
        assert not peer.seen("cancel")  # The server knew no such goal.
        peer.do("release")
        assert (await run.result()).state is State.CANCELED


async def test_a_stop_is_not_confirmed_while_a_goal_is_unanswered(peer):
    peer.do("set", accept="hold", obey=True)
    async with open_ros(base(peer.python, {"settle_ms": 600}), cleanup_ms=200) as host:
        run = host.runtime.start(DRIVE)
        await peer.sees("goal")
        assert (await host.runtime.run(STOP)).error.unconfirmed
        assert (await run.result()).error.unconfirmed
        peer.do("release")
        await peer.sees("cancel")


async def test_a_result_is_asked_for_before_it_can_expire(peer):
    peer.do("serve", "/forgetful", FIBONACCI, result_timeout=0)
    settings = base(peer.python, name="/forgetful", outputs=None)
    async with open_ros(settings) as host:
        run = await driving(host, peer)
        assert await goes_on(run)
        peer.do("finish", "/forgetful", "succeed", {"sequence": [0, 1, 1]})
        peer.do("set", speed=0.0)
        assert (await run.result()).state is State.SUCCEEDED
        (finished,) = [e.data for e in await events_of(run) if e.type == "node.finished"]
        assert finished["output"] == {"sequence": [0, 1, 1]}


@pytest.mark.parametrize(
    "odometry",
    [
        {"speed": 0.5},
        {"speed": 0.5, "reported": 0.0},
        {"speed": 0.0, "odometry": "silent"},
        {"speed": 0.0, "odometry": "paused"},
    ],
    ids=["drives on", "moves with no twist", "silent", "paused"],
)
async def test_canceled_without_measured_rest_is_unconfirmed(peer, odometry):
    async with open_ros(base(peer.python), cleanup_ms=800) as host:
        run = await driving(host, peer)
        peer.do("set", obey=True, **odometry)
        run.cancel()
        assert (await run.result()).error.code == "cancellation_incomplete"
        assert quarantined(host.runtime) == ["base"]
        peer.do("set", speed=0.0, odometry="live")
        await eventually(lambda: not quarantined(host.runtime))


async def test_a_goal_is_cancelled_when_its_odometry_goes_silent(peer):
    async with open_ros(base(peer.python, {"max_age_ms": 1500})) as host:
        run = await driving(host, peer)
        peer.do("set", odometry="silent")
        error = (await run.result()).error
        assert error.unconfirmed
        assert "/odom has had no new measurement" in error.message
        await peer.sees("cancel")


async def test_a_preempted_goal_is_unconfirmed_and_a_stop_takes_the_other_clients_goal(peer):
    async with open_ros(base(peer.python, {"settle_ms": 2000})) as host:
        run = await driving(host, peer)
        peer.do("send_as_another_client", "/drive")
        await peer.sees("executing", 2)
        peer.do("finish", "/drive", "abort")
        error = (await run.result()).error
        assert error.unconfirmed
        assert "said aborted" in error.message
        assert not peer.seen("cancel")  # Only a stop takes others' goals.

        peer.do("set", obey=True)
        stop = host.runtime.start(STOP)
        await peer.sees("cancel")
        peer.do("set", speed=0.0)
        assert (await stop.result()).state is State.SUCCEEDED
        assert quarantined(host.runtime) == []


async def test_a_stop_is_not_confirmed_while_another_clients_goal_lives_on(peer):
    peer.do("set", agree=False)
    async with open_ros(base(peer.python, {"settle_ms": 1000})) as host:
        peer.do("send_as_another_client", "/drive")
        await peer.sees("executing")
        error = (await host.runtime.run(STOP)).error
        assert error.unconfirmed
        assert "has work that goes on" in error.message


async def test_without_rest_the_trace_says_that_only_the_servers_word_is_had(peer):
    peer.do("set", obey=True)
    async with open_ros(base(peer.python, rest=None)) as host:
        run = await driving(host, peer)
        run.cancel()
        assert (await run.result()).state is State.CANCELED
        (log,) = [event.data for event in await events_of(run) if event.type == "log"]
        assert log["level"] == "warning"
        assert "Only the server's word" in log["message"]


async def test_a_killed_server_leaves_its_goal_unconfirmed_at_the_deadline(own_peer):
    own_peer.serve_a_base()
    settings = base(own_peer.python, rest=None, timeout_ms=2000)
    async with open_ros(settings, cleanup_ms=300) as host:
        run = await driving(host, own_peer)
        own_peer.kill()
        assert (await run.result()).error.code == "cancellation_incomplete"
        assert quarantined(host.runtime) == ["base"]


async def test_a_restarted_server_has_lost_the_goal_and_a_stop_then_sees_rest(own_peer):
    own_peer.serve_a_base()
    async with open_ros(base(own_peer.python)) as host:
        run = await driving(host, own_peer)
        await trio.sleep(0.3)  # For its answer to leave.
        own_peer.kill()
        own_peer.start()
        own_peer.serve_a_base()
        error = (await run.result()).error
        assert error.unconfirmed
        # The second, if a busy machine is slow to start the new server.
        assert "no longer knows the goal" in error.message or "left the graph" in error.message
        assert (await host.runtime.run(STOP)).state is State.SUCCEEDED
        assert quarantined(host.runtime) == []


async def test_the_rest_sensor_follows_the_odometry(peer):
    async with open_ros(base(peer.python, {"max_age_ms": 1000})) as host:
        for behavior, moves in [
            ({}, False),
            ({"speed": 0.5}, True),
            ({"odometry": "silent"}, None),
            ({"odometry": "live", "reported": 0.0}, True),
            ({"speed": 0.0}, False),
        ]:
            peer.do("set", **behavior)
            await eventually(lambda moves=moves: host.senses.value("base_moves") is moves)


async def test_a_stop_all_cancels_another_clients_goal_and_is_confirmed_only_at_rest(peer):
    peer.do("set", obey=True, speed=0.5)
    async with open_ros(base(peer.python)) as host:
        peer.do("send_as_another_client", "/drive")
        await peer.sees("executing")
        host.runtime.stop_all()
        await peer.sees("cancel")
        for _ in range(50):  # The goal has ended, and the base rolls on.
            assert host.runtime.status().verdict == "requested"
            await trio.sleep(0.01)
        peer.do("set", speed=0.0)
        assert (await host.runtime.stop_verdict()).verdict == "confirmed"

        peer.do("set", speed=0.5)  # As by a joystick.
        await eventually(lambda: host.senses.value("base_moves"))
        assert host.runtime.status().verdict != "confirmed"
        peer.do("set", speed=0.0)  # Or the host would wait for rest as it closes.


async def test_a_stop_all_is_unconfirmed_while_a_topic_drives_the_base(peer):
    peer.do("set", speed=0.5)
    async with open_ros(base(peer.python, {"settle_ms": 500}), cleanup_ms=500) as host:
        host.runtime.stop_all()
        status = await host.runtime.stop_verdict()
        assert status.verdict == "unconfirmed"
        assert "motion:base" in [alarm.id for alarm in status.alarms]


async def test_without_rest_a_stop_all_takes_another_clients_goal_and_is_reported(peer):
    async with open_ros(base(peer.python, rest=None)) as host:
        peer.do("set", obey=True)
        peer.do("send_as_another_client", "/drive")
        await peer.sees("executing")
        host.runtime.stop_all()
        assert (await host.runtime.stop_verdict()).verdict == "reported"
        await peer.sees("cancel")


async def test_without_rest_a_stop_waits_for_the_word_of_a_server_that_hangs(peer):
    async with open_ros(base(peer.python, rest=None)) as host:
        with frozen(peer.process):
            run = host.runtime.start(STOP)
            assert await goes_on(run)
        assert (await run.result()).state is State.SUCCEEDED


async def test_without_rest_a_stop_all_that_no_server_answers_is_unconfirmed(peer):
    async with open_ros(base(peer.python, rest=None), cleanup_ms=300) as host:
        with frozen(peer.process):
            host.runtime.stop_all()
            assert (await host.runtime.stop_verdict()).verdict == "unconfirmed"


async def test_without_rest_a_stop_waits_for_a_goal_that_only_the_cancels_answer_names(own_peer):
    own_peer.do("serve_with_no_statuses", "/drive", FIBONACCI)
    async with open_ros(base(own_peer.python, rest=None)) as host:
        own_peer.do("send_as_another_client", "/drive")
        await own_peer.sees("executing")
        run = host.runtime.start(STOP)
        await own_peer.sees("cancel")
        assert await goes_on(run)


async def test_a_stop_that_saw_no_rest_lifts_its_own_quarantine_when_rest_comes(peer):
    peer.do("set", speed=0.5)
    async with open_ros(base(peer.python, {"settle_ms": 300})) as host:
        assert (await host.runtime.run(STOP)).error.unconfirmed
        assert quarantined(host.runtime) == ["base"]
        peer.do("set", speed=0.0)
        await eventually(lambda: not quarantined(host.runtime), 10)


async def test_a_stop_forgets_another_clients_goal_that_a_restarted_server_has_lost(own_peer):
    own_peer.serve_a_base()
    async with open_ros(base(own_peer.python)) as host:
        own_peer.do("send_as_another_client", "/drive")
        await own_peer.sees("executing")
        await trio.sleep(0.3)  # For its status to leave.
        own_peer.kill()
        own_peer.start()
        own_peer.serve_a_base()
        assert (await host.runtime.run(STOP)).state is State.SUCCEEDED


async def test_rest_is_seen_by_a_slow_simulators_clock_and_the_slowness_is_named(peer):
    peer.do("set", pace=0.12)
    async with open_ros(base(peer.python, {"window_ms": 150, "settle_ms": 600})) as host:
        run = host.runtime.start(DRIVE)
        await peer.sees("executing")
        peer.do("finish", "/drive", "succeed")
        assert (await run.result()).state is State.SUCCEEDED
        (log,) = [event.data for event in await events_of(run) if event.type == "log"]
        assert re.search(r"the clock of /odom runs at 0\.\d+ times real time", log["message"])
        assert (await host.runtime.run(STOP)).state is State.SUCCEEDED


@pytest.mark.parametrize(
    ("type_name", "at"),
    [
        ("PoseStamped", lambda x: {"pose": {"position": {"x": x}}}),
        ("PoseWithCovarianceStamped", lambda x: {"pose": {"pose": {"orientation": {"z": x % 1}}}}),
        ("Pose2D", lambda x: {"theta": x}),
    ],
)
async def test_rest_can_be_measured_by_a_pose_of_any_type(peer, type_name, at):
    topic, stride = f"/{type_name}", 0.0

    async def publish():
        x = 0.0
        while True:
            peer.post("publish", topic, f"geometry_msgs/msg/{type_name}", at(x := x + stride))
            await trio.sleep(0.02)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(publish)
        async with open_ros(base(peer.python, {"odometry": None, "pose": topic})) as host:
            stride = 0.01
            await eventually(lambda: host.senses.value("base_moves"))
            stop = host.runtime.start(STOP)
            assert await goes_on(stop)
            stride = 0.0
            assert (await stop.result()).state is State.SUCCEEDED
        nursery.cancel_scope.cancel()
