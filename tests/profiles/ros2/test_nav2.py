"""The Nav2 preset, against a server of our own with an action of the same shape."""

import math

import pytest
import trio

from roboarc import State
from roboarc.contracts.trace import decode_record
from roboarc.testing import check_profile
from roboarc_profiles.ros2 import nav2
from tests.profiles.robots import drive
from tests.profiles.ros2.graph import FIBONACCI, PATIENT_MS, open_ros
from tests.profiles.ros2.test_stopping import goes_on
from tests.support import eventually, require_module
from tests.workflows import sequence, step, workflow

require_module("mujoco")

from tests.profiles.ros2.nav2_tiago import (  # noqa: E402
    ACTION,
    cancel_drive,
    open_nav2_tiago,
    serve_nav2_tiago,
)


async def test_a_workflow_for_tiagos_base_runs_and_its_cancels_are_true_to_physics(own_peer):
    go = step("go", "navigation.goto_location", target="reception")
    errand = workflow(sequence(go, step("stop", "navigation.stop")), profile_id="tiago-sim")
    async with open_nav2_tiago(own_peer) as (host, data):
        run = host.runtime.start(errand)
        assert (await run.result()).state is State.SUCCEEDED
        assert math.dist(data.qpos[:2], (1, 0)) < 0.05
        poses = [each.data for each in await telemetry(host, run) if each.kind == "robot.pose"]
        assert poses[-1]["frame_id"] == "map"
        assert poses[0]["position"][0] < 0.5 < poses[-1]["position"][0]

        error = (await host.runtime.run(drive("on_the_desk"))).error
        assert (error.details["reason"], error.unconfirmed) == ("no_path", False)
        assert "no valid path" in error.message

        trials = [await cancel_drive(seed, host, data) for seed in range(5)]
    assert all(trial.truthful for trial in trials), trials
    assert max(trial.speed_at_cancel for trial in trials) > 1


async def test_the_preset_passes_the_conformance_check(own_peer):
    drives = [
        {"do": "navigation.goto_location", "args": {"target": to}} for to in ("reception", "home")
    ]
    patient = {"max_stop_ms": PATIENT_MS, "cleanup_ms": PATIENT_MS}
    async with serve_nav2_tiago(own_peer) as (settings, data):

        def is_moving():
            return abs(data.qvel[:6]).max() > 0.05

        report = await trio.to_thread.run_sync(
            lambda: check_profile(
                "ros2", drives, is_moving, settings=settings, moments=2, **patient
            )
        )
    assert (report.findings, report.cancels > 0) == ([], True)


async def telemetry(host, run):
    batches = host.journals[run.run_id].cursor()
    entries = [entry async for batch in batches for entry in batch.entries]
    return [decode_record(each.payload) for each in entries if each.kind == "telemetry"]


@pytest.fixture(scope="module")
def nav2_servers(shared_peer):
    shared_peer.do("serve", ACTION, nav2.TYPE)
    shared_peer.do("serve", "/follow_path", FIBONACCI)


@pytest.fixture
def navigator(nav2_servers, peer):
    places = {"dock": {"x": 2, "y": -1, "heading_deg": 180}}
    rest = {"odometry": "/odom", "max_age_ms": PATIENT_MS, "settle_ms": PATIENT_MS}
    settings = {"python": peer.python, "connect_ms": PATIENT_MS, "nav2": {"places": places}}
    return settings | {"rest": {"base_motion": rest}}


async def test_codes_become_reasons_and_a_stop_reaches_the_controller_too(peer, navigator):
    async with open_ros(navigator) as host:
        for count, (code, reason) in enumerate([(105, "blocked"), (107, "107"), (0, "aborted")], 1):
            run = host.runtime.start(drive("dock"))
            await peer.sees("executing", count)
            peer.do("finish", ACTION, "abort", {"error_code": code})
            assert (await run.result()).error.details["reason"] == reason
        goal = peer.seen("goal")[0]["fields"]["pose"]
        assert goal["header"]["frame_id"] == "map"
        assert goal["pose"]["position"] == {"x": 2, "y": -1, "z": 0}
        assert goal["pose"]["orientation"] == pytest.approx({"x": 0, "y": 0, "z": 1, "w": 0})

        # The navigator has no goal, and its controller drives on.
        peer.do("set", speed=0.5, obey=True)
        peer.do("send_as_another_client", "/follow_path")
        await peer.sees("executing", 4)
        stop = host.runtime.start(workflow(step("stop", "navigation.stop")))
        assert (await peer.sees("cancel"))["name"] == "/follow_path"
        peer.do("set", speed=0.0)
        assert (await stop.result()).state is State.SUCCEEDED


async def test_a_pause_waits_for_rest_and_the_drive_is_then_sent_again(peer, navigator):
    async with open_ros(navigator) as host:
        run = host.runtime.start(drive("dock"))
        await peer.sees("executing")
        peer.do("set", speed=0.5, obey=True)
        run.pause()
        await peer.sees("cancel")
        assert await goes_on(run)
        assert run.state is State.PAUSING
        peer.do("set", speed=0.0)
        await eventually(lambda: run.state is State.PAUSED)

        run.continue_()
        await peer.sees("executing", 2)
        peer.do("finish", ACTION, "succeed")
        assert (await run.result()).state is State.SUCCEEDED
    first, second = (goal["fields"] for goal in peer.seen("goal"))
    assert first == second
