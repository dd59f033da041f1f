"""What the command line says of a file: every mistake, once, with its line."""

import json
from pathlib import Path

import pytest

from roboarc.contracts.text import did_you_mean
from tests.helpers.support import call, roboarc
from tests.helpers.workflows import document, json_lines, sequence, step, wait, workflow

HEAD = "workflow_schema_version: 3\nid: test\nname: Test\n"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def said(name, text, *flags, verb="validate"):
    Path(name).write_text(text)
    done = call(verb, name, *flags)
    assert done.exit_code == 2
    return [line.removeprefix("error: ") for line in done.stderr.splitlines()]


def places(lines):
    return [": ".join(line.split(": ")[:2]) for line in lines]


@pytest.mark.parametrize("verb", ["validate", "run", "simulate", "rehearse"])
def test_mistakes_of_shape_and_of_meaning_come_together(verb):
    text = f"""{HEAD}colour: red
workflow:
  - {{type: wait, duration_ms: 1.5}}
  - id: again
    type: retry
    atempts: 2
    child:
      do: demo.mvoe
  - id: go
    do: demo.move
    args:
      duration_ms: fast
  - {{id: say, do: speech.say, bind: {{text: nobody.value}}}}
"""
    assert places(said("w.yaml", text, verb=verb)) == [
        "w.yaml:4: colour",
        "w.yaml:6: node 'wait-2', duration_ms",
        "w.yaml:9: node 'again', atempts",
        "w.yaml:11: node 'mvoe-4', do",
        "w.yaml:15: node 'go', args.duration_ms",
        "w.yaml:16: node 'say', bind.text",
    ]


def test_what_only_follows_from_a_mistake_is_not_said():
    text = f"""{HEAD}inputs:
  names: {{type: list, items: {{type: text}}}}
outputs: {{all: loop.collected}}
workflow:
  - {{id: echo, do: demo.instant_success, arg: {{value: x}}}}
  - {{do: speech.say, bind: {{text: echo.value}}}}
  - id: loop
    type: for_each
    in: inputs.names
    as: name
    colect: name
    child: {{do: speech.say, bind: {{text: name}}}}
"""
    assert [line.split(":")[1] for line in said("w.yaml", text)] == ["5", "8", "14"]


def test_a_version_1_json_file_has_lines_too_and_its_report_has_none():
    text = json.dumps(
        document(sequence(step("a", "demo.mvoe"), step("b", "demo.move", x=1)), 1), indent=1
    )
    lines = [
        text.splitlines()[int(line.split(":")[1]) - 1].strip() for line in said("w.json", text)
    ]
    assert lines == ['"capability": {', '"x": 1']
    issue = json.loads(call("validate", "w.json").stdout)["issues"][1]
    assert list(issue) == ["code", "message", "severity", "node_id", "path"]
    assert "w.json" not in issue["message"]


def test_the_same_mistake_twice_on_one_line_is_said_twice():
    text = json.dumps(document(sequence(wait("a", -1), wait("b", -1))))
    assert len(said("w.json", text)) == 2


def test_a_conflict_and_a_called_files_output_have_their_own_lines():
    Path("part.yaml").write_text(f"{HEAD}outputs:\n  x: nobody.x\nworkflow: {{do: demo.move}}")
    children = "\n  - {type: call, workflow: part.yaml}\n  - {id: b, do: demo.move}"
    text = f"{HEAD}workflow:\n  type: race\n  children:{children}"
    assert places(said("w.yaml", text)) == ["part.yaml:5: outputs.x", "w.yaml:8: node 'b'"]


def test_an_unknown_profile_has_its_line():
    (line,) = said("w.yaml", f"{HEAD}profile_id: mokc\nworkflow: {{do: demo.move}}")
    assert line.startswith("w.yaml:4: profile_id: no profile 'mokc'")


def test_a_warning_has_its_line_and_refuses_nothing():
    inputs = "inputs: {who: {type: string}}\n"
    Path("w.yaml").write_text(
        f"{HEAD}{inputs}workflow: {{do: speech.say, args: {{text: inputs.who}}}}"
    )
    done = call("validate", "w.yaml")
    assert done.exit_code == 0
    assert done.stderr.startswith("warning: w.yaml:5: node 'say-1', args.text: ")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"id": "a", // Why\n"name": "b"}', "w.json:2:12: not valid JSON: a comment is not"),
        ("/* Why */ {}", "w.json:1:1: not valid JSON: a comment is not"),
        ("# Why\n{}", "w.json:1:1: not valid JSON: a comment is not"),
        ('{"id": "a",\n}', "w.json:1:11: not valid JSON: remove this trailing comma"),
        ('{"id": [1,\n\n]}', "w.json:1:10: not valid JSON: remove this trailing comma"),
        ("{'id': 1}", "straight double quotes"),
        ("id: test", "YAML is read only from a file named .yaml or .yml"),
    ],
)
def test_what_json_does_not_have_is_named(text, message):
    assert message in said("w.json", text)[0]


def test_a_whole_float_is_an_integer():
    assert repr(workflow(wait("a", 1500.0)).workflow.duration_ms) == "1500"


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("navigation.goto", "navigation.goto_location"),
        ("navigaton.stop", "navigation.stop"),
        ("Ensure", "ensure"),
        ("esnure", "ensure"),
        ("navigation.drop", None),
        ("navigation.dock", None),
        ("subtree", None),
    ],
)
def test_a_name_is_suggested_only_when_it_is_close(name, meant):
    hint = did_you_mean(name, ["navigation.stop", "navigation.goto_location", "ensure"])
    assert hint == (f" Did you mean {meant!r}?" if meant else "")


ECHO = f"""{HEAD}inputs:
  count: {{type: integer, default: 1}}
  rooms: {{type: list, items: {{type: string}}, default: []}}
  pose: {{type: object, fields: {{x: {{type: number}}}}, default: {{x: 0}}}}
outputs: {{count: inputs.count, rooms: inputs.rooms, pose: inputs.pose}}
workflow: {{type: wait, duration_ms: 0}}
"""


def test_inputs_come_from_a_file_and_set_overrides_them():
    Path("w.yaml").write_text(ECHO)
    Path("in.yaml").write_text("count: 2\nrooms: [no, Café]\npose: {x: 1}")
    done = roboarc("simulate", "w.yaml", "--json", "--inputs=in.yaml", '--set=pose={"x": 2.5}')
    output = json_lines(done.stdout)[-1]["data"]["output"]
    assert output == {"count": 2, "rooms": ["no", "Café"], "pose": {"x": 2.5}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"count": "25"}', "in.json:2: count: The input 'count' must be an integer"),
        ('{"count": 1,\n"romos": []}', "in.json:2: romos: There is no input 'romos'"),
        ('{"count": 1,\n"count": 2}', "in.json:2: count: this key is given twice"),
        ("[]", "in.json:1: give each value under its input's name"),
        ("{", "in.json:1:2: not valid JSON"),
    ],
)
def test_a_mistake_in_a_file_of_inputs_is_shown_there(text, message):
    Path("in.json").write_text(text)
    assert said("w.yaml", ECHO, "--inputs=in.json")[0].startswith(message)


def test_a_value_that_is_not_read_is_never_shown_as_a_python_object():
    text = f"{HEAD}inputs:\n  n: {{type: integer, default: .inf}}\nworkflow: {{do: demo.move}}\n"
    assert said("a.yaml", text) == [
        "a.yaml:5: inputs.n.default: .inf is not a finite number.",
        "a.yaml:5: inputs.n: the default must be an integer, not this.",
    ]
