from contextlib import ExitStack

import pytest
import trio

from roboarc import RoboArcError, State
from tests.helpers.support import read_all, require_reachy2_sdk
from tests.profiles.robots import arm_step, open_reachy, outcome, until

require_reachy2_sdk()

from roboarc_profiles.reachy2.endpoint import server  # noqa: E402
from roboarc_profiles.reachy2.endpoint.server import open_endpoint  # noqa: E402
from tests.profiles.reachy2.arms import NUDGE, add_noise, turn_off  # noqa: E402


@pytest.fixture
def limp():
    """An endpoint with both arms off."""
    with open_endpoint(0) as endpoint:
        yield endpoint


def powered(endpoint):
    return [side for side, arm in endpoint.world.arms.items() if arm.is_on]


def nudge(host):
    return outcome(host, arm_step("goto", "left", NUDGE, 100))


async def test_a_step_powers_its_own_arm_and_keeps_the_speed_limit(limp):
    limp.world.arms["left"].speed_limit = 0.25
    async with open_reachy(limp.port) as host:
        assert powered(limp) == []
        assert (await nudge(host)).state is State.SUCCEEDED
    assert powered(limp) == ["left"]
    assert limp.world.arms["left"].speed_limit == 0.25


@pytest.mark.parametrize("mode", ["REAL", "NONE"])
async def test_a_robot_that_may_be_real_is_refused_untouched(limp, monkeypatch, mode):
    monkeypatch.setattr(server, "CORE_MODE", mode)
    with pytest.raises(RoboArcError, match="allow_real_robot = true"):
        async with open_reachy(limp.port):
            pass
    assert powered(limp) == []


@pytest.mark.parametrize(
    ("first", "second", "allowed", "reason"),
    [
        ("MUJOCO", "MUJOCO", False, None),
        ("MUJOCO", "REAL", False, "real_robot"),
        ("REAL", "REAL", True, "arm_off"),
    ],
)
async def test_after_a_lost_link_only_a_simulator_is_powered_again(
    monkeypatch, first, second, allowed, reason
):
    monkeypatch.setattr(server, "CORE_MODE", first)
    with ExitStack() as serving:
        endpoint = serving.enter_context(open_endpoint(0))
        add_noise(endpoint, "left", 0.01)
        async with open_reachy(endpoint.port, settings={"allow_real_robot": allowed}) as host:
            assert (await nudge(host)).state is State.SUCCEEDED
            serving.close()
            monkeypatch.setattr(server, "CORE_MODE", second)
            endpoint = serving.enter_context(open_endpoint(endpoint.port))
            for _ in range(2):
                error = (await nudge(host)).error
                assert (error and error.details["reason"]) == reason
    assert powered(endpoint) == ([] if reason else ["left"])


async def test_an_arm_that_was_switched_off_before_its_first_step_stays_off(endpoint):
    async with open_reachy(endpoint.port) as host:
        turn_off(endpoint, "left")
        await trio.sleep(0.2)  # For the stream to tell of it.
        assert (await nudge(host)).error.details == {"reason": "arm_off"}
    assert powered(endpoint) == ["right"]


async def test_a_cancel_while_an_arm_is_powered_sends_no_goto(limp):
    async with open_reachy(limp.port) as host:
        run = host.runtime.start(arm_step("goto", "left", NUDGE, 100))
        await until(lambda: powered(limp))
        run.cancel()
        assert (await run.result()).state is State.CANCELED
    assert limp.world.gotos == {}


async def test_a_real_robot_that_is_allowed_is_announced(limp, monkeypatch):
    monkeypatch.setattr(server, "CORE_MODE", "REAL")
    async with open_reachy(limp.port, settings={"allow_real_robot": True}) as host:
        entries = read_all(host.log)
    assert any(b"Steps will move a physical robot" in entry.payload for entry in entries)
    assert powered(limp) == []
