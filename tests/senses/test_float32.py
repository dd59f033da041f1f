"""A float32 reads as the number that was meant, and a double as it is."""

import math
import random
from contextlib import nullcontext

import numpy as np
import pytest

import roboarc
from roboarc import CapabilityResult, Sense, ValueSpec
from tests.helpers.workflows import sequence, step, wait, workflow
from tests.senses.robots import SensingRobot, guard

NUMBER = ValueSpec("number", required=True)


async def spoken(numbers):
    """Return how a template words each number: as a reading, and as an item of an output."""
    heard, site = [], None

    async def measure(args, context):
        number = numbers[len(heard)]
        site.sense(level=number)
        return CapabilityResult.success(items=[number])

    async def say(args, context):
        heard.append(args["text"])
        return CapabilityResult.success()

    def capability(name, **ports):
        return roboarc.Capability(roboarc.Manifest(id=name, title=name, category="Test", **ports))

    handlers = {
        capability("measure", outputs={"items": ValueSpec("list", True, items=NUMBER)}): measure,
        capability("say", inputs={"text": ValueSpec("string")}): say,
    }

    def open_robot(given):
        nonlocal site
        site = given
        return nullcontext(roboarc.Robot(handlers))

    profile = roboarc.Profile(
        id="gauge",
        title="Gauge",
        adapter="gauge",
        capabilities=list(handlers),
        open=open_robot,
        senses={"level": Sense(NUMBER, max_age_ms=None)},
    )
    steps = sequence(
        step("measure", "measure"),
        step("read", "sense.wait", field="level", op="gt", value=-1),
        step("say", "say", bind={"text": {"template": "{read.value} {measure.items}"}}),
    )
    async with roboarc.open_runtime(profile) as runtime:
        for _ in numbers:
            await runtime.start(workflow(steps)).result()
    return heard


@pytest.mark.parametrize("widen", [np.float32, lambda text: float(np.float32(text))])
async def test_a_float32_has_the_digits_that_were_meant(widen):
    meant = ["55.3", "-0.1", "0.001", "101325.3", "1234.567", "2.5", "3e-9"]
    assert await spoken([widen(each) for each in meant]) == [f"{each} [{each}]" for each in meant]


async def test_a_double_keeps_every_digit():
    draw = random.Random(1)
    doubles = [0.1 + 0.2, math.pi, 2**-10, 600_000.125, 1_699_998_976.0, 55.2999992370605]
    doubles += [draw.randrange(1000, 2**16) / 2**16 for _ in range(60)]
    assert await spoken(doubles) == [f"{each} [{each}]" for each in doubles]


async def test_a_reading_at_its_limit_is_not_past_it():
    robot = SensingRobot(first={"battery": float(np.float32(20.3))})
    charged = guard("charged", {"field": "battery", "op": "ge", "value": 20.3}, wait("pause", 0))
    async with roboarc.open_runtime(robot.profile) as runtime:
        assert (await runtime.start(workflow(charged)).result()).state == "succeeded"
