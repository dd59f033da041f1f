"""Missions take turns, and no run gets in between an `ensure`'s child and its cleanup."""

import pytest
import trio

import roboarc
from roboarc.support.clock import run_virtual
from tests.helpers.fake_robot import NEVER, FakeRobot, Script
from tests.helpers.workflows import cancel_after, ensure, events_of, sequence, step, wait, workflow


def delivery(name, version=3, resource="base", **top):
    there, back = (step(f"{name}-{leg}", f"move.{resource}") for leg in ("there", "back"))
    return workflow(sequence(there, wait("at-the-door", 20_000), back), version, **top)


def move(name, resource="base", version=3):
    return workflow(step(name, f"move.{resource}"), version)


@pytest.mark.parametrize("version", [1, 2, 3])
async def test_runs_of_any_version_run_whole_and_their_deadlines_wait(version, autojump_clock):
    robot = FakeRobot()
    async with robot.open() as runtime:
        first = runtime.start(delivery("a", version))
        await trio.sleep(1)
        second = runtime.start(delivery("b", version))
        assert (first.state, second.state) == ("running", "queued")
        assert (await second.result()).state == "succeeded"
        states = [(e.type, e.data["state"]) for e in await events_of(second) if not e.node_id]
    assert robot.started == ["a-there", "a-back", "b-there", "b-back"]
    assert states[:2] == [("run.started", "queued"), ("run.admitted", "running")]


async def test_a_higher_priority_goes_first_and_preempts_nothing(autojump_clock):
    robot = FakeRobot()
    async with robot.open() as runtime:
        for name, priority in ("a", 0), ("low", -1), ("b", 0), ("urgent", 5), ("c", 0):
            runtime.start(move(name), priority=priority)
        await runtime.idle()
    assert robot.started == ["a", "urgent", "b", "c", "low"]


async def test_a_wide_mission_is_not_starved_by_narrow_ones(autojump_clock):
    robot = FakeRobot()
    both = workflow(sequence(step("wide", "move.arm"), step("wide2", "move.base")))
    async with robot.open() as runtime:
        runs = [
            runtime.start(each) for each in (move("a"), both, move("b", "arm"), move("c", "head"))
        ]
        assert [run.state for run in runs] == ["running", "queued", "queued", "running"]
        await runtime.idle()
    assert robot.started[2:] == ["wide", "wide2", "b"]


async def test_what_holds_leaves_out_is_claimed_step_by_step(autojump_clock):
    robot = FakeRobot()
    both = workflow(sequence(step("wide", "move.arm"), step("wide2", "move.base")))
    async with robot.open() as runtime:
        runtime.start(delivery("a", holds=["arm"]))
        runtime.start(move("b"))
        runtime.start(both)  # It waits for the arm, and must not keep the base from its holder.
        await runtime.idle()
        assert {run.state for run in runtime.list_runs()} == {"succeeded"}
    assert robot.started == ["b", "a-there", "a-back", "wide", "wide2"]


async def test_a_run_keeps_its_resources_between_its_steps_and_in_a_pause(autojump_clock):
    async with FakeRobot().open() as runtime:
        run = runtime.start(delivery("a"))
        await trio.sleep(2)
        assert runtime.resources().resources[1].owner is None  # So behaviors may play.
        loose = workflow(step("b", "move.base"), holds=[])
        assert (await runtime.run(loose)).state == "timed_out"
        run.pause()
        assert [each.kept_by for each in runtime.resources().resources] == [None, run.run_id, None]
        await cancel_after(0, run)
        assert runtime.resources().resources[1].kept_by is None


async def test_a_queued_mission_can_be_cancelled(autojump_clock):
    robot = FakeRobot()
    async with robot.open() as runtime:
        runs = [runtime.start(move(name)) for name in "abc"]
        result, took = await cancel_after(0.5, runs[1])
        assert (result.state, took) == ("canceled", 0)
        await runtime.idle()
    assert robot.started == ["a", "c"]


async def test_a_quarantine_refuses_a_new_mission_and_pauses_a_queued_one(autojump_clock):
    robot = FakeRobot(a=Script(work_s=NEVER, stop_s=NEVER))
    async with robot.open() as runtime:
        stuck, second, third = (runtime.start(move(name)) for name in "abc")
        await cancel_after(1, stuck)
        assert (second.state, third.state) == ("paused", "paused")
        for refused in (lambda: runtime.start(move("d")), second.continue_):
            with pytest.raises(roboarc.Stopped, match="'base' is quarantined"):
                refused()
        assert (await runtime.run(workflow(step("brake", "stop.base")))).state == "succeeded"
        await trio.sleep(5)
        assert second.state == "paused"  # Nothing restarts by itself.
        assert second.continue_()
        assert (await second.result()).state == "succeeded"
    assert robot.started == ["a", "brake", "b"]


async def test_a_mission_is_refused_for_a_quarantine_on_what_it_only_holds(autojump_clock):
    async with FakeRobot(a=Script(work_s=NEVER, stop_s=NEVER)).open() as runtime:
        await cancel_after(1, runtime.start(move("a", "arm")))
        with pytest.raises(roboarc.Stopped, match="'arm' is quarantined"):
            runtime.start(delivery("b", holds=["arm", "base"]))


async def test_a_paused_mission_lets_others_by_and_keeps_its_place(autojump_clock):
    robot = FakeRobot()
    async with robot.open() as runtime:
        _, second, _, _ = (runtime.start(move(name)) for name in "abcd")
        second.pause()
        await trio.sleep(1.5)
        second.continue_()
        assert second.state == "queued"
        await runtime.idle()
    assert robot.started == ["a", "c", "b", "d"]


async def test_a_stop_cancels_the_mission_that_holds_its_resource(autojump_clock):
    async with FakeRobot().open() as runtime:
        mission = runtime.start(delivery("a"))
        await trio.sleep(2)
        await runtime.run(workflow(step("brake", "stop.base")))
        assert mission.state == "canceled"


async def test_a_stop_all_pauses_the_queue_even_if_it_is_resumed_at_once(autojump_clock):
    robot = FakeRobot()
    async with robot.open() as runtime:
        runs = [runtime.start(move(name)) for name in "abc"]
        await trio.sleep(0.5)
        runtime.stop_all()
        runtime.resume()
        await trio.sleep(60)
        assert [run.state for run in runs] == ["canceled", "paused", "paused"]
        assert all(run.continue_() for run in runs[1:])
        await runtime.idle()
    assert robot.started == ["a", "b", "c"]


@pytest.mark.parametrize("seed", range(6))
def test_runs_that_start_in_one_instant_go_in_that_order(seed):
    async def main():
        async with robot.open() as runtime:
            for name in "abcd":
                runtime.start(move(name, version=1))
            await runtime.idle()

    robot = FakeRobot()
    run_virtual(main, seed=seed)
    assert robot.started == list("abcd")


@pytest.mark.parametrize("working_on", ["base", "arm"])
async def test_a_cleanup_goes_before_a_run_that_came_while_it_braked(working_on, autojump_clock):
    robot = FakeRobot(work=Script(work_s=9, stop_s=1), next=Script(work_s=8))
    tidy = ensure("tidy", step("work", f"move.{working_on}"), step("home", "move.base"))
    async with robot.open() as runtime:
        old = runtime.start(workflow(tidy, version=2))
        await trio.sleep(1)
        old.cancel()
        await trio.sleep(0.5)
        new = await runtime.run(workflow(step("next", "move.base", timeout_ms=20_000), version=2))
    assert (old.state, new.state) == ("canceled", "succeeded")
    assert robot.started == ["work", "home", "next"]


async def test_two_cleanups_that_want_each_others_resources_both_run(autojump_clock):
    def crossed(own, other):
        return workflow(
            ensure(
                "tidy",
                step(own, f"move.{own}"),
                sequence(step(f"{own}-other", f"move.{other}"), step(f"{own}-own", f"move.{own}")),
            ),
            version=2,
        )

    async with FakeRobot().open() as runtime:
        runs = runtime.start(crossed("arm", "base")), runtime.start(crossed("base", "arm"))
        await runtime.idle()
    assert [run.state for run in runs] == ["succeeded", "succeeded"]


@pytest.mark.parametrize("ring", [("base", "arm"), ("base", "arm", "head")])
async def test_missions_that_would_wait_for_each_other_take_turns(ring, autojump_clock):
    async with FakeRobot().open() as runtime:
        runs = [
            runtime.start(
                workflow(
                    sequence(step("a", f"move.{own}"), step("b", f"move.{next_}")), holds=[own]
                )
            )
            for own, next_ in zip(ring, ring[1:] + ring[:1], strict=True)
        ]
        assert [run.state for run in runs] == [*["running"] * (len(ring) - 1), "queued"]
        assert {(await run.result()).state for run in runs} == {"succeeded"}
