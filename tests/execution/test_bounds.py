"""Nothing that a workflow or an adapter does uses up the time or the memory that a stop needs."""

from contextlib import asynccontextmanager
from itertools import pairwise

import trio

import roboarc
from roboarc import CapabilityResult
from roboarc.execution import journal
from tests.helpers.fake_robot import FakeRobot, Script, capability, profile_with
from tests.helpers.workflows import cancel_after, ensure, group, node, step, wait, workflow


def loop(child, count=1000):
    return node("loop", "repeat", count=count, child=child)


async def test_a_profile_that_never_closes_is_cancelled(autojump_clock):
    @asynccontextmanager
    async def open_robot(site):
        yield roboarc.Robot({think: None})
        await trio.sleep_forever()

    think = capability("think", [])
    with trio.fail_after(60):
        async with roboarc.open_runtime(profile_with({think: None}, open=open_robot)):
            pass
    assert trio.current_time() == 5


async def test_a_blocking_goal_is_polled_only_until_its_quarantine_is_lifted(autojump_clock):
    polls = []
    endless = roboarc.from_blocking(start=lambda args: 1, poll=polls.append, stop=lambda goal: None)
    profile = profile_with({capability("move", ["base"]): endless})
    async with roboarc.open_runtime(profile) as runtime:
        await cancel_after(0.1, runtime.start(workflow(step("move", "move"))))
        polls.clear()
        await trio.sleep(1)
        assert polls
        runtime.release("base")
        await trio.sleep(0.1)
        polls.clear()
        await trio.sleep(1)
        assert not polls


async def test_one_pass_of_the_scheduler_runs_few_nodes_however_many_are_ready():
    wide = workflow(loop(group("all", "parallel_all", *(wait(f"w{n}", 0) for n in range(300)))))
    async with FakeRobot().open() as runtime:
        runs = [runtime.start(wide) for _ in range(5)]
        counts = []
        for _ in range(300):
            await trio.lowlevel.checkpoint()
            counts.append(sum(run.last_seq for run in runs))
            if counts[-1] > 5000:
                break
        runtime.stop_all()
    assert counts[-1] > 1000
    assert max(after - before for before, after in pairwise(counts)) < 300


async def test_all_active_runs_share_one_limit_which_spares_a_small_run(
    monkeypatch, autojump_clock
):
    async def talkative(args, context):
        context.log("info", "plenty", text="x" * 50_000)
        await trio.sleep(0.01)
        return CapabilityResult.failure("plenty", text="x" * 50_000)

    monkeypatch.setattr(journal, "MAX_ACTIVE_BYTES", 8 * 2**20)
    again = workflow(node("again", "retry", attempts=100, child=step("talk", "talk")))
    async with roboarc.open_runtime(profile_with({capability("talk", []): talkative})) as runtime:
        small = runtime.start(workflow(loop(wait("tick", 100), count=50)))
        large = [runtime.start(again) for _ in range(6)]
        await runtime.idle()
    assert "event_limit_reached" in {run.outcome.error.code for run in large}
    assert small.state == "succeeded"


async def test_a_cleanup_retries_although_its_run_is_at_the_limit(monkeypatch, autojump_clock):
    monkeypatch.setattr(journal, "MAX_RUN_BYTES", 20_000)
    robot = FakeRobot(stow=Script(ends_as="failure"))
    stow = node("insist", "retry", attempts=3, child=step("stow", "move.arm"))
    async with robot.open() as runtime:
        result = await runtime.run(workflow(ensure("tidy", loop(wait("tick", 0)), stow)))
    assert result.error.details["child"]["error"].code == "event_limit_reached"
    assert robot.started == ["stow"] * 3
