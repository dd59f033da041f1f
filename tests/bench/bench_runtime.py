"""The cost of a node, of a cancel, of a whole process, and of a rehearsal."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

import py_trees
import trio

import roboarc
from roboarc import CapabilityResult, Disposition
from tests.bench.report import compare, note, percentile
from tests.helpers.fake_robot import capability, profile_with
from tests.helpers.support import ROBOARC
from tests.helpers.workflows import ensure, group, save, sequence, step, wait, workflow

LEAVES = 999
ROUNDS = 21
BARE_PROCESS = [
    sys.executable,
    "-c",
    "import trio, msgspec, click, importlib.metadata;"
    "importlib.metadata.entry_points(group='roboarc.profiles')",
]


def main():
    cost_per_node()
    trio.run(cancel_latency)
    with tempfile.TemporaryDirectory() as folder:
        piped_node(Path(folder))
        whole_process(Path(folder))
        virtual_time(Path(folder))


def instant_steps(count):
    return sequence(*(step(f"n{number}", "demo.instant_success") for number in range(count)))


def cpu_of_runs(count, version=1):
    """From `start`, which validates, to the result."""
    steps = workflow(instant_steps(count), version)

    async def run():
        async with roboarc.open_runtime() as runtime:
            began = time.process_time()
            assert (await runtime.run(steps)).state == "succeeded"
            return time.process_time() - began

    return trio.run(run)


class JsonEvents(py_trees.visitors.VisitorBase):
    def __init__(self):
        super().__init__()
        self.lines = []

    def run(self, behaviour):
        event = {
            "event_id": str(uuid.uuid4()),
            "seq": len(self.lines) + 1,
            "node_id": behaviour.name,
            "type": "node.finished",
            "occurred_at": datetime.now(UTC).isoformat(),
            "data": {"state": behaviour.status.value},
        }
        self.lines.append(json.dumps(event))


def cpu_of_py_trees():
    leaves = [py_trees.behaviours.Success(f"n{number}") for number in range(LEAVES)]
    tree = py_trees.trees.BehaviourTree(py_trees.composites.Sequence("root", True, leaves))
    tree.visitors.append(JsonEvents())
    began = time.process_time()
    tree.tick()
    return time.process_time() - began


def medians(*measures):
    """Taken in turn, so that each sees the same machine."""
    rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def cost_per_node():
    ours, theirs, tenth, as_version_2 = medians(
        lambda: cpu_of_runs(LEAVES) / LEAVES * 1e6,
        lambda: cpu_of_py_trees() / LEAVES * 1e6,
        lambda: cpu_of_runs(LEAVES // 10) / (LEAVES // 10) * 1e6,
        lambda: cpu_of_runs(LEAVES, version=2) / LEAVES * 1e6,
    )
    compare("CPU per instant node", ours, theirs, unit="µs", against="py_trees", at_most=3.5)
    note("the same with 99 nodes", f"{tenth:.1f} µs")
    note("the same in a version 2 file", f"{as_version_2:.1f} µs")


class Goal:
    def __init__(self):
        self.asked = trio.Event()

    async def result(self):
        await self.asked.wait()
        return CapabilityResult.canceled()

    async def request_cancel(self):
        self.asked_at = time.perf_counter()
        self.asked.set()
        return Disposition.ACCEPTED

    async def detach(self):
        pass


async def cancel_latency(samples=3000):
    async def start(args, context):
        return goal

    async def wake_up():
        await goal.asked.wait()
        goal.asked_at = time.perf_counter()

    profile = profile_with({capability("move", ["base"]): roboarc.from_invocation(start)})
    move, cancels, wake_ups = workflow(step("move", "move"), version=2), [], []
    async with roboarc.open_runtime(profile) as runtime:
        for _ in range(samples):
            goal, run = Goal(), runtime.start(move)
            await trio.sleep(0.001)
            began = time.perf_counter()
            run.cancel()
            assert (await run.result()).state == "canceled"
            if goal.asked.is_set():  # On a busy machine the cancel can precede the start.
                cancels.append(goal.asked_at - began)

            goal = Goal()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(wake_up)
                await trio.sleep(0.001)
                began = time.perf_counter()
                goal.asked.set()
            wake_ups.append(goal.asked_at - began)
    ours, bare = (percentile(times, 0.99) * 1e6 for times in (cancels, wake_ups))
    what = "cancel() to request_cancel(), p99"
    compare(what, ours, bare, unit="µs", against="a bare wake-up", at_most=10)


def seconds_of(command):
    began = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def cpu_of_process(command):
    """Its events go through a real pipe."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, stdout=subprocess.PIPE, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def piped_node(folder):
    """All that a node adds to the command: reading it, checking it, running it and printing it."""
    (folder / "one").mkdir()
    many = [ROBOARC, "run", save(folder, instant_steps(LEAVES), version=1)]
    one = [ROBOARC, "run", save(folder / "one", instant_steps(1), version=1)]
    ours, theirs = medians(
        lambda: (cpu_of_process(many) - cpu_of_process(one)) / (LEAVES - 1) * 1e6,
        lambda: cpu_of_py_trees() / LEAVES * 1e6,
    )
    compare(
        "a node of roboarc run, piped", ours, theirs, unit="µs", against="py_trees", at_most=4.5
    )


def peak_mb_of(command):
    # A child inherits its parent's peak, so a small go-between starts it.
    go_between = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(subprocess.check_output([sys.executable, "-S", "-c", go_between, *command])) / 1024


def whole_process(folder):
    run = [ROBOARC, "run", save(folder, instant_steps(1)["children"][0], version=1)]
    ours, bare = medians(lambda: seconds_of(run) * 1000, lambda: seconds_of(BARE_PROCESS) * 1000)
    compare("roboarc run, one node", ours, bare, unit="ms", against="imports alone", at_most=1.3)
    save(folder, instant_steps(LEAVES), version=1)
    ours, bare = peak_mb_of(run), peak_mb_of(BARE_PROCESS)
    compare("peak memory, 999 nodes", ours, bare, unit="MB", against="imports alone", at_most=1.5)


def virtual_time(folder):
    seconds = seconds_of([ROBOARC, "simulate", save(folder, wait("hour", 3_600_000), version=2)])
    compare("simulate an hour's wait", seconds, 1, unit="s", against="the limit", at_most=1)

    def errand(number):
        ways = (step(f"{way}{number}", "demo.move") for way in ("ahead", "around"))
        either = group(f"either{number}", "fallback", *ways)
        return ensure(f"errand{number}", either, step(f"dock{number}", "demo.move"))

    shapes = {
        "in a sequence": sequence(*(step(f"n{number}", "demo.move") for number in range(99))),
        "with fallbacks and cleanups": sequence(*map(errand, range(20))),
    }
    for shape, root in shapes.items():
        seconds = seconds_of([ROBOARC, "rehearse", save(folder, root, version=2)])
        compare(f"rehearse 100 nodes {shape}", seconds, 5, unit="s", against="the limit", at_most=1)
