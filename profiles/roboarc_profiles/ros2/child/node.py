"""The child's place in the ROS graph."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from .messages import Refusal

# With no log file it needs no home, which a service's user may lack.
ARGUMENTS = ["--ros-args", "--disable-external-lib-logs"]


class Node:
    """Servers' answers wake `spin`, and topics do not: their messages wait in an `Inbox`.

    rclpy's executor builds its wait set anew for each message. Beside Nav2's actions, odometry at
    200 Hz cost 39% of a core that way.
    """

    def __init__(self, context: Any) -> None:
        options = {"context": context, "enable_rosout": False, "start_parameter_services": False}
        self.ros = rclpy.create_node(f"roboarc_{os.getpid()}", **options)
        self._reader = rclpy.create_node(f"roboarc_{os.getpid()}_reader", **options)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.ros)

    def spin(self, at_most_s: float) -> None:
        self._executor.spin_once(at_most_s)

    def subscribe(self, message_class: Any, topic: str, qos: Any) -> "Inbox":
        subscription = self._reader.create_subscription(message_class, topic, lambda _: None, qos)
        return Inbox(self._reader, subscription, qos.depth)

    def close(self) -> None:
        self._reader.destroy_node()
        self.ros.destroy_node()


class Inbox:
    def __init__(self, reader: Any, subscription: Any, depth: int) -> None:
        self._reader, self._subscription, self._depth = reader, subscription, depth

    def take(self) -> list[tuple[Any, float]]:
        """The messages since the last call, each with when it was sent, by its sender's clock."""
        messages: list[tuple[Any, float]] = []
        handle, kind = self._subscription.handle, self._subscription.msg_type
        with handle:  # As the executor does it. A flood must not keep us here.
            while len(messages) < self._depth and (got := handle.take_message(kind, False)):
                messages.append((got[0], got[1]["source_timestamp"] / 1e9))
        return messages

    def close(self) -> None:
        self._reader.destroy_subscription(self._subscription)


@contextmanager
def joined() -> Iterator[Node]:
    """Raises `Refusal` if ROS does not start."""
    context = rclpy.Context()
    try:
        rclpy.init(args=ARGUMENTS, context=context, signal_handler_options=SignalHandlerOptions.NO)
        node = Node(context)
    except RuntimeError as error:
        raise Refusal(
            f"ROS could not start: {error}. Check ROS_DOMAIN_ID, ROS_HOME and RMW_IMPLEMENTATION."
        ) from None
    try:
        yield node
    finally:
        node.close()
        context.shutdown()
