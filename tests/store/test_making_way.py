"""Making way, while the disk fails."""

import pytest
import trio

from roboarc.errors import StoreError
from roboarc.store import queries
from roboarc.support.clock import run_virtual
from tests.helpers.porter import Porter, checkpoint, drive, errand, pour, rooms, round_of
from tests.helpers.workflows import ensure, step


def full(*arguments):
    raise StoreError("the disk is full")


@pytest.mark.parametrize("seed", range(40))  # The disk recovers in the instant of the cancel.
def test_nobody_makes_way_for_a_run_that_is_not_on_disk(store, monkeypatch, seed):
    async def main():
        async with robot.open(store=store) as runtime:
            run = runtime.start(round_of())
            await trio.sleep(1)
            with monkeypatch.context() as patch:
                patch.setattr(queries, "add_entries", full)
                refused = runtime.start(errand())
                await trio.sleep(2)
                refused.cancel()
            await run.result()

    robot = Porter()
    run_virtual(main, seed=seed)
    assert robot.calls[:2] == ["drive a", "pour a"]


async def test_a_stop_that_is_owed_does_not_wait_for_the_disk(store, monkeypatch, autojump_clock):
    robot, loop = Porter(), rooms(checkpoint(), drive(), pour())
    async with robot.open(store=store) as runtime:
        away = runtime.start(round_of(ensure("tidy", loop, step("shut", "shut"))))
        await trio.sleep(1)
        runtime.start(errand())
        await trio.sleep(2)
        monkeypatch.setattr(queries, "add_entries", full)
        away.pause()
        away.cancel()
        await trio.sleep(60)
        monkeypatch.undo()
        assert (away.state, "shut" in robot.calls) == ("canceled", True)
