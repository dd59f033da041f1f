"""A mission goes on in the next host, after a crash or a clean exit."""

import shutil
import sqlite3
from contextlib import closing

import pytest
import trio

import roboarc
from roboarc.assembly import open_host
from roboarc.store.options import StoreOptions
from tests.helpers.porter import Porter, checkpoint, drive, errand, pour, rooms, round_of
from tests.helpers.workflows import ensure, events_of, quarantined, step
from tests.store.crashing import as_if_killed

ALL = {"done": ["a", "b", "c"]}
B, C = (["drive " + room, "pour " + room] for room in "bc")


async def killed_after(seconds, mission, store):
    async with Porter().open(store=store) as runtime:
        run = runtime.start(mission)
        await trio.sleep(seconds)
        return run.run_id, await as_if_killed(store)


async def vouch(runtime):
    await runtime.stop_verdict()
    for name in quarantined(runtime):
        runtime.release(name)
    runtime.resume()


@pytest.mark.parametrize("mission", [round_of(), round_of(rooms(drive(), pour()))])
async def test_a_crashed_run_has_its_outputs_and_is_taken_up_once(mission, store, autojump_clock):
    old, crashed = await killed_after(15, mission, store)
    robot = Porter()
    async with open_host(robot.profile, store=StoreOptions(path=crashed)) as host:
        result = (await host.history.snapshot(old)).result
        assert (result.error.code, result.output) == ("interrupted", {"done": ["a"]})
        with pytest.raises(roboarc.Stopped):
            await host.runtime.resubmit(old, remaining=True)
        await vouch(host.runtime)
        new = await host.runtime.resubmit(old, remaining=True)
        assert (await new.result()).output == ALL
    async with robot.open(store=crashed) as runtime:
        with pytest.raises(roboarc.RoboArcError, match=new.run_id):
            await runtime.resubmit(old, remaining=True)
    assert robot.calls == [*B, *C]


async def test_a_step_whose_end_was_not_seen_and_a_cleanup_may_be_half_done(store, autojump_clock):
    mission = round_of(ensure("tidy", rooms(checkpoint(), drive(), pour()), pour("stow", "rack")))
    old, crashed = await killed_after(22.5, mission, store)
    async with Porter().open(store=crashed) as runtime:
        plan = await runtime.remaining(old)
    assert [(it.node_id, it.state) for it in plan.unfinished] == [("stow", None), ("pour", None)]
    assert plan.choices == ["redo", "skip"]


@pytest.mark.parametrize("crashes", [False, True])
async def test_a_run_that_has_made_way_comes_back_paused_at_its_checkpoint(
    crashes, store, autojump_clock
):
    async with Porter().open(store=store) as runtime:
        away = runtime.start(round_of())
        await trio.sleep(15)
        runtime.start(errand())
        await trio.sleep(2)
        later = await as_if_killed(store) if crashes else store
    robot = Porter()
    async with robot.open(store=later):
        await trio.sleep(100)
    async with robot.open(store=later) as runtime:
        await vouch(runtime)
        (run,) = runtime.active_runs()
        assert (run.run_id, run.state, robot.calls) == (away.run_id, "paused", [])
        run.continue_()
        assert (await run.result()).output == ALL
        assert [event.seq for event in await events_of(run)] == list(range(1, run.last_seq + 1))
    assert robot.calls == [*B, *C]


async def test_after_part_of_a_store_is_lost_any_step_may_have_been_called(store, autojump_clock):
    old, crashed = await killed_after(1, round_of(), store)
    with closing(sqlite3.connect(crashed)) as db, closing(sqlite3.connect(store)) as copy:
        db.backup(copy)
    async with Porter().open(store=store) as runtime:
        plan = await runtime.remaining(old)
    assert ([it.node_id for it in plan.unfinished], plan.choices) == (["pour"], ["redo"])


async def test_a_host_that_lacks_a_runs_interlock_does_not_go_on_with_it(store, autojump_clock):
    async with Porter().open(store=store) as runtime:
        cancelled, waiting = runtime.start(round_of()), runtime.start(round_of())
        await trio.sleep(1)
    robot = Porter(interlocks=[])
    async with robot.open(store=store) as runtime:
        with pytest.raises(roboarc.RoboArcError, match="interlock 'door', which this host lacks"):
            await runtime.resubmit(cancelled.run_id, remaining=True)
        with pytest.raises(roboarc.Stopped, match="interlock 'door', which this host lacks"):
            runtime.get_run(waiting.run_id).continue_()
    assert not robot.calls


async def test_a_run_that_waited_in_a_backup_may_have_been_done_since(store, autojump_clock):
    backup = store.with_name("backup.db")
    async with Porter().open(store=store) as runtime:
        runtime.start(errand())
        waiting = runtime.start(round_of())
        await trio.sleep(1)
        with closing(sqlite3.connect(store)) as db, closing(sqlite3.connect(backup)) as copy:
            db.backup(copy)
        await waiting.result()
    shutil.copy(backup, store)
    async with Porter().open(store=store) as runtime:
        assert not runtime.active_runs()
        plan = await runtime.remaining(waiting.run_id)
    assert ([it.node_id for it in plan.unfinished], plan.choices) == (["pour"], ["redo"])


async def test_a_crash_ends_a_run_that_has_made_way_and_owes_a_stop(store, autojump_clock):
    mission = round_of(ensure("tidy", rooms(checkpoint(), drive(), pour()), step("shut", "shut")))
    async with Porter().open(store=store) as runtime:
        away = runtime.start(mission)
        await trio.sleep(15)
        runtime.start(errand())
        not_begun = runtime.start(mission)
        await trio.sleep(2)
        crashed = await as_if_killed(store)
    async with open_host(Porter().profile, store=StoreOptions(path=crashed)) as host:
        assert [run.run_id for run in host.runtime.active_runs()] == [not_begun.run_id]
        result = (await host.history.snapshot(away.run_id)).result
    assert (result.error.code, result.output) == ("interrupted", {"done": ["a"]})
