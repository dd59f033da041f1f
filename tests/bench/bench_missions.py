"""What version 3 costs: a node, a lap, and ten times the items or the calls."""

import gc
import time
import tracemalloc

import trio

import roboarc
from tests.bench.bench_runtime import LEAVES, cpu_of_runs, medians
from tests.bench.report import compare, note
from tests.helpers.workflows import calling, for_each, list_of, sequence, step, workflow

ECHO = "demo.instant_success"


def items(count, *, bound=True):
    """With `bound`, each lap takes its item and has its output collected."""
    child = step("echo", ECHO, bind={"value": "item"} if bound else None)
    loop = for_each("each", "inputs.all", "item", child, "echo.value" if bound else None)
    given = {"all": [f"item {number}" for number in range(count)]}
    return workflow(loop, 3, inputs={"all": list_of("string")}), given


def calls(count):
    echo = step("echo", ECHO, bind={"value": "inputs.text"})
    called = {"inputs": {"text": {"type": "string"}}, "outputs": {"text": "echo.value"}}
    each = (calling(f"c{number}", echo, args={"text": "x"}, **called) for number in range(count))
    return workflow(sequence(*each), 3), {}


def cost(work, meter):
    """From `start`, which validates, to the result."""

    async def run():
        async with roboarc.open_runtime() as runtime:
            gc.collect()
            began = meter()
            assert (await runtime.run(*work)).state == "succeeded"
            return meter() - began

    return trio.run(run)


def cpu_s(work):
    return cost(work, time.process_time)


def peak_bytes(work):
    def peak_since_last_asked():
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        tracemalloc.start()
        return peak

    try:
        return cost(work, peak_since_last_asked)
    finally:
        tracemalloc.stop()


def main():
    first, third, lap, bound_lap = (
        seconds / LEAVES * 1e6
        for seconds in medians(
            lambda: cpu_of_runs(LEAVES),
            lambda: cpu_of_runs(LEAVES, version=3),
            lambda: cpu_s(items(LEAVES, bound=False)),
            lambda: cpu_s(items(LEAVES)),
        )
    )
    for what, ours in (("version 3 node", third), ("lap of for_each", lap)):
        compare(f"CPU per {what}", ours, first, unit="µs", against="version 1 node", at_most=1.2)
    note("a lap that binds its item and collects", f"{bound_lap:.1f} µs, {bound_lap / first:.2f}×")

    for make, usual in ((items, 500), (calls, 99)):
        scaling(make, usual)


def scaling(make, usual):
    what, against = f"{usual * 10:,} {make.__name__}", f"for {usual:,}"
    small, large = medians(lambda: cpu_s(make(usual)) * 1e3, lambda: cpu_s(make(usual * 10)) * 1e3)
    compare(f"CPU for {what}", large, small, unit="ms", against=against, at_most=11)
    small, large = (peak_bytes(make(count)) / 2**20 for count in (usual, usual * 10))
    compare(f"peak memory for {what}", large, small, unit="MiB", against=against, at_most=11)
