"""Each data form is checked before anything moves, and is known to the schema."""

import json

import jsonschema
import pytest
from msgspec.structs import replace

import roboarc
from roboarc.contracts.base import encode
from roboarc.contracts.durations import milliseconds
from roboarc.robot.plugins import load_config, load_profile
from roboarc.workflow.schema import editor_schema
from roboarc.workflow.validate import validate
from tests.helpers.lab import Lab
from tests.helpers.support import call
from tests.helpers.workflows import (
    calling,
    document,
    for_each,
    group,
    list_of,
    node,
    step,
    wait,
    when,
    workflow,
)
from tests.senses.robots import CHARGED, SENSES, guard

SENSE = roboarc.Sense(roboarc.ValueSpec("string"), 1000)
PROFILE = replace(Lab().profile, senses={**SENSES, "badge": SENSE})
INPUTS = {
    "name": {"type": "string", "default": "a"},
    "n": {"type": "integer", "default": 0},
    "rooms": list_of("map_location", default=["a", "b"]),
}
A, B, COUNT = step("a", "go", to="a"), step("b", "go", to="b"), step("count", "count")
TRY = group("try", "fallback", A, [])
EITHER = {"first": ["a.at", "b.at"]}


def problems(root, **top):
    report = validate(workflow(root, **{"inputs": INPUTS} | top), PROFILE, None, {})
    return [f"{issue.code}: {issue.message}" for issue in report.issues]


def branching(**condition):
    return node("if", "if", condition=condition, then=[])


def going(to):
    return step("go", "go", bind={"to": to})


def rooms(lap, collect=None, **keys):
    return for_each("rooms", "inputs.rooms", "room", lap, collect) | keys


def reading_rows(collect, to):
    lap = group("try", "fallback", A, [])
    return [rooms(lap, collect), for_each("rows", "rooms.collected", "row", going(to))]


@pytest.mark.parametrize(
    ("root", "top", "reference"),
    [
        ([A, branching(ref="a.at", op="ne", value="inputs.name")], {}, "inputs.name"),
        ([A, branching(ref="a.at", op="ne", value="{inputs.name}")], {}, "inputs.name"),
        ([A, branching(ref="a.at", op="ne", value="inputs.nmae")], {}, "inputs.nmae"),
        ([A, B, branching(ref="a.at", op="eq", value="b.at")], {}, "b.at"),
        ([COUNT, branching(ref="count.n", op="gt", value="inputs.n")], {}, "inputs.n"),
        (rooms(A, until={"not": {"ref": "a.at", "op": "eq", "value": "room"}}), {}, "room"),
        (guard("g", {"field": "badge", "op": "eq", "value": "inputs.name"}, A), {}, "inputs.name"),
        (guard("g", CHARGED | {"value": "inputs.n"}, A), {}, "inputs.n"),
        (A, {"start_when": CHARGED | {"value": "inputs.n"}}, "inputs.n"),
    ],
)
def test_a_reference_that_would_be_compared_as_words_is_refused(root, top, reference):
    [problem] = problems(root, **top)
    assert problem.startswith("reference_as_text")
    assert problem.endswith(f"write value: {{ref: {reference}}}.")


def test_a_wrong_value_is_named_by_its_item():
    inputs = {"times": list_of("integer", default=[1, -1, 2, -1])}
    lap = node("w", "wait", bind={"duration_ms": "time"})
    [problem] = problems(for_each("all", "inputs.times", "time", lap), inputs=inputs)
    assert problem.endswith("That is in the lap for item 2 of 'inputs.times', counted from 1.")


def test_no_hint_is_sought_for_a_text_that_is_only_compared(monkeypatch):
    monkeypatch.delattr("roboarc.workflow.reference_types.did_you_mean")  # It reads every name.
    assert problems([A, branching(ref="a.at", op="eq", value="ward")]) == []


@pytest.mark.parametrize(
    ("root", "words"),
    [
        (branching(ref="inputs.n", op="eq", value={"ref": "inputs.name"}), "which is string"),
        (branching(ref="inputs.name", op="eq", value={"ref": "inputs.rooms"}), "which is list"),
        (branching(ref="inputs.name", op="within", value=1, percent=1), "with eq or ne"),
        (branching(ref="inputs.n", op="gt", value="2m"), "must be a finite number"),
        ([branching(ref="inputs.n", op="eq", value={"ref": "count.n"}), COUNT], "not sure"),
        (guard("g", CHARGED | {"value": {"ref": "inputs.name"}}, A), "cannot compare"),
        (
            guard("g", {"field": "badge", "op": "gt", "value": {"ref": "inputs.n"}}, A),
            "cannot test",
        ),
        (guard("g", CHARGED | {"value": {"ref": "count.n"}}, COUNT), "not sure"),
        (branching(**CHARGED, for_ms="1s"), "Only a guard or an interlock takes 'for_ms'"),
        (going("inputs.rooms.2"), "its last is item 1"),
        (branching(ref="inputs.rooms.2", op="eq", value="x"), "its last is item 1"),
        (going("inputs.rooms.last"), "Read an item by its number"),
        (going("inputs.name.0"), "has no field '0'"),
        ([group("try", "fallback", A, B, []), going(EITHER)], "End its list"),
        (
            [when("if", "inputs.n", "eq", 1, A), when("or", "inputs.n", "eq", 2, B), going(EITHER)],
            "End its list",
        ),
        ([A, going(EITHER), B], "'b' cannot have ended"),
        ([COUNT, going({"first": ["count.n", "inputs.name"]})], "'count.n' is integer"),
        (going({"first": []}), "1 to 20"),
        (rooms(A, {"at": "a.att"}), "Did you mean 'a.at'"),
        (rooms(A, {"at": 1}), "Write a literal as"),
        (rooms(A, {}), "It is empty"),
        (rooms(A, {"value": "a.at"}), "'a.at' would be given as those very words"),
        (rooms(A, {"first": ["rooms.collected", "room"]}), "'rooms' cannot have ended"),
        ([rooms(A, {"first": ["b.at", "room"]}), B], "'b' cannot have ended"),
        (rooms(TRY, until={"not": {"ref": "a.at", "op": "eq", "value": "x"}}), "not sure"),
        (rooms(TRY, until={"ref": "room", "op": "eq", "value": {"ref": "a.at"}}), "not sure"),
        (rooms(TRY, until={"ref": "a.error.code", "op": "eq", "value": ""}), "never holds"),
        (
            rooms(A, "room", until={"ref": "rooms.count", "op": "eq", "value": 1}),
            "cannot have ended",
        ),
        (branching(ref="inputs.name", op="eq", value=7), "not 7. Put it in quotes."),
        (
            node(
                "r",
                "retry",
                attempts=2,
                errors=["too-low"],
                child=node("f", "fail", reason="too_low"),
            ),
            "Did you mean 'too_low'?",
        ),
        (reading_rows({"at": "a.at"}, "row.at"), "is optional"),
        (reading_rows({"at": "room"}, "row.to"), "has no field 'to'"),
        (reading_rows({"first": ["a.at", {"value": 0}]}, "row"), "of several types"),
        ([rooms(A), branching(ref="rooms.met", op="eq", value=True)], "Nothing gives"),
        ([node("r", "repeat", count=0, child=A), going("a.at")], "not sure"),
        ([node("r", "repeat", bind={"count": "inputs.n"}, child=A), going("a.at")], "not sure"),
        (node("w", "wait", bind={"duration_ms": {"value": "25h"}}), "at most 86400000"),
    ],
)
def test_a_wrong_form_is_refused(root, words):
    [problem] = problems(root)
    assert words in problem


VALID = [
    [group("try", "fallback", A, B), going(EITHER)],
    [when("if", "inputs.n", "eq", 1, A, B), going(EITHER)],
    [
        group("try", "fallback", [group("inner", "fallback", A, B)], node("f", "fail", reason="x")),
        going(EITHER),
    ],
    [group("race", "race", A, wait("w", "1s")), going({"first": ["a.at", {"value": "b"}]})],
    going({"first": ["inputs.rooms.2", "inputs.rooms.0"]}),
    group("try", "fallback", A, going({"first": ["a.error.reason"]})),
    rooms(A, {"kind": {"value": "room"}}),
    [
        rooms(group("try", "fallback", A, []), {"at": "a.at"}),
        for_each("rows", "rooms.collected", "row", [], {"was": "row.at"}),
    ],
    reading_rows({"at": {"first": ["a.at", "room"]}}, "row.at"),
    reading_rows({"at": "a.at", "Room (no.)": "room"}, {"first": ["row.at", {"value": "b"}]}),
    [calling("c", group("try", "fallback", A, B), outputs={"at": EITHER}), going("c.at")],
    [
        rooms(A, until={"ref": "a.at", "op": "eq", "value": {"ref": "room"}}),
        branching(ref="rooms.met", op="eq", value=False),
    ],
    rooms([node("q", "ask", text="?", choices=["room"]), when("if", "q.answer", "eq", "room", [])]),
    guard("g", {"not": CHARGED | {"op": "within", "tolerance": 5, "for_ms": "1.5s"}}, A),
    node("r", "retry", attempts=2, delay_ms="2m", child=node("none", "repeat", count=0, child=[])),
]


@pytest.mark.parametrize("root", VALID)
def test_a_right_form_is_valid_fits_the_schema_and_survives_a_bundle(root):
    assert problems(root) == []
    inputs = {**INPUTS, "t": {"type": "duration_ms", "default": "1m", "maximum": "1h"}}
    schema = jsonschema.Draft202012Validator(editor_schema())
    schema.validate(document(root, inputs=inputs))
    parsed = workflow(root, inputs=inputs)
    assert roboarc.parse_workflow(encode(parsed)) == parsed
    schema.validate(json.loads(encode(parsed)))


@pytest.mark.parametrize(
    ("root", "version", "words"),
    [
        (branching(ref="x", op="within", value=1), 3, "either `percent` or `tolerance`"),
        (branching(ref="x", op="within", value=1, percent=1, tolerance=1), 3, "either `percent`"),
        (branching(ref="x", op="gt", value=1, percent=1), 3, "no other op"),
        (branching(ref="x", op="within", value=1, percent=-1), 3, "at least 0"),
        (branching(ref="x", op="eq", value=1, for_ms=5), 3, "a test of a sense"),
        (node("r", "retry", attempts=0, child=A), 3, "at least 1"),
        (wait("w", "2 minutes"), 3, "such as 500ms, 90s, 2m or 1h, not '2 minutes'"),
        (wait("w", "25h"), 3, "at most 86400000"),
        (node("r", "repeat", count=0, child=A), 2, "a count of 0 needs version 3"),
        (when("if", "x", "eq", {"ref": "y"}, A), 2, "needs version 3"),
        (
            node("if", "if", condition={"not": {"ref": "x", "op": "eq", "value": 1}}, then=A),
            2,
            "'not' needs version 3",
        ),
    ],
)
def test_a_malformed_form_is_named(root, version, words):
    with pytest.raises(roboarc.MalformedWorkflow) as refused:
        workflow(root, version)
    assert words in str(refused.value)


@pytest.mark.parametrize("text", ["5", "-1s", "0.5ms", "1,5s", "1.500s", "1m30s", "1e3s", "١s"])
def test_a_duration_that_is_in_doubt_is_not_guessed(text):
    assert milliseconds(text) is None


def test_flags_and_settings_take_durations(tmp_path):
    (settings := tmp_path / "site.toml").write_text(
        '[senses.near]\ntype = "boolean"\nmax_age_ms = "2s"\n[[interlocks]]\nid = "i"\n'
        'require = { not = { field = "near", op = "is_true", for_ms = "300ms" } }\n'
    )
    profile, _ = load_config(load_profile("mock"), settings)
    assert profile.senses["near"].max_age_ms == 2000
    assert profile.interlocks[0].require.opposite.for_ms == 300
    assert "such as 500ms" in call("simulate", "x.yaml", "--cancel-after-ms", "soon").output
