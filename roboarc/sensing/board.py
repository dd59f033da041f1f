"""The one place where a host keeps what is sensed.

A change is told to its listeners on the spot, inside the call that reported it. So a reading that
lasts one moment counts, and what it cancels waits for no tick.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

import trio
from msgspec import Struct, field

from roboarc.contracts.base import Scalar
from roboarc.contracts.conditions import Condition
from roboarc.contracts.senses import (
    FACE_AIM,
    MOMENTARY,
    BodySense,
    OutsideSense,
    Sense,
    Senses,
    SenseState,
)
from roboarc.sensing.backlog import Backlog, Readings
from roboarc.sensing.checks import checked_reading
from roboarc.sensing.verdicts import INSTANT_S, as_scalar, is_present, passes

Listener = Callable[[], None]


class Sensed(Struct, gc=False):
    """What the board hands to one tick of the engine."""

    of_body: Readings = field(default_factory=dict)
    """The reported readings of a body's senses, with at most one moment of each kind."""
    readings: Readings = field(default_factory=dict)
    changes: Mapping[str, list[Any]] = field(default_factory=dict)
    """Each value that a lasting sense has taken since the last tick."""


class SenseBoard:
    """Use it from the Trio thread only, with `keep_time` running."""

    def __init__(
        self, senses: Mapping[str, Sense], clock: Callable[[], float] = trio.current_time
    ) -> None:
        self.senses = senses
        self.glimpse: dict[str, Any] = {}
        """A momentary reading, while listeners are told of it ahead of its tick."""
        self._clock = clock
        self._reported: dict[str, Any] = {}  # Neither withdrawn nor too old.
        self._perceived: dict[str, Any] = {}  # What the latest tick had, and nobody reported.
        self._backlog = Backlog()
        self._of_body = [name for name, sense in senses.items() if isinstance(sense, BodySense)]
        self._momentary = MOMENTARY & {*self._of_body, *FACE_AIM}
        self._taken_over = {name for name, it in senses.items() if isinstance(it, OutsideSense)}
        self._reported_at: dict[str, float] = {}
        self._expires_at: dict[str, float] = {}
        self._absent_since = dict.fromkeys(senses, clock())
        self._listeners: dict[str, dict[Listener, None]] = defaultdict(dict)
        self._alarms: dict[Listener, float] = {}
        self._next_due = math.inf
        self._timer = trio.CancelScope()
        self._needs_engine = False
        self._start_engine: Listener = lambda: None

    # Reporting

    def report(self, readings: Readings) -> None:
        """Take all of `readings` or, raising RoboArcError, none. None withdraws a reading."""
        checked = {name: checked_reading(name, it, self.senses) for name, it in readings.items()}
        if not self._momentary.isdisjoint(checked):
            self._backlog.check_room(checked)
        self._take(checked)
        self._attend(checked)

    def report_for_profile(self, readings: Readings) -> None:
        """`report`, but for the senses that an outside process or a recording has taken over."""
        self.report({name: it for name, it in readings.items() if name not in self._taken_over})

    def replay(self, readings: Readings) -> None:
        """Take a recording's readings, which have been checked and do not age."""
        self._taken_over.update(name for name in readings if name not in self._of_body)
        self._take(readings, ageless=True)

    # Reading

    def value(self, name: str) -> Scalar | None:
        """None while the sense is unknown or absent."""
        for layer in (self.glimpse, self._reported, self._perceived):
            if name in layer:
                return as_scalar(layer[name])
        return None

    def was_reported(self, name: str) -> bool:
        return name in self._reported_at

    def state(self, name: str) -> SenseState:
        sense, at = self.senses[name], self._reported_at.get(name)
        age_ms = None if at is None else round((self._clock() - at) * 1000)
        return SenseState(sense.spec.type, self.value(name), age_ms, sense.max_age_ms)

    def readings_of(self, condition: Condition) -> dict[str, Scalar | None]:
        return {test.field: self.value(test.field) for test in condition.tests() if test.field}

    def passes(self, test: Condition, since: float = -math.inf) -> bool:
        """Whether a test of a sense passes now. An absence counts from `since` at the earliest."""
        name = str(test.field)
        self._attend((name,))
        absent_s = self.catch_up() - max(self._absent_since[name], since)
        return passes(test, self.senses[name], self.value(name), absent_s)

    # Listening

    @contextmanager
    def watching(
        self, condition: Condition, listener: Listener, since: float = -math.inf
    ) -> Iterator[None]:
        """Within the block, call `listener` whenever `condition` may have changed."""
        absences = [test for test in condition.tests() if test.op == "absent_for"]

        def set_alarm() -> None:
            if absences:
                self._alarms[tell] = min(self._long_enough_at(test, since) for test in absences)
                self._wake_by(self._alarms[tell])

        def tell() -> None:
            set_alarm()
            listener()

        names = self.readings_of(condition)
        self._attend(names)
        set_alarm()
        try:
            with self.listening(names, tell):
                yield
        finally:
            self._alarms.pop(tell, None)

    @contextmanager
    def listening(self, names: Iterable[str], listener: Listener) -> Iterator[None]:
        """Within the block, call `listener` whenever one of these senses changes."""
        tables = [self._listeners[name] for name in names]
        for listeners in tables:
            listeners[listener] = None
        try:
            yield
        finally:
            for listeners in tables:
                del listeners[listener]

    # The engine's side. Only its ticks work out a body's senses.

    @contextmanager
    def starting_engine(self, start: Listener) -> Iterator[None]:
        """Within the block, call `start` once: as soon as the engine is needed, or if it was."""
        if self._needs_engine:
            start()
        self._start_engine = start
        try:
            yield
        finally:
            self._start_engine = lambda: None

    def need_engine(self) -> None:
        if not self._needs_engine:
            self._needs_engine = True
            self._start_engine()

    def take_for_tick(self) -> Sensed:
        self.catch_up()
        lasting = {name: self._reported[name] for name in self._of_body if name in self._reported}
        moments = self._backlog.take_moments()
        return Sensed(lasting | moments, self._reported, self._backlog.take_changes())

    def perceive(self, senses: Senses) -> None:
        changed = []
        for name in self._of_body:
            value = None if name in self._reported else getattr(senses, name)
            if value != self._perceived.get(name) or (value and name in self._momentary):
                self._put(self._perceived, name, value, self._clock())
                changed.append(name)
        self._tell(changed)

    # Time

    def catch_up(self) -> float:
        """Do what has come due, should the timer's task not have had its turn. Returns the time."""
        now = self._clock()
        if now >= self._next_due:
            expired = [name for name, at in self._expires_at.items() if at <= now]
            ringing = [listener for listener, at in self._alarms.items() if at <= now]
            for name in expired:
                self._put(self._reported, name, None, self._expires_at.pop(name))
            for listener in ringing:
                del self._alarms[listener]
            due = [*self._expires_at.values(), *self._alarms.values()]
            self._timer.deadline = self._next_due = min(due, default=math.inf)
            self._tell(expired)
            for listener in ringing:
                listener()
        return now

    async def keep_time(self) -> NoReturn:
        while True:
            with trio.CancelScope(deadline=self._next_due) as self._timer:
                await trio.sleep_forever()
            self.catch_up()

    def _take(self, readings: Readings, *, ageless: bool = False) -> None:
        now = self.catch_up()
        changed, moments = [], {}
        for name, value in readings.items():
            if value is not None:
                self._reported_at[name] = now
            if name in self._momentary:
                if value is not None:
                    moments[name] = value
                continue
            max_age_ms = self.senses[name].max_age_ms
            if value is None or ageless or max_age_ms is None:
                self._expires_at.pop(name, None)
            else:
                self._expires_at[name] = now + max_age_ms / 1000 + INSTANT_S
                self._wake_by(self._expires_at[name])
            if value != self._reported.get(name):
                self._put(self._reported, name, value, now)
                self._backlog.add_change(name, value)
                changed.append(name)
        self.glimpse.update(moments)
        self._tell([*changed, *moments])
        if moments:
            self._backlog.add_moments(moments)
            for name in moments:
                self._put(self.glimpse, name, None, now)
            self._tell(moments)

    def _put(self, layer: dict[str, Any], name: str, value: Any, now: float) -> None:
        if is_present(layer.pop(name, None)):
            self._absent_since[name] = now
        if value is not None:
            layer[name] = value

    def _tell(self, names: Iterable[str]) -> None:
        for listener in {each: None for name in names for each in self._listeners[name]}:
            listener()

    def _attend(self, names: Iterable[str]) -> None:
        if not self._needs_engine and any(name in self._of_body for name in names):
            self.need_engine()

    def _wake_by(self, time: float) -> None:
        if time < self._next_due:
            self._timer.deadline = self._next_due = time

    def _long_enough_at(self, test: Condition, since: float) -> float:
        """When an `absent_for` comes to pass, if nothing is reported until then."""
        if is_present(self.value(str(test.field))) or self.passes(test, since):
            return math.inf
        return max(self._absent_since[str(test.field)], since) + float(test.value or 0)
