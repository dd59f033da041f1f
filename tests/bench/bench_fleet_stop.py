"""`fleet stop` on 50 hosts, each a process: until the last robot's adapter is asked to cancel."""

import json
import os
import ssl
import subprocess
import tempfile
import time
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from statistics import median

import httpx
import trio

from roboarc.cli.fleet.hosts import stop_fleet
from roboarc.fleet.file import read_fleet
from tests.bench.bench_stop import TRUSTING, ask, host
from tests.bench.report import compare, note
from tests.bench.working_host import in_a_process
from tests.helpers.certificates import certificate
from tests.helpers.fleet_file import fleet_file
from tests.helpers.support import ROBOARC
from tests.helpers.workflows import one_step_json

HOSTS = 50
ROUNDS = 9
WORK = json.dumps(one_step_json("work", version=1))


async def bare_round(urls):
    """Write each request by hand to a new connection, and read the first line of its reply."""
    tls = ssl.create_default_context() if urls[0].scheme == "https" else None

    async def post(url):
        stream = await trio.open_tcp_stream(url.host, url.port)
        if tls:
            stream = trio.SSLStream(stream, tls, server_hostname=url.host, https_compatible=True)
        async with stream:
            await stream.send_all(b"POST /api/v1/stop HTTP/1.1\r\nHost: %b\r\n\r\n" % url.netloc)
            assert (await stream.receive_some()).startswith(b"HTTP/1.1 200")

    async with trio.open_nursery() as nursery:
        for url in urls:
            nursery.start_soon(post, url)


def measure(folder, tls):
    with ExitStack() as stack:
        pipes = [stack.enter_context(in_a_process(host, False, tls))[1] for _ in range(HOSTS)]
        urls = [pipe.recv() for pipe in pipes]
        path = fleet_file(folder, **{f"r{n}": url for n, url in enumerate(urls)})
        parsed = list(map(httpx.URL, urls))
        nowhere = stack.enter_context(Path(os.devnull).open("w"))

        def in_this_process():
            with redirect_stdout(nowhere):
                stops = trio.run(stop_fleet, read_fleet(path), 60)
            assert all(stop.verdict == "confirmed" for stop in stops)

        def whole_command():
            subprocess.run([ROBOARC, "fleet", "stop", "--fleet", path], stdout=nowhere, check=True)

        def timed(stop):
            """Return the milliseconds until the last host has the stop, and until `stop` ends."""
            for url in urls:
                ask(url, "POST", "/runs", WORK)
            time.sleep(0.5)  # A step that has yet to begin is never asked to cancel.
            began = time.monotonic()
            stop()
            ended, reached = time.monotonic(), max(pipe.recv()[1] for pipe in pipes)
            for url in urls:
                while b'"requested"' in ask(url, "GET", "/status"):
                    time.sleep(0.01)
                ask(url, "POST", "/resume")
            return 1000 * (reached - began), 1000 * (ended - began)

        ways = [lambda: trio.run(bare_round, parsed), in_this_process, whole_command]
        rounds = [[timed(way) for way in ways] for _ in range(ROUNDS)]
    bare, ours, whole = (
        [median(each) for each in zip(*way, strict=True)] for way in zip(*rounds, strict=True)
    )
    what = f"{HOSTS} hosts over {parsed[0].scheme}"
    against = "a bare concurrent round"
    compare(f"{what}, the last stop", ours[0], bare[0], unit="ms", against=against, at_most=3)
    note(
        f"{what}, the whole command with its start-up",
        f"the last stop after {whole[0]:.0f} ms, and the exit after {whole[1]:.0f} ms",
    )


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure(folder, (None, None))
        cert, key = certificate(folder)
        TRUSTING.load_verify_locations(cert)
        os.environ["SSL_CERT_FILE"] = str(cert)
        measure(folder, (cert, key))
