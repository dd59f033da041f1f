import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.agent.scripted import KEY, ScriptedEndpoint, call, reply
from tests.helpers.engine_process import engine_process
from tests.helpers.feed_readers import reader_script
from tests.helpers.support import ROBOARC, roboarc, wait_until
from tests.helpers.workflows import document, step

SPEECH = {"t": "sense", "ts": 1.5, "tick": 1, "doa": 0.2, "speech": True}
FACE = {"t": "sense", "ts": 2.5, "tick": 51, "face": "Zoë"}


@pytest.fixture
def model(monkeypatch, no_broker):
    """Also points the agent away from any host but one that the test starts."""
    for name in [name for name in os.environ if name.startswith(("REACHY_OPENAI", "REACHY_LLM"))]:
        monkeypatch.delenv(name)
    with ScriptedEndpoint() as endpoint:
        monkeypatch.setenv("REACHY_OPENAI_URL_BASE", endpoint.url)
        monkeypatch.setenv("REACHY_OPENAI_API_KEY", KEY)
        monkeypatch.setenv("ROBOARC_URL", no_broker.replace("mqtt", "http"))
        yield endpoint


@pytest.fixture
def recording(tmp_path):
    path = tmp_path / "feed.ndjson"
    path.write_text(f"{json.dumps(SPEECH)}\n{json.dumps(FACE)}\n")
    return path


@pytest.fixture
def engine(tmp_path, model):
    with engine_process(tmp_path, "--no-settle") as running:
        yield running


@contextmanager
def attached(engine, *flags):
    """Yields the process, and a function that waits for the end of the next turn."""
    command = [ROBOARC, "agent", "attach", "--export", "-", "--export-blocks", "thinking", *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=engine.env, text=True, **pipes) as process:
        try:
            assert f"following the host at {engine.url}" in process.stderr.readline()
            yield process, lambda: json.loads(process.stdout.readline())
        finally:
            process.kill()


def test_it_acts_through_the_host_and_does_not_answer_its_own_actions(engine, model):
    model.script = [
        reply(
            call("speak", text="Hello"),
            call("run_behavior", name="nod", duration=0.1),
            call("declare_goal", goal="antenna-sway", params={"amp": 5}),
            call("set_inhibition", behaviors=["shake"]),
            call("set_mode"),
            call("run_behavior", name="nod"),
            call("run_behavior", name="nodd", duration=1),
        )
    ]
    with attached(engine, "--max-turns", "2") as (agent, next_turn):
        engine.post("/behavior/senses", {"face": "Ada"})
        assert next_turn()["cues"] == ["saw Ada"]
        answers = model.tool_answers()
        wait_until(lambda: any(block["action"] == "evict" for block in engine.blocks("motion")))
        engine.post("/behavior/senses", {"face": "Bob"})
        assert next_turn()["cues"] == ["saw Bob"]
        assert agent.wait(60) == 0
    assert [answer["ok"] for answer in answers] == [True] * 5 + [False] * 2
    assert "Did you mean 'nod'?" in answers[-1]["error"]
    wait_until(lambda: engine.state()["intents"]["inhibitions"] == ["shake"])
    assert engine.state()["intents"]["goal"]["name"] == "antenna-sway"
    assert {json.loads(line)["t"] for line in engine.feed()} == {"sense", "intent", "motion"}


def test_it_starts_and_cancels_workflows_by_name_and_hears_how_they_ended(engine, model, tmp_path):
    folder = tmp_path / "tasks"
    folder.mkdir()
    nod = step("nod", "behavior.play", name="nod", bind={"duration_ms": "inputs.ms"})
    inputs = {"ms": {"type": "duration_ms", "required": True}}
    (folder / "agree.json").write_text(json.dumps(document(nod, inputs=inputs)))
    (folder / "reach.yaml").write_text(json.dumps(document(step("arm", "demo.stuck_action"))))
    model.script = [
        reply(
            call("start_workflow", name="../tasks/agree"),
            call("start_workflow", name="agree", inputs={"ms": "long"}),
            call("cancel_workflow", name="agree"),
            call("start_workflow", name="agree", inputs={"ms": 500_000}),
            call("start_workflow", name="agree", inputs={"ms": 500_000}),
            call("start_workflow", name="reach"),
        ),
        reply(),
        reply(call("cancel_workflow", name="agree"), call("cancel_workflow", name="reach")),
    ]
    with attached(engine, "--workflows", folder) as (agent, next_turn):
        engine.post("/behavior/senses", {"face": "Ada"})
        next_turn()
        wait_until(lambda: any(block["behavior"] == "nod" for block in engine.blocks("motion")))
        engine.post("/behavior/senses", {"face": "Bob"})
        assert next_turn()["cues"] == ["saw Bob"]
        agent.send_signal(signal.SIGINT)
        assert agent.wait(60) == 0
    expected = [
        "there is no workflow '../tasks/agree'",
        "ms",
        "you have no run of agree",
        "running",
        "agree is still running",
        "running",
        "canceled",
        "the robot may still be moving",
    ]
    for answer, words in zip(model.tool_answers(), expected, strict=True):
        assert words in answer["state" if answer["ok"] else "error"]


def test_it_does_not_lift_a_standstill(engine, model, tmp_path):
    (folder := tmp_path / "tasks").mkdir()
    (folder / "go.json").write_text(json.dumps(document(step("go", "demo.move"))))
    nap = document({"id": "nap", "type": "wait", "duration_ms": 600_000}, version=2)
    run_id = engine.post("/runs?queue=true", nap)["run_id"]
    engine.post(f"/runs/{run_id}/pause", None)
    engine.post(f"/runs/{run_id}/cancel", None)
    model.script = [reply(call("start_workflow", name="go"))]
    with attached(engine, "--workflows", folder) as (_, next_turn):
        engine.post("/behavior/senses", {"face": "Ada"})
        next_turn()
    [answer] = model.tool_answers()
    assert "only a person may start" in answer["error"]
    assert engine.state()["status"]["standstill"]


def test_it_lifts_no_inhibition_but_its_own(engine, model):
    engine.post("/behavior/intents", {"op": "set_inhibition", "behaviors": ["nod"]})
    model.script = [
        reply(call("set_inhibition", behaviors=["shake", "nod"])),
        reply(call("set_inhibition", behaviors=["antenna-sway"])),
    ]
    with attached(engine) as (_, next_turn):
        engine.post("/behavior/senses", {"face": "Ada"})
        next_turn()
    kept = [answer["behaviors"] for answer in model.tool_answers()]
    assert kept == [["nod", "shake"], ["antenna-sway", "nod"]]


def test_two_workflows_of_one_name_are_refused(model, tmp_path):
    for name in ("go.json", "go.yaml"):
        (tmp_path / name).write_text(json.dumps(document(step("go", "demo.move"))))
    refused = roboarc("agent", "attach", "--workflows", tmp_path)
    assert (refused.returncode, "have the same name" in refused.stderr) == (2, True)


def test_a_recording_gives_a_turn_for_each_block_and_needs_no_host(model, recording):
    model.script = [reply(call("speak", text="Hi\x1b[2J"), call("set_mode")), reply(content="ok")]
    done = roboarc("agent", "attach", "--feed", recording)
    assert (done.returncode, done.stdout.splitlines()) == (
        0,
        [
            r"says: Hi\x1b[2J",
            r'turn: speech from the left → speak({"text": "Hi\u001b[2J"}) set_mode({}) ok',
            "turn: saw Zoë → ",
        ],
    )
    assert "set_mode: cannot reach a host" in done.stderr
    assert [tool["function"]["name"] for tool in model.requests[0]["tools"]] == [
        *("speak", "harmonics", "apply_pose"),
        *("run_behavior", "declare_goal", "set_mode", "set_inhibition"),
    ]


def test_it_leaves_after_its_turns_although_stdin_stays_open(model):
    command = [ROBOARC, "agent", "attach", "--feed", "-", "--max-turns", "1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as agent:
        agent.stdin.write(json.dumps(SPEECH).encode() + b"\n")
        agent.stdin.flush()
        assert agent.wait(60) == 0
    assert len(model.requests) == 1


def test_reachy_mini_clis_reader_understands_the_cognition_feed(shared, model, recording):
    model.script = [reply(call("apply_pose", emoji="🤔"), call("speak", text="Hm"))]
    feed = roboarc("agent", "attach", "--feed", recording, "--export", "-", "--max-turns", 1).stdout
    command = [sys.executable, "-c", reader_script(shared, "THINKING")]
    read = subprocess.check_output(command, input=feed, text=True).splitlines()
    assert [line.split()[1] for line in read] == ["EMOTION", "SAY", "THINKING"]


@pytest.mark.parametrize(
    ("variables", "flags", "message"),
    [
        ({"REACHY_OPENAI_URL_BASE": ""}, [], "Set REACHY_OPENAI_URL_BASE"),
        ({"REACHY_OPENAI_API_KEY": f"{KEY}\nmore"}, [], "must be printable ASCII"),
        ({}, [], "cannot reach a host"),
        ({}, ["--feed", "missing.ndjson"], "missing.ndjson: cannot read it"),
        ({}, ["--workflows", "."], "there is no workflow"),
        ({}, ["--export", "-", "--export-blocks", "sense"], "unknown block type 'sense'"),
    ],
)
def test_a_bad_setup_is_explained_and_calls_nothing(model, tmp_path, variables, flags, message):
    done = roboarc("agent", "attach", *flags, env=os.environ | variables, cwd=tmp_path)
    assert (done.returncode, done.stdout, model.requests) == (2, "", [])
    assert message in done.stderr
    assert KEY not in done.stderr
