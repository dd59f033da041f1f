"""A refusal names its cause, and is short however much is wrong."""

import json

import pytest

from tests.helpers.served import serve_in_process
from tests.helpers.support import call
from tests.helpers.workflows import document, save, sequence, step, wait

HEAD = "workflow_schema_version: 3\nid: a\nname: A\n"
NO_BREAK = "replace the no-break space (U+00A0) with a plain space"
VIALS = """inputs:
  vials:
    type: list
    items: {type: object, fields: {code: {type: string}}}
"""
MANY = {f"k{number}": 1 for number in range(25_000)}


def refusal(folder, name, text, *arguments):
    (folder / name).write_text(text)
    done = call(*arguments, folder / name)
    assert done.exit_code == 2
    return done.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("workflow:\n\xa0\xa0type: wait\n", f"w.yaml:5:1: {NO_BREAK}"),
        ("workflow: {type: wait,\xa0duration_ms: 1}", f"w.yaml:4:23: {NO_BREAK}"),
        ("workflow: {type: wait, duration_ms: 1\xa0}", f"In this value, {NO_BREAK}"),
        ("workflow: {do: 'demo.move'\u202f}", "replace the narrow no-break space (U+202F)"),
        ("description: 0544\nworkflow: {do: demo.move}", "not 0544. Put it in quotes."),
        ("workflow: {do: speech.say, args: {text: 1.10}}", "not 1.10. Put it in quotes."),
        (VIALS + "    default:\n    - code: a\n    - code: 7\nworkflow: {do: demo.move}", ":10: "),
    ],
)
def test_a_slip_in_yaml(tmp_path, text, message):
    assert message in refusal(tmp_path, "w.yaml", HEAD + text, "validate")


@pytest.mark.parametrize(
    ("text", "message"),
    [('{\n"id":\xa0"a"}', f"2:6: not valid JSON: {NO_BREAK}"), ('{"id": 0544}', "If 0544 is text")],
)
def test_a_slip_in_json(tmp_path, text, message):
    assert message in refusal(tmp_path, "w.json", text, "validate")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('\ndisplay_name\xa0= "A"', f"{NO_BREAK} (at line 2, column 13)"),
        ("display_name = 0544", "If 0544 is text, put it in quotes"),
        ('[[interlocks]]\nid = "a"\nrequire = {field = "battery", op = "gte"}', "gt, le, ge"),
        ("\n" + "a." * 3000 + "a = 1", "s.toml:2: a key has more than the limit of 24 dots"),
        ("[" + "'a' . \"b\"." * 1500 + "a]", "the limit of 24 dots"),
        ("#" * 2**20 + "\n", "larger than the limit"),
    ],
    ids=range(6),
)
def test_a_slip_in_toml(tmp_path, text, message):
    workflow = save(tmp_path, wait("pause", 1))
    assert message in refusal(tmp_path, "s.toml", text, "validate", workflow, "--profile-config")


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_is_no_feed(tmp_path, indent):
    feed = json.dumps([{"t": "sense", "ts": 1}], indent=indent)
    said = refusal(tmp_path, "feed", feed, "simulate", save(tmp_path, wait("a", 1)), "--senses")
    assert "this is a JSON array. A feed has one whole JSON object on each line" in said


def test_a_bad_item_of_a_long_list_is_named_with_its_line(tmp_path):
    (path := tmp_path / "w.yaml").write_text(f"{HEAD}{VIALS}workflow: {{do: demo.move}}")
    rack = "vials:\n" + "- code: a\n" * 300 + "- code: 0544\n- code: b\n"
    said = refusal(tmp_path, "rack.yaml", rack, "validate", path, "--inputs")
    assert "rack.yaml:302: " in said
    assert "item 301, which has the field 'code', which must be a string, not 0544. Put" in said


FLOODS = {
    "arguments": step("go", "demo.move", **MANY),
    "bindings": {**wait("go", 1), "bind": {name: f"inputs.{name}" for name in list(MANY)[:2000]}},
    "steps": sequence(*(step(f"go{n}", "demo.move", a=1, b=2, c=3) for n in range(300))),
}


@pytest.mark.parametrize("kind", FLOODS)
async def test_a_flood_of_issues_is_cut_short(tmp_path, kind):
    flood = document(FLOODS[kind])
    said = refusal(tmp_path, "w.json", json.dumps(flood), "validate")
    async with serve_in_process() as served:
        reply = await served.http.post("/runs", json=flood)
    assert reply.status_code == 422
    for text in (said, reply.text):
        assert len(text) < 30_000
        assert "More issues of this kind are not shown." in text


@pytest.mark.parametrize("value", [1, float("nan")])
def test_a_flood_of_bad_inputs_is_cut_short(tmp_path, value):
    inputs, workflow = json.dumps(dict.fromkeys(MANY, value)), save(tmp_path, wait("a", 1))
    assert refusal(tmp_path, "in.json", inputs, "validate", workflow, "--inputs").count("\n") <= 100
