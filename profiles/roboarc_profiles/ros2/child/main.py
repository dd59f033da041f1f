"""Does what the host's first line asks."""

import signal
import sys

from .line import Line
from .messages import Refusal, describe_all


def main() -> None:
    # A signal to the whole service must not take away the only means to stop the robot.
    # systemd's watchdog sends SIGABRT.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGABRT):
        signal.signal(number, signal.SIG_IGN)
    line = Line()
    if (request := line.receive()) is None:
        return
    try:
        _require_rclpy()
        types = describe_all(request.get("types", ()))
        if request["op"] == "describe":
            line.send(event="described", types=types)
            return
        from .node import joined

        with joined() as node:
            if request["op"] == "survey":
                from .graph import survey

                line.send(event="surveyed", **survey(node, request["seconds"]))
            else:
                from .loop import Loop
                from .robot import Robot

                robot = Robot(node, request, line.send)
                line.send(event="opened", types=types)
                # The host first checks its settings against the types.
                if line.receive() is not None:
                    Loop(robot, line.receive).run()
    except Refusal as refusal:
        line.send(event="refused", message=str(refusal))


def _require_rclpy() -> None:
    try:
        import rclpy.node  # noqa: F401
    except ImportError as error:
        raise Refusal(
            f"{sys.executable} cannot import rclpy ({error}). Source your ROS installation's"
            " setup.bash first, and set `python` to the Python that it was built for."
        ) from None
