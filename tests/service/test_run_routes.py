import json

import msgspec
import pytest
import trio

from roboarc.client import Refused
from roboarc.contracts.workflow import Workflow
from roboarc.errors import InvalidWorkflow
from roboarc.execution.runtime import RuntimeConfig
from roboarc.export.traces import open_trace_file, write_trace
from roboarc.robot.plugins import load_profile
from roboarc.service.routes.runs import MAX_ACTIVE_RUNS
from tests.helpers import workflows
from tests.helpers.fake_robot import FakeRobot, Script
from tests.helpers.served import serve_in_process
from tests.helpers.support import eventually
from tests.helpers.workflows import chatter, one_step, one_step_json, wait, workflow

LONG_MOVE = one_step("demo.move", duration_ms=600_000, stop_ms=0)
GREETING = {
    "workflow_schema_version": 2,
    "id": "greet",
    "name": "Greet",
    "inputs": {"who": {"type": "string"}, "times": {"type": "integer", "default": 1}},
    "workflow": {**one_step_json()["workflow"], "bind": {"value": "inputs.who"}},
}


async def finished(served, body):
    run_id = (await served.http.post("/runs", json=body)).json()["run_id"]
    await served.host.runtime.get_run(run_id).result()
    return run_id


async def test_a_run_has_the_bodies_that_existing_clients_expect(served):
    http = served.http
    move = one_step_json("demo.move", duration_ms=600_000, version=1)
    started = await http.post("/runs", json=move)
    run_id = started.json()["run_id"]
    assert started.status_code == 201
    assert started.json() == {"run_id": run_id, "profile_id": "mock", "state": "running"}

    snapshot = (await http.get(f"/runs/{run_id}")).json()
    assert snapshot.pop("last_seq") >= 1
    assert snapshot == {**started.json(), "done": False, "result": None}

    cancel = (await http.post(f"/runs/{run_id}/cancel")).json()
    assert cancel == {"run_id": run_id, "accepted": True, "state": "canceling"}
    assert not (await http.post(f"/runs/{run_id}/cancel")).json()["accepted"]

    await served.host.runtime.idle()
    result = (await http.get(f"/runs/{run_id}")).json()["result"]
    assert result.pop("started_at") < result.pop("finished_at")
    assert result == {**started.json(), "workflow_id": "job", "state": "canceled", "error": None}
    late = (await http.post(f"/runs/{run_id}/cancel")).json()
    assert late == {"run_id": run_id, "accepted": False, "state": "canceled"}


async def test_the_log_says_who_started_and_who_cancelled(served):
    run_id = (await served.client.start(LONG_MOVE)).run_id
    await served.http.post(f"/runs/{run_id}/cancel", headers={"User-Agent": "curl/8.5 (x86)"})
    data = {event.type: event.data for event in await served.client.events(run_id)}
    assert data["run.started"]["started_by"] == "test at 127.0.0.1"
    assert data["run.cancel_requested"]["requested_by"] == "curl/8.5 at 127.0.0.1"


@pytest.mark.parametrize(
    "route", ["GET ", "GET /events", "GET /trace", "POST /cancel", "POST /renew"]
)
async def test_an_unknown_run_is_a_404(served, route):
    method, tail = route.split(" ")
    reply = await served.http.request(method, f"/runs/run-0{tail}")
    assert (reply.status_code, reply.json()) == (404, {"detail": "run not found"})


async def test_an_invalid_workflow_gets_its_report_and_starts_nothing(served):
    reply = await served.http.post("/runs", json=one_step_json("demo.move", duration_ms="long"))
    assert reply.status_code == 422
    assert [issue["code"] for issue in reply.json()["detail"]["issues"]] == ["invalid_input"]
    assert served.host.runtime.list_runs() == []


async def test_events_are_replayed_after_any_seq(served):
    run_id = await finished(served, chatter(300))
    last = (await served.client.run(run_id)).last_seq
    for after_seq in (0, 1, 255, 256, last - 1, last, last + 5, 10**30):
        events = await served.client.events(run_id, after_seq)
        assert [event.seq for event in events] == list(range(1, last + 1))[after_seq:]


async def test_the_trace_is_the_file_that_run_would_write(tmp_path):
    path = tmp_path / "trace.jsonl"

    def tracing(host):
        fd = open_trace_file(path)
        return write_trace(host.log.cursor(), fd, name="trace", notify=host.log.notify)

    profile = load_profile("deterministic-simulation")
    async with serve_in_process(profile, parts=[tracing]) as served:
        run_id = await finished(
            served, one_step_json("simulation.navigate", target_x=1, target_y=2)
        )
        trace = await served.client.trace(run_id)
        events = await served.client.events(run_id)
    assert trace == path.read_bytes()
    assert "robot.pose" in {json.loads(line)["kind"] for line in trace.splitlines()}
    assert [event.seq for event in events] == list(range(1, len(events) + 1))


async def test_pages_go_newest_first_and_hold_while_runs_come_and_go():
    async with serve_in_process(config=RuntimeConfig(keep_runs=6)) as served:
        run_ids = [await finished(served, one_step_json()) for _ in range(6)]
        first = await served.client.runs(limit=2)
        await finished(served, one_step_json())  # This drops the oldest.
        second = await served.client.runs(limit=2, before=first.next)
        third = await served.client.runs(limit=2, before=second.next)
    assert [run.run_id for page in (first, second, third) for run in page.runs] == run_ids[:0:-1]
    assert third.next is None


async def test_neither_retention_nor_clearing_drops_an_active_run():
    async with serve_in_process(config=RuntimeConfig(keep_runs=2)) as served:
        active = (await served.client.start(LONG_MOVE)).run_id
        done = [await finished(served, one_step_json()) for _ in range(4)]
        kept = (await served.client.runs()).runs
        assert [run.run_id for run in kept] == [done[3], done[2], active]
        assert (await served.client.clear_finished_runs()).cleared == 2
        assert [run.run_id for run in (await served.client.runs()).runs] == [active]


async def test_past_the_limit_of_active_runs_a_start_is_refused_and_stops_still_work(served):
    never_queued = workflow(wait("long", 600_000))
    runs = [served.host.runtime.start(never_queued) for _ in range(MAX_ACTIVE_RUNS)]
    with pytest.raises(Refused, match=f"limit of {MAX_ACTIVE_RUNS} active runs") as refusal:
        await served.client.start(one_step(version=1))
    assert refusal.value.status == 429
    assert (await served.client.cancel(runs[0].run_id)).accepted
    await served.client.stop()
    assert {(await run.result()).state for run in runs} == {"canceled"}


async def test_no_limit_refuses_or_slows_a_workflow_that_only_stops():
    robot = FakeRobot(step=Script(work_s=0))
    async with serve_in_process(robot.profile) as served:
        robot.runtime = served.host.runtime
        idle = workflows.workflow(workflows.wait("idle", 600_000))
        for _ in range(MAX_ACTIVE_RUNS):
            served.host.runtime.start(idle)
        served.host.before_start.append(trio.sleep_forever)
        started = await served.client.start(one_step("stop.base"))
        assert (await served.host.runtime.get_run(started.run_id).result()).state == "succeeded"


async def test_an_expired_lease_cancels_with_that_reason_and_skips_a_moving_cleanup(served):
    move = one_step_json("demo.move", duration_ms=600_000, stop_ms=0)["workflow"]
    root = {"id": "all", "type": "ensure", "child": move, "cleanup": {**move, "id": "dock"}}
    body = {**chatter(1), "workflow": {**root, "cleanup_timeout_ms": 600_000}}
    run_id = (await served.http.post("/runs?lease_ms=0.05s", json=body)).json()["run_id"]
    await served.host.runtime.idle()

    events = await served.client.events(run_id)
    [request] = [event for event in events if event.type == "run.cancel_requested"]
    assert request.data["requested_by"] == "lease_expired"
    assert events[-1].data["state"] == "canceled"
    assert not [e for e in events if e.node_id == "dock" and e.type == "capability.progress"]
    assert not (await served.client.renew(run_id)).accepted


async def test_a_run_lives_as_long_as_its_lease_is_renewed(mock_clock):
    wait = {**one_step_json(), "workflow": {"id": "w", "type": "wait", "duration_ms": 600_000}}
    async with serve_in_process() as served:
        client = served.client
        run_id = (await client.start(msgspec.convert(wait, Workflow), lease_ms=1000)).run_id
        for _ in range(5):
            mock_clock.jump(0.999)
            assert (await client.renew(run_id)).accepted
        assert (await client.run(run_id)).state == "running"
        mock_clock.jump(1.001)
        assert (await served.host.runtime.get_run(run_id).result()).state == "canceled"


async def test_a_run_without_a_lease_cannot_be_renewed(served):
    assert not (await served.client.renew((await served.client.start(LONG_MOVE)).run_id)).accepted


@pytest.mark.parametrize(
    "query", ["lease=500", "lease_ms=0", "lease_ms=null", "lease_ms=", "lease_ms=5&lease_ms=9"]
)
async def test_a_mistyped_lease_starts_nothing(served, query):
    reply = await served.http.post(f"/runs?{query}", json=one_step_json())
    assert reply.status_code == 422
    assert "lease_ms" in reply.json()["detail"][0]["msg"]
    assert served.host.runtime.list_runs() == []


@pytest.mark.parametrize("who", ["Zoë & co=1 #?/+%20", "42", "", "line\nbreak"])
async def test_inputs_arrive_typed_and_text_stays_text(served, who):
    greeting = msgspec.convert(GREETING, Workflow)
    run_id = (await served.client.start(greeting, {"who": who, "times": 3})).run_id
    await served.host.runtime.idle()
    events = await served.client.events(run_id)
    assert events[0].data["inputs"] == {"who": who, "times": 3}
    assert events[-2].data["output"] == {"value": who}


@pytest.mark.parametrize(
    ("inputs", "code"),
    [
        ({}, "missing_input"),
        ({"who": "Ada", "times": "often"}, "invalid_input"),
        ({"who": "Ada", "time": 2}, "unknown_input"),
    ],
)
async def test_bad_inputs_get_a_report(served, inputs, code):
    greeting = msgspec.convert(GREETING, Workflow)
    with pytest.raises(InvalidWorkflow) as refusal:
        await served.client.start(greeting, inputs)
    assert [issue.code for issue in refusal.value.report.issues] == [code]
    # With no inputs at all, validation judges the workflow alone.
    assert (await served.client.validate(greeting, inputs)).valid == (not inputs)


@pytest.mark.parametrize("route", ["/stop", "/runs/{}/cancel?typo=1"])
async def test_a_stop_acts_even_if_its_sender_hangs_up_at_once(served, route):
    for _ in range(10):
        served.host.runtime.resume()
        run = served.host.runtime.start(LONG_MOVE)
        async with await trio.open_tcp_stream("127.0.0.1", served.http.base_url.port) as stream:
            target = "/api/v1" + route.format(run.run_id)
            await stream.send_all(f"POST {target} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        await eventually(lambda run=run: run.state == "canceled")
