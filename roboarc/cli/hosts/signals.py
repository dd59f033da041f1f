"""Which signals a process that drives a robot takes, and what each asks for."""

import math
import signal
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import contextmanager
from enum import Enum, auto

import trio

TOGETHER_S = 0.25  # Signals closer than this come from a program or a held key.
HANDOVER_S = 3.0  # How long an exit that is insisted on still waits for the stop to be handed over.

SUSPENDING = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
# Only a repeat of these insists on an exit. A terminal or a timer may repeat any other by itself.
INSISTING = (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT)

# By name, since not every system has them all.
_UNCATCHABLE = ("SIGKILL", "SIGSTOP")
_HARMLESS = ("SIGCHLD", "SIGCONT", "SIGINFO", "SIGURG", "SIGWINCH")
# A handler would return to the instruction that failed, and so hang the process.
_FAULTS = ("SIGBUS", "SIGFPE", "SIGILL", "SIGSEGV", "SIGSYS", "SIGTRAP")


class Demand(Enum):
    """What a signal asks for: cancel the runs, do a stop-all, or exit without waiting."""

    CANCEL = auto()
    STOP_ALL = auto()
    EXIT = auto()


class Escalation:
    """Decides what a signal asks for, given those that came before it.

    A first SIGINT is a cancel, and any other signal asks for `stop`. After that, a person can
    insist on an exit.
    """

    def __init__(self, stop: Demand = Demand.STOP_ALL) -> None:
        self._stop = stop
        self._demanded: Demand | None = None
        self._last_at = -math.inf

    def demand(self, number: int, now: float) -> Demand | None:
        """Return what this signal asks for, or None if that has been demanded already."""
        together, self._last_at = now - self._last_at < TOGETHER_S, now
        demand: Demand
        if self._demanded in (self._stop, Demand.EXIT):
            demand = Demand.EXIT if number in INSISTING and not together else self._demanded
        elif number == signal.SIGINT and self._demanded is None:
            demand = Demand.CANCEL
        else:
            demand = self._stop
        before, self._demanded = self._demanded, demand
        return None if demand is before else demand


def stop_signals() -> set[int]:
    """Return every signal that can be caught, and that would end or suspend this process.

    One that is ignored, as SIGHUP is under `nohup`, or that has a handler, would do neither. SIGINT
    and SIGTERM always count: a script's `&` ignores SIGINT, and the script may yet send it.
    """
    left_alone = (*_UNCATCHABLE, *_HARMLESS, *_FAULTS)
    return {signal.SIGINT, signal.SIGTERM} | {
        number
        for number in signal.valid_signals()
        if name_of(number) not in left_alone and signal.getsignal(number) is signal.SIG_DFL
    }


def name_of(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"SIGRTMIN+{number - signal.SIGRTMIN}"


@contextmanager
def receiving(numbers: Collection[int]) -> Iterator[AsyncIterator[int]]:
    """Receive these signals, as Trio's receiver does.

    After the first SIGTTOU that signal is ignored, so that the terminal takes our writes.
    """
    with trio.open_signal_receiver(*numbers) as signals:
        yield _Signals(signals)


class _Signals(AsyncIterator[int]):
    def __init__(self, signals: AsyncIterator[int]) -> None:
        self._signals = signals

    async def __anext__(self) -> int:
        if (number := await anext(self._signals)) == signal.SIGTTOU:
            # Or the write that raised it would be tried for ever, and no verdict would be shown.
            signal.signal(number, signal.SIG_IGN)
        return number
