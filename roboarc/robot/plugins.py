"""Finds profiles among the installed packages, and reads their settings."""

from collections.abc import Mapping
from importlib.metadata import entry_points
from os import PathLike
from typing import Any

from roboarc.contracts.text import did_you_mean
from roboarc.errors import RoboArcError
from roboarc.files import read_toml
from roboarc.robot.profile import NoSettings, Profile, derived
from roboarc.robot.sensing_config import with_sensing
from roboarc.robot.tables import convert_tables

GROUP = "roboarc.profiles"
_HOST_KEYS = ("senses", "interlocks")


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


def load_config(profile: Profile, path: str | PathLike[str] | None) -> tuple[Profile, Any]:
    """The profile as a TOML file makes it, and its settings or their defaults."""
    table = {} if path is None else read_toml(path)
    place = f"profile {profile.id!r} needs --profile-config FILE" if path is None else path
    return _configured(profile, table, place)


def with_settings(profile: Profile, given: Any) -> tuple[Profile, Any]:
    """`load_config`, for what a program gives: the profile's own type, a file's table, or None."""
    if given is None:
        return load_config(profile, None)
    if isinstance(given, Mapping) and (
        # A profile that declares no settings is handed whatever is not meant for the host.
        profile.settings is not NoSettings
        or any(key in _HOST_KEYS or did_you_mean(str(key), _HOST_KEYS) for key in given)
    ):
        return _configured(profile, dict(given), "settings")
    return derived(profile, given), given


def _configured(profile: Profile, table: dict[str, Any], place: object) -> tuple[Profile, Any]:
    known = profile.settings.__struct_encode_fields__
    # A profile that has a setting by one of these names keeps it.
    ours = {key: table.pop(key) for key in _HOST_KEYS if key in table and key not in known}
    for key in table.keys() - set(known):
        hint = did_you_mean(key, [*known, *_HOST_KEYS])
        raise RoboArcError(f"{place}: profile {profile.id!r} has no setting {key!r}.{hint}")
    try:
        settings = convert_tables(table, profile.settings)
        return with_sensing(derived(profile, settings), ours), settings
    except (ValueError, RoboArcError) as error:
        raise RoboArcError(f"{place}: {error}") from None
