"""Nothing is deleted unless `--keep-days` says so, and then never by the date."""

import os
import shutil
import sqlite3
import time
from contextlib import asynccontextmanager, closing

import pytest
import trio

from roboarc.assembly import open_host
from roboarc.contracts.api import RunFilter
from roboarc.export.traces import delete_old_traces
from roboarc.service.routes.keys import Starts
from roboarc.store import offline, queries
from roboarc.store.options import StoreOptions
from roboarc.support import age, clock
from tests.helpers.fake_robot import FakeRobot, Script
from tests.helpers.support import ROOT, call, read_all
from tests.helpers.workflows import node, sequence, step, wait, workflow
from tests.store.crashing import MOVE

HOUR, DAY, YEAR = 3600, 86_400, 365 * 86_400


@asynccontextmanager
async def host_on(store, keep_days=None, robot=None, **options):
    store = StoreOptions(path=store, keep_days=keep_days)
    async with open_host((robot or FakeRobot()).profile, store=store, **options) as host:
        yield host


def kept(store):
    with offline.reader(store) as db:
        return [row.run_id for row in queries.list_runs(db, RunFilter())]


def notices(host):
    return b"\n".join(entry.payload for entry in read_all(host.log.notices)).decode()


def set_the_date(off_by):
    clock._virtual_epoch.set(int(time.time()) + off_by)


async def hours_pass(hours):
    """Let time pass in one leap, with time on both sides for the host to do what is due."""
    await trio.sleep(2 * HOUR)
    trio.lowlevel.current_clock().jump((hours - 4) * HOUR)
    await trio.sleep(2 * HOUR)


async def test_by_default_nothing_is_deleted_whatever_a_store_was_told_before(
    tmp_path, autojump_clock
):
    store = tmp_path / "robot.db"
    shutil.copy(ROOT / "tests/stored/store-1/robot.db", store)
    with closing(sqlite3.connect(store)) as db, db:
        db.execute("UPDATE standing SET value = CAST(replace(value, ':36500', ':90') AS BLOB)")
    before = kept(store)
    set_the_date(10 * YEAR)
    for keep_days, hours in [(None, 5), (1, 5), (None, 24 * 1000)]:
        async with host_on(store, keep_days):
            await hours_pass(hours)
        assert kept(store) == before


@pytest.mark.parametrize("stamped", [-30 * YEAR, 0, 10 * YEAR])
@pytest.mark.parametrize("later", [-30 * YEAR, 10 * YEAR])
async def test_a_run_is_kept_for_its_days_whatever_the_date(store, autojump_clock, stamped, later):
    def interventions():
        with offline.reader(store) as db:
            return len(queries.report(db, "").interventions)

    set_the_date(stamped)
    async with host_on(store, 3) as host:
        old = await host.runtime.run(MOVE)
        host.runtime.stop_all()
        await host.runtime.stop_verdict()
        host.runtime.resume()
        await hours_pass(24)
    set_the_date(later)
    async with host_on(store, 3) as host:
        new = await host.runtime.run(MOVE)
        await hours_pass(46)
        assert (kept(store), interventions()) == ([new.run_id, old.run_id], 2)
        assert "deleted" not in notices(host)
        await hours_pass(6)
        assert (kept(store), interventions()) == ([new.run_id], 0)
        assert f"more than 3 days old: 1 run (started {old.started_at})" in notices(host)
        assert 3 * DAY <= Starts(host).memory().seconds < 3 * DAY + 2 * HOUR


async def test_days_count_from_a_runs_end_and_a_quarantine_is_never_deleted(store, autojump_clock):
    robot = FakeRobot(go=Script(result_raises_after_s=0, work_s=60))
    hours = node("laps", "repeat", count=72, child=wait("lap", HOUR * 1000))
    laps = workflow(sequence(step("reach", "move.arm"), hours))
    async with host_on(store, 1, robot) as host:
        long = host.runtime.start(laps)
        await host.runtime.run(MOVE)
        await long.result()
        await hours_pass(22)
        assert kept(store) == [long.run_id]
        assert "the oldest events of 1 run" in notices(host)
        with offline.reader(store) as db:
            left = [entry for batch in queries.batches(db, 1) for entry in batch]
        assert b"run.started" in bytes(left[0][1])
        assert 2 * 24 <= len(left) < 2 * 36
        await hours_pass(5)
        assert kept(store) == []
    async with host_on(store, 1) as host:  # Its number is not that of a run which was old.
        new = await host.runtime.run(workflow(wait("w", 1)))
        await hours_pass(22)
    assert kept(store) == [new.run_id]
    assert "released base" in call("release", "base", "--store", store).stdout


@pytest.mark.parametrize(("boot", "days"), [("same", 2), ("another", 0)])
async def test_the_time_between_two_hosts_counts_only_within_one_boot(
    store, monkeypatch, autojump_clock, boot, days
):
    monkeypatch.setattr(age, "_boot_id", lambda: "same")
    set_the_date(-YEAR)
    async with host_on(store):
        await trio.sleep(1)
    set_the_date(0)
    monkeypatch.setattr(age, "_boot_id", lambda: boot)
    monkeypatch.setattr(age, "monotonic", lambda: time.monotonic() + 2 * DAY)
    async with host_on(store) as host:
        assert Starts(host).memory().seconds // DAY == days


@pytest.mark.parametrize("off_by", [-30 * YEAR, 10 * YEAR])
async def test_a_trace_is_kept_for_its_days_whatever_its_date(tmp_path, autojump_clock, off_by):
    def names():
        return sorted(path.name for path in tmp_path.glob("*.jsonl"))

    old, keepsake = "20200101T000000.000000Z-round-0123abcd.jsonl", "keepsake.jsonl"
    for name in (old, keepsake):
        (tmp_path / name).write_text("{}\n")
        os.utime(tmp_path / name, (time.time() + off_by,) * 2)
    parts = [lambda host: delete_old_traces(host, tmp_path, 2)]
    for left in ([old, keepsake], [keepsake]):
        async with host_on(None, parts=parts) as host:
            await hours_pass(30)
        assert names() == left
    assert f"more than 2 days old: 1 trace ({old})" in notices(host)
