"""`python -m tests.soak.soak_host [SECONDS]`: one host with everything on, while things go wrong.

It has the engine, the bus, a store, traces, a dashboard, the page, 100 readers of the whole log
and one that has stalled. The broker freezes and dies, both disks fill, and at the end the host is
killed and started again. The disks are real and small, which takes a Linux mount namespace.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx
import psutil
import trio
from playwright.sync_api import expect

from roboarc.client import Client
from tests.bench import lateness
from tests.bench.report import compare, note
from tests.bench.working_host import in_a_process
from tests.helpers.mosquitto import Broker
from tests.helpers.served import serve_process, stalled_reader
from tests.helpers.support import ROOT
from tests.helpers.terminal import terminal
from tests.helpers.workflows import one_step_json
from tests.page.browser import button, chromium, visit
from tests.soak.traffic import MISSION, Traffic
from tests.soak.witness import READERS, read_the_log

LONGEST_EXIT_S = 10


@contextmanager
def small_disk(path, size):
    path.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "none", path], check=True)
    try:
        yield path
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


def fill(ballast):
    with suppress(OSError), ballast.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(2**20))


def watch_the_page(pipe, url):
    with chromium() as browser, visit(browser, url) as page:
        expect(page.locator("#banners")).not_to_contain_text("STALE")
        pipe.send("open")
        pipe.recv()
        expect(button(page, "Resume")).to_be_visible()
        pipe.send(page.locator("#banners").inner_text())


async def soak(url, traffic, mishaps, seconds):
    async def break_things():
        began = trio.current_time()
        for share, happen in mishaps.items():
            await trio.sleep_until(began + share * seconds)
            await trio.to_thread.run_sync(happen)

    async with Client(url, name="soak") as client, trio.open_nursery() as nursery:
        nursery.start_soon(traffic.go_on, client)
        nursery.start_soon(break_things)
        lateness_ms = await lateness.of_the_engine(url, seconds)
        nursery.cancel_scope.cancel()
    return lateness_ms


async def start_each_mission_again(url, keys):
    async with Client(url, name="soak") as client:
        return {key: (await client.start(MISSION, idempotency_key=key)).run_id for key in keys}


def kill_in_mid_move(server):
    """Returns the run that was moving, and one that was queued behind it."""
    far = one_step_json("demo.move", duration_ms=600_000, version=1)
    moving, queued = (server.http.post("/runs?queue=1", json=far).json()["run_id"] for _ in "ab")
    while "capability.progress" not in server.http.get(f"/runs/{moving}/events").text:
        for waiting in server.http.get("/runs?state=paused").json()["runs"]:
            server.http.post(f"/runs/{waiting['run_id']}/continue")
        time.sleep(0.2)
    server.process.kill()
    server.process.wait()
    return moving, queued


def check_the_successor(server, traffic, witness, moving, queued):
    def state(run_id):
        return server.http.get(f"/runs/{run_id}").json().get("state")

    board = server.http.get("/resources").json()
    barred = [each["name"] for each in board["resources"] if each["quarantine"]]
    again = trio.run(start_each_mission_again, server.url, traffic.missions)
    return {
        "after kill -9: latched, and the base quarantined": board["stopped"] and "base" in barred,
        "one run interrupted, one paused": (state(moving), state(queued)) == ("failed", "paused"),
        "every accepted run is known": all(map(state, traffic.started)),
        "each ended as the readers saw": all(state(r) == s for r, s in witness.endings.items()),
        "no key starts a second run": again == traffic.missions,
    }


def main(seconds=300):
    traffic, memory = Traffic(), []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        traces = stack.enter_context(small_disk(folder / "traces", "1m"))
        disk = stack.enter_context(small_disk(folder / "store", "256m"))
        broker = stack.enter_context(Broker(folder))
        flags = ("--alive", "--rules", ROOT / "examples/rules/front-desk.toml")
        flags += ("--keep-runs", 200, "--cleanup-ms", 1000, "--store", disk / "robot.db")
        serve = partial(serve_process, *flags, env={"REACHY_MQTT_URL": broker.url})
        server = stack.enter_context(serve("--trace-dir", traces))
        url, process = server.url, psutil.Process(server.process.pid)
        _, readers = stack.enter_context(in_a_process(read_the_log, url))
        _, page = stack.enter_context(in_a_process(watch_the_page, url))
        readers.recv(), page.recv()
        stack.enter_context(stalled_reader(url, "/events"))
        dashboard = stack.enter_context(terminal("tui", "--connect", url, columns=160, lines=40))
        dashboard.wait_for("● live")

        def note_memory():
            memory.append(process.memory_info().rss / 2**20)

        mishaps = {0.01: partial(fill, disk / "ballast"), 0.12: (disk / "ballast").unlink}
        mishaps |= {0.15: broker.freeze, 0.3: broker.kill, 0.4: broker.start}
        mishaps |= {0.5: note_memory, 0.99: note_memory}
        measure = partial(trio.run, soak, url, traffic, mishaps)
        met = [lateness.judge("with everything on", measure, seconds)]
        online = broker.retained("reachy/state/online")
        missed_ticks = server.http.get("/behavior/status").json()["missed_ticks"]
        moving, queued = kill_in_mid_move(server)
        witness, said = readers.recv(), server.stderr()

        successor = stack.enter_context(serve("--port", httpx.URL(url).port))
        checks = check_the_successor(successor, traffic, witness, moving, queued)
        page.send("look")
        checks["the page came back, and confirms no stop"] = "NOT confirmed" in page.recv()
        checks["the dashboard ran throughout"] = dashboard.process.poll() is None
        for resource in ("base", "arm", "head", "antennas", "body_yaw", "speech"):
            successor.http.post(f"/resources/{resource}/release").raise_for_status()
        asked = time.monotonic()
        successor.process.send_signal(signal.SIGINT)
        status, exit_s = successor.process.wait(60), time.monotonic() - asked

    halfway, last = memory
    met += [compare("memory at the end", last, halfway, unit="MiB", against="halfway", at_most=1.1)]
    note("ticks missed", f"{missed_ticks} of {seconds * 50:,}")
    note("runs", f"{len(witness.endings):,}: {dict(Counter(witness.endings.values()))}")
    kinds = ("run.admitted", "node.paused", "node.answered")
    note("missions", f"{len(traffic.missions)}: { {kind: witness.kinds[kind] for kind in kinds} }")
    checks |= {
        f"{READERS} readers lost and repeated nothing, and saw no false stop": not witness.faults,
        "missions waited, paused and were answered": all(witness.kinds[kind] for kind in kinds),
        "the traces' disk filled, and that was said": "No space left on device" in said,
        "the store's disk filled, and it was written again": "is written again" in said,
        "the bus came back": online == {"reachy/state/online": True},
        f"a clean exit, in {exit_s:.1f} s": status == 0 and exit_s < LONGEST_EXIT_S,
    }
    for what, holds in checks.items():
        note(what, "met" if holds else "MISSED")
    print(*witness.faults[:5], sep="\n")
    return 0 if all([*met, *checks.values()]) else 1


if __name__ == "__main__":
    if "SOAK_IN_A_NAMESPACE" not in os.environ:
        os.environ["SOAK_IN_A_NAMESPACE"] = "1"
        os.execvp("unshare", ["unshare", "-rm", *sys.orig_argv])
    sys.exit(main(*map(int, sys.argv[1:])))
