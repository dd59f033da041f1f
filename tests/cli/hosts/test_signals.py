"""Signals, as terminals, supervisors and people really send them."""

import fcntl
import os
import shlex
import subprocess
import termios
import time
from contextlib import contextmanager, suppress
from signal import SIG_DFL, SIGHUP, SIGINT, SIGTERM, signal

import psutil
import pytest

from roboarc.cli.hosts.signals import TOGETHER_S, Demand, Escalation
from tests.blocking_robot import COMMAND
from tests.served import environment, serve_process
from tests.support import ROOT, require_program, wait_until
from tests.workflows import json_lines, save, step

CANCEL, STOP_ALL, EXIT = Demand
PATIENT = ("--cleanup-ms", "600000")


@pytest.mark.parametrize(
    ("signals", "gap_s", "demands"),
    [
        ([SIGINT] * 4, 1, [CANCEL, STOP_ALL, EXIT, None]),
        ([SIGTERM, SIGINT], 1, [STOP_ALL, EXIT]),
        ([SIGHUP] * 3, 1, [STOP_ALL, None, None]),
        ([SIGTERM, SIGHUP], 1, [STOP_ALL, None]),
        ([SIGHUP, SIGTERM, SIGINT], 0, [STOP_ALL, None, None]),
        ([SIGINT] * 100, 0.03, [CANCEL, STOP_ALL, *[None] * 98]),
    ],
)
def test_only_a_person_insists(signals, gap_s, demands):
    escalation = Escalation()
    assert [escalation.demand(each, n * gap_s) for n, each in enumerate(signals)] == demands


@pytest.fixture
def notes(tmp_path, monkeypatch):
    monkeypatch.setenv("ROBOT_NOTES", str(path := tmp_path / "notes"))
    path.touch()
    return lambda: path.read_text().splitlines()


@contextmanager
def moving(capability, folder, notes):
    command = [*COMMAND, "run", save(folder, step("go", capability)), *PATIENT]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    heed_hangups = {"preexec_fn": lambda: signal(SIGHUP, SIG_DFL)}
    with subprocess.Popen(command, cwd=ROOT, **pipes, **heed_hangups) as process:
        try:
            wait_until(notes)
            yield process
        finally:
            process.kill()


@contextmanager
def typed_into_bash(*arguments):
    """Closes the terminal when the block ends, and then waits for all that ran in it to exit."""

    def take_the_terminal():
        signal(SIGHUP, SIG_DFL)
        fcntl.ioctl(0, termios.TIOCSCTTY)

    ours, theirs = os.openpty()
    bash = subprocess.Popen(
        [require_program("bash"), "--norc", "-i"],
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        cwd=ROOT,
        env=environment(HISTFILE=os.devnull),
        start_new_session=True,
        preexec_fn=take_the_terminal,
    )
    os.close(theirs)
    # Bash sends one SIGHUP, and the kernel another when bash exits. The pause keeps them apart.
    os.write(ours, b"trap 'sleep 0.3' EXIT\n")
    os.write(ours, f"{shlex.join(map(str, [*COMMAND, *arguments]))}\n".encode())
    try:
        yield
    finally:
        [command] = psutil.Process(bash.pid).children()
        os.close(ours)
        bash.wait(60)
        with suppress(psutil.NoSuchProcess):
            try:
                wait_until(lambda: command.status() == psutil.STATUS_ZOMBIE)
            finally:
                command.kill()


def cancel_and_end(trace):
    data = {record["kind"]: record["data"] for record in json_lines(trace.read_text())}
    return data["run.cancel_requested"]["requested_by"], data["run.finished"]["state"]


def test_closing_the_terminal_of_a_run_stops_the_robot(tmp_path, notes):
    trace, path = tmp_path / "trace.jsonl", save(tmp_path, step("go", "drive"))
    with typed_into_bash("run", path, "--trace", trace, *PATIENT):
        wait_until(notes)
    assert notes() == ["moving", "told to stop"]
    assert cancel_and_end(trace) == ("stop-all by SIGHUP", "canceled")


def test_closing_the_terminal_of_a_remote_run_cancels_only_that_run(tmp_path, notes):
    trace, path = tmp_path / "trace.jsonl", save(tmp_path, step("go", "drive"))
    with serve_process(*PATIENT, command=(*COMMAND, "serve"), cwd=ROOT) as server:
        with typed_into_bash("run", path, "--trace", trace, "--connect", server.url):
            wait_until(notes)
        assert not server.http.get("/resources").json()["stopped"]
    assert notes() == ["moving", "told to stop"]
    assert cancel_and_end(trace)[1] == "canceled"


@pytest.mark.parametrize("burst", [[SIGHUP], [SIGINT], [SIGTERM, SIGHUP, SIGINT]])
def test_a_burst_of_signals_is_one_stop_all_that_is_seen_to_its_end(tmp_path, notes, burst):
    with moving("drive", tmp_path, notes) as process:
        for number in burst * 10:
            process.send_signal(number)
            time.sleep(0.002)
        events, said = process.communicate(timeout=60)
    assert notes() == ["moving", "told to stop"]
    assert (json_lines(events)[-1]["data"]["state"], "NOT" in said) == ("canceled", False)


@pytest.mark.parametrize(
    ("capability", "told"), [("runaway", True), ("frozen", False), ("unreachable", False)]
)
def test_an_exit_that_is_insisted_on_first_tells_the_robot(tmp_path, notes, capability, told):
    with moving(capability, tmp_path, notes) as process:
        process.send_signal(SIGTERM)
        assert "stop-all by SIGTERM" in process.stderr.readline()
        time.sleep(TOGETHER_S)
        process.send_signal(SIGINT)
        said = process.stderr.read()
        assert process.wait() == 1
    assert ("told to stop" in notes()) == told
    assert ("'go' may NOT have been told to stop" in said) != told
    assert "stop NOT confirmed: base may still be moving (node 'go')" in said
