"""A stop under load: from sending `POST /stop`, on a new connection, to the adapter's cancel."""

import gc
import json
import logging
import os
import random
import resource
import select
import socket
import ssl
import sys
import tempfile
import time
from collections import deque
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from functools import partial
from http.client import HTTPConnection, HTTPSConnection
from itertools import count
from pathlib import Path
from typing import get_args

import trio

from roboarc.cli.hosts.process import open_process_host
from roboarc.contracts.notify import Occasion
from roboarc.service.app import MAX_BODY_BYTES
from roboarc.service.transport.server import listen, open_service, tls_context
from tests.bench.pollers import poll
from tests.bench.report import compare, note, percentile
from tests.bench.working_host import in_a_process, working_profile
from tests.helpers import workflows
from tests.helpers.certificates import certificate
from tests.helpers.workflows import one_step_json

SAMPLES = 200
SLOW_SAMPLES = 25  # Where the load takes seconds to build again after each stop.
CONNECTIONS = 1100
POLLERS = 200
ROUNDS = 5  # A tight target needs more samples, taken in turn with those of its baseline.
# `polled_over_tls` gives it the host's certificate.
TRUSTING = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def host(pipe, stderr_is_full=False, tls=(None, None), settings=None):
    """As `roboarc serve` puts it together, under the usual limit on open files."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    os.dup2(os.pipe()[1] if stderr_is_full else os.open(os.devnull, os.O_WRONLY), 2)
    listener = listen("127.0.0.1", 0, tls=tls_context(*tls))

    async def serve():
        parts = [lambda host: open_service(listener, host)]
        async with open_process_host(working_profile(pipe), settings=settings, parts=parts):
            pipe.send(listener.url)
            while stderr_is_full:
                logging.warning("x" * 10_000)
                await trio.sleep(0.005)
            await trio.sleep_forever()

    trio.run(serve)


def ask(url, method, path, body=None):
    scheme, _, address = url.partition("://")
    kind = partial(HTTPSConnection, context=TRUSTING) if scheme == "https" else HTTPConnection
    with closing(kind(address, timeout=60)) as connection:
        connection.request(method, f"/api/v1{path}", body)
        reply = connection.getresponse()
        assert reply.status < 300, reply.read()
        return reply.read()


def start_work(url):
    """Returns once the adapter has it: a step that is stopped earlier is never asked to cancel."""
    work = json.dumps(one_step_json("work", rate=100, version=1))
    run_id = json.loads(ask(url, "POST", "/runs", work))["run_id"]
    while b"capability.progress" not in ask(url, "GET", f"/runs/{run_id}/events"):
        time.sleep(0.01)


def steps(number, text="", **step):
    children = (workflows.step(f"s{n}", "work", text=text, **step) for n in range(number))
    inputs = {"x": {"type": "number", "default": 0}}
    return json.dumps(
        workflows.document(workflows.sequence(*children), inputs=inputs, version=2)
    ).encode()


def typos():
    return steps(999, bind={"rate": "input.x"})


def validate_for_ever(pipe, url, body):
    pipe.send("begun")
    while True:
        ask(url, "POST", "/workflows/validate", body)


def connect(url, half_sent):
    connection = socket.create_connection(("127.0.0.1", url.rpartition(":")[2]))
    with suppress(ConnectionError):
        connection.sendall(b"POST /api/v1/runs HTTP/1.1\r\nHost: loc" * half_sent)
    return connection


def hold_connections(pipe, url):
    """Half are idle and half half-sent. A hundred a second are replaced, as the host drops them."""
    held = deque()
    for number in count(1):
        held.append(connect(url, half_sent=number % 2))
        if number == CONNECTIONS:
            ask(url, "GET", "/health")  # By now the host has taken them all.
            pipe.send("begun")
        if number > CONNECTIONS:
            held.popleft().close()
            time.sleep(0.01)


def beside(target, *arguments):
    @contextmanager
    def load(url):
        with in_a_process(target, url, *arguments) as (process, pipe):
            pipe.recv()
            yield
            assert process.is_alive()

    return load


def stop_times_ms(load=nullcontext, runs=(), stderr_is_full=False, tls=(None, None), settings=None):
    pauses, times = random.Random(0), []
    hosting = in_a_process(host, stderr_is_full, tls, settings)
    with hosting as (_, cancels), load(url := cancels.recv()):
        for _ in range(SLOW_SAMPLES if runs else SAMPLES):
            for body in runs:
                ask(url, "POST", "/runs", body)
            start_work(url)
            time.sleep(pauses.uniform(0.01, 0.03))
            sent = time.monotonic()
            active = json.loads(ask(url, "POST", "/stop"))["active_runs"]
            times.append((cancels.recv()[1] - sent) * 1000)
            while active:
                active = json.loads(ask(url, "POST", "/stop"))["active_runs"]
            ask(url, "POST", "/resume")
            ask(url, "DELETE", "/runs")
    return times


def stop_p99_ms(*load, **options):
    return percentile(stop_times_ms(*load, **options), 0.99)


def seconds_behind_a_burst():
    """The stop is sent the moment that the last of the connections has been opened."""
    with in_a_process(host) as (_, cancels), ExitStack() as held:
        start_work(url := cancels.recv())
        for number in range(CONNECTIONS):
            held.enter_context(connect(url, half_sent=number % 2))
        sent = time.monotonic()
        ask(url, "POST", "/stop")
        return cancels.recv()[1] - sent


def seconds_to_refuse_typos():
    with in_a_process(host) as (_, pipe):
        url, sent = pipe.recv(), time.monotonic()
        assert not json.loads(ask(url, "POST", "/workflows/validate", typos()))["valid"]
        return time.monotonic() - sent


def polling(reconnect):
    what = f"{POLLERS} clients poll on {'new' if reconnect else 'open'} connections"
    return what, beside(poll, POLLERS, reconnect)


def loads():
    wide = workflows.group("all", "parallel_all", *(workflows.wait(f"w{n}", 0) for n in range(900)))
    loop = workflows.document(workflows.node("loop", "repeat", count=1000, child=wide), version=2)
    padding = "x" * ((MAX_BODY_BYTES - len(steps(999, "x"))) // 999)
    return {
        "typos": ("999 typos are validated", beside(validate_for_ever, typos())),
        "large": ("1 MiB workflows are parsed", beside(validate_for_ever, steps(999, padding))),
        "connections": (f"{CONNECTIONS} connections are left open", beside(hold_connections)),
        "stderr": ("nobody reads stderr", nullcontext, (), True),
        "wide": ("ten runs loop over 900 instant waits", nullcontext, [json.dumps(loop)] * 10),
        "poll-new": polling(reconnect=True),
        "poll-open": polling(reconnect=False),
    }


def compare_with_idle(figure, idle, what):
    what = f"stop to request_cancel(), p99, while {what}"
    compare(what, figure, idle, unit="ms", against="idle", at_most=4)


def polled_over_tls():
    with tempfile.TemporaryDirectory() as folder:
        tls = certificate(Path(folder))
        TRUSTING.load_verify_locations(tls[0])
        idle = stop_p99_ms(tls=tls)
        for what, load in (polling(reconnect=True), polling(reconnect=False)):
            compare_with_idle(stop_p99_ms(load, tls=tls), idle, f"{what}, all over TLS")


def scrape_each_second(pipe, url):
    for number in count():
        with closing(HTTPConnection(url.partition("://")[2], timeout=60)) as connection:
            connection.request("GET", "/metrics")
            assert b"# TYPE" in connection.getresponse().read()
        if number == 0:
            pipe.send("begun")
        time.sleep(1)


@contextmanager
def failing_receivers():
    """Yield settings with two receivers. One refuses connections, and one never answers."""
    with socket.socket() as refusing, socket.create_server(("127.0.0.1", 0)) as silent:
        refusing.bind(("127.0.0.1", 0))
        urls = [f"json://127.0.0.1:{each.getsockname()[1]}" for each in (refusing, silent)]
        yield {"notify": [{"on": get_args(Occasion), "url": url} for url in urls]}
        assert select.select([silent], [], [], 0)[0], "no alert was tried"


def watched():
    plain, loaded = [], []
    for _ in range(ROUNDS):
        plain += stop_times_ms()
        with failing_receivers() as settings:
            loaded += stop_times_ms(beside(scrape_each_second), settings=settings)
    for name, fraction in (("median", 0.5), ("p99", 0.99)):
        what = f"stop to request_cancel(), {name}, while alerts fail and /metrics is scraped"
        figures = percentile(loaded, fraction), percentile(plain, fraction)
        compare(what, *figures, unit="ms", against="with neither", at_most=1.2)


def main(*chosen):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    gc.freeze()  # A pause of this process would be taken for the host's.
    idle = stop_p99_ms()
    for name, (what, *load) in loads().items():
        if name in chosen or not chosen:
            compare_with_idle(stop_p99_ms(*load), idle, what)
    if "poll-tls" in chosen or not chosen:
        polled_over_tls()
    if "watched" in chosen or not chosen:
        watched()
    burst = max(seconds_behind_a_burst() for _ in range(3)) * 1000
    note(f"a stop right behind {CONNECTIONS} new connections, worst of 3", f"{burst:.0f} ms")
    note("refusing 999 steps with a typo each", f"{seconds_to_refuse_typos():.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
