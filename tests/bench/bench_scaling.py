"""Ten times the usual size must cost ten times as much. The target of 11 leaves room for noise."""

import statistics
import tempfile
import time
from pathlib import Path

import psutil
import trio

import roboarc
from roboarc.engine.rule_files import load_rules
from tests.bench.readers import follow
from tests.bench.report import compare
from tests.engine.helpers import ManualEngine
from tests.helpers.served import serve_process
from tests.helpers.workflows import chatter, node, one_step, one_step_json, step, workflow


def cpu_of(work):
    async def measure():
        async with roboarc.open_runtime() as runtime:
            began = time.process_time()
            await work(runtime)
            return time.process_time() - began

    return trio.run(measure)


def runs_in_turn(count):
    async def work(runtime):
        for _ in range(count):
            await runtime.run(short)

    short = one_step(version=1)
    return cpu_of(work)


def runs_queueing_for_one_resource(count):
    async def work(runtime):
        for _ in range(count):
            runtime.start(move)
        await runtime.idle()

    move = one_step("demo.move", duration_ms=0, version=1)
    return cpu_of(work)


def events_in_one_run(count):
    async def work(runtime):
        run = runtime.start(workflow(loop, version=2))
        assert len([None async for _ in run.stream()]) > count

    loop = node("loop", "repeat", count=count // 2, child=step("it", "demo.instant_success"))
    return cpu_of(work)


def rules(count):
    when = 'when = {{ field = "rms", op = "gt", value = {0} }}'
    rule = f'[[react]]\nid = "r{{0}}"\n{when}\nrun = "thoughtful"\n'
    with tempfile.NamedTemporaryFile("w") as file:
        print(*map(rule.format, range(count)), file=file, sep="", flush=True)
        began = time.process_time()
        ManualEngine(load_rules(Path(file.name), None)).run(10, rms=count / 2)
    return time.process_time() - began


def readers(count):
    with serve_process() as server:
        server.result(server.start(one_step_json(version=1)))
        server.result(run_id := server.start(chatter(2000, version=2)))
        host = psutil.Process(server.process.pid)
        began = sum(host.cpu_times()[:2])
        assert sum(1 for _ in follow(server.url, f"/runs/{run_id}/events", count)) == count * 4004
        return sum(host.cpu_times()[:2]) - began


def main():
    sizes = {
        runs_in_turn: 1000,
        runs_queueing_for_one_resource: 10,
        events_in_one_run: 4000,
        rules: 100,
        readers: 10,
    }
    for cost, usual in sizes.items():
        rounds = [(cost(usual) * 1000, cost(usual * 10) * 1000) for _ in range(5)]
        small, large = map(statistics.median, zip(*rounds, strict=True))
        what = f"CPU for {usual * 10:,} {cost.__name__.replace('_', ' ')}"
        compare(what, large, small, unit="ms", against=f"for {usual:,}", at_most=11)
