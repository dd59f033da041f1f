"""The start of the child, and its socket to the host."""

import json
import signal
import socket
import sys
from contextlib import suppress
from typing import Any

from .messages import Refusal, describe_all


def main() -> None:
    """Do what the host's first message asks.

    The modules that need rclpy are imported late, so that a missing rclpy is reported to the host.
    """
    # A signal to the whole service must not take away the only means to stop the robot.
    # systemd's watchdog sends SIGABRT.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGABRT):
        signal.signal(number, signal.SIG_IGN)
    host = HostSocket()
    if (request := host.receive()) is None:
        return
    try:
        _require_rclpy()
        types = describe_all(request.get("types", ()))
        if request["op"] == "describe":
            host.send(event="described", types=types)
            return
        from .node import open_node, survey

        with open_node() as node:
            if request["op"] == "survey":
                host.send(event="surveyed", **survey(node, request["seconds"]))
            else:
                from .loop import Loop
                from .robot import Robot

                robot = Robot(node, request, host.send)
                host.send(event="opened", types=types)
                # The host first checks its settings against the types.
                if host.receive() is not None:
                    Loop(robot, host.receive).run()
    except Refusal as refusal:
        host.send(event="refused", message=str(refusal))


def _require_rclpy() -> None:
    try:
        import rclpy.node  # noqa: F401
    except ImportError as error:
        raise Refusal(
            f"{sys.executable} cannot import rclpy ({error}). Source your ROS installation's"
            " setup.bash first, and set `python` to the Python that it was built for."
        ) from None


class HostSocket:
    """The socket to the host, which is the child's stdin. Each line is one JSON object."""

    def __init__(self) -> None:
        self._socket = socket.socket(fileno=0)
        self._lines = self._socket.makefile("rb")

    def receive(self) -> dict[str, Any] | None:
        """Wait for the host's next message. Return None if the host has closed or died."""
        try:
            request: dict[str, Any] = json.loads(self._lines.readline())
        except (OSError, ValueError):
            return None
        return request

    def send(self, **message: Any) -> None:
        with suppress(OSError):  # The host is gone, and its goals are still to be cancelled.
            self._socket.sendall(json.dumps(message).encode() + b"\n")
