"""The dashboard: from the key `c` to the robot's `request_cancel()`, and memory over a long day.

The installed command draws 200 by 50 cells in a pseudo-terminal. The host is a third process.
"""

import gc
import random
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
import trio

from roboarc.store.options import StoreOptions
from tests.bench.bench_store import STORED_RUNS, fill
from tests.bench.report import compare, note, percentile
from tests.bench.working_host import host, in_a_process, working_profile
from tests.helpers.served import serve_in_process
from tests.helpers.support import wait_until
from tests.helpers.terminal import terminal as open_terminal
from tests.helpers.workflows import document, group, sequence, step

PRESSES = 100
EVENTS_PER_S = 2000
STREAMS = 20
NODES = 999
EVENTS, WARM_EVENTS = 500_000, 100_000


def host_with_a_history(pipe, path):
    async def serve():
        async with serve_in_process(working_profile(pipe), store=StoreOptions(path=path)) as served:
            gc.freeze()  # As the command does.
            pipe.send(served.url)
            await trio.sleep_forever()

    trio.run(serve)


@contextmanager
def dashboard_on_a_host(target=host, *arguments):
    with in_a_process(target, *arguments) as (_, pipe):
        url = pipe.recv()
        with (
            httpx.Client(base_url=f"{url}/api/v1", trust_env=False, timeout=60) as http,
            open_terminal("tui", "--connect", url, columns=200, lines=50) as terminal,
        ):
            terminal.wait_for("● live")
            yield http, terminal, pipe


def large(**args):
    """Twenty nodes that report together, and then as many more as make 999."""
    streams = [step(f"stream-{n}", "work", **args) for n in range(STREAMS)]
    rest = [step(f"step-{n}", "work", reports=0) for n in range(NODES - STREAMS - 2)]
    return document(sequence(group("all", "parallel_all", *streams), *rest), version=2)


def start(http, body):
    return http.post("/runs", json=body).raise_for_status().json()["run_id"]


def press_c(body, http, terminal, cancels, pause_s, *, in_history=False):
    """Start a run, let it or the history fill the screen, and time its cancel in milliseconds."""
    seen = len(terminal.output)
    run_id = start(http, body)

    def selected():
        terminal.press("2g")  # The top of the runs.
        time.sleep(0.02)
        return f"run {run_id[4:10]}".encode() in terminal.output[seen:]

    wait_until(selected)
    if in_history:
        seen = len(terminal.output)
        terminal.press("h")
        wait_until(lambda: "→ older".encode() in terminal.output[seen:])
    time.sleep(pause_s)
    pressed = time.monotonic()
    terminal.press("c")
    canceled = None
    while canceled != run_id:  # The other streams of the run before.
        assert cancels.poll(30), "the cancel never arrived"
        canceled, at = cancels.recv()
    if in_history:
        terminal.press("h")
    return (at - pressed) * 1000


def idle():
    return document(step("one", "work"), version=2)


def compare_presses(what, rig, body, **options):
    """Press `c` in turn on an idle screen, and on one with this run."""
    quiet, busy = [], []
    pauses = random.Random(0)  # So that a press falls anywhere within a frame.
    for _ in range(PRESSES):
        quiet.append(press_c(idle(), *rig, pauses.uniform(0.15, 0.25)))
        busy.append(press_c(body, *rig, pauses.uniform(0.15, 0.25), **options))
    worst = (percentile(times, 0.99) for times in (busy, quiet))
    what = f"c to request_cancel(), p99, {what}"
    compare(what, *worst, unit="ms", against="an idle screen", at_most=2)
    usual, least = (percentile(times, 0.5) for times in (busy, quiet))
    note("the medians", f"{usual:.1f} ms; an idle screen: {least:.1f} ms ({PRESSES} presses each)")


def cancel_latency():
    with dashboard_on_a_host() as rig:
        what = f"{NODES} nodes and {EVENTS_PER_S:,} events/s"
        compare_presses(what, rig, large(rate=EVENTS_PER_S / STREAMS))


def cancel_latency_in_the_history():
    with tempfile.TemporaryDirectory() as folder:
        trio.run(fill, path := Path(folder, "robot.db"))
        with dashboard_on_a_host(host_with_a_history, path) as rig:
            compare_presses(f"in a history of {STORED_RUNS:,} runs", rig, idle(), in_history=True)


def memory():
    body, sent, sizes = large(rate=10**6, reports=100), 0, []
    with dashboard_on_a_host() as (http, terminal, _):
        for goal in (WARM_EVENTS, EVENTS):
            while sent < goal:
                path = f"/runs/{start(http, body)}"
                wait_until(lambda path=path: http.get(path).json()["done"])
                sent += http.get(path).json()["last_seq"]
            shown = f"{sent:,} events".encode()  # The screen's emulator would take minutes.
            wait_until(lambda shown=shown: shown in terminal.output[-100_000:], patience_s=300)
            sizes.append((sent, psutil.Process(terminal.process.pid).memory_info().rss / 2**20))
    (few, warm), (many, last) = sizes
    what = f"memory after {many:,} events"
    compare(what, last, warm, unit="MiB", against=f"after {few:,}", at_most=1.1)


def main():
    cancel_latency()
    cancel_latency_in_the_history()
    memory()
