"""What a profile declares, and what it gives the host once its robot is open.

To write a profile, read in this order:

1. `Profile` lists a robot's capabilities and senses. None of that needs the robot.
2. A `Capability` is one thing that the robot can do. Its `Manifest` is in `contracts/manifest.py`.
3. `Profile.open` is given a `Site`, connects, and yields a `Robot` with a handler per capability.
4. `handlers.py` says what a handler must do. `blocking.py` makes one from calls that block.
5. `plugins.py` finds an installed profile and reads its settings.
6. `http_tables.py` and `http_steps.py` add the HTTP steps of a settings file to any profile.

`Body` and `Scene` are optional. docs/robots/profiles.md has a whole example.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence, Set
from contextlib import AbstractAsyncContextManager
from functools import cached_property
from typing import Any, Protocol

import msgspec
from msgspec import Struct
from msgspec.structs import force_setattr, replace

from roboarc.contracts.api import FloorPlan
from roboarc.contracts.behavior import CHANNELS, Channel, Pose
from roboarc.contracts.manifest import CapabilityRef, Manifest, ProfileInfo
from roboarc.contracts.notify import Notify
from roboarc.contracts.senses import BODY_SENSES, Interlock, Sense, SenseReport
from roboarc.robot.handlers import Handler
from roboarc.senses.checks import check_declarations, check_interlocks

Claims = Mapping[str, Sequence[str] | Mapping[Any, Sequence[str]]]
Check = Callable[[Mapping[str, Any], Any], Mapping[str, str]]


class NoSettings(Struct, forbid_unknown_fields=True):
    """The settings of a profile that has none."""


class Profile(Struct, frozen=True, kw_only=True, eq=False, dict=True):
    """A kind of robot: what it can do and sense, and how to connect to one.

    `open(site)` connects, and yields a `Robot` with a handler for each of `capabilities`. All else
    must work with no robot. Raises `ValueError` for a bad declaration.
    """

    id: str
    title: str
    adapter: str
    capabilities: Sequence[Capability]
    open: Callable[[Site], AbstractAsyncContextManager[Robot]]
    settings: type[Struct] = NoSettings
    """The msgspec type that a settings file is read as."""
    virtual_time: bool = False
    """Whether the robot can be opened without threads and sockets, as `simulate` needs."""
    has_body: bool = False
    """Whether the `Robot` has a `Body`, which brings the behavior engine."""
    senses: Mapping[str, Sense] = {}
    interlocks: Sequence[Interlock] = ()
    rest_sensors: Mapping[str, str] = {}
    """By resource, a boolean sense that is true while that part is measured to move, whoever
    commands it. A stop-all is confirmed only by a false reading that comes after it."""
    motionless: Sequence[str] = ()
    """The resources that have no moving part, such as a balance or a lamp. A stop-all need not
    see them at rest."""
    robot_name: Callable[[Any], str | None] | None = None
    """A function from the settings to the name of the robot that they reach, such as its address.
    Each name has its own store, and one host on a machine. The default is the profile's id."""
    simulated: bool = False
    """True if nothing real moves, and the robot ends with the process. It then has no store by
    default, and any number of hosts, unless `robot_name` names a simulator that runs elsewhere."""
    derive: Callable[[Any], Profile] | None = None
    """For a profile whose capabilities and senses depend on its settings: `derive(settings)` gives
    the profile that is used instead, with the same id. It is called once, before validation, so it
    must not reach the robot. It raises `RoboArcError` for settings that it cannot use."""
    extends: Sequence[str] = ()
    """The profiles whose workflows it also runs, the original first. Set by `extend_profile`."""
    display_name: str | None = None
    """What people call this one robot. A settings file sets it."""
    notify: Sequence[Notify] = ()
    """Whom to tell when the robot needs a person. A settings file sets it."""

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
            if self.senses[name].max_age_ms is None:  # A dead sensor would show rest for ever.
                raise ValueError(f"the rest sensor of {resource!r} must have a `max_age_ms`")

    @cached_property
    def all_senses(self) -> Mapping[str, Sense]:
        """The ten senses that come with a body, if it has one, and then the profile's own."""
        return {**BODY_SENSES, **self.senses} if self.has_body else self.senses

    @property
    def manifests(self) -> list[Manifest]:
        """The manifests of the capabilities, in order."""
        return [capability.manifest for capability in self.capabilities]

    def info(self) -> ProfileInfo:
        """Return what `GET /profile` says of this profile."""
        refs = [manifest.ref for manifest in self.manifests]
        return ProfileInfo(id=self.id, title=self.title, adapter=self.adapter, capabilities=refs)

    @cached_property
    def _by_ref(self) -> dict[CapabilityRef, Capability]:
        return {capability.manifest.ref: capability for capability in self.capabilities}

    def find(self, ref: CapabilityRef) -> Capability | None:
        """Return the capability with this id and version, or None."""
        return self._by_ref.get(ref)

    def capability(self, ref: CapabilityRef) -> Capability:
        """Return the capability of a step that has passed validation. Raises `KeyError`."""
        return self._by_ref[ref]


def derived(profile: Profile, settings: Any) -> Profile:
    """Return the profile that these settings make: `profile` itself, unless it has `derive`."""
    return profile if profile.derive is None else replace(profile.derive(settings), derive=None)


class Capability:
    """One thing that a robot can do: its manifest, and what a manifest cannot say.

    `claims` adds resources by argument: `{"yaw": ["head"]}` when that argument is given, or
    `{"side": {"left": ["left_arm"], "right": ["right_arm"]}}` by its value. It is data, not a
    function, so that validation can tell all that a bound argument could claim.

    `check(args, settings)` returns a problem for each argument that does not suit the profile's
    settings. `refine(args)` returns the manifest with the inputs and outputs that go with these
    literal arguments.

    `stops` marks a capability that stops its resources instead of owning them. `resumable` marks
    one that a pause may stop and call again, which suits a drive to a place but not a dose.

    `caveat` says what is not known about how it stops. Validation gives that as a warning, and
    screens then call a stop "reported", not "confirmed". A stop capability that has a caveat lifts
    no quarantine.

    `may_move=False` marks one that has no resource and moves no part of the robot, such as a
    look-up. Neither its unconfirmed end nor a crash then puts the robot in quarantine.
    """

    def __init__(
        self,
        manifest: Manifest,
        *,
        claims: Claims | None = None,
        check: Check | None = None,
        refine: Callable[[Mapping[str, Any]], Manifest] | None = None,
        stops: bool = False,
        resumable: bool = False,
        caveat: str | None = None,
        may_move: bool = True,
    ) -> None:
        # msgspec checks constraints only when it decodes, so encode the manifest and decode it.
        self.manifest = msgspec.convert(msgspec.to_builtins(manifest), Manifest)
        self.claims = claims or {}
        self.check = check
        self.stops = stops
        self.resumable = resumable
        self.caveat = caveat
        self.may_move = may_move
        self._refine = refine
        if unknown := self.claims.keys() - manifest.inputs.keys():
            raise ValueError(f"{manifest.ref} has claims for unknown inputs: {sorted(unknown)}")
        if self.all_resources and not may_move:
            raise ValueError(f"{manifest.ref} has resources, so it cannot say may_move=False")

    def __repr__(self) -> str:
        return f"<Capability {self.manifest.ref}>"

    def manifest_for(self, args: Mapping[str, Any]) -> Manifest:
        """Return the manifest, as `refine` makes it for these literal arguments."""
        return self.manifest if self._refine is None else self._refine(args)

    def resources(self, args: Mapping[str, Any], unknown: Collection[str] = ()) -> Sequence[str]:
        """Return the resources that a call with these arguments needs.

        An argument in `unknown` counts for all that it could claim.
        """
        if not self.claims:
            return self.manifest.resources
        names = list(self.manifest.resources)
        for argument, claimed in self.claims.items():
            if argument not in args and argument not in unknown:
                continue
            if not isinstance(claimed, Mapping):
                names += claimed
            elif argument in unknown:
                names += [name for group in claimed.values() for name in group]
            else:
                names += claimed.get(args[argument], ())
        return list(dict.fromkeys(names))

    @property
    def all_resources(self) -> Sequence[str]:
        """Every resource that the capability could hold, whatever its arguments."""
        return self.resources({}, unknown=self.claims)


# Opening the robot


def _ignore(*args: Any, **readings: Any) -> None:
    """Do nothing. This is the default for a `Site` that a profile's tests make without a host."""


class Site(Struct, frozen=True, kw_only=True):
    """What a profile is given when it opens its robot."""

    settings: Any
    virtual_time: bool
    """If true, use no thread and no socket: the clock would jump past them."""
    notify: Callable[[str], None]
    """Shows one line to the operator."""
    say: Handler
    """A handler that speaks the argument `text`, for a capability of the profile's own."""
    sense: Callable[..., None] = _ignore
    """Reports readings, as in `sense(battery=81.5)`. None makes a sense unknown. So does a bad
    reading, which raises `RoboArcError` after the others are taken. Any thread may call it."""
    stop_all: Callable[[str], None] = _ignore
    """Does a stop-all, which shows this reason until a person resumes. Any thread may call it."""


class Robot(Struct, frozen=True):
    """An open robot: a handler for each of the profile's capabilities."""

    handlers: Mapping[Capability, Handler]
    body: Body | None = None
    scene: Scene | None = None
    floor_plan: FloorPlan | None = None


# Optional: a body for the behavior engine, and a scene for recordings


class Body(Protocol):
    """The parts of a robot that the behavior engine poses.

    The engine calls both methods on every tick, from the Trio thread. Neither may block.
    """

    @property
    def limits(self) -> BodyLimits:
        """What the engine may ask of the body, and how still it must be to count as at rest."""

    def read(self) -> Reading | None:
        """Return the latest measurement, or None while the link is down.

        The profile must have a first reading before it yields the robot. It must also tell the
        user itself when the link is lost, and when it returns.
        """

    def command(self, pose: Pose, channels: Set[Channel]) -> None:
        """Send `pose` on `channels` alone, in place of any setpoint that is not yet sent.

        Send nothing on the other channels, which stay where they last were sent. `channels` is
        often empty, as after a stop, or while a capability of the profile has the head.
        """


class BodyLimits(msgspec.Struct, frozen=True, kw_only=True):
    """What a body can do. The defaults suit a small desk robot with all nine axes.

    An axis that the body lacks has 0 as both its lowest and its highest value.
    """

    channels: tuple[Channel, ...] = CHANNELS
    lowest: Pose = Pose(-15, -15, -20, -25, -25, -45, -90, -90, -60)
    highest: Pose = Pose(15, 15, 20, 25, 25, 45, 90, 90, 60)
    speed: Pose = Pose(100, 100, 100, 180, 180, 180, 360, 360, 120)
    """The most that a setpoint changes in one second."""
    tolerance: Pose = Pose(2, 2, 2, 2, 2, 2, 3, 3, 2)
    """How near to its target each axis must be measured, for a move to succeed."""
    feels_pats: bool = True
    """Whether a hand can deflect the head, so that a gap from its setpoint means a touch."""
    rest_tolerance: Pose = Pose(0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25)
    """Each axis's noise: how far its measurement may change in 0.2 s while it is at rest."""


class Reading(msgspec.Struct, frozen=True, gc=False):
    """A body's latest measurement."""

    pose: Pose
    serial: int
    """Changes with each new measurement of the pose. A repeated reading is no proof of rest."""
    senses: SenseReport = SenseReport()
    """What the body senses by itself. Each value holds for as long as `read` returns it."""
    obeys: bool = True
    """False while the robot is known to ignore setpoints, as when its motors are off."""
    in_flight: frozenset[Channel] = frozenset()
    """The channels with a setpoint that had not landed when `pose` was measured, or was given
    since. They may yet move, so no rest is seen on them. A setpoint that repeats the one which
    has landed may be left out. A body whose `command` takes effect at once leaves this empty."""


class Scene(Protocol):
    """The robot's shapes and where they are, so that recordings can show it in 3D.

    Both methods are called from the Trio thread, only while a run is recorded. Neither may block.
    """

    def describe(self) -> Mapping[str, Any]:
        """Return the shapes of each body, as the data of a `robot.scene` record."""

    def locate(self) -> Mapping[str, Any]:
        """Return where each body is now, as the data of a `robot.bodies` record."""
