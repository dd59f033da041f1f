"""Renders trace records as an animated GIF, offscreen.

It sets this environment variable, unless the user has:

- `MUJOCO_GL`: How MuJoCo renders a `--video`. On Linux the default is `egl`, which needs no
  display.
"""

import os
import sys

if sys.platform == "linux":
    # MuJoCo reads this when it is first imported, and its default needs a display.
    os.environ.setdefault("MUJOCO_GL", "egl")
