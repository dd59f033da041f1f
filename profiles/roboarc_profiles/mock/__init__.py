"""A robot that exists only in memory, with the hard cases built in."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from roboarc import Profile, Robot, Sense, Site, ValueSpec
from roboarc_profiles.mock.body import MockBody
from roboarc_profiles.mock.demos import HANDLERS


@asynccontextmanager
async def _open(site: Site) -> AsyncIterator[Robot]:
    site.sense(battery=100.0, door_open=False)
    yield Robot(HANDLERS, body=MockBody())


PROFILE = Profile(
    id="mock",
    title="RoboArc Mock Robot",
    adapter="mock",
    capabilities=list(HANDLERS),
    open=_open,
    simulated=True,
    virtual_time=True,
    has_body=True,
    # Nothing measures these, so each stays as it was last posted.
    senses={
        "battery": Sense(ValueSpec("number", minimum=0, maximum=100), max_age_ms=None),
        "door_open": Sense(ValueSpec("boolean"), max_age_ms=None),
    },
)
