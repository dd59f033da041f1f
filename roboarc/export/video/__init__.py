"""Renders trace records as an animated GIF, offscreen."""

import os
import sys

if sys.platform == "linux":
    # MuJoCo reads this when it is first imported, and its default needs a display.
    os.environ.setdefault("MUJOCO_GL", "egl")
