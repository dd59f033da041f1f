"""A crowd of pollers is held to a rate, and keeps nothing from the robot.

The clock stands still unless a test moves it, so the crowd waits for as long as the test needs.
"""

import json
import socket
from contextlib import ExitStack, asynccontextmanager

import httpx
import pytest
import trio
import trio.testing

from roboarc.client import Refused, connection
from roboarc.service.routes.routing import Route
from roboarc.service.transport import pacing
from roboarc.service.transport.connections import MAX_CONNECTIONS
from tests.helpers.served import serve_in_process
from tests.helpers.support import eventually
from tests.helpers.workflows import one_step, one_step_json

PAGE = "http://localhost:5173"
CROWD = 200
# Each of the crowd opens a connection for its read.
FIRST_READS = pacing.BURST // pacing.CONNECTION_READS
READ_S = pacing.CONNECTION_READS / pacing.PER_SECOND
REPLY_S = 1 / pacing.PER_SECOND


class Crowd:
    """Many callers, which the rate limiter takes for the same program as the tests' own client."""

    def __init__(self, served, clock, stack):
        self.served, self._clock, self._stack = served, clock, stack
        self._address = ("127.0.0.1", httpx.URL(served.url).port)

    def connect(self):
        return self._stack.enter_context(socket.create_connection(self._address))

    async def ask(self, request, count=1):
        """Send a request on `count` new connections, and let the host do all that it can."""
        head = f"{request} HTTP/1.1\r\nHost: localhost\r\nUser-Agent: test\r\nOrigin: {PAGE}\r\n"
        callers = [self.connect() for _ in range(count)]
        for caller in callers:
            caller.sendall(f"{head}\r\n".encode())
        await settle()
        return callers

    async def pass_intervals(self, count, each_s=READ_S):
        for _ in range(count):
            self._clock.jump(1.001 * each_s)
            await settle()

    @asynccontextmanager
    async def time_passes(self):
        self._clock.rate = 1
        yield
        self._clock.rate = 0


async def settle():
    await trio.testing.wait_all_tasks_blocked(0.001)


def reply_of(caller):
    try:
        return caller.recv(2**16, socket.MSG_PEEK | socket.MSG_DONTWAIT).decode()
    except BlockingIOError:
        return ""


def statuses(callers):
    return [int(reply.split()[1]) for caller in callers if (reply := reply_of(caller))]


@pytest.fixture
async def crowd(mock_clock):
    """A test must ask for `mock_clock` too, or pytest-trio does not use it."""
    async with serve_in_process(origins=[PAGE]) as served:
        with ExitStack() as stack:
            yield Crowd(served, mock_clock, stack)
        mock_clock.rate = 1


async def test_reads_are_served_at_the_rate_and_those_past_the_queue_get_a_429(crowd, mock_clock):
    callers = await crowd.ask("GET /api/v1/health", 2 * pacing.BURST)
    await crowd.pass_intervals(1)
    at_once = len(statuses(callers))
    assert FIRST_READS <= at_once <= FIRST_READS + 2
    callers += await crowd.ask("GET /api/v1/health", CROWD - len(callers))
    await crowd.pass_intervals(10)
    assert statuses(callers).count(200) == at_once + 10
    await crowd.pass_intervals(pacing.MAX_WAITING_READS)
    served = at_once + pacing.MAX_WAITING_READS
    assert sorted(statuses(callers)) == [200] * served + [429] * (CROWD - served)

    head, _, body = reply_of(callers[-1]).lower().partition("\r\n\r\n")
    assert "500 reads a second" in json.loads(body)["detail"]
    assert {"retry-after: 1", f"access-control-allow-origin: {PAGE}"} < set(head.split("\r\n"))


@pytest.mark.parametrize("path", ["/api/v1/status", "/", "/page/link.js"])
async def test_the_status_and_the_page_are_never_refused(crowd, mock_clock, path):
    callers = await crowd.ask(f"GET {path}", CROWD)
    await crowd.pass_intervals(CROWD)
    assert len(statuses(callers)) == CROWD
    assert 429 not in statuses(callers)


async def test_another_path_or_program_does_not_wait_behind_the_crowd(crowd, mock_clock):
    await crowd.ask("GET /api/v1/resources", CROWD)
    other_path = await crowd.ask("GET /api/v1/health")
    (other_program := crowd.connect()).sendall(
        b"GET /api/v1/resources HTTP/1.1\r\nHost: localhost\r\nRoboArc-Client: page\r\n\r\n"
    )
    await settle()
    await crowd.pass_intervals(3)
    assert statuses([*other_path, other_program]) == [200, 200]


async def test_commands_are_answered_while_every_read_waits(crowd, mock_clock):
    http, runtime = crowd.served.http, crowd.served.host.runtime
    run = runtime.start(one_step("demo.move", duration_ms=600_000, stop_ms=0), lease_ms=500)
    await crowd.ask("GET /api/v1/health", CROWD)
    assert (await crowd.served.client.renew(run.run_id)).accepted
    assert (await http.post("/senses", json={})).status_code == 200
    assert (await http.post("/runs", json=one_step_json())).status_code == 201
    assert (await crowd.served.client.pause(run.run_id)).accepted
    assert (await crowd.served.client.cancel(run.run_id)).accepted
    assert (await crowd.served.client.stop()).stopped


async def test_a_stop_acts_at_once_in_a_crowd_of_commands_and_only_replies_wait(crowd, mock_clock):
    callers = await crowd.ask("POST /api/v1/runs/none/renew", CROWD)
    assert len(statuses(callers)) <= pacing.BURST + 2
    stopper = await crowd.ask("POST /api/v1/stop")
    assert crowd.served.host.arbiter.stopped
    await crowd.pass_intervals(2, REPLY_S)
    assert statuses(stopper) == [200]
    await crowd.pass_intervals(CROWD, REPLY_S)
    assert statuses(callers) == [404] * CROWD


async def test_clients_that_have_hung_up_push_nobody_out(crowd, mock_clock):
    kept = await crowd.ask("GET /api/v1/health")
    kept[0].recv(2**16)
    async with crowd.time_passes():
        for _ in range(MAX_CONNECTIONS + 10):
            await trio.lowlevel.wait_readable(caller := (await crowd.ask("GET /"))[0])
            caller.close()
    with pytest.raises(BlockingIOError):  # Still open.
        kept[0].recv(1, socket.MSG_DONTWAIT)


async def test_our_client_waits_and_asks_again(crowd, mock_clock, monkeypatch):
    async def health():
        answers.append(await crowd.served.client.health())

    answers = []
    await crowd.ask("GET /api/v1/health", 2 * FIRST_READS)
    await crowd.ask("GET /api/v1/health", pacing.MAX_WAITING_READS - FIRST_READS + 2)
    with monkeypatch.context() as patch:
        patch.setattr(connection, "BUSY_PATIENCE_S", 0.5)
        with pytest.raises(Refused, match="reads a second"):
            await health()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(health)
        await settle()
        await crowd.pass_intervals(pacing.MAX_WAITING_READS + 10)
        assert not answers  # The queue has emptied, and Retry-After has not passed.
        async with crowd.time_passes():
            await eventually(lambda: answers)


async def test_a_program_that_polls_in_a_tight_loop_is_never_refused(served):
    for _ in range(3 * pacing.MAX_WAITING_READS):
        assert (await served.http.get("/health")).status_code == 200


async def test_on_a_slow_computer_a_stop_waits_for_few_of_the_reads(mock_clock):
    """Each read takes longer than the rate allows for, so the rate alone holds none back."""

    def slow(request):
        mock_clock.jump(2 * READ_S)
        latched.append(served.host.arbiter.stopped)
        if len(latched) == 150:
            crowd.connect().sendall(b"POST /api/v1/stop HTTP/1.1\r\nHost: localhost\r\n\r\n")
        return ""

    latched = []
    routes = [Route("GET", "/slow/<number>", slow, "Slow", str)]
    async with serve_in_process(routes=routes) as served:
        with ExitStack() as stack:
            crowd = Crowd(served, mock_clock, stack)
            for number in range(200):
                request = f"GET /api/v1/slow/{number} HTTP/1.1\r\nHost: localhost\r\n\r\n"
                crowd.connect().sendall(request.encode())
            await settle()
        mock_clock.rate = 1
    assert True in latched[:152]
