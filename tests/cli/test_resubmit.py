"""`resubmit` does what a run left, never guesses, and never does a job twice."""

import json
import signal
import subprocess

import pytest

from tests.helpers.served import serve_process
from tests.helpers.support import ROBOARC, call, roboarc
from tests.helpers.terminal import terminal
from tests.helpers.workflows import (
    ask,
    document,
    for_each,
    json_lines,
    list_of,
    node,
    one_step_json,
    save,
    sequence,
    step,
)

LONG_MOVE = one_step_json("demo.move", duration_ms=600_000, stop_ms=0)
PICK = node(
    "pick",
    "if",
    condition={"ref": "item", "op": "eq", "value": "b"},
    then=step("drop", "demo.fail", message="It slipped."),
)
NOTE = step("note", "demo.instant_success", bind={"value": "item"})
ITEMS = for_each("items", "inputs.items", "item", sequence(PICK, NOTE), "note.value")
FAILS_AT_B = {
    "inputs": {"items": list_of("string", default=["a", "b", "c"])},
    "outputs": {"done": "items.collected"},
}


@pytest.fixture(scope="module")
def running_host():
    with serve_process() as server:
        yield server


@pytest.fixture
def server(running_host):
    yield running_host
    call("cancel", "--all", "--connect", running_host.url)


def refusal(server, run_id, *flags):
    before = len(server.http.get("/runs").json()["runs"])
    done = call("resubmit", run_id, *flags, "--connect", server.url)
    assert (done.exit_code, len(server.http.get("/runs").json()["runs"])) == (2, before)
    return done.stderr


def test_a_run_that_has_not_ended_is_refused(server):
    moving = server.start(LONG_MOVE)
    queued = server.http.post("/runs", json=LONG_MOVE).json()["run_id"]
    assert f"roboarc cancel {moving}" in refusal(server, moving)
    assert "is queued" in refusal(server, queued)
    server.http.post(f"/runs/{queued}/pause")
    assert f"roboarc continue {queued}" in refusal(server, queued)


def test_a_run_that_had_a_lease_is_refused(server):
    run_id = server.start(LONG_MOVE, lease_ms=50)
    server.result(run_id)
    assert "had a lease of 50 ms" in refusal(server, run_id)


def test_what_remains_is_planned_refused_until_a_person_chooses_and_done_once(server):
    old = server.result(server.start(document(ITEMS, **FAILS_AT_B)))["run_id"]
    plan = server.http.get(f"/runs/{old}/remaining").json()
    host, half_done = ("--connect", server.url), "in lap 2 of 'items' failed: It slipped."
    assert call("resubmit", old, "--plan", *host).stdout.splitlines() == plan["text"]
    assert json.loads(call("resubmit", old, "--plan", "--json", *host).stdout) == plan
    assert refusal(server, old, "--remaining").count(half_done) == 1

    done = call("resubmit", old, "--remaining", "--unfinished", "skip", *host)
    [new] = done.stdout.splitlines()
    assert server.result(new)["output"] == {"done": ["a", None, "c"]}
    assert half_done in done.stderr
    assert "--unfinished" not in done.stderr
    assert f"already, by {new}" in refusal(server, old, "--remaining", "--unfinished", "redo")
    assert "nothing of it remains" in refusal(server, new, "--remaining")


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--unfinished", "redo"], "--unfinished needs --remaining"),
        (["--answer", "a=b"], "--answer needs --store"),
        (["--plan", "--profile", "mock"], "--profile needs --store"),
        (["--json"], "--json needs --plan or --store"),
        (["--store", "robot.db"], "not both"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(server, flags, why):
    assert why in refusal(server, "run-1", *flags)


def stored(folder, root, *flags, **top):
    """Run a workflow with a store. Return the run's id, and the flag for that store."""
    store = ("--store", folder / "robot.db")
    ran = roboarc("run", save(folder, root, **top), *store, *flags)
    return json_lines(ran.stdout)[0]["run_id"], store


def test_with_no_host_it_runs_to_its_end_and_exits_as_run_does(tmp_path):
    old, store = stored(tmp_path, ITEMS, **FAILS_AT_B)
    trace = tmp_path / "again.jsonl"
    redone = roboarc("resubmit", old, "--remaining", "--unfinished=redo", *store, "--trace", trace)
    first = json_lines(redone.stdout)[0]
    assert (redone.returncode, first["data"]["remainder_of"]) == (1, old)
    assert json_lines(trace.read_text())[-1]["data"]["output"] == {"done": ["a"]}
    assert f"already, by {first['run_id']}" in call("resubmit", old, "--plan", *store).stdout

    with terminal("resubmit", first["run_id"], "--remaining", "--unfinished=skip", *store) as shown:
        assert shown.wait_for_exit() == 0
        assert 'done: ["a",null,"c"]' in shown.screen()


def test_with_no_host_a_signal_stops_it_and_the_stored_run_names_the_robot(tmp_path):
    far = step("go", "simulation.navigate", target_x=1, target_y=1, duration_ms=10_000)
    flags = ("--profile=deterministic-simulation", "--cancel-after-ms=0")
    old, store = stored(tmp_path, sequence(far, ask("there")), *flags)
    assert "simulation.navigate" in call("resubmit", old, *store, "--profile=mock").stderr
    assert "no `ask` node 'here'" in call("resubmit", old, *store, "--answer=here=yes").stderr
    assert f"Did you mean '{old}'?" in call("resubmit", old[:-1], *store).stderr
    assert "would overwrite" in call("resubmit", old, *store, "--trace", store[1]).stderr

    command = [ROBOARC, "resubmit", old, *store, "--answer=there=yes"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        last = json.loads(process.stdout.readlines()[-1])
    assert (process.returncode, last["data"]["canceled_by"]) == (1, "SIGINT")
    rows = call("runs", *store).stdout.splitlines()[1:]
    assert [row.split()[-1] for row in rows] == ["SIGINT", "--cancel-after-ms"]


def test_a_plan_beside_the_stores_running_host_changes_nothing(tmp_path):
    with serve_process(*(store := ("--store", tmp_path / "robot.db"))) as server:
        moving = server.start(LONG_MOVE)
        server.http.get("/runs")  # It answers once the store has the run.
        assert "on a running host" in call("resubmit", moving, "--plan", *store).stderr
        call("cancel", moving, "--connect", server.url)
        assert "Nothing is half done." in call("resubmit", moving, "--plan", *store).stdout
