"""`tiago-sim`: a simplified TIAGo in a furnished room, simulated by MuJoCo.

A step fails with one of these reasons:

- `no_path`: The planner found no way to the goal.
- `blocked`: The robot ran into something on its way.
- `off_target`: The base or the head came to rest too far from its target.
- `stopped`: The base was told to stop before it arrived.
- `out_of_reach`: The head cannot turn far enough to face the point.
"""

from contextlib import AbstractAsyncContextManager

from roboarc import Profile, Robot, Sense, Site, ValueSpec

from ..physics import require_sim_extra
from .manifests import COMMUNITY_SAY, GOTO_LOCATION, GOTO_POSE, LOOK_AT, SAY, STOP
from .room import TiagoSettings

_BATTERY = ValueSpec(
    "number",
    description="The charge in percent. It falls by 0.5 for each metre driven, and rises by 1 a"
    " second while the robot stands at `home`. An empty battery still drives.",
    minimum=0,
    maximum=100,
)
_BASE_MOVES = ValueSpec(
    "boolean", description="It is true from any motion of the base until 0.1 s of rest."
)


def _open(site: Site) -> AbstractAsyncContextManager[Robot]:
    require_sim_extra("tiago-sim", "mujoco")
    from .robot import open_robot

    return open_robot(site)


PROFILE = Profile(
    id="tiago-sim",
    title="TIAGo MuJoCo",
    adapter="tiago-mujoco",
    capabilities=[GOTO_LOCATION, GOTO_POSE, STOP, LOOK_AT, SAY, COMMUNITY_SAY],
    open=_open,
    settings=TiagoSettings,
    simulated=True,
    virtual_time=True,
    has_body=True,
    senses={
        "battery": Sense(_BATTERY, max_age_ms=2000),
        "base_moves": Sense(_BASE_MOVES, max_age_ms=2000),
    },
    rest_sensors={"base_motion": "base_moves"},
)
