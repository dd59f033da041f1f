"""The Nav2 preset over the MuJoCo TIAGo: what it says of a stop, against the physics."""

import math

import trio

from roboarc import State
from roboarc.testing import check_profile
from tests.helpers.support import require_module
from tests.helpers.workflows import sequence, step, workflow
from tests.profiles.robots import telemetry
from tests.profiles.ros2.graph import PATIENT_MS

require_module("mujoco")

from tests.profiles.ros2.nav2_tiago import (  # noqa: E402
    open_nav2_tiago,
    seeded_stop,
    serve_nav2_tiago,
)


async def test_a_workflow_for_tiagos_base_runs_and_its_stops_are_true_to_physics(own_stack):
    go = step("go", "navigation.goto_location", target="reception")
    errand = workflow(sequence(go, step("stop", "navigation.stop")), profile_id="tiago-sim")
    async with open_nav2_tiago(own_stack) as (host, data):
        run = host.runtime.start(errand)
        assert (await run.result()).state is State.SUCCEEDED
        assert math.dist(data.qpos[:2], (1, 0)) < 0.25
        poses = await telemetry(host, run, "robot.pose")
        assert poses[-1]["frame_id"] == "map"
        assert poses[0]["position"][0] < 0.5 < poses[-1]["position"][0]

        stops = [await seeded_stop(seed, own_stack, host, data) for seed in range(4)]
    assert all(stop.confirmed and stop.at_rest for stop in stops), stops
    assert any(stop.was_moving for stop in stops)


async def test_the_preset_passes_the_conformance_check(own_stack):
    drives = [
        {"do": "navigation.goto_location", "args": {"target": "reception"}},
        {"do": "navigation.goto_pose", "args": {"x": 1.5, "y": 0, "yaw": 0}},
    ]
    patient = {"max_stop_ms": PATIENT_MS, "cleanup_ms": PATIENT_MS}
    async with serve_nav2_tiago(own_stack) as (settings, data):

        def is_moving():
            return abs(data.qvel[:6]).max() > 0.05

        report = await trio.to_thread.run_sync(
            lambda: check_profile(
                "ros2", drives, is_moving, settings=settings, moments=2, **patient
            )
        )
    assert (report.findings, report.cancels > 0) == ([], True)
