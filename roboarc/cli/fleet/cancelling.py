"""`roboarc fleet cancel`: cancels missions, and waits to see whether their robots stopped."""

import math
from contextlib import suppress

import click
import trio
from msgspec.structs import replace

from roboarc.contracts.text import printable
from roboarc.errors import RoboArcError
from roboarc.fleet.desk import Desk
from roboarc.fleet.standing import Standing
from roboarc.fleet.temporal import NoTemporal

POLL_S = 0.05
SILENCE_S = 10.0
STAYS_IN_FORCE = "stop NOT confirmed. The cancel reaches the robot when its link is back."
MAY_GO_ON = "a mission that is not named above may still run. `roboarc fleet stop` needs no server."


async def cancel_missions(desk: Desk, key: str | None) -> list[Standing]:
    """Cancel one mission, or all. Print and return how each then stands."""
    asked: dict[str, Standing] = {}
    trouble = None
    try:
        for each in [key] if key else await desk.open_keys():
            asked[each] = await desk.cancel(each)
    except RoboArcError as error:
        trouble = error
    if key is None or key not in asked or not asked[key].robot:
        asked |= {it.key: it for it in await desk.cancel_at_the_hosts(key)}
    ends: list[Standing] = []

    async def follow(standing: Standing) -> None:
        if not standing.is_over:
            _say(f"{standing.key}: stop requested")
        ends.append(standing := await _wait_for_the_end(desk, standing))
        _say(str(standing))
        if not standing.is_over:
            _say(STAYS_IN_FORCE)

    async with trio.open_nursery() as nursery:
        for standing in asked.values():
            nursery.start_soon(follow, standing)
    if trouble and key not in asked:
        if isinstance(trouble, NoTemporal):
            raise RoboArcError(f"{trouble}\nNOT cancelled: {MAY_GO_ON}")
        raise trouble
    if not ends:
        _say("no mission to cancel")
    return ends


def _say(line: str) -> None:
    with suppress(OSError):  # The exit status still tells.
        click.echo(printable(line))


async def _wait_for_the_end(desk: Desk, standing: Standing) -> Standing:
    """Return how a cancelled mission ends, or how it stands after `SILENCE_S` without news."""
    with trio.CancelScope() as patience:
        while not standing.is_over:
            if standing.state != "unknown":
                patience.deadline = math.inf
            elif patience.deadline == math.inf:
                patience.relative_deadline = SILENCE_S
            await trio.sleep(POLL_S)
            try:
                standing = await desk.look(standing.key, cancel=True)
            except RoboArcError as error:
                standing = replace(standing, state="unknown", note=str(error))
    return standing
