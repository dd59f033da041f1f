"""A run is `paused` only once it has been seen to stand still."""

import pytest
import trio

from roboarc import Stopped
from tests.helpers.fake_robot import NEVER, FakeRobot, Script
from tests.helpers.workflows import ensure, events_of, group, node, sequence, step, wait, workflow
from tests.senses.robots import DOOR_SHUT, SensingRobot, guard

DRIVE = step("drive", "move.base")  # Resumable, as the arm's move is not.
POUR = step("pour", "move.arm")


async def pause_after(seconds, run):
    """Returns how long it took to be paused, or to end."""
    await trio.sleep(seconds)
    asked = trio.current_time()
    assert run.pause()
    async for event in run.stream(after_seq=run.last_seq - 1):
        if event.type in ("run.paused", "run.finished"):
            break
    return round(trio.current_time() - asked, 6)


async def test_a_resumable_step_is_stopped_and_called_again(autojump_clock):
    robot = FakeRobot(drive=Script(work_s=4, stop_s=0.5))
    async with robot.open() as runtime:
        run = runtime.start(workflow(DRIVE))
        assert await pause_after(1, run) == 0.5
        await trio.sleep(60)  # Far past the step's own deadline.
        assert (run.state, run.pause(), run.continue_("Ada")) == ("paused", False, True)
        assert (await run.result()).state == "succeeded"
        events = [event.type for event in await events_of(run)]
    assert robot.started == ["drive", "drive"]
    assert events[2:-2] == [
        *("run.pausing", "node.cancel_requested", "node.paused"),
        *("run.paused", "run.continued", "node.continued"),
    ]


async def test_any_other_step_runs_to_its_end_and_its_cleanup_waits(autojump_clock):
    robot = FakeRobot(pour=Script(work_s=3))
    root = sequence(ensure("tidy", POUR, DRIVE), step("next", "move.head"))
    async with robot.open() as runtime:
        run = runtime.start(workflow(root))
        assert await pause_after(1, run) == 2
        await trio.sleep(60)  # Far past the cleanup's deadline.
        assert (robot.started, robot["pour"].calls) == (["pour"], [])
        run.continue_()
        assert (await run.result()).state == "succeeded"
    assert robot.started == ["pour", "drive", "next"]


async def test_a_guard_that_trips_in_a_pause_runs_only_the_cleanups_stops(autojump_clock):
    robot = SensingRobot(drive=Script(work_s=9))
    cleanup = group("leave", "sequence", step("dock", "move.base"), step("brake", "stop.base"))
    async with robot.open() as runtime:
        run = runtime.start(workflow(ensure("tidy", guard("g", DOOR_SHUT, DRIVE), cleanup)))
        await pause_after(1, run)
        robot.site.sense(door_open=True)
        await trio.sleep(60)
        assert (run.state, robot.started) == ("paused", ["drive", "brake"])
        run.continue_()
        assert (await run.result()).error.code == "guard_tripped"
    assert robot.started == ["drive", "brake", "dock", "brake"]


async def test_a_pause_stops_a_cleanup_that_is_driving(autojump_clock):
    robot = FakeRobot(drive=Script(work_s=3))
    async with robot.open() as runtime:
        run = runtime.start(workflow(ensure("tidy", wait("work", 0), DRIVE)))
        assert await pause_after(1, run) == 0.1
        await trio.sleep(60)
        run.continue_()
        assert (await run.result()).state == "succeeded"
    assert robot.started == ["drive", "drive"]


async def test_a_pause_that_comes_just_after_a_cancel_cuts_the_cleanup(autojump_clock):
    robot = FakeRobot(drive=Script(work_s=9))
    async with robot.open() as runtime:
        run = runtime.start(workflow(ensure("tidy", DRIVE, POUR)))
        await trio.sleep(1)
        assert (run.cancel(), run.pause()) == (True, False)
        assert ((await run.result()).state, robot.started) == ("canceled", ["drive"])


async def test_a_cleanup_does_not_keep_an_unconfirmed_run_waiting_as_paused(autojump_clock):
    robot = FakeRobot(drive=Script(work_s=9, stop_s=NEVER))
    async with robot.open() as runtime:
        run = runtime.start(workflow(ensure("tidy", DRIVE, POUR)))
        await pause_after(1, run)
        assert (run.outcome.error.unconfirmed, robot.started) == (True, ["drive"])


@pytest.mark.parametrize("version", [1, 3])
@pytest.mark.parametrize("cancelled", [False, True], ids=["in its last step", "then cancelled"])
async def test_what_waits_behind_a_paused_run_is_paused_when_that_ends(
    version, cancelled, autojump_clock
):
    robot = FakeRobot(pour=Script(work_s=3))
    async with robot.open() as runtime:
        run = runtime.start(workflow(POUR, version))
        await trio.sleep(0.5)
        behind = runtime.start(workflow(step("next", "move.arm"), version))
        await trio.sleep(0.5)
        run.pause()
        if cancelled:
            run.cancel()
        await trio.sleep(60)
        assert (run.done, behind.state, robot.started) == (True, "paused", ["pour"])
        behind.continue_()
        assert (await behind.result()).state == "succeeded"


async def test_a_continue_that_was_sent_before_the_latest_pause_is_refused(autojump_clock):
    async with FakeRobot(drive=Script(work_s=9)).open() as runtime:
        run = runtime.start(workflow(DRIVE))
        await pause_after(1, run)
        seen = runtime.status().ts
        run.pause("Grace")
        with pytest.raises(Stopped, match="before the latest stop or pause"):
            run.continue_("Ada", seen=seen)
        assert run.continue_("Ada", seen=runtime.status().ts)


async def test_a_stop_that_is_not_confirmed_ends_the_run_and_is_never_paused(autojump_clock):
    async with FakeRobot(drive=Script(work_s=9, stop_s=NEVER)).open() as runtime:
        run = runtime.start(workflow(DRIVE))
        assert await pause_after(1, run) == 2
        assert run.outcome.error.unconfirmed


async def test_waits_and_timeouts_stand_still(autojump_clock):
    root = node(
        "limit", "timeout", timeout_ms=5000, child=sequence(wait("a", 3000), wait("b", 3000))
    )
    async with FakeRobot().open() as runtime:
        run = runtime.start(workflow(root))
        assert await pause_after(1, run) == 0
        await trio.sleep(100)
        run.continue_()
        assert ((await run.result()).state, trio.current_time()) == ("timed_out", 105)


async def test_a_timeout_still_bounds_the_step_that_a_pause_waits_for(autojump_clock):
    async with FakeRobot(pour=Script(work_s=9)).open() as runtime:
        run = runtime.start(workflow(node("limit", "timeout", timeout_ms=2000, child=POUR)))
        await pause_after(1, run)
        assert run.state == "timed_out"


async def test_the_pause_waits_for_every_branch_but_not_for_a_losers_cleanup(autojump_clock):
    robot = FakeRobot(drive=Script(work_s=9), pour=Script(work_s=2))
    race = group("race", "race", ensure("tidy", DRIVE, step("nod", "move.head")), POUR)
    async with robot.open() as runtime:
        run = runtime.start(workflow(sequence(race, wait("after", 1))))
        assert await pause_after(1, run) == 1
    assert "nod" not in robot.started  # Not at the host's exit either.


async def test_a_cancel_and_a_lease_end_a_paused_run_and_move_nothing(autojump_clock):
    robot = FakeRobot(drive=Script(work_s=9))
    tidy = workflow(ensure("tidy", DRIVE, POUR))
    async with robot.open() as runtime:
        run = runtime.start(tidy)
        await pause_after(1, run)
        assert run.cancel()
        assert ((await run.result()).state, robot.started) == ("canceled", ["drive"])
        run = runtime.start(tidy, lease_ms=5000)
        await pause_after(1, run)
        assert (await run.result()).state == "canceled"


async def test_a_paused_run_keeps_the_resource_that_it_held(autojump_clock):
    robot = FakeRobot(drive=Script(work_s=3))
    async with robot.open() as runtime:
        run = runtime.start(workflow(DRIVE, version=2))
        await pause_after(1, run)
        runtime.start(workflow(step("other", "move.base"), version=2))
        await trio.sleep(2)
        run.continue_()
        await runtime.idle()
    assert robot.started == ["drive", "drive", "other"]


async def test_a_step_that_still_waits_for_its_resource_is_not_called(autojump_clock):
    robot = FakeRobot(first=Script(work_s=3))
    async with robot.open() as runtime:
        runtime.start(workflow(step("first", "move.arm"), version=2))
        run = runtime.start(workflow(POUR, version=2))
        assert await pause_after(1, run) == 0
        await trio.sleep(30)
        assert robot.started == ["first"]
        run.continue_()
        assert (await run.result()).state == "succeeded"


async def test_another_runs_cleanup_does_not_take_what_a_paused_run_held(autojump_clock):
    robot = FakeRobot(pour=Script(work_s=3))
    async with robot.open() as runtime:
        run = runtime.start(workflow(POUR, version=2))
        await trio.sleep(0.5)
        other = runtime.start(
            workflow(ensure("tidy", wait("work", 0), step("stow", "move.arm")), version=2)
        )
        await pause_after(0.5, run)
        await trio.sleep(60)
        assert (other.state, robot.started) == ("paused", ["pour"])
