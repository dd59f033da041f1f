"""What adapters and libraries print is passed on, and never holds up the host."""

import signal
import subprocess

from tests.helpers.blocking_robot import COMMAND
from tests.helpers.served import serve_process
from tests.helpers.support import ROOT
from tests.helpers.workflows import one_step_json, save, step


def test_a_host_whose_output_nobody_reads_still_stops_and_exits(tmp_path):
    notes = tmp_path / "notes"
    options = {"stderr": subprocess.PIPE, "cwd": ROOT, "env": {"ROBOT_NOTES": str(notes)}}
    with serve_process("--cleanup-ms", 60_000, command=(*COMMAND, "serve"), **options) as server:
        server.start(one_step_json("drive"))
        assert server.result(server.start(one_step_json("chatter")))["state"] == "succeeded"
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0
    assert notes.read_text() == "moving\ntold to stop\n"


def test_each_line_reaches_the_stream_that_it_was_meant_for(tmp_path):
    command = [*COMMAND, "run", save(tmp_path, step("say", "chatter"))]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=60)
    assert (done.returncode, done.stdout.count("printed")) == (0, 500)
    assert all(f"{word} 300 " in done.stderr for word in ("complained", "logged", "warned"))
