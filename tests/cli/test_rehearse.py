import json
from random import Random

import pytest

from roboarc.examples import bundled
from roboarc.rehearsal.rehearse import rehearse
from roboarc.rehearsal.shortcuts import Shortcuts
from tests.fake_robot import FakeRobot
from tests.schedules import draw_schedule
from tests.support import call
from tests.workflows import ensure, group, node, save, sequence, step, wait, when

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


def test_recovery_branches_and_both_sides_of_a_condition_are_reached(tmp_path):
    guard = group("guard", "race", move("drive"), step("watch", "demo.cancellable_action"))
    root = sequence(
        group("either", "fallback", move("plan-a"), move("plan-b"), move("plan-c")),
        when("far", "inputs.metres", "gt", 40, move("long-way"), move("short-way")),
        guard,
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


@pytest.mark.parametrize(("limit", "code"), [(500, 0), (499, 1)])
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
        return [rehearse(plan.workflow, FakeRobot().profile, {}, 2000) for plan in plans]

    quick = findings()
    monkeypatch.setattr(Shortcuts, "note_reached", lambda self, target: None)
    assert quick == findings()
