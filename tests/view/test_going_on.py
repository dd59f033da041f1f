"""What screens make of a run that makes way, comes back, or does what another left."""

import pytest
import trio

import roboarc
from roboarc.cli.display import draw_state, draw_tree
from roboarc.view import words
from roboarc.view.cards import card_of
from roboarc.view.run import RunView, typed
from tests.helpers.porter import CHARGED, Porter, checkpoint, drive, errand, pour, rooms, round_of
from tests.helpers.workflows import (
    ask,
    calling,
    cancel_after,
    ensure,
    events_of,
    fold,
    group,
    node,
    step,
    wait,
    workflow,
)

RINSE = pour("rinse", "sink")
ROUND = round_of(
    group(
        "day", "sequence", pour("fill", "tap"), rooms(checkpoint(on_return=RINSE), drive(), pour())
    )
)
IN_B = "at checkpoint 'here' with room b (2 of 3)"
AWAY = {
    "day": "waiting",
    "fill": "succeeded",
    "rooms": "waiting",
    "lap": "waiting",
    "here": "waiting",
}


async def so_far(run):
    events = []
    async for event in run.stream():
        events.append(event)
        if event.seq == run.last_seq:
            break
    return events


async def view_of(run):
    return fold(await so_far(run))


def said(view):
    look = words.look_of(view.status, view.status)
    return f"{look.word}: {words.sentence_of(view.status, lambda _: 'Errand')}"


def tree(view):
    """Return the word of each node that has one."""
    looks = {id: words.look_of(each.status, view.status) for id, each in view.nodes.items()}
    return {id: look.word for id, look in looks.items() if look.word}


async def making_way(runtime, mission=ROUND, after_s=17):
    """Return a run that has just been asked to make way, by default on its drive to b."""
    run = runtime.start(mission)
    await trio.sleep(after_s)
    runtime.start(errand())
    await trio.sleep(0.1)
    return run


async def test_a_run_makes_way_waits_and_comes_back(autojump_clock):
    async with Porter().open() as runtime:
        run = await making_way(runtime)
        braking = await view_of(run)
        await trio.sleep(5)
        away = await view_of(run)
        await trio.sleep(6)
        back = await view_of(run)
        await trio.sleep(15)
        later = await view_of(run)
    assert said(braking).startswith("making way: A more urgent run waits")
    assert tree(braking)["drive"] == "making way"
    assert said(away) == (
        f"made way: It made way for “Errand”, and goes on {IN_B}. "
        "Ahead of its equals, it waits for arm, base."
    )
    assert (tree(away), away.nodes["rooms"].lap) == (AWAY, (2, 3))
    assert said(back) == f"running: It made way for “Errand”, and came back {IN_B}."
    at_work = ("day", "rooms", "lap", "here", "rinse")
    assert tree(back) == {"fill": "succeeded"} | dict.fromkeys(at_work, "running")
    assert (said(later), later.nodes["rooms"].lap) == ("running: ", (3, 3))


async def test_no_event_shows_a_node_as_stopped_or_at_work_while_its_run_is_away(autojump_clock):
    async with Porter().open() as runtime:
        events = await events_of(await making_way(runtime))
    view, news = RunView(events[0].run_id), []
    for event in map(typed, events):
        news.append(words.news_of(event, view, lambda _: "Errand"))
        view.apply(event)
        assert "stopped" not in tree(view).values()
        assert not view.status.in_queue or tree(view) == AWAY
    assert list(dict.fromkeys(filter(None, news))) == [
        "asked to make way",
        "made way for “Errand”",
        "set aside until the run comes back",
        "comes back: its turn has come",
    ]


async def test_it_is_shown_in_the_earlier_lap_to_which_it_goes_back(autojump_clock):
    async with Porter().open() as runtime:
        run = await making_way(runtime, round_of(rooms(drive(), pour(), checkpoint())))
        await trio.sleep(5)
        away = await view_of(run)
    assert "with room a (1 of 3)" in said(away)
    assert away.nodes["rooms"].lap == (1, 3)
    assert (tree(away)["drive"], tree(away)["pour"]) == ("passed earlier", "passed earlier")


async def test_it_is_running_again_if_the_urgent_run_goes_away(autojump_clock):
    async with Porter().open() as runtime:
        run = await making_way(runtime)
        runtime.active_runs()[-1].cancel()
        await trio.sleep(1)
        assert said(await view_of(run)) == "running: "


async def test_a_cancelled_run_waits_its_turn_for_a_cleanup(autojump_clock):
    async with Porter().open() as runtime:
        tidy = ensure("tidy", rooms(checkpoint(), drive(), pour()), drive("home", "dock"))
        run = await making_way(runtime, round_of(tidy))
        await trio.sleep(1)
        run.cancel("Ann")
        await trio.sleep(1)
        waiting = await view_of(run)
        await trio.sleep(10)
        cleaning = await view_of(run)
    assert said(waiting).startswith("cleanup waits: It made way for “Errand”, and will not go on.")
    assert [line.plain[:30] for line in draw_state(waiting, 0)] == [
        "asked to stop by Ann",
        "CLEANUP WAITS  It made way for",
    ]
    stopped = dict.fromkeys(("rooms", "lap", "here"), "stopped")
    assert tree(cleaning) == {"tidy": "running", **stopped, "home": "running"}


async def test_a_guard_that_trips_on_its_return_leaves_nothing_waiting(autojump_clock):
    robot, loop = Porter(), rooms(checkpoint(), drive(), pour())
    async with robot.open() as runtime:
        guarded = node("guard", "guard", child=loop, **{"while": CHARGED})
        run = await making_way(runtime, round_of(guarded))
        await trio.sleep(1)
        robot.sense(battery=5)
        ended = fold(await events_of(run))
    assert tree(ended) == {"guard": "failed"} | dict.fromkeys(("rooms", "lap", "here"), "stopped")


async def until(run, event_type, node_id=None):
    async for event in run.stream(run.last_seq):
        if (event.type, event.node_id) == (event_type, node_id):
            break


@pytest.mark.parametrize("is_continued", [True, False], ids=["continued", "cancelled"])
async def test_after_a_restart_it_has_still_begun(is_continued, tmp_path):
    far = step("drive", "demo.move", duration_ms=600_000, stop_ms=0)
    mission = round_of(
        group("day", "sequence", wait("fill", 0), rooms(checkpoint(), far, collect="room"))
    )
    async with roboarc.open_runtime(store=tmp_path / "robot.db") as runtime:
        await until(run := runtime.start(mission), "node.started", "drive")
        runtime.start(workflow(far, priority=10))
        await until(run, "run.made_way")
    async with roboarc.open_runtime(store=tmp_path / "robot.db") as runtime:
        (run,) = runtime.active_runs()
        paused_at = run.last_seq
        if is_continued:
            run.continue_()
            await until(run, "node.started", "drive")
        run.cancel()
        stored = await events_of(run)
    left_at = next(each.seq for each in stored if each.type == "run.made_way")
    logged = [each for each in stored if not 1 < each.seq < left_at]
    for events, lap, fill in (
        (stored, " with room a (1 of 3)", "succeeded"),
        (logged, "", "passed earlier"),
    ):
        paused, ended = fold([each for each in events if each.seq <= paused_at]), fold(events)
        assert said(paused).startswith(
            "paused: It made way for “Errand”. "
            f"Once continued, it goes on at checkpoint 'here'{lap}."
        )
        assert tree(paused) == AWAY | {"fill": fill}
        if is_continued:
            assert (tree(ended)["fill"], tree(ended)["here"]) == (fill, "succeeded")
        else:
            assert said(ended) == "cancelled: It made way for “Errand”, and did not go on."
            assert tree(ended) == dict.fromkeys(AWAY, "cancelled") | {"fill": fill}


async def test_a_queued_run_says_what_it_waits_for(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        robot.sense(battery=5)
        view = await view_of(runtime.start(errand(start_when=CHARGED)))
    assert said(view) == "queued: It waits until battery > 25, and for base."


async def test_an_interlock_is_named_as_the_cause_of_a_pause_and_of_a_cancel(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        asking, driving = runtime.start(workflow(ask("q"))), runtime.start(errand())
        await trio.sleep(1)
        robot.sense(door_closed=False)
        await trio.sleep(1)
        paused, cancelled = await view_of(asking), await view_of(driving)
    assert said(paused) == "paused: Interlock 'door' found it at rest. Confirmed at rest."
    assert tree(paused) == {"q": "asking"}
    assert "door" in card_of(cancelled, {}, words.no_names).cause


async def remainder(runtime, mission, after_s, unfinished=None):
    await cancel_after(after_s, old := runtime.start(mission))
    run = await runtime.resubmit(old.run_id, remaining=True, unfinished=unfinished)
    return f"It takes up run {words.short_id(old.run_id)}", fold(await events_of(run))


async def test_what_another_run_has_done_is_not_shown_as_undone(autojump_clock):
    async with Porter().open() as runtime:
        takes_up, view = await remainder(runtime, ROUND, 17)
    card = card_of(view, {}, words.no_names)
    assert card.remarks == [f"{takes_up} {IN_B}."]
    assert (card.rows[0].what, card.rows[0].look.word) == ("pour", "passed earlier")


async def test_a_lap_that_was_given_up_is_named(autojump_clock):
    async with Porter().open() as runtime:
        takes_up, view = await remainder(runtime, round_of(rooms(drive(), pour())), 23, "skip")
    assert words.remarks_of(view.status) == [
        f"{takes_up} with room b (2 of 3).",
        "A person gave up room b (2 of 3).",
    ]
    assert draw_tree(view, 0)[1].plain.endswith("gave up lap 2")
    assert card_of(view, {}, words.no_names).rows[0].remark == "gave up lap 2"


@pytest.mark.parametrize("is_cancelled", [False, True])
@pytest.mark.parametrize("after_s", range(1, 38, 6))
async def test_no_node_is_left_open_wherever_it_has_made_way(after_s, is_cancelled, autojump_clock):
    rest = calling("rest", group("both", "sequence", checkpoint(on_return=RINSE), wait("w", 1000)))
    tried = node("again", "retry", attempts=2, child=rooms(drive(), pour(), rest))
    async with Porter().open() as runtime:
        run = await making_way(runtime, round_of(ensure("tidy", tried, wait("c", 1))), after_s)
        await trio.sleep(4)
        if is_cancelled:
            run.cancel()
        ended = fold(await events_of(run))
    assert set(tree(ended).values()) <= {"succeeded", "stopped", "cancelled", "passed earlier"}
    assert is_cancelled or "stopped" not in tree(ended).values()
