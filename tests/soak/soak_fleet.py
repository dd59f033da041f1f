"""`python -m tests.soak.soak_fleet [MISSIONS [SEED]]`: a longer bad day for a real fleet."""

import os
import sys
import tempfile
import time
from pathlib import Path

from tests.fleet.bad_day import live_through


def main(count=1000, seed=2):
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = os.environ["ROBOARC_MACHINE_DIR"] = folder
        seen = live_through(Path(folder), count, seed, os.environ.__setitem__)
    print(f"{count} missions in {time.monotonic() - began:.0f} s, and no violation")
    for what, times in sorted(seen.items()):
        print(f"  {what}: {times}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
