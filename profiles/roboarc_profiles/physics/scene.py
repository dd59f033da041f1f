"""Presents a MuJoCo model as a `Scene`, from which Rerun recordings and videos are drawn."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import mujoco

HIDDEN_GROUP = 3  # MuJoCo's convention for shapes that only collide.

Placement = dict[str, list[float]]


class MujocoScene:
    """A `Scene` that poses its own copy of the model by `joint_positions`, MuJoCo's `qpos`."""

    def __init__(
        self,
        model: mujoco.MjModel,
        joint_positions: Callable[[], Sequence[float]],
        labels: Mapping[str, Sequence[float]],
    ) -> None:
        self._model = model
        self._data = mujoco.MjData(model)  # Its own, since the simulation's is busy elsewhere.
        self._joint_positions = joint_positions
        self._labels = labels

    def describe(self) -> dict[str, Any]:
        """Return the visible shapes of each body, and the labels."""
        shapes: dict[str, list[dict[str, Any]]] = {}
        for geom in map(self._model.geom, range(self._model.ngeom)):
            if geom.group[0] != HIDDEN_GROUP:
                shapes.setdefault(self._model.body(geom.bodyid[0]).name, []).append(_shape(geom))
        return {"frame_id": "map", "bodies": shapes, "labels": self._labels}

    def locate(self) -> dict[str, Any]:
        """Return where each body is now."""
        self._data.qpos = self._joint_positions()
        mujoco.mj_kinematics(self._model, self._data)
        bodies = {
            body.name: placement(body.xpos.tolist(), body.xquat.tolist())
            for body in map(self._data.body, range(1, self._model.nbody))  # 0 is the world.
        }
        return {"frame_id": "map", "bodies": bodies}


def placement(position: Sequence[float], quaternion: Sequence[float]) -> Placement:
    """Return a pose for telemetry. MuJoCo puts a quaternion's w first, and telemetry last."""
    w, x, y, z = quaternion
    return {"position": _rounded(position), "orientation": _rounded((x, y, z, w))}


def _shape(geom: Any) -> dict[str, Any]:
    a, b, c = geom.size.tolist()
    kinds = mujoco.mjtGeom
    kind, half_size = {
        kinds.mjGEOM_PLANE: ("box", (a, b, 0.001)),
        kinds.mjGEOM_BOX: ("box", (a, b, c)),
        kinds.mjGEOM_SPHERE: ("ellipsoid", (a, a, a)),
        kinds.mjGEOM_ELLIPSOID: ("ellipsoid", (a, b, c)),
        kinds.mjGEOM_CYLINDER: ("cylinder", (a, a, b)),
        kinds.mjGEOM_CAPSULE: ("capsule", (a, a, b)),
    }[kinds(geom.type[0])]
    return {
        "kind": kind,
        "half_size": _rounded(half_size),
        "color": _rounded(geom.rgba[:3].tolist()),
        **placement(geom.pos.tolist(), geom.quat.tolist()),
    }


def _rounded(values: Sequence[float]) -> list[float]:
    return [round(value, 4) for value in values]
