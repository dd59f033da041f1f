"""`reachy2-sim`: Reachy 2's arms, driven through reachy2-sdk."""

from contextlib import AbstractAsyncContextManager

from roboarc import Profile, Robot, Sense, Site, ValueSpec

from ..physics import require_sim_extra
from .address import robot_name
from .manifests import GESTURE, GOTO, POSE_JOINTS, SIDES, STOP, ReachySettings


def _open(site: Site) -> AbstractAsyncContextManager[Robot]:
    require_sim_extra("reachy2-sim", "mujoco", "reachy2_sdk")
    from .robot import open_robot

    return open_robot(site)


PROFILE = Profile(
    id="reachy2-sim",
    title="Reachy 2 MuJoCo",
    adapter="reachy2-sdk",
    capabilities=[POSE_JOINTS, GESTURE, GOTO, STOP],
    senses={f"{side}_arm_moves": Sense(ValueSpec("boolean"), max_age_ms=1000) for side in SIDES},
    rest_sensors={f"{side}_arm": f"{side}_arm_moves" for side in SIDES},
    open=_open,
    settings=ReachySettings,
    simulated=True,  # True of our own child endpoint. `robot_name` names any other.
    robot_name=robot_name,
)
