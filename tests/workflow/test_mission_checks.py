"""What validation says of version 3, through loops and calls."""

import msgspec
import pytest

import roboarc
from roboarc import ValueSpec
from roboarc.contracts.workflow import CallNode
from roboarc.workflow.resources import resources_below
from roboarc.workflow.typed_inputs import parse_inputs
from roboarc.workflow.validate import validate
from tests.helpers.lab import XY, Lab
from tests.helpers.workflows import (
    calling,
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

PROFILE = Lab().profile
INPUTS = {"rooms": list_of("map_location"), "at": XY, "n": {"type": "integer"}}
ROOM = {"room": {"type": "map_location"}}
PAUSE, SCAN = wait("pause", 1), step("scan", "scan")
GO = step("go", "go", to="a")
VISIT = {"inputs": ROOM, "outputs": {"at": "go.at"}}
GO_TO_THE_INPUT = step("go", "go", bind={"to": "inputs.room"})


def report(root, given=None, **top):
    return validate(workflow(root, **{"inputs": INPUTS} | top), PROFILE, None, given)


def found(root, given=None, **top):
    return [f"{issue.code} {issue.path}" for issue in report(root, given, **top).issues]


def reader(reference):
    return step("read", "say", bind={"text": {"template": f"{{{reference}}}"}})


def trace(path):
    return step("trace", "trace", bind={"path": path})


def rounds(child, collect=None):
    return for_each("round", "inputs.rooms", "room", child, collect)


UNKNOWN = "unknown_reference node:read.bind.text"
UNAVAILABLE = "unavailable_reference node:read.bind.text"
MISMATCH = "reference_type_mismatch node:trace.bind.path"
MAYBE = group("maybe", "fallback", GO, PAUSE)
BAD = {
    "no such field": (reader("inputs.at.z"), UNKNOWN),
    "a field of a list": (reader("inputs.rooms.first"), UNKNOWN),
    "an optional field": (sequence(SCAN, reader("scan.best.z")), UNAVAILABLE),
    "an item outside its loop": (sequence(rounds(PAUSE), reader("room")), UNKNOWN),
    "a step of a loop that may be empty": (sequence(rounds(GO), reader("go.at")), UNAVAILABLE),
    "nothing collected": (sequence(rounds(GO), reader("round.collected")), UNKNOWN),
    "collected, inside the loop": (rounds(reader("round.collected"), "room"), UNAVAILABLE),
    "collecting what comes later": (
        sequence(rounds(PAUSE, "go.at"), GO),
        "unavailable_reference node:round.collect",
    ),
    "a loop over no list": (
        for_each("l", "inputs.n", "x", PAUSE),
        "reference_type_mismatch node:l.in",
    ),
    "an item named as a node": (
        for_each("l", "inputs.rooms", "pause", PAUSE),
        "invalid_binding node:l.as",
    ),
    "a list of the wrong items": (trace("inputs.rooms"), MISMATCH),
    "an object for a list": (trace({"x": "inputs.n"}), MISMATCH),
    "a missing field": (trace([{"x": "inputs.n"}]), MISMATCH),
    "a spare field": (trace([{"x": "inputs.n", "y": "inputs.n", "w": "inputs.n"}]), MISMATCH),
    "a bare literal": (trace([{"x": 1, "y": 2}]), "invalid_binding node:trace.bind.path"),
    "a wrong literal": (
        trace({"value": [{"x": "1", "y": 2}]}),
        "invalid_input node:trace.bind.path",
    ),
    "a wrong item in args": (step("t", "trace", path=[{"x": 1}]), "invalid_input node:t.args.path"),
    "a test of a list": (
        when("if", "inputs.rooms", "eq", "a", PAUSE),
        "reference_type_mismatch node:if.condition",
    ),
    "an error outside its fallback": (sequence(MAYBE, reader("go.error.code")), UNAVAILABLE),
    "the error of a later child": (
        group("f", "fallback", reader("go.error.code"), GO),
        UNAVAILABLE,
    ),
    "the output of a child that failed": (group("f", "fallback", GO, reader("go.at")), UNAVAILABLE),
    "until, under a not, on what may not have run": (
        node(
            "r",
            "repeat",
            count=2,
            child=MAYBE,
            until={"not": {"ref": "go.at", "op": "eq", "value": "a"}},
        ),
        "unavailable_reference node:r.until",
    ),
    "a count that is text": (
        node("r", "repeat", bind={"count": {"template": "1"}}, child=PAUSE),
        "reference_type_mismatch node:r.bind.count",
    ),
    "a count given twice": (
        node("r", "repeat", count=1, bind={"count": "inputs.n"}, child=PAUSE),
        "invalid_binding node:r.bind.count",
    ),
    "a field that cannot be bound": (
        wait("w", 1) | {"bind": {"id": "inputs.n"}},
        "invalid_binding node:w.bind.id",
    ),
    "the caller's input, in a call": (
        calling("sub", reader("inputs.n")),
        "unknown_reference node:sub/read.bind.text",
    ),
    "a called node, from outside": (sequence(calling("sub", GO), reader("go.at")), UNKNOWN),
    "a call's output that may be null": (
        sequence(calling("sub", MAYBE, outputs={"at": "go.at"}), reader("sub.at")),
        UNAVAILABLE,
    ),
    "a call without its input": (
        calling("sub", GO_TO_THE_INPUT, **VISIT),
        "missing_input node:sub.args.room",
    ),
    "a call with a spare input": (
        calling("sub", PAUSE, args={"n": 1}),
        "unknown_input node:sub.args.n",
    ),
    "a place that a call passes on": (
        calling("sub", GO_TO_THE_INPUT, args={"room": "attic"}, **VISIT),
        "invalid_input node:sub/go.args.to",
    ),
    "a call for another robot": (
        calling("sub", GO, profile_id="other"),
        "profile_compatibility_unknown node:sub/go.capability",
    ),
    "a conflict through a call": (
        group("both", "parallel_all", GO, calling("sub", GO)),
        "resource_conflict node:both.children",
    ),
}
GOOD = {
    "fields of items of an output": sequence(
        SCAN, for_each("l", "scan.points", "p", trace([{"x": "p.y", "y": "p.x"}, "p", "inputs.at"]))
    ),
    "what a loop collected": sequence(rounds(SCAN, "scan.best"), trace("round.collected")),
    "a call's output": sequence(calling("sub", GO, outputs={"at": "go.at"}), reader("sub.at")),
    "the only child that can succeed": sequence(
        group("f", "fallback", GO, node("no", "fail", reason="no")), reader("go.at")
    ),
}


@pytest.mark.parametrize("case", BAD)
def test_one_mistake_gives_one_issue_at_its_place(case):
    root, issue = BAD[case]
    assert found(root) == [issue]


@pytest.mark.parametrize("case", GOOD)
def test_a_sound_reference_is_accepted(case):
    assert found(GOOD[case]) == []


def test_the_top_level_keys_are_checked():
    assert found(GO, outputs={"a": "go.ta"}, holds=["base", "bass"]) == [
        "unknown_reference outputs.a",
        "unknown_resource holds[1]",
    ]


def test_a_misspelt_place_in_a_late_item_is_refused_through_a_call_unless_a_test_keeps_it_out():
    visit = calling("sub", GO_TO_THE_INPUT, bind={"room": "room"}, **VISIT)
    given, inputs = {"rooms": [*"abcdefg", "attic"]}, {"rooms": INPUTS["rooms"]}
    assert found(rounds(visit), given, inputs=inputs) == ["invalid_input node:sub/go.args.to"]
    assert found(rounds(when("if", "room", "ne", "attic", visit)), given, inputs=inputs) == []


def test_nested_loops_are_foreseen_only_so_far():
    inner = for_each("inner", "inputs.rooms", "other", step("go", "go", bind={"to": "other"}))
    given = {"rooms": 10_000 * ["a"]}
    root = sequence(rounds(inner), step("last", "go", to="attic"))
    assert found(root, given, inputs={"rooms": INPUTS["rooms"]}) == [
        "invalid_input node:last.args.to"
    ]


def test_a_default_is_checked_as_a_run_would_check_it():
    inputs = {"room": {"type": "map_location", "default": "attic"}}
    assert found(GO_TO_THE_INPUT, inputs=inputs) == ["invalid_input node:go.args.to"]
    assert found(GO_TO_THE_INPUT, {"room": "a"}, inputs=inputs) == []


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('[{"x": 1, "y": 2}]', None),
        ('[{"x": 1, "y": 2}, {"x": 1}]', "has item 2, which needs the field 'y' (number)."),
        ('[{"x": 1, "y": "2"}]', "has item 1, which has the field 'y', which must be a finite"),
        ("a, b", "must be a list, not 'a, b'."),
        (str(10_001 * [0]), "must have at most 10,000 items, not 10,001."),
    ],
    ids=range(5),
)
def test_a_list_is_given_as_json_and_a_fault_names_its_item(text, problem):
    parsed = workflow(PAUSE, inputs={"path": list_of(XY)})
    issues = validate(parsed, PROFILE, None, parse_inputs(parsed, {"path": text})).issues
    assert [problem in issue.message for issue in issues] == ([True] if problem else [])


@pytest.mark.parametrize("text", ["inputs.n", "Hello, {inputs.n}!"])
def test_a_reference_in_args_gets_a_warning_that_points_to_bind(text):
    checked = report(step("say", "say", text=text))
    (warning,) = checked.issues
    assert (checked.valid, warning.severity, "'bind'" in warning.message) == (True, "warning", True)
    assert found(step("say", "say", text="Check your inputs. Then go.")) == []


def test_a_path_that_no_reader_followed_is_refused():
    unread = msgspec.structs.replace(workflow(PAUSE), workflow=CallNode("sub", "other.yaml"))
    assert [issue.code for issue in validate(unread, PROFILE, None).issues] == ["unresolved_call"]


def test_a_workflow_could_use_what_any_step_could_hold():
    wave = step("wave", "wave", bind={"side": {"template": "{inputs.n}"}})
    root = sequence(calling("sub", GO), step("freeze", "freeze", side="left"))
    assert resources_below(workflow(root).workflow, PROFILE) == ["base"]
    assert resources_below(workflow(wave).workflow, PROFILE) == ["left_arm", "right_arm"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"type": "array"}, "'array' is not one of the types .* Use 'list', with items="),
        ({"type": "list"}, "declares its 'items'"),
        ({"type": "string", "fields": {"a": ValueSpec("string")}}, "declares its 'fields'"),
        ({"type": "list", "items": ValueSpec("string"), "default": [1]}, "the default has item 1"),
    ],
)
def test_a_wrong_spec_fails_where_it_is_written(arguments, message):
    with pytest.raises(ValueError, match=message):
        ValueSpec(**arguments)


def test_only_a_list_or_an_object_has_a_new_key_on_the_wire():
    assert {"items", "fields"}.isdisjoint(msgspec.to_builtins(ValueSpec("string")))


@pytest.mark.parametrize(
    ("root", "top"),
    [
        (rounds(PAUSE), {}),
        (node("w", "wait", bind={"duration_ms": "inputs.n"}), {}),
        (MAYBE | {"errors": ["x"]}, {}),
        (PAUSE, {"holds": []}),
        (PAUSE, {"inputs": {"at": object_of(x="number")}}),
    ],
)
def test_version_2_refuses_what_is_new(root, top):
    with pytest.raises(roboarc.MalformedWorkflow, match="needs version 3"):
        workflow(root, 2, **top)
