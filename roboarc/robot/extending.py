"""A robot with something bolted on: an existing profile, with more capabilities or senses."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from roboarc.contracts.senses import Interlock, Sense
from roboarc.robot.capability import Capability
from roboarc.robot.plugins import load_profile
from roboarc.robot.profile import Profile, Robot, Site, derived

Opener = Callable[[Site], AbstractAsyncContextManager[Robot]]


def extend_profile(
    base: Profile | str,
    *,
    id: str,
    title: str,
    open: Opener,
    capabilities: Sequence[Capability] = (),
    senses: Mapping[str, Sense] | None = None,
    interlocks: Sequence[Interlock] = (),
    motionless: Sequence[str] = (),
    settings: type[Struct] | None = None,
    virtual_time: bool = False,
    simulated: bool = False,
) -> Profile:
    """A profile with all of `base`, and these too. It runs the workflows written for `base`.

    `open` opens only what is added, after `base`, and yields a `Robot` with the new handlers.
    `settings` is a subclass of the base's. `virtual_time` and `simulated` speak of what is added,
    and count only if the base has them too. Raises `ValueError` for a capability or a sense that
    the base has already.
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


@asynccontextmanager
async def _open_both(open_base: Opener, open_added: Opener, site: Site) -> AsyncIterator[Robot]:
    async with open_base(site) as base, open_added(site) as added:
        yield replace(base, handlers={**base.handlers, **added.handlers})
