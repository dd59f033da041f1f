"""The behaviors that are playing, and which of them gets each channel."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from roboarc.contracts.behavior import ActiveBehavior, BehaviorClass, Channel
from roboarc.engine.notes import TickNotes
from roboarc.engine.targets import EPSILON, Motion, Surroundings, Targets

Ending = Literal["finished", "stopped", "stop-all", "inhibited", "displaced", "error"]

_RANK = {priority: rank for rank, priority in enumerate(get_args(BehaviorClass))}
_ERROR_NOTICE_INTERVAL_S = 10.0


@dataclass(eq=False, slots=True)
class Playing:
    """One behavior or goto, from its start (its admission) to its end (its eviction)."""

    id: str
    name: str
    channels: tuple[Channel, ...]
    motion: Motion
    duration: float | None
    priority: BehaviorClass = "stoppable"
    looping: bool = False
    holder: str | None = None
    """The workflow step that asked for it. It plays only on channels which that step holds."""
    announced: bool = True
    """Whether its admission and eviction get blocks. A goto has blocks of its own."""
    then: Targets | None = None
    """The targets to stay at once it has played out. With None, it ends instead."""
    began: float = 0.0
    played_out: bool = False
    ending: Ending | None = None

    def describe(self, now: float, *, base: bool) -> ActiveBehavior:
        age = now - self.began
        remaining = None if self.duration is None else round(max(self.duration - age, 0), 2)
        return ActiveBehavior(
            self.id,
            self.name,
            self.priority,
            tuple(sorted(self.channels)),
            self.looping,
            round(age, 2),
            remaining,
            base,
        )


Winners = dict[Channel, tuple[Playing, tuple[float, ...]]]
"""For each channel, what drives it on this tick, and to which target."""


class ActiveBehaviors:
    """All that is playing."""

    def __init__(
        self, channels: tuple[Channel, ...], surroundings: Surroundings, notes: TickNotes
    ) -> None:
        self.playing: list[Playing] = []
        """Oldest first."""
        self.channels = channels
        self._surroundings = surroundings
        self._notes = notes
        self._error_noticed_at: dict[str, float] = {}

    def admit(self, playing: Playing) -> list[Playing]:
        """Start `playing` on those of its channels that the body has. Return what it displaced."""
        playing.began = self._surroundings.now
        playing.channels = tuple(
            channel for channel in playing.channels if channel in self.channels
        )
        displaced = self.evict_where(lambda other: _displaces(playing, other), "displaced")
        self.playing.append(playing)
        if playing.announced:
            self._announce("admit", playing, {"class": playing.priority})
        return displaced

    def evict(self, playing: Playing, ending: Ending) -> None:
        """End `playing`, unless it has ended already."""
        if playing.ending is not None:
            return
        playing.ending = ending
        self.playing.remove(playing)
        if playing.announced:
            self._announce("evict", playing, {"reason": ending})

    def evict_where(self, test: Callable[[Playing], bool], ending: Ending) -> list[Playing]:
        """End all that passes `test`, and return what was ended."""
        evicted = [playing for playing in self.playing if test(playing)]
        for playing in evicted:
            self.evict(playing, ending)
        return evicted

    def inhibit(self, names: frozenset[str]) -> list[Playing]:
        """End and return the behaviors with these names, except those of workflow steps."""
        return self.evict_where(
            lambda playing: playing.name in names and not playing.holder, "inhibited"
        )

    def is_playing(self, name: str) -> bool:
        return any(playing.name == name for playing in self.playing)

    def compose(self, holders: Mapping[Channel, str | None]) -> Winners:
        """Advance every behavior, and give each channel to the strongest that wants it.

        `holders` has the channels that may move, each with the workflow step that holds it.
        """
        winners: Winners = {}
        for playing in self.playing.copy():
            targets = self._advance(playing)
            for channel in playing.channels:
                if channel in targets and channel in holders and holders[channel] == playing.holder:
                    rival = winners.get(channel)
                    if rival is None or _RANK[playing.priority] >= _RANK[rival[0].priority]:
                        winners[channel] = playing, targets[channel]
        return winners

    def _announce(
        self, action: Literal["admit", "evict"], playing: Playing, detail: dict[str, str]
    ) -> None:
        holder = {"holder": playing.holder} if playing.holder else {}
        detail = {"id": playing.id, **detail, **holder}
        self._notes.motion(action, playing.name, playing.channels, detail)

    def _advance(self, playing: Playing) -> Targets:
        """Return the targets of `playing` for this tick. Evict it if it has ended or raised."""
        if playing.played_out and playing.then:
            return playing.then
        age = self._surroundings.now - playing.began
        expired = False
        if playing.duration is not None and age >= playing.duration - EPSILON:
            age, expired = playing.duration, True
        try:
            targets = playing.motion(age, self._surroundings)
            if targets and not math.isfinite(sum(map(sum, targets.values()))):
                raise ValueError("its pose is not finite")
        except Exception as error:
            self._evict_broken(playing, error)
            return {}
        if targets is None or expired:
            playing.played_out = True
            if playing.then:
                return playing.then
            self.evict(playing, "finished")
        return targets or {}

    def _evict_broken(self, playing: Playing, error: Exception) -> None:
        self.evict(playing, "error")
        # Limit the notices: a rule without a cooldown starts it again on every tick.
        now = self._surroundings.now
        if now - self._error_noticed_at.get(playing.name, -math.inf) >= _ERROR_NOTICE_INTERVAL_S:
            self._error_noticed_at[playing.name] = now
            self._notes.notices.append(
                f"behavior {playing.name} ({playing.id}) failed and was evicted: {error}. "
                "Check its parameters."
            )


def _displaces(playing: Playing, other: Playing) -> bool:
    return (
        playing.priority == "stopping"
        and other.priority == "stoppable"
        and not other.holder
        and not set(playing.channels).isdisjoint(other.channels)
    )
