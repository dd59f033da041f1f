"""Signals, as terminals, supervisors and people really send them."""

import fcntl
import os
import resource
import shlex
import subprocess
import termios
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from signal import (
    SIG_DFL,
    SIG_IGN,
    SIGABRT,
    SIGCHLD,
    SIGCONT,
    SIGHUP,
    SIGINT,
    SIGKILL,
    SIGQUIT,
    SIGRTMIN,
    SIGSTOP,
    SIGTERM,
    SIGTSTP,
    SIGTTIN,
    SIGTTOU,
    SIGUSR1,
    SIGWINCH,
    SIGXCPU,
    signal,
    valid_signals,
)

import httpx
import psutil
import pytest

from roboarc.cli.hosts.signals import INSISTING, TOGETHER_S, Demand, Escalation
from tests.helpers.blocking_robot import COMMAND
from tests.helpers.engine_process import engine_process
from tests.helpers.served import environment, serve_process
from tests.helpers.support import ROOT, free_port, require_program, wait_until
from tests.helpers.terminal import terminal
from tests.helpers.workflows import document, json_lines, save, step

CANCEL, STOP_ALL, EXIT = Demand
PATIENT = ("--cleanup-ms", "600000")


@pytest.mark.parametrize(
    ("signals", "gap_s", "demands"),
    [
        ([SIGINT] * 4, 1, [CANCEL, STOP_ALL, EXIT, None]),
        ([SIGTERM, SIGINT], 1, [STOP_ALL, EXIT]),
        ([SIGHUP] * 3, 1, [STOP_ALL, None, None]),
        ([SIGTERM, SIGHUP], 1, [STOP_ALL, None]),
        ([SIGXCPU, SIGXCPU, SIGTSTP, SIGQUIT], 1, [STOP_ALL, None, None, EXIT]),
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


def as_a_job(*ignored):
    """Options for a process as a shell starts it, whatever these tests were started with."""

    def set_signals():
        for number in (SIGHUP, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU, *ignored):
            signal(number, SIG_IGN if number in ignored else SIG_DFL)

    return {"preexec_fn": set_signals, "process_group": 0, "cwd": ROOT}


@contextmanager
def running(*arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [*COMMAND, "run", *arguments]
    with subprocess.Popen(command, env=environment(), **pipes, **as_a_job()) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def moving(capability, folder, notes):
    with running(save(folder, step("go", capability)), *PATIENT) as process:
        wait_until(notes)
        yield process


@contextmanager
def serving(capability, notes, flags=PATIENT, ignored=(), **options):
    """A host whose robot is on the move."""
    with serve_process(
        *flags, command=(*COMMAND, "serve"), **as_a_job(*ignored), **options
    ) as host:
        if capability:
            host.start(document(step("go", capability)))
            wait_until(notes)
        yield host


def is_suspended(process):
    return psutil.Process(process.pid).status() == psutil.STATUS_STOPPED


def is_latched(host):
    return host.http.get("/resources").json()["stopped"]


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


@pytest.mark.parametrize(
    ("number", "name"), [(SIGQUIT, "SIGQUIT"), (SIGTSTP, "SIGTSTP"), (SIGRTMIN + 3, "SIGRTMIN+3")]
)
def test_a_run_ends_with_a_stop_all_at_any_signal(tmp_path, notes, number, name):
    with moving("drive", tmp_path, notes) as process:
        process.send_signal(number)
        events, said = process.communicate(timeout=60)
    assert (notes(), process.returncode) == (["moving", "told to stop"], 1)
    assert json_lines(events)[-1]["data"]["state"] == "canceled"
    assert f"stop-all by {name}" in said


def test_no_signal_that_can_be_caught_ends_a_host_before_its_robot_has_stopped(notes):
    crashes = {"SIGBUS", "SIGFPE", "SIGILL", "SIGSEGV", "SIGSYS", "SIGTRAP"}
    with serving("runaway", notes) as host:
        host.process.send_signal(SIGUSR1)
        wait_until(lambda: "stop-all by SIGUSR1" in host.stderr())
        for number in valid_signals() - {SIGKILL, SIGSTOP, *INSISTING}:
            if getattr(number, "name", "") not in crashes:
                host.process.send_signal(number)
        wait_until(lambda: "told to stop" in notes())
        assert is_latched(host)


def test_a_signal_that_is_ignored_or_harmless_stops_nothing(notes):
    ignored = (SIGHUP, SIGQUIT, SIGTSTP, SIGUSR1)
    with serving("drive", notes, ignored=ignored) as host:
        for number in (*ignored, SIGWINCH, SIGCHLD, SIGCONT):
            host.process.send_signal(number)
        assert not is_latched(host)
        host.process.send_signal(SIGINT)
        assert (host.process.wait(60), "stop-all" in host.stderr()) == (0, False)


def test_a_watchdog_can_still_abort_a_host():
    def no_core():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    with serve_process(env={"WATCHDOG_USEC": "60000000"}, preexec_fn=no_core) as host:
        host.process.send_signal(SIGABRT)
        assert host.process.wait(60) == -SIGABRT


@pytest.mark.parametrize(
    ("number", "capability", "flags", "verdict"),
    [
        (SIGTSTP, "drive", PATIENT, "Stopped: confirmed"),
        (SIGTTIN, "runaway", (), "Stop NOT confirmed"),
    ],
)
def test_a_host_is_suspended_only_after_its_verdict_and_wakes_latched(
    notes, number, capability, flags, verdict
):
    with serving(capability, notes, flags) as host:
        for _ in range(2):
            host.process.send_signal(number)
            wait_until(lambda: is_suspended(host.process))
            assert notes()[:2] == ["moving", "told to stop"]
            assert verdict in host.stderr()
            host.process.send_signal(SIGCONT)
            assert is_latched(host)
            assert host.http.post("/resume").is_success


def test_a_resume_before_the_suspension_does_not_leave_the_host_unlatched(notes):
    with serving("drive", notes) as host:
        host.process.send_signal(SIGTSTP)
        wait_until(lambda: "stop-all by SIGTSTP" in host.stderr())
        with suppress(httpx.TimeoutException):  # On a slow machine it is suspended by now.
            host.http.post("/resume", timeout=2)
        wait_until(lambda: is_suspended(host.process))
        assert "Stopped: confirmed" in host.stderr()


def test_a_host_that_is_continued_before_its_verdict_is_not_suspended(notes):
    with serving("drive", notes) as host:
        host.process.send_signal(SIGTSTP)
        wait_until(lambda: "stop-all by SIGTSTP" in host.stderr())
        host.process.send_signal(SIGCONT)
        wait_until(lambda: host.verdict() == "confirmed")
        time.sleep(0.3)
        assert (is_suspended(host.process), is_latched(host)) == (False, True)


@contextmanager
def shell():
    bash = (require_program("bash"), "--norc", "-i")
    with terminal(command=bash, env={"HISTFILE": os.devnull}, columns=200, lines=50) as typed:
        try:
            yield typed
        finally:
            for job in psutil.Process(typed.process.pid).children():
                job.kill()


@pytest.mark.parametrize("in_background", [False, True])
def test_a_shell_suspends_a_host_by_ctrl_z_or_for_writing_from_the_background(notes, in_background):
    port = free_port()
    serve = shlex.join([*COMMAND, "serve", "--port", str(port)])
    with shell() as typed:
        typed.press(f"stty tostop; {serve} &\n" if in_background else f"{serve}\n")
        typed.wait_for(url := f"http://127.0.0.1:{port}")
        if not in_background:
            typed.press("\x1a")
        typed.wait_for("Stopped: confirmed")
        [job] = psutil.Process(typed.process.pid).children()
        wait_until(lambda: is_suspended(job))
        typed.press("fg\n")
        status = httpx.get(f"{url}/api/v1/status", timeout=60, trust_env=False).json()
    assert ("SIGTTOU" if in_background else "SIGTSTP") in status["causes"][0]


def test_the_engine_stops_at_sigusr1(tmp_path, no_broker):
    with engine_process(tmp_path) as engine:
        assert engine.end(SIGUSR1) == 0
        assert "stop-all by SIGUSR1" in engine.stderr()


@contextmanager
def dashboard_that_drives(folder):
    drive = save(folder, step("drive", "demo.move", duration_ms=600_000, stop_ms=300))
    with terminal("tui", drive, *PATIENT) as tui:
        tui.wait_for("READY")
        tui.press("r")
        tui.wait_for("base ← drive")
        [host] = psutil.Process(tui.process.pid).children()
        with Path(f"/proc/{host.pid}/fd/2").open() as stderr:
            yield tui, lambda: os.pread(stderr.fileno(), 2**16, 0).decode()


def test_the_host_of_a_suspended_dashboard_does_a_stop_all(tmp_path):
    with dashboard_that_drives(tmp_path) as (tui, said):
        tui.process.send_signal(SIGTSTP)
        wait_until(lambda: "(test) canceled" in said())
        assert "stop-all by the suspension of the dashboard" in said()


def test_a_dashboard_waits_for_its_host_whatever_signal_ends_it(tmp_path):
    with dashboard_that_drives(tmp_path) as (tui, _):
        tui.process.send_signal(SIGUSR1)
        assert tui.wait_for_exit() == 128 + SIGTERM
        assert "(test) canceled" in tui.screen()


@pytest.mark.parametrize("signals", [[SIGTERM], [SIGTSTP], [SIGINT, SIGINT, SIGQUIT]])
def test_signals_to_a_queued_remote_run_cancel_that_run_alone(tmp_path, notes, signals):
    with serving("drive", notes) as host:
        with running(
            save(tmp_path, step("go", "drive"), version=2), "--queue", "--connect", host.url
        ) as own:
            own.stdout.readline()
            for number in signals:
                own.send_signal(number)
            assert own.wait(60) != 0
        states = sorted(run["state"] for run in host.http.get("/runs").json()["runs"])
        assert (states, is_latched(host), notes()) == (["canceled", "running"], False, ["moving"])


def test_a_person_can_leave_a_remote_run_that_is_slow_to_stop(tmp_path, notes):
    with serving(None, notes) as host:
        other = host.start(document(step("other", "hum")))
        with running(save(tmp_path, step("go", "runaway")), "--connect", host.url) as own:
            wait_until(lambda: notes() == ["moving"] * 2)
            own.send_signal(SIGTERM)
            assert "this run alone" in own.stderr.readline()
            time.sleep(TOGETHER_S)
            own.send_signal(SIGINT)
            said = own.stderr.read()
            assert (own.wait(), "stop NOT confirmed" in said) == (1, True)
        wait_until(lambda: "told to stop" in notes())
        assert host.http.get(f"/runs/{other}").json()["state"] == "running"
        assert not is_latched(host)
