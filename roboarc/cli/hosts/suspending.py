"""Suspends a host, as Ctrl-Z asks, but only once it has stopped the robot."""

import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

import trio

from roboarc.cli.hosts.signals import name_of
from roboarc.contracts.status import HEADLINES, Status
from roboarc.contracts.text import printable
from roboarc.export.outlet import Outlet
from roboarc.host import Host

BEYOND_CLEANUP_S = 10.0  # How much longer than two cleanup deadlines a verdict is waited for.
SAYING_S = 0.5
ECHO_S = 0.05


class Suspension:
    """One suspension at a time, which can be called off until the process is suspended."""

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
        """The stop-all stays latched."""
        if self._under_way is not None:
            self._under_way.cancel()
            self._under_way = None

    async def _suspend(self, host: Host, number: int, scope: trio.CancelScope) -> None:
        with scope:
            while not await self._say_verdict(host):
                host.arbiter.latch(name_of(number), "process")
            if not scope.cancel_called:
                handler = signal.signal(number, signal.SIG_DFL)
                # It returns at `fg`, or at once if no shell could `fg`.
                signal.raise_signal(number)
                signal.signal(number, handler)
                await trio.sleep(ECHO_S)  # Repeats of the signal may still be waiting for us.
                self.call_off()

    async def _say_verdict(self, host: Host) -> bool:
        """Wait for the verdict, and print it. False if it has changed since, as by a resume."""
        with trio.move_on_after(self._patience_s):
            await host.runtime.stop_verdict()
        if not (said := host.runtime.status()).stopped:
            return False
        await trio.sleep(ECHO_S)  # For the notices of the stop to be printed first.
        await say_last(_words(said))
        return host.runtime.status().verdict == said.verdict


def _words(status: Status) -> list[str]:
    headline = HEADLINES["unconfirmed"] if status.verdict == "requested" else status.headline
    return [
        f"{headline}. {status.detail}",
        *(alarm.text for alarm in status.alarms),
        "the host is suspended until `fg`, and then starts nothing until `roboarc resume`",
    ]


async def say_last(lines: Sequence[str]) -> None:
    """Print on stderr before the process stands still. A stalled stderr is not waited for."""
    text = "".join(f"roboarc: {printable(line)}\n" for line in lines)
    with trio.move_on_after(SAYING_S), suppress(OSError):
        await Outlet.of(sys.stderr).write(text.encode())
