"""A new run does what an ended one left, and never guesses about what is half done."""

import pytest
import trio

import roboarc
from tests.helpers.porter import CHARGED, Porter, checkpoint, drive, errand, pour, rooms, round_of
from tests.helpers.workflows import (
    calling,
    cancel_after,
    ensure,
    events_of,
    for_each,
    group,
    list_of,
    node,
    sequence,
    step,
    wait,
    workflow,
)

ALL = {"done": ["a", "b", "c"]}
A, B, C = (["drive " + room, "pour " + room] for room in "abc")
WRITTEN, IMPLIED = round_of(), round_of(rooms(drive(), pour()))
either_way = pytest.mark.parametrize("mission", [WRITTEN, IMPLIED], ids=["written", "implied"])


async def cancelled(runtime, mission, after_s):
    await cancel_after(after_s, run := runtime.start(mission))
    return run.run_id


async def rest_of(runtime, run_id, unfinished=None):
    return await (await runtime.resubmit(run_id, remaining=True, unfinished=unfinished)).result()


@either_way
async def test_it_goes_on_in_the_lap_that_was_broken_off(mission, autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        old = await cancelled(runtime, mission, 15)
        plan = await runtime.remaining(old)
        result = await rest_of(runtime, old)
        first = (await events_of(runtime.get_run(result.run_id)))[0]
    assert (plan.laps, plan.unfinished, plan.choices) == ({"rooms": 2}, [], [])
    assert "lap 1 of 'rooms'" in plan.text[0]
    assert "in lap 2 of 'rooms'" in plan.text[1]
    assert robot.calls == [*A, "drive b cut", *B, *C]
    assert (result.output, first.data["remainder_of"]) == (ALL, old)


@either_way
@pytest.mark.parametrize(
    ("choice", "calls", "done"), [("redo", [*B, *C], ALL["done"]), ("skip", C, ["a", None, "c"])]
)
async def test_a_half_done_step_is_for_a_person_to_decide(
    mission, choice, calls, done, autojump_clock
):
    robot = Porter()
    async with robot.open() as runtime:
        old = await cancelled(runtime, mission, 23)
        with pytest.raises(roboarc.RoboArcError, match=r"'pour' .* lap 2 of 'rooms' was cancelled"):
            await rest_of(runtime, old)
        result = await rest_of(runtime, old, choice)
    assert robot.calls == [*A, "drive b", "pour b cut", *calls]
    assert result.output == {"done": done}


@either_way
@pytest.mark.parametrize("again_after_s", [0, 5])
async def test_a_lap_stays_given_up_when_the_new_run_is_broken_off_too(
    mission, again_after_s, autojump_clock
):
    robot = Porter()
    async with robot.open() as runtime:
        old = await cancelled(runtime, mission, 23)
        second = await runtime.resubmit(old, remaining=True, unfinished="skip")
        if again_after_s:
            await trio.sleep(again_after_s)
        second.cancel()
        assert (await second.result()).output["done"][0] == "a"
        result = await rest_of(runtime, second.run_id)
    assert (result.output, robot.calls.count("drive b")) == ({"done": ["a", None, "c"]}, 1)


async def test_on_return_runs_with_the_laps_values_even_if_the_lap_is_given_up(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        mission = round_of(rooms(checkpoint(on_return=drive("look")), pour()))
        await rest_of(runtime, await cancelled(runtime, mission, 3), "skip")
    assert robot.calls == ["pour a", "pour b cut", "drive b", "pour c"]


async def test_a_run_is_taken_up_once_and_only_if_something_remains(autojump_clock):
    async with Porter().open() as runtime:
        old = await cancelled(runtime, WRITTEN, 1)
        new = await runtime.resubmit(old, remaining=True)
        with pytest.raises(roboarc.RoboArcError, match=f"taken up already, by {new.run_id}"):
            await runtime.resubmit(old, remaining=True)
        assert (await runtime.remaining(old)).taken_up_by == new.run_id
        with pytest.raises(roboarc.RoboArcError, match="done twice"):
            await runtime.resubmit(new.run_id, remaining=True)
        await new.result()
        with pytest.raises(roboarc.RoboArcError, match="nothing of it remains"):
            await runtime.resubmit(new.run_id, remaining=True)


async def test_outside_a_loop_nothing_can_be_skipped(autojump_clock):
    robot = Porter()
    mission = workflow(sequence(pour("one", "a"), checkpoint(), pour("two", "b")))
    async with robot.open() as runtime:
        old = await cancelled(runtime, mission, 3)
        assert (await runtime.remaining(old)).choices == ["redo"]
        with pytest.raises(roboarc.RoboArcError, match="`skip` is not a choice"):
            await rest_of(runtime, old, "skip")
        await rest_of(runtime, old, "redo")
    assert robot.calls == ["pour a", "pour b cut", "pour b"]


async def test_a_loop_that_has_ended_is_not_entered_again(autojump_clock):
    robot = Porter()
    loop = node("fill", "repeat", count=9, until=CHARGED, child=pour(to="tank"))
    async with robot.open() as runtime:
        old = await cancelled(runtime, workflow(sequence(loop, drive(to="home"))), 5)
        robot.sense(battery=5)
        assert "It would go on after 'fill'." in (await runtime.remaining(old)).text
        await rest_of(runtime, old)
    assert robot.calls == ["pour tank", "drive home cut", "drive home"]


async def test_a_decision_stands_and_a_guard_is_tested_first(autojump_clock):
    robot = Porter()
    loop = rooms(checkpoint(), drive(), pour())
    guard = node("guard", "guard", child=loop, **{"while": {**CHARGED, "value": 10}})
    mission = round_of(node("choose", "if", condition=CHARGED, then=guard))
    async with robot.open() as runtime:
        old = await cancelled(runtime, mission, 15)
        robot.sense(battery=5)
        tripped = await rest_of(runtime, old)
        assert (tripped.error.code, tripped.output) == ("guard_tripped", {"done": ["a"]})
        robot.sense(battery=20)
        assert (await rest_of(runtime, tripped.run_id)).output == ALL
    assert robot.calls == [*A, "drive b cut", *B, *C]


async def test_timeouts_and_retries_start_anew(autojump_clock):
    robot = Porter()
    robot.blocked.add("b")
    attempt = node(
        "again", "retry", attempts=2, child=group("try", "sequence", checkpoint(), drive())
    )
    mission = round_of(node("limit", "timeout", timeout_ms=41_000, child=rooms(attempt, pour())))
    async with robot.open() as runtime:
        first = await runtime.run(mission)
        second = await rest_of(runtime, first.run_id)
        assert robot.calls == [*A, *["drive b"] * 4]
        robot.blocked.clear()
        assert (await rest_of(runtime, second.run_id)).output == ALL


async def test_values_of_calls_and_outer_loops_are_kept(autojump_clock):
    robot = Porter()
    inner = calling(
        "ward",
        sequence(pour("sign", "book"), rooms(checkpoint(), drive(), collect="drive.to")),
        bind={"rooms": "floor"},
        inputs={"rooms": list_of("string")},
        outputs={"reached": "rooms.collected", "signed": "sign.to"},
    )
    floors = list_of(list_of("string"), default=[["a", "b"], ["c", "d"]])
    mission = workflow(
        for_each("floors", "inputs.floors", "floor", inner, "ward.reached"),
        inputs={"floors": floors},
        outputs={"all": "floors.collected", "signed": "ward.signed"},
    )
    async with robot.open() as runtime:
        result = await rest_of(runtime, await cancelled(runtime, mission, 40))
    assert result.output == {"all": [["a", "b"], ["c", "d"]], "signed": "book"}
    assert robot.calls[3:] == ["pour book", "drive c", "drive d cut", "drive d"]


async def test_the_plan_says_which_cleanups_have_run(autojump_clock):
    mission = round_of(ensure("tidy", rooms(checkpoint(), drive(), pour()), pour("stow", "rack")))
    async with Porter().open() as runtime:
        plan = await runtime.remaining(await cancelled(runtime, mission, 15))
    assert [(each.node_id, each.state) for each in plan.cleanups] == [("stow", "succeeded")]
    assert [each.node_id for each in plan.unfinished] == ["stow"]


async def test_the_output_of_a_call_that_failed_is_not_collected(autojump_clock):
    called = node("no", "fail", reason="blocked")
    room = {"room": {"type": "string"}}
    go = calling("go", called, bind={"room": "room"}, inputs=room, outputs={"room": "inputs.room"})
    mission = round_of(rooms(group("either", "fallback", go, wait("on", 1)), collect="go.room"))
    async with Porter().open() as runtime:
        assert (await runtime.run(mission)).output == {"done": [None] * 3}


async def test_a_lap_that_never_begins_forgets_nothing_of_the_last(autojump_clock):
    mission = round_of(rooms(drive(), pour()), outputs={"last": "pour.to"})
    async with Porter().open() as runtime:
        run = runtime.start(mission)
        await trio.sleep(11)
        run.pause()  # The pour goes on to its end.
        result, _ = await cancel_after(5, run)
    assert result.output == {"last": "a"}


async def test_a_lap_that_is_given_up_does_not_run_its_cleanup_again(autojump_clock):
    robot = Porter()
    lap = ensure("tidy", sequence(checkpoint(), drive()), pour())
    async with robot.open() as runtime:
        old = await cancelled(runtime, round_of(rooms(lap)), 15)
        result = await rest_of(runtime, old, "skip")
    assert robot.calls == [*A, "drive b cut", "pour b", *C]
    assert result.output == {"done": ["a", None, "c"]}


async def test_a_half_done_on_return_cannot_be_skipped_since_it_would_run_again(autojump_clock):
    mission = round_of(rooms(checkpoint(on_return=pour("empty")), drive(), pour()))
    async with Porter().open() as runtime:
        second = await runtime.resubmit(await cancelled(runtime, mission, 15), remaining=True)
        await cancel_after(1, second)
        plan = await runtime.remaining(second.run_id)
    assert ([each.node_id for each in plan.unfinished], plan.choices) == (["empty"], ["redo"])


async def test_a_guard_that_trips_on_the_way_back_leaves_no_lap_collected(autojump_clock):
    robot = Porter()
    guarded = node("charged", "guard", child=rooms(checkpoint(), drive(), pour()))
    again = node("again", "retry", attempts=2, delay_ms=5000, child=guarded | {"while": CHARGED})
    async with robot.open() as runtime:
        run = runtime.start(round_of(again))
        await trio.sleep(15)
        urgent = runtime.start(errand())
        await trio.sleep(1)
        robot.sense(battery=10)
        await urgent.result()
        await trio.sleep(1)
        robot.sense(battery=100)
        await cancel_after(30, run)  # In the third lap of the second attempt.
        result = await rest_of(runtime, run.run_id)
    assert result.output == ALL


SHUT = step("shut", "shut")


@pytest.mark.parametrize(
    "cleanup",
    [
        node("again", "retry", attempts=2, child=SHUT),
        for_each("valves", "inputs.rooms", "valve", SHUT, "valve"),
        calling("safe", SHUT),
    ],
    ids=lambda each: each["type"],
)
async def test_a_stop_is_called_early_without_what_is_around_it(cleanup, autojump_clock):
    mission = round_of(ensure("tidy", rooms(checkpoint(), drive(), pour()), cleanup))
    async with Porter().open() as runtime:
        run = runtime.start(mission)
        await trio.sleep(15)
        runtime.stop_all()
        await run.result()
        await runtime.stop_verdict()
        runtime.resume()
        assert (await rest_of(runtime, run.run_id)).output == ALL


FLUSHED = ensure("tidy", rooms(checkpoint(), drive(), pour()), pour("flush", "drain"))
LOOKING = sequence(checkpoint(on_return=drive("look")), drive())


@pytest.mark.parametrize(
    "root",
    [
        FLUSHED,
        node("twice", "repeat", count=2, child=FLUSHED),
        rooms(ensure("tidy", LOOKING, pour())),
    ],
    ids=["outside any lap", "in an outer lap", "around an on_return"],
)
async def test_skip_is_no_choice_if_it_would_not_leave_a_cleanup_out(root, autojump_clock):
    async with Porter().open() as runtime:
        plan = await runtime.remaining(await cancelled(runtime, round_of(root), 15))
    assert plan.choices == ["redo"]


POURED = {"ref": "pour.to", "op": "eq", "value": "tank"}
AT_A = {"ref": "before.to", "op": "eq", "value": "a"}


@pytest.mark.parametrize(
    ("keys", "may_be_last"),
    [
        ({"count": 1}, True),
        ({"until": CHARGED}, True),
        ({"until": AT_A}, True),
        ({"until": {"ref": "inputs.rooms.0", "op": "eq", "value": "a"}}, True),
        ({"until": {"any": [POURED, AT_A]}}, True),
        ({}, False),
        ({"until": POURED}, False),
        ({"until": {"all": [POURED, AT_A]}}, False),
        ({"until": AT_A | {"op": "ne", "value": {"ref": "pour.to"}}}, False),
    ],
)
async def test_skip_is_no_choice_if_a_later_step_would_lack_the_output_of_any_lap(
    keys, may_be_last, autojump_clock
):
    fill = node("fill", "repeat", count=3, child=sequence(checkpoint(), pour(to="tank"))) | keys
    root = [drive("before", "a"), fill, step("after", "drive", bind={"to": "pour.to"})]
    async with Porter().open() as runtime:
        old = await cancelled(runtime, round_of(group("all", "sequence", *root), outputs={}), 11)
        assert ("skip" not in (await runtime.remaining(old)).choices) == may_be_last
        result = await rest_of(runtime, old, "redo" if may_be_last else "skip")
    assert result.state == "succeeded"


async def test_the_plan_says_that_skip_keeps_an_outer_cleanup(autojump_clock):
    async with Porter().open() as runtime:
        plan = await runtime.remaining(await cancelled(runtime, round_of(FLUSHED), 23))
    assert plan.choices == ["redo", "skip"]
    assert "The new run has the cleanup with 'flush' too." in plan.text[-1]


async def test_a_redo_stands_until_a_new_run_gets_further(autojump_clock):
    async def words_after(seconds, unfinished=None):
        run = await runtime.resubmit(chain[-1], remaining=True, unfinished=unfinished)
        chain.append(run.run_id)
        await cancel_after(seconds, run)
        await runtime.idle()
        return " ".join((await runtime.remaining(run.run_id)).text)

    mission = round_of(ensure("tidy", rooms(checkpoint(), drive(), pour()), drive("home", "home")))
    async with Porter().open() as runtime:
        chain = [await cancelled(runtime, mission, 23)]
        runtime.start(errand())
        queued = await words_after(1, "redo")
        assert "'home' has not run in this run" in queued
        for words in (queued, await words_after(1)):
            assert ("`redo` was said" in words, "Nothing is half done" in words) == (True, False)
        assert "`redo` was said" not in await words_after(15)


async def test_a_last_lap_that_was_given_up_is_counted_once(autojump_clock):
    mission = round_of(sequence(rooms(drive(), pour()), drive("home", "home")))
    async with Porter().open() as runtime:
        old = await cancelled(runtime, mission, 35)
        await cancel_after(1, new := await runtime.resubmit(old, remaining=True, unfinished="skip"))
        assert "laps 1 to 3 of" in (await runtime.remaining(new.run_id)).text[0]
