"""`roboarc run` on a real terminal."""

from tests.helpers import hearsay_robot
from tests.helpers.terminal import terminal
from tests.helpers.workflows import calling, save, sequence, step, wait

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


def test_a_stop_that_nothing_measures_is_only_reported(tmp_path):
    path = save(tmp_path, step("drive", "demo.move", duration_ms=500_000))
    flags = "--cancel-after-ms", 300, "--cleanup-ms", 60_000
    with terminal("run", path, *flags, command=hearsay_robot.COMMAND) as shell:
        assert shell.wait_for_exit() == 1
        verdict = shell.screen().partition("STOPPED")[2]
    assert verdict.startswith("  Reported")
    assert hearsay_robot.CAVEAT in verdict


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
        shell.wait_for("●   the-long-one")
        assert shell.screen().startswith("Test  on mock")


def test_the_outputs_follow_the_verdict(tmp_path):
    echo = calling(
        "sub", step("echo", "demo.instant_success", value="\x1b[2J"), outputs={"v": "echo.value"}
    )
    with terminal("run", save(tmp_path, echo, outputs={"said": "sub.v"})) as shell:
        assert shell.wait_for_exit() == 0
        assert "sub/echo" in shell.screen()
        assert 'said: "\\u001b[2J"' in shell.screen()


def test_json_forces_events(tmp_path):
    with terminal("run", save(tmp_path, wait("a", 1)), "--json") as shell:
        assert shell.wait_for_exit() == 0
        assert shell.screen().startswith('{"event_protocol_version":1')
