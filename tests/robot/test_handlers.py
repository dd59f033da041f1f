"""Plain functions and blocking SDKs are as truthful as the three operations."""

import threading

import pytest
import trio

import roboarc
from roboarc import CapabilityResult, from_blocking
from tests.helpers.fake_robot import capability, profile_with
from tests.helpers.workflows import cancel_after, events_of, quarantined, step, workflow

MOVE = workflow(step("move", "move"))


def opened(handler, **options):
    return roboarc.open_runtime(profile_with({capability("move", ["base"]): handler}), **options)


async def test_a_plain_function_is_never_interrupted_and_may_confirm_late(autojump_clock):
    seen = []

    async def deaf(args, context):
        await trio.sleep(5)
        seen.append((context.cancel_requested, context.detached))
        context.report_progress(stage="too late to be an event")
        return CapabilityResult.canceled()

    async with opened(deaf) as runtime:
        run = runtime.start(MOVE)
        result, _ = await cancel_after(1, run)
        assert (result.error.code, quarantined(runtime)) == ("cancellation_incomplete", ["base"])
        await trio.sleep(3)
        assert (seen, quarantined(runtime), run.state) == ([(True, True)], [], "failed")
        assert (await events_of(run))[-1].type == "run.finished"


async def test_a_plain_function_that_only_breaks_off_has_not_stopped(autojump_clock):
    async def careless(args, context):
        with context.move_on_cancel():
            await trio.sleep_forever()

    async with opened(careless) as runtime:
        result, _ = await cancel_after(1, runtime.start(MOVE))
        assert (result.state, quarantined(runtime)) == ("failed", ["base"])
    assert "returned None" in result.error.message


async def test_confirm_stopped_lifts_the_quarantine_of_a_handler_that_raised(autojump_clock):
    contexts = []

    async def loses_its_link(args, context):
        contexts.append(context)
        context.confirm_stopped()  # Too early to count.
        raise ConnectionError

    async with opened(loses_its_link) as runtime:
        await runtime.run(MOVE)
        assert quarantined(runtime) == ["base"]
        contexts[0].confirm_stopped()
        assert quarantined(runtime) == []


async def test_whatever_a_handler_reports_becomes_valid_json(autojump_clock):
    async def sloppy(args, context):
        context.report_progress(percent=140)
        context.report_progress(percent=float("nan"), stage="lost")
        context.log("info", "odd values", sdk=object, level=float("inf"))
        context.log("info", "half a character: \udc80")
        context.record("robot.joints", {"by pair": {(1, 2): 3}})
        return CapabilityResult.failure("x" * 5000, joint=range(2))

    async with opened(sloppy) as runtime:
        run = runtime.start(MOVE)
        _, _, full, lost, logged, *warned, _, _ = (event.data for event in await events_of(run))
    assert (full["percent"], full["source"], "percent" in lost) == (100, "estimated", False)
    assert logged["fields"] == {"sdk": "<class 'object'>", "level": None}
    assert ["\\udc80" in warned[0]["message"], "(1, 2)" in warned[1]["message"]] == [True, True]
    assert (run.outcome.error.code, len(run.outcome.error.message)) == ("capability_failed", 2000)


class Sdk:
    def __init__(self):
        self.polled, self.stop_called, self.at_rest, self.thawed = (
            threading.Event() for _ in range(4)
        )
        self.thawed.set()
        self.threads = set()
        self.handler = from_blocking(
            start=self.start, poll=self.poll, stop=self.stop, poll_interval_s=0.001
        )

    def start(self, args):
        self.threads.add(threading.current_thread())
        return "goal"

    def poll(self, goal):
        self.polled.set()
        self.thawed.wait()
        return CapabilityResult.canceled() if self.at_rest.is_set() else 40

    def stop(self, goal):
        self.threads.add(threading.current_thread())
        self.stop_called.set()


async def until(condition):
    while not condition():
        await trio.sleep(0.005)


async def test_a_blocking_stop_counts_only_once_a_poll_has_seen_it():
    sdk = Sdk()
    async with opened(sdk.handler, cleanup_ms=60_000) as runtime:
        run = runtime.start(MOVE)
        await until(lambda: run.last_seq == 3)
        run.cancel()
        await until(sdk.stop_called.is_set)
        assert run.state == "canceling"
        sdk.at_rest.set()
        assert (await run.result()).state == "canceled"
        assert (await events_of(run))[2].data["percent"] == 40
    assert threading.current_thread() not in sdk.threads


async def test_a_frozen_poll_holds_up_neither_the_stop_nor_the_run():
    sdk = Sdk()
    sdk.thawed.clear()
    async with opened(sdk.handler, cleanup_ms=50) as runtime:
        run = runtime.start(MOVE)
        await until(sdk.polled.is_set)
        run.cancel()
        assert (await run.result()).error.code == "cancellation_incomplete"
        await until(sdk.stop_called.is_set)
        sdk.at_rest.set()
        sdk.thawed.set()
        await until(lambda: not quarantined(runtime))


async def test_a_goal_that_the_sdk_refuses_is_a_failure():
    refuses = from_blocking(
        start=lambda args: CapabilityResult.failure("the arm is off"),
        poll=pytest.fail,
        stop=pytest.fail,
    )
    async with opened(refuses) as runtime:
        assert (await runtime.run(MOVE)).error.message == "the arm is off"
        assert quarantined(runtime) == []
