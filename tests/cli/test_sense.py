"""`roboarc sense`, and what the command line says of an interlock."""

import json

import pytest

from roboarc.cli.display import LiveTree, draw_state
from roboarc.contracts.events import decode_event
from tests.helpers.served import serve_process
from tests.helpers.support import call, roboarc
from tests.helpers.workflows import one_step_json, save, step

SETTINGS = """
[senses.badge]
type = "string"
max_age_ms = 60000

[[interlocks]]
id = "door"
require = { field = "door_open", op = "is_false" }
"""
WHY = "door_open is true, and must be false"


@pytest.fixture
def settings(tmp_path):
    (path := tmp_path / "site.toml").write_text(SETTINGS)
    return path


def test_readings_are_typed_by_their_sense_and_an_interlock_is_named(settings, monkeypatch):
    monkeypatch.delenv("ROBOARC_TOKEN", raising=False)
    with serve_process("--profile-config", settings) as server:
        monkeypatch.setenv("ROBOARC_URL", server.url)
        listed = call("sense").stdout
        assert "badge unknown" in " ".join(listed.split())
        assert "\nnot in use: doa, " in listed
        assert call("sense", "badge=15", "battery=15", "pat=scratch").exit_code == 0
        senses = json.loads(call("sense", "--json").stdout)["senses"]
        assert (senses["badge"]["value"], senses["battery"]["value"]) == ("15", 15)
        for bad in ("battery=nan", "battery=15%", "batery=5", "doa=99", "pat=hug"):
            refused = call("sense", bad, f"badge={bad}")
            assert (refused.exit_code, bad.partition("=")[0] in refused.stderr) == (2, True)
            senses = json.loads(call("sense", "--json").stdout)["senses"]
            assert (senses["badge"]["value"], senses["battery"]["value"]) == (bad, None)

        run_id = server.start(one_step_json("demo.move", duration_ms=600_000, stop_ms=0))
        assert f"Interlock 'door' does not hold: {WHY}" in call("sense", "door_open=true").stdout
        assert server.result(run_id)["state"] == "canceled"
        assert f"interlock 'door' does not hold: {WHY}" in call("sense").stdout
        assert WHY in call("resume").stderr
        call("sense", "door_open=false")
        assert call("resume").exit_code == 0


def test_the_tree_names_the_interlock_that_a_recording_broke(settings, tmp_path):
    (recording := tmp_path / "door.ndjson").write_text(
        '{"t":"sense","ts":0,"door_open":false}\n{"t":"sense","ts":2,"door_open":true}\n'
    )
    path = save(tmp_path, step("drive", "demo.move", duration_ms=9000))
    ran = roboarc("simulate", path, "--json", "--profile-config", settings, "--senses", recording)
    tree = LiveTree(question=list)
    for line in ran.stdout.splitlines():
        tree.apply(decode_event(line.encode()))
    cause, state = (line.plain for line in draw_state(tree.view, 0))
    assert (cause, state[:7]) == (f"stop-all by interlock 'door' ({WHY})", "STOPPED")


@pytest.mark.parametrize(
    ("mistake", "right", "words"),
    [
        ("[interlocks]", "[[interlocks]]", "two pairs of brackets"),
        ('"door_opn"', '"door_open"', "Did you mean 'door_open'?"),
        ("", "max_age_ms = 60000", "max_age_ms"),
        ("senses.face", "senses.badge", "comes with the body"),
    ],
)
def test_a_mistake_in_the_settings_is_named(mistake, right, words, settings, tmp_path):
    settings.write_text(SETTINGS.replace(right, mistake))
    refused = call("validate", save(tmp_path, step("s", "demo.move")), "--profile-config", settings)
    assert (refused.exit_code, words in refused.stderr) == (2, True), refused.output
