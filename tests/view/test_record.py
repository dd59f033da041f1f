"""A run's record: where and why it ended, its steps by lap, its tables and its time."""

import pytest
import trio
from msgspec.structs import replace

import roboarc
from roboarc import ValueSpec
from roboarc.contracts.events import decode_event
from roboarc.view import words
from roboarc.view.cards import time_left
from roboarc.view.phrases import inputs_in_words
from roboarc.view.plans import plan_in_words
from tests.helpers.porter import CHARGED, Porter, checkpoint
from tests.helpers.support import read_all
from tests.helpers.workflows import (
    ask,
    calling,
    ensure,
    fold,
    for_each,
    group,
    list_of,
    node,
    object_of,
    recorded,
    sequence,
    step,
    wait,
    workflow,
)

TITLES = {"drive": "Drive to", "pour": "Pour in"}
ROOMS = {"rooms": list_of("string", default=["a", "b", "c"])}
DRIVE, POUR = (step(f"{name}-1", name, bind={"to": "room"}) for name in TITLES)


def each_room(*steps, collect=None, **top):
    loop = for_each("all", "inputs.rooms", "room", group("lap-1", "sequence", *steps), collect)
    return workflow(loop, inputs=ROOMS, **top)


async def view_of(run):
    return recorded([event async for event in run.stream()], TITLES)


def events_so_far(run):
    return [decode_event(entry.payload) for entry in read_all(run._journal)]


async def record_of(mission, inputs=None, porter=None):
    async with (porter or Porter()).open() as runtime:
        return (await view_of(runtime.start(mission, inputs))).record()


def in_b(child):
    return node("if-1", "if", condition={"ref": "room", "op": "eq", "value": "b"}, then=child)


HURRIED = node("timeout-1", "timeout", timeout_ms=3000, child=DRIVE)
FULL = node("guard-1", "guard", child=DRIVE, **{"while": CHARGED | {"value": 100}})
SETBACKS = {
    "robot": (DRIVE, "Drive to “b”, for room b (2 of 3). No way."),
    "fail": (
        node("fail-3", "fail", reason="door_shut"),
        "room b (2 of 3). The mission gave up: door shut.",
    ),
    "its words": (node("fail-3", "fail", reason="x", message="Shut."), "room b (2 of 3). Shut."),
    "ask": (
        ask("ask-1", timeout_ms=120_000),
        "Ask “Taken?”, for room b (2 of 3). Nobody answered within 2 min.",
    ),
    "timeout": (HURRIED, "Drive to “b”, for room b (2 of 3). It took longer than the 3 s allowed."),
    "step": (
        DRIVE | {"timeout_ms": 5},
        "Drive to “b”, for room b (2 of 3). It took longer than the time allowed.",
    ),
    "guard": (FULL, "room b (2 of 3). It may go on only while battery > 100, and battery was 100."),
    "cleanup": (
        ensure("ensure-1", wait("wait-1", 1), POUR),
        "Pour in “b”, for room b (2 of 3). Its cleanup did not succeed. No way.",
    ),
    "handled": (
        group("fallback-1", "fallback", DRIVE, POUR),
        "Pour in “b”, for room b (2 of 3). No way.",
    ),
}


@pytest.mark.parametrize("kind", SETBACKS)
async def test_a_failure_says_where_and_why_and_names_no_node(autojump_clock, kind):
    child, said = SETBACKS[kind]
    (porter := Porter()).blocked.add("b")
    card = (await record_of(each_room(in_b(child)), porter=porter)).card
    assert card.sentence == f"It got as far as: {said}"
    assert not [row for row in card.rows if "-1" in row.remark or "-3" in row.remark]


async def test_steps_come_by_lap_with_their_answers_and_who_gave_them(autojump_clock):
    async with Porter().open() as runtime:
        runtime.on_prompt(lambda prompt: runtime.answer(prompt.id, "no", "Tablet 2"))
        run = runtime.start(each_room(DRIVE, ask("q")), {"rooms": ["x", "y"]}, started_by="Desk")
        await trio.sleep(15)
        run.cancel("Tablet 3")
        record = (await view_of(run)).record()
    assert [(it.lap, it.what, it.look.word, it.result) for it in record.steps] == [
        ("room x (1 of 2)", "Drive to", "succeeded", "to: x"),
        ("room x (1 of 2)", "Ask", "succeeded", "“no”, answered by Tablet 2"),
        ("room y (2 of 2)", "Drive to", "cancelled", ""),
    ]
    facts = ["Started by Desk.", "Asked to stop by Tablet 3.", "Ended: cancelled."]
    assert [fact.text for fact in record.facts] == facts


VIALS = list_of(object_of(slot="integer", id={"type": "string", "title": "Vial ID"}))


@pytest.mark.parametrize(
    ("collect", "columns", "last"),
    [
        ("go.to", ["vial", "got"], ["v39", "v39"]),
        ({"at": "vial.slot"}, ["vial", "at"], ["v39", "39"]),
        ({"name": "vial.id", "at": "vial.slot"}, ["name", "at"], ["v39", "39"]),
        ({"vial": "vial.slot"}, ["for vial", "vial"], ["v39", "39"]),
        ("vial", ["slot", "id"], ["39", "v39"]),
    ],
)
@pytest.mark.parametrize("is_called", [False, True])
async def test_each_collected_row_names_its_item_once(
    autojump_clock, collect, columns, last, is_called
):
    root = for_each(
        "all", "inputs.vials", "vial", step("go", "pour", bind={"to": "vial.id"}), collect
    )
    top = {"inputs": {"vials": VIALS}, "outputs": {"got": "all.collected"}}
    if is_called:
        root = calling("inner", root, bind={"vials": "inputs.vials"}, **top)
        top = top | {"outputs": {"got": "inner.got"}}
    vials = [{"slot": n, "id": f"v{n}"} for n in range(40)]
    record = await record_of(workflow(root, **top), {"vials": vials})
    (table,) = record.outputs
    assert (table.columns, len(table.rows), table.rows[-1]) == (columns, 40, last)
    assert record.inputs[0].columns == ["slot", "Vial ID"]


async def test_small_numbers_are_whole_and_durations_are_in_words(autojump_clock):
    inputs = {
        "dose": {"type": "number", "default": 0.0004, "title": "Dose (ml)"},
        "trace": {"type": "number", "default": 1.2345678e-7},
        "soak": {"type": "duration_ms", "default": 600_000},
    }
    outputs = {name: f"inputs.{name}" for name in inputs}
    record = await record_of(workflow(wait("w", 0), inputs=inputs, outputs=outputs))
    assert record.outputs[0].rows == [
        ["dose", "0.0004"],
        ["trace", "0.00000012345678"],
        ["soak", "10 min"],
    ]
    assert record.card.output == "dose: 0.0004; trace: 0.000000123; soak: 10 min"
    assert record.card.inputs == "Dose (ml): 0.0004; trace: 0.00000012345678; soak: 10 min"
    assert record.inputs[0].rows[2] == ["soak", "10 min"]


async def test_time_in_the_queue_or_paused_is_not_time_spent_running(autojump_clock):
    async with Porter().open() as runtime:
        runtime.start(workflow(step("go", "drive", to="first")))
        run = runtime.start(each_room(checkpoint(), DRIVE))
        await trio.sleep(20.001)  # It has waited for 10 s, and done one room.
        runtime.start(workflow(step("go", "drive", to="urgent")), priority=9)
        await trio.sleep(15)
        run.pause()
        await trio.sleep(100)
        run.continue_()
        view = await view_of(run)
    # Three rooms, two brakings, and the 4.5 s that it drove before the pause.
    assert view.record().card.time.seconds == pytest.approx(35.5, abs=0.01)
    assert view.status.time_of(view.root.status, 0) == pytest.approx(35.5, abs=0.01)


async def test_a_prompts_time_left_heeds_the_limits_around_it_and_stands_still_in_a_pause(
    autojump_clock,
):
    asking = sequence(wait("w", 20_000), ask("q", timeout_ms=60_000))
    async with Porter().open() as runtime:
        run = runtime.start(workflow(node("t", "timeout", timeout_ms=50_000, child=asking)))
        await trio.sleep(25)
        left = time_left("q", fold(events_so_far(run)))
        assert (round(left.seconds), round(roboarc.unix_time() - left.since)) == (30, 5)
        run.pause()
        await trio.sleep(500)
        left = time_left("q", fold(events_so_far(run)))
        assert (round(left.seconds), left.since) == (25, None)
        run.cancel()


async def test_a_plan_names_the_room_and_a_skipped_room_keeps_its_row(autojump_clock):
    mission = each_room(
        checkpoint(), POUR, DRIVE, collect="drive-1.to", outputs={"been": "all.collected"}
    )
    (porter := Porter()).blocked.add("b")
    async with porter.open() as runtime:
        failed = await view_of(runtime.start(mission))
        plan = plan_in_words(await runtime.remaining(failed.run_id), failed, TITLES)
        rest = await runtime.resubmit(failed.run_id, remaining=True, unfinished="skip")
        record = (await view_of(rest)).record()
    assert plan.lines[0].startswith("It would go on with room b (2 of 3)")
    assert plan.lines[-1] == "• “Pour in”, for room b (2 of 3), failed."
    assert [(each.unfinished, each.label) for each in plan.choices] == [
        ("redo", "Redo these steps, and go on"),
        ("skip", "Skip room b (2 of 3), and go on"),
    ]
    assert record.outputs[0].columns == ["room", "been", "(note)"]
    skipped = ["b", "", "skipped, or no value"]
    assert record.outputs[0].rows == [["a", "a", ""], skipped, ["c", "c", ""]]
    assert record.takes_up == failed.run_id


async def test_no_screen_says_stopped_or_confirmed_of_a_run_that_called_no_step(autojump_clock):
    async with Porter().open() as runtime:
        run = runtime.start(workflow(sequence(ask("q"), step("go", "drive", to="a"))))
        await trio.sleep(1)
        run.cancel()
        status = (await view_of(run)).status
    assert words.look_of(status, status).word == "cancelled"
    assert words.sentence_of(status) == "Ended 0.00 s after the request."


@pytest.mark.parametrize(
    ("trays", "names"),
    [
        (
            [{"ward": "north", "diet": "soft"}, {"diet": "vegan", "ward": "south"}],
            ["north", "south"],
        ),
        ([{"ward": "north", "bed": 3}, {"ward": "north", "bed": 5}], ["3", "5"]),
    ],
)
async def test_one_field_that_tells_the_items_apart_names_them_all(autojump_clock, trays, names):
    fields = {"ward": "string", "bed": {"type": "integer", "default": 1}}
    spec = list_of(object_of(**fields, diet={"type": "string", "default": "normal"}))
    root = for_each("all", "inputs.trays", "tray", step("go", "pour", to="x"), "go.to")
    mission = workflow(root, inputs={"trays": spec}, outputs={"got": "all.collected"})
    record = await record_of(mission, {"trays": trays})
    assert [row[0] for row in record.outputs[0].rows] == names
    assert [each.lap.split()[1] for each in record.steps] == names


async def test_a_call_that_an_earlier_run_made_still_names_its_rows(autojump_clock):
    loop = for_each("all", "inputs.rooms", "room", DRIVE, "drive-1.to")
    call = calling(
        "c", loop, bind={"rooms": "inputs.far"}, inputs=ROOMS, outputs={"been": "all.collected"}
    )
    root = sequence(call, checkpoint(), step("last", "drive", to="dock"))
    far = {"far": list_of("string", default=["x", "y"])}
    (porter := Porter()).blocked.add("dock")
    async with porter.open() as runtime:
        failed = await runtime.run(workflow(root, inputs=far, outputs={"been": "c.been"}))
        record = (await view_of(await runtime.resubmit(failed.run_id, remaining=True))).record()
    assert (record.outputs[0].columns, record.outputs[0].rows[1]) == (["room", "been"], ["y", "y"])


@pytest.mark.parametrize(
    ("given", "rows"),
    [
        ({}, [["a", "a"], ["b", "b"], ["c", "c"]]),
        ({"args": {"rooms": ["x"]}}, [["x", "x"]]),
        ({"bind": {"rooms": "floor"}}, [["z"]]),  # No event tells which lap's list it had.
    ],
)
async def test_an_earlier_runs_call_in_a_loop_names_the_rows_of_a_list_that_no_lap_changes(
    given, rows, autojump_clock
):
    loop = for_each("all", "inputs.rooms", "room", DRIVE, "drive-1.to")
    call = calling("c", loop, inputs=ROOMS, outputs={"been": "all.collected"}) | given
    floors = for_each("floors", "inputs.floors", "floor", call)
    root = sequence(floors, checkpoint(), step("last", "drive", to="dock"))
    inputs = {"floors": list_of(list_of("string"), default=[["y"], ["z"]])}
    (porter := Porter()).blocked.add("dock")
    async with porter.open() as runtime:
        failed = await runtime.run(workflow(root, inputs=inputs, outputs={"been": "c.been"}))
        record = (await view_of(await runtime.resubmit(failed.run_id, remaining=True))).record()
    assert record.outputs[0].rows == rows


async def test_a_plan_counts_the_steps_that_it_does_not_list_and_tells_of_a_doubt(autojump_clock):
    many = node("many", "repeat", count=150, child=step("p", "pour", to="x"))
    async with Porter().open() as runtime:
        run = runtime.start(workflow(sequence(checkpoint(), many, node("f", "fail", reason="no"))))
        view, plan = await view_of(run), await runtime.remaining(run.run_id)
    assert "• 50 earlier steps, and these:" in plan_in_words(plan, view, TITLES).lines
    assert "may have got further" in plan_in_words(replace(plan, in_doubt=True), view, {}).lines[1]


def test_inputs_that_were_given_come_first_and_then_all_in_their_order():
    specs = {
        "note": ValueSpec("string", default="x"),
        "who": ValueSpec("string"),
        "ml": ValueSpec("number"),
    }
    assert (
        inputs_in_words(specs, {"note": "x", "ml": 1.5, "who": "Ada"})
        == "who: Ada; ml: 1.5; note: x"
    )


def test_the_lists_inside_an_input_are_counted_and_not_written_out():
    given = {"batch": {"rows": [[1] * 10] * 10_000, "note": "x"}}
    assert inputs_in_words({}, given) == "batch: (rows: 10,000 rows; note: x)"


async def test_the_rows_that_a_first_has_picked_name_their_own_items(autojump_clock):
    near = for_each("near", "inputs.rooms", "room", DRIVE, "drive-1.to")
    far = for_each("far", "inputs.far", "room", POUR, "pour-1.to")
    inputs = ROOMS | {"far": list_of("string", default=["x", "y"])}
    outputs = {"been": {"first": ["near.collected", "far.collected"]}}
    (porter := Porter()).blocked.add("b")
    mission = workflow(group("f", "fallback", near, far), inputs=inputs, outputs=outputs)
    assert (await record_of(mission, porter=porter)).outputs[0].rows == [["x", "x"], ["y", "y"]]
