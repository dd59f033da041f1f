"""A ROS graph of our own: a network with only loopback, and the processes in it."""

import itertools
import json
import os
import shlex
import subprocess
import threading
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

import msgspec
import psutil

from roboarc.assembly import open_host
from roboarc.execution.runtime import RuntimeConfig
from roboarc_profiles import ros2
from roboarc_profiles.ros2.process import CHILD
from tests.helpers.support import ROOT, eventually, require_program, wait_until

ROS_PYTHON = Path(os.environ.get("ROS_PYTHON", ROOT / "build/ros/bin/python"))
FIBONACCI = "test_msgs/action/Fibonacci"
PATIENT_MS = 30_000  # For deadlines that a busy machine must not trip.


@contextmanager
def private_network(folder):
    """Yield a command that runs ROS's Python in a network with only loopback.

    Outside such a network, Fast DDS would announce itself to other machines.
    """
    require_program(str(ROS_PYTHON))
    ip, nsenter = require_program("ip"), require_program("nsenter")
    setup = f"{ip} link set lo up && mount -t tmpfs tmpfs /dev/shm && echo up && exec cat"
    command = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-c", setup]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"up\n"
        enter = [nsenter, f"--target={holder.pid}", "--user", "--preserve-credentials", "--net"]
        inside = shlex.join([*enter, "--mount", "env", f"ROS_HOME={folder}", str(ROS_PYTHON)])
        python = folder / "ros-python"
        python.write_text(f'#!/bin/sh\nexec {inside} "$@"\n')
        python.chmod(0o755)
        yield str(python)


class Peer:
    """The test's end of a puppet. `peer.do("finish", …)` calls that method there."""

    def __init__(self, python, script="puppet.py", env=None):
        self.python = python
        self._env = env
        self._script = script
        self.events = []
        self._numbers = itertools.count(1)
        self._done = 0
        self.start()

    def start(self):
        command = [self.python, Path(__file__).with_name(self._script)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, env=self._env, **pipes)
        threading.Thread(target=self._read, args=[self.process.stdout], daemon=True).start()

    def _read(self, lines):
        with lines:
            for event in map(json.loads, lines):
                if event["event"] == "done":
                    self._done = event["number"]
                else:
                    self.events.append(event)

    def kill(self):
        self.process.kill()
        self.process.wait()
        with suppress(BrokenPipeError):
            self.process.stdin.close()

    def post(self, method, *arguments, _number=None, **options):
        """Call a method of the puppet, without waiting for it to be done."""
        self.process.stdin.write(json.dumps([method, arguments, options, _number]).encode() + b"\n")
        self.process.stdin.flush()

    def do(self, method, *arguments, **options):
        self.post(method, *arguments, _number=(number := next(self._numbers)), **options)
        wait_until(lambda: self._done >= number or self.process.poll() is not None)
        assert self.process.poll() is None, "the puppet has crashed"

    def reset(self):
        """Put the puppet back as it was before any test, and forget its events."""
        self.do("reset")
        self.events.clear()

    def seen(self, kind):
        return [event for event in self.events if event["event"] == kind]

    async def sees(self, kind, count=1):
        """Wait for the `count`th event of a kind, and return it."""
        await eventually(lambda: len(self.seen(kind)) >= count)
        return self.seen(kind)[count - 1]

    def serve_a_base(self, hz=50):
        self.do("serve", "/drive", FIBONACCI)
        self.do("stream_odometry", hz)


@contextmanager
def running_peer(folder, script="puppet.py"):
    """Yield a peer in a network of its own."""
    with private_network(folder) as python:
        peer = Peer(python, script)
        try:
            yield peer
        finally:
            peer.kill()


def base(python, rest=(), **action):
    """Return the settings for `Peer.serve_a_base`. With `rest=None`, no rest is measured."""
    drive = {"name": "/drive", "type": FIBONACCI, "resources": ["base"], "outputs": {}}
    drive |= {"inputs": {"order": "integer"}, **action}
    settings = {"python": python, "connect_ms": PATIENT_MS, "actions": {"base.drive": drive}}
    if rest is not None:
        patient = {"max_age_ms": PATIENT_MS, "settle_ms": PATIENT_MS, "window_ms": 100}
        settings["rest"] = {"base": {"odometry": "/odom", **patient, **dict(rest)}}
    return settings


@asynccontextmanager
async def open_ros(settings, cleanup_ms=PATIENT_MS):
    config = RuntimeConfig(cleanup_ms=cleanup_ms)
    settings = msgspec.convert(settings, ros2.PROFILE.settings)
    async with open_host(ros2.PROFILE, settings=settings, config=config) as host:
        yield host


def rclpy_child(parent_pid=None):
    """Return the newest rclpy child of a process, which by default is this one."""
    children = psutil.Process(parent_pid).children()
    holders = [
        each
        for each in children
        if each.status() != psutil.STATUS_ZOMBIE and str(CHILD) in each.cmdline()
    ]
    return max(holders, key=psutil.Process.create_time)


def nav2_robot(python, rest=(), **nav2):
    """Return the settings for nav2_stack.py."""
    places = {"near": {"x": 0.7, "y": 0}, "far": {"x": 5, "y": 0}}
    patient = {"odometry": "/odom", "max_age_ms": PATIENT_MS, "settle_ms": PATIENT_MS}
    return {
        "python": python,
        "connect_ms": PATIENT_MS,
        "nav2": {"places": places, **nav2},
        "rest": {"base_motion": patient | dict(rest)},
    }


def state_of(stack):
    stack.do("tell_state")
    return stack.seen("state")[-1]


def is_driving(stack):
    return state_of(stack)["velocity"][0] > 0.1


def has_stopped(stack):
    """Return whether no server has a goal, and the base is at rest."""
    state = state_of(stack)
    return (state["work"], state["velocity"]) == ([], [0, 0])
