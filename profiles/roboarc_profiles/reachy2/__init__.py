"""`reachy2-sim`: Reachy 2's arms, driven through reachy2-sdk.

A step fails with one of these reasons:

- `unreachable`: The endpoint did not answer. Nothing was sent.
- `real_robot`: The endpoint is not a simulator, and `allow_real_robot` is not set. Nothing was
  sent.
- `arm_off`: The arm is turned off.
- `refused`: The robot refused the goto.
- `aborted`: The robot aborted the goto.
- `canceled`: Another client cancelled the goto.
- `off_target`: The robot reported success, but the arm is not at its target.
"""

from contextlib import AbstractAsyncContextManager

from roboarc import Profile, Robot, Sense, Site, ValueSpec

from ..physics import require_sim_extra
from .address import robot_name
from .manifests import GESTURE, GOTO, POSE_JOINTS, SIDES, STOP, ReachySettings

_ARM_MOVES = Sense(
    ValueSpec("boolean", description="It is true while the arm is measured to move."),
    max_age_ms=1000,
)


def _open(site: Site) -> AbstractAsyncContextManager[Robot]:
    require_sim_extra("reachy2-sim", "mujoco", "reachy2_sdk")
    from .robot import open_robot

    return open_robot(site)


PROFILE = Profile(
    id="reachy2-sim",
    title="Reachy 2 MuJoCo",
    adapter="reachy2-sdk",
    capabilities=[POSE_JOINTS, GESTURE, GOTO, STOP],
    senses={f"{side}_arm_moves": _ARM_MOVES for side in SIDES},
    rest_sensors={f"{side}_arm": f"{side}_arm_moves" for side in SIDES},
    open=_open,
    settings=ReachySettings,
    simulated=True,  # True of our own child endpoint. `robot_name` names any other.
    robot_name=robot_name,
)
