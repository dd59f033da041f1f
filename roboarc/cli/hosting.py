"""A host in a process of its own: its signals, its notices and its last words."""

import gc
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

import trio

from roboarc.errors import RoboArcError
from roboarc.event_log import EventLog
from roboarc.export.notices import print_notices
from roboarc.export.outlet import Outlet
from roboarc.host import Host, open_host
from roboarc.robot.profile import Profile
from roboarc.shelter import sheltered, ungrouped

LAST_WORDS_S = 0.2


@asynccontextmanager
async def open_process_host(
    profile: Profile,
    *,
    notices: Callable[[EventLog], AbstractAsyncContextManager[None]] = print_notices,
    **host_options: Any,
) -> AsyncIterator[tuple[Host, trio.Event]]:
    """Yields the host, and an event that a signal sets: leave the block then, and report the end.

    SIGINT cancels every run. SIGTERM, SIGHUP or a second SIGINT is a stop-all. One more signal
    exits at once.
    """
    log, interrupted, opening = EventLog(), trio.Event(), trio.CancelScope()
    host: Host | None = None

    async def obey(signals: AsyncIterator[int]) -> None:
        stopped_all = False
        async for number in signals:
            name = signal.Signals(number).name
            if stopped_all:
                await _exit_at_once(host)
            stopped_all = number != signal.SIGINT or interrupted.is_set()
            interrupted.set()
            if host is None:
                opening.cancel()
            elif stopped_all:
                host.runtime.stop_all(by=name)
            else:
                for run in host.runtime.active_runs():
                    run.cancel(by=name)

    with ungrouped(), trio.open_signal_receiver(*stop_signals()) as signals:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(obey, signals)
            async with sheltered(notices(log)):
                try:
                    with opening:
                        async with open_host(profile, log=log, **host_options) as host:
                            gc.freeze()  # Scanning what start-up made would cost several ticks.
                            yield host, interrupted
                finally:
                    for line in _left_unconfirmed(host):
                        log.notify(line)
            nursery.cancel_scope.cancel()
    if host is None:
        raise RoboArcError("interrupted while the robot was being opened; nothing was started")


def stop_signals() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]


def _left_unconfirmed(host: Host | None) -> list[str]:
    if host is None:
        return []
    lines = [
        f"stop NOT confirmed: workflow {run.workflow.id!r} ({run.run_id}) had not ended"
        for run in host.runtime.active_runs()
    ]
    lines += [
        f"stop NOT confirmed: {resource.name} may still be moving (node {cause.node_id!r})"
        for resource in host.runtime.resources().resources
        if (cause := resource.quarantine or resource.owner)
    ]
    advice = "a quarantine ends with this process: look at the robot before you start another"
    return [*lines, advice] if lines else []


async def _exit_at_once(host: Host | None) -> None:
    lines = ["exiting at once", *_left_unconfirmed(host)]
    with trio.move_on_after(LAST_WORDS_S), suppress(OSError):
        await Outlet.of(sys.stderr).write("".join(f"roboarc: {x}\n" for x in lines).encode())
    os._exit(1)
