"""`roboarc serve` as a process: how it starts, how it ends, and what it leaves behind."""

import json
import signal
import socket

import pytest
import trio

from tests.helpers.served import (
    environment,
    read_to_the_end,
    serve_process,
    stalled_reader,
    websocket,
)
from tests.helpers.support import call, roboarc, wait_until
from tests.helpers.workflows import chatter, one_step_json

LONG_MOVE = one_step_json("demo.move", duration_ms=600_000, stop_ms=100)
PATIENT = ("--cleanup-ms", 60_000)


@pytest.mark.parametrize(
    ("number", "asked_by"), [(signal.SIGINT, "SIGINT"), (signal.SIGTERM, "stop-all by SIGTERM")]
)
async def test_a_signal_stops_the_robot_and_readers_see_how_it_ended(number, asked_by):
    with serve_process(*PATIENT) as server:
        run_id = server.start(LONG_MOVE)
        async with websocket(server.url, f"/runs/{run_id}/events") as reader:
            server.process.send_signal(number)
            frames, code = await read_to_the_end(reader)
        assert await trio.to_thread.run_sync(server.process.wait) == 0
        assert f"{run_id} (job) canceled" in server.stderr()
    data = {event["type"]: event["data"] for event in map(json.loads, frames)}
    assert data["run.cancel_requested"]["requested_by"] == asked_by
    assert (data["run.finished"]["state"], code) == ("canceled", 1000)


def test_a_reader_that_has_stalled_holds_up_no_run_no_cancel_and_no_exit():
    with serve_process(*PATIENT) as server, stalled_reader(server.url, "/events"):
        more_than_any_buffer = chatter(100, "x" * 100_000)
        assert server.result(server.start(more_than_any_buffer))["state"] == "succeeded"
        server.http.post(f"/runs/{(run_id := server.start(LONG_MOVE))}/cancel")
        assert server.result(run_id)["state"] == "canceled"
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 0


def test_only_the_newest_finished_runs_are_kept():
    with serve_process("--keep-runs", 2) as server:
        active = server.start(LONG_MOVE)
        finished = [server.result(server.start(one_step_json()))["run_id"] for _ in range(5)]
        kept = [run["run_id"] for run in server.http.get("/runs").json()["runs"]]
    assert kept == [finished[4], finished[3], active]


def test_stderr_has_a_line_for_each_thing_that_an_operator_must_know():
    with serve_process("--start-stopped", "--cleanup-ms", 1, env={"ROBOARC_TOKEN": "s3cret"}) as s:
        assert s.http.post("/runs", json=one_step_json()).status_code == 409
        s.http.post("/resume")
        run_id = s.start(one_step_json("demo.stuck_action"))
        s.http.post("/stop")
        s.result(run_id)
        s.http.post("/resources/arm/release")
        wait_until(lambda: "released" in s.stderr())
        lines = s.stderr().splitlines()
    beginnings = [
        "stop-all by --start-stopped",
        "resumed by",
        "stop-all by",
        "quarantined arm",
        f"{run_id} (job) failed: stop NOT confirmed",
        "released arm",
    ]
    for line, beginning in zip(lines, beginnings, strict=True):
        assert line.startswith(f"roboarc: {beginning}")
        assert "s3cret" not in line


def test_a_port_in_use_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = roboarc("serve", "--port", taken.getsockname()[1], env=environment())
    [line] = refused.stderr.splitlines()
    assert (refused.returncode, "is in use" in line) == (2, True)


def test_traces_outlive_a_killed_host_and_say_how_each_run_ended(tmp_path):
    def states(*flags):
        rows = call("runs", "--trace-dir", tmp_path, *flags).stdout.splitlines()[1:]
        return [row.split()[2] for row in rows]

    with serve_process("--trace-dir", tmp_path) as server:
        good = server.result(server.start(one_step_json()))["run_id"]
        server.result(server.start(one_step_json("demo.fail", message="the door is shut")))
        server.start(LONG_MOVE)
        wait_until(lambda: states() == ["running", "failed", "succeeded"])
        assert min(tmp_path.iterdir()).read_bytes() == server.http.get(f"/runs/{good}/trace").read()
    assert states("--failed") == ["interrupted", "failed"]
    assert "capability_failed: the door is shut" in call("runs", "--trace-dir", tmp_path).stdout


def test_a_trace_folder_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "file").touch()
    refused = call("serve", "--port", 0, "--trace-dir", tmp_path / "file")
    assert (refused.exit_code, "it is not a folder" in refused.stderr) == (2, True)
