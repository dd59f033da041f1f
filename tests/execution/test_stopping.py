"""The cancel protocol, at exact virtual times, against a driver that misbehaves."""

import time

import pytest
import trio

from roboarc import Disposition
from tests.helpers.fake_robot import NEVER, FakeRobot, Script
from tests.helpers.workflows import (
    cancel_after,
    endings,
    events_of,
    quarantined,
    sequence,
    step,
    wait,
    workflow,
)

MOVE = workflow(step("move", "move.base"), version=1)
TWO_STEPS = workflow(sequence(step("first", "move.base"), step("second", "move.base")), version=1)


async def test_a_cancel_is_reported_only_once_the_robot_is_at_rest(autojump_clock):
    robot = FakeRobot(first=Script(work_s=5, stop_s=0.75))
    async with robot.open() as runtime:
        run = runtime.start(TWO_STEPS)
        await trio.sleep(1)
        assert run.cancel(by="Ada") is True
        assert run.cancel() is False
        await trio.sleep(0.5)
        assert (run.state, run.done) == ("canceling", False)
        result = await run.result()
        assert (result.state, result.error, trio.current_time()) == ("canceled", None, 1.75)
        assert run.cancel() is False
        assert [(e.type, e.node_id) for e in await events_of(run)] == [
            ("run.started", None),
            ("node.started", "root"),
            ("node.started", "first"),
            ("run.cancel_requested", None),
            ("node.cancel_requested", "first"),
            ("node.finished", "first"),
            ("node.finished", "root"),
            ("run.finished", None),
        ]
        assert (await events_of(run))[3].data == {"state": "canceling", "requested_by": "Ada"}


async def test_a_cancel_before_the_start_never_calls_the_adapter(autojump_clock):
    robot = FakeRobot()
    async with robot.open() as runtime:
        run = runtime.start(MOVE)
        run.cancel()
        assert (await run.result()).state == "canceled"
    assert robot.started == []


async def test_a_goal_accepted_after_the_cancel_is_cancelled(autojump_clock):
    robot = FakeRobot(move=Script(start_s=1, work_s=5, stop_s=0.25))
    async with robot.open() as runtime:
        result, took = await cancel_after(0.5, runtime.start(MOVE))
    assert (result.state, took) == ("canceled", 0.75)
    assert robot["move"].called("request_cancel") == [1]


async def test_a_goal_accepted_after_the_run_gave_up_is_still_cancelled(autojump_clock):
    robot = FakeRobot(move=Script(start_s=10, work_s=50, stop_s=0.25))
    async with robot.open() as runtime:
        run = runtime.start(MOVE)
        result, took = await cancel_after(1, run)
        assert (result.error.code, took) == ("cancellation_incomplete", 2)
        assert quarantined(runtime) == ["base"]
        await trio.sleep(8)
        assert robot["move"].called("request_cancel") == [10]
        assert quarantined(runtime) == []
        assert run.outcome == result


async def test_accepting_a_cancel_is_not_stopping(autojump_clock):
    robot = FakeRobot(move=Script(work_s=NEVER, stop_s=NEVER))
    async with robot.open(cleanup_ms=500) as runtime:
        result, took = await cancel_after(1, runtime.start(MOVE))
        assert robot["move"].called("detach") == [1.5]
    assert (result.state, result.error.code, took) == ("failed", "cancellation_incomplete", 0.5)
    assert result.error.details == {
        "disposition": "accepted",
        "stop_confirmed": False,
        "node_id": "move",
        "resources": ["base"],
    }


@pytest.mark.parametrize(
    "script",
    [
        Script(start_s=NEVER),
        Script(work_s=NEVER, stop_s=NEVER, cancel_s=NEVER),
        Script(work_s=NEVER, stop_s=NEVER, cancel_answer=RuntimeError("no")),
        Script(work_s=NEVER, stop_s=NEVER, cancel_answer=Disposition.ALREADY_COMPLETE),
        Script(work_s=NEVER, stop_s=NEVER, detach_s=NEVER),
        Script(work_s=NEVER, stop_s=NEVER, detach_raises=True),
        Script(work_s=5, result_lag_s=NEVER),
        Script(start_s=2.5, work_s=9, cancel_s=1, stop_s=1),
    ],
)
async def test_one_cleanup_deadline_covers_whatever_the_adapter_does(script, autojump_clock):
    async with FakeRobot(move=script).open() as runtime:
        result, took = await cancel_after(1, runtime.start(MOVE))
    assert (result.error.code, took) == ("cancellation_incomplete", 2)
    assert trio.current_time() <= 5  # Closing the robot waits one more deadline at most.


async def test_a_result_is_believed_although_the_cancel_request_raised(autojump_clock):
    robot = FakeRobot(move=Script(work_s=5, cancel_answer=RuntimeError("no reply")))
    async with robot.open() as runtime:
        run = runtime.start(MOVE)
        result, _ = await cancel_after(1, run)
        (logged,) = (event.data for event in await events_of(run) if event.type == "log")
    assert result.state == "canceled"
    assert "no reply" in logged["message"]


async def test_a_cancel_between_two_steps_starts_no_next_step(autojump_clock):
    robot = FakeRobot()
    async with robot.open() as runtime:
        run = runtime.start(TWO_STEPS)
        await trio.sleep(1)  # The very instant at which the first step's work ends.
        run.cancel()
        assert await endings(run) == {"first": "succeeded", "root": "canceled"}
    assert robot.started == ["first"]


async def test_work_that_was_all_done_succeeds_despite_the_cancel(autojump_clock):
    robot = FakeRobot(second=Script(stop_s=NEVER, cancel_answer=Disposition.UNSUPPORTED))
    async with robot.open() as runtime:
        result, took = await cancel_after(1.5, runtime.start(TWO_STEPS))
    assert (result.state, took) == ("succeeded", 0.5)


async def test_a_wait_is_cancelled_at_once(autojump_clock):
    async with FakeRobot().open() as runtime:
        run = runtime.start(workflow(wait("pause", 60_000)))
        result, took = await cancel_after(1, run)
        assert "node.cancel_requested" not in [event.type for event in await events_of(run)]
    assert (result.state, took) == ("canceled", 0)


async def test_a_deadline_in_mid_motion_is_timed_out_once_the_end_is_seen(autojump_clock):
    robot = FakeRobot(move=Script(work_s=60, stop_s=0.5))
    async with robot.open() as runtime:
        run = runtime.start(MOVE)
        result = await run.result()
        assert (await events_of(run))[2].data == {"state": "canceling", "reason": "timeout"}
    assert (result.state, trio.current_time()) == ("timed_out", 10.5)
    assert result.error.code == "capability_timeout"
    assert result.error.details == {"disposition": "accepted", "terminal_status": "canceled"}


async def test_a_late_success_is_still_a_timeout(autojump_clock):
    async with FakeRobot(move=Script(work_s=11, stop_s=NEVER)).open() as runtime:
        result = await runtime.run(MOVE)
    assert (result.state, result.error.details["terminal_status"]) == ("timed_out", "success")


async def test_a_result_at_the_deadline_itself_is_in_time(autojump_clock):
    async with FakeRobot(move=Script(work_s=10)).open() as runtime:
        assert (await runtime.run(MOVE)).state == "succeeded"


async def test_a_deadline_with_no_end_seen_is_not_timed_out(autojump_clock):
    async with FakeRobot(move=Script(work_s=NEVER, stop_s=NEVER)).open() as runtime:
        result = await runtime.run(MOVE)
        assert trio.current_time() == 12
    assert (result.state, result.error.code) == ("failed", "cancellation_incomplete")
    assert result.error.details["timeout_ms"] == 10_000


async def test_a_lost_link_is_unconfirmed_and_a_stop_is_still_tried(autojump_clock):
    robot = FakeRobot(move=Script(work_s=60, result_raises_after_s=1))
    async with robot.open() as runtime:
        run = runtime.start(MOVE)
        error = (await run.result()).error
        assert quarantined(runtime) == ["base"]
        assert [e.data["code"] for e in await events_of(run) if e.type == "error"] == [error.code]
    assert robot["move"].called("request_cancel") == [1]
    assert (error.code, error.details["stop_confirmed"]) == ("internal_error", False)
    assert error.details["exception_type"] == "ConnectionError"


@pytest.mark.parametrize(
    ("ends_as", "state", "code", "barred"),
    [
        ("failure", "failed", "capability_failed", []),
        ("timeout", "timed_out", "capability_timeout", []),
        ("bad_output", "failed", "adapter_contract_violation", []),
        ("garbage", "failed", "internal_error", ["base"]),
    ],
)
async def test_results_are_normalized(ends_as, state, code, barred, autojump_clock):
    robot = FakeRobot(first=Script(ends_as=ends_as))
    async with robot.open() as runtime:
        result = await runtime.run(TWO_STEPS)
        assert (result.state, result.error.code, quarantined(runtime)) == (state, code, barred)
    assert robot.started == ["first"]


async def test_a_slow_stop_delays_no_other_run(autojump_clock):
    robot = FakeRobot(move=Script(work_s=NEVER, stop_s=NEVER, cancel_s=NEVER))
    async with robot.open() as runtime:
        stuck = runtime.start(MOVE)
        await trio.sleep(1)
        stuck.cancel()
        result = await runtime.run(workflow(sequence(step("nod", "move.head"), wait("rest", 500))))
        assert (result.state, trio.current_time(), stuck.state) == ("succeeded", 2.5, "canceling")


async def test_a_cancelled_workflow_runs_again_from_clean(autojump_clock):
    robot = FakeRobot()
    async with robot.open() as runtime:
        await cancel_after(1.5, runtime.start(TWO_STEPS))
        again = runtime.start(TWO_STEPS)
        assert set((await endings(again)).values()) == {"succeeded"}
        assert [event.seq for event in await events_of(again)] == list(range(1, 9))
    assert robot.started == ["first", "second"] * 2


@pytest.mark.parametrize("jump_s", [-86_400, 86_400])
async def test_a_wall_clock_jump_moves_no_deadline(monkeypatch, jump_s, autojump_clock):
    monkeypatch.setattr("roboarc.support.clock.is_virtual", lambda: False)  # Stamp by wall time.
    async with FakeRobot(move=Script(work_s=NEVER, stop_s=NEVER)).open() as runtime:
        run = runtime.start(MOVE)
        await trio.sleep(1)
        jumped = time.time() + jump_s
        monkeypatch.setattr(time, "time", lambda: jumped)
        result = await run.result()
        assert trio.current_time() == 12
    assert result.started_at[:10] != result.finished_at[:10]


async def test_a_lease_that_is_not_renewed_cancels_the_run(autojump_clock):
    async with FakeRobot(move=Script(work_s=9, stop_s=0.25)).open() as runtime:
        run = runtime.start(MOVE, lease_ms=1000)
        await trio.sleep(0.75)
        assert run.renew() is True
        await trio.sleep(1.125)
        assert run.renew() is False
        assert ((await run.result()).state, trio.current_time()) == ("canceled", 2)
        assert (await events_of(run))[2].data["requested_by"] == "lease_expired"
