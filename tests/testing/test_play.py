import math
import subprocess
import sys

import pytest

from roboarc import CapabilityResult, InvalidWorkflow, RoboArcError
from roboarc.testing import Act, Urgent, play
from roboarc.workflow.files import bundled
from tests.helpers.porter import Porter, errand, round_of
from tests.helpers.support import ROOT
from tests.helpers.workflows import ask, for_each, list_of, node, step, workflow

BLOCKED = CapabilityResult.failure("A cart is in the way.", reason="blocked")
MOVE = step("move", "demo.move", duration_ms=5000)
CHARGED = {"field": "battery", "op": "gt", "value": 20}
GUARDED = workflow(node("guard", "guard", child=MOVE, **{"while": CHARGED}))


def test_the_second_drive_is_blocked():
    arrives = CapabilityResult.success(target="lounge")
    played = play(bundled()["delivery-round"], steps={"drive": [arrives, *[BLOCKED] * 3]})
    assert played.result.output == {"reached": ["lounge", None]}
    assert played.calls[-2:] == [
        ("speech.say", {"text": "Skipping kitchen. A cart is in the way."}),
        ("navigation.goto_location", {"target": "home"}),
    ]
    assert (played.duration_ms, played.events[-1].type) == (4700, "run.finished")


@pytest.mark.parametrize(
    ("senses", "reason", "duration_ms"),
    [
        ({"battery": {0: 80, 1000: 15}}, "condition", 1100),
        ({"battery": {0: 80, 2000: None}}, "stale", 2100),
        ({}, "stale", 0),
    ],
)
def test_a_scripted_sense_trips_a_guard(senses, reason, duration_ms):
    played = play(GUARDED, senses=senses)
    assert (played.result.error.reason, played.duration_ms) == (reason, duration_ms)


@pytest.mark.parametrize(
    ("answers", "state", "got"),
    [
        ("no", "succeeded", ["no"] * 3),
        (["yes", "no"], "timed_out", ["yes", "no"]),
        (None, "timed_out", []),
    ],
)
def test_a_person_answers_until_the_script_runs_out(answers, state, got):
    ask = node("sure", "ask", text="Sure?", choices=["yes", "no"], timeout_ms=3_600_000)
    thrice = workflow(node("loop", "repeat", count=3, child=ask))
    played = play(thrice, answers={"sure": answers})
    given = [event.data["answer"] for event in played.events if event.type == "node.answered"]
    assert (played.result.state, given) == (state, got)


def test_a_prompt_that_would_wait_for_ever_and_a_wrong_choice_are_errors():
    asking = workflow(node("sure", "ask", text="Sure?", choices=["yes"]))
    with pytest.raises(RoboArcError, match="had not ended after 30 virtual days"):
        play(asking)
    with pytest.raises(RoboArcError, match="'y' is not a choice"):
        play(asking, answers={"sure": "y"})
    with pytest.raises(RoboArcError, match="True is not a choice"):
        play(asking, answers={"sure": True})


def test_a_bodys_sense_can_be_waited_for():
    heard = workflow(step("hear", "sense.wait", field="transcript", op="says", value="go"))
    played = play(heard, senses={"transcript": {700: "Go on!"}})
    assert (played.result.state, played.duration_ms, played.calls) == ("succeeded", 700, [])


def test_a_cancel_and_a_robot_that_never_stops():
    assert play(workflow(MOVE), cancel_at_ms=300).result.state == "canceled"
    played = play(workflow(MOVE), steps={"move": Act(stop_ms=math.inf)}, cancel_at_ms=300)
    assert (played.result.error.unconfirmed, played.duration_ms) == (True, 2300)


def test_a_robot_that_needs_a_connection_is_not_opened(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    played = play(
        workflow(step("nod", "behavior.play", name="nod", duration_ms=900)), "reachy-mini"
    )
    assert (played.result.state, list(tmp_path.iterdir())) == ("succeeded", [])


@pytest.mark.parametrize(
    ("script", "error", "words"),
    [
        ({"steps": {"mvoe": BLOCKED}}, RoboArcError, "Did you mean 'move'"),
        ({"senses": {"batery": 5}}, RoboArcError, "Did you mean 'battery'"),
        ({"senses": {"battery": {9000: "low"}}}, RoboArcError, "must be a finite number"),
        ({"inputs": {"who": 1}}, InvalidWorkflow, "who"),
    ],
)
def test_a_mistake_in_the_script_is_named(script, error, words):
    with pytest.raises(error, match=words):
        play(GUARDED, **script)


def test_the_lab_cell_passes_its_own_tests():
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
    done = subprocess.run(command, cwd=ROOT / "examples/lab_cell", capture_output=True, text=True)
    assert "6 passed" in done.stdout, done.stdout


@pytest.mark.parametrize(
    ("test", "senses", "error"),
    [
        ({"field": "speech", "op": "is_false"}, {}, "sense_unknown"),
        ({"field": "face", "op": "is_false"}, {}, "sense_unknown"),
        ({"field": "face", "op": "is_false"}, {"frame_available": True}, None),
        ({"field": "transcript", "op": "is_false"}, {"name_mentioned": False}, None),
        ({"field": "self_moving", "op": "is_false"}, {}, None),
        ({"field": "doa", "op": "is_true"}, {"doa": 0}, None),
    ],
)
def test_a_bodys_senses_need_a_source_as_on_a_host(test, senses, error):
    played = play(workflow(node("if", "if", condition=test, then=MOVE)), senses=senses)
    assert (played.result.error and played.result.error.code) == error
    assert len(played.calls) == (0 if error else 1)


SHUT = {"door_closed": True}
SLOW = {"drive": Act(takes_ms=1000), "pour": Act(takes_ms=1000)}


def play_round(document=None, **script):
    played = play(
        document or round_of(), Porter().profile, **{"senses": SHUT, "steps": SLOW, **script}
    )
    return played, ", ".join(f"{name} {args['to']}" for name, args in played.calls if args)


def test_a_round_makes_way_for_an_urgent_workflow():
    played, calls = play_round(urgent=Urgent(errand(), at_ms=2500))
    assert calls == "drive a, pour a, drive b, drive x, drive b, pour b, drive c, pour c"
    assert (played.result.state, played.urgent.state) == ("succeeded", "succeeded")
    assert played.duration_ms == 7600


def test_an_urgent_workflow_never_starts_if_the_robot_does_not_stop_for_it():
    runaway = {"drive": Act(takes_ms=1000, stop_ms=math.inf)}
    played, calls = play_round(urgent=Urgent(errand(), at_ms=500), steps=runaway)
    assert (played.result.error.unconfirmed, played.urgent.state) == (True, "canceled")
    assert (calls, played.duration_ms) == ("drive a", 2500)


@pytest.mark.parametrize(("choice", "rest"), [("redo", "drive b, pour b, "), ("skip", "")])
def test_what_remains_is_taken_up_once_the_door_is_shut_again(choice, rest):
    door = {"door_closed": {0: True, 3500: False, 9000: True}}
    played, calls = play_round(senses=door, take_up=choice)
    assert calls == f"drive a, pour a, drive b, pour b, {rest}drive c, pour c"
    assert (played.result.state, played.taken_up.state) == ("canceled", "succeeded")
    assert played.duration_ms == (13_000 if rest else 11_000)


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ({"cancel_at_ms": 3500, "take_up": True}, "may be half done"),
        ({"senses": {"door_closed": {0: True, 500: False}}, "take_up": True}, "door"),
        ({"take_up": "yes"}, "not 'yes'"),
    ],
)
def test_a_run_that_cannot_be_taken_up_is_an_error(script, words):
    with pytest.raises(RoboArcError, match=words):
        play_round(**script)


def test_a_start_when_is_waited_for_but_not_for_ever():
    waiting = round_of(start_when=CHARGED)
    played, _ = play_round(waiting, senses=SHUT | {"battery": {0: 5, 4000: 80}})
    assert played.duration_ms == 10_000
    with pytest.raises(RoboArcError, match="start_when of 'round' does not hold: battery"):
        play_round(waiting, senses=SHUT | {"battery": 5}, cancel_at_ms=math.inf)


def test_an_interlock_ends_a_run_that_it_finds_at_rest():
    door = {"door_closed": {0: True, 500: False}}
    played = play(workflow(ask("sure")), Porter().profile, senses=door)
    assert (played.result.state, played.duration_ms) == ("canceled", 500)
    assert "door" in played.result.canceled_by


def test_a_guard_compares_with_an_input_and_allows_a_dip():
    enough = {"field": "battery", "op": "gt", "value": {"ref": "inputs.least"}, "for_ms": "1s"}
    move = step("move", "demo.move", duration_ms=5000)
    guard = node("guard", "guard", child=move, **{"while": enough})
    laps = for_each("each", "inputs.names", "name", guard, collect={"name": "name"})
    inputs = {"least": {"type": "number"}, "names": list_of("string", default=["a"])}
    job = workflow(laps, inputs=inputs, outputs={"laps": "each.collected"})
    dip = play(job, inputs={"least": 30}, senses={"battery": {0: 80, 1000: 25, 1900: 80}})
    assert dip.result.output == {"laps": [{"name": "a"}]}
    flat = play(job, inputs={"least": 30}, senses={"battery": {0: 80, 1000: 25}})
    assert (flat.result.error.code, flat.duration_ms) == ("guard_tripped", 2100)


def test_a_start_that_never_comes_is_explained_with_its_input():
    enough = {"field": "battery", "op": "gt", "value": {"ref": "inputs.least"}}
    job = workflow(MOVE, inputs={"least": {"type": "number"}}, start_when=enough)
    with pytest.raises(RoboArcError, match=r"does not hold: battery is 25.*30"):
        play(job, inputs={"least": 30}, senses={"battery": 25})
