"""No parent hides a bad end, and no quarantine is lifted by what did not see rest."""

import asyncio

import pytest
import trio

import roboarc
from roboarc.support.clock import run_virtual
from tests.helpers.fake_robot import NEVER, FakeRobot, Script, capability, profile_with
from tests.helpers.workflows import (
    cancel_after,
    ensure,
    events_of,
    group,
    node,
    quarantined,
    sequence,
    step,
    wait,
    workflow,
)

DRIVE = step("drive", "move.base")
BRAKE = step("brake", "stop.base")
PARENTS = {
    "race": lambda child: group("parent", "race", child, wait("other", 500)),
    "parallel_all": lambda child: group("parent", "parallel_all", child, step("jam", "move.head")),
    "timeout": lambda child: node("parent", "timeout", timeout_ms=500, child=child),
}
JAM = Script(work_s=0.5, ends_as="failure")


@pytest.mark.parametrize("parent", PARENTS)
async def test_a_stop_that_fails_is_unconfirmed_under_any_parent(parent, autojump_clock):
    robot = FakeRobot(brake=JAM, jam=JAM)
    braked = PARENTS[parent](ensure("safely", DRIVE, BRAKE))
    async with robot.open() as runtime:
        result = await runtime.run(workflow(sequence(braked, step("next", "move.arm"))))
        assert (result.state, result.error.unconfirmed) == ("failed", True)
        assert quarantined(runtime) == ["base"]
    assert "next" not in robot.started


@pytest.mark.parametrize("parent", PARENTS)
async def test_a_failed_cleanup_outranks_whatever_cancelled_it(parent, autojump_clock):
    robot = FakeRobot(stow=JAM, jam=JAM)
    stowed = PARENTS[parent](ensure("tidy", DRIVE, step("stow", "move.arm")))
    async with robot.open() as runtime:
        result = await runtime.run(workflow(stowed))
    assert (result.state, result.error.code) == ("failed", "cleanup_failed")


@pytest.mark.parametrize("parent", ["parallel_all", "race"])
async def test_a_branch_that_fails_while_it_brakes_outranks_the_cancel(parent, autojump_clock):
    robot = FakeRobot(lift=Script(fails_braking=True, stop_s=0.5))
    async with robot.open() as runtime:
        run = runtime.start(workflow(group("both", parent, DRIVE, step("lift", "move.arm"))))
        result, _ = await cancel_after(0.25, run)
    assert (result.state, result.error.message) == ("failed", "the brake dropped the load")


async def test_a_stop_that_fails_late_leaves_the_quarantine(autojump_clock):
    async def slow_brake(args, context):
        await trio.sleep(5)
        return roboarc.CapabilityResult.failure("still rolling")

    profile = profile_with({capability("stop.base", ["base"], stops=True): slow_brake})
    async with roboarc.open_runtime(profile) as runtime:
        await runtime.run(workflow(step("brake", "stop.base", timeout_ms=500)))
        await trio.sleep(10)
        assert quarantined(runtime) == ["base"]


async def test_a_stop_does_not_vouch_for_a_goal_that_had_not_landed(autojump_clock):
    robot = FakeRobot(drive=Script(start_s=4, work_s=NEVER, stop_s=NEVER))
    async with robot.open() as runtime:
        await cancel_after(0.25, runtime.start(workflow(ensure("safely", DRIVE, BRAKE))))
        await trio.sleep(5)
        assert quarantined(runtime) == ["base"]
        await runtime.run(workflow(BRAKE))
        assert quarantined(runtime) == []


async def test_a_goal_that_lands_after_a_release_stops_the_new_owner(autojump_clock):
    robot = FakeRobot(drive=Script(start_s=4, work_s=NEVER, stop_s=NEVER), again=Script(work_s=8))
    async with robot.open() as runtime:
        await cancel_after(0.25, runtime.start(workflow(DRIVE)))
        runtime.release("base")
        second = await runtime.run(workflow(step("again", "move.base")))
        assert (second.state, quarantined(runtime)) == ("canceled", ["base"])


@pytest.mark.parametrize("seed", range(8))
def test_a_confirmation_in_detach_counts_on_every_schedule(seed):
    async def main():
        robot = FakeRobot(drive=Script(result_lag_s=NEVER, detach_confirms=True))
        async with robot.open() as runtime:
            result, _ = await cancel_after(0.5, runtime.start(workflow(DRIVE)))
            await trio.sleep(1)
            assert (result.error.unconfirmed, quarantined(runtime)) == (True, [])

    run_virtual(main, seed=seed)


@pytest.mark.parametrize("kind", [asyncio.CancelledError, SystemExit, KeyboardInterrupt])
@pytest.mark.parametrize("where", ["handler", "poll"])
async def test_any_exception_ends_only_its_own_step(kind, where):
    def poll(goal):
        raise kind("from the vendor's code")

    async def handler(args, context):
        poll(None)

    async def drive(args, context):
        with context.move_on_cancel():
            await trio.sleep_forever()
        return roboarc.CapabilityResult.canceled()

    blocking = roboarc.from_blocking(start=lambda args: 1, poll=poll, stop=lambda goal: None)
    handlers = {
        capability("move.base", ["base"]): drive,
        capability("move.arm", ["arm"]): handler if where == "handler" else blocking,
    }
    async with roboarc.open_runtime(profile_with(handlers)) as runtime:
        driving = runtime.start(workflow(DRIVE))
        lifting = runtime.start(workflow(step("lift", "move.arm")))
        error = (await lifting.result()).error
        assert (error.unconfirmed, error.details["exception_type"]) == (True, kind.__name__)
        (event,) = (each for each in await events_of(lifting) if each.type == "error")
        assert 'in poll\n    raise kind("from the' in event.data["details"]["traceback"]
        assert driving.state == "running"
    assert driving.state == "canceled"
