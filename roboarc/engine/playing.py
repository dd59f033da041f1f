"""The behaviors that are playing, and which of them gets each channel."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from roboarc.contracts.behavior import ActiveBehavior, Channel, Priority
from roboarc.engine.notes import TickNotes
from roboarc.engine.targets import EPSILON, Motion, Surroundings, Targets

Ending = Literal["finished", "stopped", "stop-all", "inhibited", "displaced", "error"]

_RANK = {priority: rank for rank, priority in enumerate(get_args(Priority))}
_ERROR_NOTICE_INTERVAL_S = 10.0


@dataclass(eq=False, slots=True)
class Playing:
    """One admission of a behavior."""

    id: str
    name: str
    channels: tuple[Channel, ...]
    motion: Motion
    duration: float | None
    priority: Priority = "stoppable"
    looping: bool = False
    holder: str | None = None
    """The workflow step that asked for it. It plays only on channels which that step holds."""
    announced: bool = True
    """False for a goto, which has blocks of its own."""
    then: Targets | None = None
    """Where to go and stay once it has played out, instead of ending."""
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


class ActiveBehaviors:
    def __init__(
        self, channels: tuple[Channel, ...], surroundings: Surroundings, notes: TickNotes
    ) -> None:
        self.playing: list[Playing] = []
        """Oldest first."""
        self.channels = channels
        self._surroundings = surroundings
        self._notes = notes
        self._error_noticed_at: dict[str, float] = {}

    def admit(self, entry: Playing) -> list[Playing]:
        """Start `entry` on those of its channels that the body has. Returns what it displaced."""
        entry.began = self._surroundings.now
        entry.channels = tuple(channel for channel in entry.channels if channel in self.channels)
        displaced = self.evict_where(lambda other: _displaces(entry, other), "displaced")
        self.playing.append(entry)
        if entry.announced:
            self._announce("admit", entry, {"class": entry.priority})
        return displaced

    def evict(self, entry: Playing, ending: Ending) -> None:
        if entry.ending is not None:
            return
        entry.ending = ending
        self.playing.remove(entry)
        if entry.announced:
            self._announce("evict", entry, {"reason": ending})

    def evict_where(self, test: Callable[[Playing], bool], ending: Ending) -> list[Playing]:
        evicted = [entry for entry in self.playing if test(entry)]
        for entry in evicted:
            self.evict(entry, ending)
        return evicted

    def inhibit(self, names: frozenset[str]) -> list[Playing]:
        """Evict by name. A workflow's behavior outranks an inhibition."""
        return self.evict_where(lambda entry: entry.name in names and not entry.holder, "inhibited")

    def is_playing(self, name: str) -> bool:
        return any(entry.name == name for entry in self.playing)

    def compose(self, holders: Mapping[Channel, str | None]) -> Winners:
        """Advance every behavior, and give each channel to the strongest that wants it.

        `holders` has the channels that may move, each with the workflow step that holds it.
        """
        winners: Winners = {}
        for entry in self.playing.copy():
            targets = self._advance(entry)
            for channel in entry.channels:
                if channel in targets and channel in holders and holders[channel] == entry.holder:
                    rival = winners.get(channel)
                    if rival is None or _RANK[entry.priority] >= _RANK[rival[0].priority]:
                        winners[channel] = entry, targets[channel]
        return winners

    def _announce(
        self, action: Literal["admit", "evict"], entry: Playing, detail: dict[str, str]
    ) -> None:
        holder = {"holder": entry.holder} if entry.holder else {}
        detail = {"id": entry.id, **detail, **holder}
        self._notes.motion(action, entry.name, entry.channels, detail)

    def _advance(self, entry: Playing) -> Targets:
        if entry.played_out and entry.then:
            return entry.then
        age = self._surroundings.now - entry.began
        expired = False
        if entry.duration is not None and age >= entry.duration - EPSILON:
            age, expired = entry.duration, True
        try:
            targets = entry.motion(age, self._surroundings)
            if targets and not math.isfinite(sum(map(sum, targets.values()))):
                raise ValueError("its pose is not finite")
        except Exception as error:
            self._evict_broken(entry, error)
            return {}
        if targets is None or expired:
            entry.played_out = True
            if entry.then:
                return entry.then
            self.evict(entry, "finished")
        return targets or {}

    def _evict_broken(self, entry: Playing, error: Exception) -> None:
        self.evict(entry, "error")
        # A rule without a cooldown admits it again on every tick.
        now = self._surroundings.now
        if now - self._error_noticed_at.get(entry.name, -math.inf) >= _ERROR_NOTICE_INTERVAL_S:
            self._error_noticed_at[entry.name] = now
            self._notes.notices.append(
                f"behavior {entry.name} ({entry.id}) failed and was evicted: {error}. "
                "Check its parameters."
            )


def _displaces(entry: Playing, other: Playing) -> bool:
    return (
        entry.priority == "stopping"
        and other.priority == "stoppable"
        and not other.holder
        and not set(entry.channels).isdisjoint(other.channels)
    )
