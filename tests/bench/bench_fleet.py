"""A fleet's dispatch and cancel beside two bare activities, its worker, and its load."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

import httpx
import psutil
import trio
from prometheus_client.parser import text_string_to_metric_families

from roboarc.contracts.events import parse_time
from roboarc.fleet.desk import open_desk
from roboarc.fleet.file import read_fleet
from roboarc.fleet.missions import Order
from tests.bench import report
from tests.helpers.fleet import TemporalServer, open_site

ROUNDS = 60
REST_S = 0.3  # So that each round finds every poll open.
LONG = Order("trip", {"ms": "5m", "stop_ms": 0})


async def two_bare_activities(desk, key):
    """Return the seconds from a start to the beginning of its second activity."""
    await desk.connect()
    began, options = time.time(), {"id": key, "task_queue": "bare"}
    return await desk._temporal(lambda it: it.client.execute_workflow("Two", **options)) - began


async def time_of(client, run_id, kind):
    while not (found := [it for it in await client.events(run_id) if it.type == kind]):
        await trio.sleep(0.05)
    return parse_time(found[0].occurred_at)


async def latencies(desk):
    """Take turns at each measurement. Nothing polls while one is under way."""
    seconds, client = defaultdict(list), desk.clients["ann"]
    for number in range(ROUNDS):
        seconds["bare"].append(await two_bare_activities(desk, f"bare {number}"))
        await trio.sleep(REST_S)
        key, typed = f"ours {number}", time.time()
        await desk.check(LONG, await desk.libraries("trip", None))
        began = time.time()
        await desk.submit(key, LONG, 0)
        await trio.sleep(REST_S)
        while not (run_id := (await desk.look(key)).run_id):
            await trio.sleep(0.05)
        seconds["dispatch"].append(await time_of(client, run_id, "run.started") - began)
        seconds["checks"].append(began - typed)
        desk._begun.clear()  # A new command knows nothing of the mission.
        way, began = "cancel" if number % 2 else "cancel in Temporal", time.time()
        if way == "cancel":
            await desk.cancel(key)
        else:
            await desk._temporal(lambda server, key=key: server.cancel(key))
        await trio.sleep(REST_S)
        seconds[way].append(await time_of(client, run_id, "run.cancel_requested") - began)
    return {name: 1000 * median(values) for name, values in seconds.items()}


def counters(temporal):
    """Return the server's own counts of its billable actions, and of its frontend's requests."""
    url = re.search(r"Metrics: +(\S+)", temporal.log.read_text())[1]
    time.sleep(1.5)  # It reports once a second.
    counts = Counter()
    for family in text_string_to_metric_families(httpx.get(url, trust_env=False).text):
        for it in family.samples:
            if it.labels.get("namespace") != "default":  # The server has workflows of its own.
                continue
            if family.name == "action":
                counts["actions"] += it.value
            elif family.name == "service_requests" and it.labels["service_name"] == "frontend":
                counts["requests"] += it.value
    return counts


def cost_of(site, name, count, ms):
    """Return what each of these missions, run one at a time, costs Temporal."""

    async def run():
        async with open_desk(read_fleet(site.file)) as desk:
            for number in range(count):
                await desk.submit(f"{name} {number}", Order("trip", {"ms": ms}), 0)
                await trio.sleep(ms / 1000 + 0.5)

    before = counters(site.temporal)
    trio.run(run)
    spent = counters(site.temporal) - before
    handle = lambda it: it.get_workflow_handle(f"{name} 0").describe()  # noqa: E731
    events = site.in_temporal(handle).history_length
    actions, requests = spent["actions"] / count, spent["requests"] / count
    return f"{actions:.1f} actions, {requests:.1f} requests, {events} events"


def main():
    with (
        tempfile.TemporaryDirectory() as name,
        TemporalServer(folder := Path(name)) as temporal,
        open_site(folder, temporal, ["ann"]) as site,
    ):
        os.environ.update(site.tokens, XDG_STATE_HOME=name, ROBOARC_MACHINE_DIR=name)
        ann = site.robots["ann"]
        ann.start_host()
        ann.link.port, ann.temporal_link.port = ann.link.target, temporal.port  # No relay.
        site.file.write_text(site.file_text(temporal.port))
        ann.join()

        async def measure():
            async with open_desk(read_fleet(site.file)) as desk:
                return await latencies(desk)

        peer = [sys.executable, "-m", "tests.bench.temporal_peer", f"127.0.0.1:{temporal.port}"]
        with subprocess.Popen(peer) as bare:
            try:
                ms = trio.run(measure)
            finally:
                bare.kill()
        for what, kind in [
            ("from queueing to the run's start", "dispatch"),
            ("from `fleet cancel` to the host", "cancel"),
            ("from a cancel in Temporal to the host", "cancel in Temporal"),
        ]:
            against = "two bare activities"
            report.compare(what, ms[kind], ms["bare"], unit="ms", against=against, at_most=1.5)
        report.note("the host's checks before it is queued", f"{ms['checks']:.1f} ms")

        worker = psutil.Process(ann.worker.pid)
        worker.cpu_percent()
        time.sleep(10)
        report.note("an idle worker's CPU", f"{worker.cpu_percent():.1f}% of a core")
        mib = worker.memory_info().rss / 2**20
        report.compare("its memory, after those", mib, 100, unit="MiB", against="limit", at_most=1)
        report.note("a mission of 10 ms", cost_of(site, "short", 20, 10))
        report.note("a mission of a minute", cost_of(site, "long", 1, 60_000))
