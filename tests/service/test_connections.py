"""However many connections are left open, a stop gets one."""

import resource
import socket
from contextlib import AsyncExitStack, ExitStack

import httpx
import pytest
import trio

from roboarc.service.routes.routing import Route
from roboarc.service.transport import connections
from tests.helpers.served import serve_in_process, serve_process, websocket
from tests.helpers.workflows import one_step_json

BEGINNINGS = {
    "idle": b"",
    "half a header": b"POST /api/v1/runs HTTP/1.1\r\nHost: loc",
    "half a body": b"POST /api/v1/runs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{",
    "kept after a reply": b"GET /api/v1/health HTTP/1.1\r\nHost: localhost\r\n\r\n",
}


def few_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))


def test_a_stop_gets_a_socket_when_others_have_asked_for_more_than_there_are():
    with serve_process(preexec_fn=few_files) as host, ExitStack() as others:
        run_id = host.start(one_step_json("demo.move", duration_ms=600_000, stop_ms=0))
        for kind, beginning in BEGINNINGS.items():
            for _ in range(150):
                address = ("127.0.0.1", httpx.URL(host.url).port)
                others.enter_context(socket.create_connection(address)).sendall(beginning)
            # Less than it takes the host to give up on any of the others.
            reply = httpx.post(f"{host.url}/api/v1/stop", timeout=9, trust_env=False)
            assert reply.json()["stopped"], kind
        assert host.result(run_id)["state"] == "canceled"
        assert "open files" not in host.stderr()


@pytest.fixture
async def crowded(monkeypatch):
    """A host with room for eight, whose `/slow` answers when told."""
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 8)
    asked, answer = trio.Semaphore(0), trio.Event()

    async def slow(request):
        asked.release()
        await answer.wait()
        return "done"

    async with serve_in_process(routes=[Route("GET", "/slow", slow, "Slow", str)]) as served:

        async def connect(sends=b""):
            stream = await trio.open_tcp_stream("127.0.0.1", httpx.URL(served.url).port)
            await (await streams.enter_async_context(stream)).send_all(sends)
            if sends:
                await asked.acquire()
            return stream

        async with AsyncExitStack() as streams:
            yield served, connect, answer


SLOW = b"GET /api/v1/slow HTTP/1.1\r\nHost: localhost\r\n\r\n"


async def test_idle_connections_push_out_neither_a_reader_nor_a_request(crowded):
    served, connect, answer = crowded
    async with websocket(served.url, "/events") as reader:
        asking = await connect(SLOW)
        idle = [await connect() for _ in range(20)]
        assert await idle[0].receive_some() == b""
        await served.client.stop()
        answer.set()
        assert (await asking.receive_some()).startswith(b"HTTP/1.1 200")
        while "stop-all" not in await reader.get_message():
            pass


async def test_requests_that_hang_do_not_keep_a_stop_out(crowded):
    served, connect, _ = crowded
    asking = [await connect(SLOW) for _ in range(20)]
    assert (await served.client.stop()).stopped
    assert await asking[0].receive_some() == b""


@pytest.mark.parametrize("kind", ["idle", "half a header", "half a body"])
@pytest.mark.parametrize("ahead", [0, 50, 100])
async def test_a_stop_in_a_burst_of_connections_is_served_first(crowded, monkeypatch, kind, ahead):
    served, _, _ = crowded
    peers = []

    class NotedStream(connections.TimedStream):
        """A client cannot see when the host begins to serve it, which is when it gets a stream."""

        def __init__(self, peer):
            peers.append(peer.getpeername())
            super().__init__(peer)

    monkeypatch.setattr(connections, "TimedStream", NotedStream)
    burst = [BEGINNINGS[kind]] * 100
    burst.insert(ahead, b"POST /api/v1/stop HTTP/1.1\r\nHost: localhost\r\n\r\n")
    with ExitStack() as stack:
        address = ("127.0.0.1", httpx.URL(served.url).port)
        callers = [stack.enter_context(socket.create_connection(address)) for _ in burst]
        for caller, sends in zip(callers, burst, strict=True):  # The host has not run yet.
            caller.sendall(sends)
        await trio.lowlevel.wait_readable(stopper := callers[ahead])
        assert stopper.recv(12) == b"HTTP/1.1 200"
        assert peers[0] == stopper.getsockname()


async def test_a_burst_of_whole_requests_is_answered_in_full(monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 64)
    async with serve_in_process() as served:
        with ExitStack() as stack:
            address = ("127.0.0.1", httpx.URL(served.url).port)
            callers = [stack.enter_context(socket.create_connection(address)) for _ in range(150)]
            for caller in callers:
                caller.sendall(BEGINNINGS["kept after a reply"])
            for caller in callers:
                await trio.lowlevel.wait_readable(caller)
                assert caller.recv(12) == b"HTTP/1.1 200"


async def test_a_reader_that_hangs_up_while_it_is_sent_to_is_no_failure():
    async with serve_in_process() as served, trio.open_nursery() as nursery:
        notices = served.host.log.notices.cursor()
        chatter = served.host.log.stream(limit=1)

        async def keep_the_log_busy():
            while True:
                chatter.append("chatter", b"{}")
                await trio.lowlevel.checkpoint()

        nursery.start_soon(keep_the_log_busy)
        for _ in range(60):
            async with websocket(served.url, "/events") as reader:
                await reader.get_message()
        nursery.cancel_scope.cancel()
    assert notices.read_nowait().entries == []
