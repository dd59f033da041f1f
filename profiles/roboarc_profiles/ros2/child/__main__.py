"""ROS's Python runs this file by its path, since RoboArc is not installed there."""

import sys
from importlib import import_module
from pathlib import Path

sys.path[0] = str(Path(__file__).parent.parent)
import_module("child.main").main()
