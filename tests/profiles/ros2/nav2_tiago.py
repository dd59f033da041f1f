"""nav2_stack.py over the MuJoCo TIAGo, and seeded stops of it.

The physics runs in this process, where a test can read it, and the stack carries it to ROS.
"""

import math
import random
from contextlib import asynccontextmanager
from typing import NamedTuple

import numpy as np
import trio

from roboarc import State
from roboarc_profiles.tiago.room import Place, Room
from roboarc_profiles.tiago.simulation import Simulation
from tests.helpers.workflows import one_step
from tests.profiles.cancel_trials import REST_DRIFT, REST_SPEED, cancel_and_watch, read_wheels
from tests.profiles.robots import drive, until
from tests.profiles.ros2.graph import PATIENT_MS, open_ros

PLACES = {"home": (0, 0, 0), "reception": (1, 0, 0), "east": (9, 0, 0), "west": (-9, 0, 0)}
HALL = Room((-50, 50), (-50, 50), places={"home": Place(0, 0)})
STAND_S = 1.2  # Longer than it takes to see rest, so a stop that overlooks a goal is found out.
OTHERS = ("navigate_to_pose", "follow_waypoints", "follow_path", "dock_robot", "assisted_teleop")


async def carry(simulation, peer):
    read = len(peer.events)
    while True:
        await simulation.next_state()
        state = await simulation.next_state()
        vx, vy, _, _, _, turn_rate = simulation.data.qvel[:6].tolist()
        place = (*state.position, state.heading)
        peer.post("measured", state.time, place, (math.hypot(vx, vy), turn_rate))
        news = peer.events[read:]
        read += len(news)
        for event in news:
            if event["event"] == "velocity":
                simulation.velocity_command = tuple(event["command"])


@asynccontextmanager
async def serve_nav2_tiago(peer, patient=True):
    """Run the physics under the stack. Yield the settings that reach it, and the MjData."""
    settings = {"python": peer.python, "connect_ms": PATIENT_MS, "nav2": {"places": PLACES}}
    if patient:
        settings["rest"] = {"base_motion": {"max_age_ms": PATIENT_MS, "settle_ms": PATIENT_MS}}
    peer.do("bring_up", physics=True)
    simulation = Simulation(HALL, virtual_time=True)  # So it steps with no thread.
    async with trio.open_nursery() as nursery:
        nursery.start_soon(simulation.run, lambda state: None)
        nursery.start_soon(carry, simulation, peer)
        yield settings, simulation.data
        nursery.cancel_scope.cancel()


@asynccontextmanager
async def open_nav2_tiago(peer, patient=True):
    """Open a host on the stack. Unless it is `patient`, every setting has its default."""
    options = {} if patient else {"cleanup_ms": 2000}
    async with (
        serve_nav2_tiago(peer, patient) as (settings, data),
        open_ros(settings, **options) as host,
    ):
        yield host, data


def far_place(data):
    return "west" if data.qpos[0] > 5 else "east"


async def for_a_while(data, seconds):
    """Wait by the physics' clock, which a busy machine holds back."""
    due = data.time + seconds
    await until(lambda: data.time >= due)


async def cancel_drive(seed, host, data):
    run = host.runtime.start(drive(far_place(data), version=1))
    await for_a_while(data, random.Random(seed).uniform(0, 1.5))
    return await cancel_and_watch(run, lambda: read_wheels(data), 0.2)


class Stop(NamedTuple):
    driver: str  # "us", or the action that another client used.
    how: str
    was_moving: bool
    was_refused: bool
    confirmed: bool
    stop_s: float
    at_rest: bool  # From the verdict on, for longer than any server stands still.


async def seeded_stop(seed, peer, host, data, deaf_one_in=None):
    """Stop a drive at a seeded moment.

    With an odd seed, another client drives. A `deaf` server refuses every cancel.
    """
    rng, runtime = random.Random(seed), host.runtime
    driver = OTHERS[seed // 2 % len(OTHERS)] if seed % 2 else "us"
    how = rng.choice(["stop-all", "navigation.stop", *(["cancel"] if driver == "us" else [])])
    is_deaf = deaf_one_in and rng.randrange(deaf_one_in) == 0
    deaf = [driver, "follow_path"] if is_deaf else []
    peer.do("set", stand_s=STAND_S, answer_s=rng.choice((0, 60)), deaf=deaf)
    begun, far = len(peer.seen("executing")), PLACES[far_place(data)]
    if driver == "us":
        run = runtime.start(drive(far_place(data), version=1))
    elif driver == "follow_waypoints":
        here = (*data.qpos[:2].tolist(), 0 if far[0] > 0 else math.pi)
        peer.do("send_as_another_client", driver, here, far, far)
    else:
        peer.do("send_as_another_client", driver, *([] if driver == "dock_robot" else [far]))
    await peer.sees("executing", begun + 1)
    await for_a_while(data, rng.uniform(0, 2))

    was_moving, asked = np.abs(read_wheels(data)[1]).max() > REST_SPEED, trio.current_time()
    if how == "stop-all":
        runtime.stop_all()
        confirmed = (await runtime.stop_verdict()).verdict == "confirmed"
    elif how == "cancel":
        run.cancel()
        confirmed = (await run.result()).state is State.CANCELED
    else:
        confirmed = (
            await runtime.run(one_step("navigation.stop", version=1))
        ).state is State.SUCCEEDED
    stop_s = trio.current_time() - asked
    at_rest = await stays_at_rest(data, STAND_S + 0.3)

    peer.do("set", deaf=[])
    runtime.stop_all()
    assert (await runtime.stop_verdict()).verdict == "confirmed"
    runtime.resume()
    return Stop(driver, how, bool(was_moving), bool(is_deaf), confirmed, stop_s, at_rest)


async def stays_at_rest(data, seconds):
    angles, due = read_wheels(data)[0], data.time + seconds
    while data.time < due:
        now, speeds, _ = read_wheels(data)
        if np.abs(speeds).max() >= REST_SPEED or np.abs(now - angles).max() >= REST_DRIFT:
            return False
        await trio.sleep(0.02)
    return True
