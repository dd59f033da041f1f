import time

import pytest
import trio

from roboarc import Pose, RoboArcError, SenseReport
from roboarc.contracts.behavior import Play
from tests.bridge.hosts import entries, open_mock, rulebook
from tests.helpers.support import eventually
from tests.helpers.workflows import cancel_after, step, workflow

NOD_AT_SPEECH = """
[[react]]
id = "hear"
when = { field = "speech", op = "is_true" }
run = "nod"
duration_s = 0.02
cooldown_s = 600
"""


@pytest.fixture
def rules(tmp_path):
    (tmp_path / "rules.toml").write_text(NOD_AT_SPEECH)
    return tmp_path / "rules.toml"


async def test_it_ticks_and_moves_nothing_until_it_is_told(autojump_clock):
    async with open_mock() as host:
        await trio.sleep(1.01)
        assert (host.engine.ticks, host.robot.body.sent) == (51, [])


async def test_a_slow_stop_costs_no_tick(autojump_clock):
    async with open_mock() as host:
        run = host.runtime.start(workflow(step("stuck", "demo.stuck_action")))
        await cancel_after(1.01, run)
        assert (host.engine.ticks, host.engine.state().missed_ticks) == (151, 0)


async def test_a_jump_of_the_wall_clock_ends_no_cooldown_and_no_deadline(rules, monkeypatch):
    async def ticks(count):
        for _ in range(count):
            host.engine.report(SenseReport(speech=True))
            await host.engine.until(lambda: True)

    async with open_mock(rules=rulebook(rules)) as host:
        run = host.runtime.start(workflow(step("drive", "demo.move", duration_ms=500_000)))
        await ticks(3)
        monkeypatch.setattr(time, "time", lambda real=time.time: real() + 86_400)
        await ticks(10)
        assert len(entries(host.engine.blocks, action="fire")) == 1
        assert (run.state, host.engine.state().missed_ticks < 5000) == ("running", True)


async def test_a_bad_reload_keeps_the_last_good_rules(rules):
    async with open_mock(rules=rulebook(rules)) as host:
        rules.write_text(NOD_AT_SPEECH.replace("nod", "nood"))
        with pytest.raises(RoboArcError, match="rule 'hear': key 'run'"):
            await host.engine.reload()
        host.engine.report(SenseReport(speech=True))
        await eventually(lambda: entries(host.engine.blocks, action="fire"))
        assert not host.engine.state().rules.ok


@pytest.mark.parametrize("stop_all", [False, True])
async def test_only_a_clean_exit_eases_to_neutral(stop_all, autojump_clock):
    async with open_mock() as host:
        await host.engine.ask(Play(name="gaze-hold"))
        await trio.sleep(2)
        if stop_all:
            host.runtime.stop_all()
    last_sent, _ = host.robot.body.sent[-1]
    assert last_sent == (Pose(head_pitch=10, head_yaw=18) if stop_all else Pose())
