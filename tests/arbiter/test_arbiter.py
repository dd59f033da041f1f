"""Resources, quarantine and stop-all, as steps meet them."""

import pytest
import trio

import roboarc
from tests.helpers.fake_robot import NEVER, FakeRobot, Script
from tests.helpers.workflows import cancel_after, events_of, quarantined, sequence, step, workflow

STUCK = Script(work_s=NEVER, stop_s=NEVER)


def move(node_id, resource="base", **options):
    """Return a workflow that keeps nothing, so that its step claims the resource by itself."""
    return workflow(step(node_id, f"move.{resource}", **options), holds=[])


BRAKE = workflow(step("brake", "stop.base"), version=2)


async def test_runs_take_turns_on_a_resource_in_the_order_they_asked(autojump_clock):
    robot = FakeRobot()
    async with robot.open() as runtime:
        runs = []
        for name in "abc":
            runs.append(runtime.start(move(name)))
            await trio.sleep(0.125)
        assert runtime.resources().resources[1].owner.run_id == runs[0].run_id
        await runtime.idle()
        (waiting,) = (event.data for event in await events_of(runs[1]) if event.type == "log")
    assert [(motion.node_id, motion.began_at) for motion in robot.motions] == [
        ("a", 0),
        ("b", 1),
        ("c", 2),
    ]
    assert waiting["message"] == "Waiting for base"
    assert waiting["fields"]["base"]["run_id"] == runs[0].run_id


async def test_a_waiting_node_stays_cancellable_and_under_its_own_deadline(autojump_clock):
    robot = FakeRobot(holder=Script(work_s=8))
    async with robot.open() as runtime:
        runtime.start(move("holder"))
        await trio.sleep(1)
        result, took = await cancel_after(1, runtime.start(move("impatient")))
        assert (result.state, took) == ("canceled", 0)
        result = await runtime.run(move("late", timeout_ms=500))
        assert (result.state, trio.current_time()) == ("timed_out", 2.5)
        await runtime.idle()
    assert robot.started == ["holder"]


async def test_after_an_unconfirmed_stop_nothing_moves_that_part_until_it_is_released(
    autojump_clock,
):
    robot = FakeRobot(stuck=STUCK)
    async with robot.open() as runtime:
        stuck = runtime.start(move("stuck"))
        await trio.sleep(0.5)
        queued = runtime.start(move("queued"))
        await cancel_after(0.5, stuck)
        refused = (await queued.result()).error
        assert refused.code == "resource_quarantined"
        assert "'stuck' was asked to stop" in refused.message
        with pytest.raises(roboarc.Stopped, match="'stuck' was asked to stop"):
            runtime.start(move("next"))
        assert (await runtime.run(move("nod", "head"))).state == "succeeded"
        assert robot.started == ["stuck", "nod"]

        assert runtime.release("base") is True
        assert runtime.release("base") is False
        assert (await runtime.run(move("next"))).state == "succeeded"
        assert stuck.state == "failed"


async def test_a_stop_capability_cancels_the_holders_run_and_never_waits_its_turn(autojump_clock):
    robot = FakeRobot(drive=Script(work_s=9, stop_s=0.25), brake=Script(work_s=0.5))
    async with robot.open() as runtime:
        driving = runtime.start(
            workflow(sequence(step("drive", "move.base"), step("on", "think")), version=2)
        )
        await trio.sleep(1)
        queued = runtime.start(move("queued"))
        await trio.sleep(1)
        assert (await runtime.run(BRAKE)).state == "succeeded"
        assert driving.state == "canceled"
        await trio.sleep(1)
        queued.continue_()
        await queued.result()
    assert (robot["brake"].began_at, robot["queued"].began_at) == (2, 3.5)
    assert "on" not in robot.started


@pytest.mark.parametrize(("ends_as", "left"), [("success", []), ("failure", ["base"])])
async def test_only_a_successful_stop_capability_lifts_a_quarantine(ends_as, left, autojump_clock):
    async with FakeRobot(stuck=STUCK, brake=Script(ends_as=ends_as)).open() as runtime:
        await cancel_after(1, runtime.start(move("stuck")))
        await runtime.run(BRAKE)
        assert quarantined(runtime) == left


async def test_a_late_confirmation_lifts_only_its_own_quarantine(autojump_clock):
    async with roboarc.open_runtime("mock") as runtime:
        slow = workflow(step("slow", "demo.move", duration_ms=60_000, stop_ms=10_000))
        await cancel_after(1, runtime.start(slow))  # At rest at 11 s.
        runtime.release("base")
        await cancel_after(1, runtime.start(slow))  # At rest at 14 s.
        await trio.sleep_until(12)
        assert quarantined(runtime) == ["base"]
        await trio.sleep_until(14.5)
        assert quarantined(runtime) == []


async def test_stop_all_cancels_every_run_and_latches(autojump_clock):
    async with FakeRobot().open() as runtime:
        runs = [runtime.start(move("drive")), runtime.start(move("nod", "head"))]
        await trio.sleep(0.5)
        runtime.stop_all()
        assert [(await run.result()).state for run in runs] == ["canceled", "canceled"]
        assert runtime.resources().stopped
        with pytest.raises(roboarc.Stopped):
            runtime.start(move("drive"))
        assert (await runtime.run(BRAKE)).state == "succeeded"
        runtime.resume()
        assert (await runtime.run(move("drive"))).state == "succeeded"
