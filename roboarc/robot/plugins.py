"""Finds profiles among the installed packages, and reads their settings."""

from importlib.metadata import entry_points
from os import PathLike
from typing import Any

import msgspec

from roboarc.contracts.text import did_you_mean
from roboarc.errors import RoboArcError
from roboarc.files import read_toml
from roboarc.robot.profile import Profile

GROUP = "roboarc.profiles"


def profile_ids() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def load_profile(profile_id: str) -> Profile:
    installed = entry_points(group=GROUP)
    if profile_id not in installed.names:
        raise RoboArcError(
            f"no profile {profile_id!r} is installed.{did_you_mean(profile_id, installed.names)}"
            f" Installed: {', '.join(sorted(installed.names))}."
        )
    try:
        profile = installed[profile_id].load()
    except Exception as error:  # Another package's fault must not look like a crash of ours.
        raise RoboArcError(f"profile {profile_id!r} failed to load: {error!r}") from error
    if not isinstance(profile, Profile) or profile.id != profile_id:
        raise RoboArcError(f"the entry point {profile_id!r} is not a Profile with that id")
    return profile


def load_settings(profile: Profile, path: str | PathLike[str] | None) -> Any:
    """The profile's settings from a TOML file, or its defaults."""
    table = {} if path is None else read_toml(path)
    place = f"profile {profile.id!r} needs --profile-config FILE" if path is None else path
    known = profile.settings.__struct_encode_fields__
    for key in table.keys() - set(known):
        raise RoboArcError(
            f"{place}: profile {profile.id!r} has no setting {key!r}.{did_you_mean(key, known)}"
        )
    try:
        return msgspec.convert(table, profile.settings)
    except msgspec.ValidationError as error:
        raise RoboArcError(f"{place}: {error}") from None
