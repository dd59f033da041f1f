"""`roboarc run` on a real terminal."""

from tests.terminal import terminal
from tests.workflows import save, sequence, step, wait

CTRL_C = "\x03"


def test_stop_requested_comes_before_stopped(tmp_path):
    move = step("drive", "demo.move", duration_ms=500_000, stop_ms=1500)
    with terminal(
        "run", save(tmp_path, sequence(move, wait("never", 1))), "--cleanup-ms", 60_000
    ) as shell:
        shell.wait_for("░ 0%")
        shell.press(CTRL_C)
        shell.wait_for("STOPPED  Confirmed")
        assert shell.wait_for_exit() == 1
    assert b"The robot has not confirmed it yet" in shell.output
    assert "requested" not in shell.screen().lower()
    assert shell.screen().count("drive") == 1  # It was redrawn in place.


def test_an_unconfirmed_stop_never_reads_as_stopped(tmp_path):
    path = save(tmp_path, step("reach", "demo.stuck_action"))
    with terminal("run", path, "--cancel-after-ms", 300, "--cleanup-ms", 100) as shell:
        assert shell.wait_for_exit() == 1
        shell.wait_for("STOP NOT CONFIRMED  arm may still be moving.")
    assert b"stopped" not in shell.output.lower()


def test_text_stays_text(tmp_path):
    hostile = "[red]x[/] \x1b[2J"
    with terminal(
        "run", save(tmp_path, step("a", "demo.fail", message=hostile), name=hostile)
    ) as shell:
        assert shell.wait_for_exit() == 1
        assert shell.screen().count("[red]x[/] \\x1b[2J") == 2


def test_a_tall_tree_scrolls_to_what_is_running(tmp_path):
    steps = [*(wait(f"w{number}", 0) for number in range(60)), wait("the-long-one", 500_000)]
    with terminal("run", save(tmp_path, sequence(*steps))) as shell:
        shell.wait_for("▶   the-long-one")
        assert shell.screen().startswith("Test  on mock")


def test_json_forces_events(tmp_path):
    with terminal("run", save(tmp_path, wait("a", 1)), "--json") as shell:
        assert shell.wait_for_exit() == 0
        assert shell.screen().startswith('{"event_protocol_version":1')
