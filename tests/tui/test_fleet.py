"""The fleet's screen: live rows, the stop key, and the way to one robot and back."""

from contextlib import ExitStack

import pytest
from textual.events import Key

from roboarc.fleet.file import read_fleet
from roboarc_tui.fleet.app import FleetDashboard, MemberDashboard
from roboarc_tui.fleet.source import FleetSource
from roboarc_tui.sources.workflow_files import WorkflowFiles
from tests.helpers.fleet_file import DRIVE, TOKEN, closed_port, fleet_file
from tests.helpers.served import serve_process
from tests.helpers.support import call, frozen, wait_until
from tests.helpers.terminal import terminal
from tests.tui.pilot import on_asyncio, operate


@pytest.fixture(scope="module")
def two_hosts():
    with serve_process(env={"ROBOARC_TOKEN": TOKEN}) as rosie, serve_process() as wally:
        yield rosie, wally


@pytest.fixture
def driving(two_hosts, tmp_path, monkeypatch):
    """Two hosts whose robots drive, and their fleet's file."""
    monkeypatch.setenv("ROSIE_TOKEN", TOKEN)
    for host in two_hosts:
        host.http.post("/stop")
        wait_until(lambda host=host: verdict(host) == "confirmed")
        host.http.post("/resume")
        host.start(DRIVE)
    return *two_hosts, fleet_file(tmp_path, rosie=two_hosts[0].url, wally=two_hosts[1].url)


def verdict(host):
    return host.http.get("/status").json()["verdict"]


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
    assert verdict(rosie) is verdict(wally) is None


@on_asyncio
async def test_leaving_a_robot_keeps_its_lost_stop_in_view_and_the_next_x_is_the_fleets(driving):
    rosie, wally, path = driving
    with FleetSource(fleet := read_fleet(path)) as source, frozen(rosie.process):
        opened = MemberDashboard(source, fleet.robots["rosie"], WorkflowFiles([], False))
        async with operate(opened) as operator:
            await operator.press("x", "q")
            assert verdict(wally) is None
            opened._read(Key("x", "x"))  # As the input thread does, while the screen closes.
        opened.hand_over()
        async with operate(FleetDashboard(source)) as operator:
            await operator.see("rosie: stop-all NOT delivered")
            await operator.see("wally ■ Stopped: confirmed")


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
        assert verdict(wally) is None
        screen.press("X")
        screen.wait_for("Fleet stop: 2 of 2 stopped")
        assert verdict(wally) == "confirmed"
        for host in (rosie, wally):
            host.http.post("/resume")
        with frozen(rosie.process):
            screen.press("xq")
            assert screen.wait_for_exit() == 1
        assert "! rosie: Stop NOT confirmed" in screen.screen()
        assert "! wally" not in screen.screen()
        assert verdict(wally) == "confirmed"


@pytest.mark.parametrize("flag", ["--connect=robot:8000", "--profile=mock", "--replay=trace.jsonl"])
def test_a_fleet_goes_with_no_other_host(tmp_path, flag):
    result = call("tui", "--fleet", fleet_file(tmp_path, rosie="robot:8000"), flag)
    assert result.exit_code == 2
    assert flag.partition("=")[0] in result.stderr
