"""While the disk fails, starts are refused, and what was accepted waits."""

import resource
import threading
from contextlib import contextmanager

import pytest
import trio

import roboarc
from roboarc.cli.hosts.stored_run import StoredRun
from roboarc.errors import StoreError
from roboarc.store import offline, queries, recorder
from roboarc.store.options import StoreOptions
from tests.helpers.fake_robot import FakeRobot, Script, profile_with
from tests.helpers.served import serve_in_process, serve_process
from tests.helpers.support import eventually
from tests.helpers.wired_robot import job, wired_robot
from tests.helpers.workflows import document, ensure, node, sequence, step, wait, workflow
from tests.soak.soak_kills import SERVE

KEY = {"Idempotency-Key": "k"}


@contextmanager
def full_disk(host):
    def limit_files_to(size):
        resource.prlimit(host.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit_files_to(4096)
    yield
    limit_files_to(resource.RLIM_INFINITY)


@pytest.fixture
def failing(monkeypatch):
    """Return a context in which no run can be written."""

    def full(*arguments):
        raise StoreError("the disk is full")

    @contextmanager
    def block():
        with monkeypatch.context() as patch:
            patch.setattr(queries, "add_entries", full)
            yield

    return block


def test_a_start_that_is_not_on_disk_is_refused_and_its_key_runs_once_later(store):
    def start(name="once", headers=KEY):
        return host.http.post("/runs", json=job(name, ("base", 0)), headers=headers)

    with wired_robot() as (env, motions):
        with serve_process("--store", store, command=SERVE, env=env) as host:
            early = start("early", {"Idempotency-Key": "early"}).json()["run_id"]
            host.result(early)
            with full_disk(host):
                assert [start().status_code, start().status_code] == [503, 503]
                assert "nothing was started" in start("no key", {}).text
                assert start("early", {"Idempotency-Key": "early"}).json()["run_id"] == early
            run_id = start().json()["run_id"]
            assert host.result(run_id)["state"] == "succeeded"
        with serve_process("--store", store, command=SERVE, env=env) as host:
            assert start().json()["run_id"] == run_id
    assert [motion.job for motion in motions] == ["early", "once"]


async def test_a_stop_workflow_is_never_refused_and_a_refused_start_ends_no_standstill(
    store, failing
):
    stop, move = document(step("halt", "stop.base")), document(step("go", "move.base"))
    profile = profile_with(FakeRobot().handlers())
    async with serve_in_process(profile, store=StoreOptions(path=store)) as served:
        with failing():
            replies = [await served.http.post("/runs", json=stop, headers=KEY) for _ in range(2)]
            assert [reply.status_code for reply in replies] == [201, 201]
            await served.host.runtime.idle()
            assert (await served.http.post("/runs", json=move)).status_code == 503
        assert [run.state for run in served.host.runtime.list_runs()] == ["succeeded"]
        assert served.host.arbiter.standstill.lasting


def noting(calls, *, resumable=False):
    """Return a profile whose one capability has no resource, and calls `calls`."""

    async def note(args, context):
        calls(context)
        return roboarc.CapabilityResult.success()

    execution = roboarc.Execution(cancellable=True)
    manifest = roboarc.Manifest(id="note", title="Note", category="Test", execution=execution)
    return profile_with({roboarc.Capability(manifest, resumable=resumable): note})


@pytest.mark.parametrize("resumable", [False, True])
async def test_a_start_that_a_stalled_disk_writes_too_late_never_runs(
    store, monkeypatch, resumable
):
    put_run, mended, calls = queries.put_run, threading.Event(), []

    def hang(*arguments):
        mended.wait()
        put_run(*arguments)

    async def start():
        return await served.http.post("/runs", json=document(step("a", "note")), headers=KEY)

    profile = noting(lambda context: calls.append(context.run_id), resumable=resumable)
    async with serve_in_process(profile, store=StoreOptions(path=store)) as served:
        with monkeypatch.context() as patch:
            patch.setattr(queries, "put_run", hang)
            patch.setattr(recorder, "STALL_S", 0.05)
            try:
                assert (await start()).status_code == 503
            finally:
                mended.set()
        run_id = (await start()).json()["run_id"]
        await eventually(lambda: calls)
        await served.host.runtime.idle()
    assert calls == [run_id]


async def test_a_disk_that_is_full_for_a_while_costs_no_mission(store, failing, autojump_clock):
    two_steps = workflow(sequence(step("a", "move.base"), step("b", "move.base", timeout_ms=1500)))
    robot = FakeRobot(a=Script(work_s=1), b=Script(work_s=1))
    async with robot.open(store=store) as runtime:
        runs = [runtime.start(two_steps) for _ in range(20)]
        await trio.sleep(0.5)
        with failing():
            await trio.sleep(3)
            assert robot.started == ["a"]
        assert {(await run.result()).state for run in runs} == {"succeeded"}
    assert robot.started == ["a", "b"] * 20


async def test_a_step_gives_up_on_the_disk_in_the_end_and_the_queue_waits_on(
    store, failing, autojump_clock
):
    robot = FakeRobot()
    async with robot.open(store=store) as runtime:
        with failing():
            first, second = (runtime.start(workflow(step("go", "move.base"))) for _ in range(2))
            await trio.sleep(10 * recorder.STEP_PATIENCE_S)
            assert (first.outcome.error.code, second.state) == ("store_unavailable", "queued")
            assert not robot.started
        assert (await second.result()).state == "succeeded"


async def test_a_step_that_waits_for_the_disk_can_be_paused_and_cancelled(
    store, failing, autojump_clock
):
    robot = FakeRobot()
    async with robot.open(store=store) as runtime:
        with failing():
            paused, canceled = (
                runtime.start(workflow(step(name, f"move.{name}"))) for name in ("arm", "base")
            )
            await trio.sleep(2)
            paused.pause()
            canceled.cancel()
            await trio.sleep(0.01)
            assert (paused.state, canceled.state) == ("paused", "canceled")
        paused.continue_()
        assert (await paused.result()).state == "succeeded"
    assert robot.started == ["arm"]


async def test_a_step_with_no_resource_is_called_only_once_all_events_are_on_disk(
    store, failing, monkeypatch, autojump_clock
):
    def count_what_is_missing(context):
        with offline.reader(store) as db:
            missing.append(run.last_seq - queries.end_of_entries(db, 1)[1])

    monkeypatch.setattr(recorder, "COMMIT_ENTRIES", 1)
    missing, laps = [], node("laps", "repeat", count=600, child=wait("lap", 0))
    steps = sequence(step("a", "note"), laps, step("b", "note"), wait("w", 2000), step("c", "note"))
    async with roboarc.open_runtime(noting(count_what_is_missing), store=store) as runtime:
        run = runtime.start(workflow(steps))
        await trio.sleep(1)
        with failing():
            assert (await run.result()).error.code == "store_unavailable"
    assert missing == [0, 0]


async def test_no_cleanup_of_a_refused_start_is_called(store, failing):
    calls, tidied = [], document(ensure("tidy", step("a", "note"), step("b", "note")))
    profile = noting(calls.append, resumable=True)
    async with serve_in_process(profile, store=StoreOptions(path=store)) as served:
        with failing():
            assert (await served.http.post("/runs", json=tidied)).status_code == 503
            await served.host.runtime.idle()
    assert not calls


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_refused_remainder_does_not_use_up_the_take_up(store, failing, restarts):
    async def take_up(run_id):
        return await served.http.post(f"/runs/{run_id}/resubmit?remaining=true")

    async def take_up_once():
        new = (await take_up(old.run_id)).json()["run_id"]
        await served.host.runtime.idle()
        for each in (old, refused):
            assert f"taken up already, by {new}" in (await take_up(each.run_id)).text
        return new

    calls = []
    profile = noting(lambda context: calls.append(context.run_id))
    async with serve_in_process(profile, store=StoreOptions(path=store)) as served:
        (old := served.host.runtime.start(workflow(step("a", "note")))).cancel()
        await old.result()
        await served.host.store.recorder.flush()
        with failing():
            assert (await take_up(old.run_id)).status_code == 503
            await served.host.runtime.idle()
        refused = served.host.runtime.list_runs()[-1]
        new = None if restarts else await take_up_once()
    assert StoredRun(store, old.run_id).plan(profile).taken_up_by == new
    if restarts:
        async with serve_in_process(profile, store=StoreOptions(path=store)) as served:
            new = await take_up_once()
    assert calls == [new]
