import numpy as np
import pytest
import trio

from roboarc import State
from tests.helpers.support import require_reachy2_sdk
from tests.helpers.workflows import one_step, quarantined
from tests.profiles.robots import arm_step, open_reachy, outcome, until

require_reachy2_sdk()

from roboarc_profiles.reachy2.endpoint import server  # noqa: E402
from tests.profiles.reachy2.arms import (  # noqa: E402
    FORWARD,
    add_noise,
    angles,
    freeze_joints,
    round_readings,
    turn_off,
    until_moving,
)

STOP = one_step("reachy.stop")


def send_as_another_client(endpoint, side, target=FORWARD, duration_s=20):
    with endpoint.world.up_to_date():
        return endpoint.world.queue_goto(side, np.radians(target), duration_s, float)


async def test_it_ends_other_clients_gotos_and_powers_nothing(endpoint):
    turn_off(endpoint, "right")
    async with open_reachy(endpoint.port) as host:
        await until(lambda: host.senses.value("left_arm_moves") is False)
        gotos = [send_as_another_client(endpoint, "left") for _ in range(2)]
        await until(lambda: host.senses.value("left_arm_moves"))
        assert (await outcome(host, STOP)).state is State.SUCCEEDED
        assert host.senses.value("left_arm_moves") is False
        stopped_at = angles(endpoint, "left")
        await trio.sleep(0.3)
    assert angles(endpoint, "left") == pytest.approx(stopped_at, abs=0.2)
    assert [goto.status.name for goto in gotos] == ["CANCELED"] * 2
    assert not endpoint.world.arms["right"].is_on


@pytest.mark.parametrize("trouble", ["shakes", "frozen", "keeps its goto"])
async def test_it_does_not_succeed_without_measured_rest(endpoint, monkeypatch, trouble):
    if trouble == "shakes":
        add_noise(endpoint, "left", 2)
    elif trouble == "frozen":
        monkeypatch.setattr(server, "CORE_MODE", "REAL")
        add_noise(endpoint, "right", 0.01)
        freeze_joints(endpoint, "left")
    else:
        monkeypatch.setattr(endpoint.world.arms["left"], "cancel", lambda goto: None)
        send_as_another_client(endpoint, "left", target=[0] * 7, duration_s=600)
    async with open_reachy(endpoint.port, settings={"allow_real_robot": True}) as host:
        stop = host.runtime.start(STOP)
        await trio.sleep(1.2)  # Three times as long as it takes to see rest.
        stop.cancel()
        assert (await stop.result()).error.unconfirmed


async def test_it_does_not_believe_a_simulator_whose_readings_missed_a_motion(endpoint):
    round_readings(endpoint, "left")
    async with open_reachy(endpoint.port, cleanup_ms=1000) as host:
        freeze_joints(endpoint, "left")
        run = host.runtime.start(arm_step("goto", "left", FORWARD, 5000))
        await until(lambda: angles(endpoint, "left")[0] < -5)
        run.cancel()
        await run.result()
        stop = host.runtime.start(STOP)
        await until(lambda: host.senses.value("left_arm_moves") is None)
        assert not stop.done or stop.state is State.FAILED
        assert "left_arm" in quarantined(host.runtime)


async def test_the_arms_are_unknown_after_a_lost_link_until_a_stop_finds_them(start_sim):
    process, port = start_sim()
    async with open_reachy(port) as host:
        await until(lambda: host.senses.value("right_arm_moves") is False)
        process.kill()
        await until(lambda: host.senses.value("right_arm_moves") is None)
        assert (await outcome(host, STOP)).error.unconfirmed
        await trio.to_thread.run_sync(start_sim, port)
        assert (await outcome(host, STOP)).state is State.SUCCEEDED
        assert (host.senses.value("right_arm_moves"), quarantined(host.runtime)) == (False, [])


async def test_a_stop_all_ends_our_stream_and_another_clients_goto(endpoint):
    async with open_reachy(endpoint.port) as host:
        goto = send_as_another_client(endpoint, "right")
        run = host.runtime.start(arm_step("pose_joints", "left", FORWARD, 10_000))
        await until_moving(endpoint, "left")
        host.runtime.stop_all()
        assert (await host.runtime.stop_verdict()).verdict == "confirmed"
        assert (run.state, goto.status.name) == (State.CANCELED, "CANCELED")

        send_as_another_client(endpoint, "right")
        await until(lambda: host.runtime.status().verdict != "confirmed")
