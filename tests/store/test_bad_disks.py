import os
import resource
import signal
import sqlite3
import threading
from contextlib import closing

import pytest
import trio

import roboarc
from roboarc.errors import StoreError
from roboarc.store import queries
from tests.helpers.fake_robot import FakeRobot, Script
from tests.helpers.served import serve_process
from tests.helpers.support import ROBOARC, call, eventually, require_program, wait_until
from tests.helpers.wired_robot import job, wired_robot
from tests.helpers.workflows import ensure, quarantined, step, wait, workflow
from tests.soak.soak_kills import SERVE
from tests.store.crashing import MOVE, as_if_killed


def test_on_a_full_disk_nothing_moves_until_there_is_room_again(store):
    def limit_files_to(size):
        resource.prlimit(host.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with (
        wired_robot() as (env, motions),
        serve_process("--store", store, command=SERVE, env=env) as host,
    ):
        limit_files_to(4096)
        refused = host.http.post("/runs", json=job("refused", ("base", 0)))
        assert refused.status_code == 503
        assert host.http.post("/stop").json()["stopped"]
        host.http.post("/resume").raise_for_status()
        limit_files_to(resource.RLIM_INFINITY)
        assert host.result(host.start(job("done", ("base", 0))))["state"] == "succeeded"
        wait_until(lambda: "is written again" in host.stderr())
        host.process.send_signal(signal.SIGINT)
        assert host.process.wait() == 0
    assert [motion.job for motion in motions] == ["done"]
    assert "store_unavailable" in call("report", "--store", store).stdout


async def test_a_cancel_and_a_cleanup_do_not_wait_for_a_disk_that_hangs(store, monkeypatch):
    put_standing, hangs, mended = queries.put_standing, threading.Event(), threading.Event()

    def hang(*arguments):
        hangs.set()
        mended.wait()
        put_standing(*arguments)

    robot = FakeRobot(far=Script(work_s=9, stop_s=0), home=Script(work_s=0))
    there_and_back = workflow(ensure("trip", step("far", "move.base"), step("home", "move.base")))
    async with robot.open(store=store) as runtime:
        run = runtime.start(there_and_back)
        await eventually(lambda: robot.started)
        monkeypatch.setattr(queries, "put_standing", hang)
        try:
            held_up = runtime.start(workflow(step("reach", "move.arm")))
            await eventually(hangs.is_set)
            for each in (run, held_up):
                each.cancel()
                with trio.fail_after(4):  # Sooner than the store gives up on a disk.
                    assert (await each.result()).state == "canceled"
        finally:
            mended.set()
    assert robot.started == ["far", "home"]


@pytest.mark.parametrize("exists", [False, True])
async def test_a_read_only_folder_is_refused_by_name(tmp_path, exists):
    store = tmp_path / "robot.db"
    if exists:
        async with roboarc.open_runtime(store=store):
            pass
    tmp_path.chmod(0o555)
    # Root may write anywhere, but not from a namespace that does not map it.
    as_a_user = [require_program("unshare"), "--user"] if os.geteuid() == 0 else []
    command = [*as_a_user, ROBOARC, "serve", "--port=0", f"--store={store}"]
    done = await trio.run_process(command, capture_stderr=True, check=False)
    tmp_path.chmod(0o755)
    assert done.returncode == 2
    assert done.stderr.decode().startswith(f"error: {store}: cannot")


def in_sql(statement):
    def spoil(path):
        with closing(sqlite3.connect(path)) as db, db:
            db.execute(statement)

    return spoil


def in_bytes(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (in_bytes(lambda whole: whole[: len(whole) // 2]), "is damaged"),
        (in_bytes(lambda whole: whole[:-8192] + b"\xff" * 8192), "is damaged"),
        (in_bytes(lambda whole: b"my notes\n" * 100), "is damaged, or is not a store"),
        (in_sql("UPDATE standing SET value = '{'"), "is damaged"),
        (in_sql("PRAGMA application_id = 7"), "is not a RoboArc store"),
        (in_sql("PRAGMA user_version = 2"), "was written by a newer RoboArc"),
    ],
)
async def test_a_damaged_or_newer_file_is_refused_and_left_untouched(
    store, spoil, complaint, autojump_clock
):
    async with FakeRobot().open(store=store) as runtime:
        await runtime.run(MOVE)
    spoil(store)
    before = store.read_bytes()
    with pytest.raises(roboarc.RoboArcError, match=f"{store} {complaint}"):
        async with FakeRobot().open(store=store):
            pass
    assert complaint in call("resume", "--store", store).stderr
    assert store.read_bytes() == before


async def test_a_cleanup_that_moves_while_the_disk_fails_is_not_hidden_by_a_crash(
    store, monkeypatch, autojump_clock
):
    def full(*arguments):
        raise StoreError("the disk is full")

    robot = FakeRobot(park=Script(work_s=9))
    errand = workflow(ensure("errand", wait("busy", 2000), step("park", "move.arm")), version=2)
    async with robot.open(store=store) as runtime:
        runtime.start(errand)
        await trio.sleep(1)
        monkeypatch.setattr(queries, "put_standing", full)
        await trio.sleep(2)
        crashed = await as_if_killed(store)
        behind = runtime.start(errand)
        await trio.sleep(100)
        assert behind.state == "queued"
    assert [motion.node_id for motion in robot.motions] == ["park"]
    monkeypatch.undo()
    async with FakeRobot().open(store=crashed) as runtime:
        assert list(quarantined(runtime)) == ["arm"]
