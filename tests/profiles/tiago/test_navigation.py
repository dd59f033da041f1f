import math
from unittest import mock

import msgspec
import pytest
import trio
from msgspec.structs import replace

from roboarc import Context, InvalidWorkflow, State, load_workflow
from roboarc.workflow.files import bundled
from roboarc_profiles.tiago.manifests import STOP
from roboarc_profiles.tiago.room import LOBBY, Furniture, Place, Room
from tests.helpers.support import ROOT, require_module, roboarc
from tests.helpers.workflows import one_step
from tests.profiles.robots import drive, events, open_tiago, outcome, telemetry

require_module("mujoco")

from tests.profiles.cancel_trials import REST_SPEED, cancel_drive  # noqa: E402

CORRIDOR = Room((-1, 5), (-2, 2), places={"home": Place(0, 0), "end": Place(4, 0)})


def corridor_with(**furniture):
    return replace(CORRIDOR, furniture=furniture)


def heading_deg(data):
    return math.degrees(math.atan2(data.body("base").xmat[3], data.body("base").xmat[0]))


async def test_every_place_in_the_lobby_is_reached_without_touching_anything(autojump_clock):
    async with open_tiago() as (host, data):
        bumper = data.geom("bumper").id
        for name, place in reversed(LOBBY.places.items()):
            run = host.runtime.start(drive(name))
            while not run.done:
                await trio.sleep(0.1)
                assert bumper not in data.contact.geom
            assert run.state is State.SUCCEEDED
            assert math.dist(data.qpos[:2], place.point) < 0.05
            assert abs(math.remainder(heading_deg(data) - place.heading_deg, 360)) < 3


async def test_a_drive_reports_its_plan_its_poses_and_its_progress(autojump_clock):
    async with open_tiago(corridor_with(box=Furniture((1.5, 2.5), (-1, 0.2)))) as (host, _):
        run = host.runtime.start(drive("end"))
        await run.result()

    [trajectory] = await telemetry(host, run, "robot.trajectory")
    planned = [point["pose"]["position"][:2] for point in trajectory["points"]]
    assert planned == [[0, 0], [1.1, 0.6], [2.9, 0.6], [4, 0]]
    poses = [pose["position"] for pose in await telemetry(host, run, "robot.pose")]
    assert max(y for _, y, _ in poses) == pytest.approx(0.6, abs=0.05)
    assert poses[-1] == pytest.approx([4, 0, 0], abs=0.05)
    states = [each["state"] for each in await telemetry(host, run, "action.state")]
    assert states == ["accepted", "executing", "succeeded"]

    progress = await events(run, "capability.progress")
    percents = [each["percent"] for each in progress]
    assert (percents[0], percents[-1]) == (0, 100)
    assert percents == sorted(percents)
    assert (progress[0]["stage"], progress[0]["unit"], progress[0]["total"]) == (
        "navigating",
        "m",
        4.31,
    )
    assert (await events(run, "node.finished"))[0]["output"] == {"target": "end"}


async def test_a_misspelt_place_is_refused_before_anything_moves(autojump_clock):
    async with open_tiago() as (host, _):
        with pytest.raises(InvalidWorkflow, match=r"no place 'kitchn'\. Did you mean 'kitchen'"):
            host.runtime.start(drive("kitchn"))


async def test_a_place_that_is_walled_off_fails_without_moving(autojump_clock):
    async with open_tiago(corridor_with(wall=Furniture((2, 2.1), (-2, 2)))) as (host, data):
        result = await outcome(host, drive("end"))
        assert (result.state, result.error.details) == (State.FAILED, {"reason": "no_path"})
        assert math.hypot(*data.qpos[:2]) < 0.001


@pytest.mark.parametrize("edge", [-0.4, 0.0, 0.1, 0.2, 0.25])
async def test_a_bump_fails_the_drive_and_the_next_one_goes_round(edge, autojump_clock):
    room = corridor_with(trolley=Furniture((2, 2.5), (edge, 0.8), mapped=False))
    async with open_tiago(room) as (host, data):
        error = (await outcome(host, drive("end"))).error
        assert error.message == "The way to 'end' is blocked: the robot bumped into 'trolley'."
        assert abs(data.qvel[6:8]).max() < REST_SPEED
        assert (await outcome(host, drive("end"))).state is State.SUCCEEDED


@pytest.mark.parametrize("seed", range(5))
async def test_whenever_a_drive_says_canceled_the_wheels_are_at_rest(seed, autojump_clock):
    trial = await cancel_drive(seed)
    assert trial.speed_at_cancel > 10 * REST_SPEED
    assert trial.truthful, trial
    assert trial.stop_s < 0.7
    assert trial.distance < 0.1


async def test_a_base_that_keeps_rolling_is_never_called_canceled(autojump_clock):
    async with open_tiago(CORRIDOR) as (host, data):
        run = host.runtime.start(drive("end"))
        await trio.sleep(1)
        data.qfrc_applied[6:8] = 20  # Stronger than the brakes can hold still.
        run.cancel()
        assert (await run.result()).error.code == "cancellation_incomplete"
        assert host.arbiter.is_quarantined("base_motion")

        data.qfrc_applied[6:8] = 0
        assert (await outcome(host, one_step("navigation.stop"))).state is State.SUCCEEDED
        assert not host.arbiter.is_quarantined("base_motion")


async def test_stop_cancels_the_drive_and_succeeds_only_at_rest(autojump_clock):
    async with open_tiago(CORRIDOR) as (host, data):
        run = host.runtime.start(drive("end"))
        await trio.sleep(2)
        stop = host.runtime.start(one_step("navigation.stop"))
        assert (await stop.result()).state is State.SUCCEEDED
        assert abs(data.qvel[6:8]).max() < REST_SPEED
        assert (await run.result()).state is State.CANCELED
        idle = host.runtime.start(one_step("navigation.stop"))
        stages = [(await events(each, "capability.progress"))[0]["stage"] for each in (stop, idle)]
        assert stages == ["cancel_accepted", "idle"]


async def test_no_wheel_is_commanded_after_a_canceled_drive_has_ended(autojump_clock):
    async with open_tiago(CORRIDOR) as (host, data):
        run = host.runtime.start(drive("end"))
        await trio.sleep(2)
        run.cancel()
        await run.result()
        for _ in range(50):
            assert data.ctrl[:2].tolist() == [0, 0]
            await trio.sleep(0.02)


@pytest.mark.parametrize(
    "flags", [(), ("--profile-config", ROOT / "examples/profiles/tiago-clinic.toml")]
)
def test_the_example_round_is_driven_in_the_lobby_and_in_the_example_room(flags):
    assert roboarc("simulate", bundled()["tiago-rounds"], *flags).returncode == 0


async def test_the_delivery_round_gives_the_rooms_that_it_reached(autojump_clock):
    async with open_tiago() as (host, _):
        parcels = {"parcels": [{"room": "reception"}]}
        result = await host.runtime.run(load_workflow(bundled()["delivery-round"]), parcels)
    assert (result.state, result.output) == ("succeeded", {"reached": ["reception"]})


async def test_the_rest_sensor_shows_any_motion_of_the_base_and_none_of_the_head(autojump_clock):
    async with open_tiago(CORRIDOR) as (host, data):
        seen = [host.senses.value("base_moves")]
        with host.senses.listening(
            ["base_moves"], lambda: seen.append(host.senses.value("base_moves"))
        ):
            await outcome(host, one_step("head.look_at", x=1, y=1, z=0.5))
            await trio.sleep(5)
            assert seen == [False]
            await outcome(host, drive("end"))
            assert seen == [False, True, False]
            data.qfrc_applied[6:8] = 20  # Someone pushes it.
            await trio.sleep(0.1)
            assert seen == [False, True, False, True]


@pytest.mark.parametrize("after_s", [0.001, 2])
async def test_stop_ends_a_drive_that_nobody_has_cancelled(autojump_clock, after_s):
    async with open_tiago(CORRIDOR) as (host, data):
        run = host.runtime.start(drive("end"))
        await trio.sleep(after_s)
        with trio.fail_after(1):
            stopped = await host.robot.handlers[STOP]({}, mock.Mock(Context))
        assert (stopped.status, host.senses.value("base_moves")) == ("success", False)
        assert (await run.result()).error.reason == "stopped"
        assert abs(data.qvel[6:8]).max() < REST_SPEED
        assert (await outcome(host, drive("end"))).state is State.SUCCEEDED


@pytest.mark.parametrize("after_s", [0, 0.01, 2])
async def test_a_stop_all_is_confirmed_at_rest_and_only_while_that_lasts(autojump_clock, after_s):
    async with open_tiago(CORRIDOR) as (host, data):
        run = host.runtime.start(drive("end"))
        await trio.sleep(after_s)
        host.runtime.stop_all()
        assert (await host.runtime.stop_verdict()).verdict == "confirmed"
        assert (run.state, abs(data.qvel[6:8]).max() < REST_SPEED) == (State.CANCELED, True)
        await trio.sleep(5)
        data.qfrc_applied[6:8] = 20
        await trio.sleep(0.1)
        assert host.runtime.status().verdict == "unconfirmed"


async def test_it_drives_to_a_pose_and_refuses_one_where_it_cannot_stand(autojump_clock):
    async with open_tiago() as (host, data):
        go = one_step("navigation.goto_pose", x=3, y=-0.2, yaw=math.pi / 2)
        assert (await outcome(host, go)).state is State.SUCCEEDED
        assert math.dist(data.qpos[:2], (3, -0.2)) < 0.05
        assert heading_deg(data) == pytest.approx(90, abs=3)
        for pose, said in [
            ({"x": 1.8, "y": 0, "heading_deg": 0}, "too near the furniture 'desk'"),
            ({"x": 9, "y": 0, "heading_deg": 0}, "outside the room"),
            ({"x": 0, "y": 0}, "Give one of `heading_deg`, and `yaw`"),
            ({"x": 0, "y": 0, "yaw": 90}, "must be at most 6.29"),
        ]:
            with pytest.raises(InvalidWorkflow, match=said):
                host.runtime.start(one_step("navigation.goto_pose", **pose))


def test_a_place_may_be_a_list_with_a_yaw_in_radians():
    places = {"home": [0, 0], "end": [4, 1, -math.pi / 2]}
    room = msgspec.convert({"x": [-1, 5], "y": [-2, 2], "places": places}, Room)
    assert room.places == {"home": Place(0, 0), "end": Place(4, 1, -90)}
