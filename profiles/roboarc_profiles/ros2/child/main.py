"""Does what the host's first line asks."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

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
        with _node() as (node, executor):
            if request["op"] == "survey":
                from .graph import survey

                line.send(event="surveyed", **survey(node, executor, request["seconds"]))
            else:
                from .robot import Robot

                Robot(node, request, line).serve(executor, types)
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


@contextmanager
def _node() -> Iterator[tuple[Any, Any]]:
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    context = rclpy.Context()
    # With no log file it needs no home, which a service's user may lack.
    arguments = ["--ros-args", "--disable-external-lib-logs"]
    try:
        rclpy.init(args=arguments, context=context, signal_handler_options=SignalHandlerOptions.NO)
        node = rclpy.create_node(
            f"roboarc_{os.getpid()}",
            context=context,
            enable_rosout=False,
            start_parameter_services=False,
        )
    except RuntimeError as error:
        raise Refusal(
            f"ROS could not start: {error}. Check ROS_DOMAIN_ID, ROS_HOME and RMW_IMPLEMENTATION."
        ) from None
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    try:
        yield node, executor
    finally:
        node.destroy_node()
        context.shutdown()
