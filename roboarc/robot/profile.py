"""A profile has two halves: capabilities, which need no robot, and a context that opens one."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import force_setattr, replace

from roboarc.contracts.layout import FloorPlan
from roboarc.contracts.manifest import CapabilityRef, Manifest, ProfileInfo
from roboarc.contracts.senses import BODY_SENSES, Interlock, Sense
from roboarc.robot.body import Body
from roboarc.robot.capability import Capability
from roboarc.robot.handlers import Handler
from roboarc.robot.scene import Scene
from roboarc.sensing.checks import check_declarations, check_interlocks


class NoSettings(Struct, forbid_unknown_fields=True):
    """The settings of a profile that has none."""


def _ignore(*args: Any, **readings: Any) -> None:
    """For a `Site` that a profile's own tests make, with no host behind it."""


class Site(Struct, frozen=True, kw_only=True):
    """What a profile is given when it opens its robot."""

    settings: Any
    virtual_time: bool  # If so, use no thread and no socket: the clock would jump past them.
    notify: Callable[[str], None]  # One line for the operator.
    say: Handler  # Speaks the argument `text`, for a capability of the profile's own.
    sense: Callable[..., None] = _ignore
    """Reports readings, as in `sense(battery=81.5)`; None makes a sense unknown. So does a bad
    one, which raises `RoboArcError` once the others are taken. Any thread may call it."""
    stop_all: Callable[[str], None] = _ignore
    """Does a stop-all, which shows this reason until a person resumes. Any thread may call it."""


class Robot(Struct, frozen=True):
    """An open robot: a handler for each of the profile's capabilities."""

    handlers: Mapping[Capability, Handler]
    body: Body | None = None
    scene: Scene | None = None
    floor_plan: FloorPlan | None = None


class Profile(Struct, frozen=True, kw_only=True, eq=False, dict=True):
    """A kind of robot. `open(site)` connects to one, and yields a `Robot` with a handler for each
    of `capabilities`. All else must work with no robot. Raises `ValueError` for a bad
    declaration.
    """

    id: str
    title: str
    adapter: str
    capabilities: Sequence[Capability]
    open: Callable[[Site], AbstractAsyncContextManager[Robot]]
    settings: type[Struct] = NoSettings
    virtual_time: bool = False  # Whether it can run without threads and sockets.
    has_body: bool = False
    senses: Mapping[str, Sense] = {}
    interlocks: Sequence[Interlock] = ()
    rest_sensors: Mapping[str, str] = {}
    """By resource, a boolean sense that is true while that part is measured to move, whoever
    commands it. A stop-all is confirmed only by a false reading that comes after it."""
    motionless: Sequence[str] = ()
    """The resources that have no moving part, such as a balance or a lamp. A stop-all need not
    see them at rest."""
    robot_name: Callable[[Any], str | None] | None = None
    """Given the settings, names the robot that they reach, as by its address. Each name has its
    own store, and one host on a machine. Without a name, the profile's id names the robot."""
    simulated: bool = False
    """True if nothing real moves, and the robot ends with the process. It then has no store by
    default, and any number of hosts, unless `robot_name` names a simulator that runs elsewhere."""
    derive: Callable[[Any], "Profile"] | None = None
    """For a profile whose capabilities and senses depend on its settings: `derive(settings)` gives
    the profile that is used instead, with the same id. It is called once, before validation, so it
    must not reach the robot. It raises `RoboArcError` for settings that it cannot use."""
    extends: Sequence[str] = ()
    """The profiles whose workflows it also runs, the original first. `extend_profile` sets it."""

    def __post_init__(self) -> None:
        msgspec.convert(msgspec.to_builtins(self.info()), ProfileInfo)
        if len(self._by_ref) < len(self.capabilities):
            raise ValueError(f"profile {self.id!r} lists a capability twice")
        check_declarations(self.senses, has_body=self.has_body)
        force_setattr(self, "interlocks", msgspec.convert(self.interlocks, list[Interlock]))
        check_interlocks(self.interlocks, self.all_senses)
        for resource, name in self.rest_sensors.items():
            if name not in self.senses or self.senses[name].spec.type != "boolean":
                raise ValueError(f"the rest sensor of {resource!r} must be a boolean sense")
            if self.senses[name].max_age_ms is None:  # Or a dead one would show rest for ever.
                raise ValueError(f"the rest sensor of {resource!r} must have a `max_age_ms`")

    @cached_property
    def all_senses(self) -> Mapping[str, Sense]:
        """Its own, after the ten that come with a body."""
        return {**BODY_SENSES, **self.senses} if self.has_body else self.senses

    @property
    def manifests(self) -> list[Manifest]:
        """Those of its capabilities, in order."""
        return [capability.manifest for capability in self.capabilities]

    def info(self) -> ProfileInfo:
        """What `GET /profile` says of it."""
        refs = [manifest.ref for manifest in self.manifests]
        return ProfileInfo(id=self.id, title=self.title, adapter=self.adapter, capabilities=refs)

    @cached_property
    def _by_ref(self) -> dict[CapabilityRef, Capability]:
        return {capability.manifest.ref: capability for capability in self.capabilities}

    def find(self, ref: CapabilityRef) -> Capability | None:
        """The capability with this id and version, or None."""
        return self._by_ref.get(ref)

    def capability(self, ref: CapabilityRef) -> Capability:
        """For a reference that has passed validation."""
        return self._by_ref[ref]


def derived(profile: Profile, settings: Any) -> Profile:
    """The profile as these settings make it: itself, unless it has `derive`."""
    return profile if profile.derive is None else replace(profile.derive(settings), derive=None)
