"""The verbs under `roboarc behavior`."""

import json
import os
import signal
import socket
import time

import pytest

from roboarc import RoboArcError
from roboarc.cli.hosts.engine_folder import locked_folder
from tests.helpers.engine_process import engine_process
from tests.helpers.support import ROOT, call, roboarc, wait_until
from tests.helpers.workflows import json_lines, save, step

EXAMPLES = ROOT / "examples/rules"
REPLAY = ("behavior", "engine", "run", "--virtual-time", "--export", "-")


@pytest.fixture(autouse=True)
def _own_state_folder(tmp_path, monkeypatch, no_broker):
    monkeypatch.setenv("REACHY_STATE_DIR", str(tmp_path))
    for name in ("ROBOARC_URL", "ROBOARC_TOKEN", "REACHY_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


def ask(*arguments):
    result = call("behavior", *arguments, "--json")
    return json.loads(result.stdout or result.stderr)


def fires(blocks):
    return [(block["tick"], block["rule"]) for block in blocks if block.get("action") == "fire"]


def test_the_verbs_find_the_engine_and_steer_it(tmp_path):
    rules = tmp_path / "mine.toml"
    rules.write_text("")
    with engine_process(tmp_path, "--rules", rules) as engine:
        assert ask("goto", "--yaw", 10, "--duration", 0.1)["channels"] == ["head"]
        assert "out of range" in ask("goto", "--yaw", 21)["message"]
        playing = ask("run", "antenna-sway", "--set", "amp=5", "period=1", "--loop")["id"]
        assert playing in [active["id"] for active in ask("status")["active"]]
        assert ask("stop", "antenna-sway")["stopped"] == [playing]

        ask("sense", "pat=scratch")
        wait_until(lambda: "pat-acknowledge" in [block["rule"] for block in engine.blocks("rule")])
        rules.write_text('[[react]]\nid = "pat-acknowledge"\nenabled = false')
        assert ask("reload")["rules"]["react"] == 2
        rules.write_text("[[react]")
        assert (ask("reload")["code"], ask("status")["rules"]["react"]) == (1, 2)

        second = roboarc("behavior", "engine", "run")
        assert (second.returncode, "already running" in second.stderr) == (2, True)
        assert engine.end(signal.SIGINT) == 0


def test_status_tells_a_stale_file_from_a_live_engine(tmp_path):
    with engine_process(tmp_path) as engine:
        assert (ask("status")["engine"]["live"], ask("status")["stale"]) == (True, False)
        engine.end(signal.SIGKILL)
    assert (ask("status")["engine"]["live"], ask("status")["stale"]) == (False, True)
    assert ask("stop", "all")["code"] == 2


def test_a_live_engine_of_reachy_mini_clis_is_seen_and_a_dead_one_is_not(tmp_path):
    def write_its_state(age_s):
        state.write_text(json.dumps({"updated": time.monotonic(), "compose_hz": 50.0}))
        os.utime(state, (time.time() - age_s,) * 2)

    (state := tmp_path / "behavior/state.json").parent.mkdir()
    write_its_state(age_s=0)
    with pytest.raises(RoboArcError, match="reachy-mini-cli's engine is running"), locked_folder():
        pass
    write_its_state(age_s=0)
    assert "reachy-mini-cli behavior engine stop" in ask("stop", "all")["message"]
    write_its_state(age_s=0)
    with socket.create_server(("127.0.0.1", 0)) as daemon:
        (config := tmp_path / "mini.toml").write_text(
            f'base_url = "http://127.0.0.1:{daemon.getsockname()[1]}"'
        )
        nod = save(tmp_path, step("nod", "behavior.play", name="nod", duration_ms=100))
        refused = call("run", nod, "--profile", "reachy-mini", "--profile-config", config)
    assert (refused.exit_code, "reachy-mini-cli's engine" in refused.stderr) == (2, True)
    write_its_state(age_s=600)  # Its clock starts again at each boot.
    with locked_folder():
        assert "no engine is running" in ask("stop", "all")["message"]


def test_rules_check_warns_of_a_rule_on_bare_speech(tmp_path):
    assert ask("rules", "check", EXAMPLES / "front-desk.toml")["warnings"] == []
    path = tmp_path / "eager.toml"
    when = '{ field = "speech", op = "is_true" }'
    path.write_text(f'[[react]]\nid = "hi"\nwhen = {when}\nrun = "thoughtful"')
    checked = call("behavior", "rules", "check", path)
    assert (checked.exit_code, "warning: rule 'hi' trusts" in checked.stderr) == (0, True)


def test_rules_check_names_the_rule_and_the_key(tmp_path):
    assert "welcome" in ask("rules", "check", EXAMPLES / "front-desk.toml")["rules"]
    (bad := tmp_path / "bad.toml").write_text('[[react]]\nid = "hi"\ncooldown = 1')
    refused = call("behavior", "rules", "check", bad)
    assert (refused.exit_code, "rule 'hi': key 'cooldown'" in refused.stderr) == (1, True)


def test_list_has_each_behaviors_parameters():
    listed = {each["name"]: each["params"] for each in ask("list")["behaviors"]}
    assert listed["nod"] == {"amp": 12, "period": 0.8}


def test_a_replay_is_the_same_each_time():
    files = ("--rules", EXAMPLES / "front-desk.toml", "--senses", EXAMPLES / "visitor.ndjson")
    first, second = (roboarc(*REPLAY, *files) for _ in range(2))
    assert first.stdout == second.stdout
    assert fires(json_lines(first.stdout)) == [(51, "listen"), (101, "welcome")]
    assert "says: Hello, Ada!" in first.stderr


def test_a_workflow_can_wait_on_recorded_senses(tmp_path):
    path = save(tmp_path, step("seen", "sense.wait", field="face"))
    simulated = roboarc("simulate", path, "--json", "--senses", EXAMPLES / "visitor.ndjson")
    assert json_lines(simulated.stdout)[-2]["data"]["output"] == {"value": "Ada"}


def test_reachy_mini_clis_captured_senses_fire_the_same_rules_on_the_same_ticks(shared):
    feed = shared / "samples/behavior/runtime-feed.ndjson"
    rules = shared / "samples/behavior/capture-overlay-rules.toml"
    replayed = roboarc(*REPLAY, "--senses", feed, "--rules", rules)
    assert fires(json_lines(replayed.stdout)) == fires(json_lines(feed.read_text())) != []
    assert "tests 'rms_ratio'" in replayed.stderr


def test_an_engine_with_no_api_leaves_no_run_paused(tmp_path):
    never = {"field": "door_open", "op": "is_true"}
    save(tmp_path, step("go", "demo.move"), start_when=never)
    (rules := tmp_path / "mine.toml").write_text(
        '[[react]]\nid = "go"\nworkflow = "workflow.json"\n'
        'when = { field = "battery", op = "gt", value = 0 }\n'
    )
    store = ("--store", tmp_path / "robot.db")
    assert roboarc(*REPLAY, "--max-ticks", 20, "--rules", rules, *store).returncode == 0
    assert [run["state"] for run in json.loads(call("runs", "--json", *store).stdout)] == [
        "canceled"
    ]
