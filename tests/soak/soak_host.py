"""`python -m tests.soak.soak_host [SECONDS]`: one host with everything on, while things go wrong.

It has the engine, the bus, a dashboard, 100 readers of the whole log, one that has stalled, and
traces on a real 1 MB disk, which takes a Linux mount namespace. Runs start and are cancelled all
the time.
"""

import json
import signal
import sys
import tempfile
import time
import zlib
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from random import Random

import msgspec
import psutil
import trio

from roboarc import load_workflow
from roboarc.client import Client
from roboarc.client.following import PAST_THE_END
from roboarc.contracts.api import LogFrame
from roboarc.contracts.behavior import Answer
from roboarc.contracts.events import decode_event, parse_time
from roboarc.examples import bundled
from tests.bench import lateness
from tests.bench.readers import follow
from tests.bench.report import compare, note
from tests.bench.working_host import in_a_process
from tests.mosquitto import Broker
from tests.served import serve_process, stalled_reader
from tests.support import ROBOARC, ROOT
from tests.terminal import terminal
from tests.workflows import step, workflow

READERS = 100
STOP_MS = 150
CLEANUP_MS = 1000
LONGEST_EXIT_S = 10
ON_A_SMALL_DISK = 'mount -t tmpfs -o size=1m none "$0" && exec "$@" --trace-dir "$0"'


class Witness:
    """Checks one reader's events against what the mock robot is known to do."""

    def __init__(self):
        self.endings, self.faults = Counter(), []
        self._seqs, self._asked, self._moving = Counter(), {}, set()

    def see(self, event):
        self._seqs[event.run_id] += 1
        if event.seq != self._seqs[event.run_id]:
            self.faults.append(f"a gap or a repeat at {event}")
        node, at = (event.run_id, event.node_id), parse_time(event.occurred_at)
        if event.type == "capability.progress" and event.node_id == "drive":
            self._moving.add(node)
        elif event.type == "node.cancel_requested":
            self._asked[node] = at
        elif event.type == "node.finished" and event.data["state"] == "canceled":
            too_soon = node in self._moving and at - self._asked[node] < STOP_MS / 1000 - 0.002
            if too_soon or event.node_id == "stuck":
                self.faults.append(f"a false `canceled` at {event}")
        elif event.type == "run.finished":
            self.endings[(event.data["error"] or {}).get("code", event.data["state"])] += 1


def read_the_log(pipe, url):
    """Each reader's checksum of the runs' events, and what the first one witnessed."""
    decode, witness = msgspec.json.Decoder(LogFrame).decode, Witness()
    sums, positions = [0] * READERS, [None] * READERS
    for number, text in follow(url, f"/events?after={PAST_THE_END}", READERS):
        frame = decode(text)
        if positions[number] is None and positions.count(None) == 1:
            pipe.send("all are reading")
        expected = (positions[number] or frame.position) + 1
        if [entry.position for entry in frame.entries] != list(range(expected, frame.position + 1)):
            witness.faults.append(f"reader {number} lost or repeated entries after {expected}")
        positions[number] = frame.position
        for entry in frame.entries:
            if entry.kind == "event":
                sums[number] = zlib.crc32(entry.payload, sums[number])
                if number == 0:
                    witness.see(decode_event(entry.payload))
    pipe.send((len(set(sums)), witness.endings, witness.faults))


async def keep_it_busy(url, started):
    random = Random(0)
    drive = workflow(step("drive", "demo.move", duration_ms=400, stop_ms=STOP_MS))
    others = [load_workflow(bundled()[name]) for name in ("mock-demo", "greet")]

    async def start_and_cancel(choices, soonest_s, latest_s):
        while True:
            run_id = (await client.start(random.choice(choices))).run_id
            started.append(run_id)
            await trio.sleep(random.uniform(soonest_s, latest_s))
            await client.cancel(run_id)

    async def sense_and_release():
        while True:
            senses = {"speech": random.random() < 0.3, "doa": random.uniform(0, 3)}
            await client.request("POST", "/behavior/senses", Answer, senses)
            await client.release("arm")
            await trio.sleep(0.2)

    async with Client(url, name="soak") as client, trio.open_nursery() as nursery:
        nursery.start_soon(start_and_cancel, [drive], 0, 0.7)
        nursery.start_soon(start_and_cancel, others, 0, 0.5)
        nursery.start_soon(start_and_cancel, [workflow(step("stuck", "demo.stuck_action"))], 3, 5)
        nursery.start_soon(sense_and_release)


async def soak(server, broker, found, seconds):
    def memory():
        found["memory"].append(psutil.Process(server.process.pid).memory_info().rss / 2**20)

    async def break_things():
        began = trio.current_time()
        steps = {
            0.15: broker.freeze,
            0.3: broker.kill,
            0.4: broker.start,
            0.5: memory,
            0.99: memory,
        }
        for share, happen in steps.items():
            await trio.sleep_until(began + share * seconds)
            await trio.to_thread.run_sync(happen)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(keep_it_busy, server.url, found["started"])
        nursery.start_soon(break_things)
        lateness_ms = await lateness.of_the_engine(server.url, seconds)
        nursery.cancel_scope.cancel()
    return lateness_ms


def main(seconds=300):
    found = {"memory": [], "started": []}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (disk := folder / "traces").mkdir()
        broker = stack.enter_context(Broker(folder))
        command = ("unshare", "-rm", "sh", "-c", ON_A_SMALL_DISK, disk, ROBOARC, "serve")
        flags = ("--alive", "--rules", ROOT / "examples/rules/front-desk.toml")
        flags += ("--keep-runs", 200, "--cleanup-ms", CLEANUP_MS)
        server = stack.enter_context(
            serve_process(*flags, command=command, env={"REACHY_MQTT_URL": broker.url})
        )
        _, readers = stack.enter_context(in_a_process(read_the_log, server.url))
        readers.recv()
        stack.enter_context(stalled_reader(server.url, "/events"))
        dashboard = stack.enter_context(
            terminal("tui", "--connect", server.url, columns=160, lines=40)
        )
        dashboard.wait_for("● live")

        measure = partial(trio.run, soak, server, broker, found)
        met = [lateness.judge("with everything on", measure, seconds, at_most=3)]
        online = broker.retained("reachy/state/online")
        missed_ticks = server.http.get("/behavior/status").json()["missed_ticks"]
        dashboard_lives = dashboard.process.poll() is None
        asked = time.monotonic()
        server.process.send_signal(signal.SIGINT)
        status, exit_s = server.process.wait(60), time.monotonic() - asked
        versions, endings, faults = readers.recv()
        said = server.stderr()

    halfway, last = found["memory"]
    met.append(
        compare("memory at the end", last, halfway, unit="MiB", against="halfway", at_most=1.1)
    )
    note("ticks missed", f"{missed_ticks} of {seconds * 50:,}")
    note("runs", f"{endings.total():,}: {json.dumps(endings)}")
    checks = {
        f"all {READERS} readers have the same events": versions == 1,
        "none lost or repeated, and no false `canceled`": not faults,
        "the end of every run was seen": endings.total() >= len(found["started"]),
        "the disk filled, and that was said": "No space left on device" in said,
        "the bus came back": online == {"reachy/state/online": True},
        "the dashboard ran throughout": dashboard_lives,
        f"a clean exit, in {exit_s:.1f} s": status == 0 and exit_s < LONGEST_EXIT_S,
    }
    for what, holds in checks.items():
        note(what, "met" if holds else "MISSED")
    print(*faults[:5], sep="\n")
    return 0 if all([*met, *checks.values()]) else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
