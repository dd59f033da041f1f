"""When a server or a publisher leaves the graph, and comes back."""

import itertools
import os
import re
import subprocess

import pytest
import trio

from roboarc import State
from tests.helpers.support import eventually, frozen
from tests.helpers.workflows import quarantined, step, workflow
from tests.profiles.ros2.graph import FIBONACCI, PATIENT_MS, Peer, base, open_ros, rclpy_child
from tests.profiles.ros2.test_senses import FLAG
from tests.profiles.ros2.test_stopping import DRIVE, STOP

SHORT_LEASE = """
<profiles xmlns="http://www.eprosima.com">
  <participant profile_name="short" is_default_profile="true"><rtps><builtin><discovery_config>
    <leaseDuration><sec>4</sec></leaseDuration>
    <leaseAnnouncement><sec>1</sec></leaseAnnouncement>
  </discovery_config></builtin></rtps></participant>
</profiles>
"""
GONE_S = 6  # Longer than that lease.
LEARN_S = 12  # Long enough for the child to learn what it misses.
SPEED = {"name": "/wheel", "type": "nav_msgs/msg/Odometry", "field": "twist.twist.linear.x"}


@pytest.fixture
def flaky(own_peer, tmp_path):
    """A second peer, as if on another machine. It leaves the graph after 4 s, not the usual 20."""
    (profile := tmp_path / "lease.xml").write_text(SHORT_LEASE)
    dds = {"FASTDDS_DEFAULT_PROFILES_FILE": str(profile), "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"}
    peer = Peer(own_peer.python, env=os.environ | dds)
    yield peer
    peer.kill()


def spoil_discovery(peer):
    """Drop what the child's present sockets send to the peer's, so that they cannot meet again.

    Fast DDS gets into such a state by itself, but only at times. A new participant is not in it.
    """

    def inside(command):
        enter = ["nsenter", f"--target={peer.process.pid}", "--user", "--preserve-credentials"]
        return subprocess.check_output([*enter, "--net", *command.split()], text=True)

    def ports(process):
        found = re.findall(rf"(?m)^.*?:(\d+) .*pid={process.pid},", inside("ss -Huanp"))
        return set(found) - {"7400"}  # Announcements go there, and they still arrive.

    inside("ip rule add pref 1 lookup local")
    inside("ip rule del pref 0")
    for ours, theirs in itertools.product(ports(rclpy_child()), ports(peer.process)):
        inside(f"ip rule add pref 0 ipproto udp sport {ours} dport {theirs} blackhole")


@pytest.mark.parametrize("is_spoiled", [False, True], ids=["as it comes", "missed"])
async def test_a_goal_whose_server_has_vanished_is_no_stop_and_is_cancelled_on_its_return(
    own_peer, flaky, is_spoiled
):
    own_peer.do("stream_odometry", 50)
    flaky.do("serve", "/drive", FIBONACCI)
    async with open_ros(base(own_peer.python, {"settle_ms": 500}) | {"connect_ms": 8000}) as host:
        flaky.do("send_as_another_client", "/drive")
        await flaky.sees("executing")
        await trio.sleep(0.3)  # For its status to leave.
        with frozen(flaky.process):
            if is_spoiled:
                spoil_discovery(flaky)
            await trio.sleep(9)  # Past `connect_ms` too.
            error = (await host.runtime.run(STOP)).error
        assert "/drive has left the graph with a goal unfinished" in error.message
        await flaky.sees("cancel")
        flaky.do("end_the_cancelled", "/drive")
        with trio.fail_after(60):
            while (await host.runtime.run(STOP)).state is not State.SUCCEEDED:
                await trio.sleep(2)  # A child is replaced only between steps.


async def test_a_server_that_is_started_again_needs_no_new_child(own_peer, flaky):
    flaky.do("serve", "/drive", FIBONACCI)
    async with open_ros(base(own_peer.python, rest=None)) as host:
        child = rclpy_child()
        flaky.kill()
        await trio.sleep(9)  # By then the scout is looking for it.
        flaky.start()
        flaky.do("serve", "/drive", FIBONACCI)
        await trio.sleep(8)
        run = host.runtime.start(DRIVE)
        await flaky.sees("executing")
        flaky.do("finish", "/drive", "succeed")
        assert (await run.result()).state is State.SUCCEEDED
        assert child.is_running()


async def test_a_missed_publisher_is_heard_again_once_the_running_step_has_ended(own_peer, flaky):
    own_peer.serve_a_base()
    flaky.do("set", odometry_topic="/wheel")
    flaky.do("stream_odometry", 20)
    async with open_ros(base(own_peer.python) | {"topics": {"speed": SPEED}}) as host:
        await eventually(lambda: host.senses.value("speed") == 0)
        run = host.runtime.start(DRIVE)
        await own_peer.sees("executing")
        with frozen(flaky.process):
            spoil_discovery(flaky)
            await trio.sleep(GONE_S)
        await trio.sleep(LEARN_S)
        assert host.senses.value("speed") is None
        own_peer.do("set", speed=0.5)
        own_peer.do("finish", "/drive", "succeed")
        await trio.sleep(2)
        own_peer.do("set", speed=0.0)
        assert (await run.result()).state is State.SUCCEEDED
        await eventually(lambda: host.senses.value("speed") == 0, PATIENT_MS / 1000)


async def test_a_missed_server_gets_its_cancel_while_an_unanswered_call_keeps_the_child(
    own_peer, flaky
):
    own_peer.do("serve_a_slow_call", "/dock")
    flaky.do("serve", "/drive", FIBONACCI)
    dock = {"name": "/dock", "type": "std_srvs/srv/Empty", "resources": ["arm"], "timeout_ms": 500}
    lamp = {"name": "/lit", "type": FLAG, "max_age_ms": PATIENT_MS}
    settings = base(own_peer.python, rest=None) | {"services": {"arm.dock": dock}}

    async def come_and_go():
        while True:
            own_peer.post("publish", "/lit", FLAG, {})
            await trio.sleep(1.5)
            own_peer.post("withdraw", "/lit")
            await trio.sleep(1.5)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(come_and_go)
        async with open_ros(settings | {"topics": {"lit": lamp}}, cleanup_ms=500) as host:
            child = rclpy_child()
            assert (await host.runtime.run(workflow(step("dock", "arm.dock")))).error.unconfirmed
            run = host.runtime.start(DRIVE)
            await flaky.sees("executing")
            await trio.sleep(0.3)
            with frozen(flaky.process):
                spoil_discovery(flaky)
                assert (await run.result()).error.unconfirmed
            await flaky.sees("cancel")
            await trio.sleep(7)
            assert child.is_running()
            own_peer.do("release")
            await eventually(lambda: not child.is_running())
            flaky.do("end_the_cancelled", "/drive")
            await eventually(lambda: not quarantined(host.runtime))
        nursery.cancel_scope.cancel()


async def test_the_next_child_knows_the_goals_of_a_server_that_is_still_away(own_peer, flaky):
    own_peer.do("stream_odometry", 50)
    flaky.do("serve", "/drive", FIBONACCI)
    async with open_ros(base(own_peer.python, {"settle_ms": 500}) | {"connect_ms": 8000}) as host:
        flaky.do("send_as_another_client", "/drive")
        await flaky.sees("executing")
        await trio.sleep(0.3)
        with frozen(flaky.process):
            await trio.sleep(GONE_S)
            assert (await host.runtime.run(STOP)).error.unconfirmed
            rclpy_child().kill()
            await trio.sleep(LEARN_S)  # A child that is new trusts no absent server anyway.
            assert (await host.runtime.run(STOP)).error.unconfirmed
        await flaky.sees("cancel")
