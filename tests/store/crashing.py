"""What a crash leaves behind, without the cost of a process."""

import shutil

import trio

from tests.helpers.fake_robot import FakeRobot, Script
from tests.helpers.workflows import step, workflow

# These are missions only when they are started with `queue`.
MOVE = workflow(step("go", "move.base"), version=2)
LONG_MOVE = workflow(step("far", "move.base"), version=2)


def slow_robot():
    return FakeRobot(far=Script(work_s=9))


async def as_if_killed(store, name="crashed.db"):
    """A copy of what the store's host has committed, a moment from now."""
    await trio.sleep(0.5)
    copy = store.with_name(name)
    for suffix in ("", "-wal"):
        shutil.copyfile(f"{store}{suffix}", f"{copy}{suffix}")
    return copy
