"""`python -m tests.soak.soak_remaining [COUNT [SEED]]`: missions that `kill -9` does not end.

Each has 24 laps and a seed of its own, from SEED up. Its host is killed, and perhaps again as it
starts or takes the run up. A person who can read the robot's own record sees the mission through.
"""

import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack

import pytest
import trio

from roboarc.client import Client, Refused
from tests.helpers.served import serve_process
from tests.helpers.wired_robot import RESOURCES, wired_robot
from tests.soak.dispenser import BRAKING_S, CHECKPOINTS, ERRAND, LAPS, SERVE, Ledger, mission
from tests.soak.soak_kills import kill_as_it_starts

PATIENCE_S = 60
LONG_DRIVE_S = 0.1  # Long enough for an errand to come in the middle of it.
# The motions after which a kill is aimed, and the most that it comes later.
AIMS = {"brake": BRAKING_S + 0.01, "errand": 0.09, "look": 0.03}


class Rig:
    """The robot, and one host after another on the same store."""

    def __init__(self, env, motions):
        self.env, self.motions = env, motions
        self.seen = Counter()
        self._life = AsyncExitStack()

    async def start_host(self):
        began = time.monotonic()
        self.host = self._life.enter_context(serve_process(command=SERVE, env=self.env))
        self.start_up_s = time.monotonic() - began
        self.client = await self._life.enter_async_context(Client(self.host.url, name="soak"))

    async def aclose(self):
        await self._life.aclose()

    async def kill(self, dice):
        """Kill the host and start the next. Return when it was killed."""
        assert self.host.process.poll() is None, self.host.stderr()
        self.host.process.kill()
        killed_at = time.monotonic()
        await self.aclose()
        if dice.random() < 0.1:
            kill_as_it_starts(SERVE, self.env, self.start_up_s, dice)
            self.seen["more kills, during a start"] += 1
        await self.start_host()
        for resource in RESOURCES:  # No motion is as long as a start, so the robot is at rest.
            await self.client.release(resource)
        await self.client.resume()
        return killed_at

    async def motion(self, since, name, lap=None):
        """Wait until the robot has been given this order."""
        with trio.fail_after(PATIENCE_S):
            while not any(
                each.node_id == name and lap in (None, int(each.job))
                for each in self.motions[since:]
            ):
                await trio.sleep(0.001)

    async def result(self, run_id):
        with trio.fail_after(PATIENCE_S):
            while not (result := (await self.client.run(run_id)).result):
                await trio.sleep(0.03)
        return result


def vials(long_drive=None):
    drives = {long_drive: {"drive_s": LONG_DRIVE_S}}
    return {"vials": [{"lap": lap, **drives.get(lap, {})} for lap in range(1, LAPS + 1)]}


class Mission:
    def __init__(self, rig, seed, uninterrupted):
        self.rig, self.seen, self.dice = rig, rig.seen, random.Random(seed)
        self.checkpoint = self.dice.choice(CHECKPOINTS)
        self.ledger = Ledger(rig.motions, self.checkpoint, uninterrupted)

    async def see_through(self):
        run_id = await self.begin_and_kill()
        while True:
            continued = await self.rig.client.continue_all()
            self.seen["came back paused"] += any(each.run_id == run_id for each in continued.runs)
            if (result := await self.rig.result(run_id)).state == "succeeded":
                break
            assert result.error.code == "interrupted", result
            run_id = await self.take_up(result)
        self.ledger.check_end(result)
        for errand in (await self.rig.client.runs(states=["queued", "running"])).runs:
            await self.rig.result(errand.run_id)
        self.seen[f"missions finished, with {'a' if self.checkpoint else 'no'} checkpoint"] += 1

    async def begin_and_kill(self):
        rig, dice, since = self.rig, self.dice, len(self.rig.motions)
        has_errand = self.checkpoint and dice.random() < 0.7
        # In lap 1 there may be no checkpoint yet to go back to.
        lap = dice.randint(2, LAPS) if has_errand else dice.randint(0, LAPS + 1)
        name = {0: "prime", LAPS + 1: "rinse"}.get(lap) or dice.choice(["drive", "uncap", "dose"])
        aim = dice.choice(list(AIMS)) if has_errand else None
        if aim == "brake" or (aim and lap == LAPS):
            name = "drive"
        inputs = vials(long_drive=lap if aim and name == "drive" else None)
        run_id = (await rig.client.start(mission(self.checkpoint), inputs)).run_id
        await rig.motion(since, name, lap)
        async with trio.open_nursery() as nursery:
            if aim:
                nursery.start_soon(rig.client.start, ERRAND)
                with trio.move_on_after(0.25):  # On a busy machine, the errand may come too late.
                    await rig.motion(since, aim)
            await trio.sleep(dice.uniform(0, AIMS.get(aim, 0.012)))
            nursery.cancel_scope.cancel()
        killed_at = await rig.kill(dice)
        self.seen[f"kills {moment_of(rig.motions[-1], killed_at)}"] += 1
        return run_id

    async def take_up(self, result):
        """Have what the crashed run left done, and return the run that does it."""
        rig, dice, crashed = self.rig, self.dice, result.run_id
        plan = await rig.client.remaining(crashed)
        self.ledger.check_crash(result, plan)
        if plan.choices:
            with pytest.raises(Refused, match="may be half done"):
                await rig.client.resubmit(crashed, remaining=True)
        choice = self.choose(plan)

        async def resubmit():
            return (await rig.client.resubmit(crashed, remaining=True, unfinished=choice)).run_id

        run_id = None
        if dice.random() < 0.3:
            with trio.move_on_after(dice.choice([dice.uniform(0, 0.05), PATIENCE_S])):
                run_id = await resubmit()
                await trio.sleep(dice.uniform(0, 0.03))
            await rig.kill(dice)
            known = (await rig.client.remaining(crashed)).taken_up_by
            assert run_id in (None, known), f"{run_id} was accepted, and is unknown"
            self.seen[f"more kills, {'after' if run_id else 'before'} the reply to a resubmit"] += 1
            run_id = known
        run_id = run_id or await resubmit()
        with pytest.raises(Refused, match=f"taken up already, by {run_id}"):
            await resubmit()
        self.ledger.note_choice(plan, choice)
        return run_id

    def choose(self, plan):
        """A vial that was touched is given up, if it can be. Now and then it is replaced."""
        if not plan.choices:
            self.seen["taken up with nothing half done"] += 1
            return None
        is_touched = self.ledger.has_done_any(plan.unfinished)
        gives_up = is_touched and "skip" in plan.choices and self.dice.random() < 0.7
        choice = "skip" if gives_up else "redo"
        self.seen[f"taken up with {choice}{'' if is_touched else ', of steps never called'}"] += 1
        return choice


def moment_of(last_motion, killed_at):
    """Return what the mission was doing when it was killed, by the robot's record."""
    name = last_motion.node_id
    if name == "brake":
        return "while it made way"
    if name == "errand" and last_motion.ends_at > killed_at:
        return "while it was away"
    return "as it came back" if name in ("errand", "look") else "at work"


async def soak(count=25, first_seed=0):
    with tempfile.TemporaryDirectory() as folder, wired_robot() as (env, motions):
        rig = Rig(env | {"XDG_STATE_HOME": folder, "ROBOARC_MACHINE_DIR": folder}, motions)
        try:
            await rig.start_host()
            whole = await rig.result((await rig.client.start(mission(None), vials())).run_id)
            assert len(set(whole.output["grams"])) == LAPS
            for seed in range(first_seed, first_seed + count):
                try:
                    await Mission(rig, seed, whole.output["grams"]).see_through()
                except BaseException as error:
                    error.add_note(f"in the mission of seed {seed}")
                    raise
        finally:
            await rig.aclose()
    return rig.seen


if __name__ == "__main__":
    for what, number in sorted(trio.run(soak, *map(int, sys.argv[1:])).items()):
        print(f"  {what}: {number:,}")
