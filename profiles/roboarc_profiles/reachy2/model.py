"""Loads the MuJoCo model of Reachy 2."""

from pathlib import Path

import mujoco

from .manifests import JOINTS, SIDES

# The URDF stops the roll at 0°, but the SDK's own default posture lies 10° beyond that.
SHOULDER_ROLL_DEG = {"left": (-15, 180), "right": (-180, 15)}


def load_model() -> mujoco.MjModel:
    spec = mujoco.MjSpec.from_file(str(Path(__file__).with_name("reachy2.xml")))
    for group, side in enumerate(SIDES):
        spec.joint(f"{side}_shoulder_roll").range = SHOULDER_ROLL_DEG[side]
        for joint in JOINTS:
            spec.actuator(f"{side}_{joint}").group = group  # A group is switched off as one.
    return spec.compile()


def arm_slice(side: str) -> slice:
    """Where an arm is in the arrays of positions, speeds and controls."""
    first = SIDES.index(side) * len(JOINTS)
    return slice(first, first + len(JOINTS))
