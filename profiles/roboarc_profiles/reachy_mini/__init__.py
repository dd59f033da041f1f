"""A Reachy Mini, as the behavior engine's body, over the API of the robot's daemon.

`reachy.stop` can fail with this reason:

- `unreachable`: The daemon did not answer, or answered with an error.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import msgspec

from roboarc import Capability, Execution, Manifest, Pose, Profile, Robot, Site
from roboarc_profiles.names import name_by_address
from roboarc_profiles.reachy_mini.address import daemon_address

_Noise = Annotated[float, msgspec.Meta(gt=0, le=5)]

STOP = Capability(
    Manifest(
        id="reachy.stop",
        title="Stop the daemon's moves",
        category="Motion",
        description="Ends the moves that the daemon plays for any client, and succeeds at rest.",
        execution=Execution(timeout_ms=5_000),
        resources=["head", "antennas", "body_yaw"],
    ),
    stops=True,
)


class RestTolerance(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How far each axis may be measured to move in 0.2 s, and still count as at rest."""

    head_x: _Noise = 0.25
    """The head's motion forwards, in millimetres."""
    head_y: _Noise = 0.25
    """The head's motion sideways, in millimetres."""
    head_z: _Noise = 0.25
    """The head's motion upwards, in millimetres."""
    head_roll: _Noise = 0.25
    """The head's roll, in degrees."""
    head_pitch: _Noise = 0.25
    """The head's pitch, in degrees."""
    head_yaw: _Noise = 0.25
    """The head's yaw, in degrees."""
    antenna_right: _Noise = 1.5
    """The right antenna's turn, in degrees. Some antennas shake for as long as they stand near
    0°."""
    antenna_left: _Noise = 1.5
    """The left antenna's turn, in degrees."""
    body_yaw: _Noise = 0.25
    """The body's turn, in degrees."""


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    base_url: str | None = None
    """The daemon's address. Without it, that is `REACHY_BASE_URL`, or else
    `http://localhost:8000`."""
    timeout_s: Annotated[float, msgspec.Meta(gt=0, le=60)] = 1.0
    """How long the daemon may take over a request before the link counts as lost."""
    rest_tolerance: RestTolerance = RestTolerance()
    """How still each axis must be to count as at rest."""


@asynccontextmanager
async def _open(site: Site) -> AsyncIterator[Robot]:
    from roboarc_profiles.reachy_mini.body import open_body

    address = daemon_address(site.settings.base_url)
    noise = Pose(**msgspec.structs.asdict(site.settings.rest_tolerance))
    async with open_body(address, site.settings.timeout_s, site.notify, noise) as body:
        yield Robot({STOP: body.stop}, body=body)


def _robot_name(settings: Settings) -> str:
    return name_by_address(*daemon_address(settings.base_url))


PROFILE = Profile(
    id="reachy-mini",
    title="Reachy Mini",
    adapter="reachy-mini-daemon",
    capabilities=[STOP],
    open=_open,
    settings=Settings,
    has_body=True,
    robot_name=_robot_name,
)
