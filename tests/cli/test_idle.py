"""`serve --idle`: what it refuses, and when it queues its workflow."""

import json
from contextlib import asynccontextmanager

import pytest
import trio

from roboarc.assembly import open_host
from roboarc.contracts.base import MAX_PRIORITY
from roboarc.execution.idle import when_idle
from tests.helpers.porter import CHARGED, Porter, checkpoint, drive, errand, pour
from tests.helpers.served import serve_process
from tests.helpers.support import call, wait_until
from tests.helpers.workflows import document, one_step_json, sequence, step, wait, workflow

DOCK = workflow(sequence(checkpoint(), drive(to="dock")), id="dock")
LONG_ENOUGH_S = 1000


@pytest.fixture
def library(tmp_path):
    move, name = step("go", "demo.move", duration_ms=1), {"type": "string", "required": True}
    for each in (
        document(move, id="dock"),
        document(move, id="greet", inputs={"name": name}),
        document(step("up", "drone.fly"), id="fly"),
    ):
        (tmp_path / f"{each['id']}.json").write_text(json.dumps(each))
    return ("--workflows", tmp_path)


@pytest.mark.parametrize(
    ("name", "why"), [("dok", "Did you mean 'dock'?"), ("greet", "'name'"), ("fly", "drone.fly")]
)
def test_a_workflow_that_could_not_be_started_is_refused_at_the_start(library, name, why):
    refused = call("serve", "--port", 0, *library, "--idle", name)
    assert (refused.exit_code, why in refused.stderr) == (2, True)


def test_it_needs_a_library():
    assert "--idle needs --workflows" in call("serve", "--port", 0, "--idle", "dock").stderr


def test_serve_queues_it_after_a_job(library):
    with serve_process(*library, "--idle", "dock") as server:
        server.start(one_step_json("demo.move", duration_ms=1))
        runs = wait_until(lambda: len(all_ := server.http.get("/runs").json()["runs"]) > 1 and all_)
        assert [run["workflow_id"] for run in runs] == ["dock", "job"]


@asynccontextmanager
async def docking(porter):
    """Yield a runtime that docks when it is idle. After the block, let all come to rest."""
    parts = [lambda host: when_idle(host.runs, lambda: DOCK, host.log)]
    async with open_host(porter.profile, parts=parts) as host:
        yield host.runtime
        await trio.sleep(LONG_ENOUGH_S)


async def test_it_runs_once_each_time_that_work_runs_out_and_not_at_the_start(autojump_clock):
    async with docking(porter := Porter()) as runtime:
        porter.blocked = {"c"}
        for rooms in ("", "ab", "c"):
            for room in rooms:
                runtime.start(errand(room))
            await trio.sleep(LONG_ENOUGH_S)
        runtime.start(workflow(wait("no-work", 1)))
    assert porter.calls == ["drive a", "drive b", "drive dock", "drive c", "drive dock"]


async def test_it_makes_way_for_the_least_urgent_work(autojump_clock):
    async with docking(porter := Porter()) as runtime:
        await runtime.run(errand("a"))
        await trio.sleep(1)
        runtime.start(errand("b"), priority=-MAX_PRIORITY)
    assert porter.calls == ["drive a", "drive dock cut", "drive b", "drive dock"]


async def test_a_run_that_waits_for_a_charge_does_not_keep_it_from_the_dock(autojump_clock):
    async with docking(porter := Porter()) as runtime:
        porter.sense(battery=10)
        runtime.start(errand("a"))
        runtime.start(errand("b", start_when=CHARGED))
    assert porter.calls == ["drive a", "drive dock"]


async def test_it_is_not_tried_again_if_it_fails(autojump_clock):
    async with docking(porter := Porter()) as runtime:
        porter.blocked = {"dock"}
        runtime.start(errand("a"))
    assert porter.calls == ["drive a", "drive dock"]


INTERRUPTIONS = {
    "cancel": lambda runtime, run, porter: run.cancel(),
    "pause": lambda runtime, run, porter: run.pause(),
    "stop-all": lambda runtime, run, porter: runtime.stop_all(),
    "interlock": lambda runtime, run, porter: porter.sense(door_closed=False),
    "stop workflow": lambda runtime, run, porter: runtime.start(workflow(step("shut", "shut"))),
}


@pytest.mark.parametrize("how", INTERRUPTIONS)
@pytest.mark.parametrize("last_step", [drive(to="a"), pour(to="a")], ids=["drive", "pour"])
async def test_it_never_follows_a_persons_cancel_or_pause_or_a_stop(autojump_clock, how, last_step):
    async with docking(porter := Porter()) as runtime:
        run = runtime.start(workflow(last_step))
        await trio.sleep(1)
        INTERRUPTIONS[how](runtime, run, porter)
        await trio.sleep(LONG_ENOUGH_S)
        porter.sense(door_closed=True)
        runtime.resume()
    assert [each for each in runtime.list_runs() if each.workflow is DOCK] == []


async def test_a_hosts_exit_does_not_queue_it(autojump_clock):
    async with docking(Porter()) as runtime:
        runtime.start(workflow(sequence(drive(to="a"), wait("long", 2000 * LONG_ENOUGH_S))))
    assert len(runtime.list_runs()) == 1


async def test_an_idle_run_that_made_way_does_not_drive_off_after_a_cancel(autojump_clock):
    robot = Porter()
    async with open_host(robot.profile) as host, when_idle(host.runs, lambda: DOCK, host.log):
        await host.runtime.run(errand("a"))
        await trio.sleep(1)
        job = host.runtime.start(errand("b"))
        await trio.sleep(2)
        job.cancel()
        await trio.sleep(LONG_ENOUGH_S)
    assert robot.calls == ["drive a", "drive dock cut", "drive b cut"]
