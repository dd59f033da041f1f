"""`ros2`: any ROS 2 robot's actions, services and topics, as a settings file names them.

A failure that the server's result does not explain has one of these reasons:

- `aborted`: The server aborted the goal. `details.result` has its result.
- `unsuccessful`: The result's `success` field said no. `details.result` has the result.
- `preempted`: The server cancelled the goal, and RoboArc had not asked for that.
- `interrupted`: RoboArc cancelled the goal for a cause such as a silent rest sensor, and saw rest
  at once.
- `not_arrived`: A navigator of Nav2 said SUCCEEDED in the middle of its route.
- `unusable_result`: An output was NaN, infinite, or a list of over 10,000 items.
- `rejected`: The server refused the goal. An inactive Nav2 does so, as does a trajectory controller
  that cannot use the goal.
- `invalid_goal`: The arguments make no valid goal, as with a quaternion whose length is not 1.
  Nothing was sent.
- `server_absent`: The server was not found. Nothing was sent.
- `sensor_silent`: A rest sensor was silent. Nothing was sent.
- `ros_unavailable`: The process that holds rclpy was not running. Nothing was sent.

It reads this environment variable:

- `ROS_DOMAIN_ID`: The ROS domain of a `ros2` robot. Each domain has a store of its own.
"""

import os
from contextlib import AbstractAsyncContextManager

from msgspec.structs import replace

from roboarc import Profile, RoboArcError, Robot, Site

from .settings import Settings


def _derive(settings: Settings) -> Profile:
    """Return the profile with the capabilities and senses that these settings give it."""
    from .plan import Plan

    plan = Plan(settings, _robot_name(settings))

    def open_planned(site: Site) -> AbstractAsyncContextManager[Robot]:
        from .robot import open_robot

        return open_robot(plan, site)

    return replace(
        PROFILE,
        capabilities=plan.capabilities,
        senses=plan.senses,
        rest_sensors=plan.rest_sensors,
        open=open_planned,
    )


def _robot_name(settings: Settings) -> str:
    """Name the robot by its domain and its `robot` setting.

    The servers are no part of the name, or an edit to the settings would lose the quarantines.
    """
    domain = f"domain-{os.environ.get('ROS_DOMAIN_ID') or 0}"
    return f"{domain}-{settings.robot}" if settings.robot else domain


def _open(site: Site) -> AbstractAsyncContextManager[Robot]:
    raise RoboArcError("profile 'ros2' opens only as its settings derive it")


PROFILE = Profile(
    id="ros2",
    title="ROS 2",
    adapter="rclpy",
    capabilities=[],
    open=_open,
    settings=Settings,
    robot_name=_robot_name,
    derive=_derive,
)
