"""What keeps a robot still: quarantines, the stop-all latch and the standstill."""

import math
from collections.abc import Callable, Iterable

import trio
from msgspec.structs import replace

from roboarc.contracts.announcements import Latched, Quarantined, Released, ReleaseWay, Resumed
from roboarc.contracts.status import Quarantine
from roboarc.errors import Stopped
from roboarc.event_log import EventLog
from roboarc.support.clock import unix_time

MAX_CAUSES = 100  # Of one resource. Stops that keep failing would add them without end.


class Quarantines:
    """The resources that may still be moving, and why. One is free once it has no cause."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._causes: dict[str, list[Quarantine]] = {}
        self._watchers = trio.lowlevel.ParkingLot()

    def __contains__(self, resource: str) -> bool:
        return resource in self._causes

    def causes(self, resource: str) -> list[Quarantine]:
        return self._causes.get(resource, [])

    def all(self) -> dict[str, list[Quarantine]]:
        return {resource: list(causes) for resource, causes in self._causes.items()}

    def has(self, test: Callable[[Quarantine], bool]) -> bool:
        """Return whether any resource has a cause that passes `test`."""
        return any(test(cause) for causes in self._causes.values() for cause in causes)

    def first_cause(self, resources: Iterable[str]) -> tuple[str, Quarantine] | None:
        """Return the first of these resources that is in quarantine, with its oldest cause."""
        return next(((name, self._causes[name][0]) for name in resources if name in self), None)

    def add(self, resource: str, cause: Quarantine) -> None:
        if cause not in self.causes(resource):
            causes = self._causes.setdefault(resource, [])
            causes.append(cause)
            if len(causes) > MAX_CAUSES:  # Merge the two oldest. No late end lifts the result.
                causes[:2] = [replace(causes[0], invocation_id="")]
            self._log.announce(Quarantined(unix_time(), resource, cause))

    def lift(
        self, resource: str, is_over: Callable[[Quarantine], bool], how: ReleaseWay, by: str
    ) -> None:
        """Drop each of a resource's causes that passes `is_over`."""
        if left := [cause for cause in self.causes(resource) if not is_over(cause)]:
            self._causes[resource] = left
        elif self._causes.pop(resource, None):
            self._log.announce(Released(unix_time(), resource, how, by))
        self._watchers.unpark_all()

    async def lifted(self, cause: Quarantine) -> None:
        """Wait until no resource is in quarantine for this cause."""
        while self.has(lambda each: each == cause):
            await self._watchers.park()


class Stamps:
    """Puts stops, pauses and statuses in one order, so that a late request undoes no stop.

    A stamp is close to Unix time, but never repeats, and does not jump with the wall clock.
    """

    def __init__(self, on_mark: Callable[[], None]) -> None:
        self.last_mark = -math.inf
        self._last_stop = -math.inf
        self._on_mark = on_mark
        self._offset = unix_time() - trio.current_time()
        self._latest = -math.inf
        self._before_all = unix_time() - 1

    def of(self, trio_time: float) -> float:
        """Return the stamp of a time on Trio's clock."""
        return trio_time + self._offset

    def now(self) -> float:
        """Return a stamp that is later than every earlier one."""
        self._latest = max(self.of(trio.current_time()), self._latest + 1e-6)
        return self._latest

    def placed(self, seen: float) -> float:
        """Return where a stamp that a client gave back stands among this host's.

        One from the future is an earlier host's, whose clock was ahead. So it is before them all.
        """
        return seen if seen <= self.now() else self._before_all

    def mark(self) -> float:
        """Return a stamp for something that no older request may undo, and tell the screens."""
        self.last_mark = self.now()
        self._on_mark()
        return self.last_mark

    def note_stop(self, at: float | None = None) -> None:
        """Outdate each request to move that was made before now, or before the stamp `at`."""
        self._last_stop = max(self._last_stop, at or self.mark())

    def check(self, seen: float | None, paused_at: float = -math.inf) -> None:
        """Raise `Stopped` if a stop, or the pause at `paused_at`, came after the stamp `seen`."""
        if seen is not None and self.placed(seen) < max(self._last_stop, paused_at):
            raise Stopped(
                "this request was made before the latest stop or pause, so it was not carried out."
                " Look at the robot, and then ask again."
            )


class Latch:
    """Keeps everything but stops from starting, from a stop-all until a resume.

    It is set while it has a cause. No cause replaces another; of two alike, the first stands.
    """

    def __init__(self, log: EventLog, stamps: Stamps, on_change: Callable[[], None]) -> None:
        self.causes: list[Latched] = []
        self.interrupted_motion = False
        """Whether anything may have been moving at a stop-all since the last resume."""
        self.on_stop: list[Callable[[Latched], None]] = []
        """Told of each stop-all on the spot, even if the latch was set already."""
        self.before_resume: list[Callable[[], None]] = []
        """Each may refuse, by raising `Stopped`."""
        self._log = log
        self._stamps = stamps
        self._on_change = on_change

    def set(self, new: Latched) -> None:
        """Add a cause, and tell each listener to stop."""
        if not new.awaits_a_reading:
            self._stamps.note_stop()
        if not any(_alike(new, old) for old in self.causes):
            self.causes = [*self.causes, new]
            self._log.announce(new)
        for listener in self.on_stop:
            listener(new)
        self._on_change()

    def check_resume(self) -> None:
        """Raise `Stopped` if a resume would be refused now."""
        for check in self.before_resume:
            check()

    def resume(self, by: str) -> None:
        """Drop every cause. Call `check_resume` first."""
        self._keep([], by)

    def withdraw(self, interlock: str, by: str) -> None:
        """Drop the cause that an interlock set while it waited for its first reading."""
        self._keep([c for c in self.causes if (c.cause, c.interlock) != ("process", interlock)], by)

    def refusal(self) -> str:
        """Return the message with which a start is refused."""
        reasons = "".join(
            f"; {each.by}, at the time: {each.reason}" for each in self.causes if each.reason
        )
        return f"a stop-all is latched: nothing but a stop starts until it is resumed{reasons}"

    def _keep(self, causes: list[Latched], by: str) -> None:
        if causes != self.causes:
            self.causes = causes
            if not causes:
                self.interrupted_motion = False
                self._log.announce(Resumed(unix_time(), by))
            self._on_change()


def _alike(one: Latched, other: Latched) -> bool:
    return (one.cause, one.interlock) == (other.cause, other.interlock)


class Standstill:
    """Keeps rules and behaviors from moving a robot that a person has brought to rest.

    Unlike the latch, it refuses no run that a person starts.
    """

    def __init__(self, log: EventLog, on_change: Callable[[], None]) -> None:
        self.lasting: str | None = None
        """What caused the standstill that outlasts its run, until a person says otherwise."""
        self.waiting_rules: set[str] = set()
        """The rules whose run was cancelled. Each waits for its condition to clear."""
        self._paused: dict[str, str] = {}  # What paused each run that has begun, by its id.
        self._log = log
        self._on_change = on_change

    @property
    def reason(self) -> str | None:
        """Why rules and behaviors must not move the robot. None if they may."""
        if self._paused:
            cause, end = next(iter(self._paused.values())), "that run is continued"
        elif self.lasting:
            cause, end = self.lasting, "someone starts or continues a run, or resumes"
        else:
            return None
        return f"{cause}, so rules and behaviors move nothing until {end}."

    def pause(self, run_id: str, cause: str) -> None:
        """Begin a standstill that lasts while this run is paused."""
        self._paused.setdefault(run_id, cause)

    def end_pause(self, run_id: str, *, continued: bool) -> None:
        """Forget that a run is paused. If it has ended instead, the standstill lasts."""
        cause = self._paused.pop(run_id)
        if continued:
            self._on_change()
        else:
            self.begin(f"{cause} before it ended")

    def begin(self, cause: str) -> None:
        """Begin a standstill that lasts until `lift`."""
        self.lasting = cause
        self._log.notify(str(self.reason))
        self._on_change()

    def lift(self) -> None:
        """End a lasting standstill. That of a run which is still paused stays."""
        if self.lasting:
            self.lasting = None
            self._on_change()
