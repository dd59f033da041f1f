"""Starts behaviors for rules and commands, and maintains the goal, inhibitions and base layer."""

import math
from collections import Counter
from collections.abc import Mapping, Set
from typing import Any

from roboarc.contracts.behavior import (
    BaseLayer,
    DeclareGoal,
    Goal,
    Play,
    RunBehavior,
    SetInhibition,
    SetMode,
    StandingIntents,
)
from roboarc.contracts.text import did_you_mean, quote
from roboarc.engine.catalog import BASE_LAYER, LIBRARY, Behavior, check_inhibitable, find_behavior
from roboarc.engine.notes import TickNotes
from roboarc.engine.playing import ActiveBehaviors, Playing
from roboarc.engine.rules import React
from roboarc.engine.targets import Params, Surroundings
from roboarc.errors import RoboArcError

MAX_PLAYING = 64
"""With this many playing, commands are refused. Rules start no behavior twice, so need no limit."""


class Admissions:
    """Decides what starts to play. `energy` is the base layer's, or None to have no such layer."""

    def __init__(
        self,
        active: ActiveBehaviors,
        surroundings: Surroundings,
        notes: TickNotes,
        energy: float | None,
    ) -> None:
        self.modes: Mapping[str, Params] = {}
        self.mode: str | None = None
        self.inhibitions: frozenset[str] = frozenset()
        self.disabled_by_rules: Set[str] = frozenset()
        self.base: Playing | None = None
        self._base_params = None if energy is None else {"energy": energy}
        self._goal: Goal | None = None
        self._goal_playing: Playing | None = None
        self._active = active
        self._surroundings = surroundings
        self._notes = notes
        self._numbers: Counter[str] = Counter()

    def react(self, rule: React, behavior: Behavior) -> None:
        """Start the behavior of a rule that has fired."""
        playing_id = f"rule:{rule.id}:{self.number('rule')}"
        params = self.resolve(behavior, rule.params)
        self._active.admit(
            new_playing(playing_id, behavior, params, rule.duration_s or behavior.duration)
        )

    def play(self, request: Play | RunBehavior) -> dict[str, Any]:
        """Start the behavior that a command asks for, and return the fields of the answer."""
        behavior, params = self.checked(request.name, request.params)
        looping = behavior.duration is None if request.loop is None else request.loop
        duration = request.duration
        if duration is not None and not 0 < duration < math.inf:
            raise RoboArcError(f"The duration must be over 0 seconds, not {duration:g}.")
        if duration is None and not looping:
            duration = behavior.once(params)
        self._check_may_play(behavior, params)

        if duration is None and behavior.name == BASE_LAYER and self._base_was_stopped():
            self._base_params = params
            playing, displaced = self._admit_base(params), []
        else:
            playing = self._playing_for(request, behavior, params, duration)
            playing.looping = looping
            displaced = self._active.admit(playing)
        return {
            "id": playing.id,
            "name": playing.name,
            "class": playing.priority,
            "channels": sorted(playing.channels),
            "evicted": [other.id for other in displaced],
        }

    def declare_goal(self, request: DeclareGoal) -> dict[str, Any]:
        """Set or clear the standing goal, and return the fields of the answer."""
        previous = self._goal
        if request.goal is None:
            self.clear_goal()
            return {"goal": None, "cleared": previous}
        behavior, params = self.checked(request.goal, request.params)
        self._drop_goal()
        self._goal = Goal(behavior.name, params)
        self._notes.intent("update" if previous else "declare", behavior.name, {"params": params})
        return {"goal": behavior.name, "params": params}

    def clear_goal(self) -> None:
        if self._goal:
            self._notes.intent("clear", self._goal.name, {})
        self._drop_goal()

    def set_mode(self, request: SetMode) -> dict[str, Any]:
        if request.mode is not None and request.mode not in self.modes:
            known = ", ".join(self.modes) or "none"
            hint = did_you_mean(request.mode, self.modes) or f" The rules have: {known}."
            raise RoboArcError(f"There is no mode {quote(request.mode)}.{hint}")
        self.mode = request.mode
        return {"mode": self.mode}

    def set_inhibition(self, request: SetInhibition) -> dict[str, Any]:
        check_inhibitable(request.behaviors)
        self.inhibitions = frozenset(request.behaviors)
        return {"behaviors": sorted(self.inhibitions)}

    def maintain(self) -> None:
        """Evict what is inhibited, and start the goal and the base layer again if they ended."""
        if self.inhibitions:
            for _ in self._active.inhibit(self.inhibitions):
                payload = {"kind": "set_inhibition", "reason": "inhibited"}
                self._notes.intent("blocked", "set_inhibition", payload)
        if self._goal and (not self._goal_playing or self._goal_playing.ending):
            self._admit_goal(self._goal)
        base_is_missing = not self.base or self.base.ending in ("inhibited", "stop-all")
        if base_is_missing and self._base_params and not self._is_inhibited(BASE_LAYER):
            self._admit_base({**LIBRARY[BASE_LAYER].params, **self._base_params})

    def checked(self, name: str, params: Params) -> tuple[Behavior, dict[str, float]]:
        """Return a behavior and all its parameters. Raises if this body cannot play it."""
        behavior = find_behavior(name)
        behavior.check_params(params)
        if set(behavior.channels).isdisjoint(self._active.channels):
            raise RoboArcError(f"{name} moves the {behavior.channels[0]}, which this body lacks.")
        return behavior, self.resolve(behavior, params)

    def resolve(self, behavior: Behavior, params: Params) -> dict[str, float]:
        """Return all of a behavior's parameters, with those of the current mode applied."""
        return behavior.resolve(params, {} if self.mode is None else self.modes[self.mode])

    def number(self, series: str) -> int:
        """Return the next number in a series, for the id of a `Playing`."""
        self._numbers[series] += 1
        return self._numbers[series]

    def standing(self) -> StandingIntents:
        return StandingIntents(self._goal, tuple(sorted(self.inhibitions)), self.mode)

    def base_layer(self) -> BaseLayer:
        seeded = self._base_params is not None
        if not self.base or not self.base.ending:
            return BaseLayer(seeded, active=self.base is not None, stopped_by=None)
        return BaseLayer(seeded, False, "inhibition" if self.base.ending == "inhibited" else "stop")

    def _check_may_play(self, behavior: Behavior, params: Params) -> None:
        if self._is_inhibited(behavior.name):
            raise RoboArcError(f"{behavior.name} is inhibited.")
        if len(self._active.playing) >= MAX_PLAYING:
            raise RoboArcError(f"{MAX_PLAYING} behaviors are playing already. Stop some first.")
        behavior.check_target(params, self._surroundings)

    def _playing_for(
        self,
        request: Play | RunBehavior,
        behavior: Behavior,
        params: Params,
        duration: float | None,
    ) -> Playing:
        name = behavior.name
        if isinstance(request, RunBehavior):
            if duration is None and name != BASE_LAYER:
                raise RoboArcError(
                    f"{name} would loop for ever. Give it a duration, or declare it as a goal."
                )
            return new_playing(
                f"intent:run:{name}:{self.number('intent')}", behavior, params, duration
            )
        channels = tuple(dict.fromkeys(request.channels or behavior.channels))
        if foreign := [channel for channel in channels if channel not in behavior.channels]:
            raise RoboArcError(
                f"{name} does not move the {foreign[0]}, only: {', '.join(behavior.channels)}."
            )
        playing = new_playing(f"{name}-{self.number('run')}", behavior, params, duration)
        playing.channels, playing.priority = channels, request.priority or behavior.priority
        return playing

    def _admit_goal(self, goal: Goal) -> None:
        if self._goal_playing and self._goal_playing.ending == "error":
            self.clear_goal()  # It would only fail again.
        elif not self._is_inhibited(goal.name):
            playing_id = f"intent:goal:{goal.name}:{self.number('intent')}"
            self._goal_playing = new_playing(playing_id, LIBRARY[goal.name], goal.params, None)
            self._active.admit(self._goal_playing)
            payload = {"kind": "declare_goal", "reason": "re-admit", "goal": goal.name}
            self._notes.intent("applied", "declare_goal", payload)

    def _drop_goal(self) -> None:
        if self._goal_playing:
            self._active.evict(self._goal_playing, "stopped")
        self._goal = self._goal_playing = None

    def _admit_base(self, params: Params) -> Playing:
        self.base = new_playing(
            f"{BASE_LAYER}-{self.number('run')}", LIBRARY[BASE_LAYER], params, None
        )
        self._active.admit(self.base)
        return self.base

    def _base_was_stopped(self) -> bool:
        return self.base is not None and self.base.ending is not None

    def _is_inhibited(self, name: str) -> bool:
        return name in self.inhibitions or name in self.disabled_by_rules


def new_playing(
    playing_id: str, behavior: Behavior, params: Params, duration: float | None
) -> Playing:
    """Return a `Playing` of `behavior` that has not been admitted yet."""
    return Playing(
        playing_id,
        behavior.name,
        behavior.channels,
        behavior.start(params),
        duration,
        behavior.priority,
        looping=behavior.duration is None or duration is None,
    )
