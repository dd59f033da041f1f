"""Chooses which store a host has, if any."""

from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from roboarc.arbiter import Arbiter
from roboarc.event_log import EventLog
from roboarc.robot.profile import Profile
from roboarc.shelter import sheltered
from roboarc.store.options import StoreOptions, default_store

if TYPE_CHECKING:
    from roboarc.store.store import Store


def store_for(
    profile: Profile, settings: Any, options: StoreOptions, log: EventLog, arbiter: Arbiter
) -> AbstractAsyncContextManager["Store | None"]:
    robot = profile.robot_name(settings) if profile.robot_name else None
    original = next(
        iter(profile.extends), profile.id
    )  # With something added, it is the same robot.
    robots_store = default_store(original, robot) if robot else None
    if (path := options.path or robots_store) is None:
        return nullcontext()
    from roboarc.store.opening import open_store  # Only a store pays for importing SQLite.

    return sheltered(open_store(path, robots_store, options, log, arbiter, profile, settings))
