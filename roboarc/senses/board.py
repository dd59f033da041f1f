"""The board: the one place where a host keeps what is sensed, and tests conditions on it.

Listeners hear of a change inside the call that reported it. So even the briefest reading counts,
and what it cancels does not wait for a tick.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Literal, NoReturn, TypeVar

import trio
from msgspec import Struct, field

from roboarc.contracts.base import Scalar
from roboarc.contracts.bindings import Values
from roboarc.contracts.conditions import INSTANT_S, Condition, Demand, Judge, shown
from roboarc.contracts.senses import (
    FACE_AIM,
    MOMENTARY,
    AnyBodySense,
    BodySense,
    Breach,
    OutsideSense,
    Sense,
    Senses,
    SenseState,
    as_scalar,
    is_present,
    reading_passes,
)
from roboarc.contracts.text import clip
from roboarc.errors import RoboArcError
from roboarc.senses.intake import Refusals, sort_readings
from roboarc.senses.tracking import (
    MAX_AGE_S,
    MISSING_SOURCE,
    RECOGNISER_SENSES,
    Backlog,
    Readings,
    Sources,
)
from roboarc.support.clock import WAKE_CHECK_S, is_virtual, time_slept

_SHORTEST_SLEEP_S = 0.001  # A smaller gap between the two clocks is only noise.
NO_VALUES = Values({})

Listener = Callable[[], None]
Key = TypeVar("Key")


class Sensed(Struct, gc=False):
    """What the board hands to one tick of the engine."""

    of_body: Readings = field(default_factory=dict)
    """The reported readings of a body's senses, with at most one moment of each kind."""
    readings: Readings = field(default_factory=dict)
    """The latest reported value of each lasting sense."""
    changes: Mapping[str, list[Any]] = field(default_factory=dict)
    """Each value that a lasting sense has taken since the last tick."""
    live: set[str] = field(default_factory=set)
    """The body's senses that had a source in this tick. The tick fills it in."""


class SenseBoard:
    """The latest reading of each sense. Use it from the Trio thread, with `keep_time` running.

    A sense is present, absent or unknown. Times are those of `clock`. When the computer has slept,
    each reading becomes that much older. An absence gets no longer, since no sensor was watching.
    """

    def __init__(
        self, senses: Mapping[str, Sense], clock: Callable[[], float] | None = None
    ) -> None:
        self.senses = senses
        self.rest_sensors: frozenset[str] = frozenset()
        """Only the profile reports these, since a stop is confirmed by them."""
        self.as_one_change: AbstractContextManager[None] = nullcontext()
        """Is entered around the listeners of one report, so that no run starts on a part of it."""
        self.on_rest_reading: Listener = lambda: None
        """Called after each reading of a rest sensor, even one that is the same as the last."""
        self.early_moments: dict[str, Any] = {}
        """Moments that have just been reported, while listeners hear of them before their tick."""
        self.refusals = Refusals()
        self._clock = clock or trio.current_time
        self._can_sleep = clock is None and not is_virtual()
        self._slept = time_slept()
        self._reported: dict[str, Any] = {}  # Readings that are neither withdrawn nor too old.
        self._perceived: dict[str, Any] = {}  # Values that only the latest tick supplied.
        self._refused: dict[str, str] = {}  # What was wrong with a sense's latest report.
        self._sources = Sources(self.value)
        self._tick = Sensed()
        self._backlog = Backlog()
        self._of_body = {name: it for name, it in senses.items() if isinstance(it, BodySense)}
        self._plain = {name for name, it in senses.items() if not isinstance(it, AnyBodySense)}
        self._momentary = MOMENTARY & {*self._of_body, *FACE_AIM}
        self._with_source = [n for n in MISSING_SOURCE if isinstance(senses.get(n), AnyBodySense)]
        self._taken_over = {name for name, it in senses.items() if isinstance(it, OutsideSense)}
        self._reported_at: dict[str, float] = {}
        self._expires_at: dict[str, float] = {}
        self._presence: dict[str, bool | None] = dict.fromkeys(senses)  # None is unknown.
        self._presence_since = dict.fromkeys(senses, self._clock())
        self._listeners: dict[str, dict[Listener, None]] = defaultdict(dict)
        self._alarms: dict[Listener, float] = {}
        self._next_due = math.inf
        self._timer = trio.CancelScope()
        self._needs_engine = False
        self._start_engine: Listener = lambda: None

    # Reporting

    def report(self, readings: Readings) -> None:
        """Take readings from outside the profile. None withdraws one.

        A bad reading makes its sense unknown, and raises `RoboArcError` after the others are taken.
        """
        self._report({name: it for name, it in readings.items() if name not in self.rest_sensors})
        for name in sorted(self.rest_sensors & readings.keys()):
            raise RoboArcError(
                f"{name!r} is the robot's own rest sensor, so only it may report it."
            )

    def _report(self, readings: Readings) -> None:
        full_kinds = () if self._plain.issuperset(readings) else self._backlog.full_kinds()
        good, bad = sort_readings(readings, self.senses, full_kinds)
        self._take(good, {name: why for name, why in bad.items() if name in self.senses})
        self._need_engine_for(good)
        if bad:
            raise self.refusals.error(bad, self.senses, self._clock())

    def report_for_profile(self, readings: Readings) -> None:
        """Take the profile's readings, except of senses that a process or a recording supplies."""
        self._report({name: it for name, it in readings.items() if name not in self._taken_over})
        if not self.rest_sensors.isdisjoint(readings):
            self.on_rest_reading()

    def replay(self, readings: Readings) -> None:
        """Take a line of a recording. Its readings are checked already, and do not age."""
        readings = {name: it for name, it in readings.items() if name not in self.rest_sensors}
        self._taken_over.update(name for name in readings if name not in self._of_body)
        self._take(readings, {}, ageless=True)

    # Reading

    def value(self, name: str) -> Scalar | None:
        """Return a sense's value, or None while it is unknown or absent."""
        if name in self._refused and name not in self._momentary:
            return None
        for layer in (self.early_moments, self._reported, self._perceived):
            if name in layer:
                return as_scalar(layer[name])
        return None

    def reported_since(self, name: str, time: float) -> bool:
        """Return whether the sense has had a reading at or after this time."""
        return self._reported_at.get(name, -math.inf) >= time

    def tested_value(self, name: str) -> Scalar | None:
        """Return the value that conditions test. Unlike in `value`, a face lasts between frames."""
        if name in self._plain:  # It has only reports.
            return self._reported.get(name)
        value = self.value(name)
        if value is None and name == "face" and name not in self._refused:
            return self._sources.face_in_view
        return value

    def is_known(self, name: str) -> bool:
        return self._presence[name] is not None

    def why_unknown(self, name: str) -> str:
        """Return why a sense is unknown, as the end of a sentence."""
        if name in self._refused:
            return f"its last reading was refused. {self._refused[name].removesuffix('.')}"
        if name in self._with_source:
            return MISSING_SOURCE[name]
        if name in self._reported_at:
            return "its last reading is too old, or was withdrawn"
        return "nothing reports it" if name in self._of_body else "it has never been reported"

    def state(self, name: str) -> SenseState:
        sense, at, value = self.senses[name], self._reported_at.get(name), self.tested_value(name)
        age_ms = None if at is None else round((self._clock() - at) * 1000)
        absent = value is None and self.is_known(name)
        is_sensed = name in self._with_source and name != "self_moving" and self.is_known(name)
        has_source = is_sensed or at is not None
        unused = isinstance(sense, BodySense) and not (has_source or self._listeners.get(name))
        return SenseState(sense.spec.type, value, age_ms, sense.max_age_ms, absent, unused)

    # Conditions. `values` is for a workflow's condition, which must be `filled_in` from them.

    def meets(self, demand: Demand, values: Values = NO_VALUES) -> bool | None:
        """Return whether a demand is met now, or None if that is unknown."""
        test = demand.test
        if not test.field:
            return values.meets(demand)
        if test.value_ref is not None:
            return None
        passed = self.passes_as_rule(test)  # First, because it expires readings that are too old.
        return passed == demand.passes if self.is_known(test.field) else None

    def holds(self, condition: Condition, values: Values = NO_VALUES) -> bool | None:
        """Return whether a condition holds now, or None if that is unknown."""
        return condition.evaluate(lambda demand: self.meets(demand, values))[0]

    def breach(
        self, condition: Condition, values: Values = NO_VALUES, judge: Judge | None = None
    ) -> Breach | None:
        """Return why a condition does not hold now, or None if it does.

        A `judge` is asked in place of `meets`.
        """
        holds, unmet = condition.evaluate(judge or (lambda demand: self.meets(demand, values)))
        if holds:
            return None
        is_stale = any(test.field and not self.is_known(test.field) for test, _ in unmet)
        reason: Literal["stale", "condition"] = "stale" if is_stale else "condition"
        return Breach(reason, self.explain(unmet, values), self.readings_of(condition))

    def explain(self, demands: Iterable[Demand], values: Values = NO_VALUES) -> str:
        """Return why these demands are not met, with no full stop."""
        return clip("; ".join(dict.fromkeys(self._explain(it, values) for it in demands)), 500)

    def readings_of(self, condition: Condition) -> dict[str, Scalar | None]:
        """Return the value of each sense that a condition tests."""
        return {name: self.tested_value(name) for name in condition.senses()}

    def passes_as_rule(self, test: Condition, since: float = -math.inf) -> bool:
        """Return whether a test of a sense passes, with an unknown sense counted as absent.

        An absence counts from `since` at the earliest. Check `is_known` before moving on this.
        """
        name = test.sense
        self._need_engine_for((name,))
        unchanged_s = self.catch_up() - max(self._presence_since[name], since)
        return reading_passes(test, self.senses[name], self.tested_value(name), unchanged_s)

    def _explain(self, demand: Demand, values: Values) -> str:
        test = demand.test
        if test.value_ref is not None:
            return f"{test.value_ref} has no value"
        if test.field is None:
            value = values.get(test.ref or "")
            return f"{test.ref} has no value" if value is None else f"{test.ref} {demand}"
        if not self.is_known(test.field):
            return f"{test.field} is unknown: {self.why_unknown(test.field)}"
        return f"{test.field} is {shown(self.tested_value(test.field))}, and {demand}"

    # Listening

    @contextmanager
    def watching(
        self, condition: Condition, listener: Listener, since: float = -math.inf
    ) -> Iterator[None]:
        """Within the block, call `listener` whenever `condition` may have changed.

        That includes the time at which an absence becomes long enough, counted from `since` at the
        earliest.
        """
        absences = [test for test in condition.tests() if test.absence_s is not None]

        def set_alarm() -> None:
            if absences:
                self.call_at(min(self._absence_passes_at(test, since) for test in absences), tell)

        def tell() -> None:
            set_alarm()
            listener()

        names = set(condition.senses())
        self._need_engine_for(names)
        set_alarm()
        try:
            with self.listening(names, tell if absences else listener):
                yield
        finally:
            self.call_at(math.inf, tell)

    def call_at(self, time: float, listener: Listener) -> None:
        """Call `listener` once at this time, and not at any that was set before."""
        if time == math.inf:
            self._alarms.pop(listener, None)
        else:
            self._alarms[listener] = time
            self._wake_by(time)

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

    # For the engine. A body's senses are worked out only while it ticks.

    @contextmanager
    def starting_engine(self, start: Listener) -> Iterator[None]:
        """Within the block, call `start` once the engine is needed, or now if it is already."""
        if self._needs_engine:
            start()
        self._start_engine = start
        try:
            yield
        finally:
            self._start_engine = lambda: None

    def need_engine(self) -> None:
        """Have the engine started, unless that was asked for before."""
        if not self._needs_engine:
            self._needs_engine = True
            self._start_engine()

    def take_for_tick(self) -> Sensed:
        """Return what the next tick is to sense, and remove it from the backlog."""
        self.catch_up()
        lasting = {name: self._reported[name] for name in self._of_body if name in self._reported}
        moments = self._backlog.take_moments()
        self._tick = Sensed(lasting | moments, self._reported, self._backlog.take_changes())
        return self._tick

    def perceive(self, senses: Senses) -> None:
        """Take the values that the tick has worked out for the body's senses."""
        live, changed = self._tick.live, []
        for name in self._of_body:
            value = getattr(senses, name) if name in live and name not in self._reported else None
            if value != self._perceived.get(name) or (value and name in self._momentary):
                _put(self._perceived, name, value)
                changed.append(name)
        if changed or live != self._sources.ticked:
            self._sources.ticked = live
            self._notify(changed, self._clock())

    # Time

    def catch_up(self) -> float:
        """Expire what is due, in case `keep_time` has not woken yet. Return the time."""
        now = self._clock()
        if self._can_sleep and (slept := time_slept()) > self._slept + _SHORTEST_SLEEP_S:
            seconds, self._slept = slept - self._slept, slept
            self._expire(now, self._age_by(seconds))
        elif now >= self._next_due:
            self._expire(now, [])
        return now

    async def keep_time(self) -> NoReturn:
        """Expire readings and call timed listeners as they come due, until cancelled."""
        while True:
            with trio.CancelScope(deadline=self._deadline()) as self._timer:
                await trio.sleep_forever()
            self.catch_up()

    def _deadline(self) -> float:
        if self._can_sleep and self._next_due < math.inf:
            return min(self._next_due, self._clock() + WAKE_CHECK_S)
        return self._next_due

    def _wake_by(self, time: float) -> None:
        if time < self._next_due:
            self._next_due = time
            self._timer.deadline = self._deadline()

    def _age_by(self, seconds: float) -> list[str]:
        """Make each reading older. Return the senses that lose their value from the last tick."""
        for times in (self._reported_at, self._expires_at, self._sources.heard_until):
            for name in times:
                times[name] -= seconds
        if seconds <= MAX_AGE_S:
            return []
        gone, self._perceived, self._sources.ticked = list(self._perceived), {}, frozenset()
        return gone

    def _expire(self, now: float, changed: list[str]) -> None:
        for name in _pop_due(self._expires_at, now):
            self._reported.pop(name, None)
            if name in self._of_body:  # A bad reading expires too, so the body's own counts again.
                self._refused.pop(name, None)
            changed.append(name)
        _pop_due(self._sources.heard_until, now)
        ringing = _pop_due(self._alarms, now)
        tables = self._expires_at, self._sources.heard_until, self._alarms
        self._next_due = min((at for times in tables for at in times.values()), default=math.inf)
        self._timer.deadline = self._deadline()
        with self.as_one_change:
            self._notify(changed, now)
            for listener in ringing:
                listener()

    def _absence_passes_at(self, test: Condition, since: float) -> float:
        """Return when a timed absence will pass if nothing is reported, or else infinity."""
        name = test.sense
        if self.passes_as_rule(test, since) or self._presence[name]:
            return math.inf
        return max(self._presence_since[name], since) + (test.absence_s or 0)

    # Changing

    def _take(self, readings: Readings, bad: Mapping[str, str], *, ageless: bool = False) -> None:
        """Store a whole report and then notify the listeners, so that they never see half of it."""
        now = self.catch_up()
        changed, moments = [], {}
        for name, value in readings.items():
            if value is not None:
                self._reported_at[name] = now
            if self._refused.pop(name, None) is not None:
                changed.append(name)
            if name in self._momentary:
                if value is not None:
                    moments[name] = value
                continue
            max_age_ms = self.senses[name].max_age_ms
            if value is None or ageless or max_age_ms is None:
                self._expires_at.pop(name, None)
            else:
                self._expires_at[name] = self._due(now + max_age_ms / 1000)
            if self._set(name, value):
                changed.append(name)
        for name, why in bad.items():
            self._refused[name] = why
            self._set(name, None)
            if name in self._of_body:
                self._expires_at[name] = self._due(now + MAX_AGE_S)
            changed.append(name)
        until = now + MAX_AGE_S + INSTANT_S
        if self._of_body and self._sources.hear(readings, until, ageless=ageless):
            self._wake_by(until)
        self.early_moments.update(moments)
        self._notify([*changed, *moments], now)
        if moments:
            self._backlog.add_moments(moments)
            for name in moments:
                self.early_moments.pop(name, None)
            self._notify(list(moments), now)

    def _due(self, time: float) -> float:
        """Set the timer for the instant after `time`, and return that instant."""
        self._wake_by(time + INSTANT_S)
        return time + INSTANT_S

    def _set(self, name: str, value: Any) -> bool:
        """Store a reported value. Return whether it is a change."""
        if value == self._reported.get(name):
            return False
        _put(self._reported, name, value)
        self._backlog.add_change(name, value)
        return True

    def _notify(self, names: list[str], now: float) -> None:
        """Call the listeners of these senses, and of any sense whose source has come or gone."""
        for name in names:
            if name in self.senses:
                self._note_presence(name, now)
        names = names + [name for name in self._with_source if self._note_presence(name, now)]
        if listeners := {each: None for name in names for each in self._listeners[name]}:
            with self.as_one_change:
                for listener in listeners:
                    listener()

    def _note_presence(self, name: str, now: float) -> bool:
        """Work out whether a sense is present, absent or unknown. Return whether that changed."""
        value = self.tested_value(name)
        presence: bool | None = is_present(self.senses[name], value)
        if not presence and name in self._with_source:
            is_live = value is not None or self._sources.is_live(name)
            if not is_live or not self._refused.keys().isdisjoint(_reported_with(name)):
                presence = None
        elif value is None:
            presence = None
        if presence is self._presence[name]:
            return False
        self._presence[name], self._presence_since[name] = presence, now
        return True

    def _need_engine_for(self, names: Iterable[str]) -> None:
        if not (self._needs_engine or self._of_body.keys().isdisjoint(names)):
            self.need_engine()


def _reported_with(name: str) -> tuple[str, ...]:
    """Return the senses of which a bad reading leaves `name` unknown."""
    return RECOGNISER_SENSES if name in RECOGNISER_SENSES else (name,)


def _put(layer: dict[str, Any], name: str, value: Any) -> None:
    if value is None:
        layer.pop(name, None)
    else:
        layer[name] = value


def _pop_due(times: dict[Key, float], now: float) -> list[Key]:
    due = [key for key, at in times.items() if at <= now]
    for key in due:
        del times[key]
    return due
