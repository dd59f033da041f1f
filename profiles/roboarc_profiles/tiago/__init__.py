"""`tiago-sim`: a simplified TIAGo in a furnished room, simulated by MuJoCo."""

from contextlib import AbstractAsyncContextManager

from roboarc import Profile, Robot, Sense, Site, ValueSpec

from ..physics import require_sim_extra
from .manifests import COMMUNITY_SAY, GOTO_LOCATION, GOTO_POSE, LOOK_AT, SAY, STOP
from .room import TiagoSettings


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
        "battery": Sense(ValueSpec("number", minimum=0, maximum=100), max_age_ms=2000),
        "base_moves": Sense(ValueSpec("boolean"), max_age_ms=2000),
    },
    rest_sensors={"base_motion": "base_moves"},
)
