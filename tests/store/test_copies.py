"""A part of a store, or an older copy of it, never passes for the whole."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from roboarc.errors import StoreError
from roboarc.store import offline, parts, schema
from roboarc.store.schema import read_standing
from tests.helpers.fake_robot import RESOURCES, FakeRobot
from tests.helpers.served import serve_process
from tests.helpers.support import call, wait_until
from tests.helpers.wired_robot import job, wired_robot
from tests.helpers.workflows import quarantined
from tests.soak.soak_kills import SERVE
from tests.store.crashing import LONG_MOVE, MOVE, as_if_killed, slow_robot

EVERYTHING = sorted(RESOURCES)


def wal(store):
    return Path(f"{store}-wal")


def listed(store):
    return [run["run_id"] for run in json.loads(call("runs", "--store", store, "--json").stdout)]


async def barred_in(store):
    """Return what a host on this store has in quarantine, and check that it is latched if any."""
    async with FakeRobot().open(store=store) as runtime:
        board = runtime.resources()
        assert board.stopped == bool(quarantined(runtime))
        return sorted(quarantined(runtime))


async def one_host(store):
    async with FakeRobot().open(store=store) as runtime:
        return (await runtime.run(MOVE)).run_id


async def crash_in_mid_move(store):
    async with slow_robot().open(store=store) as runtime:
        runtime.start(LONG_MOVE)
        return await as_if_killed(store)


def test_a_live_backup_is_restored_over_a_store_whose_host_was_killed(store):
    copy = store.with_name("copy.db")
    with wired_robot() as (env, motions):
        with serve_process("--store", store, command=SERVE, env=env) as host:
            host.result(early := host.start(job("early", ("base", 0))))
            wait_until(lambda: "succeeded" in call("runs", "--store", store).stdout)
            with offline.reader(store) as live, closing(sqlite3.connect(copy)) as db:
                live.backup(db)  # As `sqlite3 -readonly robot.db '.backup copy.db'` does.
            host.result(host.start(job("long", *[("base", 0)] * 300)))
            host.start(job("late", ("arm", 60)))
            wait_until(lambda: motions[-1].job == "late")
        shutil.copyfile(copy, store)
        assert listed(store) == [early]
        with serve_process("--store", store, command=SERVE, env=env) as host:
            assert [each["run_id"] for each in host.http.get("/runs").json()["runs"]] == [early]
            board = host.http.get("/resources").json()
            assert board["stopped"]
            assert [bool(each["quarantine"]) for each in board["resources"]] == [True, True]
            wait_until(lambda: "robot.db-wal" in host.stderr())
            assert "damaged" not in host.stderr()
            assert host.http.get("/idempotency").json()["seconds"] < 60
    assert len(list(store.parent.glob("robot.db-wal.*"))) == 1


@pytest.mark.parametrize("hosts", [0, 1])
@pytest.mark.parametrize("is_read_first", [False, True])
async def test_a_file_without_its_wal_puts_everything_in_doubt(
    store, hosts, is_read_first, autojump_clock
):
    earlier = [await one_host(store) for _ in range(hosts)]
    crashed = await crash_in_mid_move(store)
    moved = crashed.rename(store.with_name("moved.db"))
    if is_read_first:
        assert "moved.db-wal" in call("runs", "--store", moved).stderr
    assert await barred_in(moved) == EVERYTHING
    assert listed(moved) == earlier
    with offline.reader(moved) as db:
        assert read_standing(db).doubted_up_to == hosts


async def test_a_wal_without_its_file_is_kept_and_puts_everything_in_doubt(store, autojump_clock):
    crashed = await crash_in_mid_move(store)
    left = wal(crashed).read_bytes()
    crashed.unlink()
    assert await barred_in(crashed) == EVERYTHING
    assert [each.read_bytes() for each in store.parent.glob("crashed.db-wal.*")] == [left]


async def test_a_resume_with_no_host_does_not_make_a_part_whole(store, autojump_clock):
    wal(crashed := await crash_in_mid_move(store)).unlink()
    assert "crashed.db-wal" in call("resume", "--store", crashed).stdout
    async with FakeRobot().open(store=crashed) as runtime:
        assert sorted(quarantined(runtime)) == EVERYTHING
    for name in EVERYTHING:
        call("release", name, "--store", crashed)
    assert await barred_in(crashed) == []


def by_cp(store, copy):
    shutil.copy(store, copy)


def by_vacuum(store, copy):
    with closing(sqlite3.connect(store)) as db:
        db.execute("VACUUM INTO ?", [str(copy)])


@pytest.mark.parametrize("back_up", [by_cp, by_vacuum])
@pytest.mark.parametrize("after_a_crash", [False, True])
async def test_an_older_copy_opens_as_it_was_and_vouches_for_nothing(
    store, back_up, after_a_crash, autojump_clock
):
    first = await one_host(store)
    back_up(store, copy := store.with_name("copy.db"))
    crashed = await crash_in_mid_move(store)
    shutil.copy(copy, target := crashed if after_a_crash else store)
    assert listed(target) == [first]
    assert await barred_in(target) == EVERYTHING
    assert listed(target) == [first]


async def test_the_wal_of_a_host_that_did_nothing_is_not_mixed_into_a_copy(store, autojump_clock):
    await one_host(store)
    copy = shutil.copy(store, store.with_name("copy.db"))
    async with FakeRobot().open(store=store):
        crashed = await as_if_killed(store)
    shutil.copy(copy, crashed)
    assert await barred_in(crashed) == EVERYTHING
    assert Path(f"{crashed}-wal.1").exists()


async def test_a_whole_store_is_never_doubted(store, monkeypatch, autojump_clock):
    monkeypatch.setattr(parts, "CHECKPOINT_BYTES", 50_000)
    async with slow_robot().open(store=store) as runtime:
        runtime.start(LONG_MOVE)
        crashes = []
        for number in range(8):
            runtime.release("arm")
            runtime.start(MOVE, queue=True).cancel()
            crashes.append(await as_if_killed(store, f"{number}.db"))
    assert [await barred_in(each) for each in crashes] == [["base"]] * 8
    assert await barred_in(shutil.copy(store, store.with_name("moved.db"))) == []
    store.unlink()
    assert await barred_in(store) == await barred_in(store) == []


async def test_the_advice_for_a_damaged_store_works(store, autojump_clock):
    await one_host(store)
    copy = shutil.copy(store, store.with_name("copy.db"))
    await one_host(store)
    store.write_bytes(b"my notes\n" * 1000)
    with pytest.raises(StoreError, match="copy a backup over it, or move it away"):
        await barred_in(store)
    shutil.copy(copy, store)
    assert await barred_in(store) == EVERYTHING


async def test_a_reader_cannot_keep_a_hosts_start_out_of_the_main_file(
    store, monkeypatch, autojump_clock
):
    await one_host(store)
    monkeypatch.setattr("roboarc.store.schema.BUSY_S", 0.01)
    with offline.reader(store) as db:
        db.execute("BEGIN")
        read_standing(db)
        with pytest.raises(StoreError, match="another program"):
            await one_host(store)
    async with FakeRobot().open(store=store) as runtime:
        assert not runtime.resources().stopped


@pytest.mark.parametrize("had_a_store", [False, True])
async def test_a_kill_while_a_store_is_created_raises_no_doubt(
    tmp_path, had_a_store, monkeypatch, autojump_clock
):
    store, connect, kills = tmp_path / "live/robot.db", schema.connect, []

    def copy_the_folder(statement):
        kills.append(shutil.copytree(store.parent, tmp_path / str(len(kills))) / store.name)

    def traced(path, mode, **options):
        db = connect(path, mode, **options)
        db.set_trace_callback(copy_the_folder if mode == "rwc" else None)
        return db

    if had_a_store:
        await one_host(store)
        store.unlink()
    with monkeypatch.context() as patch:
        patch.setattr(schema, "connect", traced)
        async with FakeRobot().open(store=store):
            at_the_start = list(kills)
    assert {parts.find_doubt(each) for each in at_the_start} == {None}
    assert await barred_in(at_the_start[len(at_the_start) // 4]) == []
