"""`roboarc fleet status` repeats what each host says, and calls the rest unknown."""

import json
import re
from functools import partial

import pytest
import trio

from roboarc.execution.runtime import RuntimeConfig
from tests.helpers.fleet_file import DRIVE, TOKEN, closed_port, fleet_file
from tests.helpers.link import Link
from tests.helpers.served import serve_in_process, serve_process
from tests.helpers.support import call, eventually, frozen
from tests.helpers.workflows import ask, one_step, workflow


async def status(path, *flags):
    return await trio.to_thread.run_sync(call, "fleet", "status", "--fleet", path, *flags)


def cells(result):
    table = result.stdout.partition("\n\n")[0].splitlines()[1:]
    return {name: rest for name, *rest in (re.split(r"  +", line) for line in table)}


async def test_each_robot_has_its_mission_queue_prompts_and_senses(tmp_path):
    async with serve_in_process() as busy, serve_in_process() as asks, serve_in_process() as held:
        for _ in range(3):
            await busy.http.post("/runs", json=DRIVE)
        await asks.client.start(workflow(ask("ask", "Taken?\x1b[2J")))
        await eventually(asks.host.runtime.prompts)
        await held.http.post("/senses", json={"battery": 15, "door_open": None})
        await held.client.stop()
        await eventually(lambda: held.host.runtime.status().verdict == "confirmed")
        result = await status(fleet_file(tmp_path, busy=busy.url, asks=asks.url, held=held.url))
    senses = "battery=100, door_open=false"
    assert cells(result) == {
        "busy": ["busy", "-", "Job (running)", "2", "-", senses],
        "asks": ["busy", "-", "Test (running)", "-", "1", senses],
        "held": ["Stopped: confirmed", "-", "-", "-", "-", "battery=15, door_open=unknown"],
    }
    assert "asks: Test asks: Taken?\\x1b[2J" in result.stdout
    assert result.exit_code == 0


async def test_an_alarm_is_shown_with_no_latch_too(tmp_path):
    async with serve_in_process(config=RuntimeConfig(cleanup_ms=10)) as stuck:
        run = await stuck.client.start(one_step("demo.stuck_action"))
        await eventually(lambda: any(it.owner for it in stuck.host.runtime.resources().resources))
        await stuck.client.cancel(run.run_id)
        (alarm,) = await eventually(lambda: stuck.host.runtime.status().alarms)
        result = await status(fleet_file(tmp_path, stuck=stuck.url))
    assert cells(result)["stuck"][:2] == ["alarm", "1"]
    assert f"stuck: Stop NOT confirmed: {alarm.text}" in result.stdout
    assert result.exit_code == 1


async def test_a_host_that_gives_its_status_but_not_its_runs_is_not_called_idle(tmp_path):
    async with serve_in_process() as host:
        link = Link(host.port)
        link.freeze_at = {"request": b"/view"}
        path = fleet_file(tmp_path, slow=f"127.0.0.1:{link.port}")
        result = await status(path, "--timeout-ms", "1s")
        link.close()
    assert cells(result)["slow"] == ["unknown", "-", "?", "?", "?", "?"]
    assert result.exit_code == 1


def test_a_robot_that_is_silent_or_refuses_is_unknown_with_the_cause(tmp_path, monkeypatch):
    with serve_process(env={"ROBOARC_TOKEN": TOKEN}) as host, closed_port() as nobody:
        path = fleet_file(tmp_path, rosie=host.url, gone=nobody)

        def rows(*flags):
            result = call("fleet", "status", "--fleet", path, "--json", *flags)
            assert result.exit_code == 1
            return json.loads(result.stdout)

        monkeypatch.setenv("ROBOARC_TOKEN", TOKEN)  # Not this robot's variable, so it is not sent.
        rosie, gone = rows()
        assert (rosie["state"], gone["state"], gone["alarms"]) == ("unknown", "unknown", None)
        assert "ROSIE_TOKEN" in rosie["trouble"]
        assert "Connection refused" in gone["trouble"]
        monkeypatch.setenv("ROSIE_TOKEN", TOKEN)
        assert rows()[0]["state"] == "idle"
        with frozen(host.process):
            rosie, _ = rows("--timeout-ms", 200)
        assert (rosie["state"], rosie["missions"]) == ("unknown", None)
        assert rosie["trouble"] == f"no answer from {host.url} in 0.2 s"


async def test_one_host_under_two_names_is_neither_robot(tmp_path):
    async with serve_in_process() as host, serve_in_process() as other:
        alias = host.url.replace("127.0.0.1", "localhost")
        result = await status(fleet_file(tmp_path, rosie=host.url, wally=alias, eve=other.url))
    assert [row[0] for row in cells(result).values()] == ["unknown", "unknown", "idle"]
    assert (result.exit_code, "rosie and wally lead to one host" in result.stdout) == (1, True)


@pytest.mark.parametrize("code", [b"200 OK", b"404 Not Found"])
async def test_a_reply_that_is_nested_without_end_is_no_hosts(tmp_path, nursery, code):
    async def answer(stream):
        await stream.receive_some()
        head = b"HTTP/1.1 %b\r\nContent-Length: 100000\r\n\r\n" % code
        await stream.send_all(head + b"[" * 100_000)

    (listener,) = await nursery.start(partial(trio.serve_tcp, answer, 0, host="127.0.0.1"))
    result = await status(fleet_file(tmp_path, odd=f"127.0.0.1:{listener.socket.getsockname()[1]}"))
    assert (result.exit_code, "does not answer as a RoboArc host" in result.stdout) == (1, True)
