"""The installed `roboarc tui`, in a real pseudo-terminal."""

import re
from pathlib import Path

import psutil
import pytest

from tests.helpers.served import serve_process
from tests.helpers.support import roboarc, wait_until
from tests.helpers.terminal import terminal
from tests.helpers.workflows import save, step


def long_move(folder):
    return save(folder, step("drive", "demo.move", duration_ms=600_000, stop_ms=300))


def start_the_run(dashboard):
    dashboard.wait_for("READY")
    dashboard.press("r")
    dashboard.wait_for("base ← drive")


def test_c_cancels_the_run_on_the_host_and_no_color_is_obeyed(tmp_path):
    with (
        serve_process("--cleanup-ms", 60_000) as server,
        terminal("tui", long_move(tmp_path), "--connect", server.url, env={"NO_COLOR": "1"}) as tui,
    ):
        start_the_run(tui)
        tui.press("c")
        tui.wait_for("CANCELED")
        tui.press("q")
        assert tui.wait_for_exit() == 0
        [run] = server.http.get("/runs").json()["runs"]
        data = {
            e["type"]: e["data"] for e in server.http.get(f"/runs/{run['run_id']}/events").json()
        }
    assert data["run.cancel_requested"]["requested_by"].startswith("dashboard")
    assert data["run.finished"]["state"] == "canceled"
    assert not re.search(rb"[\[;][34]8;[25];", tui.output)


def test_quitting_a_host_of_its_own_cancels_the_run_and_tells_how_it_ended(tmp_path):
    with terminal("tui", long_move(tmp_path), "--cleanup-ms", 60_000) as tui:
        start_the_run(tui)
        [host] = psutil.Process(tui.process.pid).children()
        tui.press("q")
        assert (tui.wait_for_exit(), host.is_running()) == (0, False)
        assert "CANCELED Test: stopped: Confirmed" in tui.screen()


def test_the_host_of_a_killed_dashboard_does_a_stop_all_and_exits(tmp_path):
    with terminal("tui", long_move(tmp_path), "--cleanup-ms", 60_000) as tui:
        start_the_run(tui)
        [host] = psutil.Process(tui.process.pid).children()
        with Path(f"/proc/{host.pid}/fd/2").open() as stderr:
            tui.process.kill()
            wait_until(lambda: not host.is_running() or host.status() == "zombie")
            said = stderr.read()
    assert "stop-all by the end of the parent process" in said
    assert "(test) canceled" in said


@pytest.mark.parametrize("profile", [[], ["--profile", "mock"]])
def test_its_own_host_is_given_each_flag_once(tmp_path, profile):
    workflow = save(tmp_path, step("drive", "demo.move"), 2, profile_id="mock")
    for name in ("site.toml", "rules.toml"):
        (tmp_path / name).touch()
    flags = [
        *("--profile-config", tmp_path / "site.toml", "--rules", tmp_path / "rules.toml"),
        *("--store", tmp_path / "robot.db", "--cleanup-ms", 500),
        *("--alive", "--alive", *profile),
    ]
    with terminal("tui", workflow, *flags) as tui:
        tui.wait_for("READY")
        [host] = psutil.Process(tui.process.pid).children()
        names = [word.partition("=")[0] for word in host.cmdline() if word.startswith("--")]
    assert {"--profile", "--port", "--alive", "--store"} <= set(names)
    assert len(names) == len(set(names))


def test_without_a_terminal_it_says_so():
    refused = roboarc("tui")
    assert (refused.returncode, "needs a terminal" in refused.stderr) == (2, True)
