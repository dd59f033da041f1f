"""Senses: how soon a reading stops the robot, and what a hundred fast ones cost the tick."""

import time
from contextlib import asynccontextmanager
from functools import partial
from itertools import count

import psutil
import trio
from msgspec.structs import replace

import roboarc
from roboarc import Interlock, Sense, ValueSpec
from roboarc.engine.options import EngineOptions
from roboarc_profiles import mock
from tests.bench import lateness
from tests.bench.bench_runtime import Goal
from tests.bench.report import compare, percentile
from tests.bench.working_host import in_a_process
from tests.helpers.fake_robot import capability, profile_with
from tests.helpers.served import serve_in_process
from tests.helpers.workflows import step, wait, workflow
from tests.senses.robots import DOOR_SHUT, SENSES, guard

NAMES = [f"s{number}" for number in range(100)]
PERIOD_S = 0.01


async def stop_latency(samples=2000):
    """The three ways take turns, so that each meets the same noise."""
    sites = []

    async def start(args, context):
        return goal

    def open_robot(site):
        sites.append(site)
        return plain.open(site)

    plain = profile_with({capability("move", ["base"]): roboarc.from_invocation(start)})
    charged = Interlock("charged", {"field": "battery", "op": "gt", "value": 20})
    profile = replace(plain, open=open_robot, senses=SENSES, interlocks=[charged])
    move = workflow(guard("shut", DOOR_SHUT, step("move", "move")), version=3)
    ways = {
        "Run.cancel()": lambda run: run.cancel(),
        "a guard": lambda run: sites[0].sense(door_open=True),
        "an interlock": lambda run: sites[0].sense(battery=5),
    }
    times = {way: [] for way in ways}
    async with roboarc.open_runtime(profile) as runtime:
        for way in [*ways] * samples:
            sites[0].sense(door_open=False, battery=80)
            runtime.resume()
            goal, run = Goal(), runtime.start(move)
            await trio.sleep(0.001)
            began = time.perf_counter()
            ways[way](run)
            await run.result()
            if goal.asked.is_set():  # On a busy machine the stop can precede the start.
                times[way].append((goal.asked_at - began) * 1e6)
    baseline = percentile(times.pop("Run.cancel()"), 0.99)
    for way, taken in times.items():
        what, ours = f"site.sense to request_cancel(), p99, by {way}", percentile(taken, 0.99)
        compare(what, ours, baseline, unit="µs", against="Run.cancel()", at_most=1.5)


def sensing_host(pipe):
    """Every reading differs from the last, and a guard watches ten of the senses."""

    async def report(site):
        for number in count(1):
            await trio.sleep(PERIOD_S - trio.current_time() % PERIOD_S)
            site.sense(**dict.fromkeys(NAMES, number))

    @asynccontextmanager
    async def open_robot(site):
        async with mock.PROFILE.open(site) as robot, trio.open_nursery() as nursery:
            site.sense(**dict.fromkeys(NAMES, 0))
            nursery.start_soon(report, site)
            yield robot

    async def serve():
        senses = {**mock.PROFILE.senses, **dict.fromkeys(NAMES, Sense(ValueSpec("number"), 2000))}
        profile = replace(mock.PROFILE, open=open_robot, senses=senses)
        watched = {"all": [{"field": name, "op": "ge", "value": 0} for name in NAMES[:10]]}
        async with serve_in_process(profile, engine=EngineOptions()) as served:
            run = served.host.runtime.start(workflow(guard("g", watched, wait("w", 600_000)), 3))
            pipe.send(served.url)
            raise AssertionError(await run.result())

    trio.run(serve)


def main():
    trio.run(stop_latency)
    with in_a_process(sensing_host) as (process, pipe):
        measure, sizes = partial(trio.run, lateness.of_the_engine, pipe.recv()), []
        for _ in range(2):
            lateness.judge("with 100 senses at 100 Hz", measure, seconds=30)
            sizes.append(psutil.Process(process.pid).memory_info().rss / 2**20)
    compare("memory after a minute", *sizes[::-1], unit="MiB", against="half of it", at_most=1.1)
