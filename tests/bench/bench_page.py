"""What the operator's page costs the host, and what a long history costs the page."""

import json
import random
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

import psutil
import trio

from tests.bench.bench_service import Poster
from tests.bench.bench_store import STORED_RUNS, fill
from tests.bench.report import compare, note, percentile
from tests.bench.working_host import host, in_a_process
from tests.helpers.served import serve_process
from tests.helpers.workflows import document, node, sequence, step
from tests.page.browser import PHONE, chromium, visit

SAMPLES = 400
VISITS = 9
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


def seconds_to_show(browser, store):
    """Return how long each view takes on a host that has just started, and so has read nothing.

    The page draws ten times a second, which would hide a slow host. So its requests are timed too.
    """
    views = {
        "the first view": ("", "#runs .offer, #runs .run:has(.good) .remark"),
        "a page of history": ("#/history", "#history li"),
        "a filtered page": ("#/history?outcome=failed&workflow=round-0", "#history li"),
        "a filter that no run fits": ("#/history?outcome=cancelled", "#history :text('No run')"),
    }
    seconds, requests = {}, []
    with (
        serve_process("--store", store) as served,
        visit(browser, served.url + "/page/icon.svg", **PHONE) as page,
    ):
        page.on("requestfinished", requests.append)
        for name, (address, shown) in views.items():
            page.goto(served.url + "/page/icon.svg")
            requests.clear()
            began = time.perf_counter()
            page.goto(f"{served.url}/{address}")
            page.locator(shown).first.wait_for()
            seconds[name] = time.perf_counter() - began
            timings = [
                it.timing for it in requests if ("history" if address else "/api/") in it.url
            ]
            seconds[f"{name}, its requests"] = (
                sum(it["responseEnd"] - it["requestStart"] for it in timings) / 1000
            )
    return seconds


def a_long_history():
    with tempfile.TemporaryDirectory() as folder:
        stores = [Path(folder, f"{count}.db") for count in (STORED_RUNS, 100)]
        for store in stores:
            trio.run(fill, store, int(store.stem))
        with chromium() as browser:
            visits = [[seconds_to_show(browser, it) for it in stores] for _ in range(VISITS)]
    for name in visits[0][0]:
        long, short = (median(each[at][name] for each in visits) * 1000 for at in (0, 1))
        what = f"{name}, with {STORED_RUNS:,} stored runs"
        compare(what, long, short, unit="ms", against="with 100", at_most=1.5)


def main():
    a_long_history()
    unwatched, cpu = watched_by(0)
    note("the host, with 999 nodes that stream 2,000 events a second", f"{cpu:.0f}% of a core")
    for pages in (1, 10):
        p99, cpu = watched_by(pages)
        what = f"cancel to request_cancel(), p99, while {pages} pages watch"
        compare(what, p99, unwatched, unit="ms", against="none", at_most=5)
        note("the host meanwhile", f"{cpu:.0f}% of a core")
