"""Topics as senses, against real publishers."""

from contextlib import asynccontextmanager

import trio

from tests.helpers.support import eventually
from tests.helpers.workflows import step, workflow
from tests.profiles.ros2.graph import PATIENT_MS, open_ros, rclpy_child

BATTERY = "sensor_msgs/msg/BatteryState"
FLAG = "std_msgs/msg/Bool"


def open_topics(peer, **topics):
    return open_ros({"python": peer.python, "connect_ms": PATIENT_MS, "topics": topics})


@asynccontextmanager
async def streaming(peer, topic, type_name, fields):
    """Publish `fields`, as they stand each time, for as long as there are any."""

    async def publish():
        while True:
            if fields:
                peer.post("publish", topic, type_name, fields)
            await trio.sleep(0.05)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(publish)
        yield fields
        nursery.cancel_scope.cancel()


async def becomes(host, sense, value):
    await eventually(lambda: host.senses.value(sense) == value, 15)


async def test_a_charge_is_unknown_when_it_is_nan_out_of_range_or_old(peer):
    topic = {"name": "/battery", "type": BATTERY, "field": "percentage", "scale": 100}
    async with (
        streaming(peer, "/battery", BATTERY, {"percentage": 0.5}) as message,
        open_topics(peer, battery=topic, strict=topic | {"minimum": 30}) as host,
    ):
        await becomes(host, "strict", 50)
        for no_reading in (float("nan"), 5.0, -1.0):  # A TurtleBot3 says 5 at 5%.
            message["percentage"] = no_reading
            await becomes(host, "battery", None)
            message["percentage"] = 0.25
            await becomes(host, "battery", 25)
        await becomes(host, "strict", None)
        message.clear()
        await becomes(host, "battery", None)


async def test_a_range_outside_its_own_limits_is_unknown(peer):
    topic = {"name": "/sonar", "type": "sensor_msgs/msg/Range", "field": "range"}
    reading = {"min_range": 0.25, "max_range": 4.0, "range": 2.0}
    async with (
        streaming(peer, topic["name"], topic["type"], reading),
        open_topics(peer, sonar=topic) as host,
    ):
        await becomes(host, "sonar", 2)
        reading["range"] = 0.0
        await becomes(host, "sonar", None)


async def test_a_sense_may_be_an_item_by_its_number_or_its_name(peer):
    topic = {"name": "/joints", "type": "sensor_msgs/msg/JointState"}
    joints = {"name": ["elbow", "wrist"], "position": [0.5, 1.5]}
    fields = {"second": "position[1]", "wrist": "position[wrist]"}
    async with (
        streaming(peer, topic["name"], topic["type"], joints),
        open_topics(peer, **{name: topic | {"field": f} for name, f in fields.items()}) as host,
    ):
        await becomes(host, "second", 1.5)
        joints.update(name=["wrist"], position=[2.5])
        await becomes(host, "wrist", 2.5)
        await becomes(host, "second", None)


async def test_a_flag_that_was_latched_once_holds_while_its_publisher_lives(peer):
    peer.do("offer", "/estop", FLAG, latched=True, depth=5)
    for pressed in (True, False):
        peer.do("publish", "/estop", FLAG, {"data": pressed})
    topic = {"name": "/estop", "type": FLAG, "sense": "boolean", "max_age_ms": 1000}
    async with open_topics(peer, estop=topic) as host:
        await becomes(host, "estop", False)
        for _ in range(150):
            assert host.senses.value("estop") is False
            await trio.sleep(0.01)
        peer.do("publish", "/estop", FLAG, {"data": True})
        await becomes(host, "estop", True)
        peer.do("withdraw", "/estop")
        await becomes(host, "estop", None)

        peer.do("offer", "/estop", FLAG, latched=True)
        peer.do("publish", "/estop", FLAG, {"data": False})
        await becomes(host, "estop", False)


async def test_the_subscription_follows_a_publisher_that_is_replaced(peer):
    def reliability():
        peer.do("tell_subscribers", "/bumper")
        return peer.seen("subscribers")[-1]["reliability"]

    peer.do("offer", "/bumper", FLAG)
    async with (
        streaming(peer, "/bumper", FLAG, {"data": False}) as message,
        open_topics(peer, bumper={"name": "/bumper", "type": FLAG, "sense": "boolean"}) as host,
    ):
        await eventually(lambda: reliability() == ["RELIABLE"], 15)
        peer.do("withdraw", "/bumper")  # The next is best-effort.
        message["data"] = True
        await becomes(host, "bumper", True)


async def test_a_latched_heartbeat_that_hangs_stays_unknown_for_the_next_child_too(peer):
    for name in ("/alive", "/witness"):
        peer.do("offer", name, FLAG, latched=True)
    topic = {"name": "/alive", "type": FLAG, "sense": "boolean", "max_age_ms": 1000}
    async with (
        streaming(peer, "/alive", FLAG, {"data": True}) as message,
        open_topics(peer, alive=topic, witness=topic | {"name": "/witness"}) as host,
    ):
        await becomes(host, "alive", True)
        await trio.sleep(2)
        message.clear()
        await becomes(host, "alive", None)
        rclpy_child().kill()
        peer.do("publish", "/witness", FLAG, {"data": True})
        await becomes(host, "witness", True)
        await trio.sleep(0.5)
        assert host.senses.value("alive") is None


async def test_a_latched_publishers_first_short_pulse_is_reported(peer):
    peer.do("offer", "/bump", FLAG, latched=True)
    async with open_topics(peer, bump={"name": "/bump", "type": FLAG, "sense": "boolean"}) as host:
        run = host.runtime.start(workflow(step("wait", "sense.wait", field="bump")))
        await trio.sleep(0.1)
        for pressed in (True, False):
            peer.do("publish", "/bump", FLAG, {"data": pressed})
            await trio.sleep(0.04)
        await eventually(lambda: run.done, 10)
