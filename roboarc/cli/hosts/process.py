"""The end of a host's process: whether it has begun, and what it leaves unconfirmed."""

import gc
import os
import signal
import socket
import time
from collections.abc import AsyncIterator, Callable, Set
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any, NoReturn

import trio

from roboarc.assembly import open_host
from roboarc.cli.hosts.signals import (
    SUSPENDING,
    TELLING_S,
    Demand,
    Escalation,
    name_of,
    receiving,
    stop_signals,
)
from roboarc.cli.hosts.stray_output import relay_stray_output
from roboarc.cli.hosts.suspending import Suspension, say_last
from roboarc.errors import RoboArcError, StopNotConfirmed, Stopped
from roboarc.event_log import EventLog
from roboarc.execution.runtime import RuntimeConfig
from roboarc.export.lines import print_notices
from roboarc.host import Host
from roboarc.robot.profile import Profile
from roboarc.store.options import how_to_release
from roboarc.support.clock import is_virtual
from roboarc.support.tasks import sheltered, ungrouped


class Ending:
    """Whether the process should end, and what it would leave unconfirmed."""

    def __init__(self) -> None:
        self.host: Host | None = None  # None until the robot is open.
        self.begun = trio.Event()

    def begin(self) -> None:
        if self.host is not None:
            self.host.runs.refuse_starts()
        self.begun.set()

    @property
    def exit_status(self) -> int:
        return 1 if self.last_words() else 0

    def last_words(self) -> list[str]:
        if self.host is None:
            return []
        status, store = self.host.runtime.status(), self.host.store
        # Only an exit that is insisted on leaves runs behind, or a stop-all with no verdict.
        doubts = [
            f"workflow {run.workflow.id!r} ({run.run_id}) was not seen to stop"
            for run in self.host.runtime.active_runs()
        ]
        doubts += [
            f"{each.name} may still be moving (node {each.owner.node_id!r})"
            for each in self.host.runtime.resources().resources
            if each.owner
        ]
        doubts += [alarm.text for alarm in status.alarms]
        if status.verdict == "requested" and not doubts:
            doubts.append(status.detail)
        if not doubts:
            return []
        advice = ["a quarantine ends with this process: look at the robot before you start another"]
        if store:
            advice = [how_to_release(it.release, store.path) for it in status.alarms if it.release]
        return [*(f"stop NOT confirmed: {doubt}" for doubt in doubts), *advice]


# Tells systemd that the host is ready, and that its Trio loop still turns.

FEEDS_PER_PERIOD = 4


class Systemd:
    """Does nothing unless systemd started this very process, and asked to be told."""

    def __init__(self) -> None:
        # They are taken away, so that no child of a profile speaks for the host.
        self._address = os.environ.pop("NOTIFY_SOCKET", "")
        period_us = os.environ.pop("WATCHDOG_USEC", "")
        is_ours = os.environ.pop("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._period_s = int(period_us) / 1e6 if period_us.isdecimal() and is_ours else 0

    @property
    def watches(self) -> bool:
        """Whether systemd will kill this process if its loop stands still."""
        return bool(self._period_s)

    def tell(self, state: str) -> None:
        if not self._address:
            return
        address = "\0" + self._address[1:] if self._address[0] == "@" else self._address
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            sender.sendto(state.encode(), address)

    @asynccontextmanager
    async def watchdog(self) -> AsyncIterator[None]:
        with ungrouped():
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._feed)
                yield
                nursery.cancel_scope.cancel()

    async def _feed(self) -> None:
        while self._period_s:
            self.tell("WATCHDOG=1")
            await trio.sleep(self._period_s / FEEDS_PER_PERIOD)


# A host in a process of its own: its signals, its notices and its last words.

POLL_S = 0.01


@asynccontextmanager
async def open_process_host(
    profile: Profile,
    *,
    notices: Callable[[EventLog], AbstractAsyncContextManager[None]] = print_notices,
    config: RuntimeConfig | None = None,
    suspends: bool = True,
    spared: Set[int] = frozenset(),
    **host_options: Any,
) -> AsyncIterator[tuple[Host, Ending]]:
    """Leave the block once the ending has begun, as by a signal, and exit with its status.

    Unless the host `suspends`, Ctrl-Z ends it as SIGTERM does. The signals `spared` are not taken.
    """
    _refuse_beside_another_engine(profile)
    log, ending, opening = EventLog(), Ending(), trio.CancelScope()
    config, taken = config or RuntimeConfig(), stop_signals() - spared | {signal.SIGCONT}
    if is_virtual():  # The robot is suspended along with the clock.
        taken -= set(SUSPENDING)
    with ungrouped(), relay_stray_output(), receiving(taken) as signals:
        async with trio.open_nursery() as nursery:
            suspension = Suspension(nursery, config.cleanup_ms)
            nursery.start_soon(_obey, signals, ending, opening, suspension, suspends)
            async with sheltered(notices(log)):
                try:
                    with opening:
                        async with open_host(
                            profile, log=log, config=config, **host_options
                        ) as host:
                            gc.freeze()  # Scanning what start-up made would cost several ticks.
                            ending.host = host
                            try:
                                yield host, ending
                            finally:
                                ending.begin()
                                suspension.call_off()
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


def _refuse_beside_another_engine(profile: Profile) -> None:
    """reachy-mini-cli takes no lock, and would drive the same head."""
    if "reachy-mini" in (profile.id, *profile.extends):
        from roboarc.cli.behavior.folder import other_engine

        if problem := other_engine():
            raise RoboArcError(problem)


async def _obey(
    signals: AsyncIterator[int],
    ending: Ending,
    opening: trio.CancelScope,
    suspension: Suspension,
    suspends: bool,
) -> None:
    escalation = Escalation()
    async for number in signals:
        if number in SUSPENDING and suspends and ending.host and not ending.begun.is_set():
            suspension.begin(ending.host, number)
            continue
        suspension.call_off()
        if number == signal.SIGCONT:
            continue
        # Not Trio's clock, which in virtual time says nothing of a person's fingers.
        demand, name = escalation.demand(number, time.monotonic()), name_of(number)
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
    await say_last(lines)
    os._exit(1)
