"""The fleet's screen: live rows, the stop key, and the way to one robot and back."""

import signal
import time
from contextlib import ExitStack, closing

import pytest
from textual.events import Key

from roboarc.fleet.file import read_fleet
from roboarc_tui.fleet.app import FleetDashboard, MemberDashboard
from roboarc_tui.fleet.source import FleetSource
from roboarc_tui.sources.workflow_files import WorkflowFiles
from tests.helpers.fleet_file import DRIVE, TOKEN, closed_port, drive_afresh, fleet_file
from tests.helpers.link import Link
from tests.helpers.served import serve_process
from tests.helpers.support import call, frozen, roboarc_with, wait_until
from tests.helpers.terminal import terminal
from tests.helpers.workflows import save, step
from tests.tui.pilot import on_asyncio, operate

NOWHERE = 0  # A link to this port drops each connection.
MOUSE_OFF, SCREEN_LEFT = b"\x1b[?1000l", b"\x1b[?1049l"


@pytest.fixture(scope="module")
def two_hosts():
    with serve_process(env={"ROBOARC_TOKEN": TOKEN}) as rosie, serve_process() as wally:
        yield rosie, wally


@pytest.fixture
def driving(two_hosts, tmp_path, monkeypatch):
    """Two hosts whose robots drive, and their fleet's file."""
    monkeypatch.setenv("ROSIE_TOKEN", TOKEN)
    for host in two_hosts:
        drive_afresh(host)
    return *two_hosts, fleet_file(tmp_path, rosie=two_hosts[0].url, wally=two_hosts[1].url)


@on_asyncio
async def test_a_frozen_robot_is_unknown_delays_no_stop_and_is_stopped_when_it_wakes(driving):
    rosie, wally, path = driving
    with FleetSource(read_fleet(path)) as source:
        async with operate(FleetDashboard(source)) as operator:
            await operator.see("rosie ● busy")
            with frozen(rosie.process):
                assert "rosie ● busy" not in await operator.see("rosie ? unknown")
                await operator.press("x", "a")  # So soon, `a` gives nothing up.
                screen = await operator.see("1 of 2 stopped (1 confirmed). NOT confirmed for rosie")
                assert "Stop NOT delivered, still trying, to rosie" in screen
                assert wally.states()[0] == "canceled"
            await operator.see("2 of 2 stopped (2 confirmed)")
            wally.http.post("/resume")
            await operator.see("NOT confirmed for wally")


@on_asyncio
async def test_read_only_sends_nothing_from_either_screen(driving):
    rosie, wally, path = driving
    with FleetSource(fleet := read_fleet(path), read_only=True) as source:
        async with operate(FleetDashboard(source)) as operator:
            assert "stop ALL" not in await operator.see("read-only")
            await operator.press("x", "X", "ctrl+x")
        opened = MemberDashboard(source, fleet.robots["rosie"], WorkflowFiles([], False))
        async with operate(opened) as operator:
            await operator.press("x", "X")
            await operator.see("Nothing was sent")
    assert rosie.verdict() is wally.verdict() is None


@on_asyncio
async def test_leaving_a_robot_keeps_its_lost_stop_in_view_and_the_next_x_is_the_fleets(driving):
    rosie, wally, path = driving
    with FleetSource(fleet := read_fleet(path)) as source, frozen(rosie.process):
        opened = MemberDashboard(source, fleet.robots["rosie"], WorkflowFiles([], False))
        async with operate(opened) as operator:
            await operator.press("x", "q")
            assert wally.verdict() is None
            opened._read(Key("x", "x"))  # As the input thread does, while the screen closes.
        opened.hand_over()
        async with operate(FleetDashboard(source)) as operator:
            await operator.see("rosie: stop-all NOT delivered")
            await operator.see("wally ■ Stopped: confirmed")


@on_asyncio
async def test_a_robots_own_stop_is_still_sent_once_it_has_been_left(driving):
    _, wally, path = driving
    with closing(Link(NOWHERE)) as link:
        fleet = read_fleet(fleet_file(path.parent, wally=f"127.0.0.1:{link.port}"))
        with FleetSource(fleet) as source:
            opened = MemberDashboard(source, fleet.robots["wally"], WorkflowFiles([], False))
            async with operate(opened) as operator:
                await operator.press("x", "q")
            opened.hand_over()
            async with operate(FleetDashboard(source)) as operator:
                await operator.see("wally: stop-all NOT delivered")
                link.target = wally.port
                await operator.see("wally ■ Stopped: confirmed")
                await operator.lose_sight_of("NOT delivered")
    assert list(source.left_undone()) == []


def test_quitting_names_a_robot_that_drives_again(driving):
    _, wally, path = driving
    with FleetSource(read_fleet(path)) as source:
        source.stop_all()
        wait_until(lambda: source.stops and source.stops["wally"].verdict)
        wally.http.post("/resume")
        wally.start(DRIVE)
    assert [line.partition(":")[0] for line in source.left_undone()] == ["wally"]


@on_asyncio
async def test_one_host_under_two_names_is_neither_robot(driving):
    _, wally, path = driving
    fleet_file(path.parent, wally=wally.url, eve=f"localhost:{wally.port}")
    with FleetSource(read_fleet(path)) as source:
        async with operate(FleetDashboard(source)) as operator:
            await operator.press("x")
            wait_until(lambda: wally.verdict() == "confirmed")
            await operator.see("lead to one host")
            await operator.see("0 of 2 stopped")
    assert len(list(source.left_undone())) == 2


@on_asyncio
async def test_an_enter_too_many_starts_nothing_and_a_field_names_its_stop_keys(driving, tmp_path):
    _, wally, path = driving
    files = WorkflowFiles([save(tmp_path, step("go", "demo.move"))], False)
    before = wally.states()
    with FleetSource(fleet := read_fleet(path)) as source:
        async with operate(MemberDashboard(source, fleet.robots["wally"], files)) as operator:
            await operator.see("▸ Test")
            await operator.see("x stops ONLY wally")
            await operator.press("enter", "slash")
            await operator.see("ctrl+x stops ONLY wally. esc, then X, stops the whole fleet.")
            assert wally.states() == before
            await operator.press("escape", "r")
            await operator.until(lambda: len(wally.states()) == len(before) + 1)


@on_asyncio
async def test_fifty_robots_scroll_and_a_stop_that_reaches_none_can_be_given_up(tmp_path):
    with ExitStack() as stack:
        urls = {f"r{n}": stack.enter_context(closed_port()) for n in range(50)}
        source = stack.enter_context(FleetSource(read_fleet(fleet_file(tmp_path, **urls))))
        async with operate(FleetDashboard(source)) as operator:
            await operator.press("x", "G")
            await operator.see("▌r49   ! Stop NOT delivered")
            assert "still trying, to 50 robots" in await operator.see("a give up the stop")
            assert len(list(source.left_undone())) == 50
            await operator.press("a")
            await operator.lose_sight_of("NOT delivered")


def test_in_a_terminal_a_robot_is_opened_stopped_and_left_and_no_lost_stop_is_hidden(driving):
    rosie, wally, path = driving
    with terminal("tui", "--fleet", path) as screen:
        screen.wait_for("2 of 2 known")
        screen.press("\r")
        screen.wait_for("x stops ONLY rosie")
        screen.wait_for("RUNNING")  # It has its own token.
        screen.press("x")
        screen.wait_for("Stopped: confirmed")
        assert wally.verdict() is None
        screen.press("X")
        screen.wait_for("Fleet stop: 2 of 2 stopped")
        assert wally.verdict() == "confirmed"
        for host in (rosie, wally):
            host.http.post("/resume")
        with frozen(rosie.process):
            screen.press("xq")
            assert screen.wait_for_exit() == 1
        assert "! rosie: Stop NOT confirmed" in screen.screen()
        assert "! wally" not in screen.screen()
        assert wally.verdict() == "confirmed"


@pytest.mark.parametrize("is_going_back", [False, True])
def test_a_stop_key_between_two_screens_stops_the_fleet(driving, is_going_back):
    rosie, wally, path = driving
    with terminal("tui", "--fleet", path) as screen:
        screen.wait_for("2 of 2 known")
        if is_going_back:
            screen.press("\r")
            screen.wait_for("x stops ONLY rosie")
        closed = screen.output.count(MOUSE_OFF)
        screen.press("q" if is_going_back else "\r")
        wait_until(lambda: screen.output.count(MOUSE_OFF) > closed)
        screen.press("j")  # The last that this screen reads.
        time.sleep(0.02)
        screen.press("x" if is_going_back else "X")
        wait_until(lambda: rosie.verdict() == wally.verdict() == "confirmed", 20)


@pytest.mark.parametrize(
    ("where", "number"),
    [("fleet", signal.SIGHUP), ("robot", signal.SIGQUIT), ("after q", signal.SIGTERM)],
)
def test_no_signal_takes_the_last_seconds_from_a_stop(driving, where, number):
    _, wally, path = driving
    patient = roboarc_with("roboarc_tui.fleet.source", LAST_S=60)
    with closing(Link(NOWHERE)) as link:
        fleet_file(path.parent, wally=f"127.0.0.1:{link.port}")
        with terminal("tui", "--fleet", path, command=patient) as screen:
            screen.wait_for("0 of 1 known")
            if where == "robot":
                screen.press("\r")
                screen.wait_for("x stops ONLY wally")
            screen.press("x")
            screen.wait_for("NOT delivered")
            if where == "after q":
                screen.press("q")
                wait_until(lambda: SCREEN_LEFT in screen.output)
                time.sleep(0.2)
            screen.process.send_signal(number)
            time.sleep(0.2)
            link.target = wally.port
            screen.wait_for_exit()
    assert wally.verdict() == "confirmed"


@pytest.mark.parametrize("flag", ["--connect=robot:8000", "--profile=mock", "--replay=trace.jsonl"])
def test_a_fleet_goes_with_no_other_host(tmp_path, flag):
    result = call("tui", "--fleet", fleet_file(tmp_path, rosie="robot:8000"), flag)
    assert result.exit_code == 2
    assert flag.partition("=")[0] in result.stderr
