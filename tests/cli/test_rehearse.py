import json
from random import Random

import pytest

from roboarc.rehearsal.rehearse import rehearse
from roboarc.rehearsal.shortcuts import Shortcuts
from roboarc.workflow.files import bundled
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
    when,
    workflow,
)
from tests.schedules.drawing import draw_schedule
from tests.senses.robots import CHARGED, DOOR_SHUT, SensingRobot, guard

FAULTS = ["cancel", "failure", "timeout", "unconfirmed_stop"]


def move(node_id, **args):
    return step(node_id, "demo.move", **args)


def rehearsal(folder, root, *flags, **top):
    return json.loads(call("rehearse", save(folder, root, **top), "--json", *flags).stdout)


def warnings(report):
    return [(warning["code"], *warning["node_ids"]) for warning in report["warnings"]]


def test_each_fault_is_tried_at_each_step_with_what_follows_from_it(tmp_path):
    report = rehearsal(tmp_path, ensure("errand", move("go"), move("dock", duration_ms=700), 3000))
    rows = [
        (t["fault"], t["state"], t["cleanups"][0]["state"], t["quarantined"], t["stop_ms"])
        for t in report["trials"]
        if t["node_id"] == "go"
    ]
    assert rows == [
        ("cancel", "canceled", "succeeded", [], 800),
        ("failure", "failed", "succeeded", [], None),
        ("timeout", "timed_out", "succeeded", [], None),
        ("unconfirmed_stop", "failed", "failed", ["base"], 2000),
    ]
    assert report["longest_stop_ms"] == 2000 + 3000 + 2000
    assert warnings(report) == [("cleanup_cannot_run", "dock")]


def test_an_ask_gets_each_answer_and_none_and_the_steps_behind_each_are_reached(tmp_path):
    refuse = group("refuse", "sequence", move("back"), node("no", "fail", reason="refused"))
    root = sequence(
        group("patient", "fallback", ask("first", timeout_ms=500), move("alone")),
        ask("second"),
        when("taken", "second.answer", "eq", "no", refuse, move("on")),
    )
    report = rehearsal(tmp_path, root, version=3)
    rows = [
        (t["fault"], t.get("answer"), t["state"])
        for t in report["trials"]
        if t["node_id"] == "second"
    ]
    assert rows == [
        ("cancel", None, "canceled"),
        ("answer", "yes", "succeeded"),
        ("answer", "no", "failed"),
        ("no_answer", None, "running"),
    ]
    assert warnings(report) == [("waits_for_ever", "second")]


def test_recovery_branches_and_both_sides_of_a_condition_are_reached(tmp_path):
    race = group("guard", "race", move("drive"), step("watch", "demo.cancellable_action"))
    root = sequence(
        group("either", "fallback", move("plan-a"), move("plan-b"), move("plan-c")),
        when("far", "inputs.metres", "gt", 40, move("long-way"), move("short-way")),
        race,
        when("seen", "guard.winner", "eq", "watch", move("back-off"), move("arrive")),
    )
    report = rehearsal(tmp_path, root, inputs={"metres": {"type": "number"}})
    steps = [
        "plan-a",
        "plan-b",
        "plan-c",
        "long-way",
        "short-way",
        "drive",
        "watch",
        "back-off",
        "arrive",
    ]
    tried = [(trial["node_id"], trial["fault"]) for trial in report["trials"]]
    assert tried == [(name, fault) for name in steps for fault in FAULTS]
    assert warnings(report) == []


def test_it_warns_of_what_cannot_be_cancelled_finished_or_reached(tmp_path):
    late = node("limit", "timeout", timeout_ms=5, child=sequence(wait("w", 50), move("too-late")))
    root = group(
        "all",
        "fallback",
        ensure("e", step("grip", "demo.uncancellable_action"), move("slow", duration_ms=900), 500),
        late,
    )
    assert warnings(rehearsal(tmp_path, root)) == [
        ("not_cancellable", "grip"),
        ("cleanup_cannot_run", "slow"),
        ("not_reached", "too-late"),
    ]


@pytest.mark.parametrize(("limit", "code"), [(500, 0), (499, 1), ("0.4s", 1)])
def test_it_fails_if_the_worst_stop_is_over_the_limit(tmp_path, limit, code):
    done = call("rehearse", save(tmp_path, move("go")), "--cleanup-ms", 500, "--max-stop-ms", limit)
    assert done.exit_code == code
    assert "The longest that any stop can take: 500 ms" in done.stdout
    assert "The stand-ins assume" in done.stdout


@pytest.mark.parametrize("name", bundled())
def test_every_step_of_every_example_is_rehearsed_with_no_robot(name):
    report = json.loads(call("rehearse", bundled()[name], "--json").stdout)
    stops = [trial["stop_ms"] for trial in report["trials"] if trial["stop_ms"] is not None]
    assert 0 < max(stops) <= report["longest_stop_ms"]
    assert "not_reached" not in [code for code, *_ in warnings(report)]


def test_leaving_out_what_was_already_passed_changes_no_finding(monkeypatch):
    plans = [plan for seed in range(12) for plan in draw_schedule(Random(seed)).plans]

    def findings():
        return [rehearse(plan.workflow, SensingRobot().profile, {}, 2000) for plan in plans]

    quick = findings()
    monkeypatch.setattr(Shortcuts, "learn", lambda self, cut, events: None)
    assert quick == findings()


def test_each_guard_is_tripped_at_each_step_inside_it(tmp_path):
    inner = guard("door", DOOR_SHUT, ensure("errand", move("go"), move("dock")))
    root = ensure("trip", guard("charged", CHARGED, inner), move("home"))
    report = rehearsal(tmp_path, root, version=3)
    trips = [t for t in report["trials"] if t["fault"] == "guard_trip"]
    assert [(t["node_id"], t["guard"], t["error"]) for t in trips] == [
        (step_id, guard_id, "guard_tripped")
        for step_id in ("go", "dock")
        for guard_id in ("door", "charged")
    ]
    assert [cleanup["node_id"] for cleanup in trips[0]["cleanups"]] == ["home"]
    assert [w for w in warnings(report) if w[0] != "cleanup_cannot_run"] == [
        ("cleanup_cut_by_guard", "dock", "charged")
    ]


def test_both_sides_of_a_test_of_a_sense_and_what_follows_a_trip_are_reached(tmp_path):
    rest = guard("charged", CHARGED, wait("rest", 10))
    root = sequence(
        node("door", "if", condition=DOOR_SHUT, then=move("on"), **{"else": move("back")}),
        node("or", "fallback", errors=["guard_tripped"], children=[rest, move("charge")]),
    )
    report = rehearsal(tmp_path, root, version=3)
    assert {trial["node_id"] for trial in report["trials"]} == {"on", "back", "charge"}


def reached(root, given=None, **top):
    trials = rehearse(workflow(root, **top), Lab().profile, given or {}, 2000).trials
    return [trial.node_id for trial in trials if trial.fault == "unconfirmed_stop"]


@pytest.mark.parametrize("given", [{}, {"points": [{"x": x, "y": 0} for x in range(5000)]}])
def test_a_condition_on_an_item_is_steered_through_a_call_in_one_lap(given):
    far = when("far", "inputs.x", "gt", 40, step("long", "scan"), step("short", "scan"))
    visit = calling("sub", far, bind={"x": "point.x"}, inputs={"x": {"type": "number"}})
    root = for_each("each", "inputs.points", "point", visit)
    assert reached(root, given, inputs={"points": list_of(XY)}) == ["sub/long", "sub/short"]


def test_steps_behind_listed_errors_a_fail_and_a_calls_output_are_reached():
    why = when(
        "why", "go.error.reason", "eq", "locked", step("knock", "scan"), step("pass", "scan")
    )
    root = sequence(
        calling("sub", step("count", "count"), outputs={"n": "count.n"}),
        when("few", "sub.n", "lt", 5, node("no", "fail", reason="few")),
        group("try", "fallback", step("go", "go", to="a"), why) | {"errors": ["blocked", "locked"]},
        group(
            "else",
            "fallback",
            when("many", "sub.n", "gt", 9, node("too-many", "fail", reason="many")),
            node(
                "t",
                "timeout",
                bind={"timeout_ms": "inputs.ms"},
                child=group("s", "sequence", wait("w", 50), step("tip", "scan")),
            ),
        ),
    )
    inputs = {"ms": {"type": "duration_ms"}}
    assert reached(root, inputs=inputs) == ["sub/count", "go", "knock", "pass", "tip"]


def test_a_recovery_is_reached_by_failing_a_step_that_is_no_stop():
    attempt = group("try", "sequence", step("hold", "freeze", side="left"), step("look", "scan"))
    assert reached(group("or", "fallback", attempt, step("count", "count")))[-1] == "count"


def test_the_stop_bound_goes_through_calls():
    root = ensure(
        "outer",
        calling("sub", ensure("inner", step("a", "scan"), wait("b", 1), 300)),
        wait("c", 1),
        40,
    )
    assert rehearse(workflow(root), Lab().profile, {}, 2000).longest_stop_ms == 2340


def test_long_work_shows_progress_beside_the_findings(tmp_path, monkeypatch):
    path = save(tmp_path, sequence(move("a"), move("b")))
    monkeypatch.setattr("roboarc.cli.rehearse.QUIET_S", 0)
    done = call("rehearse", path, "--json")
    assert done.stderr.startswith("Rehearsed 0 of 2 steps\n")
    assert len(json.loads(done.stdout)["trials"]) == 8


@pytest.mark.parametrize(
    ("blind", "error"),
    [
        (node("door", "if", condition=DOOR_SHUT, then=wait("rest", 10)), "sense_unknown"),
        (guard("door", DOOR_SHUT, wait("rest", 10)), "stale"),
    ],
)
def test_what_recovers_from_an_unknown_sense_is_reached(tmp_path, blind, error):
    root = node("or", "fallback", errors=[error], children=[blind, move("home")])
    assert {trial["node_id"] for trial in rehearsal(tmp_path, root, version=3)["trials"]} == {
        "home"
    }
