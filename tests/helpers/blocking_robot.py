"""Run with `python -m`, this is the `roboarc` command on a robot whose vendor's SDK blocks.

The robot notes what it was told in the file that ROBOT_NOTES names.
"""

import logging
import os
import sys
import time
import warnings
from pathlib import Path

from roboarc import CapabilityResult, from_blocking
from roboarc.cli import main
from roboarc.cli.flags import options
from tests.helpers.fake_robot import capability, profile_with

COMMAND = (sys.executable, "-m", "tests.helpers.blocking_robot")
STOP_CALL_S = 0.6  # Longer than a person needs to insist.


def note(text):
    with Path(os.environ["ROBOT_NOTES"]).open("a") as notes:
        notes.write(f"{text}\n")


def drive(*, brakes, stop_call_s=STOP_CALL_S):
    told = []

    def stop(goal):
        time.sleep(stop_call_s)
        note("told to stop")
        told.append(goal)

    def poll(goal):
        return CapabilityResult.canceled() if told and brakes else None

    return from_blocking(start=lambda args: note("moving"), poll=poll, stop=stop)


def unreachable():
    def stop(goal):
        raise ConnectionError("the link is down")

    return from_blocking(start=lambda args: note("moving"), poll=lambda goal: None, stop=stop)


async def chatter(args, context):
    """Write far more than a pipe holds, on the Trio thread, in each way that Python has."""
    for number in range(500):
        text = f"{number} {'x' * 1000}"
        print("printed", text)
        print("complained", text, file=sys.stderr)
        logging.getLogger("vendor").warning("logged %s", text)
        warnings.warn(f"warned {text}", stacklevel=1)
    return CapabilityResult.success()


if __name__ == "__main__":
    logging.basicConfig()
    handlers = {
        capability("drive", ["base"]): drive(brakes=True),
        capability("runaway", ["base"]): drive(brakes=False),
        capability("frozen", ["base"]): drive(brakes=False, stop_call_s=600),
        capability("unreachable", ["base"]): unreachable(),
        capability("hum", []): drive(brakes=False, stop_call_s=0),
        capability("chatter", []): chatter,
    }
    options.choose_profile = lambda *_: (profile_with(handlers), None)
    main()
