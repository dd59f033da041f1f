"""`rehearse` steers through each form of data, and says what a retry makes of a fault."""

import json

import pytest

from roboarc.assembly import offered
from roboarc.rehearsal.rehearse import rehearse
from roboarc.robot.plugins import load_profile
from tests.helpers.lab import XY, Lab
from tests.helpers.support import call
from tests.helpers.workflows import (
    ask,
    calling,
    ensure,
    for_each,
    group,
    list_of,
    node,
    save,
    sequence,
    step,
    wait,
    workflow,
)
from tests.senses.robots import CHARGED, DOOR_SHUT, guard

INPUTS = {
    "limit": {"type": "number"},
    "pause": {"type": "duration_ms", "minimum": "10s"},
    "pose": list_of({"type": "number"}),
    "points": list_of(XY),
}
GIVEN = {"limit": 7.5, "points": [{"x": 1, "y": 1}, {"x": 900, "y": 2}]}
COUNT = step("count", "count")


def is_(ref, op, value, **more):
    return {"ref": ref, "op": op, "value": value, **more}


def both_ways(condition):
    branches = {"then": step("yes", "scan"), "else": step("no", "scan")}
    return node("if", "if", condition=condition, **branches)


def assert_all_is_reached(root, given):
    """Assert that each step is reached, and so is what follows them."""
    document = workflow(sequence(root, ask("end")), inputs=INPUTS)
    report = rehearse(document, Lab().profile, given, 2000)
    assert "not_reached" not in [warning.code for warning in report.warnings]
    assert {"yes", "no"} <= {trial.node_id.rpartition("/")[2] for trial in report.trials}


LIMIT = {"ref": "inputs.limit"}
CONDITIONS = {
    "a ref": is_("count.n", "gt", LIMIT),
    "a ref on the left": is_("inputs.limit", "lt", {"ref": "count.n"}),
    "a percent": is_("scan.best.x", "within", LIMIT, percent=2),
    "a tolerance": is_("scan.best.x", "within", -40, tolerance=0.5),
    "not": {"not": is_("count.n", "lt", 5)},
    "not all": {"not": {"all": [is_("count.n", "gt", 5), {"not": is_("count.n", "gt", 9)}]}},
    "a chain": {"all": [is_("count.n", "gt", {"ref": "scan.best.x"}), is_("scan.best.x", "gt", 9)]},
    "two items": is_("inputs.pose.0", "gt", {"ref": "inputs.pose.4"}),
    "an item's field": is_("scan.points.1.y", "eq", 3),
    "a duration": is_("inputs.pause", "gt", "2m"),
}


@pytest.mark.parametrize("given", [{}, GIVEN], ids=["made up", "given"])
@pytest.mark.parametrize("name", CONDITIONS)
def test_both_branches_of_a_condition_are_reached(name, given):
    root = group("all", "sequence", COUNT, step("scan", "scan"), both_ways(CONDITIONS[name]))
    assert_all_is_reached(root, given)


NUMBER = {"n": {"type": "number"}}
FEW = both_ways(is_("inputs.n", "lt", -3))
EACH = for_each("each", "inputs.points", "point", COUNT)
ENOUGH = is_("count.n", "ge", 3)
TREES = {
    "a call's literal": [
        calling(
            "sub",
            sequence(COUNT, both_ways(is_("count.n", "eq", {"ref": "inputs.n"}))),
            args={"n": 41},
            inputs=NUMBER,
        )
    ],
    "an item of a bound list": [
        COUNT,
        calling(
            "sub",
            both_ways(is_("inputs.pair.1", "gt", 8)),
            bind={"pair": [{"value": 1}, "count.n"]},
            inputs={"pair": list_of({"type": "number"})},
        ),
    ],
    "a first": [
        group("try", "fallback", COUNT, step("scan", "scan")),
        calling("sub", FEW, bind={"n": {"first": ["count.n", {"value": 0}]}}, inputs=NUMBER),
    ],
    "an output that is an object": [
        calling("sub", COUNT, outputs={"found": {"n": "count.n", "by": {"value": "me"}}}),
        both_ways(is_("sub.found.n", "gt", 8)),
    ],
    "what was collected": [
        EACH | {"collect": {"n": "count.n"}},
        both_ways(is_("each.collected.2.n", "gt", 8)),
    ],
    "two fields of an item": [
        for_each("each", "inputs.points", "it", both_ways(is_("it.x", "gt", {"ref": "it.y"})))
    ],
    "a for_each's met": [EACH | {"until": ENOUGH}, both_ways(is_("each.met", "eq", True))],
    "a repeat's met": [
        node("again", "repeat", count=5, child=COUNT, until={"not": ENOUGH}),
        both_ways(is_("again.met", "eq", False)),
    ],
    "a guard's ref": [
        COUNT,
        guard("enough", is_("count.n", "gt", LIMIT), both_ways(is_("inputs.limit", "gt", 50))),
    ],
}


@pytest.mark.parametrize("given", [{}, {"points": GIVEN["points"] * 2}], ids=["made up", "given"])
@pytest.mark.parametrize("name", TREES)
def test_a_condition_is_steered_from_where_its_value_comes(name, given):
    assert_all_is_reached(group("all", "sequence", *TREES[name]), given)


def move(node_id):
    return step(node_id, "demo.move")


def on_mock(root, given=None, **top):
    return rehearse(workflow(root, **top), offered(load_profile("mock")), given or {}, 2000)


def ends(report, fault):
    return [(t.node_id, t.strikes, t.state) for t in report.trials if t.fault == fault]


def test_the_opposite_of_a_test_of_a_sense_goes_both_ways():
    shut = node("if", "if", condition={"not": DOOR_SHUT}, then=move("a"), **{"else": move("b")})
    report = on_mock(guard("low", {"not": CHARGED}, shut))
    assert ends(report, "cancel") == [("a", None, "canceled"), ("b", None, "canceled")]


def test_a_guard_with_for_ms_trips_and_may_hold_an_urgent_job_up():
    patient = CHARGED | {"for_ms": "5s"}
    report = on_mock(guard("charged", patient, move("go")))
    assert [t.error for t in report.trials if t.guard] == ["guard_tripped"]
    assert report.longest_wait_ms == on_mock(move("go")).longest_wait_ms + 5000
    in_turn = {"all": [patient, DOOR_SHUT | {"for_ms": 1}]}
    assert on_mock(guard("both", in_turn, move("go"))).longest_wait_ms is None


def test_a_loop_that_must_meet_its_until_is_interrupted_in_two_laps_and_then_ends():
    loop = for_each("each", "inputs.pose", "it", move("go")) | {"until": CHARGED}
    give_up = node("no", "fail", reason="flat")
    check = node("if", "if", condition=is_("each.met", "eq", False), then=give_up)
    report = on_mock(sequence(loop, check, node("after", "checkpoint"), move("on")), inputs=INPUTS)
    assert [(it.node_id, it.later_lap, it.checkpoint) for it in report.interruptions] == [
        ("go", False, "after"),
        ("on", False, "after"),
    ]


def test_what_does_nothing_reaches_nothing_and_passes_no_checkpoint():
    never = node("never", "repeat", count=0, child=[node("here", "checkpoint"), move("inside")])
    report = on_mock(sequence(move("a"), [], never, move("b")))
    assert [each.node_ids for each in report.warnings] == [["inside"]]
    assert report.longest_wait_ms == 2 * on_mock(move("a")).longest_wait_ms


def test_a_duration_that_is_given_counts_in_the_bound():
    pause = node("pause", "wait", bind={"duration_ms": "inputs.pause"})
    report = on_mock(sequence(move("a"), pause), {"pause": "2m"}, inputs=INPUTS)
    assert report.longest_wait_ms == on_mock(move("a")).longest_wait_ms + 120_000


def errand(attempts=3, **fields):
    low = node("low", "if", condition={"not": CHARGED}, then=move("charge"))
    attempt = group("attempt", "sequence", low, guard("charged", CHARGED, move("go")))
    return node("again", "retry", attempts=attempts, child=attempt, **fields)


def test_a_retry_that_charges_recovers_from_a_guard_that_trips_once(tmp_path):
    path = save(tmp_path, errand(errors=["guard_tripped"]))
    report = json.loads(call("rehearse", path, "--json").stdout)
    rows = [t for t in report["trials"] if t["node_id"] == "go"]
    assert [(t["fault"], t["strikes"], t["state"]) for t in rows if "strikes" in t] == [
        ("guard_trip", "each_time", "failed"),
        ("guard_trip", "once", "succeeded"),
    ]
    printed = " ".join(call("rehearse", path).stdout.split())
    assert "charged trips, each time failed - - - charged trips, once succeeded" in printed
    assert "a guard that has tripped stays so" in printed


def test_a_retry_recovers_from_any_fault_that_strikes_once_if_it_has_an_attempt_left():
    assert ends(on_mock(errand()), "timeout")[-2:] == [
        ("go", "each_time", "timed_out"),
        ("go", "once", "succeeded"),
    ]
    assert {trial.strikes for trial in on_mock(errand(attempts=1)).trials} == {None}


def test_a_trial_lists_the_cleanups_that_were_due_and_later_ones_that_failed():
    first = group("either", "fallback", ensure("a", move("go"), wait("due", 1)), [])
    later = [ensure("b", move("on"), wait("fine", 1)), ensure("c", [], wait("slow", 9), 1)]
    (failure,) = (
        t
        for t in on_mock(sequence(first, *later)).trials
        if (t.node_id, t.fault) == ("go", "failure")
    )
    assert [cleanup.node_id for cleanup in failure.cleanups] == ["due", "slow"]


def test_the_sample_rack_is_rehearsed_as_it_would_run(shared):
    report = json.loads(call("rehearse", shared / "samples/day/lab/rack.yaml", "--json").stdout)
    rows = [(t["node_id"], t["fault"], t.get("answer"), t["state"]) for t in report["trials"]]
    assert ("put-back", "answer", "Yes", "succeeded") in rows
    assert [row[3] for row in rows if row[:2] == ("weigh", "failure")] == ["failed"]
    assert [warning["code"] for warning in report["warnings"]] == ["waits_for_ever"]
    assert report["interruptions"][-1]["checkpoint"] == "checkpoint-3"


def test_the_sample_round_is_rehearsed_as_it_would_run(shared):
    clinic = shared / "samples/day/clinic"
    done = call(
        "rehearse", clinic / "round.yaml", "--profile-config", clinic / "site.toml", "--json"
    )
    trials = json.loads(done.stdout)["trials"]
    assert len({trial["node_id"] for trial in trials}) == 3
    assert [t["state"] for t in trials if t["node_id"] == "handover"][1:] == ["succeeded"] * 3
