"""The profile under the engine. Tests of the `daemon` fixture also run against Pollen's own."""

import math
import signal
from contextlib import asynccontextmanager
from itertools import pairwise

import msgspec
import pytest
import trio

from roboarc import Pose
from roboarc.assembly import open_host
from roboarc.engine import pat
from roboarc.engine.options import EngineOptions
from roboarc.execution.runtime import RuntimeConfig
from roboarc_profiles.reachy_mini import PROFILE, Settings
from tests.helpers.engine_process import engine_process
from tests.helpers.support import eventually, read_all, roboarc, wait_until
from tests.helpers.workflows import quarantined, step, workflow
from tests.profiles.reachy_mini.daemons import ASLEEP

MM, DEGREE = 0.001, math.radians(1)
UNITS = [MM] * 3 + [DEGREE] * 6


@asynccontextmanager
async def hosting(daemon, timeout_s=60, more_settings=(), config=None, **engine):
    given = {"base_url": daemon.url, "timeout_s": timeout_s, **dict(more_settings)}
    settings = msgspec.convert(given, Settings)
    options = EngineOptions(settle=False, **engine)
    async with open_host(PROFILE, settings=settings, config=config, engine=options) as host:
        yield host


def goto(**target):
    return workflow(step("move", "motion.goto", **{"duration_ms": 200} | target))


def measured(daemon):
    return [value / unit for value, unit in zip(daemon.axes(), UNITS, strict=True)]


def record_setpoints(host):
    """Collect every pose that the engine gives the body from now on."""
    poses, body = [], host.robot.body
    command = body.command

    def recording(pose, channels):
        poses.extend([pose] if channels else [])
        command(pose, channels)

    body.command = recording
    return poses


def largest_step(poses, axis):
    return max(abs(getattr(a, axis) - getattr(b, axis)) for a, b in pairwise(poses))


def test_a_goto_is_read_back_with_the_right_signs_and_units_on_all_nine_axes(
    daemon, tmp_path, no_broker
):
    target = [5, -3, 7, -9, 11, 18, 40, -25, -14]
    flags = "--x {} --y {} --z {} --roll {} --pitch {} --yaw {} --antennas {} {} --body-yaw {}"
    daemon_flags = "--base-url", daemon.url, "--timeout", 60
    with engine_process(tmp_path, "--no-base-layer", *daemon_flags) as engine:
        # A goto is not held afterwards, so the same one is queued again while we measure.
        for duration in (0.3, 10):
            arguments = f"{flags.format(*target)} --duration {duration}".split()
            sent = roboarc("behavior", "goto", *arguments, env=engine.env)
            assert sent.returncode == 0, sent.stderr
        wait_until(lambda: measured(daemon) == pytest.approx(target, abs=0.7))
        assert engine.end(signal.SIGINT) == 0
    wait_until(lambda: measured(daemon) == pytest.approx([0] * 9, abs=0.7))


async def test_a_workflows_move_outputs_what_the_daemon_measured(daemon):
    async with hosting(daemon) as host:
        result = await host.runtime.run(goto(z=-6, yaw=-15, antenna_left=30, body_yaw=10))
        assert result.state == "succeeded", result.error
        assert measured(daemon) == pytest.approx([0, 0, -6, 0, 0, -15, 0, 30, 10], abs=2)
        assert host.robot.body.read().pose.values() == pytest.approx(measured(daemon), abs=2)


@pytest.mark.parametrize("slow", ["target_delay_s", "state_delay_s"])
async def test_nothing_moves_after_canceled_however_slow_the_daemon_is(either_mirror, slow):
    """Each delay is longer than rest takes to see, so the robot looks still before it moves."""
    mirror = either_mirror
    setattr(mirror, slow, 0.6)
    async with hosting(mirror, config=RuntimeConfig(cleanup_ms=60_000)) as host:
        poses = record_setpoints(host)
        run = host.runtime.start(goto(yaw=20, duration_ms=200))
        await eventually(lambda: poses and poses[-1].head_yaw > 10)
        run.cancel()
        result = await run.result()
        ended_at, targets = mirror.true_yaw(), len(mirror.targets)
        await trio.sleep(0.7)
    assert (result.state, len(mirror.targets)) == ("canceled", targets)
    assert mirror.true_yaw() == pytest.approx(ended_at, abs=0.25 * DEGREE)


async def test_antennas_that_shake_at_zero_are_at_rest_unless_the_settings_are_stricter(mirror):
    mirror.wobble = 0.6 * DEGREE
    to_zero = goto(antenna_left=0)
    async with hosting(mirror) as host:
        assert (await host.runtime.run(to_zero)).state == "succeeded"
    async with hosting(mirror, more_settings={"rest_tolerance": {"antenna_left": 0.1}}) as host:
        tolerance = host.robot.body.limits.rest_tolerance
        assert (tolerance.antenna_left, tolerance.antenna_right) == (0.1, 1.5)


async def drive(body, pose, channel, until):
    def arrived():
        body.command(pose, {channel})
        reading = body.read()
        return not reading.in_flight and until(reading.pose)

    await eventually(arrived)


async def test_the_head_can_tilt_at_its_highest(daemon):
    async with open_host(PROFILE, settings=Settings(daemon.url, 60)) as host:
        body = host.robot.body
        pose = Pose(head_z=body.limits.highest.head_z, head_pitch=10)
        await drive(body, pose, "head", lambda at: at.head_pitch > 9)
    assert measured(daemon)[:6] == pytest.approx(pose.values()[:6], abs=2)


async def test_the_head_never_drags_a_body_that_is_not_being_driven(daemon):
    async with open_host(PROFILE, settings=Settings(daemon.url, 60)) as host:
        body = host.robot.body
        await drive(body, Pose(body_yaw=60), "body_yaw", lambda at: at.body_yaw > 59.5)
        await drive(body, Pose(head_yaw=-18), "head", lambda at: at.head_yaw < -3)
        await trio.sleep(0.4)
    assert measured(daemon)[8] == pytest.approx(60, abs=1)


async def test_a_sleeping_robot_is_eased_out_of_its_measured_pose(daemon):
    await trio.to_thread.run_sync(daemon.fall_asleep)
    async with hosting(daemon, alive=True) as host:
        poses = record_setpoints(host)
        await eventually(lambda: len(poses) >= 25)
    asleep = [value / unit for value, unit in zip(ASLEEP, UNITS, strict=True)]
    assert poses[0].values() == pytest.approx(asleep, abs=5)
    assert 0 < largest_step(poses, "head_z") < 1


async def test_a_move_fails_while_another_client_has_the_robot_and_no_jerk_follows(daemon):
    async with hosting(daemon) as host:
        daemon.play_move(5, yaw=-15 * DEGREE)
        run = host.runtime.start(goto(yaw=15))
        await eventually(lambda: not host.robot.body.read().obeys)
        poses = record_setpoints(host)
        await eventually(lambda: measured(daemon)[5] < -5 and poses and poses[-1].head_yaw < 0)
        result = await run.result()
        assert (result.state, quarantined(host.runtime)) == ("failed", [])
        assert "did not arrive" in result.error.message


async def test_a_stop_all_ends_another_clients_move(daemon):
    async with hosting(daemon) as host:
        daemon.play_move(20, yaw=-40 * DEGREE)
        await eventually(lambda: measured(daemon)[5] < -1)
        host.runtime.stop_all()
        verdict = (await host.runtime.stop_verdict()).verdict
        assert (verdict, daemon.get("/api/move/running")) == ("confirmed", [])
        stopped_at = measured(daemon)
        await trio.sleep(0.5)
        assert measured(daemon) == pytest.approx(stopped_at, abs=0.7)  # What rest allows.


@pytest.mark.parametrize("trouble", ["shakes", "keeps its move", "gone"])
async def test_a_stop_does_not_succeed_without_measured_rest(mirror, trouble):
    async with hosting(mirror) as host:
        if trouble == "shakes":
            mirror.wobble = 500 * DEGREE
        elif trouble == "gone":
            mirror.kill()
        else:
            mirror.failing["/api/move/stop"] = 500, b""
            mirror.play_move(600)
        stop = host.runtime.start(workflow(step("stop", "reachy.stop")))
        await trio.sleep(0.7)  # Three times as long as it takes to see rest.
        stop.cancel()
        assert (await stop.result()).error.unconfirmed


@pytest.mark.parametrize(("outage", "remedy"), [("kill", "start"), ("freeze", "thaw")])
async def test_a_daemon_lost_in_mid_move_quarantines_the_head_and_stops_no_tick(
    daemon, outage, remedy
):
    async with hosting(daemon, timeout_s=1) as host:
        run = host.runtime.start(goto(yaw=20, duration_ms=10_000, interpolation="linear"))
        await eventually(lambda: host.robot.body.read().pose.head_yaw > 1)
        getattr(daemon, outage)()
        result = await run.result()
        assert (result.state, result.error.unconfirmed) == ("failed", True)
        assert quarantined(host.runtime) == ["head"]
        ticks = host.engine.ticks
        await eventually(lambda: host.engine.ticks > ticks + 5)
        assert host.engine.state().senses["pat"].reason == "link-down"

        poses = record_setpoints(host)
        await trio.to_thread.run_sync(getattr(daemon, remedy))
        await eventually(lambda: host.engine.state().senses["pat"].reason != "link-down")
        assert poses == []
        host.runtime.release("head")
        result = await host.runtime.run(goto(yaw=-10))
        assert result.state == "succeeded", result.error


async def test_the_pose_blends_in_from_wherever_the_robot_is_on_its_return(mirror):
    async with hosting(mirror, alive=True) as host:
        await eventually(lambda: mirror.targets)
        mirror.kill()
        await eventually(lambda: host.robot.body.read() is None)
        mirror.push[5] = 40 * DEGREE
        mirror.targets.clear()
        mirror.start()
        first, *_ = await eventually(lambda: mirror.targets)
    assert first["target_head_pose"]["yaw"] / DEGREE > 30


async def test_a_robot_that_says_ok_and_stays_put_fails_the_move_and_feels_no_pat(
    mirror, monkeypatch
):
    monkeypatch.setattr(pat, "WARM_UP_S", 0)
    mirror.jammed = True
    async with hosting(mirror) as host:
        result = await host.runtime.run(goto(pitch=10, yaw=15))
    assert (result.state, result.error.unconfirmed) == ("failed", False)
    blocks = b"".join(entry.payload for entry in read_all(host.engine.blocks))
    assert (b'"pat":null' in blocks, b'"pat":[' in blocks) == (True, False)


async def test_a_hand_on_the_head_is_felt_as_a_pat(mirror, monkeypatch):
    monkeypatch.setattr(pat, "WARM_UP_S", 0)
    async with hosting(mirror, alive=True, energy=0) as host:
        run = host.runtime.start(workflow(step("feel", "sense.wait", field="pat", op="is_true")))
        with trio.fail_after(60):
            while not run.done:
                mirror.push[5] = 0 if mirror.push[5] else 4 * DEGREE
                await trio.sleep(0.3)
    assert run.state == "succeeded"


def test_after_a_stop_all_the_head_stays_where_it_is(mirror, tmp_path, no_broker):
    with engine_process(tmp_path, "--timeout", 60, REACHY_BASE_URL=mirror.url) as engine:
        engine.post("/behavior/run", {"name": "gaze-hold", "duration": 600})
        wait_until(lambda: measured(mirror)[5] > 17)
        engine.end(signal.SIGTERM)
    heads = [each["target_head_pose"] for each in mirror.targets if "target_head_pose" in each]
    assert heads[-1]["yaw"] / DEGREE == pytest.approx(18)


@pytest.mark.parametrize(("stopped", "yaw_at_exit"), [(False, 0), (True, 15)])
async def test_an_exit_eases_the_head_home_unless_a_stop_workflow_has_run(
    mirror, stopped, yaw_at_exit
):
    settings = Settings(mirror.url, 60)
    async with open_host(PROFILE, settings=settings, engine=EngineOptions()) as host:
        assert (await host.runtime.run(goto(yaw=15))).state == "succeeded"
        if stopped:
            await host.runtime.run(workflow(step("stop", "reachy.stop")))
    assert measured(mirror)[5] == pytest.approx(yaw_at_exit, abs=3)


def test_without_a_daemon_it_says_what_to_do(tmp_path, no_broker, monkeypatch):
    monkeypatch.setenv("REACHY_STATE_DIR", str(tmp_path))
    done = roboarc("behavior", "engine", "run", "--base-url", no_broker.replace("mqtt", "http"))
    assert done.returncode == 2
    assert "cannot be reached. Start it, or give its address" in done.stderr
