"""The verbs that only tell: example, profiles, capabilities, schema, validate."""

import json
from importlib.metadata import version

import jsonschema
import pytest
from ruamel.yaml import YAML

from roboarc.workflow.files import bundled, load_workflow
from tests.helpers.support import call
from tests.helpers.workflows import document, node, save, step


def test_version():
    assert call("--version").stdout == f"roboarc {version('roboarc')}\n"


def test_examples_are_listed_and_printed():
    assert [line.split()[0] for line in call("example").stdout.splitlines()] == list(bundled())
    assert call("example", "patrol").stdout == bundled()["patrol"].read_text()
    assert "Did you mean 'patrol'?" in call("example", "patrl").stderr


@pytest.mark.parametrize("file", [*(f"{name}.yaml" for name in bundled()), "patrol.json"])
def test_a_printed_example_can_be_saved_and_read(tmp_path, file):
    path = tmp_path / file  # The first release's help saved `patrol` as JSON.
    path.write_text(call("example", path.stem).stdout)
    assert load_workflow(path) == load_workflow(bundled()[path.stem])


def test_profiles():
    listed = {line.split()[0] for line in call("profiles").stdout.splitlines()}
    assert listed >= {"mock", "deterministic-simulation", "reachy-mini", "reachy2-sim", "tiago-sim"}


def test_capabilities_tell_what_is_held_and_whether_it_can_be_cancelled():
    entries = call("capabilities").stdout.split("\n\n")
    (move,) = (entry for entry in entries if entry.startswith("demo.move@1"))
    assert "  cancellable; deadline 600000 ms; resumable; holds base" in move
    assert "in   stop_ms: duration_ms, default 200" in move


def test_the_schema_accepts_every_example_and_refuses_a_misspelt_key():
    validator = jsonschema.Draft202012Validator(json.loads(call("schema").stdout))
    for path in bundled().values():
        validator.validate(YAML(typ="safe", pure=True).load(path) | {"$schema": "schema.json"})
    with pytest.raises(jsonschema.ValidationError):
        validator.validate(document(node("pause", "wait", duration=1)))


@pytest.mark.parametrize(("value", "code"), [("fine", 0), (7, 2)])
def test_validate_prints_its_report(tmp_path, value, code):
    done = call("validate", save(tmp_path, step("a", "demo.instant_success", value=value)))
    assert (done.exit_code, json.loads(done.stdout)["valid"]) == (code, code == 0)
