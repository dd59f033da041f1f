"""Version 3: lists and objects, loops over them, calls, errors and outputs."""

import pytest

from roboarc.view.run import RunView, typed
from tests.helpers.lab import XY, Lab
from tests.helpers.workflows import (
    calling,
    endings,
    ensure,
    events_of,
    for_each,
    group,
    list_of,
    node,
    sequence,
    step,
    wait,
    when,
)

ROOMS = {"rooms": list_of("map_location")}
ROOM = {"room": {"type": "map_location"}}
GO = step("go", "go", bind={"to": "room"})
GO_TO_THE_INPUT = step("go", "go", bind={"to": "inputs.room"})


@pytest.fixture
def lab():
    return Lab()


def say(node_id, template):
    return step(node_id, "say", bind={"text": {"template": template}})


async def visit(lab, child, rooms, collect="go.at", **options):
    loop = for_each("round", "inputs.rooms", "room", child, collect)
    outputs = {"seen": "round.collected"}
    return await lab.run(loop, {"rooms": rooms}, inputs=ROOMS, outputs=outputs, **options)


@pytest.mark.parametrize(
    ("rooms", "cancel_s", "state", "seen"),
    [
        (["a", "b", "c"], None, "succeeded", ["a", "b", "c"]),
        ([], None, "succeeded", []),
        (["a", "!locked", "c"], None, "failed", ["a"]),
        (["a", "b", "c"], 2.5, "canceled", ["a", "b"]),
    ],
)
async def test_however_a_loop_ends_its_output_has_the_laps_that_were_done(
    lab, autojump_clock, rooms, cancel_s, state, seen
):
    run = await visit(lab, GO, rooms, cancel_s=cancel_s)
    assert (run.outcome.state, run.outcome.output) == (state, {"seen": seen})
    assert (await events_of(run))[-1].data["output"] == {"seen": seen}


async def test_a_lap_that_gives_nothing_collects_null_and_not_the_last_laps_value(
    lab, autojump_clock
):
    run = await visit(lab, group("try", "fallback", GO, wait("skip", 0)), ["a", "!locked", "c"])
    assert run.outcome.output == {"seen": ["a", None, "c"]}


async def test_a_loop_can_collect_why_laps_failed(lab, autojump_clock):
    child = group("try", "fallback", GO, wait("skip", 0))
    run = await visit(lab, child, ["!locked", "b"], collect="go.error.reason")
    assert run.outcome.output == {"seen": ["locked", None]}


async def test_an_output_that_was_never_given_is_null_and_no_outputs_leave_no_key(
    lab, autojump_clock
):
    root = sequence(node("no", "fail", reason="no"), step("go", "go", to="a"))
    assert (await lab.run(root, outputs={"at": "go.at"})).outcome.output == {"at": None}
    assert "output" not in (await events_of(await lab.run(root)))[-1].data


async def test_loops_side_by_side_keep_their_own_items(lab, autojump_clock):
    def loop(name, pause_ms):
        lap = group(f"{name}-lap", "sequence", wait(f"{name}-wait", pause_ms), say(name, "{room}"))
        return for_each(f"{name}-loop", "inputs.rooms", "room", lap)

    root = group("both", "parallel_all", loop("quick", 1), loop("slow", 1500))
    await lab.run(root, {"rooms": ["a", "b"]}, inputs=ROOMS)
    assert lab.args_of("quick") == lab.args_of("slow") == [{"text": "a"}, {"text": "b"}]


async def test_events_carry_the_lap_of_every_loop_around_them_through_calls(lab, autojump_clock):
    twice = calling("sub", node("twice", "repeat", count=2, child=wait("pause", 1)))
    run = await visit(lab, twice, ["a", "b"], collect="room")
    starts = [
        e for e in await events_of(run) if (e.type, e.node_id) == ("node.started", "sub/pause")
    ]
    assert [e.data["laps"] for e in starts] == [
        {"round": outer, "sub/twice": inner} for outer in (1, 2) for inner in (1, 2)
    ]


async def test_a_call_has_its_own_ids_inputs_and_outputs(lab, autojump_clock):
    called = {"inputs": ROOM, "outputs": {"at": "go.at"}}
    root = sequence(
        GO_TO_THE_INPUT,
        calling("one", GO_TO_THE_INPUT, args={"room": "b"}, **called),
        calling(
            "two",
            calling("in", GO_TO_THE_INPUT, bind={"room": "inputs.room"}, **called),
            bind={"room": {"template": "{one.at}2"}},
            inputs=ROOM,
            outputs={"at": "in.at"},
        ),
    )
    run = await lab.run(
        root, {"room": "a"}, inputs=ROOM, outputs={"own": "go.at", "last": "two.at"}
    )
    assert lab.calls == [("go", {"to": "a"}), ("one/go", {"to": "b"}), ("two/in/go", {"to": "b2"})]
    assert run.outcome.output == {"own": "a", "last": "b2"}


async def test_a_race_in_a_call_names_its_winner_as_its_own_file_does(lab, autojump_clock):
    race = group("first", "race", wait("slow", 9), wait("quick", 1))
    root = calling("sub", race, version=2)
    assert {"winner": "quick"} in [
        e.data.get("output") for e in await events_of(await lab.run(root))
    ]


async def test_bind_builds_lists_and_objects_and_reads_fields(lab, autojump_clock):
    path = ["scan.best", {"x": "inputs.at.y", "y": "scan.best.x", "z": {"value": 9}}]
    root = sequence(step("scan", "scan"), step("trace", "trace", bind={"path": path}))
    await lab.run(root, {"at": {"x": 5, "y": 6}}, inputs={"at": XY})
    assert lab.args_of("trace") == [{"path": [{"x": 3, "y": 4, "z": 0}, {"x": 6, "y": 3, "z": 9}]}]


async def test_a_driver_that_changes_its_arguments_changes_no_later_lap(lab, autojump_clock):
    trace = step("trace", "trace", path=[{"x": 1, "y": 2, "z": 3}])
    await lab.run(node("twice", "repeat", count=2, child=trace))
    assert lab.args_of("trace") == 2 * [{"path": [{"x": 1, "y": 2, "z": 3}]}]


async def test_a_whole_float_reaches_the_robot_as_an_integer(lab, autojump_clock):
    root = sequence(
        step("a", "say", text="", times=2.0), step("b", "say", text="", bind={"times": "inputs.n"})
    )
    await lab.run(root, {"n": 3.0}, inputs={"n": {"type": "integer"}})
    assert [repr(args["times"]) for _, args in lab.calls] == ["2", "3"]


@pytest.mark.parametrize(
    ("root", "state", "calls", "summary"),
    [
        (
            node("it", "repeat", bind={"count": "inputs.n"}, child=step("s", "scan")),
            "succeeded",
            3,
            "repeat ×3",
        ),
        (
            node("it", "retry", bind={"attempts": "inputs.n"}, child=step("s", "go", to="!no")),
            "failed",
            3,
            "retry ×3",
        ),
        (
            node("it", "timeout", bind={"timeout_ms": "inputs.n"}, child=step("s", "scan")),
            "timed_out",
            1,
            "timeout 3 ms",
        ),
        (
            group(
                "r",
                "race",
                node("it", "wait", bind={"duration_ms": "inputs.n"}),
                sequence(wait("w", 4), step("s", "scan")),
            ),
            "succeeded",
            0,
            "wait 3 ms",
        ),
        (step("it", "scan", bind={"timeout_ms": "inputs.n"}), "timed_out", 1, "scan"),
    ],
)
async def test_a_nodes_own_numbers_can_be_bound(lab, autojump_clock, root, state, calls, summary):
    run = await lab.run(root, {"n": 3}, inputs={"n": {"type": "integer"}})
    view = RunView(run.run_id)
    for event in await events_of(run):
        view.apply(typed(event))
    assert (run.state, len(lab.calls), view.nodes["it"].summary) == (state, calls, summary)


async def test_a_bound_number_out_of_range_fails_its_node_before_the_child_starts(
    lab, autojump_clock
):
    sub = calling(
        "sub", wait("w", 1), bind={"n": "count.n"}, inputs={"n": {"type": "integer", "minimum": 2}}
    )
    run = await lab.run(sequence(step("count", "count"), sub))
    assert (run.outcome.error.code, "sub/w" in await endings(run)) == ("validation_error", False)


@pytest.mark.parametrize(
    ("errors", "tries"), [(["locked"], 3), (["capability_failed"], 3), (["blocked"], 1)]
)
async def test_retry_and_fallback_recover_only_from_a_listed_code_or_reason(
    lab, autojump_clock, errors, tries
):
    go = [step(name, "go", to="!locked") for name in "abc"]
    await lab.run(node("again", "retry", attempts=3, errors=errors, child=go[0]))
    await lab.run(group("else", "fallback", *go) | {"errors": errors})
    assert len(lab.calls) == 2 * tries


async def test_a_later_child_of_a_fallback_reads_why_an_earlier_one_failed(lab, autojump_clock):
    give_up = node(
        "no", "fail", reason="tired", bind={"message": {"template": "{a.error.message}!"}}
    )
    tell = say(
        "tell",
        "{a.error.code}/{a.error.reason} {sub.error.code}/{sub.error.reason} {no.error.message}",
    )
    slow = calling("sub", node("limit", "timeout", timeout_ms=1, child=wait("w", 9)))
    await lab.run(group("try", "fallback", step("a", "go", to="!locked"), slow, give_up, tell))
    assert lab.args_of("tell") == [{"text": "capability_failed/locked node_timeout/ No way.!"}]


async def test_fail_gives_its_reason(lab, autojump_clock):
    error = (await lab.run(node("no", "fail", reason="empty", message="No vials."))).outcome.error
    assert (error.code, error.message, error.details) == (
        "workflow_failed",
        "No vials.",
        {"reason": "empty"},
    )


@pytest.mark.parametrize(("key", "count", "laps"), [("any", 9, 2), ("all", 9, 4), ("all", 3, 3)])
async def test_until_is_tested_after_each_lap_and_count_stays_the_bound(
    lab, autojump_clock, key, count, laps
):
    until = {key: [{"ref": "count.n", "op": "ge", "value": n} for n in (2, 4)]}
    run = await lab.run(
        node("loop", "repeat", count=count, until=until, child=step("count", "count"))
    )
    assert (run.state, len(lab.calls)) == ("succeeded", laps)


async def test_a_null_that_was_collected_passes_no_test_and_reaches_no_robot(lab, autojump_clock):
    first = for_each(
        "round", "inputs.rooms", "room", group("try", "fallback", GO, wait("skip", 0)), "go.at"
    )
    back = step("back", "go", bind={"to": "place"})
    given = {"rooms": ["a", "!locked"]}
    for child, state in ((when("if", "place", "ne", "z", back), "succeeded"), (back, "failed")):
        root = sequence(first, for_each("again", "round.collected", "place", child))
        assert (await lab.run(root, given, inputs=ROOMS)).state == state
    assert lab.args_of("back") == 2 * [{"to": "a"}]


async def test_what_a_loop_collects_has_a_limit(lab, autojump_clock):
    run = await visit(lab, wait("w", 0), 200 * ["x" * 10_000], collect="room")
    assert (run.outcome.error.code, len(run.outcome.output["seen"])) == ("value_limit_reached", 104)


@pytest.mark.parametrize(("child_ms", "stop_all_s"), [(5000, 1), (0, 0.5), (0, 1.5)])
async def test_a_stop_all_runs_the_stops_of_a_called_cleanup_with_their_own_arguments(
    lab, autojump_clock, child_ms, stop_all_s
):
    freeze = step("freeze", "freeze", bind={"side": "side"})
    park = calling(
        "park",
        sequence(step("home", "go", to="a"), for_each("arms", "inputs.sides", "side", freeze)),
        args={"sides": ["left", "right"]},
        inputs={"sides": list_of("string")},
    )
    decoy = {"sides": list_of("string", default=[])}
    run = await lab.run(ensure("e", wait("w", child_ms), park), stop_all_s=stop_all_s, inputs=decoy)
    assert sorted(args["side"] for args in lab.args_of("park/freeze")) == ["left", "right"]
    assert (run.state, run.outcome.error) == ("canceled", None)
