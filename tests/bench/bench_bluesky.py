"""A step, and an abort from another thread, beside Bluesky's RunEngine."""

import statistics
import subprocess
import time
from pathlib import Path

import trio

import roboarc
from tests.bench.bench_runtime import LEAVES, Goal, cpu_of_runs, medians
from tests.bench.report import compare, percentile
from tests.helpers.fake_robot import capability, profile_with
from tests.helpers.support import ROOT
from tests.helpers.workflows import step, workflow

PEER = [ROOT / "build/bluesky/bin/python", Path(__file__).with_name("bluesky_peer.py")]
ABORTS = 500


def main():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(PEER, text=True, **pipes) as peer:

        def ask(job, size=1):
            print(job, size, file=peer.stdin, flush=True)
            return float(peer.stdout.readline())

        ours, theirs = medians(lambda: cpu_of_runs(LEAVES) / LEAVES, lambda: ask("step", LEAVES))
        compare("CPU per step", ours * 1e6, theirs * 1e6, unit="µs", against="Bluesky", at_most=1)
        times = trio.run(aborts, lambda: ask("abort"))
    for name, figure in {"median": statistics.median, "p99": lambda t: percentile(t, 0.99)}.items():
        ours, theirs = (figure(each) * 1e3 for each in times)
        what = f"from another thread's abort to the device's stop, {name}"
        compare(what, ours, theirs, unit="ms", against="Bluesky", at_most=1)


async def aborts(abort_of_theirs):
    async def start(args, context):
        started.set()
        return goal

    def abort():
        time.sleep(0.002)
        asked = time.perf_counter()
        trio.from_thread.run_sync(run.cancel)
        return asked

    profile = profile_with({capability("move", ["base"]): roboarc.from_invocation(start)})
    ours, theirs = [], []
    async with roboarc.open_runtime(profile) as runtime:
        for _ in range(ABORTS):
            goal, started = Goal(), trio.Event()
            run = runtime.start(workflow(step("move", "move"), version=2))
            await started.wait()
            asked = await trio.to_thread.run_sync(abort)
            assert (await run.result()).state == "canceled"
            ours.append(goal.asked_at - asked)
            theirs.append(abort_of_theirs())
    return ours, theirs
