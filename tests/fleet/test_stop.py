"""`roboarc fleet stop` reaches each host that it can, and claims only what a host has said."""

import os
import signal
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import pytest
import trio

from roboarc.cli.fleet.hosts import stop_fleet
from roboarc.client import Client
from roboarc.execution.runtime import RuntimeConfig
from roboarc.fleet.file import Member, read_fleet
from roboarc.fleet.stopping import RobotStop
from tests.helpers.fleet_file import TOKEN, closed_port, drive_afresh, fleet_file
from tests.helpers.link import Link
from tests.helpers.served import environment, serve_in_process, serve_process
from tests.helpers.support import ROBOARC, call, eventually, fill, frozen, wait_until
from tests.helpers.workflows import one_step, one_step_json

LONG_S = 100  # Patience that a test never uses up.


@pytest.fixture(scope="module")
def two_hosts():
    with serve_process(env={"ROBOARC_TOKEN": TOKEN}) as rosie, serve_process() as wally:
        yield rosie, wally


@pytest.fixture
def driving(two_hosts, tmp_path):
    """Two hosts whose robots drive, and their fleet's file."""
    for host in two_hosts:
        drive_afresh(host)
    return *two_hosts, fleet_file(tmp_path, rosie=two_hosts[0].url, wally=two_hosts[1].url)


@contextmanager
def command(path, *flags, stdout=subprocess.PIPE, token=TOKEN, program=(ROBOARC,)):
    arguments = [*program, "fleet", "stop", "--fleet", path, *flags]
    env = environment(ROSIE_TOKEN=token)
    with subprocess.Popen(arguments, stdout=stdout, text=True, env=env) as process:
        try:
            yield process
        finally:
            process.kill()


async def start(host, capability, **args):
    await host.client.start(one_step(capability, **args))
    await eventually(lambda: any(it.owner for it in host.host.runtime.resources().resources))


def test_every_robot_is_stopped_with_no_temporal_installed(driving):
    rosie, wally, path = driving
    code = "import sys; sys.modules['temporalio'] = None; from roboarc.cli import main; main()"
    with command(path, program=(sys.executable, "-c", code)) as stop:
        *verdicts, summary = stop.stdout.read().splitlines()
        assert stop.wait() == 0
    assert sorted(verdicts) == [
        f"{name}: Stopped: confirmed. The robot was seen at rest." for name in ("rosie", "wally")
    ]
    assert summary.startswith("2 of 2 stopped (2 confirmed).")
    assert rosie.states()[0] == wally.states()[0] == "canceled"


def test_a_frozen_host_delays_no_other_and_ctrl_c_claims_nothing(driving):
    rosie, wally, path = driving
    with frozen(rosie.process), command(path, "--timeout-ms", "1h") as stop:
        while "wally: Stopped: confirmed" not in (line := stop.stdout.readline()):
            assert "not reached yet" in line
        assert wally.states()[0] == "canceled"
        stop.send_signal(signal.SIGINT)
        *_, last, summary = stop.stdout.read().splitlines()
        assert stop.wait() == 1
    assert last.startswith("rosie: Stop NOT confirmed: the stop is NOT known to have arrived")
    assert summary.endswith("NOT confirmed, and may still be moving: rosie")
    wait_until(lambda: rosie.verdict() == "confirmed")  # The stop waited in its socket.


@pytest.mark.parametrize("stdout", ["closed", "full"])
def test_no_stop_is_lost_to_stdout(driving, stdout):
    rosie, wally, path = driving
    reader, writer = os.pipe()
    fill(writer)
    if stdout == "closed":
        os.close(reader)
    with command(path, stdout=writer) as stop:
        assert stop.wait(60) == 0
    assert rosie.verdict() == wally.verdict() == "confirmed"
    for fd in [writer] if stdout == "closed" else [writer, reader]:
        os.close(fd)


def test_a_refused_token_is_named_and_not_waited_for(driving):
    rosie, wally, path = driving
    with command(path, "--timeout-ms", "1h", token="wrong") as stop:
        assert "its host refuses the token in ROSIE_TOKEN" in stop.stdout.read()
        assert stop.wait() == 1
    assert (rosie.verdict(), wally.verdict()) == (None, "confirmed")


async def test_an_unconfirmed_stop_and_an_absent_host_are_not_counted(tmp_path, capfd):
    async with serve_in_process(config=RuntimeConfig(cleanup_ms=10)) as stuck:
        await start(stuck, "demo.stuck_action")
        await stop_fleet(read_fleet(fleet_file(tmp_path, stuck=stuck.url)), LONG_S)
    with closed_port() as nobody:
        await stop_fleet(read_fleet(fleet_file(tmp_path, gone=nobody)), 0.5)
    said = capfd.readouterr().out
    assert "stuck: Stop NOT confirmed. The robot may still be moving.\nstuck: arm may" in said
    assert "gone: Stop NOT confirmed: the stop is NOT known to have arrived: cannot reach" in said
    assert said.count("0 of 1 stopped. NOT confirmed") == 2


async def test_a_host_that_comes_up_late_is_still_stopped(tmp_path, capfd):
    async with trio.open_nursery() as nursery:
        with closed_port() as url:
            nursery.start_soon(stop_fleet, read_fleet(fleet_file(tmp_path, late=url)), LONG_S)
            await eventually(lambda: "late: not reached yet" in capfd.readouterr().out)
        async with serve_in_process(port=int(url.rpartition(":")[2])) as late:
            await eventually(lambda: not nursery.child_tasks)
            assert late.host.runtime.status().stopped
    assert "late: Stopped: confirmed" in capfd.readouterr().out


async def test_a_host_that_is_resumed_before_its_verdict_is_not_confirmed(tmp_path, capfd):
    async with serve_in_process() as host:
        link = Link(host.port)
        link.freeze_at = {"request": b"GET /api/v1/status"}
        fleet = read_fleet(fleet_file(tmp_path, rosie=f"127.0.0.1:{link.port}"))
        async with trio.open_nursery() as nursery:
            nursery.start_soon(stop_fleet, fleet, LONG_S)
            await eventually(lambda: link.is_frozen)
            await host.client.resume()
            link.thaw()
        link.close()
    assert "rosie: Stop NOT confirmed: no verdict: its host was resumed" in capfd.readouterr().out


def test_a_host_that_dies_before_its_verdict_is_not_confirmed(tmp_path):
    with serve_process("--cleanup-ms", 60_000) as host:
        host.start(one_step_json("demo.move", duration_ms=500_000, stop_ms=50_000))
        link = Link(host.port)
        link.freeze_at = {"request": b"GET /api/v1/status"}
        with command(fleet_file(tmp_path, rosie=f"127.0.0.1:{link.port}")) as stop:
            wait_until(lambda: link.is_frozen)
            host.process.kill()
            link.close()
            assert "rosie: Stop NOT confirmed: no verdict: " in stop.stdout.read()
            assert stop.wait() == 1


async def test_a_robot_that_drives_again_while_another_is_waited_for_is_not_counted(
    tmp_path, capfd
):
    async with serve_in_process() as rosie, serve_in_process() as wally:
        with closing(Link(wally.port)) as link:
            link.freeze()
            fleet = read_fleet(
                fleet_file(tmp_path, rosie=rosie.url, wally=f"127.0.0.1:{link.port}")
            )
            async with trio.open_nursery() as nursery:
                nursery.start_soon(stop_fleet, fleet, LONG_S)
                await eventually(lambda: "rosie: Stopped: confirmed" in capfd.readouterr().out)
                await rosie.client.resume()
                await start(rosie, "demo.move", duration_ms=500_000)
                link.thaw()
    *_, last, summary = capfd.readouterr().out.splitlines()
    assert last.startswith("rosie: Stop NOT confirmed: no verdict: its host was resumed")
    assert summary == "1 of 2 stopped (1 confirmed). NOT confirmed, and may still be moving: rosie"


async def test_one_host_under_two_names_is_not_two_stopped_robots(tmp_path, capfd):
    async with serve_in_process() as host:
        path = fleet_file(
            tmp_path, rosie=host.url, wally=host.url.replace("127.0.0.1", "localhost")
        )
        await stop_fleet(read_fleet(path), LONG_S)
        assert host.host.runtime.status().stopped
    said = capfd.readouterr().out
    assert "wally: Stop NOT confirmed: no verdict: rosie and wally lead to one host" in said
    assert "0 of 2 stopped" in said


async def test_a_stop_that_is_asked_for_again_outlasts_a_resume_before_its_first_reply(tmp_path):
    async with serve_in_process() as host:
        with closing(Link(host.port)) as link:
            link.freeze_at = {"reply": b"HTTP/1.1 200"}
            stop = RobotStop(member := Member("rosie", f"http://127.0.0.1:{link.port}", "NONE"))
            async with member.client("test") as client, trio.open_nursery() as nursery:
                nursery.start_soon(stop.send, client)
                await eventually(lambda: link.is_frozen)
                await host.client.resume()
                stop.ask_again()
                link.thaw()
        assert host.host.runtime.status().stopped


async def test_name_lookups_that_hang_delay_no_other_stop(tmp_path, monkeypatch):
    released, look_up = threading.Event(), socket.getaddrinfo

    def resolver(host, port, family=0, type=0, proto=0, flags=0):
        if not flags & socket.AI_NUMERICHOST and os.fsdecode(host).endswith(".invalid"):
            released.wait()
            raise socket.gaierror(socket.EAI_AGAIN, "no answer")
        return look_up(host, port, family, type, proto, flags)

    monkeypatch.setattr(socket, "getaddrinfo", resolver)
    lost = {f"lost{n}": f"lost{n}.invalid" for n in range(45)}
    async with trio.open_nursery() as nursery:
        with closed_port() as url:  # So that its first attempt fails, and the next comes last.
            path = fleet_file(tmp_path, **lost, found=url.replace("127.0.0.1", "localhost"))
            nursery.start_soon(stop_fleet, read_fleet(path), LONG_S)
            await trio.sleep(0.3)
        try:
            async with serve_in_process(port=int(url.rpartition(":")[2])) as found:
                await eventually(lambda: found.host.runtime.status().stopped, 20)
        finally:
            nursery.cancel_scope.cancel()
            released.set()


def test_clients_share_a_tls_context_while_they_trust_the_same(monkeypatch, tmp_path):
    made, make = [], ssl.create_default_context
    monkeypatch.setattr(ssl, "create_default_context", lambda: made.append(make()) or made[-1])
    for file in ("one.pem", "one.pem", "one.pem", "two.pem"):
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / file))
        Client("https://127.0.0.1:8000")
    assert len(made) == 2


def test_a_mistake_in_the_file_keeps_no_stop_from_the_robots_that_it_names(driving):
    rosie, wally, path = driving
    path.write_text(f'temporl = "x"\n{path.read_text()}\n[robots.eve]\nulr = "x"\n')
    with command(path) as process:
        said, _ = process.communicate()
    assert (process.returncode, "2 of 2 stopped" in said) == (1, True)
    assert rosie.states()[0] == wally.states()[0] == "canceled"


def test_a_url_that_is_there_twice_is_sent_a_stop_with_each_token(driving):
    rosie, _, path = driving
    fleet_file(path.parent, rosie=rosie.url, wally=rosie.url)
    with command(path) as process:
        said, _ = process.communicate()
    assert (process.returncode, "1 of 2 stopped" in said) == (1, True)
    assert rosie.states()[0] == "canceled"


@pytest.mark.parametrize(
    ("line", "is_sent"),
    [
        ('token_env = "$ROSIE_TOKEN"', False),
        ('Token-Env = "ROSIE_TOKEN"', False),
        ('tokn_env = "ROSIE_TOKEN"', False),
        ('colour = "red"', True),
    ],
)
def test_a_mistake_about_a_token_sends_no_other_in_its_place(driving, monkeypatch, line, is_sent):
    rosie, _, path = driving
    monkeypatch.setenv("ROBOARC_TOKEN", TOKEN)
    path.write_text(f'[robots.rosie]\nurl = "{rosie.url}"\n{line}\n')
    said = subprocess.run([ROBOARC, "fleet", "stop", "--fleet", path], capture_output=True).stdout
    assert rosie.http.get("/status").json()["stopped"] == is_sent
    assert (b"its token_env has a mistake" in said) != is_sent


@pytest.mark.parametrize("text", [None, "[robots.rosie]\nurl = 5"])
def test_a_bad_or_missing_file_says_that_nothing_was_stopped(tmp_path, monkeypatch, text):
    monkeypatch.delenv("ROBOARC_FLEET", raising=False)
    (path := tmp_path / "fleet.toml").write_text(text or "")
    result = call("fleet", "stop", *(["--fleet", path] if text else []))
    assert "nothing was stopped" in result.stderr
    assert result.exit_code == 2
