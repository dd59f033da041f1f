"""`ros2`: any ROS 2 robot's actions, services and topics, as a settings file names them."""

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
