"""Real rclpy servers, whose goals do what a test says. It runs under ROS's Python.

Each line of stdin calls a method of `Puppet`, and each line of stdout is something that happened.
"""

import json
import os
import queue
import sys
import threading
import time
from functools import partial
from importlib import import_module

import rclpy
from nav_msgs.msg import Odometry
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.task import Future
from std_srvs.srv import Empty, SetBool


def load(type_name):
    package, kind, name = type_name.split("/")
    return getattr(import_module(f"{package}.{kind}"), name)


def fill(message, values):
    for name, value in values.items():
        if isinstance(value, dict):
            fill(getattr(message, name), value)
        else:
            setattr(message, name, value)
    return message


def plain(value):
    if hasattr(value, "get_fields_and_field_types"):
        return {name: plain(getattr(value, name)) for name in value.get_fields_and_field_types()}
    return value if isinstance(value, str | int | float) else [plain(each) for each in value]


def tell(event, **fields):
    print(json.dumps({"event": event, "at": time.monotonic(), **fields}), flush=True)


class Puppet:
    def __init__(self, node, executor):
        self.node, self.executor = node, executor
        self.types, self.publishers = {}, {}
        self.goals = {}  # By action: the handle and the future result of each that is running.
        self.held = []
        self.x, self.stamp = 0.0, 0.0
        self.timer = None
        self.reset()
        node.create_service(SetBool, "/lamp", self.on_lamp)

    def reset(self):
        self.set(accept=True, agree=True, obey=False, speed=0.0, odometry="live", reported=None)
        self.set(pace=1.0, odometry_topic="/odom")
        self.release()
        for name in self.goals:
            while self.goals[name]:
                self.finish(name, "abort")

    def set(self, **behavior):
        """Set how to act. `accept` may be "hold". With `obey`, a cancelled goal ends at once."""
        vars(self).update(behavior)

    def serve(self, name, type_name, **options):
        self.types[name], self.goals[name] = load(type_name), []
        ActionServer(
            self.node,
            self.types[name],
            name,
            execute_callback=partial(self.execute, name),
            goal_callback=self.on_goal,
            cancel_callback=partial(self.on_cancel, name),
            callback_group=ReentrantCallbackGroup(),
            **options,
        )

    def serve_with_no_statuses(self, name, type_name):
        """Serve an action whose statuses reach no client, as if they were always late."""
        self.serve(name, type_name, status_pub_qos_profile=qos_profile_sensor_data)

    async def on_goal(self, goal):
        tell("goal", fields=plain(goal))
        if self.accept == "hold":
            self.held.append(released := Future(executor=self.executor))
            await released
        return GoalResponse.ACCEPT if self.accept else GoalResponse.REJECT

    def release(self):
        while self.held:
            self.held.pop().set_result(None)

    def on_cancel(self, name, handle):
        tell("cancel", name=name)
        if self.agree and self.obey:
            self.executor.create_task(self.end_the_cancelled, name)
        return CancelResponse.ACCEPT if self.agree else CancelResponse.REJECT

    async def execute(self, name, handle):
        self.goals[name].append((handle, ended := Future(executor=self.executor)))
        tell("executing", name=name)
        if self.obey:  # A cancel can come before this.
            self.executor.create_task(self.end_the_cancelled, name)
        if (result := await ended) is None:
            raise RuntimeError("the execute callback fails, as it was told to")
        return result

    def end_the_cancelled(self, name):
        for handle, ended in list(self.goals[name]):
            if handle.is_cancel_requested:
                self.goals[name].remove((handle, ended))
                handle.canceled()
                ended.set_result(self.types[name].Result())

    def finish(self, name, how, result=None):
        """End the oldest goal. `how` is a method of its handle, or "raise"."""
        handle, ended = self.goals[name].pop(0)
        if how != "raise":
            getattr(handle, how)()
        ended.set_result(None if how == "raise" else fill(self.types[name].Result(), result or {}))

    def feedback(self, name, fields):
        for handle, _ in self.goals[name]:
            handle.publish_feedback(fill(self.types[name].Feedback(), fields))

    def send_as_another_client(self, name):
        service = self.types[name].Impl.SendGoalService  # An ActionClient would wait for statuses.
        client = self.node.create_client(service, f"{name}/_action/send_goal")
        client.wait_for_service()
        request = service.Request()
        request.goal_id.uuid = list(os.urandom(16))
        client.call_async(request)

    def on_lamp(self, request, response):
        tell("call", fields=plain(request))
        response.success, response.message = request.data, "lit" if request.data else "stuck on"
        return response

    def serve_a_slow_call(self, name):
        """Serve a call that is answered only at `release`."""

        async def on_call(request, response):
            self.held.append(released := Future(executor=self.executor))
            await released
            return response

        self.node.create_service(Empty, name, on_call, callback_group=ReentrantCallbackGroup())

    def publish(self, topic, type_name, fields):
        self.publisher(topic, load(type_name)).publish(fill(load(type_name)(), fields))

    def offer(self, topic, type_name, latched=False, depth=1):
        """Make a reliable publisher, in place of the topic's last one."""
        durability = DurabilityPolicy["TRANSIENT_LOCAL" if latched else "VOLATILE"]
        qos = QoSProfile(depth=depth, durability=durability)
        self.publishers[topic] = self.node.create_publisher(load(type_name), topic, qos)

    def withdraw(self, topic):
        self.node.destroy_publisher(self.publishers.pop(topic))

    def tell_subscribers(self, topic):
        found = self.node.get_subscriptions_info_by_topic(topic)
        tell("subscribers", reliability=[each.qos_profile.reliability.name for each in found])

    def publisher(self, topic, kind):
        if topic not in self.publishers:  # Best effort, which a reliable subscriber cannot hear.
            self.publishers[topic] = self.node.create_publisher(
                kind, topic, qos_profile_sensor_data
            )
        return self.publishers[topic]

    def stream_odometry(self, hz):
        self.timer = self.node.create_timer(1 / hz, partial(self.publish_odometry, 1 / hz))

    def publish_odometry(self, period_s):
        """Publish, unless "silent". The clock starts at zero, and may be "paused"."""
        if self.odometry == "live":
            self.stamp += period_s * self.pace
            self.x += self.speed * period_s * self.pace
        message = Odometry()
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(
            round(self.stamp * 1e9), 10**9
        )
        message.pose.pose.position.x = self.x
        message.twist.twist.linear.x = self.speed if self.reported is None else self.reported
        if self.odometry != "silent":
            self.publisher(self.odometry_topic, Odometry).publish(message)


def main(kind):
    rclpy.init()
    node, executor = rclpy.create_node(f"puppet_{os.getpid()}"), SingleThreadedExecutor()
    executor.add_node(node)
    puppet, orders = kind(node, executor), queue.SimpleQueue()

    def obey():
        while not orders.empty():
            method, arguments, options, number = orders.get()
            getattr(puppet, method)(*arguments, **options)
            if number:
                tell("done", number=number)

    def listen():
        for line in sys.stdin:
            orders.put(json.loads(line))
            wake.trigger()
        os._exit(0)

    wake = node.create_guard_condition(lambda: None)
    threading.Thread(target=listen, daemon=True).start()
    while True:
        executor.spin_once(0.1)  # Fast DDS can lose a trigger that comes as a wait ends.
        obey()


if __name__ == "__main__":
    main(Puppet)
