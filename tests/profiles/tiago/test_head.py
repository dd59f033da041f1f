import math

import pytest
import trio

from roboarc import Pose, SenseReport, State, load_workflow
from roboarc.contracts.behavior import RunBehavior
from roboarc.engine.options import EngineOptions
from roboarc.workflow.files import bundled
from tests.bridge.hosts import entries
from tests.helpers.support import require_module
from tests.helpers.workflows import one_step
from tests.profiles.robots import drive, open_tiago, outcome

require_module("mujoco")

from tests.profiles.cancel_trials import HEAD_TRIALS  # noqa: E402


def pan_deg(data):
    return math.degrees(data.joint("head_pan").qpos[0])


async def test_look_at_faces_the_point_and_fails_for_one_behind(autojump_clock):
    async with open_tiago() as (host, data):
        assert (
            await outcome(host, one_step("head.look_at", x=1.12, y=1, z=1.1))
        ).state == "succeeded"
        assert pan_deg(data) == pytest.approx(45, abs=1)
        behind = await outcome(host, one_step("head.look_at", x=-1, y=0.1, z=1))
        assert behind.error.details["reason"] == "out_of_reach"


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("capability", HEAD_TRIALS)
async def test_whenever_the_head_says_canceled_it_is_at_rest(capability, seed, autojump_clock):
    trial = await HEAD_TRIALS[capability](seed)
    assert trial.truthful, trial


async def test_a_setpoint_is_in_flight_until_the_physics_has_stepped_with_it(autojump_clock):
    async with open_tiago() as (host, _):
        head = host.robot.body
        head.command(Pose(head_yaw=10), {"head"})
        assert head.read().in_flight == {"head"}
        await trio.sleep(0.03)
        assert (head.read().in_flight, head.read().pose.head_yaw > 0) == (set(), True)


async def test_it_glances_at_a_sound_while_it_drives_until_look_at_takes_the_head(autojump_clock):
    async with open_tiago(engine=EngineOptions()) as (host, data):
        driving = host.runtime.start(drive("kitchen"))
        host.engine.report(SenseReport(doa=0.5))
        await host.engine.ask(RunBehavior(name="look-at-sound", duration=10))
        await trio.sleep(2)
        assert pan_deg(data) == pytest.approx(35, abs=1)
        assert (
            await outcome(host, one_step("head.look_at", x=1.12, y=-1, z=1.1))
        ).state == "succeeded"
        assert (pan_deg(data), driving.state) == (pytest.approx(-45, abs=1), State.RUNNING)


@pytest.mark.parametrize(
    ("word", "parting"), [("thanks", "Here we are, Ada."), ("Stop.", "I will leave you here.")]
)
async def test_the_guide_greets_leads_and_returns_home(word, parting, autojump_clock):
    async with open_tiago(engine=EngineOptions()) as (host, data):
        run = host.runtime.start(load_workflow(bundled()["tiago-guide"]))
        for senses in (SenseReport(face="Ada"), SenseReport(transcript=word)):
            await trio.sleep(8)
            host.engine.report(senses)
        assert (await run.result()).state == "succeeded"
        greeting, last_words = (said["text"] for said in entries(host.engine.utterances))
        assert (greeting, parting in last_words) == ("Hello, Ada. Please follow me.", True)
        assert math.hypot(*data.qpos[:2]) < 0.05
