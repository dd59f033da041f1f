"""A host in a process of its own: how it takes signals, is suspended, and shuts down."""

import gc
import os
import signal
import sys
import time
from collections.abc import AsyncIterator, Callable, Sequence, Set
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any, NoReturn

import trio

from roboarc.assembly import open_host
from roboarc.cli.hosts.signals import (
    HANDOVER_S,
    SUSPENDING,
    Demand,
    Escalation,
    name_of,
    receiving,
    stop_signals,
)
from roboarc.cli.hosts.stray_output import relay_stray_output
from roboarc.contracts.status import HEADLINES, Status
from roboarc.contracts.text import printable
from roboarc.errors import RoboArcError, StopNotConfirmed, Stopped
from roboarc.event_log import EventLog
from roboarc.execution.runtime import RuntimeConfig
from roboarc.export.lines import print_notices
from roboarc.export.outlet import Outlet
from roboarc.host import Host
from roboarc.robot.profile import Profile
from roboarc.store.options import how_to_release
from roboarc.support.clock import is_virtual
from roboarc.support.tasks import sheltered, ungrouped

POLL_S = 0.01
BEYOND_CLEANUP_S = 10.0  # How much longer than two cleanup deadlines a verdict is waited for.
PRINT_PATIENCE_S = 0.5
LEEWAY_S = 0.05


class Shutdown:
    """Whether the process has begun to shut down, and what it would leave unconfirmed."""

    def __init__(self) -> None:
        self.host: Host | None = None  # None until the robot is open.
        self.begun = trio.Event()

    def begin(self) -> None:
        """Refuse new runs, and set `begun`."""
        if self.host is not None:
            self.host.runs.refuse_starts()
        self.begun.set()

    @property
    def exit_status(self) -> int:
        return 1 if self.exit_warnings() else 0

    def runs_left(self) -> int:
        """Return how many runs have been left in the store's queue."""
        if self.host is None:
            return 0
        runs = self.host.runs
        return sum(not run.done and run.run_id not in runs.active for run in runs.all.values())

    def exit_warnings(self) -> list[str]:
        """Return a line for each stop that is not confirmed, then advice. Empty if all are."""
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


@asynccontextmanager
async def open_process_host(
    profile: Profile,
    *,
    notices: Callable[[EventLog], AbstractAsyncContextManager[None]] = print_notices,
    config: RuntimeConfig | None = None,
    suspends: bool = True,
    spared: Set[int] = frozenset(),
    **host_options: Any,
) -> AsyncIterator[tuple[Host, Shutdown]]:
    """Open a host that takes this process's signals, and prints its notices.

    The caller should leave the block once the shutdown has begun, and exit with its `exit_status`.
    Unless the host `suspends`, Ctrl-Z ends it as SIGTERM does. The `spared` signals keep their
    default action.
    """
    _refuse_beside_another_engine(profile)
    log, shutdown, opening = EventLog(), Shutdown(), trio.CancelScope()
    config, taken = config or RuntimeConfig(), stop_signals() - spared | {signal.SIGCONT}
    if is_virtual():  # The robot is suspended along with the clock.
        taken -= set(SUSPENDING)
    with ungrouped(), relay_stray_output(), receiving(taken) as signals:
        async with trio.open_nursery() as nursery:
            suspension = _Suspension(nursery, config.cleanup_ms)
            nursery.start_soon(_handle_signals, signals, shutdown, opening, suspension, suspends)
            async with sheltered(notices(log)):
                try:
                    with opening:
                        async with open_host(
                            profile, log=log, config=config, **host_options
                        ) as host:
                            gc.freeze()  # Scanning what start-up made would cost several ticks.
                            shutdown.host = host
                            try:
                                yield host, shutdown
                            finally:
                                shutdown.begin()
                                suspension.call_off()
                except RoboArcError as error:
                    if shutdown.exit_warnings() and not isinstance(error, Stopped):
                        raise StopNotConfirmed(str(error)) from None
                    raise
                finally:
                    if left := shutdown.runs_left():
                        log.notify(f"runs that are left paused for the next host: {left}")
                    for line in shutdown.exit_warnings():
                        log.notify(line)
            nursery.cancel_scope.cancel()
    if shutdown.host is None:
        raise RoboArcError("interrupted while the robot was being opened; nothing was started")


def _refuse_beside_another_engine(profile: Profile) -> None:
    """Refuse a Reachy Mini while reachy-mini-cli's engine runs, since both would drive its head."""
    if "reachy-mini" in (profile.id, *profile.extends):
        from roboarc.cli.hosts.engine_folder import other_engine

        if problem := other_engine():
            raise RoboArcError(problem)


class _Suspension:
    """Suspends the process, as Ctrl-Z asks, but only after a stop-all has had its verdict.

    There is one suspension at a time. It can be called off until the process is suspended.
    """

    def __init__(self, nursery: trio.Nursery, cleanup_ms: int) -> None:
        self._nursery = nursery
        # One deadline for the step, and one for the stop capability that may follow it.
        self._patience_s = 2 * cleanup_ms / 1000 + BEYOND_CLEANUP_S
        self._under_way: trio.CancelScope | None = None

    def begin(self, host: Host, number: int) -> None:
        if self._under_way is None:
            host.arbiter.latch(name_of(number), "process")
            self._under_way = trio.CancelScope()
            self._nursery.start_soon(self._suspend, host, number, self._under_way)

    def call_off(self) -> None:
        """Give up a suspension that is under way. The stop-all stays latched."""
        if self._under_way is not None:
            self._under_way.cancel()
            self._under_way = None

    async def _suspend(self, host: Host, number: int, scope: trio.CancelScope) -> None:
        with scope:
            while not await self._print_verdict(host):
                host.arbiter.latch(name_of(number), "process")
            if not scope.cancel_called:
                handler = signal.signal(number, signal.SIG_DFL)
                # It returns at `fg`, or at once if no shell could `fg`.
                signal.raise_signal(number)
                signal.signal(number, handler)
                await trio.sleep(LEEWAY_S)  # Repeats of the signal may still be waiting for us.
                self.call_off()

    async def _print_verdict(self, host: Host) -> bool:
        """Wait for the verdict, and print it. Return False if it has changed, as by a resume."""
        with trio.move_on_after(self._patience_s):
            await host.runtime.stop_verdict()
        if not (printed := host.runtime.status()).stopped:
            return False
        await trio.sleep(LEEWAY_S)  # For the notices of the stop to be printed first.
        await _print_directly(_suspension_lines(printed))
        return host.runtime.status().verdict == printed.verdict


def _suspension_lines(status: Status) -> list[str]:
    headline = HEADLINES["unconfirmed"] if status.verdict == "requested" else status.headline
    return [
        f"{headline}. {status.detail}",
        *(alarm.text for alarm in status.alarms),
        "the host is suspended until `fg`, and then starts nothing until `roboarc resume`",
    ]


async def _handle_signals(
    signals: AsyncIterator[int],
    shutdown: Shutdown,
    opening: trio.CancelScope,
    suspension: _Suspension,
    suspends: bool,
) -> None:
    """Carry out what each signal demands: a suspension, a cancel, a stop-all or an exit."""
    escalation = Escalation()
    async for number in signals:
        if number in SUSPENDING and suspends and shutdown.host and not shutdown.begun.is_set():
            suspension.begin(shutdown.host, number)
            continue
        suspension.call_off()
        if number == signal.SIGCONT:
            continue
        # Not Trio's clock: keys are pressed in real time, even when the host runs in virtual time.
        demand, name = escalation.demand(number, time.monotonic()), name_of(number)
        shutdown.begin()
        if demand is Demand.EXIT:
            await _exit_after_handover(shutdown)
        elif shutdown.host is None:
            opening.cancel()
        elif demand is Demand.STOP_ALL:
            shutdown.host.arbiter.latch(name, "process")
        elif demand is Demand.CANCEL:
            shutdown.host.runs.wind_down(by=name)


async def _exit_after_handover(shutdown: Shutdown) -> NoReturn:
    """Exit without waiting for the robot to stop, but first let the adapters pass the stop on."""
    untold = list if shutdown.host is None else shutdown.host.untold
    with trio.move_on_after(HANDOVER_S):
        while untold():  # noqa: ASYNC110
            await trio.sleep(POLL_S)
    lines = [
        "exiting without waiting to see the robot stop",
        *(f"node {owner.node_id!r} may NOT have been told to stop" for owner in untold()),
        *shutdown.exit_warnings(),
    ]
    await _print_directly(lines)
    for last_act in shutdown.host.before_abrupt_exit if shutdown.host else ():
        await _print_directly(await last_act(shutdown.exit_warnings()))
    os._exit(1)


async def _print_directly(lines: Sequence[str]) -> None:
    """Print on stderr just before the process exits or is suspended. Give up if stderr stalls."""
    text = "".join(f"roboarc: {printable(line)}\n" for line in lines)
    with trio.move_on_after(PRINT_PATIENCE_S), suppress(OSError):
        await Outlet.of(sys.stderr).write(text.encode())
