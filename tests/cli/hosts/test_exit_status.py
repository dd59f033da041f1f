"""Each verb that hosts or stops a robot exits 1 if it may have left it moving."""

import signal
import sys
from contextlib import suppress
from functools import partial

import pytest
import trio

from roboarc.cli.hosts.child_host import child_host
from roboarc.client import Client
from tests.helpers.blocking_robot import COMMAND
from tests.helpers.engine_process import engine_process
from tests.helpers.served import environment, serve_process
from tests.helpers.support import ROBOARC, ROOT, wait_until
from tests.helpers.workflows import one_step, one_step_json, save, step


@pytest.mark.parametrize("capability", ["runaway", "hum"])  # With a resource, and without.
def test_serve(tmp_path, capability):
    options = {"cwd": ROOT, "env": {"ROBOT_NOTES": str(notes := tmp_path / "notes")}}
    with serve_process("--cleanup-ms", 1, command=(*COMMAND, "serve"), **options) as server:
        server.start(one_step_json(capability))
        wait_until(notes.exists)
        server.process.send_signal(signal.SIGTERM)
        assert (server.process.wait(60), "stop NOT confirmed" in server.stderr()) == (1, True)


async def leave_the_arm_stuck(url):
    async with Client(url) as client:
        run_id = (await client.start(one_step("demo.stuck_action"))).run_id
        while (await client.run(run_id)).last_seq < 2:
            pass


def test_the_engine(tmp_path, monkeypatch, no_broker):
    monkeypatch.delenv("ROBOARC_TOKEN", raising=False)
    with engine_process(tmp_path, "--no-settle") as engine:
        trio.run(leave_the_arm_stuck, engine.url)
        assert engine.end(signal.SIGTERM) == 1
    assert "stop NOT confirmed: arm" in (tmp_path / "stderr").read_text()


def test_the_dashboards_own_host(monkeypatch):
    monkeypatch.delenv("ROBOARC_TOKEN", raising=False)
    with pytest.raises(SystemExit, match="1"), child_host(["--cleanup-ms=1"]) as url:
        trio.run(leave_the_arm_stuck, url)


@pytest.fixture(scope="module")
def server():
    with serve_process() as server:
        yield server


async def through_a_bad_link(server, request_line, *arguments, times=sys.maxsize):
    """Runs the verb, on a link that breaks when the host replies to this request."""

    async def relay(near):
        far = await trio.open_tcp_stream("127.0.0.1", server.http.base_url.port)
        doomed = False

        async def pass_requests():
            nonlocal doomed, times
            async for data in near:
                if data.startswith(request_line) and times:
                    doomed, times = True, times - 1
                await far.send_all(data)

        with suppress(ExceptionGroup):  # Either end may hang up.
            async with far, trio.open_nursery() as nursery:
                nursery.start_soon(pass_requests)
                while (data := await far.receive_some()) and not doomed:
                    await near.send_all(data)
                nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        [listener] = await nursery.start(partial(trio.serve_tcp, relay, 0, host="127.0.0.1"))
        url = f"127.0.0.1:{listener.socket.getsockname()[1]}"
        command = [ROBOARC, *map(str, arguments), "--connect", url]
        done = await trio.run_process(command, capture_stderr=True, check=False, env=environment())
        nursery.cancel_scope.cancel()
    server.http.post("/resume")
    return done.returncode, done.stderr.decode()


async def test_a_remote_run_that_loses_the_reply_to_its_start(server, tmp_path):
    path = save(tmp_path, step("go", "demo.move", duration_ms=600_000, stop_ms=0))
    status, said = await through_a_bad_link(server, b"POST /api/v1/runs", "run", path)
    assert (status, "the robot may be moving" in said) == (1, True)
    assert server.http.post("/stop").json()["active_runs"]
    server.http.post("/resume")


@pytest.mark.parametrize(
    ("request_line", "verb"),
    [
        (b"POST /api/v1/stop", ["stop"]),
        (b"GET /api/v1/status", ["stop"]),
        (b"POST /api/v1/runs/", ["cancel", "run-1"]),
    ],
)
async def test_a_stop_that_loses_a_reply(server, request_line, verb):
    status, said = await through_a_bad_link(server, request_line, *verb)
    assert (status, "stop NOT confirmed" in said) == (1, True)


async def test_a_stop_whose_connection_breaks_once_is_sent_again(server):
    assert await through_a_bad_link(server, b"POST /api/v1/stop", "stop", times=1) == (0, "")
