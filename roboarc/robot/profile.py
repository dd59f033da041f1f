"""A profile has two halves: capabilities, which need no robot, and a context that opens one."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Struct

from roboarc.contracts.manifest import CapabilityRef, Manifest, ProfileInfo
from roboarc.robot.body import Body
from roboarc.robot.capability import Capability
from roboarc.robot.handlers import Handler
from roboarc.robot.scene import Scene


class NoSettings(Struct, forbid_unknown_fields=True):
    """The settings of a profile that has none."""


class Site(Struct, frozen=True, kw_only=True):
    """What a profile is given when it opens its robot."""

    settings: Any
    virtual_time: bool  # If so, use no thread and no socket: the clock would jump past them.
    notify: Callable[[str], None]  # One line for the operator.
    say: Handler  # Speaks the argument `text`, for a capability of the profile's own.


class Robot(Struct, frozen=True):
    """An open robot: a handler for each of the profile's capabilities."""

    handlers: Mapping[Capability, Handler]
    body: Body | None = None
    scene: Scene | None = None


class Profile(Struct, frozen=True, kw_only=True, eq=False, dict=True):
    id: str
    title: str
    adapter: str
    capabilities: Sequence[Capability]
    open: Callable[[Site], AbstractAsyncContextManager[Robot]]
    settings: type[Struct] = NoSettings
    virtual_time: bool = False  # Whether it can run without threads and sockets.
    has_body: bool = False

    def __post_init__(self) -> None:
        msgspec.convert(msgspec.to_builtins(self.info()), ProfileInfo)
        if len(self._by_ref) < len(self.capabilities):
            raise ValueError(f"profile {self.id!r} lists a capability twice")

    @property
    def manifests(self) -> list[Manifest]:
        return [capability.manifest for capability in self.capabilities]

    def info(self) -> ProfileInfo:
        refs = [manifest.ref for manifest in self.manifests]
        return ProfileInfo(id=self.id, title=self.title, adapter=self.adapter, capabilities=refs)

    @cached_property
    def _by_ref(self) -> dict[CapabilityRef, Capability]:
        return {capability.manifest.ref: capability for capability in self.capabilities}

    def find(self, ref: CapabilityRef) -> Capability | None:
        return self._by_ref.get(ref)

    def capability(self, ref: CapabilityRef) -> Capability:
        """For a reference that has passed validation."""
        return self._by_ref[ref]
