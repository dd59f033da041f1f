"""A store's options, a robot's default store, and the commands that name a store.

Nothing here imports SQLite.
"""

import shlex
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from roboarc.robot.profile import Profile
from roboarc.support.clock import is_virtual
from roboarc.support.files import state_home


class StoreOptions(Struct, frozen=True, kw_only=True):
    """Which store a host has, and how it uses it."""

    path: Path | None = None  # Without one: the robot's default store, unless it is simulated.
    keep_days: int | None = None  # Without one: nothing is deleted.
    url: str | None = None  # Where this host listens, to tell a second one.


class RobotName(Struct, frozen=True):
    """The name that tells one robot from the others that this machine may drive."""

    profile_id: str
    name: str | None  # None if the profile's id alone names it.

    @property
    def stem(self) -> str:
        """The name as part of a file's name. Stores are found by it, so it can never change."""
        name = quote(self.name or "", safe="")
        if len(name) > 100:
            name = sha256(name.encode()).hexdigest()
        return quote(self.profile_id, safe="") + (f"-{name}" if name else "")

    @property
    def default_store(self) -> Path:
        return state_home() / "roboarc" / "stores" / f"{self.stem}.db"


def robot_of(profile: Profile, settings: Any) -> RobotName | None:
    """Return the name of the robot that a host would drive.

    Return None for a simulated robot that ends with the process.
    """
    if is_virtual():
        return None
    name = profile.robot_name(settings) if profile.robot_name else None
    if profile.simulated and not name:
        return None
    original = next(iter(profile.extends), profile.id)  # An extension drives the same robot.
    return RobotName(original, name or None)


def how_to_release(resource: str, store: Path) -> str:
    """Return the message that says how to lift a quarantine while no host runs."""
    return f"once you have seen it at rest: roboarc release {resource} {_flag(store)}"


def how_to_resume(store: Path) -> str:
    """Return the message that says how to lift the latch while no host runs."""
    return f"to lift the stop-all: roboarc resume {_flag(store)}"


def _flag(store: Path) -> str:
    return f"--store {shlex.quote(str(store.absolute()))}"
