import json

import jsonschema
import pytest

import roboarc
from roboarc.contracts.workflow import walk
from roboarc.workflow.files import bundled
from roboarc.workflow.source import read_source
from tests.helpers.support import call
from tests.helpers.workflows import document, group, node, step, wait, workflow

SAY = {"do": "speech.say", "args": {"text": "Hi"}}


def ids(root):
    return [each.id for each in walk(workflow(root, 3).workflow)]


def test_the_short_forms_are_the_long_form():
    second = node("b", "capability", capability={"id": "arm.lift", "version": 2})
    long_form = group("sequence-1", "sequence", step("say-2", "speech.say", text="Hi"), second)
    assert workflow([SAY, {"id": "b", "do": "arm.lift@2"}], 3) == workflow(long_form, 3)


def test_a_list_is_a_sequence_wherever_a_node_belongs():
    retry = {"type": "retry", "attempts": 2, "child": [SAY, [SAY]]}
    assert ids(retry) == ["retry-1", "sequence-2", "say-3", "sequence-4", "say-5"]


def test_a_made_id_gives_way_to_a_written_one():
    assert ids([SAY, wait("say-2", 1)]) == ["sequence-1", "say-2-2", "say-2"]


def test_arguments_that_look_like_nodes_are_left_alone():
    args = {"child": [SAY], "do": "x"}
    assert workflow({"do": "a.b", "args": args}, 3).workflow.args == args


@pytest.mark.parametrize(
    ("root", "version", "message"),
    [
        ({"id": "a", **SAY}, 2, "'do' needs version 3"),
        ([wait("a", 1)], 1, "a list in place of a sequence needs version 3"),
        ({"type": "wait", "duration_ms": 1}, 2, "From version 3 on, it may be left out"),
        ({**SAY, "type": "wait"}, 3, "it stands for 'type' and 'capability'"),
        ({"do": "speech.say@0"}, 3, "as in speech.say or speech.say@2, not 'speech.say@0'"),
        (["speech.say"], 3, "For a step, write `do: speech.say`"),
        ({"type": "race", "children": []}, 3, "must not be empty"),
    ],
)
def test_a_short_form_out_of_place(root, version, message):
    with pytest.raises(roboarc.MalformedWorkflow) as refused:
        workflow(root, version)
    assert message in str(refused.value)


@pytest.fixture(scope="module")
def schema():
    printed = json.loads(call("schema").stdout)
    jsonschema.Draft202012Validator.check_schema(printed)
    return jsonschema.Draft202012Validator(printed)


@pytest.mark.parametrize("name", bundled())
def test_the_schema_accepts_every_example(schema, name):
    schema.validate(read_source(bundled()[name]).data)


@pytest.mark.parametrize(
    ("root", "accepted"),
    [
        ([SAY, [{"do": "a.b@2", "description": "Why"}]], True),
        ({"type": "retry", "bind": {"attempts": "inputs.n"}, "child": [SAY]}, True),
        ({"type": "call", "workflow": "other.yaml"}, True),
        ({"type": "call", "workflow": document([SAY], 3)}, True),
        ([], True),
        ({"type": "race", "children": []}, False),
        ([{"args": {}}], False),
        ([{"do": "a b"}], False),
        ({**SAY, "arg": {}}, False),
        ({**SAY, "type": "capability"}, False),
        ({"type": "sequense", "children": [SAY]}, False),
        ({"type": "retry", "attempts": 2}, False),
        ({"type": "call", "workflow": document(["x"], 3)}, False),
    ],
)
def test_the_schema_knows_the_short_forms(schema, root, accepted):
    assert schema.is_valid(document(root, 3)) == accepted
