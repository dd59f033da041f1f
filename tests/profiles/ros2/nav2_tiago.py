"""A server with the shape of Nav2's action, over the MuJoCo TIAGo. It is not Nav2.

Like Nav2, it ends a goal first, and only then brakes. The physics runs in this process, where a
test can read it, and the puppet carries it to ROS.
"""

import math
import random
from contextlib import asynccontextmanager

import trio

from roboarc_profiles.ros2 import nav2
from roboarc_profiles.tiago.follower import Follower
from roboarc_profiles.tiago.planner import plan
from roboarc_profiles.tiago.room import LOBBY
from roboarc_profiles.tiago.simulation import Simulation
from tests.profiles.cancel_trials import cancel_and_watch, read_wheels
from tests.profiles.robots import drive, until
from tests.profiles.ros2.graph import PATIENT_MS, open_ros

ACTION = "/navigate_to_pose"


class Navigator:
    def __init__(self, peer):
        self.simulation = Simulation(LOBBY, virtual_time=True)  # So it steps with no thread.
        self._peer = peer
        self._follower = None
        self._read = len(peer.events)

    async def run(self):
        while True:
            state = await self.simulation.next_state()
            self._publish_odometry(state)
            news = self._peer.events[self._read :]
            self._read += len(news)
            for event in news:
                self._hear(event, state)
            if self._follower:
                self._drive(state)

    def _hear(self, event, state):
        if event["event"] == "goal":
            self._goal = event["fields"]["pose"]["pose"]
        elif event["event"] == "executing":
            position, turn = self._goal["position"], self._goal["orientation"]
            furniture = list(LOBBY.furniture.values())
            if path := plan(LOBBY, furniture, state.position, (position["x"], position["y"])):
                self._follower = Follower(path, 2 * math.atan2(turn["z"], turn["w"]))
            else:
                self._end("abort", error_code=208, error_msg="no valid path")
        elif event["event"] == "cancel" and self._follower:
            self._end("canceled")

    def _drive(self, state):
        if (command := self._follower.steer(state.position, state.heading)) is None:
            self._end("succeed")
            return
        self.simulation.velocity_command = command
        here = {"header": {"frame_id": "map"}, "pose": _pose(state)}
        left = float(self._follower.remaining(state.position))
        self._peer.post("feedback", ACTION, {"current_pose": here, "distance_remaining": left})

    def _end(self, how, **result):
        self._peer.post("finish", ACTION, how, result)
        self._follower, self.simulation.velocity_command = None, (0.0, 0.0)

    def _publish_odometry(self, state):
        vx, vy, _, _, _, turn_rate = self.simulation.data.qvel[:6].tolist()
        seconds, nanoseconds = divmod(round(state.time * 1e9), 10**9)
        odometry = {
            "header": {"stamp": {"sec": seconds, "nanosec": nanoseconds}},
            "pose": {"pose": _pose(state)},
            "twist": {"twist": {"linear": {"x": math.hypot(vx, vy)}, "angular": {"z": turn_rate}}},
        }
        self._peer.post("publish", "/odom", "nav_msgs/msg/Odometry", odometry)


def _pose(state):
    x, y = state.position
    turn = {"z": math.sin(state.heading / 2), "w": math.cos(state.heading / 2)}
    return {"position": {"x": x, "y": y}, "orientation": turn}


@asynccontextmanager
async def serve_nav2_tiago(peer):
    """The settings that reach it, and the simulation's MjData."""
    places = {
        name: {"x": place.x, "y": place.y, "heading_deg": place.heading_deg}
        for name, place in LOBBY.places.items()
    }
    settings = {
        "python": peer.python,
        "connect_ms": PATIENT_MS,
        "nav2": {"places": {**places, "on_the_desk": {"x": 1.85, "y": 0}}},
        "rest": {"base_motion": {"odometry": "/odom", "max_age_ms": PATIENT_MS}},
    }
    settings["rest"]["base_motion"]["settle_ms"] = PATIENT_MS
    peer.do("serve", ACTION, nav2.TYPE)
    navigator = Navigator(peer)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(navigator.simulation.run, lambda state: None)
        nursery.start_soon(navigator.run)
        yield settings, navigator.simulation.data
        nursery.cancel_scope.cancel()


@asynccontextmanager
async def open_nav2_tiago(peer):
    async with serve_nav2_tiago(peer) as (settings, data), open_ros(settings) as host:
        yield host, data


async def cancel_drive(seed, host, data):
    """Towards the farthest place, and by the physics' clock, so that the drive is never over."""
    rng = random.Random(seed)
    target = max(LOBBY.places, key=lambda name: math.dist(LOBBY.places[name].point, data.qpos[:2]))
    run = host.runtime.start(drive(target))
    due = data.time + rng.uniform(0, 1.5)
    await until(lambda: data.time >= due)
    return await cancel_and_watch(run, lambda: read_wheels(data), 0.2)
