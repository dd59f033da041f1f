"""What the two MuJoCo robots share. Importing this package itself needs no extra."""

from importlib.util import find_spec

from roboarc import RoboArcError


def require_sim_extra(needed_by: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise RoboArcError(
            f"{needed_by} needs the sim extra. In a clone of RoboArc, run: pip install '.[sim]'"
        )
