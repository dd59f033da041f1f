"""Finds profiles among the installed packages, reads their settings, and extends them."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from importlib.metadata import entry_points
from os import PathLike
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from roboarc.contracts.base import Contract, Scalar, TimeoutMs, Title
from roboarc.contracts.decoding import Misfit, convert
from roboarc.contracts.manifest import ValueSpec
from roboarc.contracts.notify import Notify
from roboarc.contracts.senses import Interlock, OutsideSense, Sense
from roboarc.contracts.text import did_you_mean, quote
from roboarc.errors import RoboArcError
from roboarc.robot.profile import Capability, NoSettings, Profile, Robot, Site, derived
from roboarc.support.files import read_toml

_GROUP = "roboarc.profiles"
_HOST_KEYS = ("senses", "interlocks", "display_name", "notify", "http")
"""What a settings file may add to any profile.

- `display_name`: What people call this one robot. Screens, alerts and metrics use it in place of
  the profile's name. Write it above the first table.
- `senses`: Senses that another process reports.
- `interlocks`: Conditions that must hold for the robot to move.
- `http`: Steps that send an HTTP request.
- `notify`: Whom to tell when the robot needs a person.
"""

_Table = TypeVar("_Table")


def profile_ids() -> list[str]:
    """Return the ids of the installed profiles, without importing any."""
    return sorted(entry_points(group=_GROUP).names)


def load_profile(profile_id: str) -> Profile:
    """Import an installed profile. Raises `RoboArcError` if it is missing or broken."""
    installed = entry_points(group=_GROUP)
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
    """Read a TOML settings file, and return the profile that it makes and the settings.

    Without a path, the settings have their defaults. Raises `RoboArcError`.
    """
    table = {} if path is None else read_toml(path)
    where = f"profile {profile.id!r} needs --profile-config FILE" if path is None else path
    return _configured(profile, table, where)


def with_settings(profile: Profile, given: Any) -> tuple[Profile, Any]:
    """Do as `load_config` does, with the settings that a program gives.

    `given` is of the profile's settings type, or a dict as a file would give, or None.
    """
    if given is None:
        return load_config(profile, None)
    if isinstance(given, Mapping) and (
        # A profile that declares no settings is handed whatever is not meant for the host.
        profile.settings is not NoSettings
        or any(key in _HOST_KEYS or did_you_mean(str(key), _HOST_KEYS) for key in given)
    ):
        return _configured(profile, dict(given), "settings")
    return derived(profile, given), given


def _configured(profile: Profile, table: dict[str, Any], where: object) -> tuple[Profile, Any]:
    known = profile.settings.__struct_encode_fields__
    # A profile's own setting comes before a host's key of the same name.
    ours = {key: table.pop(key) for key in _HOST_KEYS if key in table and key not in known}
    for key in table.keys() - set(known):
        hint = did_you_mean(key, [*known, *_HOST_KEYS])
        if not hint and where != "settings":
            hint = " If the file is for another robot, name that with --profile."
        raise RoboArcError(f"{where}: profile {profile.id!r} has no setting {key!r}.{hint}")
    try:
        settings = convert(table, profile.settings)
        profile = _with_people(_with_sensing(derived(profile, settings), ours), ours)
        if "http" in ours:
            from roboarc.robot.http_steps import with_http_steps  # Only these pay for httpx.

            profile = with_http_steps(profile, ours["http"])
    except (ValueError, RoboArcError) as error:
        # In TOML, a key below a table's heading belongs to that table.
        is_astray = any(f" {key}: unknown key" in str(error) for key in ("display_name", *known))
        hint = " Move it above the first table." if is_astray else ""
        raise RoboArcError(f"{where}: {error}{hint}") from None
    return profile, settings


class _SenseTable(Contract):
    """A sense that another process reports, by `POST /senses` or by `roboarc sense`."""

    type: Literal["number", "integer", "boolean", "string", "map_location", "duration_ms"]
    """The type of its readings."""
    max_age_ms: TimeoutMs
    """The sense is unknown once its last reading is older than this."""
    description: str | None = None
    """What it measures, for people."""
    enum: list[Scalar] | None = None
    """The only readings that are valid. A reading that is not valid makes the sense unknown."""
    minimum: float | None = None
    """The lowest number that is valid."""
    maximum: float | None = None
    """The highest number that is valid."""


def _with_sensing(profile: Profile, tables: dict[str, Any]) -> Profile:
    """Add a settings file's senses and interlocks. Raises `ValueError`, which names the table."""
    if not tables:
        return profile
    senses, interlocks = tables.get("senses", {}), tables.get("interlocks", [])
    if not isinstance(senses, dict):
        raise ValueError("write each sense under [senses.NAME], with one pair of brackets.")
    if not isinstance(interlocks, list):
        raise ValueError("write each interlock under [[interlocks]], with two pairs of brackets.")
    outside = {name: _read_sense(name, table) for name, table in senses.items()}
    for name in outside.keys() & profile.rest_sensors.values():
        raise ValueError(f"the sense {name!r} is the robot's own rest sensor. Rename yours.")
    added = [
        _read(table, Interlock, f"[[interlocks]] number {number}")
        for number, table in enumerate(interlocks, 1)
    ]
    return replace(
        profile, senses={**profile.senses, **outside}, interlocks=[*profile.interlocks, *added]
    )


def _with_people(profile: Profile, tables: dict[str, Any]) -> Profile:
    """Add a settings file's `display_name` and `[[notify]]`. Raises `ValueError`."""
    if "display_name" in tables:
        name = _read(tables["display_name"], Title, "display_name")
        profile = replace(profile, display_name=name)
    written = tables.get("notify", [])
    # Checked here, since a decoding error would quote a URL, which can hold a secret.
    if not isinstance(written, list) or any(isinstance(each, str) for each in written):
        raise ValueError("write each notification under [[notify]], with two pairs of brackets.")
    notify = [_read(each, Notify, f"[[notify]] number {n}") for n, each in enumerate(written, 1)]
    return replace(profile, notify=[*profile.notify, *notify]) if notify else profile


def _read_sense(name: str, table: Any) -> OutsideSense:
    where = f"the sense {quote(name)}"
    spec = msgspec.structs.asdict(_read(table, _SenseTable, where))
    max_age_ms = spec.pop("max_age_ms")
    return OutsideSense(_read(spec, ValueSpec, where), max_age_ms)


def _read(table: Any, shape: type[_Table], where: str) -> _Table:
    try:
        return convert(table, shape)
    except Misfit as error:
        raise ValueError(f"{where}: {error}") from None


# Extending a profile

_Opener = Callable[[Site], AbstractAsyncContextManager[Robot]]


def extend_profile(
    base: Profile | str,
    *,
    id: str,
    title: str,
    open: _Opener,
    capabilities: Sequence[Capability] = (),
    senses: Mapping[str, Sense] | None = None,
    interlocks: Sequence[Interlock] = (),
    motionless: Sequence[str] = (),
    settings: type[Struct] | None = None,
    virtual_time: bool = False,
    simulated: bool = False,
) -> Profile:
    """Return a profile with all that `base` has, and these capabilities, senses and interlocks.

    It also runs the workflows written for `base`. `open` is called after the base's. It opens only
    what is added, and yields a `Robot` with the new handlers. `settings` must be a subclass of the
    base's. `virtual_time` and `simulated` describe what is added, and count only if the base has
    them too. Raises `ValueError` for a capability or a sense that the base has already.
    """
    original = load_profile(base) if isinstance(base, str) else base
    if settings and not issubclass(settings, original.settings):
        raise ValueError(f"the settings of {id!r} must be a subclass of those of {original.id!r}")

    def extended(profile: Profile) -> Profile:
        for name in profile.senses.keys() & (senses or {}):
            raise ValueError(f"profile {profile.id!r} has the sense {name!r} already")
        return replace(
            profile,
            id=id,
            title=title,
            extends=(*profile.extends, profile.id),
            open=partial(_open_both, profile.open, open),
            capabilities=[*profile.capabilities, *capabilities],
            senses={**profile.senses, **(senses or {})},
            interlocks=[*profile.interlocks, *interlocks],
            motionless=[*profile.motionless, *motionless],
            settings=settings or profile.settings,
            virtual_time=profile.virtual_time and virtual_time,
            simulated=profile.simulated and simulated,
            derive=(lambda given: extended(derived(profile, given))) if profile.derive else None,
        )

    return extended(original)


def require_virtual_time(profile: Profile) -> None:
    """Raise a `RoboArcError` that names the cause, unless the profile can run in virtual time."""
    if profile.virtual_time:
        return
    if profile.extends:
        raise RoboArcError(
            f"profile {profile.id!r} cannot run in virtual time. It can only if"
            f" {profile.extends[0]!r} can, and each `extend_profile` says `virtual_time=True`. Add"
            " that if its own `open` and handlers use no thread and no socket. Otherwise use"
            " `roboarc rehearse`."
        )
    raise RoboArcError(
        f"profile {profile.id!r} needs a connection, so it cannot run in virtual time."
        " Use `roboarc run`, or `roboarc rehearse`, which connects to nothing."
    )


@asynccontextmanager
async def _open_both(open_base: _Opener, open_added: _Opener, site: Site) -> AsyncIterator[Robot]:
    async with open_base(site) as base, open_added(site) as added:
        yield replace(base, handlers={**base.handlers, **added.handlers})
