import pytest
import trio

from roboarc import load_workflow
from roboarc.assembly import open_host
from roboarc.workflow.files import bundled
from roboarc_profiles import tiago
from roboarc_profiles.tiago.room import TiagoSettings
from tests.helpers.support import require_module
from tests.profiles.robots import drive, outcome

require_module("mujoco")


async def test_it_drains_on_the_way_and_charges_only_at_home(autojump_clock):
    async with open_host(tiago.PROFILE, settings=TiagoSettings(battery_percent=50)) as host:
        await trio.sleep(5)
        assert (charged := host.senses.value("battery")) == pytest.approx(55, abs=0.3)
        await outcome(host, drive("reception"))
        assert (drained := host.senses.value("battery")) < charged - 0.3
        await trio.sleep(5)
        assert host.senses.value("battery") == drained


async def test_the_guide_does_not_set_out_on_a_low_battery(autojump_clock):
    async with open_host(tiago.PROFILE, settings=TiagoSettings(battery_percent=5)) as host:
        run = host.runtime.start(load_workflow(bundled()["tiago-guide"]))
        await trio.sleep(1)
        host.senses.report({"face": "Ada"})
        started = [event.node_id async for event in run.stream() if event.type == "node.started"]
    assert (run.outcome.error.code, "drive" in started) == ("guard_tripped", False)
