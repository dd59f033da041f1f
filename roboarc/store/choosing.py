"""Chooses which store a host has, if any."""

from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from roboarc.arbiter import Arbiter
from roboarc.event_log import EventLog
from roboarc.robot.profile import Profile
from roboarc.store.options import RobotName, StoreOptions
from roboarc.support.clock import is_virtual
from roboarc.support.tasks import sheltered

if TYPE_CHECKING:
    from roboarc.store.store import Store


def store_for(
    profile: Profile, settings: Any, options: StoreOptions, log: EventLog, arbiter: Arbiter
) -> AbstractAsyncContextManager["Store | None"]:
    robot = _robot_of(profile, settings)
    if (path := options.path or (robot.default_store if robot else None)) is None:
        return nullcontext()
    from roboarc.store.store import open_store  # Only a store pays for importing SQLite.

    return sheltered(open_store(path, robot, options, log, arbiter, profile, settings))


def _robot_of(profile: Profile, settings: Any) -> RobotName | None:
    """The robot that the host would drive, or None if that ends with the process."""
    if is_virtual():
        return None
    name = profile.robot_name(settings) if profile.robot_name else None
    if profile.simulated and not name:
        return None
    original = next(iter(profile.extends), profile.id)  # With more on it, it is the same robot.
    return RobotName(original, name or None)
