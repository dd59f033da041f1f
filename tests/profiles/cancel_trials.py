"""Cancels a motion at a seeded moment, and reads from MuJoCo what really happened.

The tests run a few of these trials, and the benchmark runs fifty of each.
"""

import math
import random
from typing import NamedTuple

import mujoco
import numpy as np
import trio

from roboarc import State
from roboarc_profiles.reachy2.endpoint.world import arm_slice
from roboarc_profiles.reachy2.manifests import SIDES
from roboarc_profiles.tiago.room import LOBBY
from tests.helpers.workflows import one_step
from tests.profiles.robots import arm_step, drive, open_tiago, until

REST_SPEED = math.radians(0.6)  # Of any joint or wheel, per second.
REST_DRIFT = math.radians(0.05)
NEARBY = {"home", "reception", "entrance"}  # Reached in under ten seconds.


class Trial(NamedTuple):
    state: State
    speed_at_cancel: float
    stop_s: float
    distance: float  # Travelled after the cancel request.
    speed_after: float  # The highest from the run's end on.
    drift_after: float

    @property
    def truthful(self):
        at_rest = self.speed_after < REST_SPEED and self.drift_after < REST_DRIFT
        return self.state is State.CANCELED and at_rest


async def cancel_and_watch(run, read, watch_s):
    """Cancel a motion, and measure what follows.

    `read` returns the joints' angles, their speeds, and the point whose travel is measured.
    """
    _, speeds, place = read()
    asked = trio.current_time()
    run.cancel()
    state = (await run.result()).state
    stop_s = trio.current_time() - asked
    after = [read()]
    for _ in range(round(watch_s / 0.02)):
        await trio.sleep(0.02)
        after.append(read())
    return Trial(
        state=state,
        speed_at_cancel=np.abs(speeds).max(),
        stop_s=stop_s,
        distance=math.dist(place, after[0][2]),
        speed_after=max(np.abs(speeds).max() for _, speeds, _ in after),
        drift_after=max(np.abs(angles - after[0][0]).max() for angles, _, _ in after),
    )


def _joints(data, *names):
    joints = [data.joint(name) for name in names]
    return np.array([j.qpos[0] for j in joints]), np.array([j.qvel[0] for j in joints])


def read_wheels(data):
    return *_joints(data, "wheel_left", "wheel_right"), data.qpos[:2].copy()


async def cancel_drive(seed):
    """Cancel a drive of TIAGo's base. The distance is in metres."""
    rng = random.Random(seed)
    async with open_tiago() as (host, data):
        run = host.runtime.start(drive(rng.choice(sorted(LOBBY.places.keys() - NEARBY)), version=1))
        await trio.sleep(rng.uniform(0.1, 10))
        return await cancel_and_watch(run, lambda: read_wheels(data), 2)


async def cancel_head(workflow, after_s):
    """Cancel a turn of TIAGo's head. The distance is in degrees."""
    async with open_tiago() as (host, data):

        def read():
            angles, speeds = _joints(data, "head_pan", "head_tilt")
            return angles, speeds, np.degrees(angles)

        run = host.runtime.start(workflow)
        await trio.sleep(after_s)
        return await cancel_and_watch(run, read, 2)


async def cancel_look(seed):
    rng = random.Random(seed)
    y, z = rng.choice((-1, 1)) * rng.uniform(0.5, 2), rng.uniform(0.3, 1.8)
    return await cancel_head(
        one_step("head.look_at", x=1.0, y=y, z=z, version=1), rng.uniform(0.2, 1.8)
    )


async def cancel_goto(seed):
    rng = random.Random(seed)
    move = one_step("motion.goto", yaw=rng.choice((-20, 20)), pitch=rng.uniform(-12, 12), version=1)
    return await cancel_head(move, rng.uniform(0.1, 0.9))


async def cancel_play(seed):
    rng = random.Random(seed)
    move = one_step("behavior.play", name=rng.choice(("nod", "shake")), duration_ms=4000, version=1)
    return await cancel_head(move, rng.uniform(0.1, 3.9))


HEAD_TRIALS = {
    "head.look_at": cancel_look,
    "motion.goto": cancel_goto,
    "behavior.play": cancel_play,
}


async def cancel_arm(seed, host, world):
    """Cancel a goto of Reachy's arm. The distance is in metres, at the arm's tip."""
    rng = random.Random(seed)
    side = rng.choice(SIDES)

    def read():
        with world.up_to_date():
            mujoco.mj_kinematics(world.model, world.data)
            joints, tip = arm_slice(side), world.data.site(f"{side}_arm_tip").xpos
            return world.data.qpos[joints].copy(), world.data.qvel[joints].copy(), tip.copy()

    start = read()[0][0]
    swing = 110 if start < math.radians(-45) else -110
    roll = rng.uniform(0, 60) * (1 if side == "left" else -1)
    target = [math.degrees(start) + swing, roll, rng.uniform(-40, 40), rng.uniform(-90, 0), 0, 0, 0]
    run = host.runtime.start(arm_step("goto", side, target, 1500, version=1))
    # By the angle and not by the clock, so that a slow start cannot miss the motion.
    moment = math.radians(rng.uniform(0.01, 0.9) * abs(swing))
    await until(lambda: abs(read()[0][0] - start) > moment or run.done)
    return await cancel_and_watch(run, read, 0.4)
