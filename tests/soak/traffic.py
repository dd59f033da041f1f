"""What clients, sensors and people do to the soak's host, all at once."""

from contextlib import suppress
from itertools import count
from random import Random

import trio

from roboarc import load_workflow
from roboarc.client import Refused
from roboarc.contracts.behavior import EngineAnswer
from roboarc.workflow.files import bundled
from tests.helpers.workflows import ask, node, sequence, step, workflow
from tests.senses.robots import DOOR_SHUT, guard
from tests.soak.witness import STOP_MS

DRIVE = step("drive", "demo.move", duration_ms=400, stop_ms=STOP_MS)
_LAP = sequence(DRIVE, ask("taken", timeout_ms=600))
MISSION = workflow(guard("shut", DOOR_SHUT, node("laps", "repeat", count=2, child=_LAP)), 3, id="m")


class Traffic:
    def __init__(self):
        self.started = []
        self.missions = {}  # By their keys.
        self._random = Random(0)
        self._keys = (f"mission-{number}" for number in count())

    async def go_on(self, client):
        others = [load_workflow(bundled()[name]) for name in ("mock-demo", "greet")]
        stuck = workflow(step("stuck", "demo.stuck_action"), version=2)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._start_and_cancel, client, [workflow(DRIVE, version=2)], 0, 0.7)
            nursery.start_soon(self._start_and_cancel, client, others, 0, 0.5)
            nursery.start_soon(self._start_and_cancel, client, [stuck], 3, 5)
            nursery.start_soon(self._queue_and_pause, client)
            nursery.start_soon(self._sense_and_answer, client)

    async def _start(self, client, workflow, **options):
        """Ask until the arm is out of quarantine, and the store's disk has room."""
        while True:
            try:
                self.started.append((await client.start(workflow, **options)).run_id)
                return self.started[-1]
            except Refused as refusal:
                if refusal.status != 503 and "is quarantined" not in str(refusal):
                    raise
            await trio.sleep(0.2)

    async def _start_and_cancel(self, client, choices, soonest_s, latest_s):
        while True:
            run_id = await self._start(client, self._random.choice(choices))
            await trio.sleep(self._random.uniform(soonest_s, latest_s))
            await client.cancel(run_id)

    async def _queue_and_pause(self, client):
        while True:
            for _ in range(3):
                key = next(self._keys)
                self.missions[key] = await self._start(client, MISSION, idempotency_key=key)
            for run_id in list(self.missions.values())[-3:]:
                await trio.sleep(self._random.uniform(0, 1))
                await client.pause(run_id)
                await trio.sleep(self._random.uniform(0, 0.5))
                await client.continue_(run_id)
            await trio.sleep(5)

    async def _sense_and_answer(self, client):
        while True:
            sound = {"rms": self._random.uniform(0, 0.03), "doa": self._random.uniform(0, 3)}
            await client.request("POST", "/behavior/senses", EngineAnswer, sound)
            door = {"door_open": self._random.random() < 0.03}
            await client.request("POST", "/senses", dict, door)
            with suppress(Refused):  # It has just been quarantined again.
                await client.release("arm")
            for prompt in await client.prompts():
                with suppress(Refused):  # It has just timed out.
                    await client.answer(prompt.id, "yes")
            await trio.sleep(0.2)
