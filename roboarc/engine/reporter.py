"""Appends what the engine does to the log: its blocks, its standing state and its live view."""

import math
from collections.abc import Sequence

from roboarc.contracts.base import encode
from roboarc.contracts.behavior import Doa, EngineState, EngineView, RulesSummary
from roboarc.contracts.blocks import Block, IntentBlock, MotionBlock
from roboarc.engine.rule_files import Rulebook
from roboarc.engine.step import Stepper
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
        self, log: EventLog, stepper: Stepper, rulebook: Rulebook | None, ticker: Ticker
    ) -> None:
        self.blocks = log.stream(limit=KEPT_BLOCKS)
        self._states = log.stream(limit=_KEPT_STATES)
        self._views = log.stream(limit=_KEPT_VIEWS)
        self._stepper = stepper
        self._rulebook = rulebook
        self._ticker = ticker
        self._state_at = self._view_at = -math.inf
        self._ownership = stepper.ownership.copy()
        self._lateness_ms: list[float] = []

    def report_tick(self, blocks: Sequence[Block]) -> None:
        stepper, now = self._stepper, self._ticker.now + EPSILON
        changed = stepper.ownership != self._ownership
        for block in blocks:
            self.blocks.append("block", encode(block))
            changed = changed or isinstance(block, IntentBlock | MotionBlock)
        if changed or now - self._state_at >= STATE_INTERVAL_S:
            self.report_state()

        self._lateness_ms.append(round(self._ticker.lateness * 1000, 2))
        senses = stepper.surroundings.senses
        if senses.pat or senses.face or senses.transcript or now - self._view_at >= VIEW_INTERVAL_S:
            self._report_view()

    def report_state(self) -> None:
        self._state_at, self._ownership = self._ticker.now, self._stepper.ownership.copy()
        self._states.append("engine_state", encode(self.state()))

    def state(self) -> EngineState:
        stepper = self._stepper
        senses, admissions = stepper.surroundings.senses, stepper.admissions
        return EngineState(
            updated=stepper.notes.ts,
            compose_hz=self._ticker.hz,
            active=tuple(
                entry.describe(stepper.surroundings.now, base=entry is admissions.base)
                for entry in stepper.active.playing
            ),
            ownership=stepper.ownership.copy(),
            doa=Doa(senses.doa, senses.speech),
            base_layer=admissions.base_layer(),
            intents=admissions.standing(),
            senses=stepper.perception.sources(link_up=stepper.inputs.reading is not None),
            names=stepper.firing.rules.names,
            rules=self._rulebook.summary() if self._rulebook else _NO_RULES,
            missed_ticks=self._ticker.missed,
        )

    def _report_view(self) -> None:
        stepper, reading = self._stepper, self._stepper.inputs.reading
        view = EngineView(
            ts=stepper.notes.ts,
            tick=stepper.notes.tick,
            commanded=stepper.motors.pose,
            measured=reading.pose if reading else None,
            senses=stepper.surroundings.senses,
            pat_state=stepper.surroundings.pat_state,
            ownership=stepper.ownership,
            lateness_ms=tuple(self._lateness_ms),
            missed_ticks=self._ticker.missed,
        )
        self._views.append("engine_view", encode(view))
        self._view_at = self._ticker.now
        self._lateness_ms.clear()
