"""Run with `python -m`, this is the `roboarc` command for a mock that measures no rest."""

import sys

from roboarc.cli import main
from roboarc_profiles import mock

COMMAND = (sys.executable, "-m", "tests.helpers.hearsay_robot")
CAVEAT = "Only the driver's word is had."

if __name__ == "__main__":
    (move,) = (each for each in mock.PROFILE.capabilities if each.manifest.id == "demo.move")
    move.caveat = CAVEAT
    main()
