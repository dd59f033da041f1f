"""Who owns each channel, and what else is playing or standing."""

from collections.abc import Iterator

from roboarc.contracts.behavior import EngineState
from roboarc_tui.components.panel import TextPanel
from roboarc_tui.drawing.lines import Line, column, labelled, span
from roboarc_tui.drawing.palette import ACTIVE, BAD, GOOD, MUTED, PLAIN
from roboarc_tui.drawing.wording import duration


class Channels(TextPanel):
    TITLE = "Channels"

    def text(self, width: int) -> Iterator[Line]:
        behavior = self.model.behavior
        for channel, owner in behavior.view.ownership.items() if behavior.view else ():
            if channel not in self.model.layout.missing_channels:
                yield [column(channel, 9, MUTED), *self._owner(channel, owner)]
        if behavior.state is not None:
            yield from _standing(behavior.state, width)

    def _owner(self, channel: str, owner: str | None) -> Line:
        if any(held.name == channel and held.quarantine for held in self.model.board.resources):
            return [span("! QUARANTINED", BAD)]
        if owner is None:
            return [span("○ nobody", MUTED)]
        run_id, _, node = owner.partition("/")
        if node and (run := self.model.runs.get(run_id)):
            return [span(f"● {node} of {run.name}", ACTIVE)]
        state = self.model.behavior.state
        name = next((a.name for a in (state.active if state else ()) if a.id == owner), owner)
        return [span(f"● {name}", GOOD)]


def _standing(state: EngineState, width: int) -> Iterator[Line]:
    rules, intents = state.rules, state.intents
    for number, active in enumerate(state.active):
        left = "" if active.remaining is None else f" {duration(active.remaining)} left"
        yield [column("" if number else "playing", 9, MUTED), span(active.name), span(left, MUTED)]
    facts = {
        "goal": intents.goal.name if intents.goal else "",
        "mode": intents.mode or "",
        "barred": ", ".join(intents.inhibitions),
        "rules": f"{rules.react + rules.inhibit} in force",
    }
    for label, text in facts.items():
        if text:
            yield from labelled(label, text, width, PLAIN)
    if not rules.ok:
        yield from labelled("", "the rules file was refused", width, BAD)
