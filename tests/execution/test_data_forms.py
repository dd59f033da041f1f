"""Comparing two values, collecting rows, `first`, items of lists, `until`, and doing nothing."""

import pytest
import trio

import roboarc
from tests.helpers.lab import Lab
from tests.helpers.porter import Porter, drive, rooms, round_of
from tests.helpers.workflows import (
    calling,
    cancel_after,
    endings,
    events_of,
    for_each,
    group,
    list_of,
    node,
    object_of,
    sequence,
    step,
    wait,
    when,
    workflow,
)

ROOMS = {"rooms": list_of("map_location")}
GO = step("go", "go", bind={"to": "room"})
TRY_TO_GO = group("try", "fallback", GO, [])
NUMBERS = {"got": {"type": "number"}, "want": {"type": "number"}}


def choice(condition):
    return node("if", "if", condition=condition, then=wait("yes", 1), **{"else": wait("no", 1)})


def saying(binding, node_id="say"):
    return step(node_id, "say", bind={"text": binding})


async def visits(lap, collect, *places, lab=None, **loop):
    root = for_each("rooms", "inputs.rooms", "room", lap, collect) | loop
    outputs = {"rows": "rooms.collected", **({"met": "rooms.met"} if loop else {})}
    run = await (lab or Lab()).run(root, {"rooms": places}, inputs=ROOMS, outputs=outputs)
    return run.outcome.output


# Conditions


@pytest.mark.parametrize(
    ("margin", "got", "want", "passes"),
    [
        ({"percent": 2}, 12.648, 12.4, True),  # On the line, where floats would say no.
        ({"percent": 2}, 12.152, 12.4, True),
        ({"percent": 2}, 12.649, 12.4, False),
        ({"percent": 2}, 12.151, 12.4, False),
        ({"percent": 10}, -11, -10, True),
        ({"percent": 50}, 10, 6.6, False),  # Of the target, and not of what was measured.
        ({"percent": 2}, 0.001, 0, False),
        ({"tolerance": 0.1}, 1.1, 1, True),
        ({"tolerance": 0.1}, 0.89, 1, False),
    ],
)
async def test_within_and_its_opposite(margin, got, want, passes, autojump_clock):
    test = {"ref": "inputs.got", "op": "within", "value": {"ref": "inputs.want"}, **margin}
    for condition, holds in ((test, passes), ({"not": test}, not passes)):
        run = await Lab().run(choice(condition), {"got": got, "want": want}, inputs=NUMBERS)
        assert set(await endings(run)) == {"if", "yes" if holds else "no"}


@pytest.mark.parametrize(
    ("condition", "taken"),
    [
        ({"ref": "was", "op": "eq", "value": "a"}, "no"),
        ({"not": {"ref": "was", "op": "eq", "value": "a"}}, None),
        ({"ref": "inputs.rooms.0", "op": "ne", "value": {"ref": "was"}}, None),
    ],
)
async def test_a_null_never_makes_a_condition_hold(condition, taken, autojump_clock):
    first = for_each("rooms", "inputs.rooms", "room", TRY_TO_GO, "go.at")
    root = sequence(first, for_each("again", "rooms.collected", "was", choice(condition)))
    run = await Lab().run(root, {"rooms": ["!shut"]}, inputs=ROOMS)
    assert {"yes", "no"} & set(await endings(run)) == {taken} - {None}
    if taken is None:
        assert run.outcome.error.message == "Node 'if' cannot decide, because was has no value."


# What is collected


async def test_a_row_tells_a_failed_lap_from_a_good_one(autojump_clock):
    row = {
        "room": "room",
        "at": "go.at",
        "why": "go.error.reason",
        "note": {"template": "at {go.at}"},
        "both": ["room", {"value": 1}],
    }
    deep = group("try", "fallback", [node("twice", "retry", attempts=2, child=GO)], [])
    assert (await visits(deep, row, "a", "!shut", "c"))["rows"] == [
        {"room": "a", "at": "a", "why": None, "note": "at a", "both": ["a", 1]},
        {"room": "!shut", "at": None, "why": "shut", "note": None, "both": ["!shut", 1]},
        {"room": "c", "at": "c", "why": None, "note": "at c", "both": ["c", 1]},
    ]


async def test_a_lap_that_leaves_a_node_out_has_neither_its_output_nor_its_error(autojump_clock):
    lap = when("if", "room", "ne", "skip", TRY_TO_GO)
    rows = (await visits(lap, ["go.at", "go.error.code"], "a", "skip", "!x", "skip"))["rows"]
    assert rows == [["a", None], [None, None], [None, "capability_failed"], [None, None]]


@pytest.mark.parametrize(
    ("check", "why"),
    [
        (GO, "capability_failed"),
        (node("soon", "timeout", timeout_ms=5, child=wait("go", "1s")), "canceled"),
    ],
)
async def test_a_node_that_did_not_succeed_always_has_a_reason(check, why, autojump_clock):
    row = ["go.error.reason", {"first": ["go.error.reason", {"value": "good"}]}]
    assert (await visits(group("try", "fallback", check, []), row, "!"))["rows"] == [[why, why]]


async def test_an_attempt_that_succeeds_leaves_no_error(autojump_clock):
    check = when("check", "n.n", "eq", 1, node("bad", "fail", reason="low"))
    lap = node("again", "retry", attempts=2, child=[step("n", "count"), check])
    assert (await visits(lap, ["n.n", "check.error.reason"], "a"))["rows"] == [[2, None]]


async def test_outputs_are_built_however_the_run_ends(autojump_clock):
    outputs = {
        "all": {"rows": "rooms.collected", "n": "n.n", "by": {"value": "lab"}},
        "text": {"template": "{n.n} rooms"},
    }
    root = sequence(for_each("rooms", "inputs.rooms", "room", GO, "go.at"), step("n", "count"))
    run = await Lab().run(root, {"rooms": ["a", "!x"]}, inputs=ROOMS, outputs=outputs)
    assert run.outcome.output == {"all": {"rows": ["a"], "n": None, "by": "lab"}, "text": None}


async def test_an_output_that_is_too_large_fails_the_run_and_spares_the_others(autojump_clock):
    outputs = {"long": {"template": "{inputs.text}" * 3}, "short": {"value": 1}}
    inputs = {"text": {"type": "string"}}
    run = await Lab().run([], {"text": "x" * 4000}, inputs=inputs, outputs=outputs)
    result = run.outcome
    assert (result.error.code, result.output) == ("value_limit_reached", {"long": None, "short": 1})


async def test_an_output_that_is_built_never_mixes_laps(autojump_clock):
    lap = [step("n", "count"), when("if", "room", "ne", "skip", TRY_TO_GO)]
    outputs = {"last": {"n": "n.n", "at": "go.at", "why": "go.error.reason"}}
    root = for_each("rooms", "inputs.rooms", "room", lap)
    for places in (["a", "skip"], ["!shut", "skip"]):
        run = await Lab().run(root, {"rooms": places}, inputs=ROOMS, outputs=outputs)
        assert run.outcome.output == {"last": {"n": 2, "at": None, "why": None}}


async def test_a_lap_collects_null_for_a_node_before_its_loop_that_did_not_succeed(autojump_clock):
    inner = for_each("inner", "inputs.rooms", "each", [], "go.at")
    lap = [when("if", "room", "ne", "skip", GO), inner]
    rows = (await visits(lap, "inner.collected", "a", "skip"))["rows"]
    assert rows == [["a", "a"], [None, None]]


async def test_an_output_has_room_for_all_that_a_loop_collected(autojump_clock):
    root = for_each("rooms", "inputs.rooms", "room", [], {"value": "x" * (2**19 - 2)})
    outputs = {"report": {"rows": "rooms.collected"}}
    run = await Lab().run(root, {"rooms": [*"abc"]}, inputs=ROOMS, outputs=outputs)
    assert run.outcome.error.code == "value_limit_reached"
    assert len(run.outcome.output["report"]["rows"]) == 2


# `first`


@pytest.mark.parametrize("last", [[], [{"value": []}]])
@pytest.mark.parametrize(("spare", "rows"), [("!shut", ["a"]), ("b", ["b"])])
async def test_first_keeps_the_rows_of_a_run_that_fails(last, spare, rows, autojump_clock):
    usual = for_each("rooms", "inputs.rooms", "room", GO, "room")
    other = for_each("other", "inputs.spare", "to", step("else", "go", bind={"to": "to"}), "to")
    root = [group("try", "fallback", usual, other), node("end", "fail", reason="late")]
    outputs = {"rows": {"first": ["rooms.collected", "other.collected", *last]}}
    given = {"rooms": ["a", "!shut"], "spare": [spare]}
    run = await Lab().run(root, given, inputs={**ROOMS, "spare": ROOMS["rooms"]}, outputs=outputs)
    assert run.outcome.output == {"rows": rows}


@pytest.mark.parametrize("loop", ["for_each", "in a call"])
async def test_first_never_takes_the_value_of_an_earlier_lap(loop, autojump_clock):
    lap = [
        when("if", "room", "ne", "skip", TRY_TO_GO),
        saying({"first": ["go.at", "go.error.reason", "go.error.code", {"value": "left out"}]}),
    ]
    root, lab = for_each("rooms", "inputs.rooms", "room", lap), Lab()
    if loop == "in a call":
        root = calling("call", root, bind={"rooms": "inputs.rooms"}, inputs=ROOMS)
    await lab.run(root, {"rooms": ["a", "skip", "b", "!shut", "skip", "!"]}, inputs=ROOMS)
    said = [args["text"] for _, args in lab.calls if "text" in args]
    assert said == ["a", "left out", "b", "shut", "left out", "capability_failed"]


async def test_first_in_a_repeat_and_after_it_reads_the_last_lap(autojump_clock):
    lap = [step("n", "count"), when("if", "n.n", "eq", 1, step("go", "go", to="a"))]
    outputs = {"first": {"first": ["go.at", {"value": "none"}]}}
    run = await Lab().run(node("loop", "repeat", count=2, child=lap), outputs=outputs)
    assert run.outcome.output == {"first": "none"}


async def test_first_takes_zero_false_and_empty_text_for_values(autojump_clock):
    outputs = {
        f"v{n}": {"first": [{"value": v}, {"value": 9}]} for n, v in enumerate((0, False, ""))
    }
    run = await Lab().run([], outputs=outputs)
    assert run.outcome.output == {"v0": 0, "v1": False, "v2": ""}


async def test_first_is_not_decided_by_validation_before_its_node_has_run(autojump_clock):
    inputs = {"spare": {"type": "map_location", "default": "attic"}}  # No such place.
    back = step("back", "go", bind={"to": {"first": ["go.at", "inputs.spare"]}})
    await (lab := Lab()).run([step("go", "go", to="a"), back], inputs=inputs)
    assert lab.args_of("back") == [{"to": "a"}]


# Lists and objects


async def test_an_item_of_a_list_is_read_by_its_number(autojump_clock):
    root = [
        step("scan", "scan"),
        saying({"template": "{scan.points.1.x}, {scan.points.0.y}"}),
        saying({"first": [{"template": "{scan.points.2.x}"}, {"value": "two"}]}, "or"),
        saying({"template": "{scan.points.2.x}"}, "past"),
    ]
    run = await (lab := Lab()).run(root)
    assert [args for _, args in lab.calls[1:]] == [{"text": "3, 2"}, {"text": "two"}]
    assert "reads item 2 of a list, but its last is item 1" in run.outcome.error.message


async def test_a_field_with_a_default_may_be_left_out_wherever_an_object_is_given(autojump_clock):
    job = object_of(to="string", tone={"type": "string", "default": "calm"})
    speak = saying({"template": "{inputs.job.to} {inputs.job.tone}"})
    root = [
        speak,
        calling("literal", speak, args={"job": {"to": "b"}}, inputs={"job": job}),
        calling("built", speak, bind={"job": {"to": {"value": "c"}}}, inputs={"job": job}),
        calling("value", speak, bind={"job": {"value": {"to": "d"}}}, inputs={"job": job}),
        calling("read", speak, bind={"job": "inputs.bare"}, inputs={"job": job}),
    ]
    inputs = {"job": job, "bare": object_of(to="string") | {"default": {"to": "e"}}}
    await (lab := Lab()).run(root, {"job": {"to": "a"}}, inputs=inputs)
    assert [args["text"] for _, args in lab.calls] == [f"{to} calm" for to in "abcde"]


# `until`, `met`, and doing nothing


@pytest.mark.parametrize(
    ("wanted", "rows", "met"), [("b", "ab", True), ("c", "abc", True), ("z", "abc", False)]
)
async def test_for_each_ends_at_the_lap_after_which_until_holds(wanted, rows, met, autojump_clock):
    until = {"ref": "go.at", "op": "eq", "value": wanted}
    assert await visits(GO, "room", *"abc", until=until) == {"rows": [*rows], "met": met}


@pytest.mark.parametrize(
    ("ref", "places", "rows"),
    [
        ("go.at", ["!shut", "skip", "a", "b"], 3),
        ("go.at", ["home", "skip", "!shut", "b", "c"], 4),
        ("go.error.reason", ["a", "skip", "!", "b"], 3),
    ],
)
async def test_until_reads_a_node_that_may_not_succeed(ref, places, rows, autojump_clock):
    lap, until = (
        when("if", "room", "ne", "skip", TRY_TO_GO),
        {"ref": ref, "op": "ne", "value": "home"},
    )
    assert await visits(lap, "room", *places, until=until) == {"rows": places[:rows], "met": True}


async def test_until_reads_no_earlier_lap_though_an_output_does(autojump_clock):
    tests = [
        {"ref": ref, "op": "eq", "value": it} for ref, it in [("go.at", "a"), ("room", "skip")]
    ]
    lap = when("if", "room", "ne", "skip", GO)
    root = for_each("rooms", "inputs.rooms", "room", lap) | {"until": {"all": tests}}
    outputs = {"met": "rooms.met", "at": "go.at"}
    run = await Lab().run(root, {"rooms": ["a", "skip"]}, inputs=ROOMS, outputs=outputs)
    assert run.outcome.output == {"met": False, "at": "a"}


@pytest.mark.parametrize(("ref", "later"), [("room", []), ("pour.to", ["pour c"])])
async def test_until_is_tested_after_a_lap_that_is_given_up(ref, later, autojump_clock):
    pour = step("pour", "pour", bind={"to": "room"})
    loop = rooms(pour) | {"until": {"not": {"ref": ref, "op": "ne", "value": "b"}}}
    async with (robot := Porter()).open() as runtime:
        await cancel_after(3, old := runtime.start(round_of(loop)))
        new = await runtime.resubmit(old.run_id, remaining=True, unfinished="skip")
        assert (await new.result()).state == "succeeded"
    assert robot.calls == ["pour a", "pour b cut", *later]


@pytest.mark.parametrize(("count", "met"), [(0, False), (2, False), (3, True), (4, True)])
async def test_repeat_says_whether_until_held_even_in_its_last_lap(count, met, autojump_clock):
    until = {"ref": "n.n", "op": "ge", "value": 3}
    root = node("loop", "repeat", count=count, child=step("n", "count"), until=until)
    run = await (lab := Lab()).run(root, outputs={"met": "loop.met"})
    assert (run.outcome.output, len(lab.calls)) == ({"met": met}, min(count, 3))


async def test_a_run_that_is_taken_up_after_until_held_does_no_further_lap(autojump_clock):
    loop = rooms(drive(), collect="room") | {"until": {"ref": "room", "op": "eq", "value": "b"}}
    outputs = {"done": "rooms.collected", "met": "rooms.met"}
    async with (robot := Porter()).open() as runtime:
        old = runtime.start(round_of(sequence(loop, drive("home", "home")), outputs=outputs))
        await cancel_after(25, old)
        result = await (await runtime.resubmit(old.run_id, remaining=True)).result()
    assert robot.calls == ["drive a", "drive b", "drive home cut", "drive home"]
    assert result.output == {"done": ["a", "b"], "met": True}


async def test_no_lap_leaves_no_output_of_an_earlier_one_to_move_by(autojump_clock):
    laps = node("laps", "repeat", bind={"count": "point.n"}, child=GO)
    counts = for_each("counts", "inputs.n", "n", [], {"n": "n"})
    lap = [laps, step("back", "go", bind={"to": "go.at"})]
    root = [counts, for_each("rooms", "inputs.rooms", "room", [])]
    root[1]["child"] = for_each("points", "counts.collected", "point", lap)
    inputs = {**ROOMS, "n": list_of("integer", default=[1, 0])}
    run = await (lab := Lab()).run(root, {"rooms": ["a"]}, inputs=inputs)
    assert (run.outcome.error.code, len(lab.args_of("back"))) == ("validation_error", 1)


async def test_an_empty_list_is_a_node_wherever_one_belongs(autojump_clock):
    root = [
        [],
        group("race", "race", [], []),
        node("tidy", "ensure", child=[], cleanup=[], cleanup_timeout_ms="1s"),
        node("here", "checkpoint", on_return=[]),
        node("laps", "repeat", count=3, child=[]),
    ]
    run = await Lab().run(root)
    assert (run.outcome.state, trio.current_time()) == ("succeeded", 0)
    assert set((await endings(run)).values()) == {"succeeded"}


# Durations


async def test_a_duration_may_be_written_wherever_milliseconds_are(autojump_clock):
    spec = {"type": "duration_ms", "default": "2m", "minimum": "1s", "maximum": "1h"}
    inputs = {"given": spec, "usual": spec, "many": list_of("duration_ms", default=["1.5s"])}
    root = [
        wait("plain", "500ms"),
        node("read", "wait", bind={"duration_ms": "inputs.given"}),
        node("default", "wait", bind={"duration_ms": "inputs.usual"}),
        node("item", "wait", bind={"duration_ms": "inputs.many.0"}),
        node("value", "wait", bind={"duration_ms": {"value": "1h"}}),
        when("if", "inputs.given", "gt", "1m", step("move", "demo.move", duration_ms="3 S")),
    ]
    async with roboarc.open_runtime("mock") as runtime:
        run = runtime.start(workflow(root, inputs=inputs), {"given": "90s"})
        events = await events_of(run)
    assert trio.current_time() == pytest.approx(0.5 + 90 + 120 + 1.5 + 3600 + 3)
    assert events[0].data["inputs"] == {"given": 90_000, "usual": 120_000, "many": [1500]}
    [move] = [it for it in events if (it.type, it.node_id) == ("node.started", "move")]
    assert move.data["args"]["duration_ms"] == 3000
