"""The service: from a cancel request to the robot, and memory over many runs."""

import json
import random
import socket
import time
from http.client import HTTPConnection

import psutil
import trio
from hypercorn.config import Config
from hypercorn.trio import serve
from quart import websocket
from quart_trio import QuartTrio

from roboarc.service.routes import websockets as service_readers
from tests.bench.readers import follow
from tests.bench.report import compare, note, percentile
from tests.bench.working_host import host, in_a_process
from tests.helpers.served import serve_process, stalled_reader
from tests.helpers.workflows import one_step_json

SAMPLES = 1000
READERS = 100


class Poster:
    """The standard library's client on one connection, since it adds the least of its own."""

    def __init__(self, url):
        self._connection = HTTPConnection(url.removeprefix("http://"))

    def post(self, path, body=None):
        self._connection.request("POST", f"/api/v1{path}", body and json.dumps(body).encode())
        return json.load(self._connection.getresponse())


def bare_route(pipe):
    app = QuartTrio("bare")

    @app.post("/api/v1/bare")
    async def bare():
        return {}

    listener = socket.create_server(("127.0.0.1", 0))
    pipe.send(f"http://127.0.0.1:{listener.getsockname()[1]}")
    bind = f"fd://{listener.detach()}"
    trio.run(
        serve, app, Config.from_mapping(bind=bind, errorlog=None, keep_alive_max_requests=10**9)
    )


def read_a_run(pipe, url, run_id):
    started = set()
    for number, _ in follow(url, f"/runs/{run_id}/events", READERS):
        if number not in started:
            started.add(number)
            if len(started) == READERS:
                pipe.send("all are reading")


def cancel_latency():
    pauses = random.Random(0)

    def cancel_ms():
        run_id = ours.post("/runs", one_step_json("work", version=1))["run_id"]
        time.sleep(pauses.uniform(0.01, 0.03))
        sent = time.monotonic()
        ours.post(f"/runs/{run_id}/cancel")
        return (cancels.recv()[1] - sent) * 1000 if cancels.poll(5) else float("inf")

    def round_trip_ms():
        time.sleep(0.005)
        sent = time.monotonic()
        bare.post("/bare")
        return (time.monotonic() - sent) * 1000

    with in_a_process(host) as (_, cancels), in_a_process(bare_route) as (_, bare_pipe):
        ours, bare = Poster(url := cancels.recv()), Poster(bare_pipe.recv())
        pairs = [(cancel_ms(), round_trip_ms()) for _ in range(SAMPLES)]
        idle, baseline = (percentile(times, 0.99) for times in zip(*pairs, strict=True))
        run_id = ours.post("/runs", one_step_json("work", rate=50, version=1))["run_id"]
        with in_a_process(read_a_run, url, run_id) as (_, readers), stalled_reader(url, "/events"):
            readers.recv()
            busy = percentile([cancel_ms() for _ in range(SAMPLES)], 0.99)
    what, options = (
        "cancel to request_cancel(), p99",
        {"unit": "ms", "against": "a bare round trip"},
    )
    compare(f"{what}, idle", idle, baseline, at_most=1.5, **options)
    compare(f"{what}, {READERS} readers and one stalled", busy, baseline, at_most=5, **options)


def host_that_sends_through_asgi(pipe):
    async def one_by_one(messages):
        for message in messages:
            await websocket.send(message.decode())

    service_readers._send_together = one_by_one
    host(pipe)


def frames_past_asgi(rate):
    """Whether it still pays to write a reader's frames ourselves."""

    def cancel_ms():
        run_id = poster.post("/runs", one_step_json("work", version=1))["run_id"]
        time.sleep(0.02)
        sent = time.monotonic()
        poster.post(f"/runs/{run_id}/cancel")
        return (cancels.recv()[1] - sent) * 1000

    for way, target in {"past ASGI": host, "through ASGI": host_that_sends_through_asgi}.items():
        with in_a_process(target) as (process, cancels):
            poster = Poster(url := cancels.recv())
            run_id = poster.post("/runs", one_step_json("work", rate=rate, version=1))["run_id"]
            with in_a_process(read_a_run, url, run_id) as (_, readers):
                readers.recv()
                (meter := psutil.Process(process.pid)).cpu_percent()
                p99 = percentile([cancel_ms() for _ in range(300)], 0.99)
                cost = f"cancel p99 {p99:.1f} ms, with {meter.cpu_percent():.0f}% of a core"
        note(f"{READERS} readers of {rate} events a second, {way}", cost)


def memory():
    sizes = []
    with serve_process() as server:
        poster = Poster(server.url)
        for count in (5_000, 45_000):
            for _ in range(count):
                assert "run_id" in poster.post("/runs", one_step_json(version=1))
            sizes.append(psutil.Process(server.process.pid).memory_info().rss / 2**20)
    what = "memory after 50,000 runs"
    compare(what, sizes[1], sizes[0], unit="MiB", against="after 5,000", at_most=1.1)


def main():
    cancel_latency()
    frames_past_asgi(rate=50)
    frames_past_asgi(rate=500)
    memory()
