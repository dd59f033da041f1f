"""The capabilities that come with a body."""

import pytest
import trio

from roboarc import InvalidWorkflow, SenseReport
from roboarc.contracts.behavior import Play
from tests.bridge.hosts import entries, open_mock
from tests.helpers.workflows import (
    cancel_after,
    events_of,
    node,
    quarantined,
    sequence,
    step,
    workflow,
)

LOOK_LEFT = workflow(step("look", "motion.goto", yaw=20, duration_ms=2000))
NOD = workflow(step("nod", "behavior.play", name="nod", duration_ms=2000, amp=10))


async def output_of(run):
    return (await events_of(run))[-2].data["output"]


async def test_a_goto_outputs_the_pose_that_was_measured(autojump_clock):
    async with open_mock() as host:
        run = host.runtime.start(LOOK_LEFT)
        assert (await output_of(run))["yaw"] == pytest.approx(20, abs=0.1)
        assert {channel for _, channels in host.robot.body.sent for channel in channels} == {"head"}


async def test_a_played_behavior_takes_its_parameters_and_ends_at_neutral(autojump_clock):
    async with open_mock() as host:
        assert (await host.runtime.run(NOD)).state == "succeeded"
        pitches = [pose.head_pitch for pose, _ in host.robot.body.sent]
    assert (max(pitches), pitches[-1]) == (pytest.approx(10, abs=0.2), 0)


@pytest.mark.parametrize("moving", [LOOK_LEFT, NOD], ids=["goto", "play"])
async def test_a_canceled_move_is_at_rest_and_no_setpoint_follows_the_cancel(
    moving, autojump_clock
):
    async with open_mock() as host:
        body, run = host.robot.body, host.runtime.start(moving)
        await trio.sleep(1.01)
        sent = len(body.sent)
        result, took = await cancel_after(0, run)
        stopped_at = body.read().pose
        await trio.sleep(5)
        assert (result.state, len(body.sent), took >= 0.2) == ("canceled", sent, True)
        assert body.read().pose.values() == pytest.approx(stopped_at.values(), abs=0.05)


@pytest.mark.parametrize("moving", [LOOK_LEFT, NOD], ids=["goto", "play"])
async def test_a_robot_that_does_not_move_fails_the_step(moving, autojump_clock):
    async with open_mock() as host:
        host.robot.body.follows = False
        assert "The robot did not" in (await host.runtime.run(moving)).error.message


async def test_a_link_that_is_lost_in_mid_move_quarantines_the_channel(autojump_clock):
    async with open_mock(alive=True) as host:
        body, run = host.robot.body, host.runtime.start(LOOK_LEFT)
        await trio.sleep(1)
        body.link_up = False
        assert (await run.result()).error.unconfirmed
        body.link_up, body.sent = True, []
        await trio.sleep(1)
        assert quarantined(host.runtime) == ["head"]
        assert body.sent[-1][1] == {"antennas", "body_yaw"}


async def test_a_step_outranks_even_an_unstoppable_behavior(autojump_clock):
    async with open_mock() as host:
        await host.engine.ask(Play(name="shake", priority="unstoppable"))
        run = host.runtime.start(LOOK_LEFT)
        assert (await output_of(run))["yaw"] == pytest.approx(20, abs=0.1)
        await trio.sleep(0.1)
        assert host.engine.state().ownership["head"] == "shake-1"


async def test_a_wait_outputs_what_was_sensed_even_for_one_tick(autojump_clock):
    greet = step("say", "speech.say", bind={"text": {"template": "Hi, {seen.value}."}})
    async with open_mock() as host:
        run = host.runtime.start(
            workflow(sequence(step("seen", "sense.wait", field="face"), greet))
        )
        await trio.sleep(30)
        assert not run.done
        host.engine.report(SenseReport(face="Ada"))
        await run.result()
        assert [said["text"] for said in entries(host.engine.utterances)] == ["Hi, Ada."]


async def test_a_declared_goal_outlives_its_run_until_a_stop_all(autojump_clock):
    async with open_mock() as host:
        await host.runtime.run(workflow(step("sway", "intent.declare", goal="antenna-sway", amp=5)))
        await trio.sleep(1)
        assert [active.name for active in host.engine.state().active] == ["antenna-sway"]
        host.runtime.stop_all()
        host.runtime.resume()
        await trio.sleep(1)
        assert host.engine.state().active == ()


@pytest.mark.parametrize(
    ("capability", "args", "cause"),
    [
        ("behavior.play", {"name": "nod"}, "say for how long"),
        ("behavior.play", {"name": "thoughtful", "amp": 1}, "no input 'amp'"),
        ("motion.goto", {"yaw": 21}, "at most 20"),
        ("motion.goto", {}, "Give a target"),
        ("sense.wait", {"field": "rms", "op": "gt"}, "needs a value"),
        ("speech.say", {"text": " "}, "nothing to say"),
    ],
)
async def test_bad_arguments_are_refused_before_anything_moves(capability, args, cause):
    async with open_mock() as host:
        with pytest.raises(InvalidWorkflow, match=cause):
            host.runtime.start(workflow(step("bad", capability, **args)))


async def test_a_loop_of_instant_steps_lets_the_tick_run():
    spin = node("spin", "repeat", count=1_000_000, child=step("at-once", "demo.instant_success"))
    async with open_mock() as host:
        run = host.runtime.start(workflow(spin))
        await host.engine.until(lambda: host.engine.ticks >= 5)
        assert (await cancel_after(0, run))[0].state == "canceled"
