"""Where a replay stands."""

from dataclasses import dataclass


@dataclass
class Playback:
    name: str
    start: float
    end: float
    length: int
    time: float = 0.0
    position: int = 0  # How many records have been played.
    playing: bool = False
    speed: float = 1.0

    @property
    def at_end(self) -> bool:
        return self.position == self.length

    def now(self) -> float:
        return self.time
