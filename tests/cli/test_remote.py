"""The verbs that control a running host."""

import json
import signal
import socket
import subprocess

import pytest

from tests.helpers.served import environment, serve_process
from tests.helpers.support import ROBOARC, call, roboarc, wait_until
from tests.helpers.workflows import json_lines, one_step_json, save, step


@pytest.fixture(scope="module")
def running_host():
    with serve_process("--cleanup-ms", 1500) as server:
        yield server


@pytest.fixture
def server(running_host, monkeypatch):
    monkeypatch.setenv("ROBOARC_URL", running_host.url)
    monkeypatch.delenv("ROBOARC_TOKEN", raising=False)
    yield running_host
    for verb in (["stop"], ["resume"], ["release", "arm"]):
        call(*verb)


def long_move(folder):
    return save(folder, step("drive", "demo.move", duration_ms=600_000, stop_ms=0))


def test_cancel_waits_to_see_the_stop(server):
    run_id = server.start(one_step_json("demo.move", duration_ms=600_000, stop_ms=50))
    canceled = call("cancel", run_id)
    assert (canceled.exit_code, canceled.stdout) == (
        0,
        f"stop requested\n{run_id} (job) canceled\n",
    )
    assert call("runs").stdout.splitlines()[1].split()[1:4] == ["job", "canceled", run_id]
    assert f"Did you mean '{run_id}'?" in call("cancel", run_id[:-1]).stderr


def test_a_stop_that_is_not_confirmed_exits_1_and_bars_the_arm_until_it_is_released(server):
    server.start(one_step_json("demo.stuck_action"))
    stopped = call("stop")
    assert (stopped.exit_code, "stop NOT confirmed" in stopped.stdout) == (1, True)
    assert "roboarc release arm" in call("resume").stdout
    assert "then run `roboarc release arm`" in call("release", "base").stderr
    assert call("release", "arm").stdout == "released arm\n"
    assert call("release", "arm").stdout == "arm was not in quarantine\n"


def test_a_remote_run_prints_and_traces_what_the_host_logged(server, tmp_path):
    greet = step("greet", "demo.instant_success", bind={"value": "inputs.who"})
    path, trace = save(tmp_path, greet, inputs={"who": {"type": "string"}}), tmp_path / "t.jsonl"
    ran = roboarc("run", path, "--set", "who=A&B", "--trace", trace, "--connect", server.url)
    events = json_lines(ran.stdout)
    assert (ran.returncode, events[-2]["data"]["output"]) == (0, {"value": "A&B"})
    assert events == server.http.get(f"/runs/{events[0]['run_id']}/events").json()
    assert trace.read_text() == server.http.get(f"/runs/{events[0]['run_id']}/trace").text


def test_ctrl_c_cancels_a_remote_run(server, tmp_path):
    command = [ROBOARC, "run", long_move(tmp_path), "--connect"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        last = json.loads(process.stdout.readlines()[-1])
    assert (process.returncode, last["data"]["state"]) == (1, "canceled")


def test_a_remote_run_whose_host_restarts_is_not_called_stopped(tmp_path):
    with serve_process() as first:
        command = [ROBOARC, "run", long_move(tmp_path), "--connect", first.url]
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        process = subprocess.Popen(command, env=environment(), text=True, **pipes)
        wait_until(lambda: first.http.get("/runs").json()["runs"])
    with serve_process("--port", first.port):
        _, said = process.communicate(timeout=60)
    assert (process.returncode, "stop NOT confirmed" in said) == (1, True)


def test_a_flag_for_a_local_robot_is_refused_with_connect(server, tmp_path):
    refused = call("run", long_move(tmp_path), "--connect", server.url, "--profile", "mock")
    assert (refused.exit_code, "is for a local run" in refused.stderr) == (2, True)


def test_a_stop_that_reaches_no_host_says_so():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        refused = call("stop", "--connect", f"127.0.0.1:{silent.getsockname()[1]}")
    assert (refused.exit_code, "cannot reach a host" in refused.stderr) == (2, True)
