"""Each node type of version 2, at exact virtual times."""

import pytest
import trio

import roboarc
from roboarc.execution import journal
from tests.helpers.fake_robot import NEVER, FakeRobot, Script
from tests.helpers.workflows import (
    cancel_after,
    endings,
    ensure,
    events_of,
    group,
    node,
    sequence,
    step,
    wait,
    when,
    workflow,
)

STUCK = Script(work_s=NEVER, stop_s=NEVER)
FAILS = Script(ends_as="failure")
SLOW = Script(work_s=8, stop_s=0.5)
ARM, BASE, HEAD = (step(name, f"move.{name}") for name in ("arm", "base", "head"))
BRAKE = step("brake", "stop.base")


async def play(root, **scripts):
    robot = FakeRobot(**scripts)
    async with robot.open() as runtime:
        run = runtime.start(workflow(root))
        result = await run.result()
        return result, round(trio.current_time(), 6), robot, run


async def test_parallel_all_succeeds_when_all_have(autojump_clock):
    result, took, robot, _ = await play(
        group("all", "parallel_all", ARM, BASE), arm=Script(work_s=3)
    )
    assert (result.state, took, robot["base"].began_at) == ("succeeded", 3, 0)


async def test_a_failed_branch_cancels_its_siblings_together(autojump_clock):
    root = group("all", "parallel_all", ARM, BASE, HEAD)
    result, took, robot, run = await play(root, arm=SLOW, base=FAILS, head=SLOW)
    assert (result.error.code, took) == ("capability_failed", 1.5)
    assert robot["arm"].called("request_cancel") == robot["head"].called("request_cancel") == [1]
    assert list(await endings(run))[-1] == "all"


async def test_a_siblings_cleanup_ends_before_the_parent_does(autojump_clock):
    root = group("all", "parallel_all", ensure("guarded", ARM, step("stow", "move.arm")), BASE)
    result, took, _, run = await play(root, arm=SLOW, base=FAILS)
    assert (result.error.code, took) == ("capability_failed", 2.5)
    assert list((await endings(run)).items())[-3:] == [
        ("stow", "succeeded"),
        ("guarded", "canceled"),
        ("all", "failed"),
    ]


async def test_a_race_is_decided_by_the_first_to_end_and_waits_for_the_rest_to_stop(autojump_clock):
    result, took, _, run = await play(group("race", "race", BASE, wait("guard", 2000)), base=SLOW)
    assert (result.state, took) == ("succeeded", 2.5)
    assert (await events_of(run))[-2].data["output"] == {"winner": "guard"}


@pytest.mark.parametrize("order", [1, -1])
async def test_the_earlier_child_wins_a_tie(order, autojump_clock):
    children = [group("deep", "sequence", BASE), wait("timer", 1000)][::order]
    for _ in range(10):  # Trio shuffles simultaneous wake-ups.
        *_, run = await play(group("race", "race", *children))
        assert (await events_of(run))[-2].data["output"] == {"winner": children[0]["id"]}


async def test_a_timeout_is_timed_out_once_the_end_is_observed(autojump_clock):
    result, took, *_ = await play(node("limit", "timeout", timeout_ms=2000, child=BASE), base=SLOW)
    assert (result.state, result.error.code, took) == ("timed_out", "node_timeout", 2.5)


async def test_only_the_timeout_that_expired_says_so(autojump_clock):
    inner = node("inner", "timeout", timeout_ms=5000, child=BASE)
    *_, run = await play(node("outer", "timeout", timeout_ms=2000, child=inner), base=SLOW)
    assert await endings(run) == {"base": "canceled", "inner": "canceled", "outer": "timed_out"}


async def test_retry_numbers_its_attempts_and_waits_between_them(autojump_clock):
    root = node("retry", "retry", attempts=3, delay_ms=500, child=BASE)
    result, took, _, run = await play(root, base=FAILS)
    assert (result.error.code, took) == ("capability_failed", 4)
    attempts = [e.data["attempt"] for e in await events_of(run) if e.node_id == "base"]
    assert attempts == [1, 1, 2, 2, 3, 3]


async def test_repeat_counts_and_fails_fast(autojump_clock):
    result, took, _, run = await play(node("repeat", "repeat", count=3, child=BASE))
    assert (result.state, took) == ("succeeded", 3)
    assert (await events_of(run))[-3].data["iteration"] == 3
    _, _, robot, _ = await play(node("repeat", "repeat", count=3, child=BASE), base=FAILS)
    assert robot.started == ["base"]


async def test_fallback_stops_at_the_first_success(autojump_clock):
    result, _, robot, _ = await play(group("any", "fallback", ARM, BASE, HEAD), arm=FAILS)
    assert (result.state, robot.started) == ("succeeded", ["arm", "base"])


@pytest.mark.parametrize(
    "root",
    [
        node("retry", "retry", attempts=3, child=BASE),
        group("any", "fallback", BASE, step("other", "think")),
        group("race", "race", wait("guard", 1000), BASE),
        group("all", "parallel_all", ARM, BASE),
        node("limit", "timeout", timeout_ms=1000, child=BASE),
        ensure("tidy", BASE, step("home", "move.base")),
    ],
    ids=lambda root: root["type"],
)
async def test_no_node_hides_or_recovers_from_an_unconfirmed_stop(root, autojump_clock):
    result, _, robot, _ = await play(sequence(root, HEAD), base=STUCK, arm=FAILS)
    assert result.error.code == "cancellation_incomplete"
    assert result.error.details["node_id"] == "base"
    assert [name for name in robot.started if name != "arm"] == ["base"]


async def test_a_cleanup_runs_after_a_cancel_and_is_shielded_from_it(autojump_clock):
    robot = FakeRobot(base=SLOW)
    async with robot.open() as runtime:
        run = runtime.start(workflow(sequence(ensure("tidy", BASE, ARM), HEAD)))
        result, took = await cancel_after(1, run)
    assert (result.state, took, robot.started) == ("canceled", 1.5, ["base", "arm"])


async def test_a_failed_cleanup_fails_the_node_and_keeps_the_childs_outcome(autojump_clock):
    result, *_ = await play(ensure("tidy", BASE, ARM), arm=FAILS)
    assert (result.state, result.error.code) == ("failed", "cleanup_failed")
    assert result.error.details["child"] == {"state": "succeeded", "error": None}


@pytest.mark.parametrize(
    ("script", "code", "seconds"),
    [(SLOW, "cleanup_failed", 4.5), (STUCK, "cancellation_incomplete", 6)],
)
async def test_a_cleanup_that_hangs_is_ended_by_its_own_deadline(
    script, code, seconds, autojump_clock
):
    result, took, *_ = await play(ensure("tidy", BASE, ARM, timeout_ms=3000), arm=script)
    assert (result.error.code, took) == (code, seconds)


@pytest.mark.parametrize(
    ("at_s", "started"), [(0.5, ["base", "brake"]), (1.5, ["base", "arm", "brake"])]
)
@pytest.mark.parametrize("cause", ["stop-all", "lease"])
async def test_with_nobody_watching_a_cleanup_runs_only_its_stops(
    at_s, started, cause, autojump_clock
):
    robot = FakeRobot(arm=SLOW)
    root = ensure("tidy", BASE, group("steps", "sequence", ARM, BRAKE, HEAD), timeout_ms=60_000)
    async with robot.open() as runtime:
        run = runtime.start(workflow(root), lease_ms=int(at_s * 1000) if cause == "lease" else None)
        if cause == "stop-all":
            await trio.sleep(at_s)
            runtime.stop_all()
        assert (await run.result()).state == "canceled"
        (logged,) = (event.data["message"] for event in await events_of(run) if event.type == "log")
    assert (robot.started, cause in logged) == (started, True)
    assert not robot["brake"].called("request_cancel")


async def test_a_cleanups_stop_does_not_wait_for_a_step_that_hangs(autojump_clock):
    robot = FakeRobot(arm=STUCK, **{"stop.arm": STUCK})
    async with robot.open() as runtime:
        run = runtime.start(workflow(ensure("tidy", BASE, group("steps", "sequence", ARM, BRAKE))))
        await trio.sleep(1.5)
        runtime.stop_all()
        assert (await run.result()).error.code == "cancellation_incomplete"
    assert robot["brake"].began_at == 1.5


async def test_stop_all_spares_a_cleanups_stop_that_is_under_way(autojump_clock):
    robot = FakeRobot()
    async with robot.open() as runtime:
        run = runtime.start(workflow(ensure("tidy", BASE, BRAKE)))
        await trio.sleep(1.5)
        runtime.stop_all()
        assert (await endings(run))["brake"] == "succeeded"
    assert robot.started == ["base", "brake"]


IDLE = when("idle", "inputs.go", "eq", True, wait("never", 0))
NO_GO = {"go": {"type": "boolean", "default": False}}
INSTANT_LOOPS = [
    node("loop", "repeat", count=1_000_000, child=IDLE),
    node("loop", "retry", attempts=1_000_000, child=step("fail", "demo.fail")),
]


@pytest.mark.parametrize("root", INSTANT_LOOPS, ids=lambda root: root["type"])
async def test_a_loop_of_instant_steps_yields_on_every_lap(root, autojump_clock):
    async with roboarc.open_runtime("mock") as runtime:
        run = runtime.start(workflow(root, inputs=NO_GO))
        for _ in range(50):
            await trio.lowlevel.checkpoint()
        run.cancel()
        assert (await run.result()).state in ("canceled", "failed")
        assert 10 < run.last_seq < 120


@pytest.mark.parametrize("root", INSTANT_LOOPS, ids=lambda root: root["type"])
async def test_a_loop_of_instant_steps_cannot_fill_the_memory(root, monkeypatch, autojump_clock):
    monkeypatch.setattr(journal, "MAX_RUN_BYTES", 50_000)
    async with roboarc.open_runtime("mock") as runtime:
        run = runtime.start(workflow(ensure("tidy", root, wait("after", 0)), inputs=NO_GO))
        assert (await run.result()).error.code == "event_limit_reached"
        assert (await endings(run))["after"] == "succeeded"
        assert run.last_seq < 250
