"""What checkpoints cost: making way for an urgent run, commits, and taking up a long run."""

import gc
import random
import shutil
import sqlite3
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import trio

import roboarc
from roboarc import CapabilityResult
from roboarc.store.options import StoreOptions
from tests.bench.bench_runtime import medians
from tests.bench.bench_service import Poster
from tests.bench.report import compare, note, percentile
from tests.bench.working_host import Work, in_a_process
from tests.helpers.fake_robot import capability, profile_with
from tests.helpers.served import serve_in_process
from tests.helpers.workflows import (
    document,
    for_each,
    group,
    list_of,
    node,
    sequence,
    step,
    workflow,
)

SAMPLES = 1000
COUNTED_LAPS = 1000
HERE, DRIVE = node("here", "checkpoint"), step("drive", "move.base")
ROUND = {"root": sequence(HERE, DRIVE)}
URGENT = {"root": step("errand", "move.base"), "priority": 10}


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        trio.run(making_way_in_python)
        making_way_over_http("over HTTP", None)
        making_way_over_http("over HTTP, with a store", folder / "way.db")
        commits(folder)
        taking_up(folder)


def robot(handler):
    return profile_with({capability("move.base", ["base"]): handler})


# Making way


def telling_robot(pipe):
    """It sends the time of each call, and of each cancel. Only a cancel ends a `drive`."""

    async def start(args, context):
        pipe.send((context.node_id, time.monotonic()))
        return Work({"rate": 0, "reports": int(context.node_id == "drive")}, context, pipe)

    return robot(roboarc.from_invocation(start))


def judge(door, pairs):
    idle, busy = ([seconds * 1000 for seconds in each] for each in zip(*pairs, strict=True))
    what, against = f"an urgent start {door}, to request_cancel()", "to its own call when idle"
    p99s = percentile(busy, 0.99), percentile(idle, 0.99)
    compare(f"{what}, p99", *p99s, unit="ms", against=against, at_most=2)
    note("the medians", f"{percentile(busy, 0.5):.3g} ms; idle: {percentile(idle, 0.5):.3g} ms")


async def making_way_in_python():
    async def start_urgently(first_heard):
        await trio.sleep(0.002)
        sent = time.monotonic()
        run = runtime.start(urgent)
        assert (await run.result()).state == "succeeded"
        which, at = await heard.receive()
        assert which == first_heard
        return at - sent

    (tell, heard), pairs = trio.open_memory_channel(9), []
    routine, urgent = workflow(**ROUND), workflow(**URGENT)
    profile = telling_robot(SimpleNamespace(send=tell.send_nowait))
    async with roboarc.open_runtime(profile) as runtime:
        for _ in range(SAMPLES):
            idle = await start_urgently("errand")
            run = runtime.start(routine)
            await heard.receive()
            pairs.append((idle, await start_urgently(run.run_id)))
            assert [(await heard.receive())[0] for _ in range(2)] == ["errand", "drive"]
            run.cancel()
            await heard.receive()
            await run.result()
    judge("in Python", pairs)


def host(pipe, store):
    async def serve():
        async with serve_in_process(telling_robot(pipe), store=StoreOptions(path=store)) as served:
            pipe.send(served.url)
            await trio.sleep_forever()

    trio.run(serve)


def making_way_over_http(door, store):
    def start_urgently(first_heard):
        time.sleep(pauses.uniform(0.005, 0.015))
        sent = time.monotonic()
        poster.post("/runs", urgent)
        which, at = heard.recv()
        assert which == first_heard
        return at - sent

    pauses, pairs, urgent = random.Random(0), [], document(**URGENT)
    with in_a_process(host, store) as (_, heard):
        poster = Poster(heard.recv())
        for _ in range(SAMPLES):
            idle = start_urgently("errand")
            run_id = poster.post("/runs", document(**ROUND))["run_id"]
            heard.recv()
            pairs.append((idle, start_urgently(run_id)))
            assert [heard.recv()[0] for _ in range(2)] == ["errand", "drive"]
            while poster.post(f"/runs/{run_id}/cancel")["state"] != "canceled":
                time.sleep(0.001)
            heard.recv()
    judge(door, pairs)


# Commits


async def commits_of(store, *lap):
    """Count them as SQLite executes them, from a run's first call to its last."""

    def connect(*arguments, really=sqlite3.connect, **options):
        db = really(*arguments, **options)
        db.set_trace_callback(lambda sql: sql == "COMMIT" and committed.append(sql))
        return db

    async def count(args, context):
        at_each_call.append(len(committed))
        return CapabilityResult.success()

    committed, at_each_call = [], []
    laps = node("laps", "repeat", count=COUNTED_LAPS, child=group("lap", "sequence", *lap))
    with patch("sqlite3.connect", connect):
        async with roboarc.open_runtime(robot(count), store=store) as runtime:
            assert (
                await runtime.run(workflow(sequence(URGENT["root"], laps)))
            ).state == "succeeded"
    return at_each_call[-1] - at_each_call[0]


def commits(folder):
    ours = trio.run(commits_of, folder / "with.db", HERE, DRIVE)
    plain = trio.run(commits_of, folder / "without.db", DRIVE)
    what = f"{COUNTED_LAPS:,} laps of a checkpoint and a step"
    compare(what, ours, plain, unit="commits", against="of the step alone", at_most=1)


# Taking up


def host_to_kill(pipe, store, last_lap):
    """It says which run has come to its last lap, and stays there."""

    async def drive(args, context):
        if next(laps) == last_lap:
            pipe.send(context.run_id)
            await trio.sleep_forever()
        return CapabilityResult.success()

    async def run():
        async with roboarc.open_runtime(robot(drive), store=store) as runtime:
            await runtime.run(mission, {"rooms": [f"room {lap}" for lap in range(last_lap)]})

    laps = iter(range(1, last_lap + 1))
    loop = for_each("all", "inputs.rooms", "room", group("lap", "sequence", HERE, DRIVE), "room")
    mission = workflow(loop, inputs={"rooms": list_of("string")}, outputs={"seen": "all.collected"})
    trio.run(run)


def killed_in(folder, lap):
    """Return a function that takes up the same crashed run each time, and measures that."""
    used, kept = folder / f"used-{lap}", folder / f"kept-{lap}"
    used.mkdir()
    with in_a_process(host_to_kill, used / "store.db", lap) as (_, pipe):
        run_id = pipe.recv()
    shutil.copytree(used, kept)

    async def take_up(meter):
        async def drive(args, context):
            readings.append(meter())
            return CapabilityResult.success()

        shutil.copytree(kept, used, dirs_exist_ok=True)
        gc.collect()
        readings = [meter()]
        async with roboarc.open_runtime(robot(drive), store=used / "store.db") as runtime:
            runtime.release("base")
            runtime.resume()
            result = await (await runtime.resubmit(run_id, remaining=True)).result()
        assert len(result.output["seen"]) == lap
        before, after = readings
        return after - before

    return partial(trio.run, take_up)


def peak_mib(take_up):
    tracemalloc.start()
    try:
        return take_up(lambda: tracemalloc.get_traced_memory()[1] / 2**20)
    finally:
        tracemalloc.stop()


def taking_up(folder):
    both = [killed_in(folder, lap) for lap in (10_000, 1000)]
    what, against = "take up a run that was killed in lap 10,000", "in lap 1,000"
    times = medians(*(partial(each, time.perf_counter) for each in both))
    compare(f"time to {what}", *times, unit="s", against=against, at_most=11)
    compare(f"peak memory to {what}", *map(peak_mib, both), unit="MiB", against=against, at_most=11)
