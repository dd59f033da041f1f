"""The time and memory of a table of 10,000 rows, beside those of one of 1,000."""

import gc
import time
import tracemalloc

import trio

import roboarc
from roboarc.contracts.base import encode
from roboarc.robot.plugins import load_profile
from roboarc.tables.reading import read_table
from roboarc.tables.writing import output_table
from roboarc.workflow.files import parse_workflow
from tests.bench.report import compare
from tests.tables.racks import long_table, rack

WORKFLOW = parse_workflow(encode(rack()))
SPEC = WORKFLOW.inputs["tubes"]
ROUNDS = 5


def main():
    small, large = stages(1000), stages(10_000)
    for name in small:
        # Ten small ones take as long as a large one, so both meet as much noise.
        times = [(seconds(small[name], 10), seconds(large[name], 1)) for _ in range(ROUNDS)]
        few, many = (min(each) * 1e3 for each in zip(*times, strict=True))
        compare(f"{name} 10,000 rows, CPU", many, few, unit="ms", against="1,000", at_most=11)
        few, many = peak_mib(small[name]), peak_mib(large[name])
        compare(f"{name} 10,000 rows, peak", many, few, unit="MiB", against="1,000", at_most=11)


def stages(count):
    content = long_table(count).encode()
    items = read_table(content, "tubes", SPEC)
    return {
        "read": lambda: read_table(content, "tubes", SPEC),
        "run": lambda: trio.run(run_over, items),
        "write": lambda: output_table("done", SPEC, items, None),
    }


async def run_over(items):
    async with roboarc.open_runtime(load_profile("mock")) as runtime:
        result = await runtime.start(WORKFLOW, {"tubes": items}).result()
    assert result.output["done"] == items


def seconds(work, times):
    gc.collect()
    began = time.process_time()
    for _ in range(times):
        work()
    return (time.process_time() - began) / times


def peak_mib(work):
    gc.collect()
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 2**20
