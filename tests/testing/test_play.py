import math
import subprocess
import sys

import pytest

from roboarc import CapabilityResult, InvalidWorkflow, RoboArcError
from roboarc.testing import Act, play
from roboarc.workflow.files import bundled
from tests.helpers.support import ROOT
from tests.helpers.workflows import node, step, workflow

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
    assert "5 passed" in done.stdout, done.stdout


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
