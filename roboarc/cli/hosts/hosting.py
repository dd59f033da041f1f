"""A host in a process of its own: its signals, its notices and its last words."""

import gc
import os
import signal
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any, NoReturn

import trio

from roboarc.cli.hosts.ending import Ending
from roboarc.cli.hosts.signals import TELLING_S, Demand, Escalation, stop_signals
from roboarc.cli.hosts.stray_output import relay_stray_output
from roboarc.errors import RoboArcError, StopNotConfirmed, Stopped
from roboarc.event_log import EventLog
from roboarc.export.notices import print_notices
from roboarc.export.outlet import Outlet
from roboarc.host import Host
from roboarc.opening import open_host
from roboarc.robot.profile import Profile
from roboarc.shelter import sheltered, ungrouped

LAST_WORDS_S = 0.2
POLL_S = 0.01


@asynccontextmanager
async def open_process_host(
    profile: Profile,
    *,
    notices: Callable[[EventLog], AbstractAsyncContextManager[None]] = print_notices,
    **host_options: Any,
) -> AsyncIterator[tuple[Host, Ending]]:
    """Leave the block once the ending has begun, as by a signal, and exit with its status."""
    log, ending, opening = EventLog(), Ending(), trio.CancelScope()
    with ungrouped(), relay_stray_output(), trio.open_signal_receiver(*stop_signals()) as signals:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_obey, signals, ending, opening)
            async with sheltered(notices(log)):
                try:
                    with opening:
                        async with open_host(profile, log=log, **host_options) as host:
                            gc.freeze()  # Scanning what start-up made would cost several ticks.
                            ending.host = host
                            try:
                                yield host, ending
                            finally:
                                ending.begin()
                except RoboArcError as error:
                    if ending.last_words() and not isinstance(error, Stopped):
                        raise StopNotConfirmed(str(error)) from None
                    raise
                finally:
                    for line in ending.last_words():
                        log.notify(line)
            nursery.cancel_scope.cancel()
    if ending.host is None:
        raise RoboArcError("interrupted while the robot was being opened; nothing was started")


async def _obey(signals: AsyncIterator[int], ending: Ending, opening: trio.CancelScope) -> None:
    escalation = Escalation()
    async for number in signals:
        # Not Trio's clock, which in virtual time says nothing of a person's fingers.
        demand, name = escalation.demand(number, time.monotonic()), signal.Signals(number).name
        ending.begin()
        if demand is Demand.EXIT:
            await _exit_once_told(ending)
        elif ending.host is None:
            opening.cancel()
        elif demand is Demand.STOP_ALL:
            ending.host.arbiter.latch(name, "process")
        elif demand is Demand.CANCEL:
            for run in ending.host.runtime.active_runs():
                run.cancel(by=name)


async def _exit_once_told(ending: Ending) -> NoReturn:
    untold = list if ending.host is None else ending.host.untold
    with trio.move_on_after(TELLING_S):
        while untold():  # noqa: ASYNC110
            await trio.sleep(POLL_S)
    lines = [
        "exiting without waiting to see the robot stop",
        *(f"node {owner.node_id!r} may NOT have been told to stop" for owner in untold()),
        *ending.last_words(),
    ]
    with trio.move_on_after(LAST_WORDS_S), suppress(OSError):
        await Outlet.of(sys.stderr).write("".join(f"roboarc: {x}\n" for x in lines).encode())
    os._exit(1)
