"""Decides, tick by tick, which rules fire and why the others that match do not."""

import math
from collections.abc import Iterator, Sequence, Set
from typing import Any, Literal, Protocol

from roboarc.contracts.base import Scalar
from roboarc.contracts.blocks import RuleBlock, SuppressReason
from roboarc.contracts.senses import BodySense, is_present, reading_passes
from roboarc.contracts.workflow import Workflow
from roboarc.engine.notes import TickNotes
from roboarc.engine.playing import ActiveBehaviors
from roboarc.engine.rules import Inhibit, React, Rule, RuleSet
from roboarc.engine.targets import EPSILON, Surroundings
from roboarc.senses.checks import Declared

BODY_SENSE_CLEARS_S = 1.0
"""A face or a word is absent between two reports, so only a longer absence clears a condition."""


class Runs(Protocol):
    """What rules need to know of the host's runs."""

    def running(self) -> Set[str]:
        """Return the ids of the workflows that have a run."""

    def cancellable(self) -> Set[str]:
        """Return the ids of the workflows that have a run which has not been cancelled yet."""

    def only_stops(self, workflow: Workflow) -> bool:
        """Return whether all that the workflow can do is stop the robot."""


class NoRuns:
    """The `Runs` of an engine that has no host."""

    def running(self) -> Set[str]:
        return frozenset()

    cancellable = running

    def only_stops(self, workflow: Workflow) -> bool:
        return False


class RuleFiring:
    """Tests the rules on each tick.

    `waiting` has the ids of the rules that may not fire until their condition has been false. The
    caller keeps that set, so that it outlasts a reload.
    """

    def __init__(
        self,
        rules: RuleSet,
        active: ActiveBehaviors,
        surroundings: Surroundings,
        notes: TickNotes,
        waiting: set[str],
    ) -> None:
        self.rules = rules
        self._waiting = waiting
        self.disabled: Set[str] = frozenset()
        """The behaviors that the inhibit rules which match now have disabled."""
        self._inhibits = [
            (r, _RuleState(r, rules.senses)) for r in rules.rules if isinstance(r, Inhibit)
        ]
        self._reacts = [
            (r, _RuleState(r, rules.senses)) for r in rules.rules if isinstance(r, React)
        ]
        self._active = active
        self._surroundings = surroundings
        self._notes = notes

    def wait_to_clear(self, name: str) -> None:
        """Hold back the rules that start this workflow or behavior, until their tests fail."""
        starters = (rule for rule, _ in self._reacts if self.rules.started_by(rule) == name)
        self._waiting.update(rule.id for rule in starters)

    def fire(
        self, inhibited: Set[str], runs: Runs, stopped: bool, standstill: bool
    ) -> Iterator[Rule]:
        """Yield each rule that fires. The caller acts on it before the next one is tested.

        `inhibited` has behaviors' names. In a `standstill`, only a stop workflow is started.
        """
        surroundings = self._surroundings
        disabled: set[str] = set()
        barred_workflows: set[str] = set()
        self.disabled = disabled
        for inhibit, state in self._inhibits:
            if state.matches(surroundings):
                disabled.update(inhibit.disable)
                barred_workflows.update(inhibit.cancel)
                reason = state.holding_off(surroundings.now)
                if reason and self._has_work(inhibit, runs):  # No timer holds back a stop.
                    reason = None
                if self._decide(inhibit, state, reason):
                    yield inhibit

        running = runs.running()
        for react, state in self._reacts:
            if not state.matches(surroundings):
                if react.id in self._waiting and state.has_cleared(surroundings.now):
                    self._waiting.remove(react.id)
                continue
            name = self.rules.started_by(react)
            if react.run:
                barred = standstill or name in disabled or name in inhibited
                active = self._active.is_playing(name)
            else:
                is_still = standstill and not runs.only_stops(self.rules.workflows[react.id])
                barred = is_still or name in barred_workflows
                active = name in running
            if barred or stopped:
                reason = "inhibited"
            elif react.id in self._waiting:
                reason = "rearming"
            else:
                reason = state.holding_off(surroundings.now)
            if self._decide(react, state, reason or ("already-active" if active else None)):
                running = running if react.run else {*running, name}
                yield react

    def _has_work(self, rule: Inhibit, runs: Runs) -> bool:
        """Return whether something that the rule would end is playing or running."""
        names = (playing.name for playing in self._active.playing if not playing.holder)
        return any(name in rule.disable for name in names) or bool(
            rule.cancel and not runs.cancellable().isdisjoint(rule.cancel)
        )

    def _decide(self, rule: Rule, state: "_RuleState", reason: SuppressReason | None) -> bool:
        """Fire a matching rule unless there is a `reason` not to. Return whether it fired."""
        if reason is None:
            state.fire(self._surroundings.now)
            self._report(rule, "fire", "fired")
        elif reason != state.reported:
            state.reported = reason
            self._report(rule, "suppress", reason)
        return reason is None

    def _report(self, rule: Rule, action: Literal["fire", "suppress"], reason: str) -> None:
        notes, fired = self._notes, action == "fire"
        block = RuleBlock(
            notes.ts,
            notes.tick,
            action,
            rule.id,
            "react" if isinstance(rule, React) else "inhibit",
            rule.when.sense,
            str(rule.when.op),
            reason,
            self.rules.started_by(rule) if fired and isinstance(rule, React) else None,
            tuple(sorted(set(rule.disable))) if fired and isinstance(rule, Inhibit) else (),
        )
        notes.blocks.append(block)


class _RuleState:
    """What one rule remembers between ticks."""

    def __init__(self, rule: Rule, senses: Declared) -> None:
        self._rule = rule
        self._sense = senses[rule.when.sense]
        self._of_body = isinstance(self._sense, BodySense)
        self._counts_absence = rule.when.absence_s is not None
        self._absent_since: float | None = None
        self._was_present = False  # In the latest tick. Kept only if the rule counts an absence.
        self._fired_at: float | None = None
        self._false_since = math.inf
        self._armed = True
        self.reported: SuppressReason | None = None

    def matches(self, surroundings: Surroundings) -> bool:
        """Return whether the rule matches on this tick. Call it once on every tick."""
        name = self._rule.when.sense
        value = surroundings.value(name)
        holds = self._passes(value, surroundings.changes.get(name, ()), surroundings.now)
        if holds or (value is None and not self._of_body):
            self._false_since = math.inf
            # An unknown sense matches an inhibit rule and no react rule, and clears nothing.
            return holds or isinstance(self._rule, Inhibit)
        self.reported = None
        self._false_since = min(self._false_since, surroundings.now)
        if not self._armed:
            self._armed = surroundings.now - self._false_since >= self._rule.hysteresis - EPSILON
        return False

    def _passes(self, value: Scalar | None, changes: Sequence[Any], now: float) -> bool:
        """Return whether the sense passes now, or did with a value that it had between ticks."""
        test, sense = self._rule.when, self._sense
        if not self._counts_absence:
            return reading_passes(test, sense, value) or any(
                reading_passes(test, sense, each) for each in changes
            )
        self._was_present = any(is_present(sense, each) for each in (value, *changes))
        if value is None and not self._of_body and isinstance(self._rule, React):
            self._absent_since = None  # A dead sensor is no absence to a rule that starts motion.
            return False
        if self._absent_since is None or self._was_present:
            self._absent_since = now
        return reading_passes(test, sense, value, now - self._absent_since)

    def has_cleared(self, now: float) -> bool:
        """Return whether the rule's test has been known to fail for long enough."""
        if self._counts_absence:  # After a restart such a test fails at first, which shows nothing.
            return self._was_present
        return now - self._false_since >= (BODY_SENSE_CLEARS_S - EPSILON if self._of_body else 0)

    def holding_off(self, now: float) -> SuppressReason | None:
        """Return which of the rule's own timers holds it back, if either does."""
        if not self._armed:
            return "rearming"
        if self._fired_at is not None and now - self._fired_at < self._rule.cooldown_s - EPSILON:
            return "cooldown"
        return None

    def fire(self, now: float) -> None:
        self._fired_at, self._armed, self.reported = now, not self._rule.hysteresis, None
