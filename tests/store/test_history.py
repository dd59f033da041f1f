import json
from contextlib import asynccontextmanager

import pytest
import trio

import roboarc
from roboarc.client import Client, Refused
from roboarc.store.options import StoreOptions
from tests.helpers.fake_robot import FakeRobot, Script, profile_with
from tests.helpers.served import serve_in_process
from tests.helpers.support import call, eventually
from tests.helpers.workflows import group, node, step, workflow
from tests.store.crashing import MOVE

ECHO = workflow(
    step("echo", "demo.instant_success", bind={"value": "inputs.text"}),
    inputs={"text": {"type": "string"}, "spare": {"type": "string", "default": "x" * 70_000}},
    outputs={"said": "echo.value"},
)
GIVE_UP = workflow(node("no", "fail", reason="shut"))


@asynccontextmanager
async def host_on(store):
    async with serve_in_process(store=StoreOptions(path=store)) as served:
        yield served
        await served.host.runtime.idle()


async def test_the_next_host_answers_for_a_run_as_its_own_host_did(store):
    async def answers(client):
        asked = (client.run, client.events, client.trace)
        return [await client.runs(), *[await ask(run_id) for ask in asked]]

    async with host_on(store) as served:
        run_id = (await served.client.start(ECHO, {"text": "hi"})).run_id
        await served.host.runtime.idle()
        before = await answers(served.client)
    assert before[1].result.output == {"said": "hi"}
    async with host_on(store) as served:
        assert await answers(served.client) == before
        assert not (await served.client.cancel(run_id)).accepted


async def test_pages_and_filters_reach_through_the_memory_into_the_store(store):
    ids = []
    for _ in range(2):
        async with host_on(store) as served:
            client = served.client
            ids += [
                (await client.start(GIVE_UP)).run_id,
                (await client.start(ECHO, {"text": ""})).run_id,
            ]
            await served.host.runtime.idle()
            first = await client.runs(limit=3)
            failed = await client.runs(states=["failed"], since="1h")
            assert not (await client.runs(since="2999-01-01")).runs
            rest = await client.runs(before=first.next) if first.next else None
    assert [run.run_id for run in first.runs + rest.runs] == ids[::-1]
    assert [run.run_id for run in failed.runs] == [ids[2], ids[0]]
    listed = json.loads(call("runs", "--store", store, "--failed", "--json").stdout)
    assert [run["run_id"] for run in listed] == [ids[2], ids[0]]


@pytest.mark.parametrize("query", ["state=faild", "since=yesterday"])
async def test_a_bad_filter_is_named(store, query):
    async with host_on(store) as served:
        reply = await served.http.get(f"/runs?{query}")
    assert reply.status_code == 422
    assert query.split("=")[1] in reply.text


async def test_a_key_starts_one_run_however_often_and_whenever_it_comes(store):
    started = []

    async def start(client, text="hi"):
        started.append((await client.start(ECHO, {"text": text}, idempotency_key="k")).run_id)

    for _ in range(2):
        async with host_on(store) as served:
            async with trio.open_nursery() as nursery:
                for _ in range(3):
                    nursery.start_soon(start, served.client)
            with pytest.raises(Refused, match="another request") as refusal:
                await start(served.client, "bye")
            assert refusal.value.status == 422
            assert [run.run_id for run in (await served.client.runs()).runs] == started[:1]
    assert len(set(started)) == 1


async def test_resubmit_starts_a_stored_run_with_its_inputs_and_priority(store):
    async with host_on(store) as served:
        old = (await served.client.start(ECHO, {"text": "25"}, priority=3)).run_id
    async with host_on(store) as served:
        done = await trio.to_thread.run_sync(call, "resubmit", old, "--connect", served.url)
        was, now = [(await served.client.events(i))[0] for i in (old, done.stdout.strip())]
        missing = await trio.to_thread.run_sync(call, "resubmit", "x", "--connect", served.url)
    assert now.run_id != old
    assert now.data | {"started_by": ""} == was.data | {"started_by": ""}
    assert "has no run 'x'" in missing.stderr


async def test_the_report_counts_outcomes_handled_failures_and_refusals(store, autojump_clock):
    jam = step("jam", "move.arm")
    async with FakeRobot(jam=Script(ends_as="failure")).open(store=store) as runtime:
        await runtime.run(workflow(group("either", "fallback", jam, step("go", "move.base"))))
        await runtime.run(workflow(jam))
        await runtime.run(GIVE_UP)
        runtime.stop_all()
        with pytest.raises(Exception, match="latched"):
            runtime.start(MOVE)
    report = json.loads(call("report", "--store", store, "--since", "7d", "--json").stdout)
    assert report["workflows"] == [{"workflow_id": "test", "states": {"failed": 2, "succeeded": 1}}]
    failures = [
        [f[key] for key in ("node_id", "reason", "count", "handled")] for f in report["failures"]
    ]
    assert failures == [["jam", "", 2, 1], ["no", "shut", 1, 0]]
    assert [(each["code"], each["count"]) for each in report["refused"]] == [("stopped", 1)]


async def test_the_report_lists_each_of_two_waits_that_fail_alike(store):
    async def count(args, context):
        return roboarc.CapabilityResult.success(n=-1)

    outputs = {"n": roboarc.ValueSpec("integer", required=True)}
    manifest = roboarc.Manifest(id="count", title="Count", category="Test", outputs=outputs)
    profile = profile_with({roboarc.Capability(manifest): count})
    waits = [node(name, "wait", bind={"duration_ms": "count.n"}) for name in ("one", "two")]
    root = group("all", "sequence", step("count", "count"), group("either", "fallback", *waits))
    async with serve_in_process(profile, store=StoreOptions(path=store)) as served:
        await served.host.runtime.run(workflow(root))
    report = json.loads(call("report", "--store", store, "--since", "7d", "--json").stdout)
    assert sorted(failure["node_id"] for failure in report["failures"]) == ["one", "two"]


async def test_a_lost_reply_is_asked_for_again_and_the_mission_runs_once():
    async def relay(source, sink):
        async for data in source:
            await sink.send_all(data)

    async def lose_the_first_reply(near):
        far = await trio.open_tcp_stream("127.0.0.1", port)
        async with far, near, trio.open_nursery() as nursery:
            nursery.start_soon(relay, near, far)
            if runtime.list_runs():
                await relay(far, near)
            await eventually(runtime.list_runs)
            nursery.cancel_scope.cancel()

    async with serve_in_process() as served, trio.open_nursery() as nursery:
        runtime, port = served.host.runtime, served.port
        listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
        await nursery.start(trio.serve_listeners, lose_the_first_reply, listeners)
        async with Client(f"http://127.0.0.1:{listeners[0].socket.getsockname()[1]}") as client:
            started = await client.start(GIVE_UP)
        assert [run.run_id for run in runtime.list_runs()] == [started.run_id]
        nursery.cancel_scope.cancel()
