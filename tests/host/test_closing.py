"""However the host is left, the runs are stopped by the protocol first, and in order."""

from contextlib import asynccontextmanager

import pytest
import trio
from msgspec.structs import replace

import roboarc
from roboarc.assembly import open_host
from tests.helpers.fake_robot import NEVER, FakeRobot, Script
from tests.helpers.workflows import ensure, step, workflow

DRIVE = workflow(ensure("tidy", step("drive", "move.base"), step("stow", "move.arm")))


def assert_stopped_by_the_protocol(robot, run):
    assert robot["drive"].called("request_cancel") == [1]
    assert (run.state, robot.started, trio.current_time()) == ("canceled", ["drive", "stow"], 2.5)


@pytest.fixture
def robot():
    return FakeRobot(drive=Script(work_s=9, stop_s=0.5))


async def test_leaving_the_block(robot, autojump_clock):
    async with robot.open() as runtime:
        run = runtime.start(DRIVE)
        await trio.sleep(1)
    assert_stopped_by_the_protocol(robot, run)
    with pytest.raises(roboarc.Stopped):
        runtime.start(DRIVE)


async def test_the_callers_own_cancel_scope(robot, autojump_clock):
    with trio.move_on_after(1) as scope:
        async with robot.open() as runtime:
            run = runtime.start(DRIVE)
            await trio.sleep_forever()
    assert scope.cancelled_caught
    assert_stopped_by_the_protocol(robot, run)


async def test_giving_up_on_runtime_run(robot, autojump_clock):
    async with robot.open() as runtime:
        with trio.move_on_after(1):
            await runtime.run(DRIVE)
        (run,) = runtime.list_runs()
        await run.result()
    assert_stopped_by_the_protocol(robot, run)


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
async def test_an_exception_in_the_block_comes_out_as_itself(robot, error, autojump_clock):
    with pytest.raises(error):  # noqa: PT012
        async with robot.open() as runtime:
            run = runtime.start(DRIVE)
            await trio.sleep(1)
            raise error
    assert_stopped_by_the_protocol(robot, run)


async def test_a_crash_in_a_part_leaves_the_others_to_see_the_end(robot, autojump_clock):
    closed = []

    def layer(name, crashes=False):
        async def crash():
            await trio.sleep(1)
            raise ZeroDivisionError

        @asynccontextmanager
        async def part(_):
            async with trio.open_nursery() as nursery:
                if crashes:
                    nursery.start_soon(crash)
                yield roboarc.Robot(handlers)
                await trio.lowlevel.checkpoint()
                closed.append((name, run.state))

        return part

    async with robot.profile.open(None) as opened:
        handlers = opened.handlers
    profile = replace(robot.profile, open=layer("robot"))
    parts = [layer("trace"), layer("server", crashes=True), layer("bus")]
    with pytest.raises(ZeroDivisionError):  # noqa: PT012
        async with open_host(profile, parts=parts) as host:
            robot.runtime = host.runtime
            run = host.runtime.start(DRIVE)
            await trio.sleep_forever()
    assert_stopped_by_the_protocol(robot, run)
    assert closed == [("bus", "canceled"), ("trace", "canceled"), ("robot", "canceled")]


async def test_closing_waits_one_cleanup_deadline_for_detached_work(autojump_clock):
    async with FakeRobot(drive=Script(start_s=NEVER)).open() as runtime:
        runtime.start(workflow(step("drive", "move.base")))
        await trio.sleep(1)
    assert trio.current_time() == 5


async def test_a_profile_that_needs_a_connection_is_refused_in_virtual_time(robot, autojump_clock):
    with pytest.raises(roboarc.RoboArcError, match="cannot run in virtual time"):
        async with roboarc.open_runtime(replace(robot.profile, virtual_time=False)):
            pass
