"""Groups cues into turns, and keeps the agent from reacting to its own actions."""

from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Callable

import trio

from roboarc.agent.cues import Block, Cue, CueReader

MAX_CUES = 32
MAX_CHAINED_TURNS = 3
REMEMBERED_ACTIONS = 64


class OwnActions:
    """What the agent has done to the robot, so that the feed's reports of it can be ignored."""

    def __init__(self) -> None:
        self.count = 0
        self._origins: deque[str] = deque(maxlen=REMEMBERED_ACTIONS)

    def add(self, origin: str | None = None) -> None:
        """Count an action. `origin` is how the ids of the motions that it causes begin."""
        self.count += 1
        if origin and origin not in self._origins:
            self._origins.append(origin)

    def caused(self, cue: Cue) -> bool:
        return cue.origin.startswith(tuple(self._origins))


@trio.as_safe_channel
async def recorded_turns(blocks: AsyncIterable[Block]) -> AsyncGenerator[list[str], None]:
    """Yield the cues of each block as a turn. A recording can wait, so nothing is merged."""
    reader = CueReader()
    async for block in blocks:
        if cues := reader.read(block):
            yield [cue.text for cue in cues]


@trio.as_safe_channel
async def live_turns(
    blocks: AsyncIterable[Block], own: OwnActions, report: Callable[[str], None]
) -> AsyncGenerator[list[str], None]:
    """Yield, for each turn, the cues that have arrived since the last turn began."""
    waiting = _Waiting(report)
    # An action can also cause a cue indirectly, as through a rule on `self_moving`. Such a cue
    # looks like any other, so the agent acts only a few turns in a row unless something is sensed.
    chained = 0
    async with trio.open_nursery() as nursery:
        nursery.start_soon(waiting.collect, blocks)
        while arrived := await waiting.take():
            cues = [cue for cue in arrived if not own.caused(cue)]
            if any(cue.sensed for cue in cues):
                chained = 0
            if not cues or chained == MAX_CHAINED_TURNS:
                continue
            actions_before = own.count
            yield list(dict.fromkeys(cue.text for cue in cues))
            chained = chained + 1 if own.count > actions_before else 0
            if chained == MAX_CHAINED_TURNS:
                report(f"acted in {chained} turns in a row; now waiting for something sensed")


class _Waiting:
    """The newest distinct cues. If there are too many, sensed ones are dropped last."""

    def __init__(self, report: Callable[[str], None]) -> None:
        self._report = report
        self._cues: list[Cue] = []
        self._dropped = 0
        self._ended = False
        self._changed = trio.Event()

    async def collect(self, blocks: AsyncIterable[Block]) -> None:
        reader = CueReader()
        async for block in blocks:
            for cue in reader.read(block):
                self._add(cue)
        self._ended = True
        self._changed.set()

    async def take(self) -> list[Cue]:
        """Wait for cues, and return them. The list is empty only once the feed has ended."""
        if not self._ended:
            await self._changed.wait()
        if self._dropped:
            self._report(f"dropped {self._dropped} cues, to keep the newest {MAX_CUES}")
        cues, self._cues, self._dropped, self._changed = self._cues, [], 0, trio.Event()
        return cues

    def _add(self, cue: Cue) -> None:
        self._cues = [*(other for other in self._cues if other != cue), cue]
        if len(self._cues) > MAX_CUES:
            self._cues.remove(min(self._cues, key=lambda each: each.sensed))
            self._dropped += 1
        self._changed.set()
