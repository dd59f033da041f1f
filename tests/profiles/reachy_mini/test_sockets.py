"""The WebSocket that the tick reads, against a server that is not ours."""

from contextlib import asynccontextmanager
from functools import partial

import pytest
import trio
from trio_websocket import serve_websocket

from roboarc_profiles.reachy_mini.address import daemon_address
from roboarc_profiles.reachy_mini.daemon import MAX_REPLY_BYTES, Daemon, DaemonError
from roboarc_profiles.reachy_mini.sockets import open_socket
from tests.helpers.support import eventually


@asynccontextmanager
async def connected(nursery):
    """Yield our end, the messages that it takes, and the server's end."""
    taken, accepted = [], []

    async def accept(request):
        accepted.append(await request.accept())
        await trio.sleep_forever()

    server = await nursery.start(partial(serve_websocket, accept, "127.0.0.1", 0, None))
    daemon = Daemon(daemon_address(f"http://127.0.0.1:{server.port}"), timeout_s=60)
    async with daemon.http, open_socket(daemon, "/", taken.append) as ours:
        await eventually(lambda: accepted)
        yield ours, taken, accepted[0]


async def test_polling_answers_a_ping(nursery):
    async with connected(nursery) as (ours, taken, theirs):

        async def ping_and_then_speak():
            await theirs.ping()
            await theirs.send_message("answered")

        nursery.start_soon(ping_and_then_speak)
        await eventually(lambda: ours.poll() or taken)
    assert taken == [b"answered"]


async def test_a_message_that_spans_two_reads_is_whole_and_a_longer_one_is_refused(nursery):
    async with connected(nursery) as (ours, taken, theirs):
        nursery.start_soon(theirs.send_message, "x" * MAX_REPLY_BYTES)
        await ours.read_until(lambda: taken)
        assert taken == [b"x" * MAX_REPLY_BYTES]
        nursery.start_soon(theirs.send_message, "x" * (MAX_REPLY_BYTES + 1))
        with pytest.raises(DaemonError, match="a message of over"):
            await ours.read_until(lambda: len(taken) > 1)


async def test_a_poll_takes_nothing_from_a_task_that_waits(nursery):
    async with connected(nursery) as (ours, taken, theirs):
        with trio.fail_after(30):
            async with trio.open_nursery() as waiting:
                waiting.start_soon(ours.read_until, lambda: taken)
                await trio.testing.wait_all_tasks_blocked()
                ours._socket, real = None, ours._socket  # A read would raise.
                ours.poll()
                ours._socket = real
                await theirs.send_message("mine")
    assert taken == [b"mine"]


async def test_a_hang_up_is_an_error(nursery):
    async with connected(nursery) as (ours, _, theirs):
        nursery.start_soon(theirs.aclose)
        with pytest.raises(DaemonError, match="broke off"):
            await ours.read_until(lambda: False)
