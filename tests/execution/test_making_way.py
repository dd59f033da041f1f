"""A run with a checkpoint makes way for a more urgent one, and then goes on."""

import pytest
import trio

import roboarc
from tests.helpers.porter import (
    CHARGED,
    Porter,
    checkpoint,
    drive,
    errand,
    pour,
    rooms,
    round_of,
    run_events,
)
from tests.helpers.workflows import (
    ask,
    calling,
    ensure,
    group,
    node,
    sequence,
    step,
    wait,
    workflow,
)

ALL = {"done": ["a", "b", "c"]}
A, B, C = (["drive " + room, "pour " + room] for room in "abc")


async def interrupt(mission, after_s, urgent=None, robot=None):
    """Start an urgent errand some time into a mission. Return the robot's calls, and the run."""
    robot = robot or Porter()
    async with robot.open() as runtime:
        run = runtime.start(mission)
        await trio.sleep(after_s)
        runtime.start(urgent or errand())
        await runtime.idle()
    return robot.calls, run


async def test_a_drive_is_stopped_at_once_and_done_again(autojump_clock):
    calls, run = await interrupt(round_of(), 15)
    assert calls == [*A, "drive b cut", "drive x", *B, *C]
    assert (run.state, run.outcome.output) == ("succeeded", ALL)
    assert await run_events(run) == ["started", "made_way", "admitted", "finished"]


async def test_after_a_step_that_is_not_resumable_it_waits_for_the_next_checkpoint(autojump_clock):
    calls, run = await interrupt(round_of(rooms(checkpoint(), pour(), drive())), 5)
    assert calls[:4] == ["pour a", "drive a", "drive x", "pour b"]
    assert run.outcome.output == ALL


@pytest.mark.parametrize(
    "lasting",
    [ask("ask", timeout_ms=1), ensure("ensure", wait("child", 1), wait("cleanup", 1))],
    ids=["ask", "ensure"],
)
async def test_an_ask_or_an_ensure_is_not_gone_back_over(lasting, autojump_clock):
    passed = group("either", "fallback", lasting, wait("anyway", 1))
    calls, _ = await interrupt(round_of(rooms(checkpoint(), passed, drive(), pour())), 5)
    assert calls == [*A, "drive x", *B, *C]


@pytest.mark.parametrize(
    ("mission", "urgent"),
    [(round_of(rooms(drive(), pour())), errand()), (round_of(), errand(priority=0))],
    ids=["no checkpoint", "an equal"],
)
async def test_nothing_else_makes_way(mission, urgent, autojump_clock):
    calls, _ = await interrupt(mission, 5, urgent)
    assert calls == [*A, *B, *C, "drive x"]


async def test_it_goes_back_into_an_earlier_lap_and_through_a_call(autojump_clock):
    rest = calling("rest", sequence(checkpoint(), wait("breathe", 1)))
    calls, run = await interrupt(round_of(rooms(drive(), pour(), rest)), 15)
    assert calls == [*A, "drive b cut", "drive x", *B, *C]
    assert run.outcome.output == ALL


async def test_on_return_runs_only_on_a_return(autojump_clock):
    mission = round_of(rooms(checkpoint(on_return=pour("rinse", "sink")), drive(), pour()))
    calls, _ = await interrupt(mission, 15)
    assert calls == [*A, "drive b cut", "drive x", "pour sink", *B, *C]


async def test_it_comes_back_ahead_of_its_equals(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        equal = runtime.start(errand("early", priority=0, start_when={**CHARGED, "value": 100}))
        runtime.start(round_of())
        await trio.sleep(1)
        robot.sense(battery=101)
        runtime.start(errand())
        await equal.result()
    assert robot.calls == ["drive a cut", "drive x", *A, *B, *C, "drive early"]


async def test_an_unconfirmed_stop_ends_it_and_the_other_does_not_start(autojump_clock):
    robot = Porter()
    robot.runaway.add("a")
    async with robot.open() as runtime:
        run = runtime.start(round_of())
        await trio.sleep(1)
        urgent = runtime.start(errand())
        assert (await run.result()).error.unconfirmed
        await trio.sleep(60)
        assert (urgent.state, robot.calls) == ("paused", ["drive a"])


async def test_its_clocks_stand_still_and_no_cleanup_runs(autojump_clock):
    loop = rooms(checkpoint(), drive(), pour())
    limited = node("limit", "timeout", timeout_ms=40_000, child=loop)
    calls, run = await interrupt(round_of(ensure("tidy", limited, pour("rinse", "sink"))), 13)
    assert calls == [*A, "drive b cut", "drive x", *B, *C, "pour sink"]
    assert run.state == "succeeded"


@pytest.mark.parametrize(("battery", "end"), [(100, None), (5, "guard_tripped")])
async def test_its_guards_sleep_and_are_tested_before_it_moves(battery, end, autojump_clock):
    robot = Porter()
    guarded = node(
        "guard", "guard", child=rooms(checkpoint(), drive(), pour()), **{"while": CHARGED}
    )
    async with robot.open() as runtime:
        run = runtime.start(round_of(guarded))
        await trio.sleep(13)
        runtime.start(errand())
        await trio.sleep(2)
        robot.sense(battery=5)
        await trio.sleep(2)
        robot.sense(battery=battery)
        assert run.state == "queued"
        result = await run.result()
    assert (result.error and result.error.code) == end
    assert robot.calls[4:] == ([] if end else [*B, *C])
    assert result.output == ({"done": ["a"]} if end else ALL)


async def test_start_when_is_tested_again(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        run = runtime.start(round_of(start_when=CHARGED))
        await trio.sleep(1)
        robot.sense(battery=5)
        runtime.start(errand())
        await trio.sleep(100)
        assert (run.state, robot.calls) == ("queued", ["drive a cut", "drive x"])
        robot.sense(battery=80)
        assert (await run.result()).output == ALL


def with_cleanup(cleanup):
    return round_of(ensure("tidy", rooms(checkpoint(), drive(), pour()), cleanup, 60_000))


@pytest.mark.parametrize(
    ("cleanup", "paused", "after"),
    [
        (drive("dock", "home"), False, ["drive home"]),
        (drive("dock", "home"), True, []),
        (step("shut", "shut"), True, ["shut"]),
    ],
)
async def test_the_cleanup_of_a_cancel_waits_its_turn(cleanup, paused, after, autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        run = runtime.start(with_cleanup(cleanup))
        await trio.sleep(1)
        urgent = runtime.start(errand())
        await trio.sleep(2)
        if paused:
            run.pause()
        run.cancel()
        await runtime.idle()
    assert (run.state, urgent.state) == ("canceled", "succeeded")
    assert robot.calls == ["drive a cut", "drive x", *after]


@pytest.mark.parametrize(
    ("cleanup", "state", "calls"),
    [(drive("dock", "home"), "paused", []), (step("shut", "shut"), "canceled", ["shut"])],
)
async def test_a_stop_all_keeps_it_unless_it_has_something_to_stop(
    cleanup, state, calls, autojump_clock
):
    robot = Porter()
    async with robot.open() as runtime:
        run = runtime.start(with_cleanup(cleanup))
        await trio.sleep(1)
        runtime.start(errand())
        await trio.sleep(2)
        runtime.stop_all()
        await runtime.stop_verdict()
        assert run.state == state
        assert sorted(robot.calls) == ["drive a cut", "drive x cut", *calls]


async def test_it_goes_on_if_the_other_is_cancelled_before_rest_is_seen(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        run = runtime.start(round_of())
        await trio.sleep(1)
        runtime.start(errand()).cancel()
        assert (await run.result()).output == ALL
    assert robot.calls == ["drive a cut", *A, *B, *C]
    assert await run_events(run) == ["started", "finished"]


async def test_a_paused_run_makes_way_only_for_what_a_person_starts_afterwards(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        run = runtime.start(round_of())
        behind = runtime.start(errand("later", priority=0))
        await trio.sleep(11)
        earlier = runtime.start(errand("earlier", priority=5))
        run.pause()
        await trio.sleep(60)
        assert (run.state, earlier.state, robot.calls) == ("paused", "queued", A)
        runtime.start(errand())
        await trio.sleep(60)
        assert [each.state for each in (run, earlier, behind)] == ["paused"] * 3
        assert robot.calls == [*A, "drive x"]
        assert runtime.status().standstill
        run.continue_()
        assert (await run.result()).output == ALL


async def test_nobody_makes_way_while_a_third_run_is_in_the_way_too(autojump_clock):
    robot = Porter()
    both = workflow(sequence(drive(to="x"), pour(to="x")), priority=10)
    async with robot.open() as runtime:
        runtime.start(workflow(sequence(wait("long", 25_000), pour(to="third"))))
        runtime.start(round_of(rooms(checkpoint(), drive(), collect="drive.to")))
        await trio.sleep(1)
        runtime.start(both)
        await runtime.idle()
    before = ["drive a", "drive b", "pour third", "drive c cut"]
    assert robot.calls == [*before, "drive x", "pour x", "drive c"]


async def test_a_run_that_may_not_queue_has_nobody_make_way(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        run = runtime.start(round_of())
        await trio.sleep(1)
        with pytest.raises(roboarc.Stopped, match="would have to wait for base"):
            runtime.start(errand(), queue=False)
        await run.result()
    assert robot.calls == [*A, *B, *C]


@pytest.mark.parametrize(
    "root",
    [
        group("both", "parallel_all", checkpoint(), wait("w", 1)),
        group("first", "race", calling("inner", checkpoint()), wait("w", 1)),
        ensure("tidy", wait("w", 1), sequence(checkpoint())),
        checkpoint("outer", on_return=checkpoint()),
    ],
)
async def test_a_checkpoint_is_refused_where_work_may_be_half_done(root, autojump_clock):
    async with Porter().open() as runtime:
        assert [it.code for it in runtime.validate(workflow(root)).issues] == [
            "misplaced_checkpoint"
        ]


async def test_a_host_exits_though_a_cleanup_waits_for_its_start_when(autojump_clock):
    robot = Porter()
    owing = ensure("tidy", sequence(checkpoint(), drive(to="a")), pour(to="home"))
    async with robot.open() as runtime:
        run = runtime.start(workflow(owing, start_when=CHARGED))
        await trio.sleep(1)
        runtime.start(errand())
        robot.sense(battery=10)
        await trio.sleep(20)
    assert (run.state, robot.calls) == ("canceled", ["drive a cut", "drive x"])


async def test_it_stays_away_for_as_long_as_the_other_has_a_part_that_it_needs(autojump_clock):
    hurried = drive(to="a") | {"timeout_ms": 11_000}
    calls, run = await interrupt(workflow(sequence(checkpoint(), hurried), holds=[]), 1)
    assert (calls, run.state) == (["drive a cut", "drive x", "drive a"], "succeeded")


async def test_it_stays_away_while_the_other_waits_for_a_third_run(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        runtime.start(workflow(sequence(checkpoint(), pour(to="p"))))
        run = runtime.start(workflow(sequence(checkpoint(), drive(to="a")), holds=["valve"]))
        await trio.sleep(1)
        runtime.start(workflow(sequence(drive(to="x"), pour(to="x")), priority=1))
        events = await run_events(run)
    assert events == ["started", "made_way", "admitted", "finished"]
    assert robot.calls == ["drive a cut", "pour p", "drive x", "pour x", "drive a"]


async def test_a_run_that_did_not_queue_makes_way_like_any_other(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        runtime.start(round_of(), queue=False)
        await trio.sleep(1)
        await runtime.run(errand())
        assert robot.calls == ["drive a cut", "drive x"]


async def test_a_new_urgent_run_gets_past_a_paused_one_though_an_older_waits(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        run = runtime.start(round_of())
        await trio.sleep(11)
        older = runtime.start(errand("older"))
        run.pause()
        await trio.sleep(5)
        runtime.start(errand())
        await trio.sleep(60)
        assert (older.state, robot.calls) == ("paused", [*A, "drive x"])


async def test_a_deadline_at_the_instant_of_rest_has_its_cleanup_wait_too(autojump_clock):
    limited = node("limit", "timeout", timeout_ms=5500, child=rooms(checkpoint(), drive(), pour()))
    mission = round_of(ensure("tidy", limited, step("shut", "shut")))
    calls, run = await interrupt(mission, 5, errand(holds=["base", "valve"]))
    assert (run.state, "drive x" in calls, "shut" in calls) == ("timed_out", True, True)
