"""What a run waits for, and that no interruption drops a run that waits."""

import pytest
import trio

import roboarc
from roboarc.assembly import open_host
from roboarc.execution.submission import Submission
from tests.helpers.porter import CHARGED, Porter, drive, errand, pour, round_of
from tests.helpers.workflows import ask, ensure, sequence, step, wait, workflow


def states(*runs):
    return [run.state for run in runs]


async def test_until_its_start_when_holds_a_run_holds_nothing_and_lets_others_by(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        robot.sense(battery=10)
        waiting = [runtime.start(errand(to, start_when=CHARGED)) for to in "abcd"]
        await runtime.run(errand("charger", priority=-5))
        assert states(*waiting) == ["queued"] * 4
        assert not any(each.kept_by for each in runtime.resources().resources)
        robot.sense(battery=90)
        await trio.sleep(15)
        robot.sense(battery=10)
        await trio.sleep(100)
        assert states(*waiting) == ["succeeded", "succeeded", "queued", "queued"]
    assert robot.calls == ["drive charger", "drive a", "drive b"]


async def test_an_unknown_sense_starts_nothing(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        robot.sense(battery=None)
        run = runtime.start(workflow(wait("w", 1), start_when={**CHARGED, "op": "le"}))
        await trio.sleep(100)
        assert run.state == "queued"
        with pytest.raises(roboarc.Stopped, match="start_when does not hold"):
            runtime.start(run.workflow, queue=False)


async def test_a_stop_workflow_never_waits(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        robot.sense(battery=10)
        await runtime.run(workflow(step("shut", "shut"), start_when=CHARGED))
    assert robot.calls == ["shut"]


async def test_a_request_outranks_the_workflows_priority(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        runtime.start(errand("first"))
        runtime.start(errand("demoted"), priority=0)
        runtime.start(errand("usual", priority=5))
        await runtime.idle()
    assert robot.calls == ["drive first", "drive usual", "drive demoted"]


async def test_a_pause_in_the_last_step_starts_nothing_until_someone_continues(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        first, second = (runtime.start(workflow(pour(to=to))) for to in "ab")
        await trio.sleep(1)
        first.pause()
        await trio.sleep(100)
        assert states(first, second) == ["succeeded", "paused"]


@pytest.mark.parametrize("resting", [ask("swap"), wait("soak", 60_000)], ids=["ask", "wait"])
async def test_an_interlock_pauses_a_run_at_rest_and_an_operator_may_resume(
    resting, autojump_clock
):
    robot = Porter()
    async with robot.open() as runtime:
        run = runtime.start(workflow(sequence(resting, drive(to="a"))))
        behind = runtime.start(errand("b", priority=0))
        await trio.sleep(1)
        robot.sense(door_closed=False)
        await trio.sleep(100)
        assert states(run, behind) == ["paused", "paused"]
        assert len(runtime.prompts()) == (resting["type"] == "ask")
        for prompt in runtime.prompts():
            runtime.answer(prompt.id, "yes")
        robot.sense(door_closed=True)
        assert runtime.status().operator_may_resume
        runtime.resume()
        await trio.sleep(100)
        assert not robot.calls
        assert run.continue_()
        assert (await run.result()).state == "succeeded"


@pytest.mark.parametrize(
    "mission",
    [round_of(), workflow(ensure("open", wait("soak", 60_000), step("shut", "shut")))],
    ids=["driving", "a stop in a cleanup"],
)
async def test_an_interlock_cancels_any_other_run_and_its_result_says_so(mission, autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        run = runtime.start(mission)
        await trio.sleep(1)
        robot.sense(door_closed=False)
        result = await run.result()
        assert (result.state, "interlock 'door'" in result.canceled_by) == ("canceled", True)
        robot.sense(door_closed=True)
        assert not (await runtime.stop_verdict()).operator_may_resume
    assert robot.calls in (["drive a cut"], ["shut"])


async def test_an_operator_may_not_resume_what_a_person_stopped_too(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        robot.sense(door_closed=False)
        assert (await runtime.stop_verdict()).operator_may_resume
        runtime.stop_all()
        assert not (await runtime.stop_verdict()).operator_may_resume


async def test_one_reading_starts_the_most_urgent_of_the_runs_that_wait_for_it(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        robot.sense(battery=10)
        for to, priority in ("routine", 0), ("urgent", 9):
            runtime.start(errand(to, start_when=CHARGED, priority=priority))
        await trio.sleep(1)
        robot.sense(battery=90)
        await runtime.idle()
    assert robot.calls == ["drive urgent", "drive routine"]


async def test_a_report_that_also_opens_the_door_starts_nothing(autojump_clock):
    robot = Porter()
    async with robot.open() as runtime:
        robot.sense(battery=10)
        run = runtime.start(errand(start_when=CHARGED))
        await trio.sleep(1)
        robot.sense(battery=90, door_closed=False)
        await trio.sleep(1)
        assert run.state == "paused"


async def test_a_start_that_was_sent_before_a_pause_of_all_runs_is_late(autojump_clock):
    async with open_host(Porter().profile) as host:
        seen = host.runtime.status().ts
        host.runs.pause_all("Ada")
        with pytest.raises(roboarc.Stopped, match="before the latest stop or pause"):
            host.runs.start(Submission(workflow=errand(), inputs={}, started_by="Bo"), seen=seen)
