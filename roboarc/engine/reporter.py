"""Appends what the engine does to the log: its blocks, its standing state and its live view."""

import math
from collections.abc import Sequence

from roboarc.contracts.base import encode
from roboarc.contracts.behavior import Doa, EngineState, EngineView, RulesSummary
from roboarc.contracts.blocks import Block, IntentBlock, MotionBlock
from roboarc.engine.core import EngineCore
from roboarc.engine.rule_files import Rulebook
from roboarc.engine.targets import EPSILON
from roboarc.engine.ticker import Ticker
from roboarc.event_log import EventLog

KEPT_BLOCKS = 10_000
STATE_INTERVAL_S = 0.5
VIEW_INTERVAL_S = 0.1
_KEPT_STATES = 16
_KEPT_VIEWS = 100
_NO_RULES = RulesSummary(path=None, exists=False, ok=True, react=0, inhibit=0, modes=())


class Reporter:
    def __init__(
        self, log: EventLog, core: EngineCore, rulebook: Rulebook | None, ticker: Ticker
    ) -> None:
        self.blocks = log.stream(limit=KEPT_BLOCKS)
        self._states = log.stream(limit=_KEPT_STATES)
        self._views = log.stream(limit=_KEPT_VIEWS)
        self._core = core
        self._rulebook = rulebook
        self._ticker = ticker
        self._state_at = self._view_at = -math.inf
        self._ownership = core.ownership.copy()
        self._lateness_ms: list[float] = []

    def report_tick(self, blocks: Sequence[Block]) -> None:
        """Append a tick's blocks. Append the state and the view too, if they changed or are due."""
        core, now = self._core, self._ticker.now + EPSILON
        changed = core.ownership != self._ownership
        for block in blocks:
            self.blocks.append("block", encode(block))
            changed = changed or isinstance(block, IntentBlock | MotionBlock)
        if changed or now - self._state_at >= STATE_INTERVAL_S:
            self.report_state()

        self._lateness_ms.append(round(self._ticker.lateness * 1000, 2))
        senses = core.surroundings.senses
        if senses.pat or senses.face or senses.transcript or now - self._view_at >= VIEW_INTERVAL_S:
            self._report_view()

    def report_state(self) -> None:
        self._state_at, self._ownership = self._ticker.now, self._core.ownership.copy()
        self._states.append("engine_state", encode(self.state()))

    def state(self) -> EngineState:
        core = self._core
        senses, admissions = core.surroundings.senses, core.admissions
        return EngineState(
            updated=core.notes.ts,
            compose_hz=self._ticker.hz,
            active=tuple(
                playing.describe(core.surroundings.now, base=playing is admissions.base)
                for playing in core.active.playing
            ),
            ownership=core.ownership.copy(),
            doa=Doa(senses.doa, senses.speech),
            base_layer=admissions.base_layer(),
            intents=admissions.standing(),
            senses=core.perception.sources(link_up=core.inputs.reading is not None),
            names=core.firing.rules.names,
            rules=self._rulebook.summary() if self._rulebook else _NO_RULES,
            missed_ticks=self._ticker.missed,
        )

    def _report_view(self) -> None:
        core, reading = self._core, self._core.inputs.reading
        view = EngineView(
            ts=core.notes.ts,
            tick=core.notes.tick,
            commanded=core.motors.pose,
            measured=reading.pose if reading else None,
            senses=core.surroundings.senses,
            pat_state=core.surroundings.pat_state,
            ownership=core.ownership,
            lateness_ms=tuple(self._lateness_ms),
            missed_ticks=self._ticker.missed,
        )
        self._views.append("engine_view", encode(view))
        self._view_at = self._ticker.now
        self._lateness_ms.clear()
