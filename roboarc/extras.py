"""Names the install command for a feature whose extra is missing."""

from importlib.util import find_spec
from typing import Literal

from roboarc.errors import RoboArcError

MODULES = {"sim": ("mujoco", "PIL", "reachy2_sdk"), "rerun": ("rerun",)}


def require_extra(extra: Literal["sim", "rerun"], *, needed_by: str) -> None:
    if not all(map(find_spec, MODULES[extra])):
        raise RoboArcError(
            f"{needed_by} needs the {extra} extra. "
            f"In a clone of RoboArc, run: pip install '.[{extra}]'"
        )
