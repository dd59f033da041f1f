import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import roboarc
from roboarc.assembly import offered
from roboarc.robot.plugins import load_profile
from roboarc.workflow.files import bundled
from roboarc.workflow.source import read_source
from roboarc.workflow.validate import validate
from tests.helpers.workflows import document, group, node, sequence, step, wait, when

PAUSE = wait("pause", 1)


def text(root=PAUSE, version=1, **top):
    return json.dumps(document(root, version, **top))


def nest(depth):
    root = PAUSE
    for level in range(depth - 1):
        root = group(f"level{level}", "sequence", root)
    return root


def waits(count):
    return sequence(*(wait(f"w{number}", 0) for number in range(count - 1)))


MALFORMED = {
    "line 2, column 8: not valid JSON": '{\n "id": ,}',
    "line 1, column 1: not valid JSON": "",
    "a workflow is an object with keys, not a list": "[]",
    "nmae: unknown key. Did you mean 'name'?": text(nmae="x"),
    "node 'pause', duration: unknown key. Did you mean 'duration_ms'?": text(
        sequence(node("pause", "wait", duration=1))
    ),
    "node 'a', capability.v: unknown key": text(
        node("a", "capability", capability={"id": "x", "version": 1, "v": 1})
    ),
    "node 'a', capability.version: this key is missing": text(
        node("a", "capability", capability={"id": "x"})
    ),
    "node 'a': a node needs the key 'type'": text({"id": "a"}),
    "node 'a', type: unknown node type 'sequense'. Did you mean 'sequence'?": text(
        node("a", "sequense")
    ),
    "node 'pause', duration_ms: this key is given twice": text().replace(
        '"duration_ms"', '"duration_ms": 5, "duration_ms"'
    ),
    "node 'a', args.x: NaN is not a finite number": text(step("a", "b", x=float("nan"))),
    "node 'a', args.x: 1e999 is not a finite number": text(step("a", "b", x=7)).replace(
        "7", "1e999"
    ),
    "node 'pause', duration_ms: must be a whole number of milliseconds, or a duration": text(
        wait("pause", "25")
    ),
    "node 'pause', duration_ms: must be at least 0, not -1": text(wait("pause", -1)),
    "node 'root', children: must not be empty": text(sequence() | {"type": "race"}),
    "node 'a\\n', id: an id is a letter": text(wait("a\n", 1)),
    "node 'pause', id: two nodes have this id": text(sequence(PAUSE, PAUSE)),
    "node 'w999': a workflow has at most 1000 nodes": text(waits(1001)),
    "node 'pause': nested too deeply": text(nest(65)),
    "nested too deeply": "[" * 100_000,
    "larger than the limit": " " * 5_000_000,
    "unpaired \\u escape": text(name="\ud800"),
    "reads versions 1 to 3, not 4": text(version=4),
    "editor project": json.dumps({"project_format_version": 1, "workflow": {}}),
    "node 'r': type 'race' needs version 2": text(group("r", "race", PAUSE)),
    "node 'a': 'bind' needs version 2": text(step("a", "b", bind={"x": "y.z"})),
    "node 'a': 'timeout_ms' needs version 2": text(step("a", "b", timeout_ms=5)),
    "'inputs' needs version 2": text(inputs={"x": {"type": "string"}}),
    "node 'if', condition.op: unknown value '=='. Use one of: ": text(
        when("if", "a.b", "==", 1, PAUSE), 2
    ),
    "inputs.who.type: unknown value 'str'. Did you mean 'string'?": text(
        version=2, inputs={"ok": {"type": "string"}, "who": {"type": "str"}}
    ),
    "inputs.n: the default must be an integer": text(
        version=2, inputs={"n": {"type": "integer", "default": "3"}}
    ),
    "inputs.n.max: unknown key": text(version=2, inputs={"n": {"type": "integer", "max": 3}}),
    "inputs.a-b: a name has up to 64 letters": text(version=2, inputs={"a-b": {"type": "string"}}),
    "node 'a': a 'bind' that is no reference and no 'template' needs version 3": text(
        step("a", "b", bind={"x": {"templat": ""}}), 2
    ),
}


@pytest.mark.parametrize("message", MALFORMED)
def test_a_malformed_workflow_is_told_its_place_and_cause(message):
    with pytest.raises(roboarc.MalformedWorkflow) as refused:
        roboarc.parse_workflow(MALFORMED[message])
    assert message in str(refused.value)


@pytest.mark.parametrize("root", [nest(64), waits(1000)])
def test_the_limits_themselves_are_allowed(root):
    assert roboarc.parse_workflow(text(root)).workflow.id == root["id"]


def test_a_file_as_an_editor_saves_it_reads_like_a_clean_one(tmp_path):
    pretty = json.dumps(document(PAUSE, name="Café"), indent=2, ensure_ascii=False)
    path = tmp_path / "saved.json"
    path.write_bytes(f"\n{pretty}\n\n".replace("\n", "\r\n").encode("utf-8-sig"))
    assert roboarc.load_workflow(path) == roboarc.parse_workflow(pretty)


def test_an_editors_schema_key_is_accepted():
    assert roboarc.parse_workflow(text(**{"$schema": "workflow.schema.json"})).id == "test"


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places_in(value[key])


WORDS = st.sampled_from(["id", "type", "inputs", "bind", "if", "child", "` - at `$.x[9]", "\n"])
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=3,
)


PROFILES = {
    "delivery": offered(load_profile("mock")),
    "tiago-guide": offered(load_profile("tiago-sim")),
}
DOCUMENTS = {name: read_source(bundled()[name]).data for name in PROFILES}


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.sampled_from(list(PROFILES)), st.integers(0, 999), WORDS | st.none(), JUNK)
def test_any_damage_gives_a_message_or_a_report_and_never_a_crash(name, at, new_key, junk):
    damaged = copy.deepcopy(DOCUMENTS[name])
    profile = PROFILES[name]
    places = list(places_in(damaged))
    parent, key = places[at % len(places)]
    parent[new_key if new_key and isinstance(parent, dict) else key] = junk
    try:
        parsed = roboarc.parse_workflow(json.dumps(damaged))
    except roboarc.MalformedWorkflow as error:
        problems = [str(error)]
    else:
        problems = [issue.message for issue in validate(parsed, profile, profile.settings()).issues]
    assert all(0 < len(problem) < 600 for problem in problems)
