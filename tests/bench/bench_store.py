"""What the store costs: a step, a cancel, a start and a report; and what a long queue costs."""

import sqlite3
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import trio

import roboarc
from roboarc import CapabilityResult
from roboarc.store import offline
from roboarc.store.queries import report
from tests.bench import lateness
from tests.bench.bench_runtime import Goal, medians
from tests.bench.report import compare, note
from tests.helpers.fake_robot import capability, profile_with
from tests.helpers.served import serve_process
from tests.helpers.support import ROBOARC
from tests.helpers.workflows import node, one_step_json, step, workflow

STEPS = 100
STORED_RUNS = 100_000
QUEUED = 1000
MOVE = workflow(step("move", "move"), version=2)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        a_step(folder)
        a_cancel(folder)
        a_long_history(folder)
        a_long_queue(folder)


def robot(handler):
    return profile_with({capability("move", ["base"]): handler})


async def arrive(args, context):
    return CapabilityResult.success()


async def seconds_per_step(store):
    steps = workflow(node("loop", "repeat", count=STEPS, child=step("move", "move")), version=2)
    async with roboarc.open_runtime(robot(arrive), store=store) as runtime:
        began = time.perf_counter()
        assert (await runtime.run(steps)).state == "succeeded"
        return (time.perf_counter() - began) / STEPS


def seconds_per_commit(path):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            " CREATE TABLE IF NOT EXISTS notes (text)"
        )
        began = time.perf_counter()
        for number in range(STEPS):
            with db:
                db.execute("INSERT INTO notes VALUES (?)", [f"step {number} may be moving"])
        return (time.perf_counter() - began) / STEPS


def a_step(folder):
    stored, plain, bare = medians(
        lambda: trio.run(seconds_per_step, folder / "steps.db") * 1e3,
        lambda: trio.run(seconds_per_step, None) * 1e3,
        lambda: seconds_per_commit(folder / "bare.db") * 1e3,
    )
    against = "a bare durable commit"
    compare("added to a step", stored - plain, bare, unit="ms", against=against, at_most=1.5)
    # A slow disk flatters that ratio, and leaves this as it is.
    note("of that, beyond the commit itself", f"{stored - plain - bare:.2f} ms")


async def seconds_per_cancel(store):
    async def start(args, context):
        called.set()
        return goal

    times = []
    async with roboarc.open_runtime(robot(roboarc.from_invocation(start)), store=store) as runtime:
        for _ in range(30):
            goal, called, run = Goal(), trio.Event(), runtime.start(MOVE)
            await called.wait()
            await trio.sleep(0.003)
            began = time.perf_counter()
            run.cancel()
            await run.result()
            times.append(goal.asked_at - began)
    return statistics.median(times)


def a_cancel(folder):
    stored, plain = medians(
        lambda: trio.run(seconds_per_cancel, folder / "cancels.db") * 1e6,
        lambda: trio.run(seconds_per_cancel, None) * 1e6,
    )
    what = "cancel() to request_cancel(), median"
    # The tenth is for noise: two medians of the same thing differ by that much.
    compare(what, stored, plain, unit="µs", against="with no store", at_most=1.1)


async def fill(store, count=STORED_RUNS):
    """A hundred real runs of five workflows, a tenth of them failed, are copied back in time."""
    async with roboarc.open_runtime(store=store) as runtime:
        for number in range(100):
            root = (
                step("echo", "demo.instant_success")
                if number % 10
                else node("no", "fail", reason="shut")
            )
            await runtime.run(workflow(root, 3, id=f"round-{number % 5}"))
    with closing(sqlite3.connect(store)) as db, db:
        for shift in range(100, count, 100):
            for table, key in (("runs", "number"), ("entries", "run"), ("failures", "run")):
                changed = {key: f"{key} + {shift}", "run_id": f"run_id || '-{shift}'"}
                changed["finished_at"] = (
                    f"strftime('%Y-%m-%dT%H:%M:%f000Z', finished_at, '-{shift} minutes')"
                )
                columns = [column[1] for column in db.execute(f"PRAGMA table_info({table})")]
                copy = ", ".join(changed.get(column, column) for column in columns)
                db.execute(f"INSERT INTO {table} SELECT {copy} FROM {table} WHERE {key} <= 100")


def seconds_to_start(store):
    command = [ROBOARC, "serve", "--port=0", f"--store={store}"]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as host:
        assert host.stdout.readline()
        took = time.perf_counter() - began
        host.terminate()
    return took


def seconds_to_ask(store, question):
    began = time.perf_counter()
    with offline.reader(store) as db:
        question(db)
    return time.perf_counter() - began


def a_long_history(folder):
    trio.run(fill, full := folder / "full.db")
    what = f"{STORED_RUNS:,} stored runs"
    note(what, f"{full.stat().st_size / 2**20:.0f} MiB")
    ours, empty = medians(lambda: seconds_to_start(full), lambda: seconds_to_start(folder / "0.db"))
    compare(f"start-up, {what}", ours, empty, unit="s", against="an empty store", at_most=1.2)
    ours, scan = medians(
        lambda: seconds_to_ask(full, partial(report, since="2000")) * 1e3,
        lambda: seconds_to_ask(full, lambda db: db.execute("SELECT * FROM runs").fetchall()) * 1e3,
    )
    compare(f"report, {what}", ours, scan, unit="ms", against="reading each run's row", at_most=2)


def a_long_queue(folder):
    """Each mission moves for 100 ms, so that the queue is served ten times a second."""
    with serve_process("--store", folder / "queue.db", "--alive") as host:
        first = host.start(
            one_step_json("demo.move", duration_ms=600_000, stop_ms=0, version=1), queue=True
        )
        for _ in range(QUEUED):
            mission = one_step_json("demo.move", duration_ms=100, version=1)
            host.http.post("/runs?queue=true", json=mission).raise_for_status()
        host.http.post(f"/runs/{first}/cancel")
        measure = partial(trio.run, lateness.of_the_engine, host.url)
        lateness.judge(f"with {QUEUED:,} queued missions and a store", measure, seconds=15)
