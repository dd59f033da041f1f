"""The stop-all latch, and what set it."""

from collections.abc import Callable

from roboarc.clock import unix_time
from roboarc.contracts.announcements import Latched, Resumed
from roboarc.event_log import EventLog


class Latch:
    """It is set while it has a cause. Of several alike, such as two people's, the first stands."""

    def __init__(self, log: EventLog, on_change: Callable[[], None]) -> None:
        self.causes: list[Latched] = []
        self.on_stop: list[Callable[[Latched], None]] = []
        """Told of each stop-all on the spot, even if the latch was set already."""
        self.before_resume: list[Callable[[], None]] = []
        """Each may refuse, by raising."""
        self._log = log
        self._on_change = on_change

    def set(self, new: Latched) -> None:
        others = [c for c in self.causes if new.interlock is None or c.interlock != new.interlock]
        if not any(_alike(new, old) for old in others):
            self.causes = [*others, new]
            self._log.announce(new)
            self._on_change()
        for listener in self.on_stop:
            listener(new)

    def resume(self, by: str) -> None:
        for check in self.before_resume:
            check()
        self._keep([], by)

    def withdraw(self, interlock: str, by: str) -> None:
        """Drop the cause that an interlock set for want of its first reading."""
        self._keep([c for c in self.causes if (c.cause, c.interlock) != ("process", interlock)], by)

    def refusal(self) -> str:
        reasons = "".join(f"; {each.by}: {each.reason}" for each in self.causes if each.reason)
        return f"a stop-all is latched: nothing but a stop starts until it is resumed{reasons}"

    def _keep(self, causes: list[Latched], by: str) -> None:
        if causes != self.causes:
            self.causes = causes
            if not causes:
                self._log.announce(Resumed(unix_time(), by))
            self._on_change()


def _alike(one: Latched, other: Latched) -> bool:
    return (one.cause, one.interlock) == (other.cause, other.interlock)
