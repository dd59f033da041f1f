"""A Reachy Mini, as the behavior engine's body, over the HTTP API of the robot's daemon."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import msgspec

from roboarc import Profile, Robot, Site


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    base_url: str | None = None
    """The daemon's address. Without it: REACHY_BASE_URL, or else http://localhost:8000."""
    timeout_s: Annotated[float, msgspec.Meta(gt=0, le=60)] = 1.0
    """How long the daemon may take over a request before the link counts as lost."""


@asynccontextmanager
async def _open(site: Site) -> AsyncIterator[Robot]:
    from roboarc_profiles.reachy_mini.body import open_body
    from roboarc_profiles.reachy_mini.daemon import daemon_address

    address = daemon_address(site.settings.base_url)
    async with open_body(address, site.settings.timeout_s, site.notify) as body:
        yield Robot({}, body=body)


PROFILE = Profile(
    id="reachy-mini",
    title="Reachy Mini",
    adapter="reachy-mini-daemon",
    capabilities=[],
    open=_open,
    settings=Settings,
    has_body=True,
)
