import signal

import pytest
import trio

from roboarc import RoboArcError, State
from tests.helpers.support import free_port
from tests.profiles.robots import arm_step, open_reachy, outcome, until

FORWARD = [-90, 0, 0, 0, 0, 0, 0]


async def start_moving(host, capability):
    def height():
        return host.robot.scene.locate()["bodies"]["left_hand"]["position"][2]

    run, start = host.runtime.start(arm_step(capability, "left", FORWARD, 3000)), height()
    await until(lambda: height() > start + 0.005)
    return run


def assert_unconfirmed(host, result):
    assert result.state is State.FAILED
    assert result.error.details["stop_confirmed"] is False
    assert host.arbiter.is_quarantined("left_arm")
    assert not host.arbiter.is_quarantined("right_arm")


@pytest.mark.parametrize("capability", ["goto", "pose_joints"])
async def test_an_endpoint_that_is_killed_in_mid_motion_quarantines_the_arm(start_sim, capability):
    process, port = start_sim()
    async with open_reachy(port) as host:
        run = await start_moving(host, capability)
        process.kill()
        assert_unconfirmed(host, await run.result())

        with pytest.raises(RoboArcError, match="'left_arm' is quarantined"):
            await outcome(host, arm_step("goto", "left", FORWARD, 100))
        right = await outcome(host, arm_step("goto", "right", FORWARD, 100))
        assert right.error.details == {"reason": "unreachable"}
        assert not host.arbiter.is_quarantined("right_arm")


async def test_a_frozen_endpoint_quarantines_the_arm_and_is_found_again_once_it_thaws(start_sim):
    process, port = start_sim()
    async with open_reachy(port, link_timeout_ms=3000) as host:
        run = await start_moving(host, "goto")
        process.send_signal(signal.SIGSTOP)
        result = await run.result()
        assert_unconfirmed(host, result)
        assert f"127.0.0.1:{port} did not answer within 3 s" in result.error.message

        process.send_signal(signal.SIGCONT)
        right = await outcome(host, arm_step("goto", "right", [-10, 0, 0, 0, 0, 0, 0], 100))
        assert right.state is State.SUCCEEDED
        assert host.arbiter.is_quarantined("left_arm")


async def test_a_cancel_that_a_frozen_endpoint_never_answers_is_not_a_stop(start_sim):
    process, port = start_sim()
    async with open_reachy(port, cleanup_ms=100) as host:
        run = await start_moving(host, "goto")
        process.send_signal(signal.SIGSTOP)
        run.cancel()
        result = await run.result()
        assert_unconfirmed(host, result)
        assert result.error.code == "cancellation_incomplete"

        process.send_signal(signal.SIGCONT)  # The cancel now gets through, and rest is seen.
        await until(lambda: not host.arbiter.is_quarantined("left_arm"))


async def test_a_named_endpoint_that_is_absent_is_an_error_and_not_a_simulation(endpoint):
    port = free_port()
    with pytest.raises(RoboArcError, match=f"127.0.0.1:{port} does not answer. Check REACHY_HOST"):
        async with open_reachy(port):
            pass


async def test_a_listener_that_never_speaks_cannot_hang_the_opening(endpoint):
    [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
    async with listener:
        with pytest.raises(RoboArcError, match=r"did not answer within 0\.5 s"):
            async with open_reachy(listener.socket.getsockname()[1], link_timeout_ms=100):
                pass


async def test_an_endpoint_on_loopback_is_reached_past_a_proxy(endpoint, proxy):
    async with open_reachy(endpoint.port):
        assert proxy == []
