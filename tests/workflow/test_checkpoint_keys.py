"""`checkpoint`, `priority` and `start_when`, as a person writes them in a file."""

import json

import jsonschema
import pytest
import yaml

from roboarc import load_workflow, parse_workflow
from tests.helpers.support import call

TOP = "workflow_schema_version: 3\nid: a\nname: A\n"
ROUND = """priority: 5
start_when: {field: battery, op: gt, value: 25}
workflow:
  - {id: first, type: ask, text: Ready, choices: [Go]}
  - type: checkpoint
    on_return:
      - {id: again, type: ask, bind: {text: first.answer}, choices: [Go]}
      - {type: ask, bind: {text: again.answer}, choices: [Go]}
"""
WAIT = "{type: wait, duration_ms: 1}"


def write(folder, text, top=TOP):
    (path := folder / "a.yaml").write_text(top + text)
    return path


def test_the_short_forms_are_valid_fit_the_schema_and_survive_a_bundle(tmp_path):
    path = write(tmp_path, ROUND)
    assert json.loads(call("validate", path).stdout) == {"valid": True, "issues": []}
    assert parse_workflow(call("bundle", path).stdout) == load_workflow(path)
    schema = json.loads(call("schema").stdout)
    jsonschema.validate(yaml.safe_load(TOP + ROUND), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(TOP + ROUND.replace("on_return", "return")), schema)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (ROUND + "  - {type: ask, bind: {text: again.answer}, choices: [Go]}", 12, "not sure to"),
        (ROUND + "      - {type: checkpoint}", 12, "inside the on_return of 'checkpoint-3'"),
        (ROUND + "  - checkpoint", 12, "write `type: checkpoint`"),
        (ROUND.replace("priority: 5", "priority: high"), 4, "must be a whole number"),
        (ROUND.replace("field: battery", "ref: inputs.a"), 5, "tests only senses"),
        (ROUND.replace("battery", "batery") + "  - {type: wiat}", 5, "Did you mean 'battery'"),
        (f"start_when: {{field: pat, op: is_true}}\nworkflow: {WAIT}", 4, "lasts one tick"),
        (
            f"workflow:\n  type: race\n  children:\n  - {WAIT}\n  - {{type: checkpoint}}",
            8,
            "inside race 'race-1'",
        ),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, line, words):
    said = call("validate", write(tmp_path, text)).stderr.splitlines()
    assert any(f"a.yaml:{line}: " in each and words in each for each in said), said


@pytest.mark.parametrize(
    "text",
    [
        "workflow: {id: a, type: checkpoint}",
        "priority: 0\nworkflow: {id: a, type: wait, duration_ms: 1}",
        "start_when: {field: pat, op: is_true}\nworkflow: {id: a, type: wait, duration_ms: 1}",
    ],
)
def test_each_needs_version_3(tmp_path, text):
    assert (
        "needs version 3" in call("validate", write(tmp_path, text, TOP.replace("3", "2"))).stderr
    )
