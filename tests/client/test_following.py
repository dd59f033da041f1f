import json
import math
from contextlib import suppress
from functools import partial
from random import Random

import httpx
import trio

from roboarc.client import Client, HostRestarted, LinkLost
from roboarc.contracts.api import LogFrame
from tests.helpers.served import serve_in_process, serve_process
from tests.helpers.workflows import one_step, one_step_json

CUTS = 200


class CuttingProxy:
    """Drops each connection after a random number of the host's bytes, or a random time."""

    def __init__(self, url):
        self.cuts = 0
        self._port = httpx.URL(url).port
        self._random = Random(0)

    async def serve(self, client):
        host = await trio.open_tcp_stream("127.0.0.1", self._port)
        async with host, trio.open_nursery() as nursery:
            allowance = math.inf
            if self.cuts < CUTS and self.cuts % 2:
                allowance = self._random.randrange(8000)
            elif self.cuts < CUTS:
                nursery.cancel_scope.relative_deadline = self._random.uniform(0.01, 0.05)
            self.cuts += 1
            nursery.start_soon(self._pump, client, host, math.inf)
            await self._pump(host, client, allowance)
            nursery.cancel_scope.cancel()

    async def _pump(self, source, sink, allowance):
        with suppress(trio.BrokenResourceError):
            while allowance and (data := await source.receive_some(min(allowance, 2**16))):
                await sink.send_all(data)
                allowance -= len(data)


async def events_up_to_the_end(url, last_run):
    """The runs' events with their positions in the log, and how often the link was lost."""
    found, losses = [], 0
    async with Client(url) as client, client.follow_log() as updates:
        while not any(e["type"] == "run.finished" and e["run_id"] in last_run for _, e in found):
            update = await updates.receive()
            losses += isinstance(update, LinkLost)
            entries = update.entries if isinstance(update, LogFrame) else ()
            found += [
                (e.position, json.loads(bytes(e.payload))) for e in entries if e.kind == "event"
            ]
    return found, losses


async def test_a_client_that_is_cut_off_again_and_again_ends_with_exactly_the_log(
    nursery, monkeypatch
):
    monkeypatch.setattr("roboarc.client.following.LONGEST_RETRY_S", 0.01)
    monkeypatch.setattr("roboarc.client.following.HANG_UP_S", 0.5)
    last_run = []

    async def keep_the_host_busy():
        async with Client(server.url) as client:
            while proxy.cuts <= CUTS:
                await client.start(one_step("demo.percent_action"))
                await trio.sleep(0.02)
        last_run.append(server.start(one_step_json("demo.move", duration_ms=500)))

    with serve_process() as server:
        proxy = CuttingProxy(server.url)
        [listener] = await nursery.start(partial(trio.serve_tcp, proxy.serve, 0, host="127.0.0.1"))
        nursery.start_soon(keep_the_host_busy)
        through_proxy = f"127.0.0.1:{listener.socket.getsockname()[1]}"
        seen, losses = await events_up_to_the_end(through_proxy, last_run)
        logged, _ = await events_up_to_the_end(server.url, last_run)
    assert seen == logged
    assert losses > CUTS / 4  # Only a cut that follows a frame counts as a loss.


async def test_a_restart_is_told_and_the_new_log_is_read_from_its_start():
    async def next_of(kind):
        while not isinstance(update := await updates.receive(), kind):
            pass
        return update

    async with serve_in_process() as first:
        port = httpx.URL(first.url).port
    async with Client(first.url) as client, client.follow_log() as updates:
        async with serve_in_process(port=port) as first:
            await first.client.stop()
            before = await next_of(LogFrame)
        await next_of(LinkLost)
        async with serve_in_process(port=port) as second:
            await second.client.start(one_step())
            await next_of(HostRestarted)
            after = await next_of(LogFrame)
    assert (after.log_id != before.log_id, after.position) == (True, 0)
