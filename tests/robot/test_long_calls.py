"""`from_blocking(run=…)`: a vendor's call that blocks until its work has ended."""

import threading

import pytest
import trio

import roboarc
from roboarc import CapabilityResult, from_blocking
from roboarc.assembly import open_host
from roboarc.execution.runtime import RuntimeConfig
from tests.helpers.fake_robot import capability, profile_with
from tests.helpers.support import eventually, read_all
from tests.helpers.workflows import quarantined, step, workflow

MOVE = workflow(step("move", "move"))


class Vendor:
    """It loses each stop that comes before `landed` is set."""

    def __init__(self):
        self.called, self.landed, self.halted = (threading.Event() for _ in range(3))
        self.stops = 0

    def run(self, args):
        self.called.set()
        self.halted.wait(60)
        return CapabilityResult.canceled()

    def stop(self, args):
        self.stops += 1
        if self.landed.is_set():
            self.halted.set()

    def profile(self):
        async def sees_rest(args, context):
            return CapabilityResult.success()

        handlers = {
            capability("move", ["base"]): from_blocking(run=self.run, stop=self.stop),
            capability("brake", ["base"], stops=True): sees_rest,
        }
        return profile_with(handlers)

    def open(self, cleanup_ms=30_000):
        return roboarc.open_runtime(self.profile(), cleanup_ms=cleanup_ms)

    async def cancelled(self, runtime):
        run = runtime.start(MOVE)
        await eventually(self.called.is_set)
        run.cancel()
        return run


async def test_a_stop_that_overtook_its_command_is_sent_again():
    vendor = Vendor()
    async with vendor.open() as runtime:
        run = await vendor.cancelled(runtime)
        await eventually(lambda: vendor.stops)
        vendor.landed.set()
        assert (await run.result()).state == "canceled"
    assert vendor.stops >= 2


async def test_only_the_calls_return_lifts_its_quarantine():
    vendor = Vendor()
    async with vendor.open(cleanup_ms=50) as runtime:
        assert (await (await vendor.cancelled(runtime)).result()).error.unconfirmed
        await runtime.run(workflow(step("brake", "brake")))
        assert quarantined(runtime) == ["base"]
        vendor.landed.set()
        await eventually(lambda: not quarantined(runtime))


async def test_a_release_holds_and_ends_the_stops():
    vendor = Vendor()
    async with vendor.open(cleanup_ms=50) as runtime:
        await (await vendor.cancelled(runtime)).result()
        assert runtime.release("base")
        await trio.sleep(0.25)
        stops = vendor.stops
        await trio.sleep(0.25)
        assert (quarantined(runtime), vendor.stops) == ([], stops)
        vendor.halted.set()


async def test_the_step_outlasts_a_stop_that_is_still_on_its_way():
    class Slow(Vendor):
        def stop(self, args):
            self.halted.set()
            self.landed.wait(60)

    vendor = Slow()
    async with vendor.open() as runtime:
        run = await vendor.cancelled(runtime)
        await trio.sleep(0.2)
        assert run.state == "canceling"
        vendor.landed.set()
        assert (await run.result()).state == "canceled"


@pytest.mark.parametrize("error", [ConnectionError("the link is down"), SystemExit(1)])
async def test_a_call_that_raises_is_told_to_stop_and_is_unconfirmed(error):
    class Broken(Vendor):
        def run(self, args):
            raise error

    vendor = Broken()
    async with vendor.open() as runtime:
        result = await runtime.run(MOVE)
        assert (result.error.unconfirmed, quarantined(runtime), vendor.stops) == (True, ["base"], 1)
    assert type(error).__name__ in result.error.message


@pytest.mark.parametrize("names", ["stop", "run poll stop", "start poll", "run start poll stop"])
def test_a_mixture_of_the_forms_is_refused(names):
    with pytest.raises(TypeError, match="takes run= with stop=, or else"):
        from_blocking(**dict.fromkeys(names.split(), print))


def test_an_async_function_is_refused_since_no_thread_would_await_it():
    with pytest.raises(TypeError, match=r"sleep.* is async"):
        from_blocking(run=print, stop=trio.sleep)


async def test_a_call_that_outlasts_its_host_is_no_fault_of_the_adapter():
    vendor = Vendor()
    async with open_host(vendor.profile(), config=RuntimeConfig(cleanup_ms=50)) as host:
        assert (await (await vendor.cancelled(host.runtime)).result()).error.unconfirmed
    vendor.halted.set()
    said = b" ".join(entry.payload for entry in read_all(host.log))
    assert (b"no end was seen" in said, b"raised" in said) == (True, False)
