"""The child's entry point. ROS's Python has no RoboArc installed, so it runs this by its path."""

import sys
from importlib import import_module
from pathlib import Path

sys.path[0] = str(Path(__file__).parent.parent)
import_module("child.main").main()
