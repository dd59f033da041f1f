import msgspec
import pytest

from roboarc import Capability, Manifest, ValueSpec
from roboarc.workflow.typed_inputs import parse_inputs
from roboarc.workflow.validate import check_compatibility, validate
from tests.helpers.fake_robot import profile_with
from tests.helpers.workflows import ensure, group, node, sequence, step, wait, when, workflow


class Room(msgspec.Struct):
    places: tuple[str, ...] = ("home",)


def known_place(args, room):
    return {} if args["to"] in room.places else {"to": "No such place."}


def declare(name, *, claims=None, check=None, stops=False, **fields):
    manifest = Manifest(id=name, title=name, category="Test", **fields)
    return Capability(manifest, claims=claims, check=check, stops=stops)


PROFILE = profile_with(
    dict.fromkeys(
        [
            declare(
                "go",
                inputs={
                    "to": ValueSpec("map_location", True),
                    "speed": ValueSpec("number", maximum=1),
                },
                resources=["base"],
                compatible_profiles=["cousin"],
                check=known_place,
            ),
            declare("brake", resources=["base"], stops=True),
            declare(
                "wave",
                inputs={"side": ValueSpec("string", default="left", enum=["left", "right"])},
                claims={"side": {"left": ["left_arm"], "right": ["right_arm"]}},
            ),
            declare(
                "look",
                outputs={
                    "name": ValueSpec("string", True),
                    "metres": ValueSpec("number", True),
                    "mood": ValueSpec("string"),
                },
            ),
        ]
    )
)
LOOK, PAUSE = step("look", "look"), wait("pause", 1)
GO_THERE = step("go", "go", bind={"to": "look.name"})
INPUTS = {"place": {"type": "string"}, "n": {"type": "integer"}, "on": {"type": "boolean"}}


def issues(root, **top):
    return validate(workflow(root, **top), PROFILE, Room()).issues


def codes(root):
    return [issue.code for issue in issues(root)]


def test_issues_come_in_document_order_with_unknown_names_first():
    found = issues(sequence(step("a", "go", zz=1, sped=1, speed=2), step("b", "og", x=1)))
    assert [(issue.code, issue.path) for issue in found] == [
        ("unknown_input", "node:a.args.sped"),
        ("unknown_input", "node:a.args.zz"),
        ("missing_input", "node:a.args.to"),
        ("invalid_input", "node:a.args.speed"),
        ("capability_missing", "node:b.capability"),
    ]
    assert "Did you mean 'speed'?" in found[0].message


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("string", [""], [1, None, ["a"]]),
        ("integer", [-3, 1.0], [True, 1.5, "1", 10**30]),
        ("number", [1, 0.5], [True, float("inf"), float("nan"), 10**400]),
        ("boolean", [False], [0, "true"]),
        ("duration_ms", [0], [-1, 1.5]),
        ("map_location", ["home"], ["", "  "]),
    ],
)
def test_values_are_strict(kind, good, bad):
    assert [value for value in good + bad if ValueSpec(kind).problem(value) is None] == good


@pytest.mark.parametrize(
    ("name", "version", "written_for", "status", "reason"),
    [
        ("fly", 1, None, "missing", "capability_missing"),
        ("go", 2, None, "incompatible", "capability_version_mismatch"),
        ("go", 1, None, "compatible", "exact_capability_match"),
        ("go", 1, "fake", "compatible", "exact_capability_match"),
        ("go", 1, "cousin", "compatible", "declared_profile_compatibility"),
        ("go", 1, "stranger", "unknown", "profile_compatibility_unknown"),
    ],
)
def test_compatibility(name, version, written_for, status, reason):
    root = node("a", "capability", capability={"id": name, "version": version}, args={"to": "home"})
    report = check_compatibility(workflow(root, profile_id=written_for), PROFILE)
    assert (report.nodes["a"].status, report.nodes["a"].reason) == (status, reason)
    found = [issue.code for issue in issues(root, profile_id=written_for)]
    assert found == ([] if report.compatible else [reason])


def test_a_place_is_checked_against_the_settings_as_soon_as_it_is_known():
    assert [issue.message for issue in issues(step("a", "go", to="hmoe"))] == ["No such place."]
    bound = workflow(step("a", "go", bind={"to": "inputs.to"}), inputs={"to": {"type": "string"}})
    assert validate(bound, PROFILE, Room()).valid
    assert not validate(bound, PROFILE, Room(), {"to": "hmoe"}).valid


RACE = group("race", "race", LOOK, PAUSE)


@pytest.mark.parametrize(
    "root",
    [
        sequence(LOOK, GO_THERE),
        sequence(group("all", "parallel_all", LOOK, PAUSE), GO_THERE),
        sequence(node("retry", "retry", attempts=2, child=LOOK), GO_THERE),
        sequence(LOOK, ensure("tidy", PAUSE, GO_THERE)),
        sequence(RACE, when("if", "race.winner", "eq", "look", GO_THERE)),
        sequence(RACE, when("if", "race.winner", "eq", "pause", wait("no", 0), GO_THERE)),
        sequence(LOOK, when("if", "look.metres", "lt", 2, PAUSE)),
    ],
)
def test_a_source_that_is_sure_to_have_succeeded_may_be_read(root):
    assert codes(root) == []


@pytest.mark.parametrize(
    "root",
    [
        sequence(GO_THERE, LOOK),
        group("all", "parallel_all", LOOK, GO_THERE),
        group("any", "fallback", LOOK, GO_THERE),
        ensure("tidy", LOOK, GO_THERE),
        sequence(RACE, GO_THERE),
        sequence(group("any", "fallback", LOOK, PAUSE), GO_THERE),
        sequence(RACE, when("if", "race.winner", "ne", "look", GO_THERE)),
        sequence(RACE, when("if", "race.winner", "eq", "look", wait("no", 0)), GO_THERE),
        sequence(LOOK, step("go", "go", bind={"to": "look.mood"})),
        sequence(step("go", "go", bind={"to": {"template": "{look.name}"}}), LOOK),
    ],
)
def test_a_source_that_may_not_have_succeeded_is_refused(root):
    assert codes(root) == ["unavailable_reference"]


@pytest.mark.parametrize(
    ("reader", "code"),
    [
        (step("go", "go", bind={"to": "look.nmae"}), "unknown_reference"),
        (step("go", "go", bind={"to": "look.metres"}), "reference_type_mismatch"),
        (step("go", "go", bind={"to": {"template": "{look.name"}}), "invalid_binding"),
        (step("go", "go", bind={"to": "look.name"}, to="home"), "invalid_binding"),
        (step("go", "go", bind={"too": "look.name"}, to="home"), "unknown_input"),
        (when("if", "look.name", "lt", "m", PAUSE), "reference_type_mismatch"),
        (when("if", "look.metres", "eq", "2", PAUSE), "reference_type_mismatch"),
    ],
)
def test_a_bad_reference_is_refused(reader, code):
    assert codes(sequence(LOOK, reader)) == [code]


@pytest.mark.parametrize("kind", ["parallel_all", "race"])
def test_branches_that_could_hold_one_resource_are_refused(kind):
    left, right = step("left", "wave"), step("right", "wave", side="right")
    either = step("either", "wave", bind={"side": "look.name"})
    assert codes(group("both", kind, left, right)) == []
    assert codes(group("both", kind, step("go", "go", to="home"), step("brake", "brake"))) == []
    (conflict,) = issues(sequence(LOOK, group("both", kind, ensure("e", PAUSE, right), either)))
    assert conflict.code == "resource_conflict"
    assert "'right' and 'either' could both hold 'right_arm'" in conflict.message


def test_typed_text_takes_the_inputs_type():
    texts = {"place": "007", "n": "7", "on": "true", "stray": "1"}
    parsed = parse_inputs(workflow(PAUSE, inputs=INPUTS), texts)
    assert parsed == {"place": "007", "n": 7, "on": True, "stray": "1"}
