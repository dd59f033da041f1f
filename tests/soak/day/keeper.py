"""The person who looks after the robot, as the manual says, and can read the robot's own record."""

import inspect
import time
from contextlib import suppress

import trio

from roboarc.client import Refused, Unreachable
from tests.soak.day.library import LOW

PATIENCE_S = 120
LOOKING_S = 0.4  # Between a stop, a resume and a continue, so that unwanted motion would show.
NOT_ENDED = ["queued", "running", "pausing", "paused", "canceling"]


async def wait_for(what, condition, meanwhile=None):
    """Poll a condition, which may be async, and return its first true value."""
    deadline = trio.current_time() + PATIENCE_S
    while True:
        if value := await value if inspect.isawaitable(value := condition()) else value:
            return value
        assert trio.current_time() < deadline, f"waited in vain for {what}"
        await (meanwhile() if meanwhile else trio.sleep(0.02))


class Keeper:
    def __init__(self, site, jobs):
        self.left_open = None  # The question that someone else will answer.
        self._jobs = jobs
        self._client, self._record, self._robot = site.client, site.record, site.robot

    async def watch_the_verdict(self):
        """Record each time that the host says that it has seen the robot at rest."""
        while True:
            asked, status = time.monotonic(), None
            with suppress(Unreachable):
                status = await self._client.status()
                if status.verdict in ("confirmed", "reported"):
                    self._record.note("called at rest", asked=asked)
            await trio.sleep(0.02 if status and status.stopped else 0.05)

    async def tend_until(self, what, condition):
        """Keep the robot at work until the condition is true."""
        return await wait_for(what, condition, self.tend)

    async def tend(self):
        await trio.sleep(0.05)
        try:
            await self._resume()
            await self._continue()
            await self._answer()
            await self._send_to_charge()
        except Refused as refusal:  # Something has changed since they looked.
            if refusal.status not in (409, 503):
                raise

    async def _resume(self):
        status = await self._client.status()
        if not (status.stopped or status.alarms):
            return
        await wait_for("rest", lambda: not self._robot.moving)
        await trio.sleep(LOOKING_S)
        status = await self._client.status()
        for each in (await self._client.resources()).resources:
            if each.quarantine:
                await self._client.release(each.name, seen=status.ts)
                self._record.note("released")
        if status.stopped:
            sent = time.monotonic()
            await self._client.resume(seen=status.ts)
            self._record.note("resumed", sent)
            await trio.sleep(LOOKING_S)

    async def _continue(self):
        for run in reversed((await self._client.runs(states=["paused"])).runs):
            if run.run_id in self._jobs.cancelled_runs:  # A crash has lost the cancel.
                await self._client.cancel(run.run_id)
            else:
                self._record.note("continued", run=run.run_id)
                await self._client.continue_(run.run_id)

    async def _answer(self):
        for prompt in await self._client.prompts():
            if prompt.text != self.left_open:
                await self._client.answer(prompt.id, "yes")
                self._record.note("answered")

    async def _send_to_charge(self):
        """The rule does not start again a charge that was cancelled, so a person must."""
        if self._robot.battery <= LOW and not await self._is_charging():
            await trio.sleep(LOOKING_S)
            if self._robot.battery <= LOW and not await self._is_charging():
                run = await self._client.start("charge")
                self._record.note("sent to charge", run=run.run_id)

    async def _is_charging(self):
        runs = (await self._client.runs(states=NOT_ENDED)).runs
        return any(each.workflow_id == "charge" for each in runs)
