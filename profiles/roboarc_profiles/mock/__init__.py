"""A robot that exists only in memory, with the hard cases built in."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from roboarc import Profile, Robot, Site
from roboarc_profiles.mock.body import MockBody
from roboarc_profiles.mock.demos import HANDLERS


@asynccontextmanager
async def _open(site: Site) -> AsyncIterator[Robot]:
    yield Robot(HANDLERS, body=MockBody())


PROFILE = Profile(
    id="mock",
    title="RoboArc Mock Robot",
    adapter="mock",
    capabilities=list(HANDLERS),
    open=_open,
    virtual_time=True,
    has_body=True,
)
