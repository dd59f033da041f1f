import pytest
import trio
from msgspec.structs import replace

import roboarc
from roboarc.assembly import open_host
from roboarc.store import offline
from roboarc.store.options import StoreOptions
from roboarc.store.queries import batches, run_by_id, summary_of
from tests.helpers.fake_robot import NEVER, FakeRobot, Script
from tests.helpers.support import call
from tests.helpers.workflows import cancel_after, events_of, object_of, quarantined, step, workflow
from tests.store.crashing import LONG_MOVE, MOVE, as_if_killed, slow_robot


def stored(store, run):
    with offline.reader(store) as db:
        return summary_of(db, run_by_id(db, run.run_id))


async def crash_with_a_queue(store, *places):
    async with slow_robot().open(store=store) as runtime:
        runs = [runtime.start(LONG_MOVE)]
        runs += [runtime.start(MOVE, **place) for place in places]
        return await as_if_killed(store), runs


async def test_a_crash_in_mid_move_latches_quarantines_and_interrupts(store, autojump_clock):
    crashed, (moving,) = await crash_with_a_queue(store)
    robot = FakeRobot(**{"stop.base": Script(ends_as="failure")})
    async with robot.open(store=crashed) as runtime:
        assert (await runtime.stop_verdict()).verdict == "unconfirmed"
        (base,) = (each for each in runtime.resources().resources if each.quarantine)
        assert (base.name, base.quarantine.code) == ("base", "host_crashed")
        with pytest.raises(roboarc.Stopped, match="ended uncleanly"):
            runtime.start(MOVE)
        runtime.resume()
        with pytest.raises(roboarc.Stopped, match="'base' is quarantined"):
            runtime.start(MOVE)
    summary = stored(crashed, moving)
    assert (summary.state, summary.error.code) == ("failed", "interrupted")
    assert summary.error.unconfirmed
    assert not robot.started


async def test_queued_runs_come_back_paused_and_keep_their_places(store, autojump_clock):
    crashed, (_, first, second, urgent) = await crash_with_a_queue(store, {}, {}, {"priority": 5})
    robot = slow_robot()
    async with robot.open(store=crashed) as runtime:
        back = [runtime.get_run(run.run_id) for run in (second, first, urgent)]
        with pytest.raises(roboarc.Stopped):
            back[0].continue_()
        runtime.release("base")
        runtime.resume()
        await trio.sleep(3600)
        assert [run.state for run in back] == ["paused"] * 3
        assert not robot.started

        ahead, newcomer = (runtime.start(each) for each in (LONG_MOVE, MOVE))
        assert all(run.continue_() for run in back)
        await runtime.idle()
    order = [run.run_id for run in (ahead, urgent, first, second, newcomer)]
    assert [motion.run_id for motion in robot.motions if not motion.is_stop] == order
    events = await events_of(back[1])
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    kinds = ["run.started", "run.paused", "run.continued", "run.admitted"]
    assert [event.type for event in events[:4]] == kinds
    with offline.reader(crashed) as db:
        number = run_by_id(db, first.run_id).number
        assert sum(map(len, batches(db, number))) == len(events)
    assert stored(crashed, first).state == "succeeded"


async def test_the_queue_waits_through_later_hosts_until_a_person_cancels_it(store, autojump_clock):
    crashed, (_, queued) = await crash_with_a_queue(store, {})
    async with open_host(FakeRobot().profile, store=StoreOptions(path=crashed)) as host:
        host.arbiter.latch("SIGTERM", "process")
        left = host.runtime.get_run(queued.run_id)
    assert not left.cancel()
    assert stored(crashed, queued).state == "paused"
    async with FakeRobot().open(store=crashed) as runtime:
        runtime.stop_all()
        assert runtime.get_run(queued.run_id).cancel()
        assert (await runtime.get_run(queued.run_id).result()).state == "canceled"
    assert stored(crashed, queued).state == "canceled"


async def test_a_queued_run_with_a_lease_does_not_come_back_without_it(store, autojump_clock):
    crashed, (_, leased) = await crash_with_a_queue(store, {"lease_ms": 5000})
    async with FakeRobot().open(store=crashed) as runtime:
        assert not runtime.list_runs()
    assert stored(crashed, leased).error.code == "interrupted"


async def test_a_queued_run_that_the_next_robot_cannot_do_stays_paused_and_is_named(
    store, autojump_clock
):
    crashed, (_, queued) = await crash_with_a_queue(store, {})
    robot = FakeRobot()
    robot.profile = replace(robot.profile, capabilities=robot.profile.capabilities[:1])
    async with open_host(robot.profile, store=StoreOptions(path=crashed)) as host:
        notices = [it.payload.decode() for it in host.log.notices.cursor().read_nowait().entries]
        assert any(queued.run_id in each and "move.base" in each for each in notices)
        host.runtime.resume()
        with pytest.raises(roboarc.Stopped, match=r"no capability 'move\.base'"):
            host.runtime.get_run(queued.run_id).continue_()
    async with FakeRobot().open(store=crashed) as runtime:
        runtime.release("base")
        (run,) = runtime.active_runs()
        assert run.continue_()
        assert (await run.result()).state == "succeeded"


async def test_a_run_that_was_paused_in_mid_move_is_interrupted_and_not_put_back(
    store, autojump_clock
):
    async with slow_robot().open(store=store) as runtime:
        run = runtime.start(LONG_MOVE)
        await trio.sleep(1)
        run.pause()
        crashed = await as_if_killed(store)
        assert run.state == "paused"
    async with FakeRobot().open(store=crashed) as runtime:
        assert not runtime.list_runs()
        assert not quarantined(runtime)  # Its stop was seen.
    assert stored(crashed, run).error.code == "interrupted"


async def test_a_quarantine_and_a_persons_latch_outlive_a_clean_exit(store, autojump_clock):
    scripts = {"go": Script(work_s=NEVER, stop_s=NEVER), "stop.base": Script(ends_as="failure")}
    async with FakeRobot(**scripts).open(store=store) as runtime:
        await cancel_after(1, runtime.start(MOVE))
        runtime.stop_all("Ada")
    async with FakeRobot(**scripts).open(store=store) as runtime:
        assert quarantined(runtime) == ["base"]
        with pytest.raises(roboarc.Stopped):
            runtime.start(MOVE)

    assert f"roboarc resume --store {store}" in call("release", "base", "--store", store).stdout
    assert call("resume", "--store", store).exit_code == 0
    async with FakeRobot().open(store=store) as runtime:
        assert (await runtime.run(MOVE)).state == "succeeded"
    report = call("report", "--store", store).stdout
    assert "stop-all by Ada" in report
    assert "at the command line" in report


async def test_a_clean_exit_leaves_the_next_host_free_and_the_queue_paused(store, autojump_clock):
    async with slow_robot().open(store=store) as runtime:
        runs = [runtime.start(LONG_MOVE) for _ in range(2)]
        await trio.sleep(1)
    async with FakeRobot().open(store=store) as runtime:
        assert (await runtime.run(workflow(step("go", "move.base")))).state == "succeeded"
    assert [stored(store, run).state for run in runs] == ["canceled", "paused"]
    assert stored(store, runs[0]).canceled_by == "host shutdown"
    with pytest.raises(roboarc.Stopped, match="paused for the next one"):
        await runs[1].result()


async def test_a_continue_that_was_pressed_at_an_earlier_host_starts_nothing(store, autojump_clock):
    crashed, (_, queued) = await crash_with_a_queue(store, {})
    async with FakeRobot().open(store=crashed) as runtime:
        await runtime.stop_verdict()
        runtime.resume()
        seen = runtime.status().ts
        runtime.get_run(queued.run_id).pause()
        await trio.sleep(1)
    async with FakeRobot().open(store=crashed) as runtime:
        with pytest.raises(roboarc.Stopped, match="before the latest stop or pause"):
            runtime.get_run(queued.run_id).continue_(seen=seen)
        assert runtime.get_run(queued.run_id).continue_(seen=runtime.status().ts)


async def test_what_python_lets_a_caller_pass_never_damages_the_store(store, autojump_clock):
    """The API does not check these types, and the events repeat them as they were given."""
    failing = workflow(step("go", "move.base"), inputs={"error": object_of(a="string")})
    async with slow_robot().open(store=store) as runtime:
        leased = runtime.start(failing, {"error": {"a": "b"}}, lease_ms=30 * 1000.0)
        assert (await leased.result()).state == "succeeded"
        runtime.start(LONG_MOVE)
        odd = runtime.start(MOVE, priority=0.5, started_by=7)
        odd.pause(by=7)
        runtime.start(MOVE, lease_ms=10**18)
        crashed = await as_if_killed(store)
    async with slow_robot().open(store=crashed) as runtime:
        assert [(run.run_id, run.state) for run in runtime.list_runs()] == [(odd.run_id, "paused")]
