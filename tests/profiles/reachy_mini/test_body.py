import math
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
import trio

from roboarc import Pose, RoboArcError
from roboarc_profiles.reachy_mini import body as body_module
from roboarc_profiles.reachy_mini.address import daemon_address
from roboarc_profiles.reachy_mini.body import open_body
from roboarc_profiles.reachy_mini.daemon import Daemon
from roboarc_profiles.reachy_mini.links import SocketLink, open_link
from tests.helpers.support import eventually

ALL = {"head", "antennas", "body_yaw"}


@asynccontextmanager
async def opened(daemon, timeout_s=60):
    notices = []
    async with open_body(daemon_address(daemon.url), timeout_s, notices.append) as body:
        yield body, notices


async def send(body, mirror, pose, channels=frozenset(ALL)):
    before = len(mirror.targets)
    body.command(pose, channels)
    await eventually(lambda: len(mirror.targets) > before)


async def test_setpoints_carry_only_their_channels(either_mirror):
    mirror = either_mirror
    mirror.push[5] = math.radians(-45)
    async with opened(mirror) as (body, _):
        await send(body, mirror, Pose(head_yaw=90, antenna_left=180), {"antennas"})
        await send(body, mirror, Pose(head_yaw=90, body_yaw=-90), {"body_yaw"})
    assert mirror.targets == [{"target_antennas": [0, math.pi]}, {"target_body_yaw": -math.pi / 2}]


async def test_a_slow_daemon_gets_the_newest_setpoint_and_no_backlog(either_mirror):
    mirror = either_mirror
    async with opened(mirror) as (body, _):
        await send(body, mirror, Pose())
        mirror.freeze()
        for yaw in range(1, 31):
            body.command(Pose(body_yaw=yaw), {"body_yaw"})
            await trio.sleep(0.002)
        mirror.thaw()
        await eventually(lambda: {"target_body_yaw": math.radians(30)} in mirror.targets)
    assert len(mirror.targets) <= 2 + body_module.MOST_UNCONFIRMED


async def test_a_setpoint_that_is_withdrawn_before_it_was_sent_never_arrives(mirror):
    async with opened(mirror) as (body, _):
        body.command(Pose(body_yaw=10), {"body_yaw"})
        await trio.lowlevel.checkpoint()  # It is now connecting.
        body.command(Pose(), set())
        serial = body.read().serial
        await eventually(lambda: body.read().serial > serial + 3)
    assert mirror.targets == []


async def test_the_sound_direction_is_a_sense_and_failing_microphones_cost_only_that(either_mirror):
    mirror = either_mirror
    mirror.sound = {"angle": 0.5, "speech_detected": True}
    async with opened(mirror, timeout_s=2) as (body, notices):
        await eventually(lambda: (body.read().senses.doa, body.read().senses.speech) == (0.5, True))
        mirror.failing["/api/state/doa"] = 500, {"detail": "no device"}
        await eventually(lambda: body.read().senses.doa is None)
    assert notices == []


async def test_after_a_freeze_of_the_host_no_pose_from_before_it_counts(mirror):
    async with opened(mirror, timeout_s=1) as (body, _):
        serial = body.read().serial
        await eventually(lambda: body.read() and body.read().serial > serial)
        time.sleep(1.5)
        assert body.read() is None
        await eventually(body.read)


@pytest.mark.parametrize(("outage", "remedy"), [("kill", "start"), ("freeze", "thaw")])
async def test_a_lost_daemon_is_named_once_and_found_again(daemon, monkeypatch, outage, remedy):
    monkeypatch.setattr(body_module, "STEADY_S", 0.1)
    async with opened(daemon, timeout_s=1) as (body, notices):
        getattr(daemon, outage)()
        await eventually(lambda: body.read() is None)
        await trio.sleep(2 * body_module.RETRY_DELAY_S)
        assert len(notices) == 1
        assert notices[0].endswith("the robot is not being driven or sensed")
        await trio.to_thread.run_sync(getattr(daemon, remedy))
        await eventually(lambda: body.read() and notices[-1].endswith("is back"))


async def test_a_daemon_that_takes_no_setpoints_is_named_once_however_often_it_is_tried(
    either_mirror, monkeypatch
):
    mirror = either_mirror
    monkeypatch.setattr(body_module, "STEADY_S", 60)
    mirror.failing["/api/move/set_target"] = 503, {"detail": "Backend not running"}
    async with opened(mirror) as (body, notices):
        for _ in range(3):
            await eventually(body.read)
            body.command(Pose(), ALL)
            await eventually(lambda: body.read() is None)
    [notice] = notices
    assert "Backend not running" in notice


async def test_motors_that_are_off_are_named(mirror):
    mirror.control_mode = "disabled"
    async with opened(mirror) as (body, notices):
        assert not body.read().obeys
        mirror.control_mode = "enabled"
        await eventually(lambda: body.read().obeys)
    [notice] = notices
    assert "ignores setpoints: its motors are in the mode 'disabled'" in notice
    assert f"curl -X POST {mirror.url}/api/motors/set_mode/enabled" in notice


async def test_a_daemon_that_refuses_its_name_is_not_said_to_be_away(mirror):
    mirror.trusted_hosts = r".*\.local"
    with pytest.raises(RoboArcError, match=r"only to an IP address.*\. Give its address"):
        async with opened(mirror):
            pass


async def test_a_setpoint_is_in_flight_until_a_measurement_follows_its_landing(daemon):
    def in_flight_after_a_tick():
        body.command(Pose(antenna_left=20), {"antennas"})
        return body.read().in_flight

    async with opened(daemon) as (body, _):
        assert in_flight_after_a_tick() == {"antennas"}
        await eventually(lambda: not in_flight_after_a_tick())


async def test_the_websockets_are_used_where_the_daemon_has_them(daemon):
    client = Daemon(daemon_address(daemon.url), timeout_s=60)
    states, sounds = [], []
    receiver = SimpleNamespace(take_state=states.append, take_sound=sounds.append)
    async with client.http, open_link(client, receiver) as link:
        assert isinstance(link, SocketLink)
        await eventually(lambda: link.poll() and states and sounds)
    assert sounds[0] is None


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ((404, b"Not Found"), "HTTP 404"),
        ((200, b"<html>"), "something unexpected"),
        ((200, {"head_pose": None}), "something unexpected"),
    ],
)
async def test_a_server_that_is_no_daemon_is_refused_at_the_start(mirror, answer, problem):
    mirror.failing["/api/state/full"] = answer
    with pytest.raises(RoboArcError, match=f"{problem}.*REACHY_BASE_URL"):
        async with opened(mirror):
            pass


@pytest.mark.parametrize("url", ["robot.local", "robot.local:8000", " http://robot.local:8000/ "])
def test_the_address_is_read_as_people_type_it(monkeypatch, url):
    monkeypatch.setenv("REACHY_BASE_URL", url)
    assert str(daemon_address(None)) == "http://robot.local:8000"
    assert str(daemon_address("http://[::1]:81")) == "http://[::1]:81"


@pytest.mark.parametrize("url", ["ftp://r", "http://r:port", "http://", "r/api", "a b", "a..b"])
def test_a_bad_address_is_refused(url):
    with pytest.raises(RoboArcError, match="must look like"):
        daemon_address(url)
