"""What a signal asks for, given those that came before it."""

import math
import signal
from enum import Enum, auto

TOGETHER_S = 0.25  # Signals closer than this come from a program or a held key.
TELLING_S = 3.0  # How long an exit that is insisted on still waits for the stop to be handed over.


class Demand(Enum):
    CANCEL = auto()
    STOP_ALL = auto()
    EXIT = auto()


class Escalation:
    """SIGINT is a cancel. SIGTERM or a second SIGINT is a stop-all. One more insists on an exit."""

    def __init__(self, hangup: Demand = Demand.STOP_ALL) -> None:
        self._hangup = hangup
        self._demanded: Demand | None = None
        self._last_at = -math.inf

    def demand(self, number: int, now: float) -> Demand | None:
        """None if the signal adds nothing to what was demanded already."""
        together, self._last_at = now - self._last_at < TOGETHER_S, now
        demand: Demand
        if self._demanded in (Demand.STOP_ALL, Demand.EXIT):
            # A closing terminal sends SIGHUP more than once, and nobody is there to insist.
            demand = self._demanded if together or number == signal.SIGHUP else Demand.EXIT
        elif number == signal.SIGHUP:
            demand = self._hangup
        elif number == signal.SIGINT and self._demanded is None:
            demand = Demand.CANCEL
        else:
            demand = Demand.STOP_ALL
        before, self._demanded = self._demanded, demand
        return None if demand is before else demand


def stop_signals() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]
