"""The command and the queue: `--all`, runs that wait or make way, and a host that exits."""

import json
import signal
import subprocess
from contextlib import contextmanager

import pytest

from tests.helpers.porter import checkpoint
from tests.helpers.served import serve_process
from tests.helpers.support import ROBOARC, call, roboarc, roboarc_with, wait_until
from tests.helpers.workflows import (
    ask,
    document,
    ensure,
    json_lines,
    one_step_json,
    save,
    sequence,
    step,
)

DRIVE = step("drive", "demo.move", duration_ms=600_000, stop_ms=20)
NUDGE = step("nudge", "demo.move", duration_ms=1)
ROUND = ensure("tidy", sequence(checkpoint(), DRIVE), NUDGE, timeout_ms=60_000)
DOOR_OPEN = {"field": "door_open", "op": "is_true"}
DOOR = '[[interlocks]]\nid = "door"\nrequire = { field = "door_open", op = "is_false" }\n'


@pytest.fixture(scope="module")
def running_host(tmp_path_factory):
    (config := tmp_path_factory.mktemp("host") / "door.toml").write_text(DOOR)
    with serve_process("--cleanup-ms", 60_000, "--profile-config", config) as server:
        yield server


@pytest.fixture
def server(running_host, monkeypatch):
    monkeypatch.setenv("ROBOARC_URL", running_host.url)
    monkeypatch.delenv("ROBOARC_TOKEN", raising=False)
    yield running_host
    for verb in (["stop"], ["cancel", "--all"], ["resume"], ["release", "arm"]):
        call(*verb)


def queue(server, root, **query):
    return server.http.post("/runs", json=document(root), params=query).json()["run_id"]


def state_of(server, run_id):
    return server.http.get(f"/runs/{run_id}").json()["state"]


def made_way(server):
    """Return the ids of a round that has made way, and of the urgent drive that has the base."""
    away, urgent = server.start(document(ROUND)), queue(server, DRIVE, priority=5)
    wait_until(lambda: state_of(server, urgent) == "running")
    return away, urgent


@contextmanager
def following(*arguments, command=(ROBOARC,)):
    """Start the command. Yield it, and a function that reads its events up to one of a type."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, *map(str, arguments)], text=True, **pipes) as process:
        events = map(json.loads, process.stdout)
        try:
            yield process, lambda kind: next(each for each in events if each["type"] == kind)
        finally:
            process.kill()


def outcome(*arguments):
    done = call(*arguments)
    return done.exit_code, done.stdout.splitlines()


def test_all_runs_are_paused_continued_and_cancelled_together(server):
    assert outcome("pause", "--all") == (0, ["no run to pause"])
    assert outcome("continue", "--all") == (1, ["no run is paused"])
    assert outcome("cancel", "--all") == (0, ["no run to cancel"])
    a, b = server.start(document(DRIVE)), queue(server, DRIVE)
    assert outcome("pause", "--all") == (0, ["pause requested", f"{a}: paused", f"{b}: paused"])
    assert outcome("continue", "--all") == (0, [f"{a}: running", f"{b}: queued"])
    ends = [f"{each} (test) canceled" for each in (a, b)]
    assert outcome("cancel", "--all") == (0, ["stop requested", *ends])
    assert "canceled by command-line" in call("runs").stdout.splitlines()[1]


@pytest.mark.parametrize("verb", ["pause", "continue", "cancel"])
@pytest.mark.parametrize("which", [[], ["run-1", "--all"]])
def test_a_verb_takes_one_run_or_all(server, verb, which):
    refused = call(verb, *which)
    assert (refused.exit_code, "either a run's id or --all" in refused.stderr) == (2, True)


def test_all_exits_1_if_one_run_does_not_do_as_it_is_asked():
    with serve_process("--cleanup-ms", 1) as server:
        host, reach = ("--connect", server.url), step("reach", "demo.stuck_action")
        first, behind = server.start(document(reach)), queue(server, reach)
        server.start(one_step_json("demo.move", duration_ms=600_000, stop_ms=60_000))
        assert outcome("cancel", first, *host)[0] == 1
        status, lines = outcome("pause", "--all", *host)
        assert (status, lines[-1]) == (1, f"{behind}: paused")
        status, [line] = outcome("continue", "--all", *host)
        assert (status, line.startswith(f"{behind}: stays paused")) == (1, True)
        call("release", "arm", *host)
        assert outcome("continue", "--all", *host)[0] == 0
        wait_until(lambda: server.http.get(f"/runs/{behind}/events").text.count("node.started"))
        assert outcome("cancel", "--all", *host)[0] == 1


def test_cancel_says_that_a_cleanup_waits_for_its_turn(server):
    away, urgent = made_way(server)
    with following("cancel", away) as (cancel, _):
        assert cancel.stdout.readline() == "stop requested\n"
        assert "its cleanup waits for its turn" in cancel.stdout.readline()
        assert outcome("cancel", urgent)[0] == 0
        assert (cancel.stdout.read(), cancel.wait()) == (f"{away} (test) canceled\n", 0)


def test_pause_and_stop_keep_a_run_that_has_made_way(server):
    away, urgent = made_way(server)
    assert outcome("pause", away) == (0, ["paused"])
    assert outcome("continue", away) == (0, ["queued"])
    status, lines = outcome("stop")
    assert (status, lines[1:-1]) == (0, [f"{urgent} (test) canceled"])
    assert "stop-all by command-line" in call("runs").stdout.splitlines()[1]
    assert outcome("continue", "--all")[0] == 2
    assert "runs that stay paused: 1" in call("resume").stderr
    assert outcome("continue", "--all") == (0, [f"{away}: running"])


@pytest.mark.parametrize("verb", ["stop", "pause"])
def test_pause_and_stop_end_a_run_whose_cleanup_waits(server, verb):
    away, _ = made_way(server)
    server.http.post(f"/runs/{away}/cancel")
    assert f"{away} (test) canceled" in outcome(verb, *([away] if verb == "pause" else []))[1]
    assert '"node_id":"nudge"' not in server.http.get(f"/runs/{away}/events").text


def test_a_remote_run_is_refused_or_followed_through_the_queue(server, tmp_path):
    path, ahead = save(tmp_path, ROUND), server.start(document(DRIVE))
    refused = roboarc("run", path, "--connect", "--no-queue")
    assert (refused.returncode, "would have to wait for base" in refused.stderr) == (2, True)
    with following("run", path, "--connect", "--priority", -3) as (process, until):
        started = until("run.started")["data"]
        assert (started["state"], started["priority"]) == ("queued", -3)
        call("cancel", ahead)
        until("capability.progress")
        urgent = queue(server, DRIVE)
        until("run.made_way")
        process.send_signal(signal.SIGINT)
        assert any("its cleanup waits for its turn" in line for line in process.stderr)
        call("cancel", urgent)
        assert (until("run.finished")["data"]["state"], process.wait()) == ("canceled", 1)


def test_a_remote_run_outlasts_an_interlock_that_finds_it_at_rest(server, tmp_path):
    path = save(tmp_path, sequence(ask("swap"), NUDGE))
    with following("run", path, "--connect") as (process, until):
        [prompt] = wait_until(lambda: server.http.get("/prompts").json())
        server.http.post("/senses", json={"door_open": True})
        until("run.paused")
        server.http.post("/senses", json={"door_open": False})
        for verb in (["answer", prompt["id"], "yes"], ["resume"], ["continue", "--all"]):
            assert outcome(*verb)[0] == 0
        assert (until("run.finished")["data"]["state"], process.wait()) == ("succeeded", 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_host_leaves_its_queue_paused_and_in_order_for_the_next(tmp_path, number):
    store = ("--store", tmp_path / "robot.db")
    with serve_process(*store, "--cleanup-ms", 60_000) as first:
        away, _ = made_way(first)
        last, second = queue(first, NUDGE, priority=-1), queue(first, NUDGE)
        with following("run", save(tmp_path, NUDGE), "--connect", first.url) as (process, until):
            third = until("run.started")["run_id"]
            first.process.send_signal(number)
            assert first.process.wait(60) == 0
            assert "runs that are left paused for the next host: 4" in first.stderr()
            with serve_process(*store, "--port", first.port) as server:
                host = ("--connect", server.url)
                states = ["running", "queued", "queued", "queued"]
                order = zip([away, second, third, last], states, strict=True)
                assert outcome("continue", "--all", *host) == (0, [f"{a}: {b}" for a, b in order])
                call("cancel", away, *host)
                rest, said = process.stdout.read(), process.stderr.read()
                assert (process.wait(), "NOT confirmed" in said) == (0, False)
                assert json_lines(rest) == server.http.get(f"/runs/{third}/events").json()[1:]


def test_a_remote_run_that_is_left_paused_is_not_said_to_be_moving(tmp_path):
    command = roboarc_with("roboarc.cli.hosts.remote_run", GIVE_UP_S=0.1)
    with serve_process("--store", tmp_path / "robot.db") as server:
        server.start(document(DRIVE))
        arguments = ("run", save(tmp_path, NUDGE), "--connect", server.url)
        with following(*arguments, command=command) as (process, until):
            until("run.started")
            server.process.terminate()
            said = process.stderr.read()
            assert (process.wait(), "was last seen paused" in said) == (1, True)
    assert "may be moving" not in said


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_local_run_says_what_it_waits_for_until_a_signal_ends_it(tmp_path, number):
    path, store = save(tmp_path, NUDGE, start_when=DOOR_OPEN), tmp_path / "robot.db"
    with following("run", path, "--priority", 7, "--store", store) as (process, until):
        assert until("run.started")["data"]["priority"] == 7
        assert "waits for its start_when: door_open is false" in process.stderr.readline()
        process.send_signal(number)
        assert (until("run.finished")["data"]["state"], process.wait()) == ("canceled", 1)


def test_a_local_run_that_may_not_queue_is_refused(tmp_path):
    refused = roboarc("run", save(tmp_path, NUDGE, start_when=DOOR_OPEN), "--no-queue")
    assert (refused.returncode, "start_when does not hold" in refused.stderr) == (2, True)


@pytest.mark.parametrize("never", [DOOR_OPEN, {"field": "speech", "op": "is_true"}])
def test_a_simulation_gives_up_a_start_when_that_cannot_come_to_hold(tmp_path, never):
    done = roboarc("simulate", save(tmp_path, NUDGE, start_when=never))
    assert (done.returncode, "has not held for 60 s" in done.stderr) == (1, True)


def test_a_simulation_waits_for_a_recording_or_an_absence(tmp_path):
    lines = [{"t": "sense", "ts": at, "door_open": bool(at)} for at in (0, 70)]
    (senses := tmp_path / "senses.jsonl").write_text("\n".join(map(json.dumps, lines)))
    opens = roboarc("simulate", save(tmp_path, NUDGE, start_when=DOOR_OPEN), "--senses", senses)
    shut = {"field": "door_open", "op": "absent_for", "value": 3600}
    stays_shut = roboarc("simulate", save(tmp_path, NUDGE, start_when=shut))
    assert (opens.returncode, stays_shut.returncode) == (0, 0)
