"""Decides, tick by tick, which rules fire and why the others that match do not."""

import math
from collections.abc import Iterator, Set
from typing import Literal

from roboarc.behavior.motion.active import ActiveBehaviors
from roboarc.behavior.motion.targets import EPSILON, Surroundings
from roboarc.behavior.rules.condition import TickTest
from roboarc.behavior.rules.model import Inhibit, React, Rule, RuleSet
from roboarc.behavior.tick_notes import TickNotes
from roboarc.contracts.blocks import RuleBlock, SuppressReason
from roboarc.sensing.checks import Declared


class _Timers:
    """What one rule remembers."""

    def __init__(self, rule: Rule, senses: Declared) -> None:
        self._rule = rule
        self._test = TickTest(rule.when.test(), senses[rule.when.field])
        self._fired_at: float | None = None
        self._false_since = math.inf
        self._armed = True
        self.reported: SuppressReason | None = None

    def matches(self, surroundings: Surroundings) -> bool:
        name = self._rule.when.field
        if self._test.holds(
            surroundings.value(name), surroundings.changes.get(name, ()), surroundings.now
        ):
            self._false_since = math.inf
            return True
        self.reported = None
        if not self._armed:
            self._false_since = min(self._false_since, surroundings.now)
            self._armed = surroundings.now - self._false_since >= self._rule.hysteresis - EPSILON
        return False

    def holding_off(self, now: float) -> SuppressReason | None:
        if not self._armed:
            return "rearming"
        if self._fired_at is not None and now - self._fired_at < self._rule.cooldown_s - EPSILON:
            return "cooldown"
        return None

    def fire(self, now: float) -> None:
        self._fired_at, self._armed, self.reported = now, not self._rule.hysteresis, None


class RuleFiring:
    def __init__(
        self, rules: RuleSet, active: ActiveBehaviors, surroundings: Surroundings, notes: TickNotes
    ) -> None:
        self.rules = rules
        self.disabled: Set[str] = frozenset()
        """The behaviors that an inhibit rule which matches right now lists."""
        self._inhibits = [
            (r, _Timers(r, rules.senses)) for r in rules.rules if isinstance(r, Inhibit)
        ]
        self._reacts = [(r, _Timers(r, rules.senses)) for r in rules.rules if isinstance(r, React)]
        self._active = active
        self._surroundings = surroundings
        self._notes = notes

    def fire(self, inhibited: Set[str], running: Set[str], stopped: bool) -> Iterator[Rule]:
        """Yield each rule that fires. The caller acts on it before the next one is tested.

        `inhibited` has behaviors' names, and `running` the ids of the workflows that have a run.
        """
        surroundings = self._surroundings
        disabled: set[str] = set()
        barred_workflows: set[str] = set()
        self.disabled = disabled
        for inhibit, timers in self._inhibits:
            if timers.matches(surroundings):
                disabled.update(inhibit.disable)
                barred_workflows.update(inhibit.cancel)
                if self._decide(inhibit, timers, timers.holding_off(surroundings.now)):
                    yield inhibit

        for react, timers in self._reacts:
            if not timers.matches(surroundings):
                continue
            name = self.rules.started_by(react)
            if react.run:
                barred = name in disabled or name in inhibited
                active = self._active.is_playing(name)
            else:
                barred, active = name in barred_workflows, name in running
            reason = "inhibited" if barred or stopped else timers.holding_off(surroundings.now)
            if self._decide(react, timers, reason or ("already-active" if active else None)):
                running = running if react.run else {*running, name}
                yield react

    def _decide(self, rule: Rule, timers: _Timers, reason: SuppressReason | None) -> bool:
        if reason is None:
            timers.fire(self._surroundings.now)
            self._report(rule, "fire", "fired")
        elif reason != timers.reported:
            timers.reported = reason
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
            rule.when.field,
            rule.when.op,
            reason,
            self.rules.started_by(rule) if fired and isinstance(rule, React) else None,
            tuple(sorted(set(rule.disable))) if fired and isinstance(rule, Inhibit) else (),
        )
        notes.blocks.append(block)
