"""The people who ask for deliveries, and see each one through whatever happens to its runs."""

import random
import time
from contextlib import suppress
from itertools import count

import trio

from roboarc.client import Refused, Unreachable

BACKLOG = 3
POLL_S = 0.1


class Jobs:
    def __init__(self, site, nursery, seed):
        self.open = {}  # The latest run of each job that has not ended, once it has one.
        self.closed = 0
        self.cancelled_runs = set()
        self.first_runs = {}  # By job: its request, and the run that it gave.
        self.takes_orders = True
        self._client, self._record, self._nursery = site.client, site.record, nursery
        self._seed, self._numbers = seed, count()

    async def keep_coming(self):
        """Order rounds and urgent jobs. At times let the work run out, so the robot goes home."""
        dice = random.Random(self._seed)
        while True:
            if self.takes_orders and len(self.open) < BACKLOG:
                self.order(dice.choices(["round", "urgent"], [4, 1])[0])
                if dice.random() < 0.03:
                    await self._lull()
            await trio.sleep(dice.uniform(0, 0.05))

    async def _lull(self):
        while self.open:
            await trio.sleep(POLL_S)
        await trio.sleep(0.2)

    def order(self, workflow, question=None):
        """Ask for a delivery, and return the job's name.

        One with a `question`, even an empty one, has a single stop and is never cancelled.
        """
        job = f"{workflow}-{self._record.piece}-{next(self._numbers)}"
        dice = random.Random(f"{self._seed} {job}")
        is_needed = question is not None
        rooms = dice.sample(range(1, 40), 1 if is_needed or workflow == "urgent" else 4)
        questions = [question] if is_needed else ["Have you taken it?", *[""] * 11]
        stops = [{"room": room, "question": dice.choice(questions)} for room in rooms]
        self.open[job] = None
        self._record.note("request", job=job, rooms=rooms)
        self._nursery.start_soon(self._see_through, job, workflow, stops, dice, is_needed)
        return job

    async def _see_through(self, job, workflow, stops, dice, is_needed):
        request = workflow, {"job": job, "stops": stops}
        run_id = await self._insist(self._start, job, request)
        self.first_runs[job] = request, run_id
        is_unwanted = not is_needed and dice.random() < 0.03
        while True:
            self.open[job] = run_id
            await trio.sleep(dice.uniform(0, 2 * POLL_S))
            if is_unwanted and dice.random() < 0.5:
                self.cancelled_runs.add(run_id)
                if (await self._insist(self._client.cancel, run_id)).accepted:
                    self._record.note("cancelled", job=job)
                    await self._result(run_id)
                    break
                self.cancelled_runs.remove(run_id)
            if not (result := (await self._insist(self._client.run, run_id)).result):
                continue
            self._note_end(result)
            if result.state == "succeeded":
                self._record.note("done", job=job, **result.output)
                break
            run_id = await self._take_up(job, run_id, dice)
        del self.open[job]
        self.closed += 1

    async def _start(self, job, request):
        run_id = (await self._client.start(*request, idempotency_key=job)).run_id
        self._record.note("accepted", job=job, run=run_id)
        return run_id

    async def _result(self, run_id):
        while not (result := (await self._insist(self._client.run, run_id)).result):
            await trio.sleep(POLL_S)
        self._note_end(result)

    def _note_end(self, result):
        state, error = result.state, result.error
        why, unseen = (error.reason or error.code, error.unconfirmed) if error else (state, False)
        self._record.note("ended", run=result.run_id, state=state, why=why, unconfirmed=unseen)

    async def _take_up(self, job, run_id, dice):
        """Have what remains done, and return the run that does it."""
        said = {}

        async def ask():
            run = await self._client.run(run_id)
            if not run.done or run.state == "succeeded":  # A crash has lost the end that we saw.
                return run_id
            plan = await self._client.remaining(run_id)
            if plan.taken_up_by:  # The reply was lost.
                assert said, f"{run_id} was taken up, and nobody had asked for that"
                return plan.taken_up_by
            choice = dice.choice(plan.choices or [None])
            steps = [(each.node_id, each.laps["stops"]) for each in plan.unfinished]
            said.update(at=time.monotonic(), choice=choice, steps=steps)
            return (await self._client.resubmit(run_id, remaining=True, unfinished=choice)).run_id

        if (new_id := await self._insist(ask)) != run_id:
            self._record.note("taken up", job=job, **said)
            self._record.note("accepted", job=job, run=new_id)
        return new_id

    async def _insist(self, call, *arguments):
        """Ask until there is a host, its disk has room, and the robot is not stopped."""
        while True:
            try:
                with suppress(Unreachable):
                    return await call(*arguments)
            except Refused as refusal:
                if refusal.status not in (409, 503):
                    raise
                self._record.note("refused", status=refusal.status, text=str(refusal))
            await trio.sleep(3 * POLL_S)
