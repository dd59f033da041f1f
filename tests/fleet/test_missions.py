"""The fleet's missions, with Temporal's own server, and each host and worker in its own process."""

import json
import os
import signal
import subprocess
import time
from contextlib import closing
from itertools import count
from urllib.parse import quote

import pytest
import trio

from roboarc.fleet.file import read_fleet
from roboarc.fleet.missions import Order
from tests.helpers.fleet import TemporalServer, open_site
from tests.helpers.link import Link
from tests.helpers.support import ROBOARC, fill, frozen, roboarc, roboarc_with, wait_until
from tests.helpers.terminal import terminal

LONG = ("--set", "ms=5m")
STUCK = """
workflow_schema_version: 3
id: stuck
name: Stuck
workflow: {do: demo.stuck_action}
"""
RACK = """
workflow_schema_version: 3
id: rack
name: Rack
priority: 10
inputs:
  tag: {type: string, default: ""}
  vials: {type: list, items: {type: object, fields: {slot: {type: integer}}}, default: []}
outputs: {vials: inputs.vials}
workflow: {do: demo.move, args: {duration_ms: 10}}
"""
numbers = count()


@pytest.fixture(scope="module")
def standing_site(tmp_path_factory):
    """Ann and Bob, of whom only Bob has the workflow `rack`."""
    folder = tmp_path_factory.mktemp("fleet")
    with TemporalServer(folder) as temporal, open_site(folder, temporal, ["ann", "bob"]) as site:
        (site.robots["bob"].library / "rack.yaml").write_text(RACK)
        (site.robots["ann"].library / "stuck.yaml").write_text(STUCK)
        yield site


@pytest.fixture
def site(standing_site, monkeypatch):
    """The site with both robots ready. Afterwards, no mission is left open."""
    site = standing_site
    for name, token in site.tokens.items():
        monkeypatch.setenv(name, token)
    for robot in site.robots.values():
        if robot.host is None or robot.host.process.poll() is not None:
            robot.start_host("--cleanup-ms=1000")
        if robot.worker is None or robot.worker.poll() is not None:
            robot.start_worker()
        robot.host.http.post("/senses", json={"battery": 100})
        robot.put_right()
    for robot in site.robots.values():
        wait_until(robot.has_joined)
    yield site
    for mission in json.loads(site.call("runs", "--json").stdout):
        if mission["state"] in ("queued", "running"):
            site.call("cancel", mission["key"])


@pytest.fixture
def ann(site):
    return site.robots["ann"]


@pytest.fixture
def bob(site):
    return site.robots["bob"]


@pytest.fixture
def key():
    return f"job {next(numbers)}/ü"


def drive(site, key, *arguments):
    """Have Ann set off on a long trip."""
    site.queue(key, "--robot=ann", *LONG, *arguments)
    return site.wait_for(key, "running")


def closed_as(site, key):
    return wait_until(lambda: (it := site.status_in_temporal(key)) != "RUNNING" and it)


def states(runs):
    return [run.state for run in runs]


# Running


def test_a_mission_is_followed_and_its_key_runs_it_once(site, key):
    command = ["fleet", "run", "trip", "--fleet", site.file, "--key", key, "--set", f"tag={key}"]
    first, again = roboarc(*command), roboarc(*command)
    other = site.call("run", "trip", "--key", key, "--detach")

    (run,) = site.runs(key)
    for done in (first, again):
        events = [json.loads(line) for line in done.stdout.splitlines()]
        assert [it["seq"] for it in events] == list(range(1, len(events) + 1))
        assert (done.returncode, events[-1]["data"]["output"]) == (0, {"tag": key})
        assert f"{key}: succeeded on {run.robot}" in done.stderr
    assert events[0]["data"]["started_by"].endswith(f"for the mission {key}")
    assert "was queued before" in again.stderr
    assert (other.exit_code, "names a mission with another" in other.stderr) == (2, True)
    result = site.in_temporal(lambda it: it.get_workflow_handle(key).result())
    assert result == {"state": "succeeded", "run_id": run.run_id, "output": {"tag": key}}


def test_a_terminal_shows_why_it_waits_then_the_tree_and_ctrl_c_cancels(site, ann, key):
    ann.host.http.post("/stop")
    command = ["fleet", "run", "trip", "--fleet", site.file, "--robot=ann", "--set", f"tag={key}"]
    with terminal(*command, *LONG, columns=120, env=site.tokens) as screen:
        screen.wait_for("ann does not take it now: it is stopped")
        ann.put_right()
        screen.wait_for("Trip  on ann")
        screen.wait_for("Running for")
        screen.press("\x03")
        screen.wait_for("canceled on ann")
        assert screen.wait_for_exit() == 1
    assert states(site.runs(key)) == ["canceled"]


def test_missions_wait_for_a_ready_robot_and_go_by_priority(site, ann, bob, key, tmp_path):
    ann.kill_worker()
    bob.kill_worker()
    (table := tmp_path / "rack.csv").write_text("Slot;Note\n7;a\n")
    site.queue(f"{key} low", "--priority=-1")
    site.queue(f"{key} plain")
    site.queue(f"{key} high", "--priority=1")
    site.queue(key, f"--set=tag={key}", f"--set=vials=@{table}", workflow="rack")
    bob.host.http.post("/stop")
    bob.join()
    tags = [key, f"{key} high", f"{key} plain", f"{key} low"]
    for tag in tags:
        describe = lambda it, tag=tag: it.get_workflow_handle(tag).describe()  # noqa: E731
        wait_until(lambda d=describe: site.in_temporal(d).raw_description.pending_activities)
    waiting = site.call("runs")
    bob.put_right()
    site.wait_for(tags[-1], "succeeded")

    assert "bob takes no mission now: it is stopped" in waiting.stderr
    assert [run.tag for run in site.runs(*tags)] == tags
    assert bob.host.result(site.runs(key)[0].run_id)["output"] == {"vials": [{"slot": 7}]}


def test_a_robot_that_cannot_run_a_mission_leaves_it_and_takes_the_next(site, ann, bob, key):
    ann.host.http.post("/senses", json={"battery": 50})
    site.queue(f"{key} busy", "--robot=bob", *LONG)
    site.wait_for(f"{key} busy", "running")
    site.queue(f"{key} rack", f"--set=tag={key} rack", workflow="rack")
    site.queue(f"{key} far", "--set=charge=90", "--priority=1")
    site.queue(key)
    assert site.wait_for(key, "succeeded")["robot"] == "ann"
    wait_until(lambda: "ann: there is no workflow 'rack'" in site.listed(f"{key} rack")["note"])
    wait_until(lambda: "start_when does not hold" in site.listed(f"{key} far")["note"])

    site.call("cancel", f"{key} busy")
    for other in (f"{key} rack", f"{key} far"):
        assert site.wait_for(other, "succeeded")["robot"] == "bob"


def test_many_urgent_missions_that_a_robot_declines_do_not_hide_one_that_it_can_run(site, ann, key):
    async def queue_them():
        from roboarc.fleet.desk import open_desk

        async with open_desk(read_fleet(site.file)) as desk:
            for number in range(120):
                await desk.submit(f"{key} {number}", Order("trip", {"charge": 100}, "ann"), 5)

    ann.host.http.post("/stop")
    trio.run(queue_them)
    site.queue(key, "--robot=ann")
    ann.put_right()
    try:
        wait_until(lambda: site.runs(key))
    finally:
        site.call("cancel", "--all")
        ann.kill_worker()  # It remembers them.


def test_a_schedule_queues_a_round_and_one_that_nobody_can_run_fails(site, key):
    orders = {
        "good": {"workflow": "trip", "inputs": {"tag": key}, "start_within_ms": "30m"},
        "unknown": {"workflow": "trap"},
        "astray": {"workflow": "trip", "robot": "anne"},
        "misspelt": {"workflow": "trip", "input": {}},
        "late": {"workflow": "trip", "inputs": {"charge": 100}, "start_within_ms": "1s"},
    }
    for name, order in orders.items():
        flags = [f"--schedule-id={name}", f"--workflow-id={name}", "--cron=30 7 * * *", "--paused"]
        flags += ["--type=RoboArcMission", "--task-queue=roboarc", "--catchup-window=10m"]
        site.temporal_command("schedule", "create", *flags, f"--input={json.dumps(order)}")
        site.temporal_command("schedule", "trigger", f"--schedule-id={name}")

    def ended():
        listed = json.loads(site.call("runs", "--json").stdout)
        ends = {
            it["key"].partition("-")[0]: it
            for it in listed
            if it["state"] in ("failed", "succeeded")
        }
        return orders.keys() - {"astray"} <= ends.keys() and ends

    ends = wait_until(ended)
    assert (ends["good"]["workflow"], states(site.runs(key))) == ("trip", ["succeeded"])
    assert "No robot can run it. ann: there is no workflow 'trap'" in ends["unknown"]["note"]
    assert "Did you mean 'inputs'?" in ends["misspelt"]["note"]
    assert "No robot was ready" in ends["late"]["note"]
    assert f"waits for anne; {site.file} has no such robot" in site.call("runs").stdout


# Cancelling


def test_a_cancel_needs_no_worker_and_what_never_began_never_does(site, ann, bob, key):
    drive(site, key)
    ann.kill_worker()
    bob.kill_worker()
    site.queue(f"{key} next")

    moving, waiting = site.call("cancel", key), site.call("cancel", f"{key} next")

    assert (moving.exit_code, states(site.runs(key))) == (0, ["canceled"])
    assert (waiting.exit_code, waiting.stdout) == (0, f"{key} next: canceled: it never began\n")
    bob.join()
    assert closed_as(site, f"{key} next") == "CANCELED"
    assert site.runs(f"{key} next") == []
    assert site.status_in_temporal(key) == "RUNNING"  # Only Ann's worker can tell it of the end.


@pytest.mark.parametrize(
    ("query", "words"), [("?remaining=true&unfinished=redo", "taken up"), ("", "started again")]
)
def test_the_list_says_whether_a_stopped_mission_has_been_taken_up(site, ann, key, query, words):
    run_id = drive(site, key)["run_id"]
    ann.host.http.post("/stop")
    assert site.wait_for(key, "canceled")["note"].endswith(f"; {run_id} has not been taken up")
    ann.put_right()
    rest = ann.host.http.post(f"/runs/{run_id}/resubmit{query}").json()
    assert site.listed(key)["note"].endswith(f"; {words} by {rest['run_id']}")
    ann.host.http.post("/stop")


def test_all_missions_are_cancelled_and_none_that_waits_begins(site, key):
    drive(site, key)
    for number in range(3):
        site.queue(f"{key} {number}", "--robot=ann")
    site.wait_for(f"{key} 2", "queued")
    cancelled = site.call("cancel", "--all")
    assert cancelled.exit_code == 0, cancelled.output
    assert [site.listed(f"{key} {number}")["state"] for number in range(3)] == ["canceled"] * 3
    assert states(site.runs(key, *(f"{key} {number}" for number in range(3)))) == ["canceled"]


def test_cancel_all_goes_through_with_nobody_reading(site, key):
    drive(site, key)
    site.queue(f"{key} next", "--robot=ann")
    site.wait_for(f"{key} next", "queued")
    command = [ROBOARC, "fleet", "cancel", "--all", "--fleet", site.file]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as cancel:
        cancel.stdout.close()
        assert cancel.wait(60) == 0
    assert states(site.runs(key, f"{key} next")) == ["canceled"]


def test_a_worker_whose_stderr_is_full_still_cancels(site, ann, key):
    ann.kill_worker()
    reader, writer = os.pipe()
    with os.fdopen(reader) as said, os.fdopen(writer, "w"):
        ann.start_worker(stderr=writer)
        assert "has joined" in said.readline()
        fill(writer)
        drive(site, key)
        site.in_temporal(lambda it: it.get_workflow_handle(key).cancel())
        assert (closed_as(site, key), states(site.runs(key))) == ("CANCELED", ["canceled"])
        ann.kill_worker()


def test_a_running_mission_is_cancelled_though_temporal_is_frozen(site, key, monkeypatch):
    drive(site, key)
    site.queue(f"{key} next", "--robot=ann")
    monkeypatch.setattr("roboarc.fleet.temporal.PATIENCE_S", 0.5)
    with frozen(site.temporal.process):
        moving, waiting = site.call("cancel", key), site.call("cancel", f"{key} next")
    monkeypatch.setattr("roboarc.fleet.temporal.PATIENCE_S", 5)
    assert (moving.exit_code, states(site.runs(key))) == (0, ["canceled"])
    assert (waiting.exit_code, "it does not answer\nerror: NOT cancelled" in waiting.stderr) == (
        2,
        True,
    )
    site.wait_for(f"{key} next", "succeeded")


def test_cancel_all_finds_a_run_whose_mission_was_terminated(site, ann, key):
    drive(site, key)
    ann.kill_worker()
    site.temporal_command("workflow", "terminate", f"--workflow-id={key}")
    assert f"{key}: canceled on ann" in site.call("cancel", "--all").stdout
    assert states(site.runs(key)) == ["canceled"]


def test_a_cancel_finds_a_run_of_which_temporal_knows_nothing(site, ann, key):
    ann.kill_worker()
    query = {"workflow": "trip", "mission": key, "input.ms": "5m", "input.tag": key}
    claim = wait_until(
        lambda: (it := ann.host.http.post("/claims", params=query)).is_success and it
    )
    path = f"/claims/{quote(claim.json()['key'], '')}/start"
    assert ann.host.http.post(path, params={"seen": claim.json()["ts"]}).json()["run"]
    assert (site.call("cancel", key).exit_code, states(site.runs(key))) == (0, ["canceled"])


def test_ctrl_c_cancels_a_mission_whose_queueing_got_no_reply(site, ann, key, tmp_path):
    link = Link(site.temporal.port)
    (file := tmp_path / "fleet.toml").write_text(site.file_text(link.port))
    link.freeze_at = {"request": b"RoboArcMission"}
    command = [ROBOARC, "fleet", "run", "trip", "--fleet", file, "--key", key, f"--set=tag={key}"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with closing(link), subprocess.Popen([*command, "--robot=ann", *LONG], **pipes) as follower:
        try:
            wait_until(lambda: link.is_frozen)
            link.freeze_at = {"reply": b"\0"}
            link.thaw()
            site.wait_for(key, "running")
            follower.send_signal(signal.SIGINT)
            site.wait_for(key, "canceled")
        finally:
            follower.kill()
        assert "the mission may have been queued" in follower.stderr.read()


def test_a_cancel_in_temporal_ends_the_mission_only_once_the_robot_is_at_rest(site, key):
    drive(site, key, "--set=stop_ms=500")
    site.temporal_command("workflow", "cancel", f"--workflow-id={key}")
    assert closed_as(site, key) == "CANCELED"
    assert states(site.runs(key)) == ["canceled"]


def test_a_stop_that_is_not_seen_is_not_called_canceled(site, key):
    site.queue(key, workflow="stuck")
    site.wait_for(key, "running")
    cancelled = site.call("cancel", key)
    assert (cancelled.exit_code, "stop NOT confirmed" in cancelled.stdout) == (1, True)
    assert (closed_as(site, key), site.listed(key)["state"]) == ("FAILED", "unconfirmed")


def test_a_start_that_was_on_its_way_does_not_outlive_a_cancel(site, ann, key):
    ann.link.freeze_at = {"request": b"/start?"}
    site.queue(key, "--robot=ann")
    wait_until(lambda: ann.link.is_frozen)
    site.in_temporal(lambda it: it.get_workflow_handle(key).cancel())
    time.sleep(1.1)
    with frozen(ann.worker):  # So the start arrives alone, with no cancel behind it.
        ann.link.thaw()
        assert site.listed(key)["run_id"] is None
    assert closed_as(site, key) == "CANCELED"
    assert site.runs(key) == []


def test_a_worker_asks_temporal_before_it_starts_what_it_has_claimed(site, ann, key):
    ann.temporal_link.freeze_at = {"reply": b"attend"}  # The activity is on its way to the worker.
    site.queue(key, "--robot=ann")
    wait_until(lambda: ann.temporal_link.is_frozen)
    site.in_temporal(lambda it: it.get_workflow_handle(key).terminate())
    ann.temporal_link.thaw()
    assert site.wait_for(key, "canceled")["note"] == "it never began"
    assert site.runs(key) == []


@pytest.mark.parametrize("is_worker_away", [False, True])
def test_a_terminated_mission_is_cancelled_on_its_robot(site, ann, key, is_worker_away):
    drive(site, key)
    if is_worker_away:
        ann.kill_worker()
    site.temporal_command("workflow", "terminate", f"--workflow-id={key}")
    if is_worker_away:
        assert site.listed(key)["state"] == "running"
        ann.start_worker()
    site.wait_for(key, "canceled")
    assert states(site.runs(key)) == ["canceled"]


@pytest.mark.parametrize("to", ["FirstWorkflowTask", "LastWorkflowTask"])
def test_a_reset_runs_nothing_again(site, key, to):
    drive(site, key)
    reset = [f"--type={to}", "--reason=test", f"--workflow-id={key}"]
    site.temporal_command("workflow", "reset", *reset)
    assert site.listed(key)["robot"] == "ann"
    site.wait_for(key, "canceled")
    assert (closed_as(site, key), states(site.runs(key))) == ("FAILED", ["canceled"])
    assert site.call("runs").stdout.count(f"{key} ") == 1


# Silence


def test_a_silent_robot_is_unknown_and_its_cancel_stays_in_force(site, ann, key, monkeypatch):
    monkeypatch.setattr("roboarc.fleet.desk.HOST_PATIENCE_S", 0.5)
    monkeypatch.setattr("roboarc.cli.fleet.cancelling.SILENCE_S", 0.5)
    drive(site, key)
    with ann.link.frozen():
        cancelled = site.call("cancel", key)
        assert (cancelled.exit_code, "stop NOT confirmed" in cancelled.stdout) == (1, True)
        assert (site.listed(key)["state"], site.status_in_temporal(key)) == ("unknown", "RUNNING")
    assert (closed_as(site, key), states(site.runs(key))) == ("CANCELED", ["canceled"])


def test_a_robot_with_a_slow_link_to_temporal_takes_no_mission_until_it_is_quick(site, ann, key):
    ann.kill_worker()
    ann.start_worker(roboarc_with("roboarc.fleet.worker", SERVER_CHECK_S=0.2))
    wait_until(ann.has_joined)
    ann.temporal_link.delay_s = 0.6
    try:
        wait_until(lambda: "Temporal needs more than 1 s to answer" in ann.worker_log())
        site.queue(key, "--robot=ann")
        wait_until(lambda: "has no good link to Temporal" in site.call("runs").stderr)
    finally:
        ann.temporal_link.delay_s = 0
    site.wait_for(key, "succeeded")
    ann.kill_worker()


def test_a_mission_that_its_server_forgets_is_unknown_while_its_host_is_silent(
    tmp_path, monkeypatch, key
):
    async def look_before_and_after():
        from roboarc.fleet.desk import open_desk

        async with open_desk(read_fleet(site.file)) as desk:
            assert (await desk.look(key)).state == "running"
            ann.kill_host()
            temporal.kill()
            (tmp_path / "temporal.db").unlink()
            temporal.start()
            return await desk.look(key)

    with TemporalServer(tmp_path) as temporal, open_site(tmp_path, temporal, ["ann"]) as site:
        monkeypatch.setenv("ANN_TOKEN", site.tokens["ANN_TOKEN"])
        (ann := site.robots["ann"]).start_host()
        ann.join()
        drive(site, key)
        assert trio.run(look_before_and_after).state == "unknown"


def test_asking_the_wrong_host_does_not_end_a_mission(site, ann, bob, key, tmp_path, monkeypatch):
    drive(site, key)
    text = (
        site.file.read_text().replace("robots.ann", "robots.x").replace("robots.bob", "robots.ann")
    )
    (swapped := tmp_path / "swapped.toml").write_text(text)
    with monkeypatch.context() as patch:
        patch.setattr(site, "file", swapped)
        listed = site.listed(key)
    assert (listed["state"], "has a wrong url" in listed["note"]) == ("unknown", True)


@pytest.mark.parametrize("store", ["the same", "none"])
def test_a_mission_whose_host_died_is_unconfirmed_and_goes_to_no_other(site, ann, bob, key, store):
    bob.host.http.post("/stop")
    command = [ROBOARC, "fleet", "run", "trip", "--fleet", site.file, "--key", key, *LONG]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, f"--set=tag={key}"], **pipes) as follower:
        try:
            while "capability.progress" not in follower.stdout.readline():
                assert follower.poll() is None
            bob.put_right()
            ann.kill_host()
            assert site.listed(key)["state"] == "unknown"
            ann.start_host(store=store == "the same")
            _, said = follower.communicate()
        finally:
            follower.send_signal(signal.SIGKILL)
    assert (follower.returncode, f"{key}: unconfirmed on ann" in said) == (1, True)
    assert closed_as(site, key) == "FAILED"
    assert [run.robot for run in site.runs(key)] == ["ann"]
    ann.kill_host()


# Bad input


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "trip", "--robot=anne"], "has no robot 'anne'. Did you mean 'ann'?"),
        (["join", "anne"], "has no robot 'anne'"),
        (["run", "trap"], "bob: there is no workflow 'trap'. Did you mean 'trip'?"),
        (["run", "rack", "--robot=ann"], "no robot can run 'rack', so nothing was queued"),
        (["run", "./trip.yaml"], "is no id"),
        (["run", "trip", "--set=ms=soon"], "ann: inputs.ms:"),
        (["run", "trip", "--set=tga=x"], "Did you mean 'tag'?"),
        (["run", "trip", "--key="], "1 to 200 printable characters"),
        (["cancel", "nothing"], "the fleet has no mission 'nothing'"),
    ],
)
def test_bad_input_is_named_and_queues_nothing(site, arguments, cause):
    before = site.call("runs", "--json", "--limit=1000").stdout
    refused = site.call(*arguments)
    assert (refused.exit_code, cause in refused.stderr) == (2, True), refused.output
    assert site.call("runs", "--json", "--limit=1000").stdout == before


@pytest.mark.parametrize("arguments", [["run", "trip"], ["join", "bob"]])
def test_a_wrong_token_names_its_variable(site, monkeypatch, arguments):
    monkeypatch.setattr("roboarc.fleet.desk.STRAGGLERS_S", 3)
    monkeypatch.setenv("BOB_TOKEN", "wrong")
    refused = site.call(*arguments)
    assert refused.exit_code == 2
    assert "bob: its host refuses the token in BOB_TOKEN" in refused.stderr


def test_a_mission_that_another_program_got_wrong_fails_and_spoils_no_list(site, key):
    mistakes = [["--input={}", "--input={}"], ["--input=1e999"], ['--memo=roboarc="morning"']]
    for number, flags in enumerate(mistakes):
        start = ["--type=RoboArcMission", "--task-queue=roboarc", f"--workflow-id={key} {number}"]
        site.temporal_command("workflow", "start", *start, *flags)
        assert "bad_order" in site.wait_for(f"{key} {number}", "failed")["note"]


def test_a_host_with_no_store_gets_no_mission(site, ann):
    ann.kill_host()
    ann.start_host(store=False)
    for arguments in (["join", "ann"], ["run", "trip", "--robot=ann"]):
        refused = site.call(*arguments)
        assert (refused.exit_code, "ann: its host has no store" in refused.stderr) == (2, True)
    assert ann.host.states() == []
    ann.kill_host()


def test_with_no_host_in_reach_a_mission_is_queued_and_checked_later(site, ann, key):
    ann.kill_host()
    queued = site.call("run", "trip", "--robot=ann", "--set=ms=soon", "--key", key, "--detach")
    assert (queued.exit_code, "it is not checked" in queued.stderr) == (0, True)
    ann.start_host("--cleanup-ms=1000")
    ann.put_right()
    assert "No robot can run it. ann: inputs.ms:" in site.wait_for(key, "failed")["note"]
    assert "Traceback" not in ann.worker_log()
