"""The scene that a profile may offer, so that recordings can show its robot in 3D."""

from collections.abc import Mapping
from typing import Any, Protocol


class Scene(Protocol):
    """Read from the Trio thread, and only while a run is being recorded. Neither may block."""

    def describe(self) -> Mapping[str, Any]:
        """The shapes of each body, as the data of a `robot.scene` record."""

    def locate(self) -> Mapping[str, Any]:
        """Where each body is now, as the data of a `robot.bodies` record."""
