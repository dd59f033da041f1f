"""The ros2 profile: how soon a cancel arrives, what a cancel really does, and the tick."""

import os
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import trio

from tests.bench import lateness
from tests.bench.bench_robots import SEEDS, report_stops
from tests.bench.report import compare, note, percentile
from tests.helpers.workflows import step, workflow
from tests.profiles.ros2.graph import base, open_ros, running_peer
from tests.profiles.ros2.nav2_tiago import cancel_drive, open_nav2_tiago, seeded_stop

CANCELS = 300
SECONDS = 30
QUIET_S = 0.02  # From a goal's start to its cancel.
DRIVE = workflow(step("drive", "base.drive", order=3), version=2)

# For each line of stdin: sends a goal, cancels it, and prints when it did.
BARE_CLIENT = f"""
import sys, time, rclpy
from rclpy.action import ActionClient
from test_msgs.action import Fibonacci

def answer(future):
    rclpy.spin_until_future_complete(node, future)
    return future.result()

rclpy.init()
node = rclpy.create_node("bare")
client = ActionClient(node, Fibonacci, "/drive")
client.wait_for_server()
time.sleep(2)
for _ in sys.stdin:
    handle = answer(client.send_goal_async(Fibonacci.Goal(order=3)))
    result = handle.get_result_async()
    time.sleep({QUIET_S})
    asked = time.monotonic()
    handle.cancel_goal_async()
    answer(result)
    print(asked, flush=True)
"""


@contextmanager
def a_peer(script="puppet.py"):
    with tempfile.TemporaryDirectory() as folder, running_peer(Path(folder), script) as peer:
        # Or a real robot's store and claim would be used.
        os.environ.update(XDG_STATE_HOME=folder, ROBOARC_MACHINE_DIR=folder)
        yield peer


async def cancel_latency(peer):
    """The two take turns, against one server."""

    async def milliseconds_since(asked):
        seen = await peer.sees("cancel")
        peer.events.clear()
        return (seen["at"] - asked) * 1000

    peer.serve_a_base()
    peer.do("set", obey=True)
    ours, bare = [], []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([peer.python, "-c", BARE_CLIENT], **pipes) as client:
        async with open_ros(base(peer.python, {"window_ms": 1})) as host:
            for _ in range(CANCELS):
                run = host.runtime.start(DRIVE)
                await peer.sees("executing")
                await trio.sleep(QUIET_S)
                asked = time.monotonic()
                run.cancel()
                assert (await run.result()).state == "canceled"
                ours.append(await milliseconds_since(asked))

                client.stdin.write(b"\n")
                asked = float(await trio.to_thread.run_sync(client.stdout.readline))
                bare.append(await milliseconds_since(asked))
    for name, fraction in (("median", 0.5), ("p99", 0.99)):
        figures = percentile(ours, fraction), percentile(bare, fraction)
        what = f"cancel to the server's callback, {name}"
        compare(what, *figures, unit="ms", against="a bare rclpy client", at_most=2)


async def ticks_beside_odometry(peer, seconds):
    """It has no body, and so no engine. The engine's ticker runs alone in its host."""
    peer.serve_a_base(hz=200)
    peer.do("set", obey=True, speed=0.5)
    speed = {"name": "/odom", "type": "nav_msgs/msg/Odometry", "field": "twist.twist.linear.x"}
    async with open_ros(base(peer.python) | {"topics": {"speed": speed}}) as host:
        run = host.runtime.start(DRIVE)
        found = await lateness.of_a_ticker(seconds)
        assert not run.done
        peer.do("set", speed=0.0)
    return found


async def cancel_drives(peer):
    async with open_nav2_tiago(peer) as (host, data):
        return [await cancel_drive(seed, host, data) for seed in SEEDS]


async def stop_drives(peer):
    """With default settings. In one stop of eight, the servers refuse every cancel."""
    async with open_nav2_tiago(peer, patient=False) as (host, data):
        stops = [await seeded_stop(seed, peer, host, data, deaf_one_in=8) for seed in SEEDS]
    for driver, ours in (("our own", True), ("another client's", False)):
        some = [stop for stop in stops if (stop.driver == "us") is ours]
        times = [stop.stop_s for stop in some if stop.confirmed]
        false = [stop for stop in some if stop.confirmed and not stop.at_rest]
        note(
            f"stops of {driver} drive",
            f"{len(some)}, of which {sum(stop.was_moving for stop in some)} in motion;"
            f" {len(times)} confirmed, in a median of {statistics.median(times):.2f} s and at most"
            f" {max(times):.2f} s; {sum(not stop.confirmed for stop in some)} unconfirmed, of which"
            f" {sum(stop.was_refused and not stop.confirmed for stop in some)} were refused;"
            f" {len(false)} confirmed and not at rest {f'MISSED {false}' if false else 'met'}",
        )


def main():
    with a_peer() as peer:
        trio.run(cancel_latency, peer)
    with a_peer() as peer:
        lateness.judge("200 Hz odometry", partial(trio.run, ticks_beside_odometry, peer), SECONDS)
    with a_peer("nav2_stack.py") as peer:
        report_stops("Nav2 preset over TIAGo", trio.run(cancel_drives, peer), "m")
    with a_peer("nav2_stack.py") as peer:
        trio.run(stop_drives, peer)
