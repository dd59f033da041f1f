"""A body whose setpoints are still in flight when a step ends, and seeded schedules for it."""

import random
from collections import deque

import pytest
import trio

from roboarc import Reading
from roboarc_profiles.mock import MockBody
from tests.bridge.hosts import open_mock
from tests.helpers.workflows import step, workflow

GOTO = workflow(
    step("look", "motion.goto", yaw=20, duration_ms=1000, interpolation="linear"), version=2
)
NOD = workflow(step("nod", "behavior.play", name="nod", duration_ms=1600), version=2)


class LateBody(MockBody):
    """Each setpoint lands `delay` seconds after it was given. Readings come at once."""

    def __init__(self, delay):
        super().__init__()
        self._delay = delay
        self._on_the_way = deque()

    def read(self):
        while self._on_the_way and self._on_the_way[0][0] <= trio.current_time():
            super().command(*self._on_the_way.popleft()[1:])
        reading = super().read()
        in_flight = frozenset().union(*(channels for *_, channels in self._on_the_way))
        return Reading(reading.pose, reading.serial, in_flight=in_flight)

    def command(self, pose, channels):
        self._on_the_way.append((trio.current_time() + self._delay, pose, channels))


async def check_that_nothing_moves_after_the_end(seed):
    chance = random.Random(seed)
    body = LateBody(chance.uniform(0.1, 1.2))
    async with open_mock(body) as host:
        run = host.runtime.start(chance.choice([GOTO, NOD]))
        if seed % 3:
            await trio.sleep(chance.uniform(0.03, 0.9))
            run.cancel()
        result = await run.result()
        ended_at = body.read().pose
        await trio.sleep(3)
        assert result.state == ("canceled" if seed % 3 else "succeeded"), result.error
        assert body.read().pose.values() == pytest.approx(ended_at.values(), abs=0.05)
