"""What it costs the host to give the operator's page its view of the runs."""

import json
import random
import time
from http.client import HTTPConnection

import psutil

from tests.bench.bench_service import Poster
from tests.bench.report import compare, note, percentile
from tests.bench.working_host import host, in_a_process
from tests.helpers.workflows import document, node, sequence, step

SAMPLES = 400
ASK_EVERY_S = 0.1  # As the page does while a run streams events.
STEPS = sequence(*(step(f"s{n}", "work", rate=2000, reports=20) for n in range(997)))
BUSY = document(node("loop", "repeat", count=1000, child=STEPS), 3)
WORK = document(step("go", "work"), 3)


def ask_for_ever(pipe, url, pages):
    connections = [HTTPConnection(url.removeprefix("http://")) for _ in range(pages)]
    pipe.send("begun")
    while True:
        began = time.monotonic()
        for connection in connections:
            connection.request("GET", "/api/v1/view")
            assert json.load(connection.getresponse())["under_way"]
        time.sleep(max(began + ASK_EVERY_S - time.monotonic(), 0))


def watched_by(pages):
    """Return a cancel's p99 in ms, and the host's share of a core."""
    pauses, times = random.Random(0), []
    with in_a_process(host) as (process, cancels):
        poster = Poster(url := cancels.recv())
        poster.post("/runs", BUSY)
        with in_a_process(ask_for_ever, url, pages) as (asker, pipe):
            pipe.recv()
            (meter := psutil.Process(process.pid)).cpu_percent()
            for _ in range(SAMPLES):
                run_id = poster.post("/runs", WORK)["run_id"]
                time.sleep(pauses.uniform(0.02, 0.06))
                sent = time.monotonic()
                poster.post(f"/runs/{run_id}/cancel")
                times.append((cancels.recv()[1] - sent) * 1000)
            assert asker.is_alive()
            return percentile(times, 0.99), meter.cpu_percent()


def main():
    unwatched, cpu = watched_by(0)
    note("the host, with 999 nodes that stream 2,000 events a second", f"{cpu:.0f}% of a core")
    for pages in (1, 10):
        p99, cpu = watched_by(pages)
        what = f"cancel to request_cancel(), p99, while {pages} pages watch"
        compare(what, p99, unwatched, unit="ms", against="none", at_most=5)
        note("the host meanwhile", f"{cpu:.0f}% of a core")
