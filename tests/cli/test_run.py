"""`roboarc run` in a pipe: its events, its trace, its signals, and outputs that fail."""

import fcntl
import json
import os
import resource
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from roboarc.cli.hosts.signals import TOGETHER_S
from roboarc.workflow.files import bundled
from tests.helpers.support import ROBOARC, roboarc, wait_until
from tests.helpers.workflows import ensure, json_lines, node, save, sequence, step

LONG_MOVE = step("move", "demo.move", duration_ms=500_000, stop_ms=50)
STUCK = step("reach", "demo.stuck_action")
CHATTER = node("loop", "repeat", count=300, child=step("say", "demo.instant_success"))


@contextmanager
def running(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([ROBOARC, "run", *map(str, arguments)], **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, event_type, node_id):
    for event in map(json.loads, process.stdout):
        if (event["type"], event["node_id"]) == (event_type, node_id):
            return event
    raise AssertionError(f"no {event_type} for {node_id}")


def wait_for_trace(trace, text):
    wait_until(lambda: trace.exists() and text in trace.read_text())


def test_the_trace_holds_the_events_that_were_printed(tmp_path):
    trace = tmp_path / "trace.jsonl"
    trace.write_text("an older, longer trace\n" * 10_000)
    done = roboarc("run", bundled()["mock-demo"], "--trace", trace)
    events, records = json_lines(done.stdout), json_lines(trace.read_text())
    assert (done.returncode, done.stderr) == (0, "")
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert [(r["kind"], r["node_id"], r["data"], r["timestamp"]) for r in records] == [
        (e["type"], e["node_id"], e["data"], e["occurred_at"].replace("Z", "+00:00"))
        for e in events
    ]
    assert all(list(record) == sorted(record) for record in records)
    assert records[0]["data"]["workflow"]["id"] == "mock-demo"


def test_a_failed_run_exits_1(tmp_path):
    done = roboarc("run", save(tmp_path, step("a", "demo.fail", message="jammed")))
    assert (done.returncode, json_lines(done.stdout)[-1]["data"]["error"]["message"]) == (
        1,
        "jammed",
    )


def test_an_unconfirmed_stop_is_the_last_word(tmp_path):
    done = roboarc("run", save(tmp_path, STUCK), "--cancel-after-ms", 300, "--cleanup-ms", 50)
    assert done.returncode == 1
    assert json_lines(done.stdout)[-1]["data"]["error"]["code"] == "cancellation_incomplete"
    *_, doubt, advice = done.stderr.splitlines()
    assert doubt.startswith("roboarc: stop NOT confirmed: arm")
    assert "'reach'" in doubt
    assert "a quarantine ends with this process" in advice


@pytest.mark.parametrize(
    ("number", "by", "cleanup_runs"),
    [
        (signal.SIGINT, "SIGINT", True),
        (signal.SIGTERM, "stop-all by SIGTERM", False),
        (signal.SIGHUP, "stop-all by SIGHUP", False),
    ],
)
def test_a_signal_runs_the_cancel_protocol_first(tmp_path, number, by, cleanup_runs):
    path = save(tmp_path, ensure("errand", LONG_MOVE, step("dock", "demo.instant_success")))
    heed_hangups = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)}
    with running(path, "--cleanup-ms", 60_000, **heed_hangups) as process:
        read_until(process, "capability.progress", "move")
        process.send_signal(number)
        assert read_until(process, "run.cancel_requested", None)["data"]["requested_by"] == by
        rest = json_lines(process.stdout.read())
        assert process.wait() == 1
    assert rest[-1]["data"] == {"state": "canceled", "error": None, "canceled_by": by}
    assert any(event["node_id"] == "dock" for event in rest) == cleanup_runs


def test_a_second_interrupt_is_a_stop_all_and_a_third_does_not_wait_to_see_the_stop(tmp_path):
    with running(save(tmp_path, STUCK), "--cleanup-ms", 500_000) as process:
        read_until(process, "node.started", "reach")
        process.send_signal(signal.SIGINT)
        read_until(process, "node.cancel_requested", "reach")
        process.send_signal(signal.SIGINT)
        assert "stop-all by SIGINT" in process.stderr.readline()
        time.sleep(TOGETHER_S)
        process.send_signal(signal.SIGINT)
        assert "stop NOT confirmed: arm may still be moving" in process.stderr.read()
        assert process.wait() == 1


def test_a_killed_process_leaves_whole_lines(tmp_path):
    trace = tmp_path / "trace.jsonl"
    with running(save(tmp_path, LONG_MOVE), "--trace", trace):
        wait_for_trace(trace, "capability.progress")
    assert json_lines(trace.read_text())[-1]["kind"] == "capability.progress"


def test_a_disk_that_fills_leaves_whole_lines_and_breaks_no_stop(tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    trace, path = tmp_path / "trace.jsonl", save(tmp_path, sequence(CHATTER, LONG_MOVE))
    with running(path, "--trace", trace, preexec_fn=small_disk) as process:
        read_until(process, "capability.progress", "move")
        process.send_signal(signal.SIGINT)
        assert read_until(process, "run.finished", None)["data"]["state"] == "canceled"
        assert f"the trace {trace} is incomplete: File too large" in process.stderr.read()
    assert len(json_lines(trace.read_text())) > 3


@pytest.mark.parametrize(("closed", "cause"), [(True, "Broken pipe"), (False, "has stalled")])
def test_a_stdout_that_nobody_reads_breaks_no_stop(tmp_path, closed, cause):
    trace, path = tmp_path / "trace.jsonl", save(tmp_path, sequence(CHATTER, LONG_MOVE))
    unread, stdout = os.pipe()
    fcntl.fcntl(stdout, fcntl.F_SETPIPE_SZ, 4096)
    with running(path, "--trace", trace, stdout=stdout) as process, open(unread) as reader:  # noqa: PTH123
        os.close(stdout)
        if closed:
            reader.close()
        wait_for_trace(trace, "capability.progress")
        process.send_signal(signal.SIGINT)
        complaint = process.stderr.read()
    assert "stdout is incomplete" in complaint
    assert cause in complaint
    assert json_lines(trace.read_text())[-1]["data"]["state"] == "canceled"


def test_a_stdout_that_was_never_open_breaks_no_run(tmp_path):
    trace, path = tmp_path / "trace.jsonl", save(tmp_path, CHATTER)
    done = roboarc("run", path, "--trace", trace, preexec_fn=lambda: os.close(1))
    assert (done.returncode, "stdout is incomplete" in done.stderr) == (0, True)
    assert json_lines(trace.read_text())[-1]["kind"] == "run.finished"


def test_inputs_are_set_by_name(tmp_path):
    greet = step("greet", "demo.instant_success", bind={"value": {"template": "{inputs.n}×"}})
    path = save(tmp_path, greet, inputs={"n": {"type": "integer"}})
    assert json_lines(roboarc("run", path, "--set", "n=3").stdout)[-2]["data"]["output"] == {
        "value": "3×"
    }
